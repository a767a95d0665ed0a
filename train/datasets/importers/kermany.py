"""Pediatric chest X-rays, in the Mendeley Data or the Kaggle archive.

Kermany, Zhang and Goldbaum, "Labeled Optical Coherence Tomography (OCT) and Chest X-Ray Images for
Classification", Mendeley Data, 2018.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..manifest import ManifestRow
from . import class_directories
from .options import ReadOptions

_MENDELEY_NAME = re.compile(r"(?:NORMAL|BACTERIA|VIRUS)-(\d+)-\d{4}")
_KAGGLE_NAME = re.compile(r"(person\d+)_(?:bacteria|virus)_\d+|((?:NORMAL2-)?IM-\d{4})-\d{4}")


def matches_layout(path: Path) -> bool:
    root = _find_root(path)
    files = (*root.glob("NORMAL/*.jpeg"), *root.glob("*/NORMAL/*.jpeg"))
    return any(_get_patient_id(file.stem, "") for file in files)


def read_rows(path: Path, options: ReadOptions) -> Iterator[ManifestRow]:
    """Yield the images. The publisher's `test` is kept, and its 16 `val` images join `train`."""
    root = _find_root(path)
    for row in class_directories.read_rows(root, options):
        if row.image.is_relative_to(root / "chest_xray"):
            continue  # The Kaggle archive contains a second copy of itself.
        is_test = row.split == "test" or root.name == "test"
        patient_id = _get_patient_id(row.image.stem, "test" if is_test else "train")
        if patient_id is None:  # An image that the user added.
            yield row
            continue
        yield replace(
            row,
            split="test" if is_test else "",
            source="kermany",
            patient=patient_id,
            view="AP",
            age_group="child",
        )


def _find_root(path: Path) -> Path:
    candidates = (path, path / "chest_xray", path / "CellData" / "chest_xray")
    return next((root for root in candidates if any(root.glob("*/NORMAL"))), path)


def _get_patient_id(stem: str, split: str) -> str | None:
    if match := _MENDELEY_NAME.match(stem):
        return match[1]
    if match := _KAGGLE_NAME.match(stem):
        return f"{split}/{match[1] or match[2]}".lower()  # Kaggle's numbers restart in `test`.
    return None
