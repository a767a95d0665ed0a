import json

import pytest
from scipy.stats import binomtest

from cxr_demo.errors import WeightsError
from cxr_demo.models.metrics import load_metrics
from cxr_demo.models.serialization import compute_version, load_models
from cxr_demo.reporting.evidence import render_evidence
from tests.support.helpers import ROOT

FORMAT1_DIRECTORY = ROOT / "tests/fixtures/format1"


@pytest.fixture(scope="module")
def models():
    return load_models(FORMAT1_DIRECTORY)


@pytest.fixture(scope="module")
def metrics(models):
    return load_metrics(FORMAT1_DIRECTORY, models)


def assert_contains(actual, expected):
    """Assert that each value of `expected` is in `actual`, but for zero-width intervals."""
    if isinstance(expected, dict):
        is_widened = "low" in expected and expected["low"] == expected["high"]
        for key in expected.keys() - ({"low", "high"} if is_widened else set()):
            assert_contains(actual[key], expected[key])
    elif isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_contains(actual_item, expected_item)
    else:
        assert actual == expected


def test_migration_preserves_every_format1_key_and_value(metrics):
    original = json.loads((FORMAT1_DIRECTORY / "metrics.json").read_bytes())
    assert "format_version" not in original
    assert_contains(json.loads(metrics.to_json()), original)


def test_migration_derives_counts_and_wilson_intervals(metrics, models):
    model = metrics.splits["test"].models["wnet"]
    scores = model.get_scores()
    for index, class_scores in enumerate(scores.classes.values()):
        sensitivity, row = class_scores.sensitivity, scores.confusion[index]
        assert (sensitivity.count, sensitivity.sample_count) == (row[index], sum(row))
    cohort = model.cohorts[0]
    expected = binomtest(cohort.rejected.count, cohort.image_count).proportion_ci(method="wilson")
    assert (cohort.rejected.low, cohort.rejected.high) == pytest.approx(tuple(expected), abs=1e-4)
    assert cohort.abnormal.count == cohort.top_labels["pneumonia"].count
    assert metrics.training_image_counts == models["wnet"].config.training.image_counts


def test_format1_metrics_fill_the_evidence_tab(metrics):
    html = render_evidence(metrics)
    for text in ("have format 1", "Healthy images by top label", "against top label", "Input gate"):
        assert text in html
    assert "as the page shows them" not in html


def test_format2_round_trips_and_is_tied_to_the_weights(metrics, models, tmp_path):
    assert load_metrics(tmp_path, models) is None
    current = metrics.model_copy(update={"version": compute_version(models)})
    (tmp_path / "metrics.json").write_text(current.to_json())
    assert load_metrics(tmp_path, models) == current
    (tmp_path / "metrics.json").write_text(current.to_json().replace(current.version, "other"))
    assert load_metrics(tmp_path, models) is None


def test_format1_metrics_of_other_weights_are_ignored(metrics, models, tmp_path):
    text = (FORMAT1_DIRECTORY / "metrics.json").read_text()
    (tmp_path / "metrics.json").write_text(text.replace(metrics.version, "other"))
    assert load_metrics(tmp_path, models) is None


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"version": "', "does not match the metrics schema"),
        ("[]", "does not match the metrics schema"),
        ('{"format_version": 2, "version": "VERSION"}', "does not match the metrics schema"),
        ('{"format_version": 3}', "format version 3.*Upgrade"),
    ],
)
def test_invalid_file_is_a_weights_error(models, tmp_path, content, message):
    (tmp_path / "metrics.json").write_text(content.replace("VERSION", compute_version(models)))
    with pytest.raises(WeightsError, match=message):
        load_metrics(tmp_path, models)
