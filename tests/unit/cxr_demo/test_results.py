from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from cxr_demo import CxrError
from cxr_demo.results import Orientation, Prediction, Result

PROBABILITIES = {"covid": 0.09, "pneumonia": 0.1, "other": 0.8, "normal": 0.01}
MAPS = SimpleNamespace(
    compute_heatmap=lambda label: np.full((8, 8), label == "other", np.float32),
    compute_lung_mask=lambda: np.zeros((8, 8), bool),
)


def create_result(**fields):
    models = {name: Prediction(PROBABILITIES, 0.6, MAPS) for name in ("unet", "wnet")}
    return Result("a.png", "ok", models=models, film=Image.new("L", (100, 80)), **fields)


def test_task_that_excludes_most_probability_is_inconclusive():
    result = create_result().restrict_to_task("two")
    prediction = result.models["wnet"]
    assert prediction.probabilities == pytest.approx({"covid": 0.9, "normal": 0.1})
    assert prediction.inconclusive and "90% on classes that this task leaves out" in result.message


@pytest.mark.parametrize("quarter_turns", range(4))
def test_masks_and_boxes_map_to_the_original_pixels(quarter_turns):
    upright = np.zeros((80, 120), bool)
    upright[8:24, 60:108] = True
    original = np.rot90(upright, quarter_turns)
    result = create_result(
        orientation=Orientation(quarter_turns), original_size=original.shape[::-1]
    )
    mask = result.map_to_original(upright[::2, ::2])
    assert mask.dtype == bool and np.array_equal(mask, original)
    heatmap = result.map_to_original(upright[::2, ::2] * 0.5)
    assert heatmap.dtype == np.float32 and np.array_equal(heatmap > 0.25, original)
    box = result.map_box_to_original((0.5, 0.1, 0.9, 0.3))
    assert box == pytest.approx(Image.fromarray(original).getbbox())


def test_plot_renders_the_heatmap_of_the_requested_class():
    result = create_result()
    figure = result.plot()
    input_point, wnet_point = (figure.width // 6, 150), (figure.width * 5 // 6, 150)
    assert figure.getpixel(input_point) == result.plot("covid").getpixel(wnet_point) == (0, 0, 0)
    assert figure.getpixel(wnet_point)[0] > 100
    assert result._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(CxrError, match="Unknown label 'flu'"):
        result.plot("flu")


def test_result_without_predictions_cannot_be_plotted():
    result = Result("a.png", "error", "The file is empty.")
    assert result._repr_png_() is None
    with pytest.raises(CxrError, match="The file is empty"):
        result.plot()


def test_only_demonstration_results_are_marked_in_json():
    assert create_result(is_demonstration=True).to_dict()["demonstration"] is True
    assert list(create_result().to_dict()) == ["file", "status", "message", "models", "findings"]
