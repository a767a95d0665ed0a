"""The W-Net: a U-Net whose decoder features enter the encoder of a second U-Net."""

from dataclasses import replace

from torch import Tensor, nn
from torch.nn import functional as F

from cxr_demo.models.config import ModelConfig
from cxr_demo.models.encoders import FeatureInjection, PlainEncoder, build_encoder
from cxr_demo.models.functional import compute_lung_roi, crop_roi, resize, standardize
from cxr_demo.models.outputs import ModelOutput, StageOutput, run_second_stage
from cxr_demo.models.stage import Stage
from cxr_demo.models.unet import UNet

_MASK_SIZE = 56
_LINK_STRIDE = 8  # the second encoder's level that receives the first decoder's features


class RefinementStage(Stage):
    """A second stage that reads only the lung ROI, without text, frames or shoulders.

    With `stage_link="roi_features"`, the first decoder's features in that ROI enter its encoder.
    """

    def __init__(
        self, config: ModelConfig, pretrained: bool = False, drop_path_rate: float = 0.0
    ) -> None:
        first, second = config.stages
        super().__init__(config, 1, build_encoder(second.encoder, pretrained, drop_path_rate))
        self.link = None
        if config.stage_link == "roi_features":
            in_channels = sum(first.decoder_channels[first.head_block_index :])
            self.link = FeatureInjection(self.encoder, in_channels, _LINK_STRIDE)

    def forward(
        self, images: Tensor, lung_logits: Tensor, first_stage_features: Tensor
    ) -> StageOutput[Tensor]:
        """Run on (B, 1, S, S) `images` in [0, 1] and the first stage's outputs for them."""
        lung_mask = resize(lung_logits.detach(), _MASK_SIZE).sigmoid()
        roi = compute_lung_roi(lung_mask)
        # Dilate the mask, to include the apices and the pleura.
        lung_mask = F.avg_pool2d(F.max_pool2d(lung_mask, 3, 1, 1), 3, 1, 1)
        roi_mask = resize(crop_roi(lung_mask, roi, _MASK_SIZE), self.input_size)
        crops = standardize(crop_roi(images, roi, self.input_size), roi_mask) * roi_mask
        if self.link:
            size = self.input_size // _LINK_STRIDE
            features = crop_roi(first_stage_features, roi, size) * resize(roi_mask, size)
            encoder_features = self.link(self.encoder, crops, features)
        else:
            encoder_features = self.encoder(crops)
        embedding = encoder_features[-1].mean((2, 3))
        output = self.forward_heads(embedding, self.forward_decoder(encoder_features), roi_mask)
        return replace(output, roi=roi)


class PaperSecondStage(Stage):
    """The second stage of section 3.2: it max-pools the first decoder's 32-channel output."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config, 1, PlainEncoder(takes_features=True))

    def forward(
        self, images: Tensor, lung_logits: Tensor, first_stage_features: Tensor
    ) -> StageOutput[Tensor]:
        """Run on (B, 32, S, S) `first_stage_features`. The image is not read again."""
        encoder_features = self.encoder(first_stage_features)
        embedding = encoder_features[-1].mean((2, 3))
        decoder_features = self.forward_decoder(encoder_features)
        return self.forward_heads(embedding, decoder_features, lung_logits.detach().sigmoid())


class WNet(nn.Module):
    """Two chained stages. `config.stage_link` selects how they are connected."""

    def __init__(
        self, config: ModelConfig, pretrained: bool = False, drop_path_rate: float = 0.0
    ) -> None:
        super().__init__()
        self.logit_weights = config.stage_logit_weights
        self.first_stage = UNet(config, pretrained, drop_path_rate)
        self.second_stage = (
            PaperSecondStage(config)
            if config.stage_link == "pooled_features"
            else RefinementStage(config, pretrained, drop_path_rate)
        )

    def forward(self, images: Tensor) -> ModelOutput[Tensor]:
        """Run on float32 `images` of shape (B, 1, S, S) in [0, 1]."""
        first_output = self.first_stage(images)
        return run_second_stage(self.second_stage, images, first_output, self.logit_weights)
