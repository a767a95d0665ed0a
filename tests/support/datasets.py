"""Build small datasets on disk."""

import zlib

import numpy as np
from PIL import Image

from train.datasets.importers.layouts import read_dataset
from train.datasets.importers.options import ReadOptions


def write_files(root, contents):
    """Write text by relative path. A list of paths gives empty files."""
    for name, text in (
        contents if isinstance(contents, dict) else dict.fromkeys(contents, "")
    ).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, "utf-8", newline="")


def make_noise_image(seed):
    """Return a 96 px grayscale image that is not a near-duplicate of any other seed's."""
    pixels = np.random.default_rng(seed).integers(0, 256, (16, 16), np.uint8)
    return Image.fromarray(pixels).resize((96, 96), Image.Resampling.BICUBIC)


def write_images(root, names):
    """Write a distinct image at each relative path."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        make_noise_image(zlib.crc32(name.encode())).save(root / name)


def read_fields(path, *field_names, **options):
    """Return the named fields of each row of `read_dataset`, by image file name."""
    rows = read_dataset(path, ReadOptions(**options))
    fields = {row.image.name: tuple(getattr(row, name) for name in field_names) for row in rows}
    assert len(fields) == len(rows)
    return {name: values if len(values) > 1 else values[0] for name, values in fields.items()}
