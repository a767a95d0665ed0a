"""RSNA Pneumonia Detection Challenge, on images of NIH ChestX-ray8.

Shih et al., "Augmenting the National Institutes of Health Chest Radiograph Dataset with Expert
Annotations of Possible Pneumonia", Radiology: Artificial Intelligence, 2019.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from cxr_demo.labels import NORMAL_LABEL

from ..csv_reader import read_records
from ..manifest import ManifestRow
from .labels import parse_age_group, parse_pixel_box
from .options import ReadOptions

logger = logging.getLogger(__name__)

IMAGE_SIZE = 1024
IMAGE_DIRECTORY = "stage_2_train_images"
CLASS_TABLE = "stage_2_detailed_class_info.csv"
BOX_COLUMNS = ("x", "y", "width", "height")
LABELS = {
    "normal": NORMAL_LABEL,
    "lung opacity": "pneumonia",
    "no lung opacity / not normal": "other",
}


def matches_layout(path: Path) -> bool:
    return (path / CLASS_TABLE).is_file() and (path / IMAGE_DIRECTORY).is_dir()


def read_rows(root: Path, options: ReadOptions) -> Iterator[ManifestRow]:
    """Yield the stage 2 training images with their boxes. `patientId` identifies an image."""
    boxes = defaultdict(list)
    for record in read_records(root / "stage_2_train_labels.csv", ("patientid", *BOX_COLUMNS)):
        if any(record[column] for column in BOX_COLUMNS):
            boxes[record["patientid"]].append(parse_pixel_box(record, BOX_COLUMNS, IMAGE_SIZE))
    records = read_records(root / CLASS_TABLE, ("patientid", "class"))
    for image_id, record in {record["patientid"]: record for record in records}.items():
        if not (label := LABELS.get(record["class"].lower())):
            logger.warning(f"{record.location}: skipped the unknown class {record['class']!r}.")
            continue
        image = root / IMAGE_DIRECTORY / f"{image_id}.dcm"
        view, age = _read_view_and_age(image)
        yield ManifestRow(
            image=image,
            label=label,
            source="rsna",
            patient=image_id,
            view=view,
            age_group=parse_age_group(age),
            boxes=tuple(boxes[image_id]),
            location=record.location,
        )


def _read_view_and_age(path: Path) -> tuple[str, str]:
    import pydicom

    try:
        header = pydicom.dcmread(path, stop_before_pixels=True)
        return str(header.get("ViewPosition", "")), str(header.get("PatientAge", ""))
    except Exception:  # Decoding the image later reports the cause.
        return "", ""
