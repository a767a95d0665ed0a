"""The paper's experiment, followed by a test on adults from other hospitals."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from accelerate import Accelerator
from matplotlib.figure import Figure

from cxr_demo.analyzer import Analyzer
from cxr_demo.errors import CxrError
from cxr_demo.io.outputs import OutputWriter
from cxr_demo.labels import MODEL_DISPLAY_NAMES, MODEL_NAMES, NORMAL_LABEL, TASK_CLASSES
from cxr_demo.reporting.metric_tables import PAPER_ACCURACY, Table

from ..config import GateSamplingConfig, TrainingConfig
from ..datasets.image_cache import ImageCache
from ..datasets.manifest import (
    NOT_FRONTAL_LABEL,
    ManifestRow,
    list_manifest_files,
    write_manifest,
)
from ..datasets.splits import split_by_patient
from ..engine.fitting import fit_models
from ..engine.pipeline import TrainingPipeline
from ..evaluation.model_card import format_markdown_table

PAPER_IMAGE_COUNTS = {
    ("cohen", "covid"): 196,
    ("kermany", NORMAL_LABEL): 400,
    ("kermany", "pneumonia"): 400,
}
_MEASURE_TITLES = {
    "accuracy": "Accuracy on the paper's kind of test",
    "healthy_called_covid": "Healthy adults at other hospitals called COVID-19",
    "covid_called_covid": "COVID-19 at other hospitals called COVID-19",
}
# Enough of a gate for the app to serve the models: orientation, and images that are not a chest.
_GATE_SAMPLING = GateSamplingConfig(
    fraction=0.12,
    multiple_panels=0,
    single_lung=0,
    truncated_lungs=0,
    blanked_lungs=0,
    tight_crop=0,
    opaque_lung=0,
)

Scores = dict[str, float]  # by measure
Results = dict[str, dict[str, list[Scores]]]  # by task and model; one entry per seed


def sample_paper_rows(
    rows: Sequence[ManifestRow], classes: Sequence[str], seed: int
) -> list[ManifestRow]:
    """Return the paper's numbers of images, sampled by `seed` and split 80:20 by patient.

    The held-out fifth has the split `val`. It sets only the temperature and the confidence
    threshold, which change no label.
    """
    generator, sampled_rows = np.random.default_rng(seed), []
    for (source, label), count in PAPER_IMAGE_COUNTS.items():
        pool = [row for row in rows if (row.source, row.label) == (source, label)]
        if len(pool) < count:
            raise CxrError(
                f"The paper uses {count} {label} images from {source}, and the manifest has "
                f"{len(pool)}."
            )
        if label in classes:
            indices = generator.permutation(len(pool))[:count]
            sampled_rows += [replace(pool[index], findings={}) for index in indices]
    return split_by_patient(sampled_rows, seed, {"train": 0.8, "val": 0.2})


def replicate_paper(
    rows: Sequence[ManifestRow],
    configs: Mapping[str, TrainingConfig],
    seed_count: int,
    output_directory: Path,
    accelerator: Accelerator,
    writer: OutputWriter,
) -> None:
    """Train both models for each task in `configs` and each seed, and report their scores.

    Each run saves servable weights in TASK-SEED/, and a manifest of its held-out images and the
    `external` ones in TASK-SEED/data/, for `evaluate`.
    """
    results_path = output_directory / "results.json"
    figure_path = output_directory / "replication.png"
    writer.check_paths(results_path, figure_path)
    external_rows = [r for r in rows if r.split == "external" and r.label in TASK_CLASSES["two"]]
    negative_rows = [r for r in rows if r.split == "train" and r.label == NOT_FRONTAL_LABEL]
    results: Results = {task: {name: [] for name in MODEL_NAMES} for task in configs}
    for task, config in configs.items():
        for seed in range(seed_count):
            directory = output_directory / f"{task}-{seed}"
            manifest_path = directory / "data" / "manifest.csv"
            writer.check_paths(*list_manifest_files(manifest_path))
            paper_rows = sample_paper_rows(rows, TASK_CLASSES[task], seed)
            if not any(row.lung_mask for row in paper_rows if row.split == "train"):
                raise CxrError("These images have no lung masks, which the first stage needs.")
            pipeline = TrainingPipeline(
                [*paper_rows, *negative_rows],
                TASK_CLASSES[task],
                _remove_shortcut_defenses(replace(config, seed=seed)),
                directory,
                accelerator,
                overwrite=writer.overwrite,
                is_demonstration=True,
            )
            fit_models(pipeline, MODEL_NAMES, writer)
            if accelerator.is_main_process:
                test_rows = [replace(row, split="test") for row in paper_rows if row.split == "val"]
                write_manifest(manifest_path, test_rows + external_rows, seed, writer)
                analyzer = Analyzer.load(directory, accelerator.device.type)
                for name, scores in _score_models(analyzer, test_rows + external_rows).items():
                    results[task][name].append(scores)
    if accelerator.is_main_process:
        writer.write_bytes(results_path, json.dumps(results, indent=1).encode())
        writer.write_bytes(figure_path, _render_figure(results))
        print(format_markdown_table(_build_table(results)))


def _remove_shortcut_defenses(config: TrainingConfig) -> TrainingConfig:
    """As in the paper, nothing works against recognizing the source."""
    return replace(
        config,
        logit_adjustment=0,
        intensity=None,
        factored_head=False,
        gate=config.gate and _GATE_SAMPLING,
    )


def _score_models(analyzer: Analyzer, rows: Sequence[ManifestRow]) -> dict[str, Scores]:
    """Score each model's top label, without the gate, which the paper does not have."""
    cache = ImageCache(rows, analyzer.configs["unet"].image_size)
    probabilities = [
        analyzer.predict_probabilities(cache[index].image.numpy()) for index in range(len(rows))
    ]
    labels = np.array([row.label for row in rows])
    is_test = np.array([row.split == "test" for row in rows])
    scores = {}
    for name in MODEL_NAMES:
        predicted_labels = np.array([analyzer.classes[p[name].argmax()] for p in probabilities])
        is_predicted_covid = predicted_labels == "covid"
        outcomes = {
            "accuracy": (predicted_labels == labels)[is_test],
            "healthy_called_covid": is_predicted_covid[~is_test & (labels == NORMAL_LABEL)],
            "covid_called_covid": is_predicted_covid[~is_test & (labels == "covid")],
        }
        scores[name] = {"image_count": int(is_test.sum())} | {
            measure: float(values.mean()) for measure, values in outcomes.items() if len(values)
        }
    return scores


