"""Edits of a frontal chest X-ray that the input gate must reject, or must still accept.

They share no code with the training transforms. Each takes a mode "L" image, its non-empty bool
lung mask of the same size, and a random generator, and returns a mode "L" or "RGB" image.
"""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from .perturbations import compress_jpeg, resize_to_screen

_COLOR_MAPS = (cv2.COLORMAP_JET, cv2.COLORMAP_TURBO, cv2.COLORMAP_HOT, cv2.COLORMAP_VIRIDIS)
_GRID_SHAPES = ((1, 2), (1, 2), (2, 1), (1, 3), (2, 2), (2, 3))  # (rows, columns)
_TINTS = ((0.7, 0.85, 1.0), (1.0, 0.88, 0.7), (0.75, 1.0, 0.85), (0.85, 0.85, 1.0))
_ARROW_COLORS = ("red", "yellow", "white", "black", "lime", "deepskyblue")


def tile_panels(image: Image.Image, lung_mask: np.ndarray, rng: np.random.Generator) -> Image.Image:
    """Return a figure of two to six lettered panels, each with its own crop and gamma."""
    row_count, column_count = _choose(_GRID_SHAPES, rng)
    gutter, background = _choose((0, 4, 12), rng), _choose((0, 255), rng)
    width, height = 300, round(300 * image.height / image.width)
    size = (column_count * (width + gutter) + gutter, row_count * (height + gutter) + gutter)
    figure = Image.new("L", size, background)
    for index in range(row_count * column_count):
        insets = rng.uniform(0, 0.05, 4) * (1, 1, -1, -1) + (0, 0, 1, 1)
        panel = image.resize((width, height), box=tuple(insets * (*image.size, *image.size)))
        panel = panel.point((255 * np.linspace(0, 1, 256) ** rng.uniform(0.7, 1.4)).tolist())
        ImageDraw.Draw(panel).text((8, 4), "ABCDEF"[index], 255, ImageFont.load_default(22))
        row_index, column_index = divmod(index, column_count)
        offset = (column_index * (width + gutter) + gutter, row_index * (height + gutter) + gutter)
        figure.paste(panel, offset)
    return figure


def crop_to_one_lung(
    image: Image.Image, lung_mask: np.ndarray, rng: np.random.Generator
) -> Image.Image:
    """Return the part of the image left or right of the lungs' midline."""
    left, _, right, _ = _find_bounding_box(lung_mask)
    midline = round(left + (right - left) * rng.uniform(0.46, 0.54))
    start, stop = _choose(((0, midline), (midline, image.width)), rng)
    return image.crop((start, 0, stop, image.height))


def truncate_lungs(
    image: Image.Image, lung_mask: np.ndarray, rng: np.random.Generator
) -> Image.Image:
    """Crop a third to a half of the lung area off the bottom or the top."""
    cumulative_area = lung_mask.sum(1).cumsum() / lung_mask.sum()
    fraction = rng.uniform(1 / 3, 1 / 2)
    if rng.random() < 0.5:
        return image.crop((0, 0, image.width, int(cumulative_area.searchsorted(1 - fraction))))
    return image.crop((0, int(cumulative_area.searchsorted(fraction)) + 1, *image.size))


def blank_lungs(image: Image.Image, lung_mask: np.ndarray, rng: np.random.Generator) -> Image.Image:
    """Fill the lungs with black, white or the image's mean."""
    return fill_lungs(image, lung_mask, _choose((0, 0, 255, int(np.asarray(image).mean())), rng))


