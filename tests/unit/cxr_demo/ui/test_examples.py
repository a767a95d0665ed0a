import hashlib

import numpy as np
import pytest
from PIL import Image

from cxr_demo.errors import CxrError
from cxr_demo.labels import DEFAULT_CLASSES
from cxr_demo.ui.examples import CACHE_VARIABLE, Examples
from tests.support.helpers import encode_image
from tests.support.http_server import LoopbackServer, RequestHandler

IMAGE_BYTES = encode_image(
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (80, 80), "B"))
)
IMAGE_SHA256 = hashlib.sha256(IMAGE_BYTES).hexdigest()
EXPECTED_EXAMPLE = {
    "title": "Normal",
    "caption": "Example (adult). True label: Normal. Credit: A clinic.",
    "is_healthy_adult": True,
}


class ImageHandler(RequestHandler):
    def do_GET(self):
        self.server.requested_paths.append(self.path)
        self.send_content(IMAGE_BYTES, 404 if "missing" in self.path else 200)


@pytest.fixture(scope="module")
def server():
    with LoopbackServer(ImageHandler) as started_server:
        started_server.requested_paths = []
        yield started_server


@pytest.fixture
def load_examples(server, tmp_path, monkeypatch):
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "cache"))

    def load(checksums, directory=None):
        catalog_path = tmp_path / "examples.toml"
        catalog_path.write_text(
            "".join(
                f'[[example]]\nlabel="normal"\nage_group="adult"\ncredit="A clinic"\n'
                f'url="{server.url}/{name}"\nsha256="{checksum}"\n'
                for name, checksum in checksums.items()
            )
        )
        examples = Examples(directory, catalog_path)
        examples.loader_thread.join()
        return examples.serialize(DEFAULT_CLASSES)

    return load


def test_examples_are_verified_and_cached(load_examples, server):
    for _ in range(2):
        assert load_examples({"intact.png": IMAGE_SHA256, "replaced.png": "0" * 64}) == {
            "examples": [EXPECTED_EXAMPLE],
            "message": "1 of the examples could not be downloaded.",
            "complete": True,
        }
    assert server.requested_paths.count("/intact.png") == 1


def test_failed_download_is_reported(load_examples):
    listing = load_examples({"missing.png": IMAGE_SHA256})
    assert listing["examples"] == [] and "could not be downloaded" in listing["message"]


def test_directory_lists_catalog_images_first_and_skips_other_files(load_examples, tmp_path):
    (directory := tmp_path / "images").mkdir()
    for name in ("a.png", "z.png"):
        (directory / name).write_bytes(IMAGE_BYTES)
    (directory / "notes.txt").write_text("not an image")
    listing = load_examples({"z.png": IMAGE_SHA256}, directory)
    own_example = {"title": "a.png", "caption": "a.png", "is_healthy_adult": False}
    assert (listing["examples"], listing["message"]) == ([EXPECTED_EXAMPLE, own_example], "")


def test_missing_directory_is_an_error(tmp_path):
    with pytest.raises(CxrError, match="does not exist"):
        Examples(tmp_path / "missing")
