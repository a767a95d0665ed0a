"""`cxr_demo.load_model` and `cxr_demo.preprocess_image`."""

import logging
import os
from functools import lru_cache

import torch

from cxr_demo import transforms
from cxr_demo.analyzer import Analyzer
from cxr_demo.io.image import ImageSource, load_image
from cxr_demo.models.classifier import CalibratedClassifier
from cxr_demo.models.factory import load_classifier
from cxr_demo.models.hub import WEIGHTS_VARIABLE, resolve_weights_directory

Weights = str | os.PathLike[str] | None

logger = logging.getLogger(__name__)


def load_model(name: str, weights: Weights = None) -> CalibratedClassifier:
    """Return a model as an `nn.Module` on the CPU in eval mode, or raise `CxrError`.

    The module maps float32 (B, 1, S, S) images in [0, 1] to (B, class_count) calibrated logits. It
    also has `classes`, `embed(images)`, and `cam_layer` for pytorch-grad-cam.

    Args:
        name: "unet" or "wnet".
        weights: As for `Analyzer.load`.
    """
    return load_classifier(resolve_weights_directory(weights), name)


def preprocess_image(
    source: ImageSource, weights: Weights = None, correct_orientation: bool = True
) -> torch.Tensor:
    """Return the float32 (1, S, S) input in [0, 1] that `Analyzer` gives the models.

    An image that `Analyzer` rejects is returned as it was decoded, and a warning is logged.

    Args:
        source: A path, bytes, an open binary file, a PIL image or an array.
        weights: As for `Analyzer.load`. They set S, which is 224 for the bundled weights.
        correct_orientation: Whether to correct a rotated or inverted image, which runs the models.

    Raises:
        CxrError: The image is unreadable.
    """
    analyzer = _load_analyzer(weights or os.environ.get(WEIGHTS_VARIABLE))  # type: ignore[arg-type]
    result = analyzer.analyze(source) if correct_orientation else None
    if result and result.status == "rejected":
        logger.warning("Analyzer rejects this image: %s", result.message)
    image = (result and result.film) or load_image(source)
    pixels, _ = transforms.preprocess_image(image, analyzer.configs["unet"].image_size)
    return torch.tensor(pixels[None]) / 255


@lru_cache(maxsize=2)
def _load_analyzer(weights: Weights) -> Analyzer:
    return Analyzer.load(weights, device="cpu")
