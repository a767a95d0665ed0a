import csv
import io
from types import SimpleNamespace

import pytest

from cxr_demo.reporting.csv_export import format_csv_header, format_csv_line, format_csv_row
from cxr_demo.reporting.messages import DEMONSTRATION_NOTICE
from cxr_demo.results import Prediction, Result

CLASSES, FINDINGS = ["label", "normal"], ["effusion"]
MAPS = SimpleNamespace(compute_opaque_fractions=lambda: {"right": 0.25, "left": 0})
MODELS = {
    "unet": Prediction({"label": 0.45, "normal": 0.55}, 0.6, MAPS),
    "wnet": Prediction({"label": 0.9, "normal": 0.1}, 0.6, MAPS),
}


def parse_row(result):
    text = format_csv_header(CLASSES, FINDINGS) + format_csv_row(result, CLASSES, FINDINGS)
    (row,) = csv.DictReader(io.StringIO(text.encode().decode("utf-8-sig")))
    return row


def test_columns_keep_their_order():
    row = parse_row(Result("a.png", "ok", models=MODELS, findings={"effusion": 0.03}))
    assert list(row.items()) == [
        ("file", "a.png"),
        ("status", "ok"),
        ("message", ""),
        ("unet_label", "normal"),
        ("unet_inconclusive", "true"),
        ("unet_p_label", "0.4500"),
        ("unet_p_normal", "0.5500"),
        ("wnet_label", "label"),
        ("wnet_inconclusive", "false"),
        ("wnet_p_label", "0.9000"),
        ("wnet_p_normal", "0.1000"),
        ("finding_effusion", "0.0300"),
        ("unet_opaque_right", "0.2500"),
        ("unet_opaque_left", "0.0000"),
        ("wnet_opaque_right", "0.2500"),
        ("wnet_opaque_left", "0.0000"),
    ]


def test_error_row_has_empty_cells():
    row = parse_row(Result('a;"b"\n.png', "error", "Empty."))
    assert list(row.values()) == ['a;"b"\n.png', "error", "Empty.", *[""] * 13]


def test_demonstration_weights_are_marked():
    row = parse_row(Result("a.png", "ok", models=MODELS, is_demonstration=True))
    assert row["message"] == DEMONSTRATION_NOTICE


@pytest.mark.parametrize("cell", ["=1+1", " +1", "-1", "@A1", "\tx"])
def test_formula_is_escaped(cell):
    assert format_csv_line([cell]) == f'"\'{cell}"\r\n'
