"""Generate benchmark inputs of any size and format from real chest X-rays."""

import argparse
import io
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

import numpy as np
import pydicom
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

from cxr_demo import Analyzer
from cxr_demo.io.filesystem import walk_files

_DEFAULT_IMAGE_DIRECTORY = Path(__file__).parents[2] / "shared" / "originals"


def add_images_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--images",
        "--films",
        type=Path,
        default=_DEFAULT_IMAGE_DIRECTORY,
        metavar="DIR",
        help="chest X-rays from which the inputs are generated (default: ../shared/originals)",
    )


def encode_dicom(
    pixels: np.ndarray,
    syntax: uid.UID = uid.ExplicitVRLittleEndian,
    frame: bytes | None = None,
    **fields: object,
) -> bytes:
    """Return a DICOM file of `pixels`: (H, W), uint8 or 12 bits in uint16.

    `frame` is `pixels` compressed in the transfer syntax `syntax`. `fields` are DICOM keywords.
    """
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.SOPInstanceUID = uid.SecondaryCaptureImageStorage, "1.2.3"
    bit_count = 8 if pixels.itemsize == 1 else 12
    dataset.set_pixel_data(pixels, "MONOCHROME2", bit_count, generate_instance_uid=False)
    dataset.file_meta.TransferSyntaxUID = syntax
    if frame:
        dataset.PixelData = encapsulate([frame])
    for name, value in fields.items():
        setattr(dataset, name, value)
    dataset.save_as(stream := io.BytesIO(), enforce_file_format=True)
    return stream.getvalue()


def load_chest_images(directory: Path, analyzer: Analyzer) -> list[Image.Image]:
    """Return the images in `directory` that the gate accepts, upright and in mode L."""
    results = analyzer.analyze_many(walk_files(str(directory)))
    images = [result.film for result in results if result.film]
    if not images:
        raise SystemExit(f"There are no chest X-rays in {directory}. Pass --images DIR.")
    return images


def generate_files(images: list[Image.Image], size: int, file_format: str) -> Iterator[bytes]:
    """Yield unlimited distinct files of `size` x `size` pixels, so that no cache can help.

    Each is a random crop with noise, which makes an enlarged image compress like a real one.
    """
    rng = np.random.default_rng(size)
    for image in cycle(images):
        left, top, right, bottom = rng.uniform(0, 0.03, 4) * (image.size * 2)
        crop_box = (left, top, image.width - right, image.height - bottom)
        pixels = np.asarray(image.resize((size, size), Image.Resampling.BILINEAR, crop_box))
        pixels = pixels.clip(0, 252) + rng.integers(0, 4, pixels.shape, np.uint8)
        if file_format == "DICOM":
            yield encode_dicom(pixels.astype(np.uint16) * 16, WindowCenter=2048, WindowWidth=4096)
        else:
            stream = io.BytesIO()
            Image.fromarray(pixels).save(stream, file_format, quality=90, compress_level=3)
            yield stream.getvalue()
