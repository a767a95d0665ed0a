from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import pytorch_grad_cam
import torch
from PIL import ImageOps

from cxr_demo.inference import encoder_cam
from cxr_demo.models.factory import load_classifier
from cxr_demo.transforms import preprocess_image


@pytest.fixture(scope="module")
def pixels(analyzer, chest_image):
    return preprocess_image(chest_image, analyzer.configs["unet"].image_size)[0]


def test_target_has_a_gradient_for_a_class_whose_logit_is_constant():
    disease_logits = torch.tensor([1.0, -2.0], requires_grad=True)
    logits = torch.cat([disease_logits, torch.zeros(1)])
    log_odds = encoder_cam.compute_log_odds(logits, class_index=2)
    torch.testing.assert_close(log_odds, logits.softmax(0)[2].logit())
    assert (torch.autograd.grad(log_odds, disease_logits)[0] < 0).all()


@pytest.mark.parametrize("name", ["unet", "wnet"])
def test_concurrent_cams_equal_the_stock_library(name, analyzer, pixels):
    label = analyzer.classes[1]

    def compute_cam(method):
        directory = analyzer.weights_directory
        return encoder_cam.compute_encoder_cams(directory, pixels, method, {name: [label]})

    with ThreadPoolExecutor(3) as pool:
        cams = list(pool.map(compute_cam, encoder_cam.METHOD_TITLES))
    classifier = load_classifier(analyzer.weights_directory, name)
    images = torch.tensor(pixels)[None, None] / 255
    for method, cam in zip(encoder_cam.METHOD_TITLES, cams, strict=True):
        with getattr(pytorch_grad_cam, method)(classifier, [classifier.cam_layer]) as stock_cam:
            expected_cam = stock_cam(
                images, [partial(encoder_cam.compute_log_odds, class_index=1)]
            )[0]
        np.testing.assert_allclose(cam[name][label], expected_cam, atol=1e-3)
    assert cams[-1][name][label].max() == pytest.approx(1, abs=0.01)


def test_heatmap_spans_the_region_that_each_stage_reads(analyzer, chest_image):
    result = analyzer.analyze(ImageOps.expand(chest_image, (200, 0, 0, 0), 255))
    image_size = analyzer.configs["unet"].image_size
    labels = {name: ["covid"] for name in result.models}

    def compute_constant_cams(*_):
        return {name: {"covid": np.ones((image_size,) * 2, np.float32)} for name in labels}

    heatmaps = encoder_cam.compute_encoder_heatmaps(
        result, analyzer.weights_directory, image_size, "GradCAM", labels, compute_constant_cams
    )
    expected_boxes = {
        "unet": (200 / result.film.width, 0, 1, 1),
        "wnet": np.clip(result.models["wnet"].roi_box, 0, 1),
    }
    for name, expected_box in expected_boxes.items():
        heatmap = heatmaps[name]["covid"]
        rows, columns = np.nonzero(heatmap > 0.5)
        box = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]) / len(
            heatmap
        )
        assert box == pytest.approx(expected_box, abs=0.02)
