"""Preprocessing from a decoded image to the network input, shared by training and serving."""

import numpy as np
from PIL import Image

Box = tuple[float, float, float, float]  # left, top, right, bottom, as fractions of the image
_PixelBox = tuple[int, int, int, int]

_PROBE_SIZE = 320
_MAX_NESTED_MARGINS = 3  # for example a page, a viewer's frame and a letterbox
# Deviations from the margin's intensity, as fractions of the image's intensity range.
_CLEAN_MARGIN_TOLERANCE = 1 / 80
_MAX_NOISE_AMPLITUDE = 1 / 6
_MIN_EDGE_STEP = 1 / 12
_EDGE_BAND_WIDTH = 6  # probe pixels
_EDGE_SEGMENT_COUNT = 8
_MIN_CONTENT_DENSITY = 0.15  # of a row or column, relative to the densest one


def preprocess_image(image: Image.Image, image_size: int) -> tuple[np.ndarray, Box]:
    """Crop uniform margins and resize the rest to a square, ignoring the aspect ratio.

    Args:
        image: A PIL image of mode "L", as `cxr_demo.io.image.load_image` returns.
        image_size: The side of the output in pixels.

    Returns:
        A uint8 array of shape (image_size, image_size), and the crop box that it covers.
    """
    crop_box = find_content_box(image)
    return crop_and_resize(image, crop_box, image_size), crop_box


def crop_and_resize(image: Image.Image, crop_box: Box, image_size: int) -> np.ndarray:
    """Resample `crop_box` bilinearly to an (image_size, image_size) array of the image's dtype."""
    left, top, right, bottom = crop_box
    width, height = image.size
    pixel_box = (left * width, top * height, right * width, bottom * height)
    return np.asarray(image.resize((image_size, image_size), Image.Resampling.BILINEAR, pixel_box))


def find_content_box(image: Image.Image) -> Box:
    """Return the box inside the uniform margins of a mode "L" screenshot, scan or letterbox."""
    width, height = min(image.width, _PROBE_SIZE), min(image.height, _PROBE_SIZE)
    probe = np.asarray(image.resize((width, height), Image.Resampling.NEAREST)).astype(np.int16)
    box, has_noise = _crop_margins(probe, allow_noise=True)
    if has_noise:
        clean_box, _ = _crop_margins(probe, allow_noise=False)
        box = box if _has_sharp_edge(probe, box, clean_box) else clean_box
    left, top, right, bottom = box
    return left / width, top / height, right / width, bottom / height


def _crop_margins(probe: np.ndarray, allow_noise: bool) -> tuple[_PixelBox, bool]:
    """Return the box inside the margins, and whether any margin was taken to be noisy."""
    intensity_range, has_noise = int(np.ptp(probe)), False
    left, top, (bottom, right) = 0, 0, probe.shape
    for _ in range(_MAX_NESTED_MARGINS):
        region = probe[top:bottom, left:right]
        views = (region, region[::-1], region.T, region.T[::-1])  # each edge as the first row
        margin = _estimate_noisy_margin(views, intensity_range) if allow_noise else None
        has_noise |= margin is not None
        margin_intensity, tolerance = margin or (
            np.bincount(np.concatenate([view[0] for view in views])).argmax(),
            intensity_range * _CLEAN_MARGIN_TOLERANCE,
        )
        is_content = np.abs(region - np.int16(margin_intensity)) > tolerance
        x_start, x_stop = _find_content_span(is_content.mean(axis=0))
        y_start, y_stop = _find_content_span(is_content.mean(axis=1))
        if (y_stop - y_start, x_stop - x_start) == region.shape:
            break
        left, top, right, bottom = left + x_start, top + y_start, left + x_stop, top + y_stop
    return (left, top, right, bottom), has_noise


def _estimate_noisy_margin(
    views: tuple[np.ndarray, ...], intensity_range: int
) -> tuple[int, float] | None:
    """Return the intensity and noise amplitude of an edge that is constant but for noise."""
    for view in views:
        band = view[:_EDGE_BAND_WIDTH]
        median = int(np.median(band))
        # About 3.3 standard deviations of Gaussian noise. The percentile ignores captions.
        amplitude = 2 * float(np.percentile(np.abs(band - median), 90))
        if not _CLEAN_MARGIN_TOLERANCE < amplitude / (intensity_range or 1) <= _MAX_NOISE_AMPLITUDE:
            continue
        # Noise averages out within each segment and each line of the band. Anatomy does not.
        parts = [*np.array_split(band, min(_EDGE_SEGMENT_COUNT, band.shape[1]), axis=1), *band]
        if np.ptp([np.median(part) for part in parts]) <= 1 + amplitude / 6:
            return median, amplitude
    return None


def _has_sharp_edge(probe: np.ndarray, box: _PixelBox, outer_box: _PixelBox) -> bool:
    """Whether an edge of `box` lies well inside `outer_box`, at a step in intensity.

    A margin ends at a step. A flat region of the X-ray itself, such as the abdomen, fades out.
    """
    left, top, right, bottom = box
    rows, columns = probe[:, left:right], probe[top:bottom].T
    for lines, index, outer_index in zip((columns, rows) * 2, box, outer_box, strict=True):
        if abs(index - outer_index) >= _EDGE_BAND_WIDTH and 2 < index < len(lines) - 2:
            step = np.abs(lines[index + 2] - lines[index - 3])
            if np.percentile(step, 75) > np.ptp(probe) * _MIN_EDGE_STEP:
                return True
    return False


def _find_content_span(density: np.ndarray) -> tuple[int, int]:
    """Return the start and stop index that enclose every long run of dense rows or columns.

    Captions in a margin make only short runs.
    """
    length = len(density)
    is_dense = np.concatenate([[False], density > _MIN_CONTENT_DENSITY * density.max(), [False]])
    runs = np.flatnonzero(np.diff(is_dense)).reshape(-1, 2)
    runs = runs[runs[:, 1] - runs[:, 0] >= max(16, length // 8)]
    if not len(runs):
        return 0, length
    start, stop = int(runs[0, 0]), int(runs[-1, 1])
    # Also drop the line in which resampling blended the margin with the content.
    return start + (start > 0), stop - (stop < length)
