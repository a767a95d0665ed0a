"""The Wilson score interval, used wherever a bootstrap interval has no width."""

import math

_NORMAL_QUANTILE = 1.959964  # of a two-sided 95% interval


def compute_wilson_interval(proportion: float, trial_count: int) -> tuple[float, float]:
    """Return the 95% (low, high) bounds of `proportion` in 0..1, rounded to four decimals."""
    correction = _NORMAL_QUANTILE**2 / trial_count
    center = proportion + correction / 2
    radius = math.sqrt(correction * proportion * (1 - proportion) + correction**2 / 4)
    low, high = (center - radius) / (1 + correction), (center + radius) / (1 + correction)
    return round(max(0.0, low), 4), round(high, 4)
