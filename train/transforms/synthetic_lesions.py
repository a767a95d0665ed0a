"""Synthetic infiltrates, nodules and cavities in healthy lungs.

A dataset with few small or upper-zone lesions teaches that anything less than a large opacity is
normal. A synthetic lesion also shares its hospital with the healthy image that it came from.
"""

import random
from typing import NamedTuple

import torch
from torch import Tensor

from ..randomness import sample_bernoulli, sample_smooth_noise, sample_uniform

_LESION_PROBABILITIES = (1, 0.45, 0.2)  # of an image's first, second and third lesion
_MAX_LESION_COUNT = len(_LESION_PROBABILITIES)
_KIND_WEIGHTS = (0.7, 0.22, 0.08)  # infiltrate, nodule, cavity
_CONTRAST = 3.2  # the intensity of density 1, in standard deviations of the lung's pixels


class _Lesions(NamedTuple):
    density: Tensor
    mask: Tensor


def synthesize_lesions(images: Tensor, lung_masks: Tensor) -> tuple[Tensor, Tensor]:
    """Return the images with one to three lesions inside their lungs, and the lesion masks.

    All inputs and outputs are (B, 1, S, S) in [0, 1].
    """
    count, _, size, _ = images.shape
    is_lung = (lung_masks > 0.5).float()
    area = is_lung.sum((2, 3), keepdim=True) + 1
    mean = (images * is_lung).sum((2, 3), keepdim=True) / area
    deviation = (((images - mean) ** 2 * is_lung).sum((2, 3), keepdim=True) / area).sqrt() + 1e-3
    distances = _sample_distance_maps(is_lung, is_lung * (images < mean + 0.5 * deviation))
    generators = random.choices(
        (_generate_infiltrate, _generate_nodule, _generate_cavity), _KIND_WEIGHTS, k=len(distances)
    )
    lesions = [generate(d[None]) for generate, d in zip(generators, distances, strict=True)]
    shape = (count, _MAX_LESION_COUNT, size, size)
    presence = (
        torch.cat([sample_bernoulli(count, p) for p in _LESION_PROBABILITIES], 1) * lung_masks
    )
    density = torch.cat([lesion.density for lesion in lesions]).view(shape) * presence
    masks = torch.cat([lesion.mask for lesion in lesions]).view(shape) * presence
    # Densities add, and they are less visible over tissue that is already dense.
    visibility = (0.8 - (images - mean) / (_CONTRAST * deviation)).clamp(0.15, 1)
    images = images + density.sum(1, keepdim=True) * visibility * _CONTRAST * deviation
    return images.clamp(0, 1), masks.amax(1, keepdim=True)


def _sample_distance_maps(is_lung: Tensor, is_aerated: Tensor) -> Tensor:
    """Return (3B, 1, S, S) noisy distances from three centers per image, in lung heights."""
    count, _, size, _ = is_lung.shape
    x, y = torch.arange(size), torch.arange(size)[:, None]
    is_lung_row = is_lung.amax(3, keepdim=True)
    height = is_lung_row.sum(2, keepdim=True) + 1
    depth = is_lung_row.cumsum(2) / height
    # Favor the upper zones, as tuberculosis does.
    weights = is_aerated * (0.08 + torch.exp(-(((depth - 0.2) / 0.17) ** 2))) + 1e-9
    centers = torch.multinomial(weights.flatten(1), _MAX_LESION_COUNT)[..., None, None]
    aspect = sample_uniform(centers.numel(), 0.75, 1.3).view(centers.shape)
    distances = torch.hypot((x - centers % size) * aspect, (y - centers // size) / aspect) / height
    distances = distances.view(-1, 1, size, size)
    return distances * (0.2 * _sample_texture(distances, 14)).exp()


def _sample_texture(like: Tensor, grid_size: int) -> Tensor:
    return sample_smooth_noise(len(like), grid_size, like.shape[-1])


def _draw_disk(distances: Tensor, radius: float, softness: float = 0.15) -> Tensor:
    return torch.sigmoid((1 - distances / radius) / softness)


def _generate_infiltrate(distances: Tensor) -> _Lesions:
    """A random mixture of haze, mottling and streaks."""
    mask = _draw_disk(distances, random.uniform(0.07, 0.2), softness=0.2)
    mottling = (_sample_texture(distances, random.randint(35, 90)) - 0.2).clamp(0, 1.5)
    ridges = torch.exp(-((_sample_texture(distances, random.randint(14, 32)) / 0.25) ** 2))
    streaks = ridges * _sample_texture(distances, 30).sigmoid()
    weights = [random.expovariate(1) + 1e-3 for _ in range(3)]
    mixture = 0.7 * weights[0] + 1.2 * weights[1] * mottling + 1.6 * weights[2] * streaks
    return _Lesions(mask * (0.2 + mixture / sum(weights)) * random.uniform(0.22, 0.6), mask)


def _generate_nodule(distances: Tensor) -> _Lesions:
    radius = random.uniform(0.022, 0.07)
    profile = _draw_disk(distances, radius) * (1 - 0.4 * (distances / radius).clamp(max=1) ** 2)
    return _Lesions(profile * random.uniform(0.25, 0.6), _draw_disk(distances, radius + 0.03))


def _generate_cavity(distances: Tensor) -> _Lesions:
    radius = random.uniform(0.04, 0.1)
    wall = torch.exp(-(((distances - radius) / random.uniform(0.01, 0.025)) ** 2))
    wall = wall * (0.4 + _sample_texture(distances, 20).sigmoid())
    return _Lesions(wall * random.uniform(0.15, 0.4), _draw_disk(distances, radius + 0.04))
