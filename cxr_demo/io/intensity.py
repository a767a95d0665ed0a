"""Conversion of pixels of any depth and size to 8-bit grayscale at display size."""

from collections.abc import Callable

import cv2
import numpy as np
from PIL import Image

from cxr_demo.errors import ImageDecodeError

TransferFunction = Callable[[np.ndarray], np.ndarray]  # elementwise, on float32

MAX_IMAGE_SIZE = 1500
_STRIP_ROW_COUNT = 32  # after downsampling
_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)
_PERCENTILE_STRIDE = 8


def compute_downsampling_factor(width: int, height: int) -> int:
    """Return the largest integer factor that leaves the long side at least MAX_IMAGE_SIZE / 2."""
    return max(1, max(width, height) // (MAX_IMAGE_SIZE // 2))


def downsample_strips(
    read_strip: Callable[[int, int], np.ndarray], width: int, height: int
) -> np.ndarray:
    """Downsample an image to grayscale strip by strip, which avoids full-size copies.

    Args:
        read_strip: Returns rows `top` to `bottom`, of shape (rows, width) or (rows, width, 3).
        width: Of the whole image.
        height: Of the whole image.

    Returns:
        A 2-D array. Averages are float32, because rounding them would make an 8-bit image differ
        from its 16-bit copy. Gray pixels that need no averaging keep their dtype.
    """
    factor = compute_downsampling_factor(width, height)
    step = factor * _STRIP_ROW_COUNT if factor > 1 else height
    strips = []
    for top in range(0, height, step):
        strip = read_strip(top, min(top + step, height))
        if strip.ndim == 3:
            strip = strip.astype(np.float32) @ _LUMA_WEIGHTS
        strips.append(_average_blocks(strip, factor) if factor > 1 else strip)
    return np.concatenate(strips)


def downsample(pixels: np.ndarray) -> np.ndarray:
    """Apply `downsample_strips` to an array of shape (H, W) or (H, W, 3)."""
    height, width = pixels.shape[:2]
    return downsample_strips(lambda top, bottom: pixels[top:bottom], width, height)


def _average_blocks(strip: np.ndarray, factor: int) -> np.ndarray:
    height, width = strip.shape
    bottom_padding, right_padding = -height % factor, -width % factor
    padded = np.empty((height + bottom_padding, width + right_padding), np.float32)
    padded[:height, :width], padded[height:], padded[:, width:] = strip, 0, 0
    output_size = (padded.shape[1] // factor, padded.shape[0] // factor)
    blocks = cv2.resize(padded, output_size, interpolation=cv2.INTER_AREA)
    blocks[-1] *= factor / (factor - bottom_padding)
    blocks[:, -1] *= factor / (factor - right_padding)
    return blocks


def rescale_intensity(
    values: np.ndarray, transfer_function: TransferFunction = np.asarray
) -> Image.Image:
    """Stretch a 2-D array to a mode "L" image at full contrast, clipping extreme outliers.

    8-bit values are stretched too, so that an image gives the same pixels at any bit depth.

    Args:
        values: Numbers of any dtype. NaN and infinity become the darkest value.
        transfer_function: Applied to the values first.
    """
    stride = _PERCENTILE_STRIDE
    if values.dtype.kind in "iu" and values.itemsize <= 2:  # few levels: use a lookup table
        levels = np.arange(int(values.min()), int(values.max()) + 1)
        outputs = _replace_non_finite(transfer_function(levels.astype(np.float32)))
        table = np.zeros(256**values.itemsize, np.uint8)  # negative levels wrap around
        table[levels] = _quantize(outputs, outputs[values[::stride, ::stride] - levels[0]])
        is_uint8 = values.dtype == np.uint8
        return Image.fromarray(cv2.LUT(values, table) if is_uint8 else table.take(values))
    outputs = _replace_non_finite(transfer_function(values.astype(np.float32, copy=False)))
    return Image.fromarray(_quantize(outputs, outputs[::stride, ::stride]))


def _replace_non_finite(values: np.ndarray) -> np.ndarray:
    is_finite = np.isfinite(values)
    if is_finite.all():
        return values
    if not is_finite.any():
        raise ImageDecodeError("Every pixel is NaN or infinite. Export the image again.")
    return np.where(is_finite, values, values[is_finite].min())


def _quantize(values: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """Map the range of `values` to uint8, but for what lies far outside the bulk of `sample`."""
    low, high = float(values.min()), float(values.max())
    percentile_1, percentile_99 = map(float, np.percentile(sample, [1, 99]))
    if margin := (percentile_99 - percentile_1) / 2:
        low, high = max(low, percentile_1 - margin), min(high, percentile_99 + margin)
    scaled = values.clip(low, high)
    scaled -= low
    scaled *= 255 / ((high - low) or 1)
    scaled += 0.5005  # an exact half rounds up despite floating-point error
    return scaled.astype(np.uint8)
