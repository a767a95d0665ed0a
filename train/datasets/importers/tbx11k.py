"""TBX11K: tuberculosis with radiologists' boxes, other diseases and healthy images.

Liu et al., "Rethinking Computer-Aided Tuberculosis Diagnosis", CVPR 2020.
https://github.com/yun-liu/Tuberculosis
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from cxr_demo.errors import CxrError
from cxr_demo.labels import NORMAL_LABEL
from cxr_demo.transforms import Box

from ..csv_reader import read_text
from ..manifest import ManifestRow
from .class_directories import list_files
from .labels import convert_pixel_box
from .options import ReadOptions

IMAGE_SIZE = 512
# The XML annotations are in the pixels of the unpublished full-size images.
ANNOTATIONS_PATH = "annotations/json/TBX11K_trainval_only_tb.json"
# `imgs/test` has no public labels, and `imgs/extra` holds copies of other collections.
LABELS = {"tb": "other", "sick": "other", "health": NORMAL_LABEL}


def matches_layout(path: Path) -> bool:
    return (path / ANNOTATIONS_PATH).is_file()


def read_rows(root: Path, options: ReadOptions) -> Iterator[ManifestRow]:
    """Yield the labeled images, with their boxes and the finding "tuberculosis"."""
    boxes = _read_boxes(root / ANNOTATIONS_PATH)
    for directory_name, label in LABELS.items():
        for image in list_files(root / "imgs" / directory_name):
            yield ManifestRow(
                image=image,
                label=label,
                source="tbx11k",
                boxes=tuple(boxes[image.name]),
                location=str(image),
                findings={"tuberculosis": directory_name == "tb"},
            )


def _read_boxes(path: Path) -> dict[str, list[Box]]:
    boxes: dict[str, list[Box]] = defaultdict(list)
    try:
        coco = json.loads(read_text(path))
        names = {image["id"]: Path(image["file_name"]).name for image in coco["images"]}
        for annotation in coco["annotations"]:
            box = convert_pixel_box(annotation["bbox"], IMAGE_SIZE, str(path))
            boxes[names[annotation["image_id"]]].append(box)
    except (ValueError, KeyError, TypeError) as error:
        raise CxrError(f"{path} is not a COCO annotation file: {error!r}.") from None
    return boxes