def fill_lungs(image: Image.Image, lung_mask: np.ndarray, value: int) -> Image.Image:
    """Set the lungs, dilated by 1% of the image's width, to `value` in 0..255."""
    kernel = np.ones((2 * max(1, image.width // 100) + 1,) * 2, np.uint8)
    dilated_mask = cv2.dilate(lung_mask.astype(np.uint8), kernel) > 0
    return Image.fromarray(np.where(dilated_mask, np.uint8(value), np.asarray(image)))


def overlay_heatmap(
    image: Image.Image, lung_mask: np.ndarray, rng: np.random.Generator
) -> Image.Image:
    """Blend a color-mapped Gaussian in the lungs, over the whole image or only near its peak."""
    center_y, center_x = _choose(np.argwhere(lung_mask), rng)
    y, x = np.ogrid[: image.height, : image.width]
    sigma = image.width * rng.uniform(0.07, 0.16)
    heatmap = np.exp(-((x - center_x) ** 2 + (y - center_y) ** 2) / (2 * sigma**2))
    colors = cv2.applyColorMap((255 * heatmap).astype(np.uint8), _choose(_COLOR_MAPS, rng))
    alpha = rng.uniform(0.3, 0.6) * (heatmap > _choose((-1, 0.2), rng))[..., None]
    pixels = (1 - alpha) * np.asarray(image)[..., None] + alpha * colors[..., ::-1]
    return compress_jpeg(Image.fromarray(pixels.astype(np.uint8)), 90)


def crop_tightly(
    image: Image.Image, lung_mask: np.ndarray, rng: np.random.Generator
) -> Image.Image:
    """Crop to the lungs' bounding box, with margins of up to 4% of the image."""
    size = np.array((*image.size, *image.size))
    margins = rng.uniform(0, 0.04, 4) * size * (-1, -1, 1, 1)
    return image.crop(tuple((_find_bounding_box(lung_mask) + margins).clip(0, size).round()))


def opacify_one_lung(
    image: Image.Image, lung_mask: np.ndarray, rng: np.random.Generator
) -> Image.Image:
    """Simulate a white-out: raise one lung to the mediastinum's intensity, with soft edges."""
    left, top, right, bottom = _find_bounding_box(lung_mask)
    midline, pixels = (left + right) // 2, np.asarray(image, np.float32)
    is_selected_half = (np.arange(image.width) < midline) == (rng.random() < 0.5)
    weights = (lung_mask & is_selected_half).astype(np.float32)
    weights = (1.5 * cv2.GaussianBlur(weights, (0, 0), image.width / 35)).clip(max=1)
    intensity = np.median(pixels[(top + bottom) // 2 : bottom, midline])
    pixels += rng.uniform(0.7, 0.9) * weights * (intensity - pixels).clip(min=0)
    return Image.fromarray(pixels.astype(np.uint8))


def apply_tint(image: Image.Image, lung_mask: np.ndarray, rng: np.random.Generator) -> Image.Image:
    """Apply one hue to the whole image, as a light box or a scanner does."""
    pixels = np.asarray(image)[..., None] * np.array(_choose(_TINTS, rng))
    return compress_jpeg(Image.fromarray(pixels.astype(np.uint8)), 85)


def draw_arrows(image: Image.Image, lung_mask: np.ndarray, rng: np.random.Generator) -> Image.Image:
    """Draw one to three arrows that point into the lungs."""
    output = resize_to_screen(image).convert("RGB")
    draw, color = ImageDraw.Draw(output), _choose(_ARROW_COLORS, rng)
    lung_points = np.argwhere(lung_mask)[:, ::-1] * output.width / image.width
    for _ in range(rng.integers(1, 4)):
        tip, angle = _choose(lung_points, rng), rng.uniform(0, 2 * math.pi)
        tail, neck, first_barb, second_barb = (
            tuple(tip + length * np.array([math.cos(angle + offset), math.sin(angle + offset)]))
            for length, offset in ((70, 0), (18, 0), (26, 0.45), (26, -0.45))
        )
        draw.line([tail, neck], color, width=6)
        draw.polygon([tuple(tip), first_barb, second_barb], color)
    return output


def embed_in_screenshot(
    image: Image.Image, lung_mask: np.ndarray, rng: np.random.Generator
) -> Image.Image:
    """Place the image in a viewer's window, with a colored title bar and a panel of text."""
    background, text_color = _choose((("#202124", "#dddddd"), ("#f3f3f3", "#222222")), rng)
    margins = (int(rng.integers(170, 320)), 70, int(rng.integers(20, 320)), 40)
    window = ImageOps.expand(resize_to_screen(image).convert("RGB"), margins, background)
    draw, font = ImageDraw.Draw(window), ImageFont.load_default(15)
    draw.rectangle((0, 0, window.width, 32), _choose(("#1a5fd0", "#3c4043", "#0b6e5a"), rng))
    draw.text((12, 7), "Viewer    File    Edit    Tools    Window    Help", "white", font)
    draw.text((12, 80), "Study 1\nChest PA\nSeries 1 of 1\nZoom 100%", text_color, font, spacing=12)
    return window


def _choose(options: Sequence[Any] | np.ndarray, rng: np.random.Generator) -> Any:
    return options[int(rng.integers(len(options)))]


def _find_bounding_box(mask: np.ndarray) -> tuple[int, int, int, int]:
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return left, top, left + width, top + height
