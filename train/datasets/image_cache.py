"""Preprocessed images and masks, decoded once and then read from disk."""

import hashlib
import math
import tempfile
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from tqdm import tqdm

from cxr_demo.errors import CxrError, ImageDecodeError
from cxr_demo.io.image import decode_image, load_image
from cxr_demo.transforms import crop_and_resize, preprocess_image

from .manifest import ManifestRow

_SIZE_SAMPLE_COUNT = 24


class ImageAndMasks(NamedTuple):
    """Three aligned uint8 tensors of shape (1, S, S). An absent mask is all 0."""

    image: Tensor
    lung_mask: Tensor
    lesion_mask: Tensor


class ImageCache:
    """Stores the rows' pixels in an unnamed temporary file, which is deleted at process exit.

    Attributes:
        digest: The SHA-256 of every row's pixels, masks and labels.
    """

    def __init__(self, rows: Sequence[ManifestRow], image_size: int) -> None:
        self.rows = rows
        self.image_size = image_size
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - open for the cache's lifetime
        digest = hashlib.sha256()
        for row in tqdm(rows, desc="Decoding", unit="image", leave=False, disable=None):
            content = _preprocess_row(row, image_size).tobytes()
            self._file.write(content)
            labels = (row.label, row.split, row.source, sorted(row.findings.items()))
            digest.update(content + repr(labels).encode())
        # Hash the grouping by patient and not the ids, whose default is the image's path.
        patient_indices: dict[str, int] = {}
        groups = [patient_indices.setdefault(row.patient, len(patient_indices)) for row in rows]
        digest.update(repr(groups).encode())
        self._file.flush()
        self.digest = digest.hexdigest()

    def __getitem__(self, index: int) -> ImageAndMasks:
        # Memory-mapped, because forked workers would share the file position of seek and read.
        shape = (len(ImageAndMasks._fields), 1, self.image_size, self.image_size)
        mapped = np.memmap(self._file, np.uint8, "r", index * math.prod(shape), shape)
        image, lung_mask, lesion_mask = torch.from_numpy(np.array(mapped))
        return ImageAndMasks(image, lung_mask, lesion_mask)


def _preprocess_row(row: ManifestRow, image_size: int) -> np.ndarray:
    try:
        image, crop_box = preprocess_image(load_image(row.image), image_size)
        lung_mask = lesion_mask = np.zeros_like(image)
        if row.lung_mask:
            lung_mask = crop_and_resize(load_lung_mask(row), crop_box, image_size)
    except ImageDecodeError as error:
        raise CxrError(f"{row.location}: {error}") from None
    if row.boxes:
        boxes = np.zeros_like(image)
        for box in row.boxes:
            left, top, right, bottom = (round(coordinate * image_size) for coordinate in box)
            boxes[top:bottom, left:right] = 255
        lesion_mask = crop_and_resize(Image.fromarray(boxes), crop_box, image_size)
    return np.stack([image, lung_mask, lesion_mask])


def load_lung_mask(row: ManifestRow) -> Image.Image:
    """Return the row's lung mask with values 0 and 255, whichever value marks lung in the file."""
    assert row.lung_mask
    mask = np.asarray(decode_image(row.lung_mask))
    return Image.fromarray((mask > mask.max() / 2).astype(np.uint8) * 255)


def choose_image_size(rows: Sequence[ManifestRow], input_size: int) -> int:
    """Return the smaller of `input_size` and the images' median long edge.

    Serving resizes to this first, so that an upload is no sharper than the training images.
    """
    sizes = []
    for row in rows[:: max(1, len(rows) // _SIZE_SAMPLE_COUNT)]:
        try:
            sizes.append(max(load_image(row.image).size))
        except ImageDecodeError as error:
            raise CxrError(f"{row.location}: {error}") from None
    return min(input_size, int(np.median(sizes)))
