"""Grad-CAM (Selvaraju et al. 2017) at the classification head, in closed form.

With the pooling weights held constant, the spatial mean of the gradient with respect to the
decoder features follows from the head's weights. No backward pass is needed, so a heatmap does
not import torch or touch CUDA. The tests compare the result with pytorch-grad-cam's.
"""

import numpy as np

from cxr_demo.inference.probabilities import compute_softmax
from cxr_demo.labels import NORMAL_LABEL
from cxr_demo.models.config import ModelConfig
from cxr_demo.models.outputs import StageOutput
from cxr_demo.models.serialization import StageTensors


def compute_grad_cam(
    output: StageOutput[np.ndarray], tensors: StageTensors, config: ModelConfig, label: str
) -> np.ndarray:
    """Return the signed float32 (h, w) Grad-CAM of `label`, times the pooling weights.

    The target of a linear head is the class's logit minus the mean logit. That of a factored
    head is a disease's log-odds against normal, or normal's log-odds against all diseases.

    Args:
        output: One stage's output for one image, without the batch axis.
        tensors: That stage's weights.
        config: The model's config.
        label: One of `config.classes`.
    """
    weights = tensors["classification_head.linear.weight"].astype(np.float32)
    if config.head_type == "linear":
        gradient = weights[config.classes.index(label)] - weights.mean(0)
    else:
        gradient = tensors["opacity_head.weight"].astype(np.float32).flatten()
        gradient *= tensors["classification_head.lesion_scale"]
        if label == NORMAL_LABEL:
            gradient = -gradient
        else:
            disease_logits = np.delete(output.logits, config.classes.index(NORMAL_LABEL))
            expected_weights = compute_softmax(disease_logits) @ weights
            gradient += weights[config.head_classes.index(label)] - expected_weights
    return np.einsum("c,chw->hw", gradient, output.cam_features)
