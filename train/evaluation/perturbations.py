"""Copies of an image as users upload them, which should not change the result.

They share no code with the training transforms, so that they test more than memorization.
"""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

SCREEN_SIZE = (640, 640)

# Maps a mode "L" image to a mode "L" or "RGB" image.
Perturbation = Callable[[Image.Image, np.random.Generator], Image.Image]


def compress_jpeg(image: Image.Image, quality: int) -> Image.Image:
    """Return `image` after a round trip through JPEG."""
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=quality)
    return Image.open(stream)


def resize_to_screen(image: Image.Image) -> Image.Image:
    """Return a copy that just fits `SCREEN_SIZE`, with the same aspect ratio."""
    return ImageOps.contain(image, SCREEN_SIZE, Image.Resampling.LANCZOS)


def _make_small_jpeg(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    return compress_jpeg(ImageOps.contain(image, (300, 300), Image.Resampling.LANCZOS), 70)


def _add_text(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    output = resize_to_screen(image)
    draw, font = ImageDraw.Draw(output), ImageFont.load_default(24)
    draw.text((12, 10), f"CHEST PORTABLE\nID {rng.integers(10**7)}", 255, font)
    draw.text((output.width - 70, 40), "L", 255, ImageFont.load_default(56))
    draw.text((12, output.height - 36), "kV 110   mAs 3.2   W 2048  L 1024", 255, font)
    return output


def _add_white_margins(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    page = ImageOps.expand(resize_to_screen(image), tuple(rng.integers(90, 380, 4).tolist()), 255)
    caption = "Figure 2. Frontal radiograph on admission."
    ImageDraw.Draw(page).text((60, page.height - 60), caption, 0, ImageFont.load_default(20))
    return page


def _add_letterbox(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    return ImageOps.pad(resize_to_screen(image), (1280, 720) if rng.random() < 0.5 else (640, 1136))


def _simulate_phone_photo(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Simulate a tilted screen in its bezel, with glare, a tint, blur and sensor noise."""
    screen = ImageOps.expand(resize_to_screen(image), 70, 25)
    width, height = screen.size
    corners = np.array([0, 0, 0, height, width, height, width, 0]) + rng.uniform(-45, 45, 8)
    tilted = screen.transform(
        screen.size, Image.Transform.QUAD, corners.tolist(), Image.Resampling.BILINEAR, fillcolor=90
    ).filter(ImageFilter.GaussianBlur(0.8))
    glare_rows, glare_columns = (
        np.exp(-((np.linspace(0, 1, size, dtype=np.float32) - rng.random()) ** 2) / 0.06)
        for size in (height, width)
    )
    glare = rng.uniform(20, 70) * np.outer(glare_rows, glare_columns)
    noise = 3 * rng.standard_normal(glare.shape, np.float32)
    luminance = 0.85 * np.asarray(tilted, np.float32) + 12 + glare + noise
    pixels = luminance[..., None] * rng.uniform((0.8, 0.9, 0.95), (1, 1, 1.15)).astype(np.float32)
    return compress_jpeg(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), 85)


PERTURBATIONS: dict[str, Perturbation] = {
    "300 px JPEG": _make_small_jpeg,
    "burnt-in text": _add_text,
    "white margins": _add_white_margins,
    "letterbox": _add_letterbox,
    "phone photo": _simulate_phone_photo,
    "sideways": lambda image, rng: image.rotate(int(rng.choice((90, 270))), expand=True),
    "upside down": lambda image, rng: image.rotate(180),
    "negative": lambda image, rng: ImageOps.invert(image),
}
