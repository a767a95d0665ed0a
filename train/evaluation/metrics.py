"""Classification and calibration scores from arrays of labels and probabilities."""

from collections.abc import Sequence

import numpy as np

from cxr_demo.models.metrics import CalibrationBin, ClassScores, Scores

from .bootstrap import PatientBootstrap

_CALIBRATION_BIN_COUNT = 10
_ROC_STEP_COUNT = 30


def compute_scores(
    targets: np.ndarray,
    predictions: np.ndarray,
    probabilities: np.ndarray,
    patients: Sequence[str],
    classes: Sequence[str],
    include_roc: bool = False,
) -> Scores:
    """Score N >= 1 images. A rejected image is an error for every class.

    Args:
        targets: (N,) true class indices.
        predictions: (N,) predicted class indices, or len(classes) for a rejected image.
        probabilities: (N, len(classes)), which rank the images for each class's AUC.
        patients: (N,) identifiers, the unit of the bootstrap.
        classes: The class names.
        include_roc: Store the points of each class's ROC curve.
    """
    bootstrap, is_accepted = PatientBootstrap(patients), predictions < len(classes)
    confusion = np.zeros((len(classes), len(classes) + 1), int)
    np.add.at(confusion, (targets, predictions), 1)
    accuracy = bootstrap.estimate_rate(targets == predictions)
    assert accuracy
    return Scores(
        image_count=len(targets),
        patient_count=len(set(patients)),
        accuracy=accuracy,
        confusion=confusion.tolist(),
        classes={
            label: compute_class_scores(
                bootstrap, targets == index, predictions == index, scores, is_accepted, include_roc
            )
            for index, (label, scores) in enumerate(zip(classes, probabilities.T, strict=True))
        },
    )


def compute_class_scores(
    bootstrap: PatientBootstrap,
    is_positive: np.ndarray,
    is_predicted: np.ndarray,
    scores: np.ndarray,
    is_accepted: np.ndarray,
    include_roc: bool = False,
) -> ClassScores:
    """Score one class against the rest. Each array has shape (N,), and `scores` is in 0..1."""
    scores = rank_rejected_last(scores, is_positive, is_accepted)
    auc = bootstrap.estimate_auc(is_positive, scores)
    return ClassScores(
        image_count=int(is_positive.sum()),
        sensitivity=bootstrap.estimate_rate(is_predicted, is_positive),
        specificity=bootstrap.estimate_rate(~is_predicted & is_accepted, ~is_positive),
        precision=bootstrap.estimate_rate(is_positive, is_predicted),
        f1=bootstrap.estimate_f1(is_positive, is_predicted),
        auc=auc,
        roc=_compute_roc_points(is_positive, scores) if include_roc and auc else [],
    )


def rank_rejected_last(
    scores: np.ndarray, is_positive: np.ndarray, is_accepted: np.ndarray
) -> np.ndarray:
    """Give each rejected image the worst score for its class: 0 if positive, else 1."""
    return np.where(is_accepted, scores, ~is_positive)


def compute_roc_curve(
    is_positive: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the false and true positive rates of `scores >= threshold`, and the thresholds.

    The thresholds are the distinct scores, descending. scikit-learn has this function, but
    importing it takes as long as analyzing 80 images.
    """
    thresholds = np.unique(scores)[::-1]
    false_positive_rates, true_positive_rates = (
        (len(group) - np.searchsorted(np.sort(group), thresholds)) / len(group)
        for group in (scores[~is_positive], scores[is_positive])
    )
    return false_positive_rates, true_positive_rates, thresholds


def _compute_roc_points(is_positive: np.ndarray, scores: np.ndarray) -> list[tuple[float, float]]:
    """Return the curve's vertices on both sides of `_ROC_STEP_COUNT` evenly spaced positions."""
    points = np.vstack([(0, 0), np.stack(compute_roc_curve(is_positive, scores)[:2], 1)])
    indices = np.searchsorted(points.sum(1), np.linspace(0, 2, _ROC_STEP_COUNT))
    return [(x, y) for x, y in points[np.union1d(indices, indices[1:] - 1)].round(3).tolist()]


def compute_calibration_bins(
    confidence: np.ndarray, is_correct: np.ndarray
) -> list[CalibrationBin]:
    """Group (N,) top probabilities into equal-width bins, and return the non-empty ones."""
    indices = (confidence * _CALIBRATION_BIN_COUNT).astype(int).clip(max=_CALIBRATION_BIN_COUNT - 1)
    return [
        CalibrationBin(
            confidence=round(float(confidence[indices == index].mean()), 4),
            accuracy=round(float(is_correct[indices == index].mean()), 4),
            sample_count=int((indices == index).sum()),
        )
        for index in np.unique(indices)
    ]


def compute_calibration_error(confidence: np.ndarray, is_correct: np.ndarray) -> float:
    """Return the expected calibration error of N >= 1 top probabilities and boolean outcomes."""
    total_gap = sum(
        item.sample_count * abs(item.confidence - item.accuracy)
        for item in compute_calibration_bins(confidence, is_correct)
    )
    return round(total_gap / len(is_correct), 4)
