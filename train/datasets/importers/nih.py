"""NIH ChestX-ray14. Its publisher text-mined the findings from reports, so they are noisy.

Wang et al., "ChestX-ray8: Hospital-scale Chest X-ray Database and Benchmarks on Weakly-Supervised
Classification and Localization of Common Thorax Diseases", CVPR 2017.
https://nihcc.app.box.com/v/ChestXray-NIHCC
"""

import logging
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from cxr_demo.errors import CxrError
from cxr_demo.transforms import Box

from ..csv_reader import read_records, read_text
from ..manifest import ManifestRow, parse_patient_id
from .labels import (
    classify_findings,
    encode_findings,
    parse_age_group,
    parse_pixel_box,
    split_label,
)
from .options import ReadOptions

logger = logging.getLogger(__name__)

IMAGE_SIZE = 1024
TABLE_PATTERN = "Data_Entry_2017*.csv"
# The publisher's header is "Bbox [x,y,w,h]", without quotes.
BOX_COLUMNS = ("bbox_[x", "y", "w", "h]")
# Boxes supervise the opacity map, and these findings are not lung opacities.
NON_OPACITY_FINDINGS = ("cardiomegaly", "pneumothorax")


def matches_layout(path: Path) -> bool:
    return any(path.glob(TABLE_PATTERN))


def read_rows(root: Path, options: ReadOptions) -> Iterator[ManifestRow]:
    """Yield the downloaded images. Those in `test_list.txt`, if it exists, are in `test`."""
    if not (table_path := max(root.glob(TABLE_PATTERN), default=None)):
        raise CxrError(f"{root} has no table named {TABLE_PATTERN}.")
    records = read_records(table_path, ("image_index", "finding_labels", "patient_id"))
    images = {path.name: path for path in (options.image_root or root).rglob("*.png")}
    boxes = _read_boxes(root / "BBox_List_2017.csv")
    test_list_path = root / "test_list.txt"
    test_names = set(read_text(test_list_path).split()) if test_list_path.exists() else set()
    downloaded_records = [record for record in records if record["image_index"] in images]
    if missing_count := len(records) - len(downloaded_records):
        logger.warning(f"{table_path}: skipped {missing_count} rows whose image is not on disk.")
    for record in downloaded_records:
        name = record["image_index"]
        if not record["finding_labels"]:
            logger.warning(f"{record.location}: skipped, because the label is empty.")
            continue
        finding_names = set(split_label(record["finding_labels"])) - {"no finding"}
        yield ManifestRow(
            image=images[name],
            label=classify_findings(finding_names),
            split="test" if name in test_names else "",
            source="nih",
            patient=parse_patient_id(record, "patient_id"),
            view=record["view_position"].upper(),
            age_group=parse_age_group(record["patient_age"]),
            boxes=tuple(boxes[name]),
            location=record.location,
            findings=encode_findings(finding_names),
        )


def _read_boxes(path: Path) -> dict[str, list[Box]]:
    boxes: dict[str, list[Box]] = defaultdict(list)
    if path.exists():
        for record in read_records(path, ("image_index", "finding_label", *BOX_COLUMNS)):
            if record["finding_label"].lower() not in NON_OPACITY_FINDINGS:
                boxes[record["image_index"]].append(
                    parse_pixel_box(record, BOX_COLUMNS, IMAGE_SIZE)
                )
    return boxes
