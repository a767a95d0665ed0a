import numpy as np
import pytest
from PIL import Image

from train.evaluation import gate_variants

LUNG_VALUE = 40
pytestmark = pytest.mark.parametrize("seed", range(4))


def apply_edit(edit, seed):
    """Return the edited pixels of a two-lung phantom, and the fraction of its lungs that remain."""
    lung_mask = np.zeros((120, 100), bool)
    lung_mask[20:100, 10:42] = lung_mask[20:100, 58:90] = True
    image = Image.fromarray(np.where(lung_mask, LUNG_VALUE, 180).astype(np.uint8))
    pixels = np.asarray(edit(image, lung_mask, np.random.default_rng(seed)))
    return pixels, (pixels == LUNG_VALUE).sum() / lung_mask.sum()


@pytest.mark.parametrize(
    ("edit", "min_fraction", "max_fraction"),
    [
        (gate_variants.crop_to_one_lung, 0.5, 0.5),
        (gate_variants.truncate_lungs, 0.48, 2 / 3),
        (gate_variants.blank_lungs, 0, 0),
        (gate_variants.crop_tightly, 1, 1),
        (gate_variants.opacify_one_lung, 0.5, 0.5),
    ],
)
def test_edit_leaves_the_stated_fraction_of_the_lungs(edit, min_fraction, max_fraction, seed):
    assert min_fraction <= apply_edit(edit, seed)[1] <= max_fraction


def test_overlay_varies_in_hue_and_tint_does_not(seed):
    def measure_chromaticity_range(edit):
        # Inside the two lungs, away from the edges where JPEG bleeds color.
        pixels = apply_edit(edit, seed)[0][32:92, [22, 26, 72, 76]] + 1.0
        chromaticity = (pixels / pixels.sum(2, keepdims=True)).reshape(-1, 3)
        return np.ptp(np.percentile(chromaticity, [2, 98], axis=0), axis=0).max()

    assert measure_chromaticity_range(gate_variants.overlay_heatmap) > 0.1
    assert measure_chromaticity_range(gate_variants.apply_tint) < 0.05


def test_panels_hold_at_least_two_images(seed):
    assert apply_edit(gate_variants.tile_panels, seed)[0].size >= 2 * 300 * 360
