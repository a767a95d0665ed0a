"""Build the PyTorch modules from a config or from saved weights."""

from pathlib import Path

import torch

from cxr_demo.errors import CxrError, WeightsError
from cxr_demo.labels import MODEL_NAMES
from cxr_demo.models.classifier import CalibratedClassifier
from cxr_demo.models.config import ModelConfig
from cxr_demo.models.serialization import SavedModel, load_models
from cxr_demo.models.stage import Stage
from cxr_demo.models.unet import UNet
from cxr_demo.models.wnet import WNet

Network = UNet | WNet


def build_network(
    config: ModelConfig, pretrained: bool = False, drop_path_rate: float = 0.0
) -> Network:
    """Return an untrained model, with ImageNet encoder weights if `pretrained`."""
    network_class = WNet if config.stage_link else UNet
    return network_class(config, pretrained, drop_path_rate)


def get_stages(network: Network) -> list[Stage]:
    """Return the model's stages in order."""
    return [network.first_stage, network.second_stage] if isinstance(network, WNet) else [network]


def load_network(model: SavedModel) -> Network:
    """Return the saved model on the CPU in eval mode, or raise `WeightsError`."""
    try:
        network = build_network(model.config)
        for stage, saved_stage in zip(get_stages(network), model.stages, strict=True):
            stage.load_state_dict(
                {name: torch.from_numpy(array) for name, array in saved_stage.tensors.items()}
            )
    except (RuntimeError, ValueError, IndexError, TypeError) as error:
        detail = " ".join(str(error).split())[:200]
        raise WeightsError(
            f"The weights in {model.directory} do not fit its config: {detail}"
        ) from None
    return network.eval()


def load_classifier(weights_directory: Path, name: str) -> CalibratedClassifier:
    """Return the model `name`, "unet" or "wnet", as a classifier on the CPU in eval mode."""
    if name not in MODEL_NAMES:
        raise CxrError(f"Unknown model name {name!r}. Choose one of {', '.join(MODEL_NAMES)}.")
    model = load_models(weights_directory)[name]
    return CalibratedClassifier(load_network(model), model.config).eval()
