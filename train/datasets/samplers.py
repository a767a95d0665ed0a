"""Sampling weights, source priors for logit adjustment, and a resumable batch sampler."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from torch.utils.data import Sampler

from cxr_demo.errors import CxrError

from .manifest import ManifestRow


class SampleKey(NamedTuple):
    """A dataset index with the seed of that sample's random choices."""

    sample_index: int
    seed: int


class WeightedBatchSampler(Sampler[list[SampleKey]]):
    """Samples with replacement. A batch depends only on `seed` and its step, so resume is exact.

    Args:
        weights: Each dataset index's probability.
        batch_size: The number of keys per step.
        steps: The steps to yield a batch for.
        seed: Non-negative integers that identify the run and the process.
    """

    def __init__(
        self, weights: np.ndarray, batch_size: int, steps: range, seed: Sequence[int]
    ) -> None:
        self.weights, self.batch_size, self.steps, self.seed = weights, batch_size, steps, seed

    def __iter__(self) -> Iterator[list[SampleKey]]:
        for step in self.steps:
            generator = np.random.default_rng([*self.seed, step])
            indices = generator.choice(len(self.weights), self.batch_size, p=self.weights)
            yield [SampleKey(int(index), int(generator.integers(2**32))) for index in indices]

    def __len__(self) -> int:
        return len(self.steps)


def compute_sampling_weights(
    rows: Sequence[ManifestRow], source_weights: Mapping[str, float], max_cell_size: int
) -> np.ndarray:
    """Return each row's probability.

    A (source, label) cell's total is proportional to its source's weight and to the square root
    of its size, capped at `max_cell_size`. Within a cell, a patient's total is proportional to
    the square root of their image count.
    """
    patient_image_counts = Counter(row.patient for row in rows)
    weights = np.array([patient_image_counts[row.patient] ** -0.5 for row in rows])
    cells = defaultdict(list)
    for index, row in enumerate(rows):
        cells[row.source, row.label].append(index)
    for (source, _), indices in cells.items():
        cell_weight = source_weights.get(source, 1.0) * min(len(indices), max_cell_size) ** 0.5
        weights[indices] *= cell_weight / weights[indices].sum()
    if not weights.any():
        raise CxrError("--source-weight gives every `train` image the weight 0.")
    return weights / weights.sum()


def compute_source_priors(sources: Sequence[str], label_weights: np.ndarray) -> np.ndarray:
    """Return p(label | source) for each row, as sampled.

    Args:
        sources: Each row's source.
        label_weights: (row_count, class_count), the probability of sampling each row as each class.
    """
    _, source_indices = np.unique(sources, return_inverse=True)
    totals = np.zeros((source_indices.max() + 1, label_weights.shape[1]))
    np.add.at(totals, source_indices, label_weights)
    return (totals / (totals.sum(1, keepdims=True) + 1e-12))[source_indices]
