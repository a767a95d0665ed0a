"""The base class of every stage: an encoder, smp's U-Net decoder and the shared heads."""

from typing import Any

from segmentation_models_pytorch.decoders.unet.decoder import UnetDecoder
from torch import Tensor, nn

from cxr_demo.labels import NORMAL_LABEL
from cxr_demo.models.config import ModelConfig
from cxr_demo.models.functional import resize
from cxr_demo.models.heads import (
    FactoredHead,
    LinearHead,
    build_pooled_head,
    compute_pooling_weights,
)
from cxr_demo.models.outputs import StageOutput


class Stage(nn.Module):
    """One encoder and decoder with an opacity head, a classification head and a findings head.

    This is not `smp.Unet`, because the heads read an intermediate decoder block and the decoder
    omits its finest blocks, which are the most expensive.
    """

    def __init__(self, config: ModelConfig, stage_index: int, encoder: Any) -> None:
        super().__init__()
        stage_config = config.stages[stage_index]
        self.input_size = stage_config.input_size
        self.head_block_index = stage_config.head_block_index
        self.encoder = encoder
        channels = stage_config.decoder_channels
        self.decoder = UnetDecoder(encoder.out_channels, channels, n_blocks=len(channels))
        head_channels, class_count = channels[self.head_block_index], len(config.classes)
        self.opacity_head = nn.Conv2d(head_channels, 1, 1)
        self.classification_head = (
            FactoredHead(head_channels, class_count, config.classes.index(NORMAL_LABEL))
            if config.head_type == "factored"
            else LinearHead(head_channels, class_count)
        )
        self.findings_head = (
            build_pooled_head(encoder.out_channels[-1], len(config.finding_names))
            if config.finding_names
            else None
        )

    def forward_decoder(self, encoder_features: list[Tensor]) -> list[Tensor]:
        """Return the output of each decoder block, coarse to fine."""
        *skips, features = encoder_features
        outputs = []
        for block, skip in zip(self.decoder.blocks, reversed(skips), strict=False):
            features = block(features, *skip.shape[2:], skip if skip.shape[1] else None)
            outputs.append(features)
        return outputs

    def forward_heads(
        self, embedding: Tensor, decoder_features: list[Tensor], lung_mask: Tensor
    ) -> StageOutput[Tensor]:
        """Run the shared heads. Outputs are float32, also under autocast.

        Args:
            embedding: (B, C), the spatial mean of the deepest encoder features.
            decoder_features: The output of `forward_decoder`.
            lung_mask: (B, 1, H, H) in [0, 1], at any resolution.
        """
        features = decoder_features[self.head_block_index]
        opacity_logits = self.opacity_head(features).float()
        lung_mask = resize(lung_mask, features.shape[-1])
        cam_features = features.float() * compute_pooling_weights(opacity_logits, lung_mask)
        lesion_scores = opacity_logits - self.opacity_head.bias
        logits = self.classification_head(cam_features.mean((2, 3)), lesion_scores, lung_mask)
        return StageOutput(
            logits=logits.float(),
            cam_features=cam_features,
            opacity_logits=opacity_logits,
            finding_logits=self.findings_head(embedding).float() if self.findings_head else None,
        )
