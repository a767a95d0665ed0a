"""The bundled weights, through `Analyzer`."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from cxr_demo import Analyzer, labels
from cxr_demo.inference.input_gate import REJECTION_MESSAGES
from cxr_demo.results import Orientation
from tests.support.helpers import get_probabilities, get_sample_dicom_path, make_phantom


def test_analyze_is_thread_safe(analyzer):
    def analyze(image):
        result = analyzer.analyze(image)
        heatmaps = [list(model.heatmaps.values()) for model in result.models.values()]
        return np.concatenate([get_probabilities(result).flatten(), np.ravel(heatmaps)])

    images = [make_phantom(seed, seed % 2) for seed in range(18)]
    with ThreadPoolExecutor(6) as pool:
        assert np.array_equal(list(pool.map(analyze, images)), list(map(analyze, images)))


def test_onnx_runtime_matches_pytorch(analyzer, chest_image):
    torch_analyzer = Analyzer.load(device="cpu", fast=False)
    assert (analyzer.engine.backend.name, torch_analyzer.engine.backend.name) == ("onnx", "torch")
    images = [chest_image, b"", make_phantom(1, True)]
    # PyTorch gets one batch, as it does on a GPU.
    pairs = zip(torch_analyzer.analyze_batch(images), analyzer.analyze_many(images), strict=True)
    for expected, actual in pairs:
        assert actual.status == expected.status
        assert actual.findings == pytest.approx(expected.findings, abs=1e-3)
        if expected.models:
            assert get_probabilities(actual) == pytest.approx(get_probabilities(expected), abs=1e-3)


def test_heatmap_is_aligned_after_padding(analyzer, chest_image):
    padded_image = ImageOps.expand(chest_image, (chest_image.width, 0, 0, 0), 255)
    original, padded = (analyzer.analyze(i).models["wnet"] for i in (chest_image, padded_image))

    def compute_center_x(values):
        return values.sum(0) @ np.linspace(0, 1, len(values)) / values.sum()

    for before, after in [
        (original.lung_mask, padded.lung_mask),
        (original.heatmaps[original.label], padded.heatmaps[original.label]),
    ]:
        assert compute_center_x(after) == pytest.approx(
            0.5 + compute_center_x(before) / 2, abs=0.03
        )


def test_healthy_chest_has_no_disease_evidence_before_attenuation(analyzer, shared_directory):
    result = analyzer.analyze(shared_directory / "originals/commons/Chest_Xray_PA_3-8-2010.png")
    for prediction in result.models.values():
        assert prediction.label == "normal"
        for label in ("covid", "pneumonia", "other"):
            attenuation = min(1, 4 * prediction.probabilities[label])
            covered_area = (prediction.heatmaps[label] / attenuation > 0.1).mean()
            assert covered_area < 0.1 * prediction.lung_mask.mean()


@pytest.mark.parametrize(
    ("transform", "orientation", "expected_note"),
    [
        (lambda image: image.rotate(90, expand=True), Orientation(1), "sideways"),
        (lambda image: image.rotate(180), Orientation(2), "upside down"),
        (ImageOps.invert, Orientation(0, True), "a negative"),
        (
            lambda image: ImageOps.invert(image.rotate(270, expand=True)),
            Orientation(3, True),
            "sideways and a negative",
        ),
    ],
)
def test_orientation_is_corrected(transform, orientation, expected_note, analyzer, chest_image):
    result = analyzer.analyze(transform(chest_image))
    assert result.orientation == orientation
    assert expected_note in result.message
    expected = get_probabilities(analyzer.analyze(chest_image))
    assert np.array_equal(get_probabilities(result), expected)


def test_non_chest_images_are_rejected(analyzer):
    document = Image.new("L", (600, 800), 255)
    ImageDraw.Draw(document).text((40, 40), "Dear colleague, thank you.\n" * 25, 0, font_size=24)
    fractal = Image.effect_mandelbrot((300, 300), (-2, -1, 1, 1), 50)
    names = ("693_UNCR", "MR2_UNCR", "US1_UNCR", "OT-PAL-8-face")
    scans = [get_sample_dicom_path(f"{name}.dcm") for name in names]
    for result in analyzer.analyze_many([document, fractal, *scans]):
        assert (result.status, result.models) == ("rejected", {})
        assert result.message == REJECTION_MESSAGES[labels.OUT_OF_DISTRIBUTION]
