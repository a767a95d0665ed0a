"""Intensity transforms that vary what differs between hospitals, and leave anatomy unchanged.

Each maps float32 images of shape (B, 1, S, S) to the same shape.
"""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from cxr_demo.models.functional import resize

from ..config import IntensityConfig, Range
from ..randomness import sample_bernoulli, sample_smooth_noise, sample_uniform
from .text_overlay import overlay_text


@dataclass(frozen=True)
class RandomLocalContrast:
    """Compresses large-scale brightness and equalizes local contrast, as vendors' software does.

    Without it, the flat look of processed portable X-rays identifies the COVID-19 collections.
    """

    max_range_compression: float
    probability: float

    def __call__(self, images: Tensor) -> Tensor:
        count, grid_size = len(images), random.randint(5, 14)

        def blur(maps: Tensor) -> Tensor:
            coarse = F.interpolate(maps, grid_size, mode="bilinear", antialias=True)
            return F.interpolate(coarse, maps.shape[-1], mode="bicubic")

        background = blur(images)
        detail = images - background
        contrast = blur(detail.abs()).clamp(min=0.01)
        gain = (contrast.mean((2, 3), keepdim=True) / contrast) ** sample_uniform(count, 0, 0.6)
        compression = sample_uniform(count, 0, self.max_range_compression)
        equalized = torch.lerp(background, background.mean(), compression) + detail * gain
        return torch.lerp(images, equalized, sample_bernoulli(count, self.probability))


@dataclass(frozen=True)
class RandomStripes:
    """Adds vertical or horizontal lines, like those of an anti-scatter grid or a film scanner."""

    max_deviation: float
    probability: float

    def __call__(self, images: Tensor) -> Tensor:
        count, size = len(images), images.shape[-1]
        envelope = (2 * sample_smooth_noise(count, 3, size)).sigmoid() * 2
        stripes = torch.randn(count, 1, 1, size) * envelope
        stripes = torch.lerp(stripes, stripes.transpose(2, 3), sample_bernoulli(count, 0.35))
        deviation = sample_uniform(count, 0, self.max_deviation)
        return images + stripes * deviation * sample_bernoulli(count, self.probability)


@dataclass(frozen=True)
class RandomToneCurve:
    """Min-max normalization, then a random gamma, S-curve and clipping. Output is in [0, 1]."""

    max_log_gamma: float
    contrast_range: Range
    max_clip_fraction: float
    clip_probability: float

    def __call__(self, images: Tensor) -> Tensor:
        count = len(images)
        low, high = images.amin((2, 3), keepdim=True), images.amax((2, 3), keepdim=True)
        gamma = sample_uniform(count, -self.max_log_gamma, self.max_log_gamma).exp()
        images = ((images - low) / (high - low + 1e-6)) ** gamma
        contrast = sample_uniform(count, *self.contrast_range)
        images = images - contrast * torch.sin(math.tau * images) / math.tau
        black, white = (
            sample_uniform(count, 0, self.max_clip_fraction)
            * sample_bernoulli(count, self.clip_probability)
            for _ in range(2)
        )
        return ((images - black) / (1 - black - white)).clamp(0, 1)


@dataclass(frozen=True)
class RandomSpectrum:
    """Moves each image's radial power spectrum toward another's, then scales frequency bands."""

    mix_probability: float
    frequency_bands: Sequence[Range]

    def __call__(self, images: Tensor) -> Tensor:
        count, _, size, _ = images.shape
        mean = images.mean((2, 3), keepdim=True)
        spectrum = torch.fft.rfft2(images - mean)
        radius = torch.hypot(torch.fft.fftfreq(size)[:, None], torch.fft.rfftfreq(size)) * size
        ring_indices = radius.round().long().flatten()
        ring_count = int(size * 0.71) + 2
        power = torch.view_as_real(spectrum).square().sum(-1).flatten(1)
        log_power = (
            torch.zeros(count, ring_count).index_add_(1, ring_indices, power).add(1e-6).log()
        )
        log_ratio = F.avg_pool1d((log_power.roll(1, 0) - log_power)[:, None] / 2, 5, 1, 2)[:, 0]
        strength = sample_bernoulli(count, self.mix_probability) * sample_uniform(count, 0.3, 1)
        log_gain = log_ratio.clamp(-1, 1) * strength.view(count, 1)
        octaves = torch.log2(torch.arange(ring_count).clamp(min=1) / size)
        for center, max_log_gain in self.frequency_bands:
            band_gain = sample_uniform(count, -max_log_gain, max_log_gain).view(count, 1)
            log_gain += band_gain * torch.exp(-((octaves - center) ** 2))
        filtered = spectrum * log_gain.exp()[:, ring_indices].view(spectrum.shape)
        return torch.fft.irfft2(filtered, s=(size, size)) + mean


@dataclass(frozen=True)
class RandomNoise:
    """Adds a smooth bias field and Gaussian noise, each with `probability`."""

    max_bias_field_deviation: float
    max_noise_deviation: float
    probability: float

    def __call__(self, images: Tensor) -> Tensor:
        count = len(images)
        for noise, max_deviation in (
            (sample_smooth_noise(count, 3, images.shape[-1]), self.max_bias_field_deviation),
            (torch.randn_like(images), self.max_noise_deviation),
        ):
            deviation = sample_uniform(count, 0, max_deviation)
            images = images + noise * deviation * sample_bernoulli(count, self.probability)
        return images


@dataclass(frozen=True)
class RandomLowResolution:
    """Downsamples and upsamples, as figures and screenshots do."""

    scale_range: Range
    probability: float

    def __call__(self, images: Tensor) -> Tensor:
        size = images.shape[-1]
        blurred = resize(resize(images, int(size * random.uniform(*self.scale_range))), size)
        return torch.lerp(images, blurred, sample_bernoulli(len(images), self.probability))


def augment_intensity(images: Tensor, text_masks: Tensor, config: IntensityConfig) -> Tensor:
    """Apply every intensity transform and the text. Inputs and output are in [0, 1]."""
    transforms = (
        RandomLocalContrast(config.max_range_compression, config.local_contrast_probability),
        RandomStripes(config.max_stripe_deviation, config.stripe_probability),
        RandomToneCurve(
            config.max_log_gamma,
            config.contrast_range,
            config.max_clip_fraction,
            config.clip_probability,
        ),
        RandomSpectrum(config.spectrum_mix_probability, config.frequency_bands),
        RandomNoise(
            config.max_bias_field_deviation, config.max_noise_deviation, config.noise_probability
        ),
    )
    augmented = images
    for transform in transforms:
        augmented = transform(augmented)
    is_identity = sample_bernoulli(len(images), config.identity_probability)
    augmented = overlay_text(torch.lerp(augmented, images, is_identity).clamp(0, 1), text_masks)
    lower_resolution = RandomLowResolution(
        config.low_resolution_scale, config.low_resolution_probability
    )
    return lower_resolution(augmented)
