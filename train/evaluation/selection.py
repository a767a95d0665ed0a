"""Chooses the rows that `evaluate` scores, and the split that each is reported under."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from cxr_demo.errors import CxrError
from cxr_demo.labels import DEFAULT_CLASSES
from cxr_demo.models.config import ModelConfig
from cxr_demo.models.metrics import UNSPLIT, collect_training_counts

from ..datasets.importers.labels import map_label, split_label
from ..datasets.manifest import ManifestRow, check_labels

logger = logging.getLogger(__name__)


def apply_label_map(rows: Sequence[ManifestRow], label_map: Mapping[str, str]) -> list[ManifestRow]:
    """Rename or skip labels. A renamed label, such as tuberculosis, is retained as a finding."""
    mapped_rows = []
    for row in rows:
        label = map_label(row.label, label_map) if label_map else row.label
        if label and label != row.label:
            findings = {**dict.fromkeys(split_label(row.label), True), **row.findings}
            mapped_rows.append(replace(row, label=label, findings=findings))
        elif label:
            mapped_rows.append(row)
    if skipped_count := len(rows) - len(mapped_rows):
        logger.warning(f"Skipped {skipped_count} images whose label --label-map maps to none.")
    return mapped_rows


def select_splits(
    rows: Sequence[ManifestRow], configs: Mapping[str, ModelConfig], split_names: Sequence[str]
) -> dict[str, list[ManifestRow]]:
    """Group the rows to score by split, omitting splits without an image of the models' classes.

    Args:
        rows: A manifest, or a dataset.
        configs: The configs of the weights, by model name.
        split_names: `[UNSPLIT]` selects every row. Empty selects `test` and `external`; after
            `fit --leave-out`, whose runs are for tuning, it selects `val` and `left_out`.

    Raises:
        CxrError: No row is selected, or a selected row has an unknown label.
    """
    classes, training = configs["wnet"].classes, configs["wnet"].training
    if UNSPLIT in split_names:
        rows_by_split = {UNSPLIT: list(rows)}
    else:
        default_names = ("val", "left_out") if training.left_out_sources else ("test", "external")
        rows = _mark_left_out(rows, configs)
        if training.is_demonstration:
            rows = _drop_resplit_sources(rows, training.image_counts)
        rows_by_split = {
            name: [row for row in rows if row.split == name]
            for name in split_names or default_names
        }
    allowed_labels = classes
    if training.is_demonstration:
        allowed_labels = list(dict.fromkeys([*classes, *DEFAULT_CLASSES]))
    for split_rows in rows_by_split.values():
        check_labels(split_rows, allowed_labels, "Rename the label with --label-map OLD=NEW.")
    selected = {
        name: split_rows
        for name, split_rows in rows_by_split.items()
        if any(row.label in classes for row in split_rows)
    }
    if not selected:
        raise CxrError(
            f"No chest X-ray is in the split {' or '.join(rows_by_split)}. Choose with --splits."
        )
    return selected


def _mark_left_out(
    rows: Sequence[ManifestRow], configs: Mapping[str, ModelConfig]
) -> list[ManifestRow]:
    """Move the train and val rows of sources that no training run saw to `left_out`."""
    sources = set(configs["wnet"].training.left_out_sources)
    for image_counts in collect_training_counts(configs).values():
        for source in sorted(sources & image_counts.keys()):
            logger.warning(
                f"The source {source!r} is not scored as left out: the U-Net or the initial "
                "weights were trained on it."
            )
            sources.remove(source)
    return [
        replace(row, split="left_out")
        if row.source in sources and row.split in ("train", "val")
        else row
        for row in rows
    ]


def _drop_resplit_sources(
    rows: Sequence[ManifestRow], trained_sources: Collection[str]
) -> list[ManifestRow]:
    """Drop the sources that `replicate` split anew, since it may have trained on any of their rows.

    The manifest that `replicate` writes has no `train` rows, so nothing is dropped from it.
    """
    sources = {row.source for row in rows if row.split == "train" and row.source in trained_sources}
    if sources:
        logger.warning(
            f"Not scored, since `replicate` trains on its own split: {', '.join(sorted(sources))}. "
            "Its held-out images are in data/manifest.csv beside the weights that it wrote."
        )
    return [row for row in rows if row.source not in sources]
