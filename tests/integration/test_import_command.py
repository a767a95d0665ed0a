import csv
from collections import Counter
from dataclasses import replace
from pathlib import Path

import openpyxl
import pytest
from PIL import Image

from tests.support.datasets import write_files, write_images
from tests.support.helpers import run_train
from train.datasets.manifest import read_classes, read_manifest


@pytest.fixture(autouse=True)
def change_to_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_import(*arguments, output_directory="out"):
    assert run_train("import", *arguments, "--out", output_directory) == 0
    return read_manifest(Path(output_directory, "manifest.csv"))


def get_splits(rows):
    return {row.image.resolve(): row.split for row in rows}


def write_class_directories(root, indices):
    write_images(
        Path(), [f"{root}/{label}/{i}.png" for label in ("mass", "normal") for i in indices]
    )


def test_adding_images_moves_none_and_seed_redraws():
    write_class_directories("ds", range(4))
    splits = get_splits(run_import("ds"))
    for stop in (6, 14):
        write_class_directories("ds", range(stop))
        new_splits = get_splits(run_import("ds"))
        assert splits.items() < new_splits.items()
        splits = new_splits
    assert get_splits(run_import("ds", "--seed", 1)) != splits


@pytest.mark.parametrize("names", [("ds/train", "ds/test"), ("chest_train", "chest_test")])
def test_train_and_test_paths_keep_their_splits(names):
    for name in names:
        write_class_directories(name, range(5))
    rows = run_import(*names)
    assert {row.split for row in rows[:10]} == {"train", "val"}
    assert {row.split for row in rows[10:]} == {"test"}
    assert len({row.source for row in rows}) == 1


def test_patient_in_train_and_test_tables_goes_to_test():
    write_images(Path(), [f"{index}.png" for index in range(4)])
    header = "image,label,MRN\n"
    Path("train.csv").write_text(header + "0.png,a,1\n1.png,a,2\n2.png,a,3.0\n")
    Path("test.csv").write_text(header + "3.png,a,3\n")
    splits = [row.split for row in run_import("train.csv", "test.csv")]
    assert sorted(splits[:2]) == ["train", "val"]
    assert splits[2:] == ["test", "test"]


def test_unreadable_image_is_skipped_and_duplicate_shares_a_split(caplog):
    write_images(Path(), [f"{index}.png" for index in range(8)])
    Path("3.png").write_text("not an image")
    Image.open("0.png").resize((400, 300)).save("2.png", "JPEG")
    lines = [f"{index}.png,a,{'test' if index == 2 else 'train'}\n" for index in range(8)]
    Path("table.csv").write_text("image,label,split\n" + "".join(lines))
    splits = {row.image.stem: row.split for row in run_import("table.csv")}
    assert len(splits) == 7
    assert splits["0"] == splits["2"] == "test"
    assert "row 5: skipped 3.png" in caplog.text
    assert caplog.text.count("Duplicate across train and test") == 1


def test_image_with_two_labels_is_refused(capsys):
    write_images(Path(), ["a.png"])
    Path("table.csv").write_text("image,label\na.png,mass\na.png,edema\n")
    assert run_train("import", "table.csv") == 2
    assert "row 3: a.png has another label" in capsys.readouterr().err


@pytest.mark.parametrize("file_name", ["manifest.csv", "boxes.csv", "findings.csv", "classes.txt"])
def test_edited_output_is_replaced_only_with_overwrite(file_name, capsys):
    write_class_directories("ds", range(3))
    run_import("ds")
    path = Path("out", file_name)
    original_content = path.read_bytes()
    path.write_bytes(original_content + b"\n")
    assert run_train("import", "ds", "--out", "out") == 2
    assert f"{path} was modified" in capsys.readouterr().err
    assert path.read_bytes() == original_content + b"\n"
    run_import("ds", "--overwrite")
    assert path.read_bytes() == original_content


