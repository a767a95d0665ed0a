"""The tuberculosis sets DA and DB, from New Delhi.

Chauhan, Chauhan and Rout, "Role of Gist and PHOG Features in Computer-Aided Diagnosis of
Tuberculosis without Segmentation", PLOS ONE, 2014.
"""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from cxr_demo.labels import NORMAL_LABEL

from ..manifest import ManifestRow
from .class_directories import list_files
from .options import ReadOptions

logger = logging.getLogger(__name__)

# "n" is negative and "p" positive: nx24 and px11 in DA, n11 and p1 in DB.
_IMAGE_STEM = re.compile(r"([np])x?\d+", re.IGNORECASE)


def matches_layout(path: Path) -> bool:
    return any(path.glob("DatasetA/Training/[np]x*"))


def read_rows(root: Path, options: ReadOptions) -> Iterator[ManifestRow]:
    """Yield every image under `root`, with the finding "tuberculosis" from its file name."""
    for image in list_files(root):
        if not (match := _IMAGE_STEM.fullmatch(image.stem)):
            logger.warning(f"{image}: skipped, because its name is not like nx24 or p1.")
            continue
        has_tuberculosis = match[1].lower() == "p"
        yield ManifestRow(
            image=image,
            label="other" if has_tuberculosis else NORMAL_LABEL,
            source="delhi",
            location=str(image),
            findings={"tuberculosis": has_tuberculosis},
        )
