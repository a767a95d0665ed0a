"""Burned-in text and arrows, so that neither identifies a hospital or a disease."""

import cmath
import random
import string

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from ..randomness import sample_bernoulli

_ARROW_PROBABILITY = 0.3
_WHITE_PROBABILITY = 0.8


def render_random_text(size: int) -> Tensor:
    """Return a uint8 (1, size, size) mask of text, mostly near the top and bottom, and arrows."""
    mask = Image.new("L", (size, size))
    draw = ImageDraw.Draw(mask)
    for _ in range(random.randint(1, 4)):
        position = (random.uniform(-0.05, 0.9) * size, random.betavariate(0.4, 0.4) * 0.95 * size)
        font = ImageFont.load_default(random.uniform(0.025, 0.065) * size)
        draw.text(position, generate_random_words(random.randint(1, 18)), 255, font)
    while random.random() < _ARROW_PROBABILITY:
        tip = complex(random.uniform(0.15, 0.85), random.uniform(0.2, 0.8)) * size
        shaft = cmath.rect(random.uniform(0.05, 0.15) * size, random.uniform(0, cmath.tau))
        width = random.randint(1, max(1, size // 70))
        for end in (tip + shaft, tip + shaft * (0.3 + 0.2j), tip + shaft * (0.3 - 0.2j)):
            draw.line((tip.real, tip.imag, end.real, end.imag), 255, width)
    return torch.from_numpy(np.array(mask))[None]


def overlay_text(images: Tensor, text_masks: Tensor) -> Tensor:
    """Draw `text_masks` on `images` in white or black. Both are (B, 1, S, S) in [0, 1]."""
    return torch.lerp(images, sample_bernoulli(len(images), _WHITE_PROBABILITY), text_masks)


def generate_random_words(length: int) -> str:
    """Return `length` random letters, digits and spaces."""
    return "".join(random.choices(string.ascii_letters + string.digits + " " * 10, k=length))
