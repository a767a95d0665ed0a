"""`push`, `deploy` and Hub weights: the real client against a mock Hub."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import requests
from huggingface_hub import SpaceCard

from benchmarks.app import start_app
from cxr_demo.models.serialization import BUNDLED_WEIGHTS_DIRECTORY
from tests.support.helpers import get_probabilities
from tests.support.hub_server import VALID_TOKEN, MockHub, Repository
from tests.support.processes import run_python
from train.export.space import find_weights_files

WEIGHTS_FILES = find_weights_files(BUNDLED_WEIGHTS_DIRECTORY)


@pytest.fixture
def hub(tmp_path):
    with MockHub(tmp_path / "hf") as hub:
        yield hub


@pytest.fixture
def model_repository(hub):
    files = {name: path.read_bytes() for name, path in WEIGHTS_FILES.items()}
    return hub.repositories.setdefault("lab/models", Repository(files=files, commit_count=1))


def run_train_command(hub, *arguments):
    return run_python("-m", "train", *arguments, env=hub.env)


def run_predict(hub, image_path, weights="lab/models", **env):
    env = hub.env | {"CXR_DEMO_WEIGHTS": weights} | env
    return run_python("-m", "cxr_demo", "predict", "--json", "--device=cpu", image_path, env=env)


def test_push_uploads_only_weights_files_and_keeps_them_private(hub, tmp_path):
    weights_directory = shutil.copytree(BUNDLED_WEIGHTS_DIRECTORY, tmp_path / "weights")
    for name in ("manifest.csv", "unet/patient.png", ".env"):
        (weights_directory / name).write_text("private")
    arguments = ("push", "lab/models", "--weights", weights_directory)
    assert "wnet/model.safetensors" in run_train_command(hub, *arguments, "--dry-run").stdout
    assert hub.request_count == 0

    process = run_train_command(hub, *arguments)
    assert process.returncode == 0, process.stderr
    repository = hub.repositories["lab/models"]
    assert (repository.private, repository.commit_count) == (True, 1)
    assert repository.files == {name: path.read_bytes() for name, path in WEIGHTS_FILES.items()}

    repository.private = False
    assert "Add --public" in run_train_command(hub, *arguments).stderr
    assert repository.commit_count == 1


@pytest.mark.usefixtures("model_repository")
def test_cached_weights_load_unless_access_is_denied(hub, analyzer, chest_image_path):
    expected = get_probabilities(analyzer.analyze(chest_image_path))
    for hub.fault, is_offline in (
        (None, "0"),
        (None, "1"),
        ((429, "Rate limit reached"), "0"),
        ((503, "Unavailable"), "0"),
        ("disconnect", "0"),
    ):
        process = run_predict(hub, chest_image_path, "lab/models@main", HF_HUB_OFFLINE=is_offline)
        assert process.returncode == 0, (hub.fault, process.stderr)
        assert get_probabilities(json.loads(process.stdout)) == pytest.approx(expected, abs=1e-4)
        assert ("cached copy" in process.stderr) == bool(hub.fault)
    hub.fault = None
    assert run_predict(hub, chest_image_path, HF_TOKEN="hf_revoked").returncode == 2


@pytest.mark.usefixtures("model_repository")
@pytest.mark.parametrize(
    ("weights", "fault", "token", "message"),
    [
        ("lab/models", None, "hf_invalid", "rejected the token"),
        ("lab/missing", None, VALID_TOKEN, "was not found"),
        ("lab/models@v9", None, VALID_TOKEN, "no such revision"),
        ("lab/models", (403, "Storage limit reached"), VALID_TOKEN, "Storage limit reached"),
        ("lab/models", (403, "Restricted", "GatedRepo"), VALID_TOKEN, "is gated"),
        ("lab/models", (429, "Rate limit reached"), VALID_TOKEN, "Try again later"),
        ("lab/models", "truncate", VALID_TOKEN, "failed or timed out"),
        ("lab/models", "disconnect", VALID_TOKEN, "failed or timed out"),
    ],
)
def test_failed_download_names_its_cause(weights, fault, token, message, hub, chest_image_path):
    hub.fault = fault
    process = run_predict(hub, chest_image_path, weights, HF_TOKEN=token)
    assert (process.returncode, process.stdout) == (2, "")
    assert message in process.stderr
    assert "Traceback" not in process.stderr


def test_deploy_selects_hardware_and_explains_a_payment_error(hub):
    process = run_train_command(hub, "deploy", "lab/space", "--hardware", "cpu-basic")
    assert process.returncode == 2
    assert "HTTP 402" in process.stderr and "--hardware zero-a10g" in process.stderr
    assert not hub.repositories

    assert run_train_command(hub, "deploy", "lab/space").returncode == 0
    space = hub.repositories["lab/space"]
    assert space.hardware == "zero-a10g"

    hub.allowed_hardware.add("t4-small")
    space.files |= {"cxr_demo/removed.py": b"", "notes.md": b""}
    for options in (("--hardware", "t4-small"), ()):
        assert run_train_command(hub, "deploy", "lab/space", *options).returncode == 0
        assert space.hardware == "t4-small"
    assert "cxr_demo/removed.py" not in space.files and "notes.md" in space.files


def test_deployed_space_serves_the_hub_weights(hub, model_repository, chest_image_path, tmp_path):
    process = run_train_command(hub, "deploy", "lab/space", "--weights", "lab/models")
    assert "secret HF_TOKEN" in process.stdout, process.stderr
    space, space_directory = hub.repositories["lab/space"], tmp_path / "space"
    assert space.private
    for name, content in space.files.items():
        (space_directory / name).parent.mkdir(parents=True, exist_ok=True)
        (space_directory / name).write_bytes(content)
    card = SpaceCard.load(space_directory / "README.md").data
    assert (card.sdk, card.app_file, card.models) == ("gradio", "app.py", ["lab/models"])
    assert len(card["short_description"]) <= 60
    assert not (space_directory / "cxr_demo/weights").exists()

    interpreter = sys.executable
    if os.environ.get("CXR_FRESH_VENV"):  # Optional, because it downloads several GB.
        run_python("-m", "venv", tmp_path / "venv").check_returncode()
        interpreter = tmp_path / "venv/bin/python"
        install_command = [interpreter, "-m", "pip", "install", "-qr", "requirements.txt"]
        subprocess.run(install_command, cwd=space_directory, check=True)
    with start_app(
        *("--examples", str(chest_image_path.parent)),
        working_directory=space_directory,
        env=hub.env,
        command=(interpreter, "app.py"),
    ) as app:
        assert requests.get(app.url).ok
        response = requests.post(f"{app.url}/page/comparison", chest_image_path.read_bytes())
    assert response.json()["status"] == "ok"
