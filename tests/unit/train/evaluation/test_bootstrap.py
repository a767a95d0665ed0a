import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from train.evaluation import bootstrap as bootstrap_module
from train.evaluation.bootstrap import PatientBootstrap


def make_bootstrap(image_count, images_per_patient=1):
    return PatientBootstrap([f"{index // images_per_patient:04}" for index in range(image_count)])


def test_interval_resamples_patients_and_not_images():
    is_event = np.arange(200) < 100
    by_image = make_bootstrap(200).estimate_rate(is_event)
    by_patient = make_bootstrap(200, images_per_patient=25).estimate_rate(is_event)
    assert (by_image.low, by_image.high) == pytest.approx((0.431, 0.569), abs=0.015)
    assert by_patient.high - by_patient.low > 3 * (by_image.high - by_image.low)


@pytest.mark.parametrize("is_event", [False, True])
def test_zero_width_interval_is_wilson_over_patients(is_event):
    estimate = make_bootstrap(40, images_per_patient=2).estimate_rate([is_event] * 40)
    expected = binomtest(20 * is_event, 20).proportion_ci(method="wilson")
    assert (estimate.low, estimate.high) == pytest.approx(tuple(expected), abs=1e-4)
    assert (estimate.count, estimate.sample_count) == (40 * is_event, 40)


def test_resampled_auc_matches_scikit_learn_with_ties_and_chunks(monkeypatch):
    monkeypatch.setattr(bootstrap_module, "_MAX_CHUNK_ELEMENTS", 7000)
    rng = np.random.default_rng(0)
    is_positive = rng.random(60) < 0.4
    scores = (rng.random(60) + 0.3 * is_positive).round(1)
    resamples = make_bootstrap(60, images_per_patient=2).resample_auc(is_positive, scores)
    for index in (0, 1, 500, 1000):
        weights = bootstrap_module._sample_patient_weights(30)[index].repeat(2)
        expected = roc_auc_score(is_positive, scores, sample_weight=weights)
        assert resamples[index] == pytest.approx(expected, abs=1e-6)


def test_undefined_statistics_are_none():
    bootstrap, is_positive = make_bootstrap(3), np.zeros(3, bool)
    assert bootstrap.estimate_rate([True] * 3, is_positive) is None
    assert bootstrap.estimate_auc(is_positive, np.arange(3)) is None
    assert bootstrap.estimate_f1(is_positive, is_positive) is None
