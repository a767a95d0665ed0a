from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from train.datasets.manifest import ManifestRow
from train.datasets.splits import assign_stable_splits, split_by_patient


def make_rows(patient_ids, label="a", split="", source="site"):
    return [
        ManifestRow(Path(f"{index}.png"), label, split, source, f"{source}:{patient_id}")
        for index, patient_id in enumerate(patient_ids)
    ]


def get_splits(rows, seed=0, **options):
    return [row.split for row in assign_stable_splits(rows, seed, **options)]


def test_split_by_patient_matches_fractions_in_each_class():
    rows = make_rows([index // 2 for index in range(400)]) + make_rows(range(500, 600), "b")
    rows = split_by_patient(rows, 0, {"train": 0.8, "val": 0.2})
    assert Counter((row.label, row.split) for row in rows) == {
        ("a", "train"): 320,
        ("a", "val"): 80,
        ("b", "train"): 80,
        ("b", "val"): 20,
    }
    assert len({(row.patient, row.split) for row in rows}) == 300


def test_hashed_splits_approach_fractions_and_depend_only_on_patient_and_seed():
    rows = make_rows(range(2000))
    splits = get_splits(rows)
    assert Counter(splits) == pytest.approx({"train": 1400, "val": 300, "test": 300}, abs=45)
    assert get_splits(rows[::-20]) == splits[::-20]
    assert get_splits(rows[:100], seed=1) != splits[:100]


@given(st.integers(3, 12), st.integers(1, 8), st.integers(0, 1000))
def test_small_class_fills_every_split_and_keeps_it_when_rows_are_added(size, added_count, seed):
    rows = make_rows(range(size + added_count))
    splits = get_splits(rows[:size], seed)
    assert set(splits) == {"train", "val", "test"}
    assert get_splits(rows, seed, previous_splits=splits + [""] * added_count)[:size] == splits


@pytest.mark.parametrize("seed", range(20))
def test_class_with_two_patients_has_train_and_val(seed):
    splits = get_splits(make_rows(range(2)) + make_rows(range(10, 30), "b"), seed)
    assert sorted(splits[:2]) == ["train", "val"]


def test_previous_test_image_never_fills_train():
    assert get_splits(make_rows(range(2)), previous_splits=["test"] * 2) == ["test"] * 2


def test_given_splits_are_preserved_and_val_comes_from_train():
    rows = make_rows(range(40), split="train") + make_rows(range(40, 60), split="test")
    splits = get_splits(rows)
    assert set(splits[:40]) == {"train", "val"}
    assert set(splits[40:]) == {"test"}
    rows += make_rows([60], split="val")
    assert get_splits(rows) == [row.split for row in rows]


def test_conflict_resolves_away_from_training(caplog):
    rows = make_rows([1, 2, 3], split="train") + make_rows([1], split="test")
    rows += make_rows([7], split="external", source="other") + make_rows([8], split="val")
    splits = get_splits(rows, duplicate_pairs=[(1, 4)])
    assert splits == ["test", "external", "train", "test", "external", "val"]
    assert "moved from train to external" in caplog.text


def test_equal_identifiers_in_two_datasets_share_a_split_unless_given():
    rows = make_rows(range(3)) + make_rows(range(30), "b", source="other")
    for seed in range(5):
        splits = get_splits(rows, seed)
        assert splits[:3] == splits[3:6]
    rows[3:] = [replace(row, split="external") for row in rows[3:]]
    assert "external" not in get_splits(rows)[:3]
