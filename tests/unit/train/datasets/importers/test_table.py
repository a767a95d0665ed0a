import pytest

from cxr_demo.errors import CxrError
from tests.support.datasets import read_fields, write_files


@pytest.fixture
def read_text_table(tmp_path):
    def read_table_fields(text, *field_names, **options):
        write_files(tmp_path, {"clinic/table.csv": text})
        return list(read_fields(tmp_path / "clinic/table.csv", *field_names, **options).values())

    return read_table_fields


def format_table(header, cells):
    return f"File Name,Class,{header}\n" + "".join(f"{i}.png,a,{c}\n" for i, c in enumerate(cells))


@pytest.mark.parametrize("header", ["subject_id", "MRN", "Patient No", "Patient No.", "PatientID"])
def test_patient_column_is_recognized_and_reported(header, read_text_table, capsys):
    text = format_table(f"{header},Comment", ["1000", "1000.0", "01000", "1 000", "101"])
    assert read_text_table(text, "patient") == ["clinic:1000"] * 4 + ["clinic:101"]
    assert f"label='Class', patient={header!r}; ignored: 'Comment'" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("header", "cells"),
    [("Case", "1123"), ("ID", "1123"), ("Name", "aabc"), ("Kod", ["P1", "P1", "P2", "P3"])],
)
def test_possible_patient_column_raises_until_resolved(header, cells, read_text_table):
    text = format_table(header, cells)
    with pytest.raises(CxrError, match=f'--column "patient={header}"'):
        read_text_table(text, "patient")
    assert len(set(read_text_table(text, "patient", columns={"patient": header}))) == 3
    assert len(set(read_text_table(text, "patient", columns={"patient": ""}))) == 4


@pytest.mark.parametrize(
    ("header", "cells"),
    [("ID", "1234"), ("Patient Sex", "MMFF"), ("Width", ["1024", "1024", "2048", "512"])],
)
def test_other_columns_are_ignored(header, cells, read_text_table):
    assert len(set(read_text_table(format_table(header, cells), "patient"))) == 4


@pytest.mark.parametrize(
    ("header", "columns", "cause"),
    [
        ("MRN,subject_id", {}, "'MRN' and 'subject_id' both mean patient"),
        ("MRN", {"patient": "NHS"}, "no column 'nhs'"),
        ("MRN", {"pateint": "MRN"}, "the role 'pateint'"),
        ("split", {}, "row 2: the split '1'"),
    ],
)
def test_invalid_columns_raise(header, columns, cause, read_text_table):
    with pytest.raises(CxrError, match=cause):
        read_text_table(format_table(header, "12"), "label", columns=columns)


def test_patient_spans_sites_by_default(read_text_table):
    text = format_table("patient,site", ["7,North", "7,South"])
    assert read_text_table(text, "source", "patient") == [
        ("north", "clinic:7"),
        ("south", "clinic:7"),
    ]
    assert read_text_table(text, "patient", patient_ids_per_source=True) == ["north:7", "south:7"]


def test_optional_columns_and_empty_cells(read_text_table, caplog):
    text = "image,label,patient,view,age,severity,split\n"
    text += "a.png,x,,pa,4,Mild,Validation\nb.png,NA,2,,,,\n"
    fields = ("patient", "view", "age_group", "severity", "split")
    assert read_text_table(text, *fields) == [("clinic:a.png", "PA", "child", "mild", "val")]
    assert "row 2: the patient is empty" in caplog.text
    assert "row 3: skipped, because the label is empty" in caplog.text


def test_image_root_resolves_paths_names_and_stems(read_text_table, tmp_path):
    root = tmp_path / "archive"
    names = ["2020/a.png", "2021/b.png", "2021/c.dcm"]
    write_files(root, names)
    text = "image,label\n2020\\a.png,x\nb.png,x\nC,x\n"
    assert read_text_table(text, "image", image_root=root) == [root / name for name in names]
    write_files(root, ["2020/c.png"])
    with pytest.raises(CxrError, match="row 4: 'C' matches both"):
        read_text_table(text, "image", image_root=root)


def test_binary_finding_columns_derive_label(read_text_table):
    text = "image,Pleural Effusion,Edema\na.png,1,\nb.png,0,0.0\nc.png,0,-1\n"
    options = {"finding_columns": ("Pleural Effusion", "edema")}
    assert read_text_table(text, "label", "findings", **options) == [
        ("other", {"pleural_effusion": True}),
        ("normal", {"pleural_effusion": False, "edema": False}),
    ]
    with pytest.raises(CxrError, match="row 4: edema is 'maybe'"):
        read_text_table(text.replace("-1", "maybe"), "label", **options)


def test_finding_list_column_keeps_label_column(read_text_table):
    text = "image,label,tags\na.png,x,Mass|Edema\nb.png,y,No Finding\nc.png,y,\n"
    assert read_text_table(text, "label", "findings", finding_columns=("tags",)) == [
        ("x", {"edema": True, "mass": True}),
        ("y", {"edema": False, "mass": False}),
        ("y", {}),
    ]
