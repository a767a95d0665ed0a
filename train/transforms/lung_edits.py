"""Crops and fills, placed by a lung mask, on both sides of the input gate's decision boundary.

Each function maps an image and its lung mask, both (1, S, S) in [0, 1], to an edited image.
"""

import random

import torch
from torch import Tensor
from torch.nn import functional as F

from cxr_demo.results import Box

from ..randomness import sample_smooth_noise

_TRUNCATED_HEIGHT_RANGE = (0.27, 0.62)  # fractions of the lungs' bounding box that are removed
_TRUNCATED_WIDTH_RANGE = (0.25, 0.36)
_SINGLE_LUNG_WIDTH_RANGE = (0.43, 0.56)
_TIGHT_MARGIN_RANGE = (-0.06, 0.05)


def crop_tightly(image: Tensor, lung_mask: Tensor) -> Tensor:
    """Crop to the lungs' bounding box, at most slightly inside it. The gate accepts this."""
    margins = [-random.uniform(*_TIGHT_MARGIN_RANGE) for _ in range(4)]
    return _crop(image, _inset_box(find_mask_box(lung_mask), margins))


def truncate_lungs(image: Tensor, lung_mask: Tensor) -> Tensor:
    """Crop away over a quarter of the lungs at one edge, most often the bottom or the top."""
    (edge_index,) = random.choices(range(4), (1, 5, 1, 7))
    removed_range = _TRUNCATED_HEIGHT_RANGE if edge_index % 2 else _TRUNCATED_WIDTH_RANGE
    return _remove_edge(image, lung_mask, edge_index, random.uniform(*removed_range))


def crop_single_lung(image: Tensor, lung_mask: Tensor) -> Tensor:
    """Crop away the left or the right lung."""
    removed_fraction = random.uniform(*_SINGLE_LUNG_WIDTH_RANGE)
    return _remove_edge(image, lung_mask, random.choice((0, 2)), removed_fraction)


def blank_lungs(image: Tensor, lung_mask: Tensor) -> Tensor:
    """Fill both lungs with a constant, or one lung with black, by their outline or by boxes."""
    lungs, value = _split_lungs(lung_mask), random.choice((0, 0, random.random(), image.mean(), 1))
    if value == 0 and random.random() < 0.2:
        lungs = [random.choice(lungs)]
    if random.random() < 0.3:
        lungs = [_fill_box(lung, find_mask_box(lung)) for lung in lungs]
    region = torch.stack(lungs).amax(0)
    if random.random() < 0.4:  # a painted mask often omits the heart, which is bright
        brightness = _blur(image, 11)
        region = region * (brightness < brightness[region > 0].quantile(random.uniform(0.7, 0.9)))
    region = (_blur(region, 9) > random.uniform(0.1, 0.9)).float()
    return image + (value - image) * _blur(region, random.choice((1, 1, 3, 5)))


def opacify_lung(image: Tensor, lung_mask: Tensor) -> Tensor:
    """Make one lung as dense as the mediastinum, as a large effusion does. The gate accepts it."""
    region = _blur(random.choice(_split_lungs(lung_mask)), random.choice((3, 7, 13, 21)))
    texture = 0.02 * sample_smooth_noise(1, 8, image.shape[-1])[0]
    density = image.quantile(random.uniform(0.65, 0.95)) + texture
    return torch.lerp(image, density, region * random.uniform(0.75, 1)).clamp(0, 1)


def find_mask_box(mask: Tensor) -> Box:
    """Return the box that holds all but 0.2% of a (1, S, S) mask at each edge, in fractions."""
    size = mask.shape[-1]
    area = (mask[0] > 0.5).float() + 1e-9
    (left, right), (top, bottom) = (
        torch.searchsorted(
            profile.cumsum(0) / profile.sum(), profile.new_tensor([0.002, 0.998])
        ).tolist()
        for profile in (area.sum(0), area.sum(1))
    )
    return left / size, top / size, (right + 1) / size, (bottom + 1) / size


def _remove_edge(image: Tensor, lung_mask: Tensor, edge_index: int, fraction: float) -> Tensor:
    """Remove `fraction` of the lungs at the left (0), top (1), right (2) or bottom (3) edge."""
    is_tight = random.random() < 0.3
    insets = [-random.uniform(0, 0.15) if is_tight else -1.0 for _ in range(4)]
    insets[edge_index] = fraction
    box = _inset_box(find_mask_box(lung_mask), insets)
    return image * _fill_box(image, box) if random.random() < 0.1 else _crop(image, box)


def _inset_box(box: Box, insets: list[float]) -> Box:
    """Move each edge inward by a fraction of the box's size, within the image."""
    left, top, right, bottom = box
    width, height = right - left, bottom - top
    return (
        max(0, left + insets[0] * width),
        max(0, top + insets[1] * height),
        min(1, right - insets[2] * width),
        min(1, bottom - insets[3] * height),
    )


def _get_slices(box: Box, size: int) -> tuple[slice, slice, slice]:
    left, top, right, bottom = (min(size - 1, round(edge * size)) for edge in box)
    return slice(None), slice(top, bottom + 1), slice(left, right + 1)


def _crop(image: Tensor, box: Box) -> Tensor:
    size = image.shape[-1]
    return F.interpolate(image[_get_slices(box, size)][None], size, mode="bicubic")[0].clamp(0, 1)


def _fill_box(like: Tensor, box: Box) -> Tensor:
    mask = torch.zeros_like(like)
    mask[_get_slices(box, like.shape[-1])] = 1
    return mask


def _split_lungs(lung_mask: Tensor) -> list[Tensor]:
    left, _, right, _ = find_mask_box(lung_mask)
    is_left_half = _fill_box(lung_mask, (0, 0, (left + right) / 2, 1))
    return [(lung_mask > 0.5) * half for half in (is_left_half, 1 - is_left_half)]


def _blur(image: Tensor, kernel_size: int) -> Tensor:
    for kernel in ((kernel_size, 1), (1, kernel_size)):
        image = F.avg_pool2d(image, kernel, 1, (kernel[0] // 2, kernel[1] // 2))
    return image
