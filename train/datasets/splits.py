"""Assign splits by patient, so that no patient and no duplicate image is in two splits."""

import hashlib
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from operator import attrgetter

from scipy.cluster.hierarchy import DisjointSet

from .manifest import SPLITS, ManifestRow

logger = logging.getLogger(__name__)

DEFAULT_FRACTIONS = {"train": 0.7, "val": 0.15, "test": 0.15}


@dataclass
class _PatientGroup:
    """Rows that must share a split."""

    row_indices: list[int]
    labels: set[str]
    hash_value: float
    allowed_splits: list[str]
    split: str
    is_new: bool


def split_by_patient(
    rows: Sequence[ManifestRow], seed: int, fractions: Mapping[str, float] = DEFAULT_FRACTIONS
) -> list[ManifestRow]:
    """Return `rows` with new splits, stratified by (source, label) to match `fractions` closely.

    Adding a row can move other rows. `assign_stable_splits` avoids that, with looser proportions.
    """
    rows_by_patient = defaultdict(list)
    for row in rows:
        rows_by_patient[row.patient].append(row)
    image_counts: Counter[tuple[str, str, str]] = Counter()
    splits = {}
    for patient in sorted(rows_by_patient, key=lambda patient: _hash_patient(patient, seed)):
        first_row = rows_by_patient[patient][0]
        fill_ratios = {
            split: image_counts[first_row.source, first_row.label, split] / fraction
            for split, fraction in fractions.items()
        }
        splits[patient] = split = min(fill_ratios, key=fill_ratios.__getitem__)
        image_counts.update((row.source, row.label, split) for row in rows_by_patient[patient])
    return [replace(row, split=splits[row.patient]) for row in rows]


def assign_stable_splits(
    rows: Sequence[ManifestRow],
    seed: int,
    previous_splits: Sequence[str] | None = None,
    duplicate_pairs: Iterable[tuple[int, int]] = (),
) -> list[ManifestRow]:
    """Return `rows` with splits that do not change when rows are added.

    A patient's split is the first of: the one that its rows give, its previous one, and the one
    that the hash of its identifier selects. Among conflicting splits the last in `SPLITS` wins, so
    a conflict never moves an image into training.

    Args:
        rows: Rows whose `patient` has the form "dataset:id". `split` may be empty.
        seed: Salts the hash.
        previous_splits: Each row's split in an earlier import, or "".
        duplicate_pairs: Index pairs of rows that show the same image.
    """
    previous_splits = previous_splits or [""] * len(rows)
    allowed_splits = _get_allowed_splits(rows)
    groups = []
    for indices in _group_rows(rows, duplicate_pairs):
        # Fixed splits outrank open ones, and the narrowest choice outranks wider ones.
        allowed = max(
            (allowed_splits[index] for index in indices),
            key=lambda splits: (-len(splits), SPLITS.index(splits[0])),
        )
        hash_value = _hash_patient(min(_get_patient_id(rows[index]) for index in indices), seed)
        previous = {previous_splits[index] for index in indices}.intersection(allowed)
        split = max(previous, key=SPLITS.index) if previous else _select_split(hash_value, allowed)
        labels = {rows[index].label for index in indices}
        groups.append(_PatientGroup(indices, labels, hash_value, allowed, split, not previous))
    _fill_empty_splits(groups)

    splits = {index: group.split for group in groups for index in group.row_indices}
    for index, row in enumerate(rows):
        if row.split and splits[index] not in allowed_splits[index]:
            logger.warning(
                f"{row.location}: moved from {row.split} to {splits[index]}, "
                "which has the same patient or image."
            )
        elif previous_splits[index] not in ("", splits[index]):
            logger.warning(
                f"{row.location}: now in {splits[index]}, and in {previous_splits[index]} before."
            )
    return [replace(row, split=splits[index]) for index, row in enumerate(rows)]


def _get_patient_id(row: ManifestRow) -> str:
    """Return the identifier without its dataset name, which changes if a directory is renamed."""
    return row.patient.split(":", 1)[-1]


def _hash_patient(patient: str, seed: int) -> float:
    """Return a reproducible value that is uniform in [0, 1)."""
    digest = hashlib.sha256(f"{seed}{patient}".encode(errors="replace")).digest()
    return int.from_bytes(digest[:6]) / 2**48


def _select_split(hash_value: float, allowed_splits: Sequence[str]) -> str:
    bounds = list(accumulate(DEFAULT_FRACTIONS.get(split, 1) for split in allowed_splits))
    return allowed_splits[sum(hash_value * bounds[-1] >= bound for bound in bounds)]


def _get_allowed_splits(rows: Sequence[ManifestRow]) -> list[list[str]]:
    """Return the splits that each row may have, in the order of `SPLITS`."""
    given_splits = {row.split for row in rows}
    get_stratum = attrgetter("source", "label", "severity")
    strata_with_test = {get_stratum(row) for row in rows if row.split == "test"}

    def get_row_splits(row: ManifestRow) -> list[str]:
        if given_splits == {"train"} or not (row.split or get_stratum(row) in strata_with_test):
            return list(DEFAULT_FRACTIONS)
        # Calibration needs `val`, so a dataset with only train and test gives up some of train.
        if not row.split or (row.split == "train" and "val" not in given_splits):
            return ["train", "val"]
        return [row.split]

    return [get_row_splits(row) for row in rows]


def _group_rows(
    rows: Sequence[ManifestRow], duplicate_pairs: Iterable[tuple[int, int]]
) -> list[list[int]]:
    """Return the indices of rows that are connected by a patient or a duplicate image."""
    components = DisjointSet(range(len(rows)))
    first_indices: dict[tuple[str, ...], int] = {}
    for index, row in enumerate(rows):
        keys = [("patient", row.patient), ("source", row.source, _get_patient_id(row))]
        if not row.split:
            # Equal identifiers in two datasets may be one person, and one split for both is safe.
            keys.append(("identifier", _get_patient_id(row)))
        for key in keys:
            components.merge(first_indices.setdefault(key, index), index)
    for first_index, second_index in duplicate_pairs:
        components.merge(first_index, second_index)
    return [sorted(indices) for indices in components.subsets()]


def _fill_empty_splits(groups: Sequence[_PatientGroup]) -> None:
    """Move one group into each split where a class has none, as hashing can leave a small class.

    A group from an earlier import can move only from train to val.
    """
    counts = Counter((label, group.split) for group in groups for label in group.labels)
    for label in sorted({label for label, _ in counts}):
        for rank, split in enumerate(DEFAULT_FRACTIONS):
            if counts[label, split]:
                continue
            # A group may not leave an earlier split, such as train, without one of its classes.
            candidates = [
                group
                for group in groups
                if label in group.labels
                and split in group.allowed_splits
                and (group.is_new or (group.split, split) == ("train", "val"))
                and (
                    SPLITS.index(group.split) > rank
                    or all(counts[name, group.split] > 1 for name in group.labels)
                )
            ]
            if not candidates:
                continue
            group = min(
                candidates,
                key=lambda g: (not g.is_new, SPLITS.index(g.split), -g.hash_value, g.row_indices),
            )
            counts.subtract((name, group.split) for name in group.labels)
            counts.update((name, split) for name in group.labels)
            group.split = split
