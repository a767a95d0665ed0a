"""Decide whether an image is one frontal chest X-ray, and in which orientation."""

import numpy as np
from PIL import Image, ImageOps

from cxr_demo import labels
from cxr_demo.inference.probabilities import compute_softmax
from cxr_demo.models.config import GateConfig
from cxr_demo.models.outputs import UNetOutput
from cxr_demo.results import Orientation

REJECTION_MESSAGES = {
    labels.OUT_OF_DISTRIBUTION: (
        "This does not look like a frontal chest X-ray. The app needs one front view (PA or AP) "
        "that shows both lungs, not a side view, a CT slice, another body part or a photograph."
    ),
    labels.MULTIPLE_PANELS: (
        "This image shows several X-rays or panels. Crop it to one frontal chest X-ray."
    ),
    labels.SINGLE_LUNG: (
        "This image shows only one lung. Use the whole frontal chest X-ray, with both lungs."
    ),
    labels.TRUNCATED_LUNGS: (
        "Part of the lungs is cut off by the edge of this image. Use the whole frontal chest "
        "X-ray, from the top of both lungs to the diaphragm."
    ),
    labels.BLANKED_LUNGS: (
        "The lungs in this image are blanked out or covered. Use the original frontal chest X-ray."
    ),
}


def classify_input(output: UNetOutput[np.ndarray], config: GateConfig) -> Orientation | str:
    """Return one image's orientation, or the class in `labels.REJECTION_CLASSES` that rejects it.

    Args:
        output: The U-Net's output for the image, without the batch axis.
        config: The U-Net's gate classes and thresholds.
    """
    if not config.is_trained:
        return Orientation()
    probabilities = compute_softmax(output.gate_logits)
    index = int(probabilities.argmax())
    if index == labels.UPRIGHT_INDEX:
        if (output.lung_logits > 0).mean() < config.min_lung_area_fraction:
            return labels.OUT_OF_DISTRIBUTION
        if probabilities[index] >= config.min_upright_probability:
            return Orientation()
    elif index < labels.ORIENTATION_COUNT:
        return Orientation.from_index(index)
    return config.rejection_classes[probabilities[labels.ORIENTATION_COUNT :].argmax()]


def correct_orientation(image: Image.Image, orientation: Orientation) -> Image.Image:
    """Return the upright positive of an 8-bit gray `image` that is in `orientation`."""
    image = Image.fromarray(np.rot90(np.asarray(image), -orientation.quarter_turns))
    return ImageOps.invert(image) if orientation.inverted else image


def describe_correction(orientation: Orientation) -> str:
    """Return the message that tells the user how the image was corrected."""
    rotation = ("", "sideways", "upside down", "sideways")[orientation.quarter_turns]
    faults = filter(None, (rotation, "a negative" if orientation.inverted else ""))
    return f"The image was {' and '.join(faults)}, and was corrected before analysis."
