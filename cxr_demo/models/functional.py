"""Tensor operations that the models, the losses and the transforms share."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

# Half the ROI's width and height, in standard deviations of the lung mask.
_ROI_HALF_EXTENT = (2.05, 2.3)
_MIN_ROI_HALF_SIZE = 0.1
_MASK_BACKGROUND_LEVEL = 0.1


def resize(maps: Tensor, size: int) -> Tensor:
    """Resize (B, C, H, H) to (B, C, size, size) by bilinear interpolation."""
    if maps.shape[-1] == size:
        return maps
    return F.interpolate(maps, size=(size, size), mode="bilinear")


def standardize(images: Tensor, weights: Tensor) -> Tensor:
    """Give each (B, 1, H, W) image mean 0 and variance 1 under the non-negative `weights`."""
    total_weight = weights.sum((2, 3), keepdim=True) + 1e-3
    centered = images - (images * weights).sum((2, 3), keepdim=True) / total_weight
    variance = (centered**2 * weights).sum((2, 3), keepdim=True) / total_weight
    return centered * torch.rsqrt(variance + 1e-5)


def compute_lung_roi(lung_mask: Tensor) -> Tensor:
    """Return the region of interest of a (B, 1, S, S) mask of probabilities.

    The ROI comes from the mask's moments. Unlike a bounding box they are continuous in the mask,
    so two near-identical images get near-identical crops.

    Returns:
        (B, 4): center x, center y, half width and half height. The image spans [-1, 1].
    """
    positions = get_pixel_centers(lung_mask.shape[-1], lung_mask)
    mass = (lung_mask[:, 0] - _MASK_BACKGROUND_LEVEL).clamp(min=0) + 1e-6
    marginals = torch.stack([mass.sum(1), mass.sum(2)], 1)  # (B, xy, S)
    marginals = marginals / marginals.sum(2, keepdim=True)
    center = (marginals * positions).sum(2)
    deviation = (marginals * (positions - center[..., None]) ** 2).sum(2).sqrt()
    half_size = torch.stack([deviation[:, axis] * _ROI_HALF_EXTENT[axis] for axis in (0, 1)], 1)
    return torch.cat([center, half_size.clamp(min=_MIN_ROI_HALF_SIZE)], 1)


def crop_roi(maps: Tensor, roi: Tensor, size: int) -> Tensor:
    """Resample the (B, 4) `roi` of (B, C, H, W) `maps` to (B, C, size, size), padded with 0."""
    axes = roi[:, :2, None] + roi[:, 2:, None] * get_pixel_centers(size, roi)
    grid_x = axes[:, 0, None, :].expand(-1, size, -1)
    grid_y = axes[:, 1, :, None].expand(-1, -1, size)
    return F.grid_sample(maps, torch.stack([grid_x, grid_y], 3), align_corners=False)


def get_pixel_centers(size: int, like: Tensor) -> Tensor:
    """Return `size` pixel centers in [-1, 1], with the device and dtype of `like`."""
    return (torch.arange(size, device=like.device, dtype=like.dtype) * 2 + 1) / size - 1


def compute_dice(predicted: Any, target: Any, smoothing: float = 1e-6) -> Any:
    """Return the Dice coefficient over the last two axes of two tensors or two arrays.

    Both are Boolean or in [0, 1]. `smoothing` is added to the numerator and the denominator.
    """
    intersection = (predicted * target).sum((-2, -1))
    total = predicted.sum((-2, -1)) + target.sum((-2, -1))
    return (2 * intersection + smoothing) / (total + smoothing)
