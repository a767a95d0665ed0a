import pytest

from cxr_demo.reporting.metric_summary import (
    describe_track_record,
    list_known_failures,
    summarize_metrics,
    summarize_paper_scores,
)
from tests.support.evaluation import make_external_samples, make_metrics, make_samples


@pytest.fixture(scope="module")
def metrics():
    return make_metrics(external=make_external_samples())


def test_summary_counts_verdicts_and_names_the_worst_collection(metrics):
    paragraphs = summarize_metrics(metrics)
    comparison, misses, alarms = paragraphs.values()
    assert "the W-Net's verdict is correct for 74% and the U-Net's for 59%" in comparison
    assert "excludes zero, so the W-Net is better" in comparison
    assert paragraphs["Misses at hospitals that training never saw"] == misses
    assert "Of COVID-19 images, the W-Net showed “Normal” for 6 of 60 (10%)" in misses
    assert "“COVID-19” for 30 of 60 (50%), and the U-Net for 0 of 60 (0%)" in misses
    assert "a disease for 20 of 138 (14.5%)" in alarms and "(pakistan): 20 of 50 (40%)" in alarms


@pytest.mark.parametrize(
    ("gain_count", "loss_count", "expected"),
    [(3, 2, "neither is shown to be better"), (0, 10, "the U-Net is better")],
)
def test_summary_follows_the_paired_interval(gain_count, loss_count, expected):
    samples = make_samples(20, "covid", "covid")
    samples += make_samples(gain_count, "covid", "covid", unet_label="other")
    samples += make_samples(loss_count, "covid", "other", unet_label="covid")
    assert expected in summarize_metrics(make_metrics(test=samples))["Which model is better"]


def test_known_failures_include_false_alarms_and_misses(metrics):
    false_alarms, misses = list_known_failures(metrics)
    assert "a disease for 20 of 50 (40%) healthy images from Pakistan" in false_alarms
    assert "“Normal” for 6 of 60 (10%) “COVID-19” images from Figure 1" in misses


def test_track_record_states_prevalence_and_the_worst_collection(metrics):
    assert describe_track_record(metrics, "wnet", "covid", inconclusive=False) == (
        "This verdict was right 30 of 50 (60%) times on external images, of which 30% had this "
        "label. At worst, it was given to 20 of 50 (40%) healthy images from one collection."
    )


def test_track_record_needs_enough_true_cases(metrics):
    """The U-Net gave 30 pneumonia verdicts on a set with two such images."""
    assert metrics.splits["external"].models["unet"].verdict_precision["pneumonia"].value == 0
    assert describe_track_record(metrics, "unet", "pneumonia", inconclusive=False) == ""
    assert describe_track_record(metrics, "wnet", "covid", inconclusive=True) == ""
    assert describe_track_record(None, "wnet", "covid", inconclusive=False) == ""


def test_track_record_ignores_the_calibration_split(metrics):
    val_metrics = metrics.model_copy(update={"splits": {"val": metrics.splits["external"]}})
    assert describe_track_record(val_metrics, "wnet", "covid", inconclusive=False) == ""


def test_paper_scores_use_only_the_papers_cohorts(metrics):
    samples = make_samples(9, "covid", "covid", source="cohen")
    samples += make_samples(5, "pneumonia", "covid", source="cohen")
    samples += make_samples(10, "pneumonia", "pneumonia", source="kermany")
    samples += make_samples(1, "normal", "pneumonia", source="kermany")
    paper_metrics = make_metrics(trained_sources=("cohen", "kermany"), test=samples)
    paper_metrics.splits |= metrics.splits
    values = [value for _, value in summarize_paper_scores(paper_metrics, "wnet")]
    assert values == ["19 of 20 (95%)", "118 of 138 (85.5%)", "20 of 138 (14.5%)"]
