"""Convert logits to calibrated probabilities."""

import numpy as np

from cxr_demo.models.config import ModelConfig


def compute_softmax(logits: np.ndarray) -> np.ndarray:
    """Return the float64 softmax over the last axis. Importing SciPy for it would slow start-up."""
    odds = np.exp(logits - logits.max(-1, keepdims=True), dtype=np.float64)
    return odds / odds.sum(-1, keepdims=True)


def compute_sigmoid(logits: np.ndarray) -> np.ndarray:
    """Return the logistic function of `logits`, without overflow."""
    return (1 + np.tanh(logits / 2)) / 2


def compute_class_probabilities(logits: np.ndarray, config: ModelConfig) -> np.ndarray:
    """Apply the offsets and temperature scaling to (..., class_count) `logits`."""
    return compute_softmax((logits + config.offset_vector) / config.temperature)


def compute_finding_probabilities(
    finding_logits: np.ndarray | None, config: ModelConfig
) -> dict[str, float]:
    """Apply Platt scaling to (finding_count,) `finding_logits`, and return the served findings."""
    if finding_logits is None:
        return {}
    logits = dict(zip(config.finding_names, finding_logits, strict=True))
    return {
        name: float(compute_sigmoid(calibration.scale * logits[name] + calibration.bias))
        for name, calibration in config.served_findings.items()
    }
