import io

import cv2
import numpy as np
import pytest
from PIL import Image

from cxr_demo.inference.color_overlay import has_color_overlay
from tests.support.color_variants import NON_OVERLAY_EDITS, OVERLAYS
from tests.support.helpers import encode_image

LUNG_MASK = np.zeros((224, 224), np.uint8)
for center_x in (65, 160):
    cv2.ellipse(LUNG_MASK, (center_x, 105), (40, 75), 0, 0, 360, 1, cv2.FILLED)
LUNG_MASK = LUNG_MASK > 0


@pytest.mark.parametrize("edit", OVERLAYS + NON_OVERLAY_EDITS)
@pytest.mark.parametrize("image_format", ["BMP", "JPEG"])
def test_only_overlays_are_detected(edit, image_format, chest_image):
    rng = np.random.default_rng(0)
    for _ in range(4):
        content = encode_image(edit(chest_image, LUNG_MASK, rng), image_format)
        assert has_color_overlay(Image.open(io.BytesIO(content)), LUNG_MASK) == (edit in OVERLAYS)


def test_even_color_that_fades_outside_the_lungs_is_an_overlay(chest_image):
    dilated_mask = cv2.dilate(LUNG_MASK.astype(np.float32), np.ones((15, 15)))
    opacity = 0.4 * cv2.GaussianBlur(dilated_mask, (0, 0), 3)[..., None]
    pixels = np.asarray(chest_image.resize(LUNG_MASK.shape))[..., None]
    blended = (1 - opacity) * pixels + opacity * (0, 130, 180)
    assert has_color_overlay(Image.fromarray(blended.astype(np.uint8)), LUNG_MASK)


@pytest.mark.parametrize("pixel_count", [0, 1, 224 * 224])
def test_degenerate_masks_are_accepted(pixel_count):
    lung_mask = (np.arange(224 * 224) < pixel_count).reshape(224, 224)
    assert not has_color_overlay(Image.new("RGB", (64, 64), "teal"), lung_mask)
