import numpy as np
import pytest
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score, roc_curve

from train.evaluation.metrics import compute_calibration_error, compute_roc_curve, compute_scores


def test_roc_curve_matches_scikit_learn_with_tied_scores():
    rng = np.random.default_rng(0)
    is_positive, scores = rng.random(100) < 0.3, rng.random(100).round(1)
    expected = np.array(roc_curve(is_positive, scores, drop_intermediate=False))[:, 1:]
    assert np.allclose(compute_roc_curve(is_positive, scores), expected)


def test_scores_match_scikit_learn():
    rng = np.random.default_rng(0)
    targets = rng.integers(3, size=200)
    probabilities = (rng.dirichlet(np.ones(3), 200) + 0.3 * np.eye(3)[targets]) / 1.3
    predictions, patients = probabilities.argmax(1), [str(index // 2) for index in range(200)]
    scores = compute_scores(targets, predictions, probabilities, patients, "abc", include_roc=True)
    expected = np.transpose(precision_recall_fscore_support(targets, predictions))
    for index, actual in enumerate(scores.classes.values()):
        values = [actual.precision.value, actual.sensitivity.value, actual.f1.value]
        assert [*values, actual.image_count] == pytest.approx(expected[index], abs=1e-4)
        expected_auc = roc_auc_score(targets == index, probabilities[:, index])
        assert actual.auc.value == pytest.approx(expected_auc, abs=1e-4)
        x, y = np.transpose(actual.roc)
        assert np.trapezoid(y, x) == pytest.approx(expected_auc, abs=0.01)


def test_rejected_image_is_an_error_for_every_class():
    probabilities = np.array([[0.9, 0.1], [0, 0], [0.2, 0.8]])
    scores = compute_scores(np.array([0, 0, 1]), np.array([0, 2, 1]), probabilities, [*"xyz"], "ab")
    assert scores.confusion == [[1, 0, 1], [0, 1, 0]]
    first, second = scores.classes.values()
    assert first.sensitivity.value == second.specificity.value == 0.5
    assert first.auc.value == second.auc.value == 0.5


def test_calibration_error_weights_bins_by_size():
    confidence, is_correct = np.array([0.95, 0.95, 0.95, 0.55]), np.array([1, 1, 1, 0])
    assert compute_calibration_error(confidence, is_correct) == pytest.approx((3 * 0.05 + 0.55) / 4)
