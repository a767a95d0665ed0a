"""Scores of each classification task, and the paired comparison of the two models."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cxr_demo.labels import MODEL_NAMES, NORMAL_LABEL, TASK_CLASSES
from cxr_demo.models.metrics import ABNORMAL, Estimate, Scores, TaskScores

from .bootstrap import PatientBootstrap
from .metrics import compute_scores, rank_rejected_last
from .predictions import Sample, SamplePrediction, group_by_column


@dataclass(frozen=True)
class Task:
    """A classification problem derived from the weights' classes."""

    model_classes: Sequence[str]
    classes: Sequence[str]  # a subset of `model_classes`, unless `merges_diseases`
    merges_diseases: bool = False  # `classes` is (ABNORMAL, NORMAL_LABEL)

    def select(self, samples: Sequence[SamplePrediction]) -> list[SamplePrediction]:
        """Return the samples whose true label belongs to this task."""
        return [s for s in samples if self.merges_diseases or s.row.label in self.classes]

    def encode(self, samples: Sequence[SamplePrediction]) -> tuple[np.ndarray, ...]:
        """Return the `targets`, `predictions` and `probabilities` of `compute_scores`."""
        probabilities = np.array([sample.probabilities for sample in samples])
        if self.merges_diseases:
            targets = [int(sample.row.label == NORMAL_LABEL) for sample in samples]
            predictions = np.array([int(sample.label == NORMAL_LABEL) for sample in samples])
            normal_probabilities = probabilities[:, self.model_classes.index(NORMAL_LABEL)]
            probabilities = np.stack([1 - normal_probabilities, normal_probabilities], 1)
        else:
            targets = [self.classes.index(sample.row.label) for sample in samples]
            probabilities = probabilities[:, [*map(self.model_classes.index, self.classes)]]
            probabilities /= probabilities.sum(1, keepdims=True).clip(min=1e-30)
            predictions = probabilities.argmax(1)
        predictions[[not sample.is_accepted for sample in samples]] = len(self.classes)
        return np.array(targets), predictions, probabilities

    def score(self, samples: Sequence[SamplePrediction], include_roc: bool = False) -> Scores:
        """Score one or more samples that `select` returned."""
        targets, predictions, probabilities = self.encode(samples)
        patients = [sample.row.patient for sample in samples]
        return compute_scores(
            targets, predictions, probabilities, patients, self.classes, include_roc
        )

    def estimate_auc(self, samples: Sequence[SamplePrediction]) -> Estimate | None:
        """Estimate the AUC of the first class on one or more samples that `select` returned."""
        targets, predictions, probabilities = self.encode(samples)
        is_positive, is_accepted = targets == 0, predictions < len(self.classes)
        scores = rank_rejected_last(probabilities[:, 0], is_positive, is_accepted)
        return PatientBootstrap([s.row.patient for s in samples]).estimate_auc(is_positive, scores)


def build_tasks(classes: Sequence[str]) -> dict[str, Task]:
    """Return, by name, the tasks that weights with `classes` can perform."""
    tasks = {"all": Task(classes, classes)}
    for name, task_classes in TASK_CLASSES.items():
        if set(task_classes) <= set(classes):
            tasks[name] = Task(classes, task_classes)
    if NORMAL_LABEL in classes:
        tasks[ABNORMAL] = Task(classes, (ABNORMAL, NORMAL_LABEL), merges_diseases=True)
    return tasks


def score_tasks(
    samples: Sequence[SamplePrediction], classes: Sequence[str]
) -> dict[str, TaskScores | None]:
    """Score each task, overall and by group. But for "all", it needs images of every class."""
    scores: dict[str, TaskScores | None] = {}
    for name, task in build_tasks(classes).items():
        selected = task.select(samples)
        if not selected or (name != "all" and len({*task.encode(selected)[0]}) < len(task.classes)):
            scores[name] = None
            continue
        by_source, by_view, by_age_group = (
            {value: task.score(group) for value, group in group_by_column(selected, column).items()}
            for column in ("source", "view", "age_group")
        )
        scores[name] = TaskScores(
            overall=task.score(selected, include_roc=True),
            by_source=by_source,
            by_view=by_view,
            by_age_group=by_age_group,
        )
    return scores


def compare_models(samples: Sequence[Sample], classes: Sequence[str]) -> dict[str, Estimate]:
    """Return a paired bootstrap of W-Net minus U-Net, by measure, over images of `classes`."""
    samples = [sample for sample in samples if sample.row.label in classes]
    bootstrap = PatientBootstrap([sample.row.patient for sample in samples])
    unet, wnet = (
        _resample_measures(bootstrap, [sample.predictions[name] for sample in samples], classes)
        for name in MODEL_NAMES
    )
    return {
        measure: bootstrap.estimate_difference(resamples - unet[measure][0], is_counted)
        for measure, (resamples, is_counted) in wnet.items()
    }


def _resample_measures(
    bootstrap: PatientBootstrap, samples: Sequence[SamplePrediction], classes: Sequence[str]
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Return each measure's resamples, and a mask of the images that limit its precision."""
    tasks, all_images = build_tasks(classes), np.ones(len(samples), bool)
    targets, predictions, probabilities = tasks["all"].encode(samples)
    is_verdict_correct = [sample.verdict == sample.row.label for sample in samples]
    measures = {
        "verdict_accuracy": (bootstrap.resample_ratio(is_verdict_correct), all_images),
        "accuracy": (bootstrap.resample_ratio(targets == predictions), all_images),
    }
    if ABNORMAL in tasks:
        binary_targets, binary_predictions, _ = tasks[ABNORMAL].encode(samples)
        if len({*binary_targets}) == 2:
            resamples = bootstrap.resample_ratio(binary_targets == binary_predictions)
            measures["abnormal_accuracy"] = (resamples, all_images)
    for index in np.unique(targets):
        label, is_positive = classes[index], targets == index
        resamples = bootstrap.resample_ratio(is_positive & (predictions == index), is_positive)
        measures[f"sensitivity:{label}"] = (resamples, is_positive)
        if not is_positive.all():
            is_accepted = predictions < len(classes)
            scores = rank_rejected_last(probabilities[:, index], is_positive, is_accepted)
            is_minority = min(is_positive, ~is_positive, key=np.sum)
            measures[f"auc:{label}"] = (bootstrap.resample_auc(is_positive, scores), is_minority)
    return measures
