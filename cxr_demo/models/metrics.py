"""The schema of `metrics.json`. `docs/evaluation.md` defines each measurement."""

import json
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from cxr_demo.errors import WeightsError
from cxr_demo.models.config import ModelConfig
from cxr_demo.models.metrics_migration import migrate_format1
from cxr_demo.models.serialization import (
    METRICS_FILE_NAME,
    SavedModel,
    compute_format1_version,
    compute_version,
)

FORMAT_VERSION = 2
ABNORMAL = "abnormal"  # the task, and its class, that merges every class but `normal`
UNSPLIT = "all"  # the split of images that were given without one
REJECTED_KEY = "refused"  # in `Cohort.top_labels`

# Format 2 only adds keys, so programs that read format 1 files keep working.
_JSON_KEYS = {
    "sample_count": "n",
    "image_count": "films",
    "patient_count": "patients",
    "cohorts": "calls",
    "top_labels": "called",
    "verdict_precision": "right_when_called",
    "perturbations": "copies",
    "rejected_perturbed": "refused",
    "frontal_rejected": "chest_films_refused",
    "non_frontal_rejected": "other_images_refused",
}


class _Schema(BaseModel):
    model_config = ConfigDict(
        alias_generator=lambda name: _JSON_KEYS.get(name, name),
        validate_by_name=True,
        serialize_by_alias=True,
        extra="forbid",
        allow_inf_nan=False,
    )


class Estimate(_Schema):
    """A statistic with its 95% confidence interval."""

    value: float
    low: float
    high: float
    sample_count: int  # the denominator; for an AUC, the size of the smaller class
    count: int | None = None  # the numerator, if the statistic is a proportion


class ClassScores(_Schema):
    """One class or finding against the rest."""

    image_count: int  # positives
    sensitivity: Estimate | None
    specificity: Estimate | None
    precision: Estimate | None
    f1: Estimate | None
    auc: Estimate | None
    roc: list[tuple[float, float]] = []  # (false positive rate, true positive rate)


class Scores(_Schema):
    """Top-label classification scores of a set of images."""

    image_count: int
    patient_count: int
    accuracy: Estimate
    confusion: list[list[int]]  # rows: true classes; columns: top labels, then rejected
    classes: dict[str, ClassScores]


class TaskScores(_Schema):
    overall: Scores
    by_source: dict[str, Scores]
    by_view: dict[str, Scores]
    by_age_group: dict[str, Scores]


class Cohort(_Schema):
    """One model's results on the images of one source and true label."""

    source: str
    label: str
    subgroup: str = ""  # "adults", "tuberculosis" or a severity; empty for the whole cohort
    is_pediatric: bool = False
    image_count: int
    top_labels: dict[str, Estimate]  # by class, inconclusive results included
    verdicts: dict[str, Estimate] = {}  # by class, conclusive results only; empty in format 1
    inconclusive: Estimate | None = None
    rejected: Estimate
    abnormal: Estimate | None = None  # the top label is any class but `normal`
    auc_against_normal: Estimate | None = None  # against the same source's normal images
    dice: Estimate | None = None
    peak_in_box: Estimate | None = None
    lesion_peak_in_box: Estimate | None = None
    heatmap_coverage: dict[str, Estimate] = {}  # by disease: mean fraction of the lungs
    heatmap_covers_lungs: Estimate | None = None  # any disease's coverage is at least 0.5

    def count_verdicts(self, *labels: str) -> int:
        """Count conclusive results with one of `labels`; for format 1, all such top labels."""
        rates = self.verdicts or self.top_labels
        return sum(rates[label].count or 0 for label in labels if label in rates)

    def count_inconclusive(self) -> int:
        """Count inconclusive results; 0 for format 1."""
        return (self.inconclusive.count or 0) if self.inconclusive else 0


class CalibrationBin(_Schema):
    confidence: float
    accuracy: float
    sample_count: int


class Calibration(_Schema):
    error: float | None
    bins: list[CalibrationBin]
    error_by_source: dict[str, float] = {}


class InconclusiveScores(_Schema):
    share: Estimate | None
    wrong_when_marked: Estimate | None
    wrong_otherwise: Estimate | None


class LungScores(_Schema):
    dice: Estimate | None
    adults_covered: Estimate | None
    adults_area_ratio: Estimate | None


