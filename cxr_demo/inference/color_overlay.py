"""Detection of a color heatmap, mask or outline over the lungs.

The networks receive only luminance, in which an overlay looks like disease. A tint makes chroma a
smooth function of luminance and position, so chroma is regressed on both, and the residual is
tested inside the lungs and along their contour. Arrows, circles and text are thin, and do not
follow the contour. An even color that ends at the lungs is not a tint, since a tint also colors the
rest of the chest. Color outside the lungs' bounding box, such as a window frame, is not examined.
"""

import cv2
import numpy as np
from PIL import Image

COLOR_OVERLAY_MESSAGE = (
    "This image has a color overlay, such as a heatmap or a lung outline, which the models would "
    "mistake for disease. Use the original grayscale X-ray."
)

# Lengths are in pixels of the lungs' bounding box, resampled to _ROI_SIZE. Chroma is in the 8-bit
# units of YCbCr.
_ROI_SIZE = 160
_ROI_PADDING = 0.06
_FIT_MARGIN = 8
_FIT_STRIDE = 7
_FIT_ITERATION_COUNT = 4
_MIN_STROKE_CONTRAST = 25
_STROKE_RADIUS = 4
_MIN_EVEN_OVERLAY_CHROMA = 10
_MAX_SURROUNDING_CHROMA_RATIO = 0.25
_MIN_SURROUNDING_PIXEL_COUNT = 100
_TINTED_LUMINANCE_RANGE = (50, 205)  # a tint may leave black and white unchanged
_MIN_RESIDUAL = 4
_RELATIVE_TINT_TOLERANCE = 0.08
_MIN_REGION_WIDTH = 9
_MAX_STROKE_WIDTH = 27
_MIN_COLORED_AREA_FRACTION = 0.03
_MIN_LINE_CONTRAST = 5
_MIN_LINE_TO_NOISE_RATIO = 4
_CONTOUR_TOLERANCE = 2
_MIN_OUTLINED_FRACTION = 0.55


def has_color_overlay(thumbnail: Image.Image, lung_mask: np.ndarray) -> bool:
    """Whether the lungs are covered or outlined in color.

    Args:
        thumbnail: A mode "RGB" image.
        lung_mask: A 2-D Boolean array of any size that spans the image.
    """
    if not lung_mask.any():
        return False
    colored_fraction, outlined_fraction = measure_color_overlay(thumbnail, lung_mask)
    return (
        colored_fraction >= _MIN_COLORED_AREA_FRACTION
        or outlined_fraction >= _MIN_OUTLINED_FRACTION
    )


def measure_color_overlay(thumbnail: Image.Image, lung_mask: np.ndarray) -> tuple[float, float]:
    """Return the fractions of the lungs' area and of their contour that have unexplained color."""
    pixels, mask = _crop_to_lungs(thumbnail, lung_mask)
    luminance, chroma = pixels[..., 0], pixels[..., 1:] - 128
    is_smooth = _dilate(_compute_local_contrast(chroma), _STROKE_RADIUS) < _MIN_STROKE_CONTRAST
    left, top, width, height = cv2.boundingRect(mask)
    is_in_box = np.zeros_like(is_smooth)
    is_in_box[top : top + height, left : left + width] = True
    is_near_lungs = _dilate(mask, _FIT_MARGIN) > 0
    is_fitted = is_smooth & is_near_lungs & is_in_box
    tint = _fit_tint(luminance, chroma, is_fitted if is_fitted.mean() > 0.05 else mask > 0)
    if _is_color_confined(luminance, chroma, mask > 0, is_in_box & ~is_near_lungs):
        tint = np.zeros_like(chroma)
    residual = chroma - tint
    tolerance = _MIN_RESIDUAL + _RELATIVE_TINT_TOLERANCE * _compute_magnitude(tint)
    is_colored = _compute_magnitude(cv2.medianBlur(residual, 5)) > tolerance
    is_in_region = _remove_thin_parts(is_colored, _MIN_REGION_WIDTH) & is_smooth
    is_in_region |= _remove_thin_parts(is_colored, _MAX_STROKE_WIDTH)
    colored_fraction = is_in_region.sum(where=mask > 0) / max(1, mask.sum())
    return float(colored_fraction), _measure_outline(residual, mask)


