import pytest

from cxr_demo.errors import CxrError
from tests.support.datasets import read_fields, write_files


@pytest.mark.parametrize(
    "template",
    [
        "{label}/{name}",
        "images/{label}/{name}",
        "{label}/images/{name}",
        "archive/{label}/{name}",
        "archive/dataset v2/{label}/{name}",
        "archive/train/{label}/p1/{name}",
    ],
)
@pytest.mark.parametrize("labels", [("Clear", "Hazy"), ("Normal", "Hazy")])
def test_class_level_is_detected(template, labels, tmp_path):
    paths = [template.format(label=label, name=f"{label}.png") for label in labels]
    write_files(tmp_path, [*paths, "archive/README.txt", "__MACOSX/x/a.png"])
    assert read_fields(tmp_path, "label") == {f"{label}.png": label.lower() for label in labels}


def test_sibling_wrappers_are_not_classes(tmp_path):
    write_files(tmp_path, ["north/normal/a.png", "north/mass/b.png", "south/COVID-19/c.png"])
    assert read_fields(tmp_path, "label") == {"a.png": "normal", "b.png": "mass", "c.png": "covid"}


def test_single_directory_of_numbered_subdirectories_is_ambiguous(tmp_path):
    write_files(tmp_path, ["mass/p1/a.png", "mass/p2/b.png"])
    with pytest.raises(CxrError, match="may be classes or patients"):
        read_fields(tmp_path, "label")
    fields = read_fields(tmp_path, "label", "patient", label_map={"mass": "mass"}, source="x")
    assert fields == {"a.png": ("mass", "x:p1"), "b.png": ("mass", "x:p2")}


@pytest.mark.parametrize(
    "template", ["{0}/mass/{0}.png", "mass/{0}/{0}.png", "{0}_set/mass/{0}.png"]
)
def test_split_directory_at_any_level(template, tmp_path):
    write_files(tmp_path, [template.format("train"), template.format("test")])
    fields = read_fields(tmp_path, "label", "split")
    assert fields == {"train.png": ("mass", "train"), "test.png": ("mass", "test")}


def test_label_option_reads_flat_directory(tmp_path, caplog):
    write_files(tmp_path, ["a.png"])
    assert read_fields(tmp_path, "label") == {}
    assert "not in a class directory" in caplog.text
    assert read_fields(tmp_path, "label", label="Normal") == {"a.png": "normal"}


@pytest.mark.parametrize(
    "mask_path",
    [
        "masks/a.png",
        "Lung Masks/a_mask.png",
        "masks/normal/p1/a.png",
        "normal/masks/a.png",
        "normal/p1/a_mask.png",
    ],
)
def test_mask_is_matched(mask_path, tmp_path):
    write_files(tmp_path, ["normal/p1/a.jpg", "covid/b.jpg", mask_path])
    assert read_fields(tmp_path, "lung_mask") == {"a.jpg": tmp_path / mask_path, "b.jpg": None}


def test_ambiguous_mask_is_reported(tmp_path, caplog):
    write_files(tmp_path, ["normal/a.jpg", "covid/a.png", "masks/a.png"])
    assert read_fields(tmp_path, "lung_mask") == {"a.jpg": None, "a.png": None}
    assert "2 images have its name" in caplog.text
