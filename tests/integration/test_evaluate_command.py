import json
import re
import shutil

import numpy as np
import pytest
from PIL import Image

from cxr_demo import Analyzer
from cxr_demo.labels import MODEL_NAMES
from cxr_demo.models.config import load_config
from cxr_demo.models.metrics import Metrics
from tests.support.helpers import ROOT, make_phantom, read_csv, run_train
from train.datasets.manifest import ManifestRow, read_manifest
from train.evaluation import probes
from train.evaluation.outputs import METRICS_FILE_NAMES
from train.evaluation.perturbations import PERTURBATIONS
from train.evaluation.predictions import iterate_samples


def read_metrics(directory):
    return Metrics.model_validate_json((directory / "metrics.json").read_bytes())


@pytest.fixture(scope="module")
def dataset_directory(tmp_path_factory):
    """Class directories with three healthy and three tuberculosis phantoms."""
    root = tmp_path_factory.mktemp("evaluate") / "clinic"
    for index in range(6):
        directory = root / ("Normal", "Tuberculosis")[index % 2]
        directory.mkdir(parents=True, exist_ok=True)
        make_phantom(index, index % 2).save(directory / f"{index}.png")
    return root


@pytest.fixture
def weights_directory(tmp_path):
    """Tiny weights with the classes normal and pneumonia, and no metrics."""
    ignore = shutil.ignore_patterns("checkpoints", "metrics.json")
    return shutil.copytree(ROOT / "tests/fixtures/format1", tmp_path / "weights", ignore=ignore)


@pytest.fixture
def run_evaluate(dataset_directory, weights_directory, tmp_path):
    """Evaluate the tiny weights on a manifest with a `val` and a `test` split."""
    lines = ["image,label,split,source"]
    for index, path in enumerate(sorted(dataset_directory.glob("*/*.png"))):
        label = "normal" if path.parent.name == "Normal" else "pneumonia"
        lines.append(f"{path},{label},{'test' if index % 3 else 'val'},clinic")
    manifest_path = tmp_path / "manifest.csv"
    manifest_path.write_text("\n".join(lines))
    return lambda *options: run_train(
        "evaluate", manifest_path, "--weights", weights_directory, "--probe-images", 0, *options
    )


