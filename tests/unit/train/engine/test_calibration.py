from pathlib import Path

import numpy as np
import pytest

from cxr_demo.inference.probabilities import (
    compute_class_probabilities,
    compute_finding_probabilities,
    compute_sigmoid,
    compute_softmax,
)
from tests.support.models import make_model_config
from train.datasets.manifest import ManifestRow
from train.engine.calibration import calibrate_classes, calibrate_findings, find_operating_point
from train.engine.validation import ValidationOutputs

CONFIG = make_model_config(findings=["edema", "effusion"])


@pytest.fixture(scope="module")
def outputs():
    """Class logits that are twice too confident, and effusion logits that are 2 too high."""
    rng = np.random.default_rng(0)
    logits, finding_logits = rng.normal(0, 1.5, (3000, 4)), rng.normal(0, 2, (3000, 2))
    rows = [
        ManifestRow(
            Path(),
            rng.choice(CONFIG.classes, p=compute_softmax(class_logits)),
            findings={"edema": False, "effusion": rng.random() < compute_sigmoid(effusion_logit)},
        )
        for class_logits, effusion_logit in zip(logits, finding_logits[:, 1], strict=True)
    ]
    return ValidationOutputs(rows, 2 * logits, finding_logits + 2, [])


def test_temperature_scaling_recovers_the_temperature(outputs):
    assert calibrate_classes(CONFIG, outputs).temperature == pytest.approx(2, rel=0.1)


def test_confidence_threshold_marks_15_percent_inconclusive(outputs):
    config = calibrate_classes(CONFIG, outputs)
    confidences = compute_class_probabilities(outputs.logits, config).max(1)
    assert (confidences < config.confidence_threshold).mean() == pytest.approx(0.15, abs=0.01)


def test_platt_scaling_removes_the_bias_and_skips_a_finding_without_positives(outputs):
    config = calibrate_findings(CONFIG, outputs, CONFIG.finding_names)
    probabilities = compute_finding_probabilities(np.array([0.0, 2.0]), config)
    assert probabilities == pytest.approx({"effusion": 0.5}, abs=0.04)


def test_finding_threshold_keeps_a_specificity_of_90_percent(outputs):
    config = calibrate_findings(CONFIG, outputs, ["effusion"])
    is_flagged = [
        compute_finding_probabilities(logits, config)["effusion"]
        >= config.served_findings["effusion"].threshold
        for logits, row in zip(outputs.finding_logits, outputs.rows, strict=True)
        if not row.findings["effusion"]
    ]
    assert 0.08 < np.mean(is_flagged) < 0.102  # the unconstrained Youden's index gives over 0.2


@pytest.mark.parametrize("sensitivity", [0.5, 0.95, 1.0])
def test_operating_point_gives_the_scores_that_it_reports(outputs, sensitivity):
    config = CONFIG.model_copy(update={"logit_offsets": {"covid": 1.0, "normal": 5.0}})
    point = find_operating_point(config, outputs, sensitivity)
    config.logit_offsets["normal"] = point.normal_offset
    is_flagged = compute_class_probabilities(outputs.logits, config).argmax(1) != 3
    is_abnormal = outputs.get_label_indices(config.classes) != 3
    assert sensitivity <= is_flagged[is_abnormal].mean() == point.sensitivity < sensitivity + 0.01
    assert point.specificity == pytest.approx((~is_flagged[~is_abnormal]).mean())
