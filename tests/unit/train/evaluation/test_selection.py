from types import SimpleNamespace

import pytest

from cxr_demo.errors import CxrError
from cxr_demo.models.config import TrainingRecord
from tests.support.evaluation import CLASSES, make_row
from train.evaluation.selection import apply_label_map, select_splits

ROWS = [
    make_row("covid", source, split)
    for source in ("cohen", "hannover")
    for split in ("train", "val", "test")
]


def select_sources(rows, classes=CLASSES, unet_record=None, **fields):
    record = TrainingRecord(**fields)
    configs = {
        "unet": SimpleNamespace(classes=classes, training=unet_record or record),
        "wnet": SimpleNamespace(classes=classes, training=record),
    }
    rows_by_split = select_splits(rows, configs, [])
    return {name: [row.source for row in items] for name, items in rows_by_split.items()}


def test_leave_out_run_is_never_scored_on_test():
    assert select_sources(ROWS) == {"test": ["cohen", "hannover"]}
    expected = {"val": ["cohen"], "left_out": ["hannover", "hannover"]}
    assert select_sources(ROWS, left_out_sources=["hannover"]) == expected


@pytest.mark.parametrize(
    "fields",
    [
        {"inherited_image_counts": {"hannover": 9}},
        {"unet_record": TrainingRecord(image_counts={"hannover": 9})},
    ],
)
def test_source_that_any_weights_saw_is_not_left_out(fields, caplog):
    actual = select_sources(ROWS, left_out_sources=["hannover"], **fields)
    assert actual == {"val": ["cohen", "hannover"]}
    assert "'hannover' is not scored as left out" in caplog.text


def test_only_demonstration_weights_accept_a_class_that_they_lack():
    rows, classes = [*ROWS, make_row("other", "nih")], ["covid", "pneumonia", "normal"]
    with pytest.raises(CxrError, match="unknown label 'other'.*--label-map"):
        select_sources(rows, classes)
    assert "nih" in select_sources(rows, classes, is_demonstration=True)["test"]


def test_demonstration_weights_are_not_scored_on_a_source_that_they_resplit():
    record = {"is_demonstration": True, "image_counts": {"cohen": 157}}
    assert select_sources(ROWS, **record) == {"test": ["hannover"]}
    assert select_sources([make_row("covid", "cohen")], **record) == {"test": ["cohen"]}


def test_label_map_renames_skips_and_retains_the_finding():
    rows = [make_row(label) for label in ("tuberculosis", "unsure", "normal")]
    mapped_rows = apply_label_map(rows, {"tuberculosis": "other", "unsure": ""})
    actual = [(row.label, row.findings) for row in mapped_rows]
    assert actual == [("other", {"tuberculosis": True}), ("normal", {})]