def test_validates_class_directories_in_one_command(dataset_directory, analyzer, tmp_path, capsys):
    dataset_directory = shutil.copytree(dataset_directory, tmp_path / "clinic")
    (dataset_directory / "Normal/empty.png").touch()
    output_directory = tmp_path / "results"
    options = ("--weights", "bundled", "--label-map", "tuberculosis=other", "--device", "cpu")
    assert run_train("evaluate", dataset_directory, *options, "--out", output_directory) == 1
    assert "Two classes" not in capsys.readouterr().out

    rows = read_csv(output_directory / "predictions.csv")
    assert sorted(row["status"] for row in rows) == ["error", *["ok"] * 6]
    for row in (row for row in rows if row["status"] == "ok"):
        expected = analyzer.analyze(row["file"]).models["wnet"].probabilities["other"]
        assert float(row["wnet_p_other"]) == pytest.approx(expected, abs=1e-4)

    split = read_metrics(output_directory).splits["all"]
    wnet = split.models["wnet"]
    assert {name for name, scores in wnet.tasks.items() if scores} == {"all", "abnormal"}
    assert wnet.get_scores().accuracy.count == sum(r["true_label"] == r["wnet_label"] for r in rows)
    assert [(cohort.subgroup, cohort.image_count) for cohort in wnet.subgroups] == [
        ("tuberculosis", 3)
    ]
    assert wnet.perturbations.keys() == PERTURBATIONS.keys()
    assert wnet.perturbations["upside down"].same.value == 1
    assert split.gate.variants["uniform tint"].correct.value == 1

    # The healthy phantoms derive from an abnormal X-ray, so there are errors to show.
    report = (output_directory / "report.html").read_text("utf-8")
    assert "Worst errors" in report and "empty.png" in report and "<svg" in report
    assert {url[:10] for url in re.findall(r'(?:src|href)="([^"]*)', report)} == {"data:image"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--label-map", "tuberculosis=other"], "Give --out"),
        (["--out", "results"], "unknown label 'tuberculosis'.*--label-map"),
    ],
)
def test_validation_errors_name_the_remedy(
    dataset_directory, options, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    assert run_train("evaluate", dataset_directory, "--weights", "bundled", *options) == 2
    assert re.search(message, capsys.readouterr().err)
    assert not list(tmp_path.iterdir())


def test_weights_get_metrics_and_no_patient_data(run_evaluate, weights_directory):
    names_before = {path.name for path in weights_directory.iterdir()}
    assert run_evaluate() == 0
    assert run_evaluate("--out", weights_directory) == 0
    new_names = {path.name for path in weights_directory.glob("[!.]*")} - names_before
    assert new_names == set(METRICS_FILE_NAMES)
    assert Analyzer.load(weights_directory, "cpu").metrics == read_metrics(weights_directory)
    content = json.loads((weights_directory / "metrics.json").read_bytes())
    assert content["splits"]["test"]["models"]["wnet"]["tasks"]["all"]["overall"]["films"] == 4
    assert np.ptp(Image.open(weights_directory / "confusion.png").convert("L")) > 200


def test_demonstration_weights_score_a_class_that_they_lack(
    dataset_directory, weights_directory, tmp_path
):
    for name in MODEL_NAMES:
        config_path = weights_directory / name / "config.json"
        fields = load_config(config_path).model_dump()
        fields["training"]["is_demonstration"] = True
        config_path.write_text(json.dumps(fields))
    options = ("--weights", weights_directory, "--label-map", "tuberculosis=other")
    assert run_train("evaluate", dataset_directory, *options, "--out", tmp_path / "results") == 0
    wnet = read_metrics(tmp_path / "results").splits["all"].models["wnet"]
    assert (wnet.get_scores().image_count, wnet.get_scores("abnormal").image_count) == (3, 6)
    assert "a demonstration of a shortcut" in (tmp_path / "results/README.md").read_text("utf-8")


def test_tuning_run_does_not_replace_full_metrics(run_evaluate, weights_directory, capsys):
    assert run_evaluate("--splits", "val") == 0
    assert run_evaluate() == 0
    assert run_evaluate("--splits", "val") == 2
    assert re.search(r"metrics\.json has results.*--overwrite", capsys.readouterr().err)
    assert list(read_metrics(weights_directory).splits) == ["test"]
    assert run_evaluate("--splits", "val", "--overwrite") == 0
    assert list(read_metrics(weights_directory).splits) == ["val"]


def test_existing_readme_stops_the_command(run_evaluate, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "README.md").write_text("notes")
    assert run_evaluate("--out", ".") == 2
    assert re.search(r"README\.md exists.*--overwrite", capsys.readouterr().err)
    assert (tmp_path / "README.md").read_text() == "notes"
    assert not (tmp_path / "metrics.json").exists()


@pytest.mark.parametrize("quarter_turns", [1, 2])
def test_annotations_are_scored_after_orientation_is_corrected(
    analyzer, chest_image, tmp_path, quarter_turns
):
    prediction = analyzer.analyze(chest_image).models["wnet"]
    peak_mask = prediction.heatmaps[prediction.label] == prediction.heatmaps[prediction.label].max()
    y, x = np.argwhere(np.rot90(peak_mask, quarter_turns))[0] / len(peak_mask)
    row = ManifestRow(
        tmp_path / "image.png",
        prediction.label,
        lung_mask=tmp_path / "mask.png",
        boxes=(tuple(np.clip([x - 0.05, y - 0.05, x + 0.05, y + 0.05], 0, 1)),),
    )
    Image.fromarray(np.rot90(chest_image, quarter_turns)).save(row.image)
    Image.fromarray(np.rot90(prediction.lung_mask, quarter_turns)).save(row.lung_mask)
    ((sample, _),) = iterate_samples(analyzer, [row])
    assert sample.predictions["wnet"].dice > 0.99 and sample.predictions["wnet"].peak_in_box


def test_gate_variant_needs_its_own_message(analyzer, chest_image_path, monkeypatch):
    """Every variant is answered with noise's rejection, whose message fits none of them."""
    ((sample, result),) = iterate_samples(analyzer, [ManifestRow(chest_image_path, "other")])
    noise_result = analyzer.analyze(
        np.random.default_rng(0).integers(256, size=(99, 99), dtype="B")
    )
    monkeypatch.setattr(analyzer, "analyze_many", lambda images: (noise_result for _ in images))
    scores = probes.measure_gate_variants(analyzer, [probes.build_probe_image(sample, result)])
    assert (scores["one lung"].correct.value, scores["one lung"].correct_message.value) == (1, 0)
    assert scores["arrows"].correct.value == 0


@pytest.mark.parametrize(
    ("weights", "sources"),
    [("bundled", ("montgomery", "actualmed")), ("bundled-paper", ("actualmed",))],
)
def test_bundled_metrics_are_what_the_weights_give(weights, sources, shared_directory):
    analyzer = Analyzer.load(weights, "cpu")
    rows = [r for r in read_manifest(shared_directory / "data/manifest.csv") if r.source in sources]
    samples = [sample for sample, _ in iterate_samples(analyzer, rows)]
    for name in MODEL_NAMES:
        cohorts = analyzer.metrics.splits["external"].models[name].cohorts
        cohorts = [cohort for cohort in cohorts if cohort.source in sources]
        assert cohorts
        for cohort in cohorts:
            top_labels = [
                sample.predictions[name].label
                for sample in samples
                if (sample.row.source, sample.row.label) == (cohort.source, cohort.label)
            ]
            assert len(top_labels) == cohort.image_count
            for label in analyzer.classes:  # another CPU may round one borderline image over
                assert abs(top_labels.count(label) - cohort.top_labels[label].count) <= 1
