from pathlib import Path

import pytest

import cxr_demo
from cxr_demo.errors import WeightsError
from cxr_demo.models import hub
from cxr_demo.models.hub import resolve_weights_directory

PACKAGE_DIRECTORY = Path(cxr_demo.__file__).parent


@pytest.fixture(autouse=True)
def isolate_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(hub, "_download_weights", lambda *arguments: arguments)


@pytest.mark.parametrize("weights", [None, "bundled", Path("bundled")])
def test_default_weights_are_the_bundled_ones(weights):
    Path("bundled").mkdir()  # For example, the output directory of `evaluate`.
    assert resolve_weights_directory(weights) == PACKAGE_DIRECTORY / "weights"


def test_paper_weights_are_in_the_package():
    assert hub.BUNDLED_WEIGHTS["bundled-paper"] == PACKAGE_DIRECTORY / "paper_weights"


def test_local_models_take_precedence_over_a_bundled_name():
    Path("bundled/unet").mkdir(parents=True)
    assert resolve_weights_directory("bundled") == Path("bundled")


def test_argument_takes_precedence_over_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("CXR_DEMO_WEIGHTS", str(tmp_path))
    assert resolve_weights_directory(None) == tmp_path
    assert resolve_weights_directory("bundled") == PACKAGE_DIRECTORY / "weights"


def test_hub_id_is_split_into_repository_and_revision():
    assert resolve_weights_directory("lab/models@v1") == ("lab/models", "v1")


@pytest.mark.parametrize("weights", ["runs/modle", "missing", "a/b/c", Path("lab/models")])
def test_missing_directory_is_not_sent_to_the_hub(weights):
    Path("runs").mkdir()
    with pytest.raises(WeightsError, match="does not exist"):
        resolve_weights_directory(weights)
