from pathlib import Path

import numpy as np
import pytest

from train.datasets.manifest import ManifestRow
from train.datasets.samplers import (
    WeightedBatchSampler,
    compute_sampling_weights,
    compute_source_priors,
)


def make_rows(source, patients):
    return [ManifestRow(Path(), "normal", source=source, patient=f"{source}{p}") for p in patients]


def test_cell_weight_is_the_capped_square_root_of_its_size_times_the_source_weight():
    rows = make_rows("a", range(4)) + make_rows("b", range(400))
    assert compute_sampling_weights(rows, {}, 400)[:4].sum() == pytest.approx(2 / 22)
    assert compute_sampling_weights(rows, {"a": 3}, 100)[:4].sum() == pytest.approx(6 / 16)


def test_patient_weight_is_the_square_root_of_their_image_count():
    weights = compute_sampling_weights(make_rows("a", [0, 1, 1, 1, 1]), {}, 100)
    assert weights[0] == pytest.approx(1 / 3)


def test_source_priors_follow_the_sampling_weights():
    priors = compute_source_priors(["a", "b", "a"], np.array([[0.1, 0], [0, 0.6], [0, 0.3]]))
    np.testing.assert_allclose(priors, [[0.25, 0.75], [0, 1], [0.25, 0.75]], atol=1e-6)


def test_batch_depends_only_on_the_seed_and_the_step():
    def sample_batches(steps, seed):
        return list(WeightedBatchSampler(np.full(50, 0.02), 4, steps, [seed]))

    assert sample_batches(range(3, 6), 0) == sample_batches(range(6), 0)[3:]
    assert sample_batches(range(3), 0) != sample_batches(range(3), 1)
