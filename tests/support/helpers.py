import csv
import io
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np
from PIL import Image

from cxr_demo.io.image import load_image
from train.cli.parser import main

ROOT = Path(__file__).parents[2]
FORMAT1_DIRECTORY = ROOT / "tests" / "fixtures" / "format1"  # written by release 0.1.0


def run_train(*arguments):
    return main([str(argument) for argument in arguments])


def get_sample_dicom_path(name):
    return Path(str(files("data_store") / "data" / name))


def encode_image(image, image_format="PNG", **options):
    stream = io.BytesIO()
    image.copy().save(stream, image_format, **options)  # saving a GIF alters the image
    return stream.getvalue()


@cache
def load_phantom_base():
    return load_image(get_sample_dicom_path("RG1_UNCR.dcm")).resize((260, 260))


def make_phantom(seed, opaque):
    """Return the sample chest with a seeded crop and noise, and a hazy lung if `opaque`."""
    rng = np.random.default_rng(seed)
    box = (*rng.uniform(0, 25, 2), *rng.uniform(235, 260, 2))
    pixels = np.asarray(load_phantom_base().resize((224, 224), box=box), float)
    pixels += np.asarray(Image.fromarray(rng.normal(0, 5, (20, 20)).astype("f")).resize((224, 224)))
    y, x = np.mgrid[:224, :224]
    pixels += opaque * 110 * np.exp(-((x - 62) ** 2 + (y - 85) ** 2) / 1500)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def get_probabilities(result):
    models = result["models"] if isinstance(result, dict) else result.to_dict()["models"]
    assert set(models) == {"unet", "wnet"}, result
    return np.array([list(model["probabilities"].values()) for model in models.values()])


def read_csv(path):
    return list(csv.DictReader(io.StringIO(Path(path).read_text("utf-8-sig"))))
