import pytest

from cxr_demo.models.metrics import Estimate
from cxr_demo.reporting.metric_formatting import format_decimal, format_rate
from cxr_demo.reporting.metric_tables import build_split_tables
from tests.support.evaluation import make_external_samples, make_metrics, make_samples


@pytest.fixture(scope="module")
def tables():
    metrics = make_metrics(external=make_external_samples())
    return {
        table.title: {row[0]: dict(zip(table.header, row, strict=True)) for row in table.rows}
        for table in build_split_tables(metrics, "external")
    }


def test_worst_collection_comes_first(tables):
    rows = tables["Healthy images by top label, worst first"]
    assert list(rows) == ["pakistan: Healthy", "montgomery: Healthy"]
    assert rows["pakistan: Healthy"]["Called COVID-19, W-Net"].startswith("20/50, 40% (")
    assert rows["montgomery: Healthy"]["Called COVID-19, W-Net"] == "0/88, 0% (0–5)"


def test_verdicts_and_top_labels_are_separate_tables(tables):
    verdicts = tables["Verdicts, as the page shows them"]["figure1: COVID-19, W-Net"]
    top_labels = tables["Top labels, inconclusive too"]["figure1: COVID-19, W-Net"]
    cells = (verdicts["COVID-19"], verdicts["Inconclusive"], top_labels["COVID-19"])
    assert [cell.split(",")[0] for cell in cells] == ["30/60", "24/60", "54/60"]
    assert "Inconclusive" not in top_labels


def test_subgroup_that_is_the_whole_cohort_has_one_row():
    samples = make_samples(2, "other", "other", findings={"tuberculosis": True})
    table = build_split_tables(make_metrics(test=samples), "test")[0]
    assert [row[0] for row in table.rows] == ["clinic: Other finding, tuberculosis"]


def test_unmeasured_tables_are_omitted(tables):
    assert not {"Pointing game and lung outline", "Robustness to altered copies"} & tables.keys()


def test_small_sample_gets_a_count_and_no_statistic():
    estimate = Estimate(value=0.5, low=0, high=1, sample_count=2, count=1)
    assert (format_rate(estimate), format_decimal(estimate)) == ("1/2", "too few images (2)")


def test_narrow_interval_is_not_rounded_to_a_point():
    estimate = Estimate(value=0, low=0, high=0.002, sample_count=1732, count=0)
    assert format_rate(estimate) == "0/1732, 0% (0–1)"
