"""A model as a plain classifier: a batch of images in, calibrated logits out."""

import torch
from torch import Tensor, nn

from cxr_demo.models.config import ModelConfig
from cxr_demo.models.encoders import find_encoder_level
from cxr_demo.models.unet import UNet
from cxr_demo.models.wnet import WNet

_CAM_STRIDE = 16


class CalibratedClassifier(nn.Module):
    """Wraps a `UNet` or a `WNet`. It has no input gate and does not correct orientation.

    Attributes:
        network: The wrapped model, whose typed output also has the masks and findings.
        classes: The class of each logit.
        image_size: The input's height and width.
    """

    logit_offsets: Tensor

    def __init__(self, network: UNet | WNet, config: ModelConfig) -> None:
        super().__init__()
        self.network = network
        self.classes = list(config.classes)
        self.image_size = config.image_size
        self.temperature = config.temperature
        self.register_buffer("logit_offsets", torch.from_numpy(config.offset_vector))

    @property
    def cam_layer(self) -> nn.Module:
        """The last stage's encoder level at stride 16, a target layer for pytorch-grad-cam.

        In a W-Net that crops, its map spans the lung ROI and not the whole image.
        """
        stage = self.network.second_stage if isinstance(self.network, WNet) else self.network
        return find_encoder_level(stage.encoder, _CAM_STRIDE)[0]

    def forward(self, images: Tensor) -> Tensor:
        """Map float32 (B, 1, S, S) `images` in [0, 1] to (B, class_count) calibrated logits."""
        return (self.network(images).logits + self.logit_offsets) / self.temperature

    def embed(self, images: Tensor) -> Tensor:
        """Return (B, C) embeddings: the pooled features that the classification head reads."""
        output = self.network(images)
        stage_output = output.second_stage if isinstance(self.network, WNet) else output
        return stage_output.cam_features.mean((2, 3))
