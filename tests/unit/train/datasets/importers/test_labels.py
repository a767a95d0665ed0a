import pytest

from cxr_demo.errors import CxrError
from train.datasets.importers.labels import (
    convert_pixel_box,
    infer_splits,
    map_label,
    parse_age_group,
)


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        *((label, "a|b") for label in ("a|b", "B | a", "b;a", "b, a", "b+a", "a|b|a")),
        ("COVID-19", "covid"),
        ("covid+", "covid+"),
        ("1.0", "1"),
        ("Ｎormal.", "normal"),
        ("Tuberculosis", "other"),
        ("tuberculosis|other", "other"),
        ("lateral", ""),
    ],
)
def test_map_label(label, expected):
    assert map_label(label, {"TUBERCULOSIS": "Other", "lateral": ""}) == expected


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["testing"], {"testing": "test"}),
        (["test_set", "contest"], {"test_set": "test"}),
        (["chest_test"], {}),
        (
            ["chest_test", "chest_train", "train_val"],
            {"chest_test": "test", "chest_train": "train"},
        ),
    ],
)
def test_infer_splits(names, expected):
    assert infer_splits(names) == expected


def test_parse_age_group():
    ages = ("17,5", "18", "045Y", "50+", "30 months", "unknown")
    assert list(map(parse_age_group, ages)) == ["child", "adult", "adult", "adult", "child", ""]


def test_convert_pixel_box_clips_and_rejects_empty_box():
    assert convert_pixel_box((-10, 50, 60, 60), 100, "") == (0, 0.5, 0.5, 1)
    with pytest.raises(CxrError, match="row 2: .* no area"):
        convert_pixel_box((200, 0, 10, 10), 100, "row 2")
