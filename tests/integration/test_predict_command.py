import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cxr_demo import Analyzer
from cxr_demo.cli import predict
from cxr_demo.cli.parser import main
from cxr_demo.inference.devices import resolve_device
from cxr_demo.reporting.messages import DEMONSTRATION_NOTICE
from tests.support.helpers import ROOT, get_probabilities, read_csv


@pytest.fixture(autouse=True)
def working_directory(chest_image_path, analyzer, tmp_path, monkeypatch):
    """A directory of inputs. Commands in this process reuse the session's analyzer."""
    monkeypatch.setattr(Analyzer, "load", lambda *_: analyzer)
    monkeypatch.chdir(tmp_path)
    for path in map(Path, ("images/a/IM1", "images/b/IM1", "=1+1.png")):
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(chest_image_path, path)
    Path("images/a/notes.txt").write_text("not an image")
    Path("images/.DS_Store").write_text("hidden")


def parse_json_lines(capsys):
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_json_has_one_line_per_file_and_continues_after_errors(analyzer, chest_image, capsys):
    Path("images/loop").symlink_to("loop")
    assert main(["predict", "--json", "./images", "=1+1.png", "--csv", "results.csv"]) == 1
    lines = parse_json_lines(capsys)
    assert [(line["file"], line["status"]) for line in lines] == [
        ("./images/a/IM1", "ok"),
        ("./images/a/notes.txt", "error"),
        ("./images/b/IM1", "ok"),
        ("./images/loop", "error"),
        ("=1+1.png", "ok"),
    ]
    assert (get_probabilities(lines[-1]) == get_probabilities(analyzer.analyze(chest_image))).all()


@pytest.mark.parametrize("task", ["all", "three", "two"])
def test_csv_matches_the_analyzer(task, analyzer, chest_image):
    assert main(["predict", "=1+1.png", "--csv", "results.csv", "--task", task]) == 0
    (row,) = read_csv("results.csv")
    result = analyzer.analyze(chest_image, task=task)
    wnet = result.models["wnet"]
    assert row["file"] == "'=1+1.png"
    for prefix, expected in [
        ("wnet_p_", wnet.probabilities),
        ("wnet_opaque_", wnet.opaque_fractions),
        ("finding_", result.findings),
    ]:
        cells = {key[len(prefix) :]: float(row[key]) for key in row if key.startswith(prefix)}
        assert cells == pytest.approx(expected, abs=1e-4)


def test_csv_replaces_only_its_own_output(capsys):
    command = ["predict", "=1+1.png", "--csv", "labels.csv"]
    Path("labels.csv").write_text("image,label")
    assert main(command) == 2
    output = capsys.readouterr()
    assert output.out == "" and "labels.csv" in output.err and "--overwrite" in output.err
    assert Path("labels.csv").read_text() == "image,label"
    assert main([*command, "--overwrite"]) == 0
    assert main(command) == 0


def test_interrupt_keeps_the_previous_csv_while_results_stream(monkeypatch, capsys):
    main(["predict", "=1+1.png", "--csv", "results.csv"])
    previous_content = Path("results.csv").read_bytes()

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(predict.ImageOutputs, "save_result", interrupt)
    assert main(["predict", "images", "--csv", "results.csv"]) == 130
    assert "images/a/IM1" in capsys.readouterr().out
    assert Path("results.csv").read_bytes() == previous_content


def test_image_after_the_csv_flag_is_an_input(chest_image_path, capsys):
    assert main(["predict", "--csv", "images/a/IM1"]) == 0
    assert '"images/a/IM1","ok"' in capsys.readouterr().out
    assert Path("images/a/IM1").read_bytes() == chest_image_path.read_bytes()


def test_overlays_and_reports_replace_no_file(chest_image):
    main(["predict", "images", "--overlays", "output", "--reports", "output"])
    assert sorted(os.listdir("output")) == [
        f"{stem}.{suffix}"
        for stem in ("IM1-2", "IM1")
        for suffix in ("html", "unet.jpg", "wnet.jpg")
    ]
    assert Image.open("output/IM1.wnet.jpg").size == chest_image.size


@pytest.mark.parametrize("directory", ["images", "images/b"])
def test_outputs_inside_an_input_directory_hide_no_image(directory, capsys):
    flags = ["--overlays", directory, "--masks", directory, "--csv", f"{directory}/results.csv"]
    for _ in range(2):
        main(["predict", "images", "--json", *flags])
        files = [line["file"] for line in parse_json_lines(capsys)]
        assert files == ["images/a/IM1", "images/a/notes.txt", "images/b/IM1"]


def test_masks_have_the_original_size_and_orientation(analyzer, chest_image):
    chest_image.resize((1600, 1700)).rotate(90, expand=True).save("sideways.bmp")
    assert main(["predict", "sideways.bmp", "--masks", "masks"]) == 0
    mask = Image.open("masks/sideways.bmp.wnet.lungs.png")
    assert mask.size == Image.open("masks/sideways.bmp.wnet.lesions.png").size == (1700, 1600)
    assert np.unique(mask).tolist() == [0, 255]
    expected = np.rot90(analyzer.analyze(chest_image).models["wnet"].lung_mask)
    assert np.mean((np.asarray(mask.resize(expected.shape)) > 127) == expected) > 0.98


def test_unusable_output_directory_stops_before_any_work(capsys):
    assert main(["predict", "images", "--masks", "=1+1.png"]) == 2
    output = capsys.readouterr()
    assert output.out == "" and "not a directory" in output.err


def test_demonstration_weights_are_marked(analyzer, monkeypatch, capsys):
    monkeypatch.setattr(analyzer, "is_demonstration", True)
    main(["predict", "=1+1.png"])
    output = capsys.readouterr()
    assert "Demonstration weights" in output.out and DEMONSTRATION_NOTICE in output.err
    main(["predict", "=1+1.png", "--json"])
    assert parse_json_lines(capsys)[0]["demonstration"] is True


def test_file_name_cannot_control_the_terminal(capsys):
    assert main(["predict", "\x1b[2Jmissing.png"]) == 1
    assert "\\x1b[2Jmissing.png" in capsys.readouterr().out


def run_and_list_imports(*arguments, env=None):
    """Return the standard output, and the names of the modules that the process imported."""
    command = [sys.executable, "-X", "importtime", *arguments]
    process = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, env=env, check=True)
    module_names = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "argparse" in module_names
    return process.stdout, module_names


@pytest.mark.parametrize(
    "command", [["app.py"], ["-m", "cxr_demo", "predict"], ["-m", "train", "fit"]]
)
def test_help_imports_nothing_heavy(command):
    output, module_names = run_and_list_imports(*command, "--help")
    assert "usage" in output
    assert not module_names & {"torch", "gradio", "segmentation_models_pytorch"}


def test_prediction_in_a_bare_ascii_environment(chest_image_path, tmp_path):
    (home := tmp_path / "home").mkdir()
    image_path = shutil.copy(chest_image_path, tmp_path / "胸部.png")
    # ONNX Runtime disables its telemetry where it sees a CI variable, so pass none.
    env = {"HOME": str(home), "TMPDIR": str(home), "PYTHONIOENCODING": "ascii"}
    output, module_names = run_and_list_imports("-m", "cxr_demo", "predict", image_path, env=env)
    assert "\\u80f8\\u90e8.png" in output
    if sys.platform == "linux" and resolve_device("auto") == "cpu":
        assert "torch" not in module_names
        assert list(home.iterdir()) == []
