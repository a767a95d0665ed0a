import pytest

from cxr_demo.reporting.charts import build_confusion_chart, build_roc_chart
from cxr_demo.reporting.evidence import count_outcomes, render_evidence
from tests.support.evaluation import make_external_samples, make_metrics, make_samples


@pytest.fixture(scope="module")
def metrics():
    return make_metrics(external=make_external_samples())


def test_outcomes_partition_each_cohort(metrics):
    cohorts = metrics.splits["external"].models["unet"].cohorts
    counts = [list(count_outcomes(cohort, metrics.classes).values()) for cohort in cohorts]
    assert counts == [[0, 30, 24, 6, 0], [0, 2, 0, 0, 0], [88, 0, 0, 0, 0], [30, 0, 0, 20, 0]]


def test_summary_and_chart_precede_collapsed_tables(metrics):
    visible_html, _, collapsed_html = render_evidence(metrics).partition("<details")
    assert "the W-Net is better" in visible_html and "<table" not in visible_html
    chart_html = visible_html.partition("Results by collection")[2]
    positions = [chart_html.index(name) for name in ("(figure1)", "(pakistan)", "(montgomery)")]
    assert positions == sorted(positions)
    assert "<table" in collapsed_html and "<details open" not in collapsed_html


def test_confusion_matrix_counts_verdicts(metrics):
    chart = build_confusion_chart(metrics, metrics.splits["external"].models["wnet"])
    contents = [text.content for text in chart.texts]
    assert contents[4:13] == [
        "Inconclusive",
        "Rejected",
        "COVID-19",
        "30",
        "0",
        "0",
        "6",
        "24",
        "0",
    ]


def test_roc_curve_needs_enough_images(metrics):
    chart = build_roc_chart(metrics, metrics.splits["external"].models["wnet"])
    assert "Other pneumonia: too few images" in [text.content for text in chart.texts]
    assert sum(len(line.points) > 2 and line.width == 2 for line in chart.lines) == 2


def test_class_and_source_names_stay_text():
    classes = ["<b>hazy", "clear"]
    samples = make_samples(12, classes[0], "clear", classes=classes, source='"><img>')
    html = render_evidence(make_metrics(classes, test=samples))
    assert "&lt;b&gt;hazy" in html and "<b>" not in html and "<img" not in html


def test_unmeasured_weights_get_the_command():
    assert "python -m train evaluate" in render_evidence(None)
