import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from cxr_demo.io.image import load_image
from cxr_demo.transforms import crop_and_resize, find_content_box, preprocess_image
from tests.support.helpers import encode_image


@given(
    margins=st.tuples(*[st.integers(30, 400)] * 4),
    intensity=st.sampled_from([240, 255]),
    noise_std=st.sampled_from([0, 1, 2, 5]),
    image_format=st.sampled_from(["BMP", "JPEG"]),
)
def test_margins_are_cropped(chest_image, margins, intensity, noise_std, image_format):
    page = ImageOps.expand(chest_image, margins, intensity)
    noise = np.random.default_rng(0).normal(0, noise_std, page.size[::-1])
    noisy_page = Image.fromarray((page + noise).round().clip(0, 255).astype(np.uint8))
    crop_box = find_content_box(load_image(encode_image(noisy_page, image_format)))
    expected = [*margins[:2], page.width - margins[2], page.height - margins[3]]
    assert np.multiply(crop_box, page.size * 2) == pytest.approx(expected, abs=16)


def test_flat_noisy_anatomy_is_not_cropped():
    """A bright abdomen at the bottom edge fades into the chest, which a margin does not."""
    rows = np.interp(np.arange(300), [0, 220, 300], [0, 200, 200])
    pixels = rows[:, None] + np.random.default_rng(0).normal(0, 4, (300, 300))
    assert find_content_box(load_image(pixels)) == (0, 0, 1, 1)


def test_mask_is_aligned_with_the_preprocessed_image(chest_image):
    page = ImageOps.expand(chest_image, (200, 40, 60, 100), 255)
    pixels, crop_box = preprocess_image(page, 64)
    mask = crop_and_resize(page.point(lambda value: 255 * (value > 128)), crop_box, 64)
    assert (pixels.shape, pixels.dtype) == ((64, 64), np.uint8)
    assert np.mean((pixels > 128) == (mask > 128)) > 0.97
