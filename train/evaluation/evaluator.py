"""Measures both models on labelled images. `docs/evaluation.md` defines the results."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from cxr_demo import Analyzer
from cxr_demo.errors import CxrError
from cxr_demo.labels import MODEL_NAMES
from cxr_demo.models import metrics as schema

from ..datasets.manifest import NOT_FRONTAL_LABEL, ManifestRow
from . import localization, probes
from .cohorts import score_cohorts, score_findings
from .metrics import compute_calibration_bins, compute_calibration_error
from .predictions import (
    Sample,
    SamplePrediction,
    estimate_mean,
    estimate_rate,
    group_by_column,
    iterate_samples,
)
from .tasks import Task, compare_models, score_tasks

logger = logging.getLogger(__name__)


def evaluate_splits(
    analyzer: Analyzer,
    rows_by_split: Mapping[str, Sequence[ManifestRow]],
    probe_count: int | None = None,
) -> tuple[schema.Metrics, list[Sample]]:
    """Analyze every row, and return the metrics with each image's result.

    Args:
        analyzer: The weights to measure.
        rows_by_split: Each split needs a row whose label is one of `analyzer.classes`. Other
            labels count as abnormal, and are left out of the per-class scores.
        probe_count: The images per split for the probes; None is proportional to its size.

    Raises:
        CxrError: An image cannot be decoded. In the split `UNSPLIT` it is instead logged,
            left out of the scores, and returned as a sample with status "error".
    """
    wnet_config = analyzer.configs["wnet"]
    metrics = schema.Metrics(
        format_version=schema.FORMAT_VERSION,
        version=analyzer.version,
        classes=analyzer.classes,
        splits={},
        finding_thresholds=analyzer.finding_thresholds,
        unserved_findings=[
            name for name in wnet_config.finding_names if name not in analyzer.finding_thresholds
        ],
        is_demonstration=analyzer.is_demonstration,
        **schema.collect_training_counts(analyzer.configs),
    )
    all_samples = []
    for split_name, rows in rows_by_split.items():
        samples, probe_images = _analyze_split(analyzer, split_name, rows, probe_count)
        all_samples += samples
        samples = [sample for sample in samples if sample.status != "error"]
        if not any(sample.row.label in analyzer.classes for sample in samples):
            raise CxrError("No image with one of the models' classes could be decoded.")
        split = score_split(samples, analyzer.classes, analyzer.finding_thresholds)
        if probe_images:
            _add_probe_scores(split, analyzer, probe_images)
        metrics.splits[split_name] = split
    return metrics, all_samples


def score_split(
    samples: Sequence[Sample], classes: Sequence[str], finding_thresholds: Mapping[str, float]
) -> schema.SplitMetrics:
    """Return every score that needs no further forward pass."""

    def is_rejected(sample: Sample) -> bool:
        return sample.status == "rejected"

    frontal = [sample for sample in samples if sample.row.label != NOT_FRONTAL_LABEL]
    non_frontal = [sample for sample in samples if sample.row.label == NOT_FRONTAL_LABEL]
    return schema.SplitMetrics(
        gate=schema.GateScores(
            frontal_rejected=estimate_rate(frontal, is_rejected),
            non_frontal_rejected=estimate_rate(non_frontal, is_rejected),
            non_frontal_rejected_by_source={
                source: rate
                for source, group in group_by_column(non_frontal, "source").items()
                if (rate := estimate_rate(group, is_rejected))
            },
        ),
        best_fixed_point=_score_best_fixed_point(frontal, classes),
        models={
            name: _score_model([sample.predictions[name] for sample in frontal], classes)
            for name in MODEL_NAMES
        },
        differences=compare_models(frontal, classes),
        findings=score_findings(frontal, finding_thresholds),
    )


def _analyze_split(
    analyzer: Analyzer, split_name: str, rows: Sequence[ManifestRow], probe_count: int | None
) -> tuple[list[Sample], list[probes.ProbeImage]]:
    frontal_indices = [index for index, row in enumerate(rows) if row.label != NOT_FRONTAL_LABEL]
    selection = probes.select_probe_indices([rows[i] for i in frontal_indices], probe_count)
    probe_indices = {frontal_indices[index] for index in selection}
    samples, probe_images = [], []
    for index, (sample, result) in enumerate(iterate_samples(analyzer, rows)):
        if sample.status == "error":
            if split_name != schema.UNSPLIT:
                raise CxrError(f"{sample.row.location}: {sample.message}")
            logger.warning(f"{sample.row.image} is not scored. {sample.message}")
        samples.append(sample)
        if index in probe_indices and (probe_image := probes.build_probe_image(sample, result)):
            probe_images.append(probe_image)
    return samples, probe_images


def _add_probe_scores(
    split: schema.SplitMetrics, analyzer: Analyzer, probe_images: Sequence[probes.ProbeImage]
) -> None:
    split.gate.variants = probes.measure_gate_variants(analyzer, probe_images)
    perturbations = probes.measure_perturbations(analyzer, probe_images)
    blanked_lungs = probes.measure_blanked_lungs(analyzer, probe_images)
    for name, model in split.models.items():
        model.perturbations, model.lungs_blanked = perturbations[name], blanked_lungs.get(name)


def _score_model(frontal: list[SamplePrediction], classes: Sequence[str]) -> schema.ModelMetrics:
    def is_wrong(sample: SamplePrediction) -> bool:
        return not sample.is_correct

    samples = [sample for sample in frontal if sample.row.label in classes]
    cohorts, subgroups = score_cohorts(frontal, classes)
    return schema.ModelMetrics(
        tasks=score_tasks(frontal, classes),
        cohorts=cohorts,
        subgroups=subgroups,
        verdict_accuracy=estimate_rate(samples, lambda sample: sample.verdict == sample.row.label),
        verdict_precision={
            label: estimate_rate([s for s in frontal if s.verdict == label], lambda s: s.is_correct)
            for label in classes
        },
        calibration=_score_calibration([sample for sample in samples if sample.is_accepted]),
        inconclusive=schema.InconclusiveScores(
            share=estimate_rate(samples, lambda sample: sample.inconclusive),
            wrong_when_marked=estimate_rate([s for s in samples if s.inconclusive], is_wrong),
            wrong_otherwise=estimate_rate([s for s in samples if s.verdict], is_wrong),
        ),
        lungs=_score_lungs(frontal),
        peak_in_box=estimate_rate(samples, lambda sample: sample.peak_in_box),
        lesion_peak_in_box=estimate_rate(samples, lambda sample: sample.lesion_peak_in_box),
        covid_against_pneumonia=_score_covid_against_pneumonia(samples, classes),
        perturbations={},
        lungs_blanked=None,
    )


def _score_calibration(accepted: Sequence[SamplePrediction]) -> schema.Calibration:
    def to_arrays(samples: Sequence[SamplePrediction]) -> tuple[np.ndarray, np.ndarray]:
        confidence = np.array([sample.probabilities.max() for sample in samples])
        return confidence, np.array([sample.is_correct for sample in samples])

    return schema.Calibration(
        error=compute_calibration_error(*to_arrays(accepted)) if accepted else None,
        bins=compute_calibration_bins(*to_arrays(accepted)),
        error_by_source={
            source: compute_calibration_error(*to_arrays(group))
            for source, group in group_by_column(accepted, "source").items()
        },
    )


def _score_lungs(samples: Sequence[SamplePrediction]) -> schema.LungScores:
    adults = [sample for sample in samples if sample.row.age_group != "child"]
    return schema.LungScores(
        dice=estimate_mean(samples, lambda sample: sample.dice),
        adults_covered=estimate_mean(adults, lambda sample: sample.lung_recall),
        adults_area_ratio=estimate_mean(adults, lambda sample: sample.lung_area_ratio),
    )


def _score_covid_against_pneumonia(
    samples: Sequence[SamplePrediction], classes: Sequence[str]
) -> dict[str, schema.Estimate | None]:
    """Return the AUC within each source that has both, where the source predicts nothing."""
    task = Task(classes, ("covid", "pneumonia"))
    return {
        source: task.estimate_auc(group)
        for source, group in group_by_column(task.select(samples), "source").items()
        if len({sample.row.label for sample in group}) == 2
    }


def _score_best_fixed_point(
    samples: Sequence[Sample], classes: Sequence[str]
) -> schema.Estimate | None:
    """Score the pointing game's baseline: the one point that is inside the most boxes."""
    boxed = [sample for sample in samples if sample.row.boxes and sample.row.label in classes]

    def get_box_mask(sample: Sample) -> np.ndarray:
        return localization.rasterize_boxes(sample.row.boxes, sample.quarter_turns)

    point = localization.find_most_common_point(map(get_box_mask, boxed))
    return estimate_rate(boxed, lambda sample: get_box_mask(sample)[point])
