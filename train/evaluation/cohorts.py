"""Scores by collection: of each (source, label) cohort and its subgroups, and of each finding."""

from collections.abc import Mapping, Sequence

import numpy as np

from cxr_demo.labels import NORMAL_LABEL
from cxr_demo.models.metrics import ABNORMAL, REJECTED_KEY, ClassScores, Cohort, Estimate

from ..datasets.manifest import ManifestRow
from .bootstrap import PatientBootstrap
from .metrics import compute_class_scores
from .predictions import (
    Sample,
    SamplePrediction,
    estimate_mean,
    estimate_rate,
    group_by_column,
)
from .tasks import build_tasks

TUBERCULOSIS = "tuberculosis"
_COVERED_LUNG_FRACTION = 0.5


def score_cohorts(
    samples: Sequence[SamplePrediction], classes: Sequence[str]
) -> tuple[list[Cohort], list[Cohort]]:
    """Return the scores of each (source, label) cohort, and those of the cohorts' subgroups."""
    cohorts, subgroups = [], []
    for source_samples in group_by_column(samples, "source").values():
        samples_by_label = group_by_column(source_samples, "label")
        controls = samples_by_label.get(NORMAL_LABEL, [])
        for members in samples_by_label.values():
            cohorts.append(_score_cohort(members, controls, classes))
            subgroups += [
                _score_cohort(subgroup_members, controls, classes, name)
                for name, subgroup_members in _find_subgroups(members).items()
            ]
    return cohorts, subgroups


def _find_subgroups(members: list[SamplePrediction]) -> dict[str, list[SamplePrediction]]:
    subgroups = {}
    adults = [sample for sample in members if sample.row.age_group != "child"]
    if members[0].row.label == NORMAL_LABEL and len(adults) < len(members):
        subgroups["adults"] = adults
    subgroups[TUBERCULOSIS] = [s for s in members if s.row.findings.get(TUBERCULOSIS)]
    by_severity = group_by_column([s for s in members if s.row.severity], "severity")
    if {"moderate", "severe"} <= by_severity.keys():
        by_severity["moderate or severe"] = by_severity["moderate"] + by_severity["severe"]
    subgroups |= {f"severity {severity}": group for severity, group in by_severity.items()}
    return {name: group for name, group in subgroups.items() if group}


def _score_cohort(
    members: list[SamplePrediction],
    controls: list[SamplePrediction],
    classes: Sequence[str],
    subgroup: str = "",
) -> Cohort:
    """Score `members`, which share a source and label. `controls` are that source's normals."""
    row, bootstrap = members[0].row, PatientBootstrap([sample.row.patient for sample in members])

    def estimate_share(is_event: Sequence[bool]) -> Estimate:
        estimate = bootstrap.estimate_rate(is_event)
        assert estimate
        return estimate

    rejected = estimate_share([not sample.is_accepted for sample in members])
    top_labels = {label: estimate_share([s.label == label for s in members]) for label in classes}
    cohort = Cohort(
        source=row.source,
        label=row.label,
        subgroup=subgroup,
        is_pediatric=all(sample.row.age_group == "child" for sample in members),
        image_count=len(members),
        top_labels={**top_labels, REJECTED_KEY: top_labels.get(REJECTED_KEY, rejected)},
        verdicts={
            label: estimate_share([s.verdict == label for s in members]) for label in classes
        },
        inconclusive=estimate_share([sample.inconclusive for sample in members]),
        rejected=rejected,
        dice=estimate_mean(members, lambda sample: sample.dice),
        peak_in_box=estimate_rate(members, lambda sample: sample.peak_in_box),
        lesion_peak_in_box=estimate_rate(members, lambda sample: sample.lesion_peak_in_box),
    )
    if NORMAL_LABEL in classes:
        cohort.abnormal = estimate_share([s.label not in (None, NORMAL_LABEL) for s in members])
        if row.label != NORMAL_LABEL:
            binary_task = build_tasks(classes)[ABNORMAL]
            cohort.auc_against_normal = binary_task.estimate_auc(members + controls)
    if measured := [sample for sample in members if sample.heatmap_coverage]:
        for label in measured[0].heatmap_coverage:
            coverage = estimate_mean(measured, lambda s: s.heatmap_coverage[label])  # noqa: B023
            assert coverage
            cohort.heatmap_coverage[label] = coverage
        cohort.heatmap_covers_lungs = estimate_rate(
            measured, lambda s: max(s.heatmap_coverage.values()) >= _COVERED_LUNG_FRACTION
        )
    return cohort


def score_findings(
    samples: Sequence[Sample], thresholds: Mapping[str, float]
) -> dict[str, dict[str, ClassScores]]:
    """Score each served finding at its threshold, by source, on images where it is known."""
    scores: dict[str, dict[str, ClassScores]] = {}
    for finding, threshold in thresholds.items():
        annotated = [s for s in samples if _get_finding_target(s.row, finding) is not None]
        for source, group in group_by_column(annotated, "source").items():
            is_accepted = np.array([sample.status == "ok" for sample in group])
            probabilities = np.array([sample.findings.get(finding, 0.0) for sample in group])
            scores.setdefault(finding, {})[source] = compute_class_scores(
                PatientBootstrap([sample.row.patient for sample in group]),
                is_positive=np.array([_get_finding_target(s.row, finding) for s in group]),
                is_predicted=is_accepted & (probabilities >= threshold),
                scores=probabilities,
                is_accepted=is_accepted,
            )
    return scores


def _get_finding_target(row: ManifestRow, finding: str) -> bool | None:
    """Return the annotation, or None if unknown. A normal image has no finding by default."""
    return row.findings.get(finding, False if row.label == NORMAL_LABEL else None)
