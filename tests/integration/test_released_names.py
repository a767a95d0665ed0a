"""The names that release 0.1.0 documented. Programs depend on them, so they must keep working.

Add to these lists, but change an entry only together with an upgrade step in the changelog.
"""

import csv
import inspect
import io
import json
import shlex
import shutil
from pathlib import Path

import pytest
from PIL import Image

from cxr_demo import Analyzer, CxrError, Result
from cxr_demo.cli import main
from cxr_demo.ui.examples import CACHE_VARIABLE
from tests.support.cli_reference import get_command_parsers
from tests.support.processes import ROOT, run_python

DEVICE_FLAGS = [f"--device {device}" for device in ("auto", "cpu", "cuda", "mps")]
MODEL_FLAGS = [f"--model {model}" for model in ("both", "unet", "wnet")]
TRAINING_FLAGS = [
    *DEVICE_FLAGS,
    *("--preset default", "--preset paper", "--encoder resnet18", "--size 256", "--no-pretrained"),
    *("--samples 56000", "--batch 8", "--rate 2.5e-4", "--drop-path 0", "--drop-path 0.1"),
    "--out runs/main",
]
LAYOUTS = ("folders", "csv", "cohen", "kermany", "hannover", "rsna")

# Each command's required arguments, and each of its flags with sample values.
COMMANDS = {
    "cxr-demo serve": (
        "",
        [*DEVICE_FLAGS, "--host localhost", "--port 7861", "--examples images", "--weights a/b@v1"],
    ),
    "cxr-demo predict": (
        "images a.dcm",
        [*DEVICE_FLAGS, "--json", "--csv", "--csv a.csv", "--overlays a", "--reports a"]
        + ["--weights a/b@v1"],
    ),
    "cxr-train import": (
        "images table.csv",
        ["--out manifest.csv", "--seed 0", *(f"--layout {layout}" for layout in LAYOUTS)],
    ),
    "cxr-train fit": (
        "manifest.csv",
        [*TRAINING_FLAGS, *MODEL_FLAGS, "--seed 0", "--classes a b", "--init", "--init runs/main"]
        + ["--leave-out a b", "--source-weight a=0.5 b=1.3", "--source-prior 0", "--source-prior 1"]
        + ["--lesions 0", "--lesions 0.25"],
    ),
    "cxr-train calibrate": (
        "manifest.csv",
        [*MODEL_FLAGS, "--weights runs/main", "--offset covid=0.6 normal=-0.3"],
    ),
    "cxr-train evaluate": (
        "manifest.csv",
        [*DEVICE_FLAGS, "--weights a/b@v1", "--out a", "--splits train val test external left_out"],
    ),
    "cxr-train replicate": ("manifest.csv", [*TRAINING_FLAGS, "--seeds 3", "--tasks two three"]),
    "cxr-train push": ("lab/models", ["--public", "--dry-run", "--weights cxr_demo/weights"]),
    "cxr-train deploy": (
        "lab/space --weights lab/models@v1",
        ["--public", "--dry-run", "--hardware t4-small"],
    ),
}
CLASSES = ["covid", "pneumonia", "other", "normal"]
CSV_COLUMNS = [
    *("file", "status", "message"),
    *("unet_label", "unet_inconclusive"),
    *("unet_p_covid", "unet_p_pneumonia", "unet_p_other", "unet_p_normal"),
    *("wnet_label", "wnet_inconclusive"),
    *("wnet_p_covid", "wnet_p_pneumonia", "wnet_p_other", "wnet_p_normal"),
]


@pytest.mark.parametrize("command", COMMANDS)
def test_flags_are_accepted(command):
    parser, _ = get_command_parsers()[command]
    parser.allow_abbrev = False  # Otherwise a flag that was renamed to a longer one would pass.
    required_arguments, flags = COMMANDS[command]
    for flag in ("", *flags):
        _, unrecognized = parser.parse_known_args(shlex.split(f"{required_arguments} {flag}"))
        assert unrecognized == []


@pytest.mark.parametrize(
    ("command", "flag", "expected"),
    [
        ("cxr-train import", "--out", "runs/data/manifest.csv"),
        ("cxr-train fit", "--out", "runs/model"),
        ("cxr-train calibrate", "--weights", "runs/model"),
        ("cxr-train evaluate", "--weights", "runs/model"),
        ("cxr-train push", "--weights", "runs/model"),
        ("cxr-train replicate", "--out", "runs/replicate"),
    ],
)
def test_default_paths(command, flag, expected):
    parser, _ = get_command_parsers()[command]
    assert Path(parser._option_string_actions[flag].default) == Path(expected)


