"""`python -m train fit`, `calibrate` and `replicate`, mostly with a tiny encoder."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

from benchmarks.app import find_free_port
from cxr_demo import Analyzer
from cxr_demo.models.serialization import hash_tensors, load_models
from tests.support.helpers import (
    FORMAT1_DIRECTORY,
    ROOT,
    get_sample_dicom_path,
    make_phantom,
    run_train,
)
from train import losses
from train.datasets.manifest import read_manifest
from train.engine import trainer
from train.experiments import paper_replication
from train.export import weights

TINY_OPTIONS = ("--encoder", "test_resnet", "--no-pretrained", "--size", 64, "--batch", 4)


@pytest.fixture
def without_export(monkeypatch):
    monkeypatch.setattr(weights, "export_graph", lambda model, stage_index: None)


@pytest.fixture
def manifest_path(tmp_path):
    """16 images from the sources a and b, with lung masks, a finding and every split."""
    lines, findings = ["image,label,split,source,lung_mask"], ["image,effusion"]
    make_phantom(0, False).point(lambda value: 255 * (value < 128)).save(tmp_path / "mask.png")
    for index in range(16):
        is_abnormal, split = index % 2, ("train", "train", "val", "test")[index // 4]
        make_phantom(index, is_abnormal).resize((64, 64)).save(tmp_path / f"{index}.png")
        label, source = ("normal", "pneumonia")[is_abnormal], "ab"[index % 4 // 2]
        lines.append(f"{index}.png,{label},{split},{source},mask.png")
        findings.append(f"{index}.png,{is_abnormal}")
    (tmp_path / "manifest.csv").write_text("\n".join(lines))
    (tmp_path / "findings.csv").write_text("\n".join(findings))
    (tmp_path / "classes.txt").write_text("normal\npneumonia\n")
    return tmp_path / "manifest.csv"


@pytest.fixture
def run_fit(manifest_path, tmp_path, without_export):
    def run(*options, output_name="out", architecture=TINY_OPTIONS):
        arguments = (*architecture, "--samples", 8, "--out", tmp_path / output_name, *options)
        return run_train("fit", manifest_path, *arguments)

    return run


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_fine_tuning_learns_new_classes_and_keeps_lungs_and_gate(
    fine_tuned_weights, analyzer, chest_image
):
    fine_tuned = Analyzer.load(fine_tuned_weights, "cpu")
    assert fine_tuned.engine.backend.name == "onnx"
    for is_opaque, label in enumerate(("clear", "<b>hazy")):
        assert fine_tuned.analyze(make_phantom(999, is_opaque)).models["wnet"].label == label
    after, before = (
        a.analyze(chest_image).models["unet"].lung_mask for a in (fine_tuned, analyzer)
    )
    assert 2 * (after & before).sum() / (after.sum() + before.sum()) > 0.95
    assert fine_tuned.analyze(get_sample_dicom_path("693_UNCR.dcm")).status == "rejected"
    assert fine_tuned.analyze(chest_image).findings == {}
    assert (fine_tuned_weights / "curves_wnet.png").exists()


@pytest.mark.parametrize("interrupted_step", [3, 9])  # in the U-Net, and in the W-Net
def test_interrupted_run_resumes_to_the_same_weights(
    interrupted_step, run_fit, tmp_path, monkeypatch
):
    assert run_fit("--samples", 24, output_name="uninterrupted") == 0
    compute_opacity_loss, step_count = losses.compute_opacity_loss, 0

    def interrupt_once(*arguments):
        nonlocal step_count
        step_count += 1
        if step_count == interrupted_step:
            raise KeyboardInterrupt
        return compute_opacity_loss(*arguments)

    monkeypatch.setattr(trainer, "CHECKPOINT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(losses, "compute_opacity_loss", interrupt_once)
    assert [run_fit("--samples", 24) for _ in range(2)] == [130, 0]
    assert step_count == 2 * 6 + 1  # only the interrupted step is repeated
    for name in ("unet/model.safetensors", "wnet/model.safetensors"):
        expected = (tmp_path / "uninterrupted" / name).read_bytes()
        assert (tmp_path / "out" / name).read_bytes() == expected


def test_repeating_a_finished_run_keeps_its_calibration(run_fit, manifest_path, tmp_path, capsys):
    assert run_fit() == 0
    assert (
        run_train("calibrate", manifest_path, "--weights", tmp_path / "out", "--offset", "normal=1")
        == 0
    )
    files = read_files(tmp_path / "out")
    assert run_fit() == 0
    assert "Nothing was changed" in capsys.readouterr().out
    assert read_files(tmp_path / "out") == files


def test_changed_inputs_do_not_resume_a_finished_run(run_fit, tmp_path, capsys):
    assert run_fit("--model", "unet") == 0
    files = read_files(tmp_path / "out")
    assert run_fit("--model", "unet", "--seed", 1) == 2
    assert "seed=1 differs from the checkpoint's seed=0" in capsys.readouterr().err
    for name in ("0.png", "mask.png"):
        original = (tmp_path / name).read_bytes()
        make_phantom(77, True).save(tmp_path / name)
        assert run_fit("--model", "unet") == 2
        assert "the training data changed" in capsys.readouterr().err
        (tmp_path / name).write_bytes(original)
    assert read_files(tmp_path / "out") == files
    assert run_fit("--model", "unet", "--seed", 1, "--overwrite") == 0
    assert read_files(tmp_path / "out") != files


def test_changed_initial_weights_do_not_resume_a_finished_run(run_fit, tmp_path, capsys):
    assert run_fit(output_name="other") == 0
    assert run_fit("--init", FORMAT1_DIRECTORY, architecture=()) == 0
    assert run_fit("--init", tmp_path / "other", architecture=()) == 2
    assert "the initial weights changed" in capsys.readouterr().err


def test_fine_tuning_changes_the_input_size_only_on_request(run_fit, tmp_path):
    assert run_fit(output_name="initial", architecture=(*TINY_OPTIONS, "--size", 96)) == 0
    for name, options, expected_size in (("kept", (), 96), ("resized", ("--size", 64), 64)):
        options = ("--init", tmp_path / "initial", "--optimizer", "muon", *options)
        assert run_fit(*options, output_name=name, architecture=()) == 0
        config = load_models(tmp_path / name)["wnet"].config
        assert [stage.input_size for stage in config.stages] == [expected_size] * 2


def test_unusable_wnet_checkpoint_stops_the_run_before_the_unet_trains(run_fit, tmp_path, capsys):
    checkpoint_path = tmp_path / "out" / "checkpoints" / "wnet" / "checkpoint.pt"
    checkpoint_path.parent.mkdir(parents=True)
    checkpoint_path.write_bytes(b"damaged")
    assert run_fit() == 2
    assert "Cannot resume" in capsys.readouterr().err
    assert list(read_files(tmp_path / "out")) == [checkpoint_path]


def test_weights_from_another_writer_are_not_replaced(run_fit, tmp_path, capsys):
    for name in ("unet", "wnet"):
        shutil.copytree(FORMAT1_DIRECTORY / name, tmp_path / "out" / name)
    files = read_files(tmp_path / "out")
    assert run_fit() == 2
    assert "--overwrite" in capsys.readouterr().err
    assert read_files(tmp_path / "out") == files


def test_retraining_one_model_leaves_the_directory_loadable(run_fit, tmp_path, capsys):
    assert run_fit() == 0
    before = load_models(tmp_path / "out")
    options = ("--model", "unet", "--init", tmp_path / "out", "--overwrite")
    assert run_fit(*options, "--classes", "pneumonia", "normal", architecture=()) == 2
    assert "other classes" in capsys.readouterr().err
    assert run_fit(*options, architecture=()) == 0
    after = load_models(tmp_path / "out")
    old_unet_hash = hash_tensors(before["unet"].stages[0].tensors)
    assert hash_tensors(after["wnet"].stages[0].tensors) == old_unet_hash
    assert hash_tensors(after["unet"].stages[0].tensors) != old_unet_hash


def test_leave_out_excludes_the_source_and_refuses_weights_that_saw_it(run_fit, tmp_path, capsys):
    (tmp_path / "2.png").write_bytes(b"a train image of source b, which must not be decoded")
    (tmp_path / "12.png").write_bytes(b"a test image, which must not be decoded")
    assert run_fit("--leave-out", "b") == 0
    record = load_models(tmp_path / "out")["wnet"].config.training
    assert (record.image_counts, record.left_out_sources) == ({"a": 4}, ["b"])
    options = ("--init", tmp_path / "out", "--leave-out", "a")
    assert run_fit(*options, output_name="second", architecture=()) == 2
    assert "were trained on a" in capsys.readouterr().err


@pytest.mark.parametrize("options", [("--source-weight", "c=2"), ("--leave-out", "c")])
def test_unknown_source_is_an_error(options, run_fit, capsys):
    assert run_fit(*options) == 2
    assert "no source c. Its sources are a, b." in capsys.readouterr().err


def test_unknown_label_stops_before_any_output(run_fit, manifest_path, tmp_path, capsys):
    manifest_path.write_text(manifest_path.read_text().replace("normal", "nromal", 1))
    assert run_fit() == 2
    assert "row 2: unknown label 'nromal'" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_format1_checkpoint_is_continued_from_its_weights(run_fit, tmp_path, caplog):
    shutil.copytree(FORMAT1_DIRECTORY / "checkpoints", tmp_path / "out/checkpoints")
    stored = torch.load(tmp_path / "out/checkpoints/wnet/checkpoint.pt")["model"]
    assert run_fit("--encoder", "test_efficientnet", "--rate", 1e-9) == 0
    assert "version 1 checkpoint" in caplog.text
    key = "encoder.model.conv_stem.weight"
    actual = load_models(tmp_path / "out")["wnet"].stages[1].tensors[key]
    np.testing.assert_allclose(actual, stored[key], atol=1e-3)


def test_wnet_builds_on_a_format1_unet(manifest_path, tmp_path):
    shutil.copytree(FORMAT1_DIRECTORY / "unet", tmp_path / "out/unet")
    options = ("--model", "wnet", "--samples", 4, "--out", tmp_path / "out")
    assert run_train("fit", manifest_path, *TINY_OPTIONS, *options) == 0
    analyzer = Analyzer.load(tmp_path / "out", "cpu")
    assert analyzer.shares_first_stage
    assert analyzer.analyze(make_phantom(999, True)).models["unet"].label == "pneumonia"


def test_calibrate_keeps_what_it_is_not_given(run_fit, manifest_path, tmp_path, capsys):
    def calibrate(*options):
        assert run_train("calibrate", manifest_path, "--weights", tmp_path / "out", *options) == 0
        return load_models(tmp_path / "out")["wnet"].config

    assert run_fit() == 0
    assert list(calibrate("--offset", "pneumonia=50").served_findings) == ["effusion"]
    assert calibrate().logit_offsets == {"pneumonia": 50}
    config = calibrate("--findings", "--gate-threshold", 0.9, "--mask-threshold", 0)
    assert config.served_findings == {}
    assert (config.gate.min_upright_probability, config.maps.lung_logit_threshold) == (0.9, 0)
    offsets = calibrate("--sensitivity", 1).logit_offsets
    assert offsets["pneumonia"] == 50 and offsets["normal"] > 30
    assert "W-Net: sensitivity 100.0% and specificity" in capsys.readouterr().out


def test_calibrated_format1_weights_still_run_on_their_graphs(manifest_path, tmp_path):
    directory = shutil.copytree(FORMAT1_DIRECTORY, tmp_path / "weights")
    assert (
        run_train("calibrate", manifest_path, "--weights", directory, "--offset", "normal=50") == 0
    )
    analyzer = Analyzer.load(directory, "cpu")
    assert analyzer.engine.backend.name == "onnx"
    assert analyzer.analyze(make_phantom(999, True)).models["wnet"].label == "normal"


def test_two_processes_train_and_export(manifest_path, tmp_path):
    launcher = ["torch.distributed.run", "--nproc-per-node=2", f"--master-port={find_free_port()}"]
    options = [*TINY_OPTIONS, "--samples=32", "--device=cpu", "--out", tmp_path / "out"]
    command = [sys.executable, "-m", *launcher, "-m", "train", "fit", manifest_path, *options]
    process = subprocess.run(list(map(str, command)), cwd=ROOT, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert torch.load(tmp_path / "out/checkpoints/wnet/checkpoint.pt")["step"] == 32 / (2 * 4)
    images = np.asarray(make_phantom(0, False).resize((64, 64)))[None]
    onnx_engine, torch_engine = (
        Analyzer.load(tmp_path / "out", "cpu", f).engine for f in (True, False)
    )
    assert onnx_engine.backend.name == "onnx"
    actual, expected = onnx_engine(images)["wnet"], torch_engine(images)["wnet"]
    assert actual.logits == pytest.approx(expected.logits, abs=1e-2)
    assert actual.finding_logits == pytest.approx(expected.finding_logits, abs=1e-2)


def test_paper_preset_trains_a_wnet_with_its_own_first_stage(run_fit, tmp_path):
    assert run_fit(architecture=("--preset", "paper", "--size", 64)) == 0
    analyzer = Analyzer.load(tmp_path / "out", "cpu", fast=False)
    assert not analyzer.shares_first_stage
    assert analyzer.analyze(make_phantom(0, False)).status == "ok"


def test_paper_rows_have_the_papers_counts_and_are_split_by_patient(shared_directory):
    rows = read_manifest(shared_directory / "data/manifest.csv")
    rows = paper_replication.sample_paper_rows(rows, ["covid", "pneumonia", "normal"], seed=0)
    labels = [row.label for row in rows]
    assert [labels.count(name) for name in ("covid", "normal", "pneumonia")] == [196, 400, 400]
    assert len({(row.patient, row.split) for row in rows}) == len({row.patient for row in rows})
    assert sum(row.split == "val" for row in rows) == pytest.approx(200, abs=8)


def test_replicate_saves_demonstration_weights_and_scores(
    manifest_path, tmp_path, monkeypatch, without_export
):
    text = manifest_path.read_text().replace("pneumonia", "covid").replace(",b,", ",a,")
    manifest_path.write_text(text.replace(",test,a,", ",external,b,"))
    counts = {("a", "covid"): 5, ("a", "normal"): 5}
    monkeypatch.setattr(paper_replication, "PAPER_IMAGE_COUNTS", counts)
    options = ("--samples", 8, "--seeds", 1, "--tasks", "two", "--out", tmp_path / "out")
    assert run_train("replicate", manifest_path, *TINY_OPTIONS, *options) == 0
    analyzer = Analyzer.load(tmp_path / "out/two-0", "cpu", fast=False)
    assert (analyzer.classes, analyzer.is_demonstration) == (["covid", "normal"], True)
    assert analyzer.configs["wnet"].training.image_counts == {"a": 8}
    (scores,) = json.loads((tmp_path / "out/results.json").read_text())["two"]["wnet"]
    assert set(scores) == {"image_count", "accuracy", "healthy_called_covid", "covid_called_covid"}
    splits = [row.split for row in read_manifest(tmp_path / "out/two-0/data/manifest.csv")]
    assert (splits.count("test"), splits.count("external"), scores["image_count"]) == (2, 4, 2)
