"""Read a dataset in any supported layout into manifest rows.

Each importer module has `matches_layout(path) -> bool` and `read_rows(path, options)`. An importer
leaves `source` and `patient` empty where its layout does not provide them.
"""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

from cxr_demo.errors import CxrError

from ..manifest import ManifestRow
from .labels import (
    infer_splits,
    map_label,
    normalize_label,
    remove_split_word,
)
from .options import LAYOUT_MODULES, ReadOptions

logger = logging.getLogger(__name__)


def read_dataset(path: Path, options: ReadOptions, path_split: str = "") -> list[ManifestRow]:
    """Read class directories, a table or a public collection, without splitting or writing.

    Images are not decoded, so a row's file may be missing or unreadable.

    Args:
        path: A directory or a table.
        options: The layout, label map and column choices.
        path_split: The split of rows that have none, from `infer_path_splits`.

    Returns:
        Rows with a normalized `label`, a `source`, and a `patient` of the form "dataset:id". An
        image without a patient identifier is its own patient. `split` is empty unless given.
    """
    if not path.exists():
        raise CxrError(f"{path} does not exist.")
    layout = options.layout or detect_layout(path)
    is_table = layout == "csv"
    if not is_table and not path.is_dir():
        raise CxrError(f"{path} is not a directory, which --layout {layout} requires.")
    if not is_table and (options.columns or options.finding_columns):
        logger.warning(f"{path}: --column and --findings apply only to a path that is a table.")
    try:
        rows = list(_get_importer(layout).read_rows(path, options))
    except CxrError as error:
        if options.layout or layout in ("csv", "folders"):
            raise
        raise CxrError(
            f"{error} The layout was detected as {layout!r}. If that is wrong, pass --layout, "
            "or the path of your table."
        ) from None
    print(f"{path}: {len(rows)} images, read as layout {layout!r}")

    root = (options.image_root or path.parent) if is_table else path
    dataset_name = _get_dataset_name(path, bool(path_split))
    labels = {label: map_label(label, options.label_map) for label in {row.label for row in rows}}
    excluded_counts = Counter(normalize_label(row.label) for row in rows if not labels[row.label])
    for label, image_count in excluded_counts.items():
        logger.warning(f"{path}: skipped {image_count} images whose label {label!r} maps to none.")

    def complete_row(row: ManifestRow) -> ManifestRow:
        source = options.source or row.source or dataset_name
        # A table's patient identifiers span its sites: one patient can visit two of them.
        spans_sources = is_table and not options.patient_ids_per_source
        namespace = (options.source or dataset_name) if spans_sources else source
        if ":" in row.patient:  # The table is a manifest, whose patients have a namespace.
            patient = row.patient
        elif row.patient:
            patient = f"{namespace}:{row.patient}"
        else:
            image = row.image.relative_to(root) if row.image.is_relative_to(root) else row.image
            patient = f"{namespace}:{Path(path_split, image).as_posix()}"
        split = row.split or path_split
        return replace(
            row, label=labels[row.label], split=split, source=source, patient=patient.lower()
        )

    return [complete_row(row) for row in rows if labels[row.label]]


def detect_layout(path: Path) -> str:
    """Return the first key of `LAYOUT_MODULES` whose importer recognizes `path`."""
    for layout in LAYOUT_MODULES:
        if _get_importer(layout).matches_layout(path):
            return layout
    raise CxrError(f"{path} is neither a regular file nor a directory.")


def infer_path_splits(paths: Sequence[Path]) -> list[str]:
    """Return the split that each path's name states, as in `ds/test` or `test.csv`, or ""."""
    resolved_paths = [path.resolve() for path in paths]
    file_names = [path.stem.lower() if path.is_file() else "" for path in resolved_paths]
    directory_names = [_get_directory(path).name.lower() for path in resolved_paths]
    file_splits, directory_splits = infer_splits(file_names), infer_splits(directory_names)
    return [
        file_splits.get(file_name) or directory_splits.get(directory_name, "")
        for file_name, directory_name in zip(file_names, directory_names, strict=True)
    ]


def _get_importer(layout: str) -> ModuleType:
    return import_module(f"{__package__}.{LAYOUT_MODULES[layout]}")


def _get_directory(path: Path) -> Path:
    return path.resolve().parent if path.is_file() else path.resolve()


def _get_dataset_name(path: Path, has_split: bool) -> str:
    """Return the directory's name, without a split: `ds/train` and `ds_test` both give "ds"."""
    directory = _get_directory(path)
    name = directory.name.lower()
    return (remove_split_word(name) or directory.parent.name.lower()) if has_split else name
