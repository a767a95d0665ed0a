import pytest

from tests.support.evaluation import CLASSES, make_samples
from train.evaluation.tasks import compare_models, score_tasks


def score_wnet_tasks(samples):
    return score_tasks([sample.predictions["wnet"] for sample in samples], CLASSES)


def test_task_is_reported_only_if_the_data_has_its_classes():
    tasks = score_wnet_tasks(
        make_samples(3, "normal", "normal") + make_samples(3, "other", "other")
    )
    assert {name for name, scores in tasks.items() if scores} == {"all", "abnormal"}
    assert score_wnet_tasks(make_samples(3, "normal", "normal"))["abnormal"] is None


def test_abnormal_task_accepts_any_disease_and_no_rejection():
    samples = make_samples(3, "covid", "other") + make_samples(1, "covid", None)
    tasks = score_wnet_tasks(samples + make_samples(2, "normal", "normal"))
    assert tasks["abnormal"].overall.confusion == [[3, 0, 1], [0, 2, 0]]
    assert tasks["all"].overall.accuracy.count == 2


def test_paper_task_ignores_the_probability_of_excluded_classes():
    samples = make_samples(1, "covid", "covid") + make_samples(1, "normal", "other")
    samples[1].predictions["wnet"].probabilities[:] = (0.1, 0, 0.7, 0.2)
    assert score_wnet_tasks(samples)["two"].overall.accuracy.value == 1


def test_difference_is_paired():
    """Both accuracies are near 50% ± 7, but the W-Net gains 8 images and loses none."""
    samples = make_samples(96, "covid", "covid") + make_samples(96, "normal", "covid")
    samples += make_samples(8, "normal", "normal", unet_label="covid")
    differences = compare_models(samples, CLASSES)
    assert differences["accuracy"].value == 0.04
    assert 0 < differences["accuracy"].low < differences["accuracy"].high < 0.08
    assert differences["sensitivity:normal"].value == pytest.approx(8 / 104, abs=1e-4)


def test_identical_models_get_an_interval_around_zero():
    difference = compare_models(make_samples(20, "covid", "covid"), CLASSES)["accuracy"]
    assert (difference.low, difference.value, difference.high) == (-0.1611, 0, 0.1611)
