"""Spatial transforms, applied identically to an image and its masks."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from cxr_demo.models.functional import get_pixel_centers
from cxr_demo.results import Orientation

from ..config import SpatialConfig
from ..randomness import sample_bernoulli, sample_smooth_noise, sample_uniform


@dataclass(frozen=True)
class RandomWarp:
    """A random flip, rotation, zoom, translation, perspective and elastic deformation."""

    config: SpatialConfig

    def __call__(self, images: Tensor, *masks: Tensor) -> list[Tensor]:
        """Return the warped images and masks. All are (B, 1, S, S) in [0, 1]."""
        count = len(images)
        grid = self._sample_grid(images)
        padding = sample_uniform(count, 0, 1)
        padding = padding * sample_bernoulli(count, self.config.gray_padding_probability)
        # Bicubic, because bilinear sampling would blur every training image and no served one.
        images = F.grid_sample(images - padding, grid, "bicubic", align_corners=False) + padding
        warped_masks = [F.grid_sample(mask, grid, align_corners=False) for mask in masks]
        return [images.clamp(0, 1), *warped_masks]

    def _sample_grid(self, images: Tensor) -> Tensor:
        config, count, size = self.config, len(images), images.shape[-1]

        def sample_offset(limit: float) -> Tensor:
            return sample_uniform(count, -limit, limit)[:, 0]

        centers = get_pixel_centers(size, images)
        y, x = torch.meshgrid(centers, centers, indexing="ij")
        angle = sample_offset(config.max_rotation / 2) + sample_offset(config.max_rotation / 2)
        zoom_out = config.max_log_zoom_out * sample_uniform(count, 0, 1)[:, 0] ** 6
        tilt = sample_offset(config.max_perspective) * x + sample_offset(config.max_perspective) * y
        scale = torch.exp(sample_offset(config.max_log_scale) + zoom_out) / (1 + tilt)
        flip = 1 - 2 * sample_bernoulli(count, config.flip_probability)[:, 0]
        x = x * scale * sample_offset(config.max_log_aspect).exp() * flip
        y = y * scale * sample_offset(config.max_log_aspect).exp()
        rotated = (x * angle.cos() - y * angle.sin(), x * angle.sin() + y * angle.cos())
        return torch.stack(
            [
                axis
                + sample_offset(config.max_translation)
                + config.elastic_deviation * sample_smooth_noise(count, 4, size)[:, 0]
                for axis in rotated
            ],
            3,
        )


def apply_orientation(image: Tensor, orientation: Orientation) -> Tensor:
    """Return an upright (1, S, S) `image` in [0, 1], put into `orientation`."""
    image = image.rot90(orientation.quarter_turns, (1, 2))
    return 1 - image if orientation.inverted else image.clone()
