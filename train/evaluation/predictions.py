"""Runs labelled images through the served path, and keeps what the scores need."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

import numpy as np
from tqdm import tqdm

from cxr_demo import Analyzer, Result
from cxr_demo.labels import MODEL_NAMES, NORMAL_LABEL
from cxr_demo.models.metrics import Estimate

from ..datasets.manifest import ManifestRow
from . import localization
from .bootstrap import PatientBootstrap, summarize_resamples


@dataclass(slots=True)
class SamplePrediction:
    """One model's result for one image. The defaults describe a rejected image."""

    row: ManifestRow
    probabilities: np.ndarray  # (class_count,); all zero if rejected
    label: str | None = None  # the top label
    inconclusive: bool = False
    dice: float | None = None  # if the row has a lung mask
    lung_recall: float | None = None  # the fraction of the drawn mask inside the predicted one
    lung_area_ratio: float | None = None  # predicted over drawn
    peak_in_box: bool | None = None  # if the row has boxes
    lesion_peak_in_box: bool | None = None
    heatmap_coverage: dict[str, float] = field(default_factory=dict)  # if the row is normal

    @property
    def is_accepted(self) -> bool:
        return self.label is not None

    @property
    def is_correct(self) -> bool:
        return self.label == self.row.label

    @property
    def verdict(self) -> str | None:
        """The class that the page shows, or None if inconclusive or rejected."""
        return None if self.inconclusive else self.label


@dataclass(slots=True)
class Sample:
    """One image's result, without pixels."""

    row: ManifestRow
    status: str
    message: str
    findings: dict[str, float]
    predictions: dict[str, SamplePrediction]  # by model name
    quarter_turns: int = 0  # counterclockwise, of the file


class _HasRow(Protocol):
    row: ManifestRow


_Item = TypeVar("_Item", bound=_HasRow)


def iterate_samples(
    analyzer: Analyzer, rows: Sequence[ManifestRow]
) -> Iterator[tuple[Sample, Result]]:
    """Analyze each row once, in order. Yield its sample, and the full result with its pixels."""
    results = analyzer.analyze_many(row.image for row in rows)
    progress = tqdm(results, "Analyzing", len(rows), leave=False, unit="image", disable=None)
    for row, result in zip(rows, progress, strict=True):
        yield build_sample(row, result, analyzer.classes), result


def build_sample(row: ManifestRow, result: Result, classes: Sequence[str]) -> Sample:
    """Score `result` against the row's annotations, which are rotated as the image was."""
    quarter_turns = result.orientation.quarter_turns if result.models else 0
    lung_mask = localization.load_upright_lung_mask(row, quarter_turns) if row.lung_mask else None
    has_boxes = bool(row.boxes) and row.label in classes
    box_mask = localization.rasterize_boxes(row.boxes, quarter_turns) if has_boxes else None
    predictions = {name: SamplePrediction(row, np.zeros(len(classes))) for name in MODEL_NAMES}
    for name, sample in predictions.items():
        prediction = result.models.get(name)
        if prediction is None:  # a rejection counts as a miss
            sample.dice = sample.lung_recall = sample.lung_area_ratio = 0 if row.lung_mask else None
            sample.peak_in_box = sample.lesion_peak_in_box = False if has_boxes else None
            continue
        sample.probabilities = np.array([prediction.probabilities[label] for label in classes])
        sample.label, sample.inconclusive = prediction.label, prediction.inconclusive
        if lung_mask is not None:
            overlap = localization.measure_lung_overlap(prediction.lung_mask, lung_mask)
            sample.dice, sample.lung_recall, sample.lung_area_ratio = overlap
        if box_mask is not None:
            sample.peak_in_box = localization.is_peak_inside(
                prediction.heatmaps[row.label], box_mask
            )
            sample.lesion_peak_in_box = localization.is_peak_inside(prediction.lesion_map, box_mask)
        if row.label == NORMAL_LABEL:
            sample.heatmap_coverage = {
                label: localization.measure_coverage(
                    prediction.heatmaps[label], prediction.lung_mask
                )
                for label in classes
                if label != NORMAL_LABEL
            }
    return Sample(row, result.status, result.message, result.findings, predictions, quarter_turns)


def group_by_column(items: Iterable[_Item], column: str) -> dict[str, list[_Item]]:
    """Group by a `ManifestRow` attribute, sorted by its value. An empty value is "unknown"."""
    groups = defaultdict(list)
    for item in items:
        groups[getattr(item.row, column) or "unknown"].append(item)
    return dict(sorted(groups.items()))


def estimate_rate(
    items: Iterable[_Item], is_event: Callable[[_Item], bool | None]
) -> Estimate | None:
    """Estimate how often `is_event` is true, among the items for which it is not None."""
    patients, values = _collect_values(items, is_event)
    return PatientBootstrap(patients).estimate_rate(values) if values else None


def estimate_mean(
    items: Iterable[_Item], get_value: Callable[[_Item], float | None]
) -> Estimate | None:
    """Estimate the mean of `get_value`, among the items for which it is not None."""
    patients, values = _collect_values(items, get_value)
    if not values:
        return None
    return summarize_resamples(PatientBootstrap(patients).resample_ratio(values), len(values))


def _collect_values(
    items: Iterable[_Item], get_value: Callable[[_Item], float | None]
) -> tuple[list[str], list[float]]:
    pairs = [(item.row.patient, value) for item in items if (value := get_value(item)) is not None]
    return [patient for patient, _ in pairs], [value for _, value in pairs]
