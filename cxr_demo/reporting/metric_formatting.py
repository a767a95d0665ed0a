"""Estimates, cohorts and splits as text."""

import math
from collections.abc import Collection

from cxr_demo.labels import NORMAL_LABEL
from cxr_demo.models.metrics import UNSPLIT, Cohort, Estimate, Metrics
from cxr_demo.reporting.data_sources import get_source_display_name, list_unseen_sources
from cxr_demo.reporting.messages import get_class_display_name

MISSING_VALUE = "–"
MIN_IMAGE_COUNT = 10  # smaller samples get a count, but no percentage, AUC or curve
SPLIT_TITLES = {
    "external": "External images",
    "left_out": "Left-out images",
    "test": "Test images",
    "val": "Validation images",
    "train": "Training images",
    UNSPLIT: "Given images",
}


def format_percent(fraction: float) -> str:
    """Format 0.2553 as "25.5%", and 1.0 as "100%"."""
    return f"{round(100 * fraction, 1):g}%"


def format_count(count: int, total: int) -> str:
    """Format a proportion as "12 of 47 (25.5%)", without the percentage for a small `total`."""
    percent = f" ({format_percent(count / total)})" if total >= MIN_IMAGE_COUNT else ""
    return f"{count:,} of {total:,}{percent}"


def format_rate(estimate: Estimate | None) -> str:
    """Format a proportion as "12/47, 25.5% (15–40)", or a mean fraction as "25.5% (15–40)"."""
    if estimate is None:
        return MISSING_VALUE
    # Bounds are rounded outward, so that no interval collapses to a point.
    low, high = math.floor(round(100 * estimate.low, 2)), math.ceil(round(100 * estimate.high, 2))
    interval = f" ({low}–{high})" if low < high else ""
    if estimate.count is None:
        return format_percent(estimate.value) + interval
    percent = format_percent(estimate.count / estimate.sample_count) + interval
    counts = f"{estimate.count}/{estimate.sample_count}"
    return f"{counts}, {percent}" if estimate.sample_count >= MIN_IMAGE_COUNT else counts


def format_decimal(estimate: Estimate | float | None) -> str:
    """Format an AUC, F1 or Dice score as "0.912 (0.88–0.94)", or a plain number as "0.912"."""
    if not isinstance(estimate, Estimate):
        return MISSING_VALUE if estimate is None else f"{estimate:.3f}"
    if estimate.sample_count < MIN_IMAGE_COUNT:
        return f"too few images ({estimate.sample_count})"
    low, high = math.floor(round(100 * estimate.low, 2)), math.ceil(round(100 * estimate.high, 2))
    return f"{estimate.value:.3f} ({low / 100:.2f}–{high / 100:.2f})"


def format_difference(estimate: Estimate | None) -> str:
    """Format a difference of fractions in points, as "+1.8 (-2.0 to +5.1)"."""
    if estimate is None or estimate.sample_count < MIN_IMAGE_COUNT:
        return MISSING_VALUE
    return f"{100 * estimate.value:+.1f} ({100 * estimate.low:+.1f} to {100 * estimate.high:+.1f})"


def get_true_label_name(label: str, classes: Collection[str]) -> str:
    """Return the display name of a true label, which need not be one of `classes`."""
    return "Healthy" if label == NORMAL_LABEL else get_class_display_name(label, {*classes, label})


def describe_cohort(cohort: Cohort, classes: Collection[str]) -> str:
    """Return a row heading such as "covidgr: COVID-19, mild"."""
    subgroup = f", {cohort.subgroup}" if cohort.subgroup else ""
    return f"{cohort.source}: {get_true_label_name(cohort.label, classes)}{subgroup}"


def list_split_names(metrics: Metrics) -> list[str]:
    """List the measured splits, the most independent of training first."""
    return [name for name in SPLIT_TITLES if name in metrics.splits]


def describe_split(metrics: Metrics, split_name: str) -> str:
    """State which of the split's collections come from hospitals that training saw."""
    sources = metrics.splits[split_name].sources
    if split_name == UNSPLIT:
        return "No split was given, so it is not known whether training saw these images."
    unseen_sources = list_unseen_sources(metrics, split_name)
    groups = {
        "From hospitals that training never saw": unseen_sources,
        "From sources that training saw": [name for name in sources if name not in unseen_sources],
    }
    return " ".join(
        f"{heading}: {'; '.join(map(get_source_display_name, names))}."
        for heading, names in groups.items()
        if names
    )