class PerturbationScores(_Schema):
    same: Estimate | None
    rejected_perturbed: Estimate | None
    confidently_different: Estimate | None


class BlankedLungScores(_Schema):
    intact: Scores
    blanked: Scores


class ModelMetrics(_Schema):
    """One model on one split."""

    tasks: dict[str, TaskScores | None]  # None if the split lacks one of the task's classes
    cohorts: list[Cohort]
    subgroups: list[Cohort] = []
    verdict_accuracy: Estimate | None = None  # the result is conclusive and correct
    verdict_precision: dict[str, Estimate | None]
    calibration: Calibration
    inconclusive: InconclusiveScores
    lungs: LungScores
    peak_in_box: Estimate | None
    lesion_peak_in_box: Estimate | None = None
    covid_against_pneumonia: dict[str, Estimate | None]
    perturbations: dict[str, PerturbationScores]
    lungs_blanked: BlankedLungScores | None

    def get_scores(self, task: str = "all") -> Scores | None:
        """Return the task's scores over the whole split, or None if it was not measured."""
        task_scores = self.tasks.get(task)
        return task_scores.overall if task_scores else None


class GateVariantScores(_Schema):
    should_reject: bool
    correct: Estimate  # rejected if `should_reject`, else accepted
    correct_message: Estimate | None = None  # rejected with the message of this variant


class GateScores(_Schema):
    frontal_rejected: Estimate | None
    non_frontal_rejected: Estimate | None
    non_frontal_rejected_by_source: dict[str, Estimate] = {}
    variants: dict[str, GateVariantScores] = {}


class SplitMetrics(_Schema):
    gate: GateScores
    best_fixed_point: Estimate | None
    models: dict[str, ModelMetrics]
    differences: dict[str, Estimate] = {}  # by measure: W-Net minus U-Net, paired
    findings: dict[str, dict[str, ClassScores]] = {}  # by finding, then by source

    @property
    def sources(self) -> list[str]:
        """The sources of the split's frontal images, sorted."""
        return sorted({cohort.source for cohort in self.models["wnet"].cohorts})


class Metrics(_Schema):
    """The content of `metrics.json`."""

    format_version: int
    version: str  # of the weights that were measured
    classes: list[str]
    splits: dict[str, SplitMetrics]
    training_image_counts: dict[str, int] = {}  # by source
    inherited_image_counts: dict[str, int] = {}  # by source, of the initial weights
    finding_thresholds: dict[str, float] = {}
    unserved_findings: list[str] = []
    is_demonstration: bool = False

    def to_json(self) -> str:
        """Serialize compactly, omitting optional keys that have their default value."""
        return self.model_dump_json(exclude_defaults=True) + "\n"


def load_metrics(directory: Path, models: Mapping[str, SavedModel]) -> Metrics | None:
    """Load `directory`/metrics.json, migrating format 1.

    Returns:
        None if the file is absent, or if it measured weights other than `models`.

    Raises:
        WeightsError: The file does not match the schema, or has a newer format version.
    """
    path = directory / METRICS_FILE_NAME
    if not path.is_file():
        return None
    try:
        content = json.loads(path.read_bytes())
        if "format_version" not in content:
            if content["version"] != compute_format1_version(models):
                return None
            configs = {name: model.config for name, model in models.items()}
            additions = {"format_version": FORMAT_VERSION, **collect_training_counts(configs)}
            return Metrics.model_validate(migrate_format1(content) | additions)
        if content["format_version"] != FORMAT_VERSION:
            raise WeightsError(
                f"{path} has format version {content['format_version']}, and this release reads "
                f"versions 1 to {FORMAT_VERSION}. Upgrade cxr-demo."
            )
        if content["version"] != compute_version(models):
            return None
        return Metrics.model_validate(content)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise WeightsError(
            f"{path} does not match the metrics schema. "
            "Run `python -m train evaluate` with --overwrite."
        ) from error


def collect_training_counts(configs: Mapping[str, ModelConfig]) -> dict[str, dict[str, int]]:
    """Return the `Metrics` fields that list the sources which either model was trained on."""
    records = [config.training for config in configs.values()]
    return {
        "training_image_counts": {
            source: count for record in records for source, count in record.image_counts.items()
        },
        "inherited_image_counts": {
            source: count
            for record in records
            for source, count in record.inherited_image_counts.items()
        },
    }
