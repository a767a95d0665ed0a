"""Decoding of NumPy arrays, from the caller or from a codec."""

import numpy as np

from cxr_demo.errors import ImageDecodeError
from cxr_demo.io import intensity, limits
from cxr_demo.io.color import create_array_color_thumbnail
from cxr_demo.io.decoding import DecodedImage


def decode_array(pixels: np.ndarray) -> DecodedImage:
    """Decode numbers of any dtype and range, of shape (H, W), (H, W, 1 to 4) or (1 or 3, H, W)."""
    if pixels.dtype.kind not in "buif" or pixels.ndim not in (2, 3) or not pixels.size:
        raise ImageDecodeError(
            "An array must hold numbers and have shape (H, W) or (H, W, channels), not "
            f"dtype {pixels.dtype} and shape {pixels.shape}."
        )
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    elif pixels.shape[0] in (1, 3) and pixels.shape[2] > 4:
        pixels = np.moveaxis(pixels, 0, 2)
    height, width, channel_count = pixels.shape
    if channel_count > 4:
        raise ImageDecodeError(limits.TOO_MANY_FRAMES)
    is_rgb = channel_count >= 3
    with limits.limit_decoding(width, height):
        values = intensity.downsample(pixels[..., :3] if is_rgb else pixels[..., 0])
        if channel_count in (2, 4):  # composite over black
            alpha = intensity.downsample(pixels[..., -1]).astype(np.float32)
            values = values * (alpha / (alpha.max() or 1))
    thumbnail = create_array_color_thumbnail(pixels[..., :3]) if is_rgb else None
    return DecodedImage(intensity.rescale_intensity(values), (width, height), thumbnail)
