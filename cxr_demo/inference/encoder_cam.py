"""Class activation maps at an encoder layer, from stock pytorch-grad-cam.

The default heatmap is taken at the classification head, where it is zero outside the lungs. These
are not, so they can expose a shortcut. They run on the CPU, and import torch on first use.
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cxr_demo.inference.postprocessing import HEATMAP_SIZE, warp_to_image
from cxr_demo.results import Result
from cxr_demo.transforms import preprocess_image

if TYPE_CHECKING:
    from torch import Tensor

    from cxr_demo.models.classifier import CalibratedClassifier

# Each key is the name of a class in pytorch_grad_cam.
METHOD_TITLES = {"GradCAM": "Grad-CAM", "GradCAMPlusPlus": "Grad-CAM++", "LayerCAM": "LayerCAM"}

LabelsByModel = Mapping[str, Sequence[str]]
CamsByModel = dict[str, dict[str, np.ndarray]]
CamFunction = Callable[[Path, np.ndarray, str, LabelsByModel], CamsByModel]

# pytorch-grad-cam keeps its state in hooks on the model, so concurrent calls corrupt each other.
_lock = threading.Lock()


def compute_log_odds(logits: "Tensor", class_index: int) -> "Tensor":
    """Return the CAM target: one class's scalar log-odds, from (class_count,) `logits`.

    A raw logit is no target, because a factored head's logit for `normal` is constant.
    """
    other_indices = [index for index in range(len(logits)) if index != class_index]
    return logits[class_index] - logits[other_indices].logsumexp(0)


def compute_encoder_cams(
    weights_directory: Path, pixels: np.ndarray, method: str, labels: LabelsByModel
) -> CamsByModel:
    """Run a CAM method. The arguments and the result can be pickled. Thread-safe.

    Args:
        weights_directory: The directory that holds both models.
        pixels: The models' input, uint8 (S, S).
        method: A key of `METHOD_TITLES`.
        labels: The classes to explain, by model name.

    Returns:
        By model name and class: float32 (S, S) in [0, 1], scaled to its own peak. It spans the
        input of the model's last stage.
    """
    import pytorch_grad_cam
    import torch

    images = torch.tensor(pixels, dtype=torch.float32)[None, None] / 255
    cams: CamsByModel = {}
    with _lock, torch.enable_grad():
        for name, model_labels in labels.items():
            classifier = _load_frozen_classifier(weights_directory, name)
            with getattr(pytorch_grad_cam, method)(classifier, [classifier.cam_layer]) as cam:
                cams[name] = {}
                for label in model_labels:
                    target = partial(compute_log_odds, class_index=classifier.classes.index(label))
                    cams[name][label] = cam(images, [target])[0]
    return cams


def compute_encoder_heatmaps(
    result: Result,
    weights_directory: Path,
    image_size: int,
    method: str,
    labels: LabelsByModel,
    compute_cams: CamFunction = compute_encoder_cams,
) -> CamsByModel:
    """Return the CAMs of `compute_encoder_cams`, resampled so that they span `result.film`.

    `result` comes from the models in `weights_directory`, whose input is `image_size` pixels wide.
    `compute_cams` may be a wrapper that runs `compute_encoder_cams` in another process.
    """
    assert result.film
    pixels, crop_box = preprocess_image(result.film, image_size)
    return {
        name: {
            label: warp_to_image(cam, result.models[name].roi_box or crop_box, HEATMAP_SIZE)
            for label, cam in cams.items()
        }
        for name, cams in compute_cams(weights_directory, pixels, method, labels).items()
    }


@cache
def _load_frozen_classifier(weights_directory: Path, name: str) -> "CalibratedClassifier":
    """Load a classifier whose autograd graph starts at `cam_layer`, to shorten `backward()`."""
    from cxr_demo.models.factory import load_classifier

    classifier = load_classifier(weights_directory, name).requires_grad_(False)
    classifier.cam_layer.register_forward_hook(
        lambda module, inputs, output: output.detach().requires_grad_().clone()
    )
    return classifier