def _get_percentages(runs: list[Scores], measure: str) -> list[float]:
    return [100 * scores[measure] for scores in runs if measure in scores]


def _build_table(results: Results) -> Table:
    def format_spread(values: list[float]) -> str:
        return f"{np.mean(values):.2f}% ({min(values):.1f}–{max(values):.1f})" if values else "–"

    rows = [
        [task, MODEL_DISPLAY_NAMES[name], f"{PAPER_ACCURACY[task][name]:.2%}"]
        + [format_spread(_get_percentages(runs, measure)) for measure in _MEASURE_TITLES]
        for task, models in results.items()
        for name, runs in models.items()
    ]
    header = ["Classes", "Model", "Paper", *_MEASURE_TITLES.values()]
    return Table("Mean (lowest–highest) over seeds", header, rows)


def _render_figure(results: Results) -> bytes:
    figure = Figure((10, 2.8), layout="constrained")
    runs_by_title = {
        f"{MODEL_DISPLAY_NAMES[name]}, {task} classes": runs
        for task, models in results.items()
        for name, runs in models.items()
    }
    colors = {"accuracy": "#0072b2", "healthy_called_covid": "#d55e00"}
    for axes, measure in zip(figure.subplots(1, 2, sharey=True), colors, strict=True):
        for title, runs in reversed(runs_by_title.items()):
            if values := _get_percentages(runs, measure):
                axes.barh(title, np.mean(values), color=colors[measure])
                axes.plot(values, [title] * len(values), "k.", clip_on=False)
        axes.set(title=_MEASURE_TITLES[measure], xlim=(0, 100), xlabel="% (one dot per seed)")
    figure.savefig(stream := io.BytesIO(), format="png", dpi=100)
    return stream.getvalue()
