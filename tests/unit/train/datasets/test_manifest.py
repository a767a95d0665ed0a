import errno
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from cxr_demo.errors import CxrError
from cxr_demo.io.outputs import OutputWriter
from cxr_demo.labels import DEFAULT_CLASSES
from tests.support.datasets import write_files
from train.datasets.manifest import (
    NOT_FRONTAL_LABEL,
    ManifestRow,
    check_labels,
    list_manifest_files,
    read_classes,
    read_manifest,
    write_manifest,
)

FORMAT1_DIRECTORY = Path(__file__).parents[3] / "fixtures" / "format1_manifest"
MANIFEST = "image,label,split,patient\na.png,covid,train,100\nb.png,normal,test,200\n"


@pytest.fixture
def manifest_path(tmp_path):
    write_files(tmp_path, {"manifest.csv": MANIFEST, "a.png": "", "b.png": "", "=c.png": ""})
    return tmp_path / "manifest.csv"


def test_files_written_by_first_release_are_read(tmp_path):
    shutil.copytree(FORMAT1_DIRECTORY, tmp_path, dirs_exist_ok=True)
    write_files(tmp_path, [f"clinic/{stem}.png" for stem in (*range(6), "mask")])
    rows = read_manifest(tmp_path / "manifest.csv")
    assert [row.split for row in rows] == ["val", "test", "test", "train", "train", "val"]
    assert replace(rows[0], location="") == ManifestRow(
        image=tmp_path / "clinic/0.png",
        label="normal",
        split="val",
        source="clinic",
        patient="clinic:p0",
        lung_mask=tmp_path / "clinic/mask.png",
        view="PA",
        age_group="child",
    )
    assert rows[1].boxes == ((0.1, 0.2, 0.4, 0.6), (0.5, 0.5, 0.9, 0.75))
    assert read_classes(tmp_path / "manifest.csv") == ["normal", "pleural effusion"]


def test_write_then_read_preserves_rows_and_escapes_formulas(manifest_path, tmp_path):
    rows = [
        ManifestRow(
            image=tmp_path / "=c.png",
            label="=1+1",
            split="train",
            source="@site",
            patient="@site:1",
            lung_mask=tmp_path / "b.png",
            boxes=((0.1, 0.2, 0.3, 0.4),),
            severity="mild",
            findings={"edema": True, "mass": False},
        ),
        ManifestRow(tmp_path / "a.png", "b", "val", "x", "x:2", findings={"mass": True}),
    ]
    write_manifest(manifest_path, rows, 0, OutputWriter("import"))
    assert [replace(row, location="") for row in read_manifest(manifest_path)] == rows
    assert "./=c.png,'=1+1,train,'@site,'@site:1," in manifest_path.read_text()
    assert read_classes(manifest_path) == ["=1+1", "b"]


def test_full_disk_leaves_every_file_unchanged(manifest_path, monkeypatch):
    rows = read_manifest(manifest_path)
    write_manifest(manifest_path, rows, 0, OutputWriter("import"))
    contents = [path.read_bytes() for path in list_manifest_files(manifest_path)]

    def raise_disk_full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_text", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        write_manifest(manifest_path, rows[:1], 0, OutputWriter("import"))
    assert [path.read_bytes() for path in list_manifest_files(manifest_path)] == contents


@pytest.mark.parametrize(
    ("file_name", "text", "cause"),
    [
        ("manifest.csv", MANIFEST.replace("200", "100.0"), "row 3: patient 100 is in test"),
        ("manifest.csv", MANIFEST.replace("b.png", "./a.png"), "row 3: image .* is in test"),
        ("manifest.csv", MANIFEST.replace("200", "1.2E+11"), "a spreadsheet has rounded"),
        ("manifest.csv", MANIFEST.replace("b.png", "d.png"), "d.png is missing"),
        ("manifest.csv", MANIFEST.replace("test", "dev"), "the split 'dev'"),
        ("manifest.csv", MANIFEST.replace("covid", ""), "row 2: the label is empty"),
        ("boxes.csv", "image,x0,y0,x1,y1\na.png,10,10,90,90\n", "must be in fractions"),
        ("boxes.csv", "image,x0,y0,x1,y1\na.png,NaN,0,1,1\n", "row 2: x0 is '', not a number"),
        ("findings.csv", "image,edema\na.png,0.5\n", "row 2: edema is '0.5'"),
        ("findings.csv", "image,edema\na.png,0\na.png,1\n", "row 3: an earlier row"),
    ],
)
def test_invalid_file_raises_with_location(file_name, text, cause, manifest_path):
    manifest_path.with_name(file_name).write_text(text)
    with pytest.raises(CxrError, match=cause):
        read_manifest(manifest_path)


def test_empty_and_uncertain_findings_are_unknown(manifest_path, caplog):
    text = "image,Edema,mass,hernia\na.png,1.0,,-1\nb.png,No,TRUE,NA\nd.png,1,1,1\n"
    manifest_path.with_name("findings.csv").write_text(text)
    findings = [row.findings for row in read_manifest(manifest_path)]
    assert findings == [{"edema": True}, {"edema": False, "mass": True}]
    assert "row 4: 'd.png' is not an image in manifest.csv" in caplog.text


def test_check_labels_against_default_classes(manifest_path):
    classes = read_classes(manifest_path)
    assert classes == list(DEFAULT_CLASSES)
    rows = [ManifestRow(Path(), label, location=label) for label in (NOT_FRONTAL_LABEL, "flu")]
    with pytest.raises(CxrError, match="flu: unknown label 'flu'.* Rename it."):
        check_labels(rows, classes, "Rename it.")
