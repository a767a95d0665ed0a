"""Evaluation samples and metrics with known contents, built without a model."""

from itertools import count
from pathlib import Path

import numpy as np

from cxr_demo.labels import DEFAULT_CLASSES, MODEL_NAMES
from cxr_demo.models.metrics import FORMAT_VERSION, Metrics
from train.datasets.manifest import ManifestRow
from train.evaluation.evaluator import score_split
from train.evaluation.predictions import Sample, SamplePrediction

CLASSES = list(DEFAULT_CLASSES)
_indices = count()


def make_row(label, source="clinic", split="test", **fields):
    index = next(_indices)
    return ManifestRow(Path(f"{index}.png"), label, split, source, f"p{index}", **fields)


def make_samples(
    image_count, label, top_label, inconclusive=False, unet_label=None, classes=CLASSES, **fields
):
    """Return samples of distinct patients. `top_label=None` is a rejection."""
    samples = []
    for _ in range(image_count):
        row, predictions = make_row(label, **fields), {}
        for name, model_label in zip(
            MODEL_NAMES, (unet_label or top_label, top_label), strict=True
        ):
            probabilities = np.zeros(len(classes))
            if model_label:
                probabilities += 0.2 / len(classes)
                probabilities[classes.index(model_label)] += 0.8
            predictions[name] = SamplePrediction(row, probabilities, model_label, inconclusive)
        samples.append(Sample(row, "ok" if top_label else "rejected", "", {}, predictions))
    return samples


def make_metrics(classes=CLASSES, trained_sources=("cohen",), **samples_by_split):
    return Metrics(
        format_version=FORMAT_VERSION,
        version="0123456789ab",
        classes=classes,
        splits={name: score_split(items, classes, {}) for name, items in samples_by_split.items()},
        training_image_counts=dict.fromkeys(trained_sources, 100),
    )


def make_external_samples():
    """Return 200 samples: two healthy cohorts, 60 COVID-19 images and two of pneumonia."""
    return [
        *make_samples(88, "normal", "normal", source="montgomery"),
        *make_samples(30, "normal", "normal", source="pakistan"),
        *make_samples(20, "normal", "covid", source="pakistan"),
        *make_samples(30, "covid", "covid", unet_label="pneumonia", source="figure1"),
        *make_samples(24, "covid", "covid", inconclusive=True, source="figure1"),
        *make_samples(6, "covid", "normal", source="figure1"),
        *make_samples(2, "pneumonia", "other", source="figure1"),
    ]
