"""Render heatmaps and lung outlines as images."""

from collections.abc import Collection
from functools import cache
from typing import Literal

import cv2
import numpy as np
from PIL import Image, ImageDraw

from cxr_demo.labels import NORMAL_LABEL

DEFAULT_OPACITY = 0.7

PaletteName = Literal["warm", "cool", "lesion"]

# Each palette's luminance increases monotonically, so it is readable without color vision.
_PALETTE_STOPS = {
    "cool": [(8, 70, 140), (20, 140, 175), (130, 225, 215)],
    "lesion": [(150, 80, 0), (240, 160, 20), (255, 235, 140)],
}
# A healthy heatmap or a lesion map can fill the lungs, which must stay visible beneath it.
_MAX_ALPHAS = {"warm": 255, "cool": 140, "lesion": 170}
_MAX_TRANSPARENT_VALUE, _MIN_OPAQUE_VALUE = 0.08, 0.5
_OUTLINE_COLOR = "#8fe3ff"
_MIN_CONTOUR_POINT_COUNT = 40


def select_palette(label: str, classes: Collection[str]) -> PaletteName:
    """Return "warm" for a disease, and "cool" for a class that is or may be healthy."""
    return "warm" if label != NORMAL_LABEL and NORMAL_LABEL in classes else "cool"


@cache
def build_palette(name: PaletteName) -> np.ndarray:
    """Return a uint8 (256, 4) RGBA lookup table whose lowest values are transparent."""
    values = np.linspace(0, 1, 256)
    if name == "warm":
        indices = np.arange(256, dtype=np.uint8)[None]
        colors = cv2.applyColorMap(indices, cv2.COLORMAP_PLASMA)[0, :, ::-1]
    else:
        stops = np.array(_PALETTE_STOPS[name])
        positions = np.linspace(0, 1, len(stops))
        colors = np.column_stack([np.interp(values, positions, channel) for channel in stops.T])
    alpha = np.interp(values, (_MAX_TRANSPARENT_VALUE, _MIN_OPAQUE_VALUE), (0, _MAX_ALPHAS[name]))
    return np.column_stack([colors, alpha]).astype(np.uint8)


def colorize_heatmap(heatmap: np.ndarray, palette_name: PaletteName) -> Image.Image:
    """Convert a float (h, w) `heatmap` in [0, 1] to a mode P image with transparency."""
    image = Image.fromarray((heatmap * 255).astype(np.uint8))
    image.putpalette(build_palette(palette_name).tobytes(), "RGBA")
    return image


def find_lung_contours(lung_mask: np.ndarray) -> list[np.ndarray]:
    """Return each smoothed contour of a Boolean (h, w) mask: (point_count, 2) x and y in [0, 1]."""
    contours, _ = cv2.findContours(
        lung_mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
    )
    smoothed_contours = [
        np.mean([np.roll(contour[:, 0] + 0.5, shift, 0) for shift in range(-3, 4)], 0)
        for contour in contours
        if len(contour) > _MIN_CONTOUR_POINT_COUNT
    ]
    return [contour[::3] / np.array(lung_mask.shape[::-1]) for contour in smoothed_contours]


def draw_overlay(
    image: Image.Image, heatmap: np.ndarray, palette_name: PaletteName, lung_mask: np.ndarray
) -> Image.Image:
    """Return `image` in RGB, under a float `heatmap` in [0, 1] and a Boolean mask's outline."""
    layer = colorize_heatmap(heatmap, palette_name).convert("RGBA")
    layer.putalpha(layer.getchannel("A").point(lambda alpha: alpha * DEFAULT_OPACITY))
    layer = layer.resize(image.size, Image.Resampling.BILINEAR)
    overlay = image.convert("RGB")
    overlay.paste(layer, mask=layer)
    for contour in find_lung_contours(lung_mask):
        points = (np.vstack([contour, contour[:1]]) * image.size).flatten().tolist()
        ImageDraw.Draw(overlay).line(points, _OUTLINE_COLOR, max(1, max(image.size) // 400))
    return overlay
