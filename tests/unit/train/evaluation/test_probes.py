from collections import Counter

from tests.support.evaluation import make_row
from train.evaluation.probes import select_probe_indices


def test_probe_sample_is_bounded_and_balanced_over_cohorts():
    rows = [make_row("normal", "large") for _ in range(790)]
    rows += [make_row("covid", "small") for _ in range(10)]
    sources = Counter(rows[index].source for index in select_probe_indices(rows, None))
    assert sources == {"large": 5, "small": 5}
    assert len(select_probe_indices(rows * 20, None)) == 160
    assert select_probe_indices(rows, 0) == set()