def _crop_to_lungs(thumbnail: Image.Image, lung_mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return float32 YCbCr pixels and a uint8 mask, both _ROI_SIZE square."""
    mask_image = Image.fromarray(lung_mask.astype(np.uint8) * 255)
    box = np.divide(mask_image.getbbox() or (0, 0, *mask_image.size), mask_image.size * 2)
    padding = _ROI_PADDING * (box[2:] - box[:2])
    box = (box + np.concatenate([-padding, padding])).clip(0, 1)
    pixels, mask = (
        np.asarray(
            image.resize((_ROI_SIZE,) * 2, Image.Resampling.BILINEAR, tuple(box * (image.size * 2)))
        )
        for image in (thumbnail, mask_image)
    )
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb).astype(np.float32), (mask > 127).view(np.uint8)


def _is_color_confined(
    luminance: np.ndarray, chroma: np.ndarray, is_lung: np.ndarray, is_surrounding: np.ndarray
) -> bool:
    """Whether the lungs are colored, and the surrounding midtones are gray."""
    if not is_lung.any():
        return False
    darkest, brightest = _TINTED_LUMINANCE_RANGE
    is_compared = is_surrounding & (darkest <= luminance) & (luminance <= brightest)
    magnitude = _compute_magnitude(chroma)
    lung_chroma = np.median(magnitude[is_lung])
    return bool(
        lung_chroma >= _MIN_EVEN_OVERLAY_CHROMA
        and is_compared.sum() >= _MIN_SURROUNDING_PIXEL_COUNT
        and np.median(magnitude[is_compared]) < _MAX_SURROUNDING_CHROMA_RATIO * lung_chroma
    )


def _fit_tint(luminance: np.ndarray, chroma: np.ndarray, is_fitted: np.ndarray) -> np.ndarray:
    """Return the chroma of the best-fitting tint, by iteratively reweighted least squares."""
    indices = np.flatnonzero(is_fitted)[::_FIT_STRIDE]
    if not len(indices):
        return chroma
    y, x = np.mgrid[-1 : 1 : _ROI_SIZE * 1j, -1 : 1 : _ROI_SIZE * 1j].astype(np.float32)
    level = luminance / 128 - 1
    level = level.clip(level.flat[indices].min(), level.flat[indices].max())  # no extrapolation
    terms = [np.ones_like(x), x, y, x * x, x * y, y * y]
    terms += [level * factor for factor in (1, x, y, level, level * level)]
    features = np.stack(terms, axis=-1)
    inputs = features.reshape(-1, len(terms))[indices].astype(float)
    targets = chroma.reshape(-1, 2)[indices]
    weights = np.ones(len(indices))
    for _ in range(_FIT_ITERATION_COUNT):
        weighted_inputs = inputs.T * weights
        coefficients = np.linalg.lstsq(weighted_inputs @ inputs, weighted_inputs @ targets)[0]
        errors = _compute_magnitude(targets - inputs @ coefficients)
        weights = 1 / (1 + (errors / (2 * np.median(errors) + 1)) ** 2)  # the Cauchy loss
    return features @ coefficients.astype(np.float32)


def _measure_outline(residual: np.ndarray, mask: np.ndarray) -> float:
    """Return the fraction of the lungs' contour that lies near a colored line or edge."""
    contrast = _compute_local_contrast(cv2.GaussianBlur(residual, (3, 3), 0))
    noise = float(np.median(contrast))
    threshold = max(_MIN_LINE_CONTRAST, _MIN_LINE_TO_NOISE_RATIO * noise)
    is_near_color = _dilate(contrast, _CONTOUR_TOLERANCE) > threshold
    is_contour = _dilate(mask, 1) > mask
    return float(is_near_color[is_contour].sum() / max(1, is_contour.sum()))


def _compute_local_contrast(chroma: np.ndarray) -> np.ndarray:
    kernel = np.ones((3, 3), np.uint8)
    return _compute_magnitude(cv2.morphologyEx(chroma, cv2.MORPH_GRADIENT, kernel))


def _remove_thin_parts(mask: np.ndarray, min_width: int) -> np.ndarray:
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (min_width, min_width))
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, kernel) > 0


def _dilate(values: np.ndarray, radius: int) -> np.ndarray:
    return cv2.dilate(values, np.ones((2 * radius + 1,) * 2, np.uint8))


def _compute_magnitude(chroma: np.ndarray) -> np.ndarray:
    return np.sqrt(chroma[..., 0] ** 2 + chroma[..., 1] ** 2)
