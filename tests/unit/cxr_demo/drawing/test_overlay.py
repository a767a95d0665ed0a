import numpy as np
import pytest

from cxr_demo.drawing import overlay
from tests.support.stub_results import StubMaps, create_result


@pytest.mark.parametrize("name", ["warm", "cool", "lesion"])
def test_palette_starts_transparent_and_brightens(name):
    image = overlay.colorize_heatmap(np.linspace(0, 1, 16)[None], name).convert("RGBA")
    alpha = np.asarray(image.getchannel("A"))[0]
    assert alpha[0] == 0 and alpha[-1] > 127
    assert (np.diff(np.asarray(image.convert("L"), int)) > 0).all()


@pytest.mark.parametrize(
    ("probabilities", "classes", "is_red"),
    [
        ((0.9, 0.1), ["covid", "normal"], True),
        ((0.1, 0.9), ["covid", "normal"], False),
        ((0.9, 0.1), ["clear", "hazy"], False),
    ],
)
def test_only_a_disease_is_drawn_in_red(probabilities, classes, is_red):
    result = create_result(probabilities, classes=classes)
    image = result.models["wnet"].render_overlay(result.film)
    red, _, blue = image.getpixel((150, 100))
    assert red > blue if is_red else blue > red
    assert image.getpixel((250, 100)) == (100, 100, 100)  # The heatmap is 0 here.


def test_lung_contour_follows_the_mask_and_omits_specks():
    mask = StubMaps().compute_lung_mask()
    mask[3:6, 3:6] = True
    (contour,) = overlay.find_lung_contours(mask)
    assert [*contour.min(0), *contour.max(0)] == pytest.approx([0.25, 0.25, 0.75, 0.75], abs=0.01)
