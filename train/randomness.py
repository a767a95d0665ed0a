"""Seeding, and random tensors that broadcast over a (B, C, H, W) batch."""

import random

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F


def seed_everything(*entropy: int) -> None:
    """Seed Python's, NumPy's and PyTorch's global generators from non-negative integers."""
    seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def sample_uniform(count: int, low: float, high: float) -> Tensor:
    """Return (count, 1, 1, 1) values, uniform in [low, high)."""
    return torch.empty(count, 1, 1, 1).uniform_(low, high)


def sample_bernoulli(count: int, probability: float) -> Tensor:
    """Return (count, 1, 1, 1) floats that are 1 with `probability`, and otherwise 0."""
    return (sample_uniform(count, 0, 1) < probability).float()


def sample_smooth_noise(count: int, grid_size: int, size: int) -> Tensor:
    """Return (count, 1, size, size) Gaussian noise, upsampled from `grid_size` cells per axis."""
    return F.interpolate(torch.randn(count, 1, grid_size, grid_size), size=size, mode="bicubic")
