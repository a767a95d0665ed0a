import openpyxl
import pytest

from cxr_demo.errors import CxrError
from train.datasets.csv_reader import Record, read_records

TABLE = "image,label,note\na.png,normal,\nb.png,covid,x\nc.png,covid,y\n"
EXPECTED_CELLS = [
    {"image": "a.png", "label": "normal", "note": ""},
    {"image": "b.png", "label": "covid", "note": "x"},
    {"image": "c.png", "label": "covid", "note": "y"},
]


def read_cells(path):
    return [record.cells for record in read_records(path, ("image", "label"))]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        TABLE.replace(",", ";"),
        TABLE.replace(",", "\t"),
        TABLE.replace(",", " , "),
        TABLE.replace("image,label", "Image, LABEL "),
        "Exported 2026\n\n" + TABLE.replace("\n", "\n,,\n"),
        TABLE.replace("normal,", "normal\0,N/A"),
        TABLE.replace("normal,", "normal,#REF!"),
        TABLE.replace("c.png", "\ufeffimage,label,note\nc.png"),
    ],
)
def test_spreadsheet_variants_give_equal_cells(text, tmp_path):
    (tmp_path / "table.csv").write_bytes(text.encode())
    assert read_cells(tmp_path / "table.csv") == EXPECTED_CELLS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TABLE.encode("utf-16"), "CSV UTF-8"),
        (b"name,kind\n", "no header row with the columns image, label"),
        (TABLE.replace(",x", ",x,z").encode(), "row 3: 4 cells exceed"),
        (TABLE.replace("note", "Label").encode(), "two columns are named 'label'"),
        (TABLE.replace(",x", ',"x').encode(), "row 3: a quote is not closed"),
        (TABLE.replace(",x", ',"x').replace(",y", ',y"').encode(), "row 3: a quote is not closed"),
    ],
)
def test_malformed_table_raises_with_cause(content, cause, tmp_path):
    (tmp_path / "table.csv").write_bytes(content)
    with pytest.raises(CxrError, match=cause):
        read_cells(tmp_path / "table.csv")


def test_quoted_multiline_cell_is_one_cell(tmp_path):
    (tmp_path / "table.csv").write_text(TABLE.replace(",x", ',"Cough.\nFever, chills, 38.5"'))
    notes = [cells["note"] for cells in read_cells(tmp_path / "table.csv")]
    assert notes == ["", "Cough.\nFever, chills, 38.5", "y"]


def test_xlsx_equals_csv_with_cover_sheet_and_merged_cells(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["About this study"])
    sheet = workbook.create_sheet("labels")
    for line in ["Exported 2026", *TABLE.splitlines()]:
        sheet.append(line.split(","))
    sheet.merge_cells("B4:B5")
    workbook.save(tmp_path / "table.xlsx")
    assert read_cells(tmp_path / "table.xlsx") == EXPECTED_CELLS

    workbook.copy_worksheet(sheet)
    workbook.save(tmp_path / "table.xlsx")
    with pytest.raises(CxrError, match="each of the sheets labels, labels Copy"):
        read_cells(tmp_path / "table.xlsx")


def test_invalid_xlsx_raises(tmp_path):
    (tmp_path / "table.xlsx").write_text(TABLE)
    with pytest.raises(CxrError, match="not a readable XLSX workbook"):
        read_cells(tmp_path / "table.xlsx")


def test_parse_number_accepts_decimal_comma_and_rejects_infinity():
    record = Record("row 2", {"x": "0,25", "y": "inf"})
    assert record.parse_number("x") == 0.25
    with pytest.raises(CxrError, match="row 2: y is 'inf', not a number"):
        record.parse_number("y")
