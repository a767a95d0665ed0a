"""The Montgomery County tuberculosis set of the US National Library of Medicine.

Jaeger et al., "Two public chest X-ray datasets for computer-aided screening of pulmonary diseases",
Quantitative Imaging in Medicine and Surgery, 2014.
"""

from collections.abc import Iterator
from pathlib import Path

from cxr_demo.labels import NORMAL_LABEL

from ..manifest import ManifestRow
from .options import ReadOptions

IMAGE_PATTERN = "CXR_png/MCUCXR_*_[01].png"


def matches_layout(path: Path) -> bool:
    return any(path.glob(IMAGE_PATTERN))


def read_rows(root: Path, options: ReadOptions) -> Iterator[ManifestRow]:
    """Yield the images. The last digit of a file name is 1 for tuberculosis."""
    for image in sorted(root.glob(IMAGE_PATTERN)):
        has_tuberculosis = image.stem.endswith("1")
        yield ManifestRow(
            image=image,
            label="other" if has_tuberculosis else NORMAL_LABEL,
            source="montgomery",
            view="PA",
            location=str(image),
            findings={"tuberculosis": has_tuberculosis},
        )
