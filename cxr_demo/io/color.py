"""The color thumbnail that is kept beside the grayscale image, to detect color overlays."""

import numpy as np
from PIL import Image

_THUMBNAIL_SIZE = 512
_PROBE_SIZE = 160
_MIN_CHANNEL_SPREAD = 8  # of 255


def create_color_thumbnail(image: Image.Image) -> Image.Image | None:
    """Return a mode "RGB" copy of at most 512 px over black, or None if `image` is gray."""
    if image.mode not in ("RGB", "RGBA", "RGBX", "P", "PA", "CMYK", "YCbCr"):
        return None
    red, green, blue = np.asarray(_sample_rgb(image, _PROBE_SIZE), np.int16).transpose(2, 0, 1)
    if max(np.abs(red - green).max(), np.abs(blue - green).max()) < _MIN_CHANNEL_SPREAD:
        return None
    thumbnail = _sample_rgb(image, 3 * _THUMBNAIL_SIZE)
    return thumbnail.reduce(-(-max(thumbnail.size) // _THUMBNAIL_SIZE))


def create_array_color_thumbnail(pixels: np.ndarray) -> Image.Image | None:
    """Apply `create_color_thumbnail` to RGB values of shape (H, W, 3) and any range."""
    stride = max(1, max(pixels.shape) // _THUMBNAIL_SIZE)
    sample = pixels[::stride, ::stride]
    if sample.dtype != np.uint8:
        sample = np.nan_to_num(sample.astype(np.float32), posinf=0, neginf=0)
        sample = ((sample - sample.min()) / (np.ptp(sample) or 1) * 255).astype(np.uint8)
    return create_color_thumbnail(Image.fromarray(sample))


def _sample_rgb(image: Image.Image, max_size: int) -> Image.Image:
    """Subsample before converting the mode, so that no full-size copy is made."""
    scale = min(1, max_size / max(image.size))
    size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    sample = image.resize(size, Image.Resampling.NEAREST)
    rgb = Image.new("RGB", size)
    if sample.has_transparency_data:
        sample = sample.convert("RGBA")
    rgb.paste(sample, mask=sample if sample.mode == "RGBA" else None)
    return rgb
