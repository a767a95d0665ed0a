import numpy as np
import pytest
import torch
from pytorch_grad_cam import GradCAM

from cxr_demo.inference.grad_cam import compute_grad_cam
from cxr_demo.labels import DEFAULT_CLASSES
from cxr_demo.models.heads import compute_pooling_weights
from cxr_demo.models.outputs import map_arrays
from tests.support.models import make_model_config, make_network

NORMAL_INDEX = DEFAULT_CLASSES.index("normal")


class HeadWithConstantPooling(torch.nn.Module):
    """A stage's head from its decoder features on, with the pooling weights as a constant."""

    def __init__(self, stage, pooling_weights, lung_mask):
        super().__init__()
        self.stage, self.target_layer = stage, torch.nn.Identity()
        self.pooling_weights, self.lung_mask = pooling_weights, lung_mask

    def forward(self, features):
        features = self.target_layer(features)
        lesion_scores = self.stage.opacity_head(features) - self.stage.opacity_head.bias
        pooled_features = (features * self.pooling_weights).mean((2, 3))
        return self.stage.classification_head(pooled_features, lesion_scores, self.lung_mask)


@pytest.mark.parametrize("factored_head", [False, True])
@pytest.mark.parametrize("index", range(4))
def test_closed_form_equals_pytorch_grad_cam_in_every_cell(factored_head, index):
    config = make_model_config("unet", factored_head=factored_head)
    stage = make_network(config)
    features, lung_mask = torch.randn(1, 8, 6, 6), torch.rand(1, 1, 6, 6)
    with torch.no_grad():
        output = stage.forward_heads(None, [None, features], lung_mask)
        pooling_weights = compute_pooling_weights(output.opacity_logits, lung_mask)

    def compute_target(logits):
        if not factored_head:
            return logits[index] - logits.mean()
        if index == NORMAL_INDEX:
            return logits[index] - logits[:NORMAL_INDEX].logsumexp(0)
        return logits[index] - logits[NORMAL_INDEX]

    head = HeadWithConstantPooling(stage, pooling_weights, lung_mask)
    with GradCAM(head, [head.target_layer]) as library_cam:
        expected = library_cam(features.requires_grad_(), [compute_target])[0]
    tensors = {name: tensor.numpy() for name, tensor in stage.state_dict().items()}
    output = map_arrays(output, lambda tensor: tensor[0].numpy())
    actual = compute_grad_cam(output, tensors, config, DEFAULT_CLASSES[index])
    actual = (actual / pooling_weights[0, 0].numpy()).clip(min=0)
    np.testing.assert_allclose(actual / actual.max(), expected, atol=1e-3)
