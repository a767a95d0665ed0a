"""The content of the Evidence tab, which the `evaluate` report also uses."""

from dataclasses import dataclass

from cxr_demo.labels import MODEL_DISPLAY_NAMES, NORMAL_LABEL
from cxr_demo.models.metrics import Cohort, Metrics
from cxr_demo.reporting import charts, data_sources, messages, metric_summary
from cxr_demo.reporting.html import TEMPLATE_DIRECTORY, render_template
from cxr_demo.reporting.metric_formatting import (
    MIN_IMAGE_COUNT,
    SPLIT_TITLES,
    describe_split,
    format_count,
    get_true_label_name,
    list_split_names,
)
from cxr_demo.reporting.metric_tables import Table, build_split_tables

EVIDENCE_STYLESHEET_PATH = TEMPLATE_DIRECTORY.with_name("static") / "evidence.css"
_OUTCOME_NAMES = {
    "correct": "Correct",
    "misnamed": "Another disease",
    "inconclusive": "Inconclusive",
    "wrong": "Miss or false alarm",
    "rejected": "Rejected",
}


@dataclass(frozen=True)
class _OutcomeBar:
    model: str
    counts: dict[str, int]  # by key of `_OUTCOME_NAMES`
    caption: str
    description: str


@dataclass(frozen=True)
class _CohortRow:
    label: str
    source: str
    bars: list[_OutcomeBar]


@dataclass(frozen=True)
class _SplitSection:
    title: str
    description: str
    charts_by_model: dict[str, list[charts.Chart]]
    tables: list[Table]


def render_evidence(metrics: Metrics | None, is_expanded: bool = False) -> str:
    """Return an HTML fragment that needs `EVIDENCE_STYLESHEET_PATH` and a `.cxr` ancestor.

    Args:
        metrics: None gives the limits, and the command that measures the weights.
        is_expanded: Show the curves and tables, which are otherwise collapsed.
    """
    limits = [*metric_summary.list_known_failures(metrics), *messages.LIMITS]
    if metrics is None:
        return render_template("evidence.html", is_measured=False, limits=limits)
    return render_template(
        "evidence.html",
        is_measured=True,
        limits=limits,
        notice=messages.DEMONSTRATION_NOTICE if metrics.is_demonstration else "",
        paragraphs=metric_summary.summarize_metrics(metrics),
        outcome_names=_OUTCOME_NAMES,
        row_groups=_build_row_groups(metrics),
        min_image_count=MIN_IMAGE_COUNT,
        sections=[_build_section(metrics, name) for name in list_split_names(metrics)],
        is_expanded=is_expanded,
        credits=data_sources.list_source_credits(metrics),
        license_legend=data_sources.LICENSE_LEGEND,
        glossary=metric_summary.GLOSSARY,
    )


def count_outcomes(cohort: Cohort, classes: list[str]) -> dict[str, int]:
    """Partition the cohort's images by outcome. The counts sum to `cohort.image_count`."""
    correct_count = cohort.count_verdicts(cohort.label)
    error_count = cohort.count_verdicts(*classes) - correct_count
    wrong_count = cohort.count_verdicts(NORMAL_LABEL)
    wrong_count = error_count if cohort.label == NORMAL_LABEL else wrong_count
    return {
        "correct": correct_count,
        "misnamed": error_count - wrong_count,
        "inconclusive": cohort.count_inconclusive(),
        "wrong": wrong_count,
        "rejected": cohort.rejected.count or 0,
    }


def _build_row_groups(metrics: Metrics) -> dict[str, list[_CohortRow]]:
    """Group the chart's rows by split and by whether training saw the hospital, worst first."""
    groups: dict[str, list[_CohortRow]] = {}
    for split_name in list_split_names(metrics):
        unseen_sources = data_sources.list_unseen_sources(metrics, split_name)
        models = metrics.splits[split_name].models
        pairs = zip(*(models[name].cohorts for name in MODEL_DISPLAY_NAMES), strict=True)
        for pair in sorted(pairs, key=lambda p: p[1].count_verdicts(p[1].label) / p[1].image_count):
            cohort, title = pair[0], SPLIT_TITLES[split_name]
            if cohort.image_count < MIN_IMAGE_COUNT:
                continue
            if cohort.source in unseen_sources:
                title += ", from hospitals that training never saw"
            bars = [
                _build_bar(model, model_cohort, metrics.classes)
                for model, model_cohort in zip(MODEL_DISPLAY_NAMES.values(), pair, strict=True)
            ]
            label = get_true_label_name(cohort.label, metrics.classes)
            source = data_sources.get_source_display_name(cohort.source)
            groups.setdefault(title, []).append(_CohortRow(label, source, bars))
    return groups


def _build_bar(model: str, cohort: Cohort, classes: list[str]) -> _OutcomeBar:
    counts = count_outcomes(cohort, classes)
    description = ", ".join(f"{_OUTCOME_NAMES[key]}: {count}" for key, count in counts.items())
    caption = format_count(counts["correct"], cohort.image_count)
    return _OutcomeBar(model, counts, caption, description)


def _build_section(metrics: Metrics, split_name: str) -> _SplitSection:
    models = metrics.splits[split_name].models
    charts_by_model = {
        display_name: [build_chart(metrics, models[name]) for build_chart in charts.CHART_BUILDERS]
        for name, display_name in MODEL_DISPLAY_NAMES.items()
    }
    return _SplitSection(
        SPLIT_TITLES[split_name],
        describe_split(metrics, split_name),
        charts_by_model,
        build_split_tables(metrics, split_name),
    )