@pytest.mark.parametrize("arguments", [["app.py"], ["-m", "cxr_demo"], ["-m", "train"]])
def test_entry_points(arguments):
    process = run_python(*arguments, "--help")
    assert (process.returncode, process.stdout[:6]) == (0, "usage:")


def test_json_fields_and_exit_statuses(chest_image_path, tmp_path, capsys):
    (unreadable_path := tmp_path / "empty.png").touch()
    Image.effect_mandelbrot((256, 256), (-2, -1.5, 1, 1.5), 30).save(tmp_path / "fractal.png")
    assert main(["predict", "--json", str(chest_image_path), str(tmp_path / "fractal.png")]) == 0
    assert main(["predict", "--json", str(unreadable_path)]) == 1
    assert main(["predict", "--json"]) == 2
    results = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [result["status"] for result in results] == ["ok", "rejected", "error"]
    for result in results:
        assert result.keys() >= {"file", "status", "message", "models"}
        assert list(result["models"]) == (["unet", "wnet"] if result["status"] == "ok" else [])
    for prediction in results[0]["models"].values():
        assert prediction["label"] in CLASSES
        assert isinstance(prediction["inconclusive"], bool)
        assert list(prediction["probabilities"]) == CLASSES


def test_csv_starts_with_the_released_columns(chest_image_path, tmp_path):
    assert main(["predict", str(chest_image_path), "--csv", str(tmp_path / "results.csv")]) == 0
    text = (tmp_path / "results.csv").read_text("utf-8")
    assert text.startswith("\ufeff")
    (row,) = csv.DictReader(io.StringIO(text[1:]))
    assert list(row)[: len(CSV_COLUMNS)] == CSV_COLUMNS
    assert row["wnet_inconclusive"] in ("true", "false")


@pytest.mark.parametrize(
    ("function", "parameter_names"),
    [
        (Analyzer.load, ["weights", "device", "fast"]),
        (Analyzer.analyze, ["self", "film", "name"]),
        (Analyzer.analyze_many, ["self", "films"]),
    ],
)
def test_python_parameters_keep_their_positions(function, parameter_names):
    assert list(inspect.signature(function).parameters)[: len(parameter_names)] == parameter_names


def test_python_keywords_and_attributes(chest_image_path):
    analyzer = Analyzer.load(weights=ROOT / "cxr_demo/weights", device="cpu", fast=True)
    result = analyzer.analyze(film=chest_image_path, name="a.png")
    assert isinstance(result, Result)
    assert (result.status, result.message, result.film.mode) == ("ok", "", "L")
    assert result.to_dict()["file"] == "a.png"
    for prediction in result.models.values():
        assert prediction.label in prediction.probabilities
        assert isinstance(prediction.inconclusive, bool)
        assert [heatmap.ndim for heatmap in prediction.heatmaps.values()] == [2] * len(CLASSES)
        assert prediction.lung_mask.dtype == bool
    assert [result.status for result in analyzer.analyze_many(films=[b""])] == ["error"]


def test_weights_variable(tmp_path, monkeypatch):
    weights_directory = shutil.copytree(ROOT / "cxr_demo/weights", tmp_path / "weights")
    monkeypatch.setenv("CXR_DEMO_WEIGHTS", str(weights_directory))
    assert Analyzer.load(device="cpu").weights_directory == weights_directory
    monkeypatch.setenv("CXR_DEMO_WEIGHTS", str(tmp_path / "missing"))
    with pytest.raises(CxrError, match="missing"):
        Analyzer.load()


def test_cache_variable():
    """`test_examples.py` checks its effect, through this constant."""
    assert CACHE_VARIABLE == "CXR_DEMO_CACHE"


def test_weights_file_names():
    model_file_names = ("config.json", "model.safetensors")
    names = [f"{model}/{name}" for model in ("unet", "wnet") for name in model_file_names]
    names += ["unet/first_u.onnx", "wnet/second_u.onnx", "metrics.json", "README.md"]
    names += ["confusion.png", "roc.png", "calibration.png"]
    assert [name for name in names if not (ROOT / "cxr_demo/weights" / name).is_file()] == []
