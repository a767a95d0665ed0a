"""Synthetic out-of-distribution images, for the kinds that a manifest has no files of.

Inputs and outputs are float32 (S, S) in [0, 1].
"""

import random
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from torch import Tensor
from torch.nn import functional as F

from ..randomness import sample_smooth_noise
from .text_overlay import generate_random_words

_PANEL_GRID_WEIGHTS = {(1, 2): 8, (2, 1): 3, (2, 2): 4, (1, 3): 2, (3, 1): 1, (2, 3): 1, (3, 3): 1}


def generate_ood_image(chest_image: Tensor) -> Tensor:
    """Return an image for the gate to reject. Some kinds are cut from `chest_image`."""
    weights = {
        _crop_fragment: 6,
        _shuffle_strips: 1,
        _generate_limbs: 4,
        _generate_blob: 2,
        _generate_document: 1.5,
        _generate_shapes: 1,
        _generate_fractal_noise: 1,
    }
    (generate,) = random.choices(list(weights), list(weights.values()))
    return generate(chest_image).clamp(0, 1)


def compose_panels(images: Sequence[Tensor]) -> Tensor:
    """Return a figure with a random grid of `images`, which are repeated if there are too few."""
    ((row_count, column_count),) = random.choices(
        list(_PANEL_GRID_WEIGHTS), list(_PANEL_GRID_WEIGHTS.values())
    )
    gutter_color = random.choice((0.0, 1.0, 1.0, random.random()))
    padding = [random.choice((0, 0, 1, 3, 8))] * 4
    padding[3] += random.choice((0, 0, 0, 20))  # the space of a caption
    panels = [
        F.pad(images[index % len(images)] ** random.uniform(0.7, 1.4), padding, value=gutter_color)
        for index in range(row_count * column_count)
    ]
    random.shuffle(panels)
    figure = torch.cat([torch.cat(panels[row::row_count], 1) for row in range(row_count)])
    return F.interpolate(figure[None, None], len(images[0]), mode="bilinear", antialias=True)[0, 0]


def _crop_fragment(image: Tensor) -> Tensor:
    """A shoulder, a neck, a spine or an abdomen: real bone, but not a pair of lungs."""
    size = len(image)
    width, height = (random.uniform(0.15, 0.38) for _ in range(2))
    left, top = random.uniform(0, 1 - width), random.uniform(0, 1 - height)
    if random.random() < 0.3:
        width, height = random.uniform(0.6, 1), random.uniform(0.12, 0.22)
        left, top = (1 - width) / 2, random.choice((0, 1 - height, 1 - height))
    crop = image[int(top * size) :, int(left * size) :][: int(height * size), : int(width * size)]
    crop = F.interpolate(crop[None, None], size=size, mode="bicubic")[0, 0]
    return crop * _generate_body_mask(size) if random.random() < 0.4 else crop


def _shuffle_strips(image: Tensor) -> Tensor:
    strip_count = random.choice((4, 7, 8))
    rows = random.sample(image.tensor_split(strip_count, 0), strip_count)
    image = torch.cat([row.roll(random.randrange(len(image)), 1) for row in rows])
    return torch.cat(random.sample(image.tensor_split(strip_count, 1), strip_count), 1)


def _generate_body_mask(size: int) -> Tensor:
    axis = torch.linspace(-1, 1, size)
    radius = torch.hypot(axis / random.uniform(0.35, 1), axis[:, None] / random.uniform(0.7, 2))
    return torch.sigmoid((1 - radius + 0.1 * sample_smooth_noise(1, 4, size)[0, 0]) * 25)


def _generate_blob(image: Tensor) -> Tensor:
    """A rounded, usually symmetric body on black, like a skull, a pelvis or a CT slice."""
    texture = _generate_fractal_noise(image)
    if random.random() < 0.7:
        texture = (texture + texture.flip(1)) / 2
    mask = _generate_body_mask(len(image))
    return mask * texture + random.random() * 3 * mask * (1 - mask)


def _generate_limbs(image: Tensor) -> Tensor:
    """Long bones in soft tissue, like a hand, a knee or a forearm."""
    size = len(image)
    tissue, bones = Image.new("L", (size, size)), Image.new("L", (size, size))
    draw_bones = ImageDraw.Draw(bones)
    limb_count = random.choice((1, 1, 2, 2, 5))
    for index in range(limb_count):
        width = int(size * random.uniform(0.12, 0.3) / limb_count**0.9) + 2
        tip_x = size * (index + random.uniform(0.3, 0.7)) / limb_count
        root_x = tip_x + (size / 2 - tip_x) * random.random()
        tip = (tip_x, size * random.uniform(-0.1, 0.2))
        joints = np.linspace(tip, (root_x, size), limb_count + 2)
        joints[1:-1] += np.random.normal(0, size / 30, (limb_count, 2))
        ImageDraw.Draw(tissue).line(joints.flatten().tolist(), 255, 2 * width, "curve")
        for start, end in pairwise(joints):
            shaft = [*start, *(end + (start - end) * 0.04)]
            draw_bones.line(shaft, 255, width)
            draw_bones.line(shaft, random.randint(120, 230), width // 2)
            draw_bones.circle(tuple(start), width * 0.65, random.randint(150, 255))
    tissue_density = _to_tensor(tissue, blur=random.uniform(1, 8)) * random.uniform(0.2, 0.5)
    bone_density = _to_tensor(bones, blur=random.uniform(0.5, 2.5)) * 0.5
    return (tissue_density + bone_density) * (0.6 + 0.6 * _generate_fractal_noise(image))


def _generate_document(image: Tensor) -> Tensor:
    size, font_size = len(image), random.uniform(4, 16)
    page = Image.new("L", (size, size), random.randint(190, 255))
    lines = [
        generate_random_words(random.randint(0, int(500 / font_size)))
        for _ in range(int(size / font_size))
    ]
    margin = random.uniform(0, 30)
    font = ImageFont.load_default(font_size)
    ImageDraw.Draw(page).text((margin, margin), "\n".join(lines), 0, font)
    return _to_tensor(page)


def _generate_shapes(image: Tensor) -> Tensor:
    """Charts, icons and drawings."""
    size = len(image)
    page = Image.new("L", (size, size), random.randint(0, 255))
    draw = ImageDraw.Draw(page)
    for _ in range(random.randint(2, 20)):
        (left, right), (top, bottom) = (sorted(random.sample(range(size), 2)) for _ in range(2))
        draw_shape = random.choice((draw.rectangle, draw.ellipse, draw.line))
        draw_shape((left, top, right, bottom), fill=random.randint(0, 255))
    return _to_tensor(page, blur=random.choice((0, 0, 2, 6)))


def _generate_fractal_noise(image: Tensor) -> Tensor:
    size, exponent = len(image), random.uniform(0, 1.5)
    octaves = [
        sample_smooth_noise(1, grid_size, size)[0, 0] / grid_size**exponent
        for grid_size in (3, 8, 20, 60, size)
    ]
    noise = torch.stack(octaves).sum(0)
    return noise / noise.std() * 0.2 + 0.5


def _to_tensor(image: Image.Image, blur: float = 0) -> Tensor:
    return torch.from_numpy(np.array(image.filter(ImageFilter.GaussianBlur(blur)))) / 255
