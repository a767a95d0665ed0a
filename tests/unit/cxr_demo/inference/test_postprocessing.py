import numpy as np
import pytest

from cxr_demo.inference.postprocessing import OutputMaps
from cxr_demo.models.outputs import ModelOutput, StageOutput, UNetOutput
from tests.support.models import make_lung_mask, make_model_config, make_saved_model


@pytest.fixture(scope="module")
def wnet():
    return make_saved_model(make_model_config())


def make_maps(wnet, crop_box=(0, 0, 1, 1), roi=(0, 0, 1, 1)):
    """The lesion fills the upper half of the lung on the left of the ROI."""
    opacity_logits = np.full((1, 64, 64), -9, np.float32)
    opacity_logits[:, 16:32, 8:28] = 9
    weights = wnet.stages[1].tensors["opacity_head.weight"][0].astype(np.float32)
    logits = np.array([9, 0, 0, 0], np.float32)
    fields = {"logits": logits, "cam_features": weights * opacity_logits}
    first = UNetOutput(
        **fields,
        opacity_logits=-opacity_logits,
        lung_logits=make_lung_mask().numpy() * 20 - 10,
        gate_logits=None,
    )
    second = StageOutput(**fields, opacity_logits=opacity_logits, roi=np.array(roi, np.float32))
    return OutputMaps(wnet, ModelOutput(logits, None, first, second), crop_box)


def test_opaque_fractions_use_the_patients_sides(wnet):
    fractions = make_maps(wnet).compute_opaque_fractions()
    assert fractions == pytest.approx({"right": 0.5, "left": 0}, abs=0.02)


def test_lesion_boxes_are_in_fractions_of_the_uncropped_image(wnet):
    (box,) = make_maps(wnet, crop_box=(0.5, 0, 1, 1)).compute_lesion_boxes()
    assert box == pytest.approx((0.5 + 4 / 64, 16 / 64, 0.5 + 14 / 64, 32 / 64), abs=0.01)


def test_heatmap_is_placed_through_the_roi_and_the_crop(wnet):
    maps = make_maps(wnet, crop_box=(0, 0.5, 1, 1), roi=(0.5, 0, 0.5, 1))
    assert maps.get_roi_box() == pytest.approx((0.5, 0.5, 1, 1))
    center_y, center_x = (np.argwhere(maps.compute_heatmap("covid") > 0).mean(0) + 0.5) / 112
    assert (center_x, center_y) == pytest.approx((0.5 + 9 / 64, 0.5 + 12 / 64), abs=0.01)
