"""Confidence intervals from a percentile bootstrap over patients."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from cxr_demo.models.intervals import compute_wilson_interval
from cxr_demo.models.metrics import Estimate

RESAMPLE_COUNT = 1000
_MAX_CHUNK_ELEMENTS = 2_000_000  # bounds the memory of a (resamples, images) array


class PatientBootstrap:
    """Resamples the patients of N >= 1 images, with a fixed seed.

    The `resample_*` methods take arrays of shape (N,), and return one of shape
    (1 + RESAMPLE_COUNT,): the observed statistic, then its resamples, with NaN where it is
    undefined. Every call uses the same resamples, so two results are paired.
    """

    def __init__(self, patients: Sequence[str]) -> None:
        unique_patients, self._patient_indices = np.unique(patients, return_inverse=True)
        chunk_count = 1 + RESAMPLE_COUNT * len(patients) // _MAX_CHUNK_ELEMENTS
        weights = _sample_patient_weights(len(unique_patients))
        self._weight_chunks = np.array_split(weights, min(chunk_count, RESAMPLE_COUNT))

    def resample_ratio(self, numerators: ArrayLike, denominators: ArrayLike = 1) -> np.ndarray:
        """Resample sum(numerators) / sum(denominators); by default, the mean."""
        columns = np.broadcast_arrays(np.asarray(numerators, float), denominators)
        totals = np.stack([np.bincount(self._patient_indices, column) for column in columns], 1)
        sums = np.concatenate([weights @ totals for weights in self._weight_chunks])
        with np.errstate(invalid="ignore"):
            return sums[:, 0] / sums[:, 1]

    def resample_auc(self, is_positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Resample the area under the ROC curve, as a weighted Mann-Whitney statistic."""
        order = np.argsort(scores)
        tie_starts = np.unique(scores[order], return_index=True)[1]
        areas = []
        for chunk in self._weight_chunks:
            weights = chunk[:, self._patient_indices[order]].astype(np.float32)
            positives = np.add.reduceat(weights * is_positive[order], tie_starts, axis=1)
            negatives = np.add.reduceat(weights, tie_starts, axis=1) - positives
            ordered_pairs = (positives * (negatives.cumsum(1) - negatives / 2)).sum(1, dtype=float)
            with np.errstate(invalid="ignore"):
                areas.append(ordered_pairs / positives.sum(1) / negatives.sum(1))
        return np.concatenate(areas)

    def estimate_rate(self, is_event: ArrayLike, is_eligible: ArrayLike = True) -> Estimate | None:
        """Estimate the proportion of eligible images with the event. None if none is eligible."""
        is_eligible = np.broadcast_to(is_eligible, self._patient_indices.shape)
        is_event = np.logical_and(is_event, is_eligible)
        if not is_eligible.any():
            return None
        estimate = summarize_resamples(
            self.resample_ratio(is_event, is_eligible), is_eligible.sum()
        )
        estimate.count = int(is_event.sum())
        return self._widen(estimate, is_eligible)

    def estimate_f1(self, is_positive: np.ndarray, is_predicted: np.ndarray) -> Estimate | None:
        """Estimate the F1 score. None if no image is positive or predicted positive."""
        if not (is_involved := is_positive | is_predicted).any():
            return None
        true_positives = is_positive & is_predicted
        resamples = self.resample_ratio(2.0 * true_positives, 1.0 * is_positive + is_predicted)
        sample_count = max(is_positive.sum(), is_predicted.sum())
        return self._widen(summarize_resamples(resamples, sample_count), is_involved)

    def estimate_auc(self, is_positive: np.ndarray, scores: np.ndarray) -> Estimate | None:
        """Estimate the area under the ROC curve. None unless both classes occur."""
        is_minority = min(is_positive, ~is_positive, key=np.sum)
        if not is_minority.any():
            return None
        resamples = self.resample_auc(is_positive, scores)
        return self._widen(summarize_resamples(resamples, is_minority.sum()), is_minority)

    def estimate_difference(self, differences: np.ndarray, is_counted: np.ndarray) -> Estimate:
        """Summarize the difference of two `resample_*` results over the images in `is_counted`.

        If every resample gives the same difference, the interval is widened on both sides by
        Wilson's upper bound for an event that no patient had.
        """
        estimate = summarize_resamples(differences, is_counted.sum())
        if estimate.low == estimate.high:
            _, margin = compute_wilson_interval(0, self._count_patients(is_counted))
            estimate.low = round(max(-1, estimate.value - margin), 4)
            estimate.high = round(min(1, estimate.value + margin), 4)
        return estimate

    def _widen(self, estimate: Estimate, is_counted: np.ndarray) -> Estimate:
        if estimate.low == estimate.high:
            patient_count = self._count_patients(is_counted)
            estimate.low, estimate.high = compute_wilson_interval(estimate.value, patient_count)
        return estimate

    def _count_patients(self, is_counted: np.ndarray) -> int:
        return len(np.unique(self._patient_indices[is_counted]))


def summarize_resamples(resamples: np.ndarray, sample_count: int) -> Estimate:
    """Return the observed value, at index 0, with the 2.5th and 97.5th percentiles."""
    statistics = (resamples[0], *np.nanpercentile(resamples, [2.5, 97.5]))
    value, low, high = (round(float(statistic), 4) for statistic in statistics)
    return Estimate(value=value, low=low, high=high, sample_count=int(sample_count))


@lru_cache(maxsize=32)
def _sample_patient_weights(patient_count: int) -> np.ndarray:
    """Return (1 + RESAMPLE_COUNT, patient_count) uint8 multiplicities. Row 0 is all ones."""
    rng = np.random.default_rng(0)
    weights = np.ones((1 + RESAMPLE_COUNT, patient_count), np.uint8)
    for row in weights[1:]:
        row[:] = np.bincount(rng.integers(patient_count, size=patient_count), None, patient_count)
    return weights
