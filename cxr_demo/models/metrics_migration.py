"""Migrates a format 1 `metrics.json`, which has no `format_version` key."""

import copy
from typing import Any

from cxr_demo.labels import NORMAL_LABEL
from cxr_demo.models.intervals import compute_wilson_interval

_Json = dict[str, Any]


def migrate_format1(content: _Json) -> _Json:
    """Return `content` with the counts that format 2 requires, derived from its own values.

    Every stored value is preserved, except that zero-width intervals become Wilson intervals.
    """
    content = copy.deepcopy(content)
    for split in content["splits"].values():
        for rate in (*split["gate"].values(), split["best_fixed_point"]):
            _complete_rate(rate)
        for model in split["models"].values():
            _migrate_model(model)
    return content


def _migrate_model(model: _Json) -> None:
    for task in filter(None, model["tasks"].values()):
        _migrate_scores(task["overall"])
        for grouping in ("by_source", "by_view", "by_age_group"):
            for scores in task[grouping].values():
                _migrate_scores(scores)
    for scores in model["lungs_blanked"].values():
        _migrate_scores(scores)
    for cohort in model["calls"]:
        _migrate_cohort(cohort)
    for rates in (model["right_when_called"], model["inconclusive"], *model["copies"].values()):
        for rate in rates.values():
            _complete_rate(rate)
    _complete_rate(model["peak_in_box"])
    for source, auc in model["covid_against_pneumonia"].items():
        classes = model["tasks"]["all"]["by_source"][source]["classes"]
        _complete_estimate(auc, min(classes["covid"]["films"], classes["pneumonia"]["films"]))


def _migrate_scores(scores: _Json) -> None:
    _complete_rate(scores["accuracy"], scores["films"])
    for index, class_scores in enumerate(scores["classes"].values()):
        positive_count = class_scores["films"]
        negative_count = scores["films"] - positive_count
        predicted_count = sum(row[index] for row in scores["confusion"])
        _complete_rate(class_scores["sensitivity"], positive_count)
        _complete_rate(class_scores["specificity"], negative_count)
        _complete_rate(class_scores["precision"], predicted_count)
        _complete_estimate(class_scores["f1"], max(positive_count, predicted_count))
        _complete_estimate(class_scores["auc"], min(positive_count, negative_count))


def _migrate_cohort(cohort: _Json) -> None:
    rates, image_count = cohort["called"], cohort["films"]
    for rate in rates.values():
        _complete_rate(rate)
    cohort["rejected"] = rates["refused"]
    if NORMAL_LABEL in rates:
        count = image_count - rates[NORMAL_LABEL]["count"] - rates["refused"]["count"]
        low, high = compute_wilson_interval(count / image_count, image_count)
        cohort["abnormal"] = {"value": round(count / image_count, 4), "low": low, "high": high}
        _complete_rate(cohort["abnormal"], image_count)


def _complete_rate(rate: _Json | None, sample_count: int | None = None) -> None:
    if rate:
        _complete_estimate(rate, sample_count or rate["n"])
        rate["count"] = round(rate["value"] * rate["n"])


def _complete_estimate(estimate: _Json | None, sample_count: int) -> None:
    if estimate:
        estimate["n"] = sample_count
        if estimate["low"] == estimate["high"]:
            estimate["low"], estimate["high"] = compute_wilson_interval(
                estimate["value"], sample_count
            )
