import pytest
import torch

from tests.support.models import make_lung_mask
from train.randomness import seed_everything
from train.transforms import lung_edits


def measure_visible_fractions(edit):
    """Return the fraction of the lungs' bounding box that each of 40 random crops still shows."""
    lung_mask, ramp = make_lung_mask(128), (torch.arange(128.0) + 0.5) / 128
    fractions = []
    for seed in range(40):
        fraction = 1.0
        for coordinates, (start, stop) in (
            (ramp.expand(1, 128, 128), (1 / 8, 7 / 8)),
            (ramp[:, None].expand(1, 128, 128), (1 / 4, 3 / 4)),
        ):
            seed_everything(seed)
            visible = edit(coordinates, lung_mask)
            visible = visible[visible > 0].clamp(start, stop)
            fraction *= (visible.max() - visible.min()).item() / (stop - start)
        fractions.append(fraction)
    return fractions


@pytest.mark.parametrize(
    ("edit", "minimum", "maximum"),
    [
        (lung_edits.crop_tightly, 0.8, 1.0),
        (lung_edits.truncate_lungs, 0.35, 0.77),
        (lung_edits.crop_single_lung, 0.4, 0.6),
    ],
)
def test_crops_show_the_intended_fraction_of_the_lungs(edit, minimum, maximum):
    fractions = measure_visible_fractions(edit)
    assert minimum <= min(fractions) <= max(fractions) <= maximum


def test_opacify_lung_brightens_exactly_one_lung():
    seed_everything(0)
    lung_mask = make_lung_mask(128)
    edited = lung_edits.opacify_lung(0.8 - 0.6 * lung_mask, lung_mask)
    darker, brighter = sorted([edited[0, 64, 36].item(), edited[0, 64, 92].item()])
    assert darker == pytest.approx(0.2)
    assert brighter > 0.6
