import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from PIL import Image

from benchmarks.app import start_app
from cxr_demo import Analyzer
from cxr_demo.io.image import load_image
from tests.support.helpers import ROOT, get_sample_dicom_path, make_phantom, run_train

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")
os.environ.pop("CXR_DEMO_WEIGHTS", None)


@pytest.fixture(scope="session")
def shared_directory():
    """The public images, which are not part of the project."""
    directory = Path(os.environ.get("CXR_SHARED", ROOT.parent / "shared"))
    if not (directory / "data" / "manifest.csv").exists():
        stop = pytest.fail if os.environ.get("CXR_REQUIRE_SHARED") else pytest.skip
        stop("needs the images in ../shared")
    return directory


@pytest.fixture(scope="session")
def analyzer():
    return Analyzer.load(device="cpu")


@pytest.fixture(scope="session")
def chest_image() -> Image.Image:
    """A real, abnormal chest X-ray that comes with pydicom-data."""
    # Loaded again after resizing, so that it is at full contrast and decodes to itself.
    return load_image(load_image(get_sample_dicom_path("RG1_UNCR.dcm")).resize((460, 488)))


@pytest.fixture(scope="session")
def chest_image_path(chest_image, tmp_path_factory):
    path = tmp_path_factory.mktemp("examples") / "chest.png"
    chest_image.save(path)
    return path


@pytest.fixture(scope="session")
def app(chest_image_path):
    with start_app("--examples", str(chest_image_path.parent)) as running_app:
        yield running_app


@pytest.fixture(scope="session")
def custom_dataset_directory(tmp_path_factory):
    """Class directories of synthetic images, with class names that need escaping."""
    root = tmp_path_factory.mktemp("clinic")
    for label, opaque in (("Clear", False), ("<b>Hazy", True)):
        (root / label).mkdir()
        for index in range(14):
            make_phantom(index + 100 * opaque, opaque).save(root / label / f"{index}.png")
    return root


@pytest.fixture(scope="session")
def custom_manifest_path(custom_dataset_directory, tmp_path_factory):
    manifest = tmp_path_factory.mktemp("data") / "manifest.csv"
    assert run_train("import", custom_dataset_directory, "--out", manifest) == 0
    return manifest


@pytest.fixture(scope="session")
def fine_tuned_weights(custom_manifest_path, tmp_path_factory):
    """The bundled models, fine-tuned on two classes and evaluated."""
    directory = tmp_path_factory.mktemp("fine_tuned")
    options = ("--init", "--samples", 96, "--batch", 4)
    assert run_train("fit", custom_manifest_path, *options, "--out", directory) == 0
    assert run_train("evaluate", custom_manifest_path, "--weights", directory) == 0
    return directory
