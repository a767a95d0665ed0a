"""Encoders: timm models through smp, and the paper's plain encoder, which smp lacks."""

from contextvars import ContextVar
from itertools import pairwise
from typing import Any

from segmentation_models_pytorch.base.modules import Conv2dReLU
from segmentation_models_pytorch.encoders import get_encoder
from torch import Tensor, nn

from cxr_demo.models.functional import resize

PLAIN_ENCODER_NAME = "plain"

_injected_features: ContextVar[Tensor] = ContextVar("injected_features")


class PlainEncoder(nn.Module):
    """Two 3 × 3 convolutions per level with max pooling between levels, 32 to 512 channels.

    Args:
        takes_features: The input is a 32-channel feature map, which replaces the first level.
    """

    out_channels = (1, 32, 64, 128, 256, 512)

    def __init__(self, takes_features: bool = False) -> None:
        super().__init__()
        self.levels = nn.ModuleList(
            nn.Sequential(
                nn.MaxPool2d(2) if index else nn.Identity(),
                Conv2dReLU(in_channels, out_channels, 3, padding=1),
                Conv2dReLU(out_channels, out_channels, 3, padding=1),
            )
            for index, (in_channels, out_channels) in enumerate(pairwise(self.out_channels))
        )
        if takes_features:
            self.levels[0] = nn.Identity()

    def forward(self, inputs: Tensor) -> list[Tensor]:
        """Return the input and each level's output, as smp's encoders do."""
        features = [inputs]
        for level in self.levels:
            features.append(level(features[-1]))
        return features


def build_encoder(name: str, pretrained: bool = False, drop_path_rate: float = 0.0) -> Any:
    """Return a one-channel encoder. `name` is a timm model name or `PLAIN_ENCODER_NAME`."""
    if name == PLAIN_ENCODER_NAME:
        return PlainEncoder()
    # Some timm models do not accept the argument, so it is passed only when it has an effect.
    options = {"drop_path_rate": drop_path_rate} if drop_path_rate else {}
    return get_encoder(f"tu-{name}", in_channels=1, weights=pretrained or None, **options)


def find_encoder_level(encoder: Any, stride: int) -> tuple[nn.Module, int]:
    """Return the module that outputs the encoder's features at `stride`, and their channels."""
    if isinstance(encoder, PlainEncoder):
        index = stride.bit_length() - 1
        return encoder.levels[index], encoder.out_channels[index + 1]
    (level,) = (info for info in encoder.model.feature_info if info["reduction"] == stride)
    # timm's feature extractor flattens "stages.1" to "stages_1" in some model families.
    modules = {name.replace(".", "_"): module for name, module in encoder.model.named_modules()}
    return modules[level["module"].replace(".", "_")], level["num_chs"]


class FeatureInjection(nn.Module):
    """Adds external features to one level of an encoder, through a 1 × 1 convolution.

    The convolution is initialized to zero, so a pretrained encoder starts unchanged. timm has no
    API to enter a model midway, so a forward hook does the addition. The hook reads a context
    variable, which keeps concurrent forward passes independent.
    """

    def __init__(self, encoder: nn.Module, in_channels: int, stride: int) -> None:
        super().__init__()
        level, out_channels = find_encoder_level(encoder, stride)
        level.register_forward_hook(_add_injected_features)
        self.projection = nn.Conv2d(in_channels, out_channels, 1, bias=False)
        nn.init.zeros_(self.projection.weight)

    def forward(self, encoder: nn.Module, images: Tensor, features: Tensor) -> list[Tensor]:
        """Run `encoder` on (B, 1, S, S) `images`, adding the (B, C, h, w) `features`."""
        token = _injected_features.set(self.projection(features))
        try:
            return encoder(images)
        finally:
            _injected_features.reset(token)


def _add_injected_features(module: nn.Module, inputs: object, output: Tensor) -> Tensor:
    features = _injected_features.get()
    if output.shape[1] == features.shape[1]:
        return output + resize(features, output.shape[2])
    return output + resize(features, output.shape[1]).permute(0, 2, 3, 1)  # an NHWC transformer