def test_other_tables_are_not_replaced():
    write_class_directories("ds", range(3))
    run_import("ds")
    write_files(Path("out"), {"labels.csv": "image,label\n"})
    assert run_train("import", "ds", "--out", "out/labels.csv") == 2
    assert run_train("import", "out/labels.csv", "--out", "out/labels.csv", "--overwrite") == 2
    assert Path("out/labels.csv").read_text() == "image,label\n"
    # A second manifest in the directory would replace the first one's boxes and classes.
    assert run_train("import", "ds", "--out", "out/second.csv") == 2


def test_xlsx_with_image_root_and_findings():
    write_images(Path("archive"), [f"{index}.png" for index in range(6)])
    workbook = openpyxl.Workbook()
    workbook.active.append(["Scan", "Dx", "Code", "Edema", "Severity"])
    for index in range(6):
        workbook.active.append([f"{index}.png", "TB", index // 2, [1, 0, None][index % 3], "Mild"])
    workbook.save("labels.xlsx")
    rows = run_import(
        *("labels.xlsx", "--image-root", "archive", "--source", "North", "--findings", "Edema"),
        *("--column", "image=Scan", "label=Dx", "patient=Code", "--label-map", "tb=other"),
    )
    assert {(row.label, row.source, row.severity) for row in rows} == {("other", "north", "mild")}
    assert [row.patient for row in rows[1:3]] == ["north:0", "north:1"]
    assert [row.findings for row in rows[:3]] == [{"edema": True}, {"edema": False}, {}]
    assert read_classes(Path("out/manifest.csv")) == ["other"]


def test_documented_figure1_command():
    write_images(Path("figure1/images"), ["COVID-00001.jpg", "COVID-00002.png"])
    Path("figure1/metadata.csv").write_text(
        "patientid,finding,originalfile\n"
        "COVID-00001,COVID-19,a.jpeg\nCOVID-00002,No finding,b.jpeg\n"
    )
    rows = run_import(
        *("figure1/metadata.csv", "--image-root", "figure1/images", "--split", "external"),
        *("--column", "image=patientid", "patient=patientid", "--label-map", "no finding=normal"),
    )
    assert [(row.image.name, row.label, row.source, row.split) for row in rows] == [
        ("COVID-00001.jpg", "covid", "figure1", "external"),
        ("COVID-00002.png", "normal", "figure1", "external"),
    ]


def test_merging_manifests_preserves_rows(capsys):
    write_class_directories("north", range(4))
    write_class_directories("south", range(2))
    write_class_directories("west", range(2))
    rows = run_import("north", "south", "--external", "south", output_directory="first")
    rows += run_import("west", "--split", "test", output_directory="second")
    assert {row.split for row in rows if row.source == "south"} == {"external"}
    assert {row.split for row in rows if row.source == "west"} == {"test"}
    merged_rows = run_import("first/manifest.csv", "second/manifest.csv")

    def normalize_row(row):
        return replace(row, image=row.image.resolve(), location="")

    assert list(map(normalize_row, merged_rows)) == list(map(normalize_row, rows))
    assert run_train("import", "north", "--external", "nort") == 2
    assert "unknown source 'nort'" in capsys.readouterr().err


def test_publisher_downloads_match_reference_labels(shared_directory, caplog):
    expected_counts = {"cohen": 11, "hannover": 4, "kermany": 6, "rsna": 12}
    rows = run_import(*(shared_directory / "originals" / source for source in expected_counts))
    assert Counter(row.source for row in rows) == expected_counts

    def get_key(source, path):  # Cohen has both 000001-3.jpg and 000001-3.png.
        return source, path.name if source == "cohen" else path.stem

    with (shared_directory / "data/manifest.csv").open(encoding="utf-8") as stream:
        expected_labels = {
            get_key(record["source"], Path(record["original"])): record["label"]
            for record in csv.DictReader(stream)
        }
    for row in rows:
        assert row.label == expected_labels[get_key(row.source, row.image)]
    (annotated_row,) = [row for row in rows if row.image.name.startswith("061d0ff4")]
    expected_box = [pixels / 1024 for pixels in (220, 209, 518, 912)]
    assert annotated_row.boxes[0] == pytest.approx(expected_box, abs=1e-4)
    assert (len(annotated_row.boxes), annotated_row.age_group) == (2, "adult")
    assert "the source predicts the label" in caplog.text
