"""Real files through the decoder and both models."""

import numpy as np
import pytest
from PIL import Image, ImageOps

from benchmarks.images import encode_dicom
from cxr_demo.inference.color_overlay import COLOR_OVERLAY_MESSAGE
from cxr_demo.inference.input_gate import REJECTION_MESSAGES
from cxr_demo.labels import OUT_OF_DISTRIBUTION
from tests.support.color_variants import NON_OVERLAY_EDITS, OVERLAYS
from tests.support.helpers import encode_image, get_probabilities, get_sample_dicom_path, read_csv


def test_compressed_dicom_gives_the_same_probabilities(analyzer):
    uncompressed = analyzer.analyze(get_sample_dicom_path("RG1_UNCR.dcm"))
    compressed = analyzer.analyze(get_sample_dicom_path("RG1_J2KR.dcm"))
    assert uncompressed.message == ""
    assert get_probabilities(compressed) == pytest.approx(get_probabilities(uncompressed), abs=1e-4)


def test_leg_dicom_is_rejected(analyzer):
    assert analyzer.analyze(get_sample_dicom_path("RG3_UNCR.dcm")).status == "rejected"


def test_monochrome1_dicom_needs_no_correction(analyzer, shared_directory):
    result = analyzer.analyze(shared_directory / "originals/formats/CR-MONO1-10-chest")
    assert (result.status, result.message) == ("ok", "")


def test_irregular_files_give_the_result_of_the_control(analyzer, shared_directory):
    directory = shared_directory / "cases"
    control_probabilities = get_probabilities(analyzer.analyze(directory / "control.dcm"))
    cases = [row for row in read_csv(directory / "expected.csv") if row["expected"] != "rejected"]
    assert cases
    for case in cases:
        result = analyzer.analyze(directory / case["file"])
        labels = [prediction.label for prediction in result.models.values()]
        assert labels == ["normal", "normal"], case
        if case["expected"].startswith("same_as_control"):
            assert get_probabilities(result) == pytest.approx(control_probabilities, abs=0.03), case


def test_decoder_notes_reach_the_result(analyzer, chest_image):
    pixels = np.asarray(chest_image.rotate(180)).astype(np.uint16) * 16
    result = analyzer.analyze(encode_dicom(pixels, WindowCenter=128, WindowWidth=256))
    assert "window saturates" in result.message and "upside down" in result.message
    assert get_probabilities(result) == pytest.approx(
        get_probabilities(analyzer.analyze(chest_image)), abs=1e-4
    )


@pytest.mark.parametrize("edit", OVERLAYS + NON_OVERLAY_EDITS)
def test_only_color_overlays_are_rejected(edit, analyzer, chest_image):
    lung_mask = analyzer.analyze(chest_image).models["unet"].lung_mask
    image = edit(chest_image, lung_mask, np.random.default_rng(0))
    result = analyzer.analyze(encode_image(image, "JPEG"))
    assert result.message == (COLOR_OVERLAY_MESSAGE if edit in OVERLAYS else "")


@pytest.mark.parametrize("angle", [0, 90])
def test_own_overlay_is_rejected_in_a_screenshot(angle, analyzer, chest_image):
    result = analyzer.analyze(chest_image)
    for label in analyzer.classes:
        overlay = result.models["wnet"].render_overlay(result.film, label)
        screenshot = ImageOps.expand(overlay, 100, "white").rotate(angle, expand=True)
        assert analyzer.analyze(encode_image(screenshot, "JPEG")).message == COLOR_OVERLAY_MESSAGE


def test_color_photograph_keeps_the_non_chest_message(analyzer):
    pixels = np.random.default_rng(0).integers(0, 256, (12, 12, 3), np.uint8)
    result = analyzer.analyze(Image.fromarray(pixels).resize((300, 300)))
    assert result.message == REJECTION_MESSAGES[OUT_OF_DISTRIBUTION]
