"""Calibration on `val`: temperature scaling, selective prediction, findings and operating point."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from cxr_demo.errors import CxrError
from cxr_demo.inference.probabilities import compute_class_probabilities
from cxr_demo.labels import NORMAL_LABEL
from cxr_demo.models.config import FindingCalibration, ModelConfig

from ..evaluation.metrics import compute_calibration_error, compute_roc_curve
from .validation import ValidationOutputs

_INCONCLUSIVE_FRACTION = 0.15  # of `val`
_MAX_CONFIDENCE_THRESHOLD = 0.75
_MAX_FINDING_FALSE_POSITIVE_RATE = 0.1
_TEMPERATURES = np.geomspace(0.4, 4, 121)

logger = logging.getLogger(__name__)


class OperatingPoint(NamedTuple):
    """An offset of the normal class's logit, and its scores for abnormal against normal."""

    normal_offset: float
    sensitivity: float
    specificity: float


def calibrate_classes(config: ModelConfig, outputs: ValidationOutputs) -> ModelConfig:
    """Return `config` with the temperature and confidence threshold that fit `outputs`.

    The temperature minimizes the negative log-likelihood plus the expected calibration error.
    The threshold marks the least confident 15% of `outputs` inconclusive, and is at most 0.75.
    """
    labels = outputs.get_label_indices(config.classes)

    def compute_probabilities(temperature: float) -> np.ndarray:
        scaled_config = config.model_copy(update={"temperature": temperature})
        return compute_class_probabilities(outputs.logits, scaled_config)

    def compute_calibration_loss(temperature: float) -> float:
        probabilities = compute_probabilities(temperature)
        true_probabilities = probabilities[np.arange(len(labels)), labels]
        negative_log_likelihood = -np.log(true_probabilities + 1e-9).mean()
        is_correct = probabilities.argmax(1) == labels
        return negative_log_likelihood + compute_calibration_error(probabilities.max(1), is_correct)

    temperature = round(float(min(_TEMPERATURES, key=compute_calibration_loss)), 3)
    quantile = np.quantile(compute_probabilities(temperature).max(1), _INCONCLUSIVE_FRACTION)
    threshold = round(min(float(quantile), _MAX_CONFIDENCE_THRESHOLD), 3)
    return config.model_copy(update={"temperature": temperature, "confidence_threshold": threshold})


def calibrate_findings(
    config: ModelConfig, outputs: ValidationOutputs, names: Sequence[str]
) -> ModelConfig:
    """Return `config` serving the findings `names`, with Platt scaling and a threshold.

    The threshold maximizes Youden's index among those with a specificity of at least 90%.
    A finding that lacks positive or negative labels in `outputs` keeps its stored calibration,
    or is not served if it has none.
    """
    served_findings = {}
    for name in names:
        assert outputs.finding_logits is not None
        indices = [index for index, row in enumerate(outputs.rows) if name in row.findings]
        labels = [outputs.rows[index].findings[name] for index in indices]
        if len(set(labels)) == 2:
            logits = outputs.finding_logits[indices, config.finding_names.index(name)]
            served_findings[name] = _fit_platt_scaling(logits, labels)
        elif name in config.served_findings:
            served_findings[name] = config.served_findings[name]
        else:
            logger.warning("The finding %r is not served: `val` lacks a label 0 or 1.", name)
    return config.model_copy(update={"served_findings": served_findings})


def _fit_platt_scaling(logits: np.ndarray, labels: list[bool]) -> FindingCalibration:
    regression = LogisticRegression().fit(logits[:, None], labels)
    probabilities = regression.predict_proba(logits[:, None])[:, 1]
    false_positive_rates, true_positive_rates, thresholds = compute_roc_curve(
        np.array(labels, bool), probabilities
    )
    is_specific = false_positive_rates <= _MAX_FINDING_FALSE_POSITIVE_RATE
    youden_indices = np.where(is_specific, true_positive_rates - false_positive_rates, -np.inf)
    return FindingCalibration(
        scale=round(regression.coef_.item(), 4),
        bias=round(regression.intercept_.item(), 4),
        threshold=round(float(thresholds[youden_indices.argmax()]), 4),
    )


def find_operating_point(
    config: ModelConfig, outputs: ValidationOutputs, sensitivity: float
) -> OperatingPoint:
    """Return the most specific point that labels `sensitivity` of the abnormal images abnormal."""
    is_abnormal = np.array([row.label != NORMAL_LABEL for row in outputs.rows])
    if is_abnormal.all() or not is_abnormal.any():
        raise CxrError(f"--sensitivity needs `val` images labelled {NORMAL_LABEL!r}, and others.")
    normal_index = config.classes.index(NORMAL_LABEL)
    disease_logits = np.delete(outputs.logits + config.offset_vector, normal_index, axis=1)
    # An image is labelled abnormal if its margin exceeds the normal class's offset.
    margins = disease_logits.max(1) - outputs.logits[:, normal_index]
    required_count = max(1, int(np.ceil(sensitivity * is_abnormal.sum() - 1e-9)))
    # 0.01 lower, so that rounding in another backend does not move the boundary image.
    offset = round(float(np.sort(margins[is_abnormal])[-required_count]) - 0.01, 3)
    is_flagged = margins > offset
    return OperatingPoint(
        offset, is_flagged[is_abnormal].mean(), 1 - is_flagged[~is_abnormal].mean()
    )
