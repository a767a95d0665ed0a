"""The U-Net, which is also the architecture of the W-Net's first stage."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from cxr_demo.labels import ORIENTATION_COUNT
from cxr_demo.models.config import ModelConfig
from cxr_demo.models.encoders import build_encoder
from cxr_demo.models.functional import resize, standardize
from cxr_demo.models.heads import build_pooled_head
from cxr_demo.models.outputs import UNetOutput
from cxr_demo.models.stage import Stage


class UNet(Stage):
    """Predicts the gate class, the lung mask and the class from the whole image."""

    def __init__(
        self, config: ModelConfig, pretrained: bool = False, drop_path_rate: float = 0.0
    ) -> None:
        stage_config = config.stages[0]
        super().__init__(config, 0, build_encoder(stage_config.encoder, pretrained, drop_path_rate))
        gate_class_count = ORIENTATION_COUNT + len(config.gate.rejection_classes)
        self.gate_head = build_pooled_head(self.encoder.out_channels[-1], gate_class_count)
        self.segmentation_head = nn.Conv2d(stage_config.decoder_channels[-1], 1, 3, padding=1)

    def forward(self, images: Tensor) -> UNetOutput[Tensor]:
        """Run on float32 `images` of shape (B, 1, S, S) in [0, 1]."""
        images = resize(images, self.input_size)
        encoder_features = self.encoder(standardize(images, torch.ones_like(images)))
        embedding = encoder_features[-1].mean((2, 3))
        decoder_features = self.forward_decoder(encoder_features)
        lung_logits = self.segmentation_head(decoder_features[-1]).float()
        # Detach `lung_logits` so that the classification loss does not backpropagate through
        # the pooling mask.
        output = self.forward_heads(embedding, decoder_features, lung_logits.detach().sigmoid())
        return UNetOutput(
            **vars(output),
            lung_logits=lung_logits,
            gate_logits=self.gate_head(embedding).float(),
            decoder_features=_concatenate_blocks(decoder_features[self.head_block_index :]),
        )


def _concatenate_blocks(blocks: list[Tensor]) -> Tensor:
    """Concatenate decoder outputs at the resolution of the first, which is the coarsest."""
    size = blocks[0].shape[-1]
    return torch.cat([F.adaptive_avg_pool2d(block, size) for block in blocks], 1).float()
