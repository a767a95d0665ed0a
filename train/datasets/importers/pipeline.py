"""Combine datasets into one validated, split manifest."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from cxr_demo.errors import CxrError, ImageDecodeError
from cxr_demo.inference.devices import get_worker_count
from cxr_demo.io.image import decode_image, load_image
from cxr_demo.io.outputs import OutputWriter

from ..csv_reader import read_records, resolve_cell_path
from ..deduplication import compute_fingerprint, find_duplicate_pairs
from ..manifest import (
    NOT_FRONTAL_LABEL,
    REQUIRED_COLUMNS,
    SPLITS,
    ManifestRow,
    is_manifest,
    list_manifest_files,
    write_manifest,
)
from ..splits import assign_stable_splits
from .labels import split_label
from .layouts import infer_path_splits, read_dataset
from .options import ReadOptions

logger = logging.getLogger(__name__)

# Warn if predicting the label from the source alone removes this fraction of chance's errors.
MAX_SOURCE_ERROR_REDUCTION = 0.3


def import_datasets(
    paths: Sequence[Path],
    manifest_path: Path,
    options: ReadOptions,
    writer: OutputWriter,
    seed: int = 0,
    fixed_split: str | None = None,
    external_sources: Collection[str] = (),
) -> None:
    """Read `paths`, drop unreadable images, assign splits and write a manifest.

    Args:
        paths: Directories or tables.
        manifest_path: The output. Images in an existing manifest there keep their splits.
        options: How to read each path.
        writer: Guards and writes the output files.
        seed: Salts the hash that assigns splits.
        fixed_split: The split of every image.
        external_sources: Sources whose images go to the split "external".
    """
    _check_output_paths(paths, manifest_path, writer)
    rows = []
    for path, path_split in zip(paths, infer_path_splits(paths), strict=True):
        rows += read_dataset(path, options, path_split)
    sources = sorted({row.source for row in rows})
    if unknown_sources := sorted(set(external_sources).difference(sources)):
        raise CxrError(
            f"--external: unknown source {unknown_sources[0]!r}. "
            f"The sources are {', '.join(sources)}."
        )
    rows = [
        replace(
            row, split="external" if row.source in external_sources else fixed_split or row.split
        )
        for row in _merge_repeated_rows(rows)
    ]
    rows, fingerprints = _decode_rows(rows)
    duplicate_pairs = list(find_duplicate_pairs(fingerprints))
    for first_index, second_index in duplicate_pairs:
        _log_duplicate(rows[first_index], rows[second_index])

    stored_splits = _read_stored_splits(manifest_path, seed)
    previous_splits = [stored_splits.get(row.image.resolve(), "") for row in rows]
    split_rows = assign_stable_splits(rows, seed, previous_splits, duplicate_pairs)
    write_manifest(manifest_path, split_rows, seed, writer)
    _print_counts(split_rows)
    _warn_about_classes(split_rows)
    _warn_about_source_bias(split_rows)
    print(f"Wrote {manifest_path}")


def _check_output_paths(paths: Sequence[Path], manifest_path: Path, writer: OutputWriter) -> None:
    output_paths = list_manifest_files(manifest_path)
    if manifest_path in output_paths[1:] or manifest_path.suffix.lower() == ".xlsx":
        raise CxrError(f"--out cannot be named {manifest_path.name}. Use manifest.csv.")
    for output_path in output_paths:
        if output_path.resolve() in map(Path.resolve, paths):
            raise CxrError(f"{output_path} is the table being imported. Choose another --out.")
    writer.check_paths(*output_paths)


def _read_stored_splits(manifest_path: Path, seed: int) -> dict[Path, str]:
    """Return the split by resolved image path in the manifest that is about to be replaced."""
    if not is_manifest(manifest_path):
        return {}
    return {
        resolve_cell_path(manifest_path.parent, record["image"]).resolve(): record["split"].lower()
        for record in read_records(manifest_path, REQUIRED_COLUMNS)
        if record["split_seed"] in ("", str(seed))
    }


def _merge_repeated_rows(rows: Sequence[ManifestRow]) -> list[ManifestRow]:
    """Drop exact repeats of a row, and refuse an image that has two labels or sets of findings."""
    first_rows: dict[Path, ManifestRow] = {}
    unique_rows = []
    for row in rows:
        first_row = first_rows.setdefault(row.image, row)
        if (first_row.label, first_row.findings) != (row.label, row.findings):
            raise CxrError(
                f"{row.location}: {row.image.name} has another label or other findings at "
                f"{first_row.location}. Use one row per image, with several labels as a|b."
            )
        if first_row is not row and replace(row, location=first_row.location) == first_row:
            logger.warning(f"{row.location}: skipped, because it repeats {first_row.location}.")
        else:
            unique_rows.append(row)
    return unique_rows


def _decode_rows(rows: Sequence[ManifestRow]) -> tuple[list[ManifestRow], np.ndarray]:
    """Return the rows whose image can be decoded, and their stacked fingerprints."""
    with ThreadPoolExecutor(get_worker_count()) as executor:
        results = executor.map(_decode_row, rows)
        decoded = list(filter(None, tqdm(results, "Decoding", len(rows), False, disable=None)))
    if not decoded:
        raise CxrError(
            "No image could be read, so no manifest was written. "
            "If a table's paths are relative to another directory, pass --image-root."
        )
    if len(decoded) < len(rows):
        print(f"Skipped {len(rows) - len(decoded)} of {len(rows)} files that could not be read.")
    return [row for row, _ in decoded], np.stack([fingerprint for _, fingerprint in decoded])


def _decode_row(row: ManifestRow) -> tuple[ManifestRow, np.ndarray] | None:
    try:
        fingerprint = compute_fingerprint(load_image(row.image))
    except ImageDecodeError as error:
        logger.warning(f"{row.location}: skipped {row.image.name}. {error}")
        return None
    try:
        if row.lung_mask:
            decode_image(row.lung_mask)
    except ImageDecodeError as error:
        logger.warning(f"{row.location}: imported without its lung mask. {error}")
        row = replace(row, lung_mask=None)
    return row, fingerprint


def _log_duplicate(first: ManifestRow, second: ManifestRow) -> None:
    description = "Duplicate"
    if first.split and second.split not in ("", first.split):
        description += f" across {first.split} and {second.split}"
    if first.label != second.label:
        description += f", labeled {first.label} and {second.label}"
    logger.warning(f"{description}: {first.image} and {second.image}. Both go to one split.")


def _print_counts(rows: Sequence[ManifestRow]) -> None:
    counts = Counter((row.source, row.label, row.split) for row in rows)
    print(f"{'source':16} {'label':16}" + "".join(f"{split:>9}" for split in SPLITS))
    for source, label in sorted({(row.source, row.label) for row in rows}):
        cells = "".join(f"{counts[source, label, split]:9}" for split in SPLITS)
        print(f"{source:16} {label:16}{cells}")
    for name in sorted({name for row in rows for name in row.findings}):
        values = Counter(row.findings.get(name) for row in rows)
        print(f"{name}: {values[True]} present, {values[False]} absent, {values[None]} unknown")


def _warn_about_classes(rows: Sequence[ManifestRow]) -> None:
    splits_by_label = defaultdict(set)
    for row in rows:
        if row.label != NOT_FRONTAL_LABEL:
            splits_by_label[row.label].add(row.split)
    if combined_labels := [label for label in splits_by_label if len(split_label(label)) > 1]:
        logger.warning(
            f"A combined label such as {combined_labels[0]!r} is a class of its own. "
            "To train each part as a finding, name the column in --findings."
        )
    if any(row.split == "train" for row in rows):
        for label, splits in splits_by_label.items():
            if empty_splits := sorted({"train", "val"} - splits):
                logger.warning(
                    f"The class {label!r} has no image in {' or '.join(empty_splits)}. "
                    "Training needs a patient of each class in both train and val."
                )


def _warn_about_source_bias(rows: Sequence[ManifestRow]) -> None:
    """Warn if the source alone predicts the label, measured by balanced accuracy."""
    counts = Counter((row.source, row.label) for row in rows if row.label != NOT_FRONTAL_LABEL)
    class_sizes = Counter(label for _, label in counts.elements())
    if len(class_sizes) < 2:
        return
    best_recalls: dict[str, float] = defaultdict(float)
    for (source, label), count in counts.items():
        best_recalls[source] = max(best_recalls[source], count / class_sizes[label])
    guessing_accuracy = 1 / len(class_sizes)
    accuracy = sum(best_recalls.values()) / len(class_sizes)
    if (accuracy - guessing_accuracy) / (1 - guessing_accuracy) > MAX_SOURCE_ERROR_REDUCTION:
        logger.warning(
            "In this dataset the source predicts the label, with a balanced accuracy of "
            f"{accuracy:.0%} where chance is {guessing_accuracy:.0%}. A model may learn the "
            "hospital. Check with `fit --leave-out`."
        )
