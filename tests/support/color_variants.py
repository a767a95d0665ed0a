"""Random color edits of a chest X-ray: overlays to reject, and other edits to accept.

Each takes a mode "L" image, its Boolean lung mask and a NumPy generator, and returns RGB.
"""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

COLORS = ["red", "lime", "yellow", "cyan", "blue", "magenta", "orange"]
COLORMAPS = ["JET", "PLASMA", "HOT", "INFERNO", "VIRIDIS", "TURBO"]


def resize_mask(lung_mask, image):
    return cv2.resize(lung_mask.astype(np.float32), image.size) > 0.5


def sample_lung_point(lung_mask, image, rng):
    return (rng.choice(np.argwhere(lung_mask))[::-1] + 0.5) / lung_mask.shape[::-1] * image.size


def blend(image, colors, alpha):
    pixels = np.asarray(image.convert("RGB"), np.float32)
    return Image.fromarray((pixels + (colors - pixels) * alpha).clip(0, 255).astype(np.uint8))


def add_heatmap(image, lung_mask, rng, colormaps=COLORMAPS):
    y, x = np.mgrid[:28, :28] / 28
    heatmap = np.zeros((28, 28), np.float32)
    for _ in range(rng.integers(1, 4)):
        center_x, center_y = sample_lung_point(lung_mask, image, rng) / image.size
        squared_distance = (x - center_x) ** 2 + (y - center_y) ** 2
        heatmap += rng.uniform(0.5, 1) * np.exp(-squared_distance / 2 / rng.uniform(0.06, 0.2) ** 2)
    heatmap = cv2.resize(heatmap / heatmap.max(), image.size)
    colormap = getattr(cv2, f"COLORMAP_{rng.choice(colormaps)}")
    colors = cv2.applyColorMap((heatmap * 255).astype(np.uint8), colormap)[..., ::-1]
    alpha = [1, heatmap[..., None], heatmap[..., None] > 0.4][rng.integers(3)]
    return blend(image, colors, alpha * rng.uniform(0.3, 0.6))


def add_lung_mask(image, lung_mask, rng):
    color = np.asarray(Image.new("RGB", (1, 1), rng.choice(COLORS)))
    mask = resize_mask(lung_mask, image)
    if rng.random() < 0.5:  # another tool's mask, without the heart
        mask[image.height // 2 :, image.width * 2 // 5 : image.width * 2 // 3] = False
    if rng.random() < 0.2:
        mask[:, image.width // 2 :] = False
    return blend(image, color, mask[..., None] * rng.uniform(0.2, 0.6))


def add_lung_outline(image, lung_mask, rng):
    mask = resize_mask(lung_mask, image).view(np.uint8)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    pixels, width = np.array(image.convert("RGB")), max(1, max(image.size) // 400)
    return Image.fromarray(cv2.drawContours(pixels, contours, -1, (77, 216, 255), width))


def add_tint(image, lung_mask, rng):
    if rng.random() < 0.5:
        return blend(image, 0, 1 - rng.uniform(0.6, 1.25, 3))
    middle = [(60, 110, 190), (160, 120, 75), (90, 140, 140)][rng.integers(3)]
    return ImageOps.colorize(image, tuple(rng.integers(0, 40, 3).tolist()), "white", middle)


def add_color_cast(image, lung_mask, rng):
    """Imitate a phone photograph: uneven white balance, a vignette and sensor noise."""
    gains = cv2.resize(rng.uniform(0.85, 1.1, (2, 2, 3)).astype(np.float32), (4, 4))
    gains[1:3, 1:3] *= rng.uniform(1, 1.08, 3)
    gains = cv2.resize(gains, image.size, interpolation=cv2.INTER_CUBIC)
    noise = rng.normal(0, rng.uniform(1, 6), gains.shape)
    return blend(image, np.asarray(image)[..., None] * gains + noise, 1)


def add_annotations(image, lung_mask, rng):
    annotated, size = image.convert("RGB"), image.width
    draw, color = ImageDraw.Draw(annotated), rng.choice(COLORS)
    for _ in range(rng.integers(1, 5)):
        point = sample_lung_point(lung_mask, image, rng)
        width = max(1, round(size * rng.uniform(0.003, 0.018)))
        radii = size * rng.uniform(0.04, 0.16, 2)
        shape = rng.choice(["arrow", "ellipse", "rectangle", "text"])
        if shape == "arrow":
            angle = rng.uniform(0, 2 * np.pi)
            tail = point + radii[0] * np.array([np.cos(angle), np.sin(angle)])
            draw.line([*point, *tail], color, width)
            draw.regular_polygon((*point, 2.5 * width), 3, 90 - np.degrees(angle), color)
        elif shape == "text":
            font = ImageFont.load_default(size * rng.uniform(0.03, 0.07))
            draw.text(tuple(point), "Opacity", color, font)
        else:
            getattr(draw, shape)([*(point - radii), *(point + radii)], outline=color, width=width)
    return annotated


def add_window_frame(image, lung_mask, rng):
    """Cover the edges, outside the lungs, with a viewer's title bar and side panels."""
    framed = image.convert("RGB")
    left, top, right, _ = Image.fromarray(resize_mask(lung_mask, image)).getbbox()
    width, height = image.size
    for box in [(0, 0, left, height), (right, 0, width, height), (0, 0, width, top)]:
        framed.paste(tuple(rng.integers(0, 256, 3).tolist()), box)
    return framed


OVERLAYS = [add_heatmap, add_lung_mask, add_lung_outline]
NON_OVERLAY_EDITS = [add_tint, add_color_cast, add_annotations, add_window_frame]
