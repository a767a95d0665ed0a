"""Choose a new model's architecture, and initialize it from existing weights."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from cxr_demo.errors import CxrError
from cxr_demo.labels import (
    NORMAL_LABEL,
    ORIENTATION_COUNT,
    OUT_OF_DISTRIBUTION,
    REJECTION_CLASSES,
)
from cxr_demo.models.config import GateConfig, ModelConfig, StageConfig
from cxr_demo.models.factory import Network, build_network, get_stages
from cxr_demo.models.serialization import SavedModel
from cxr_demo.models.stage import Stage

from ..config import DEFAULT_INPUT_SIZE, TrainingConfig
from .checkpoint import Format1Checkpoint

logger = logging.getLogger(__name__)


def build_model_config(
    name: str,
    config: TrainingConfig,
    classes: list[str],
    finding_names: list[str],
    image_size: int,
    initial_config: ModelConfig | None = None,
) -> ModelConfig:
    """Return the uncalibrated config of the model `name`.

    With `initial_config`, the stages keep its encoders and decoders, and a gate that `config`
    does not train keeps its classes.
    """
    stage_count = 2 if name == "wnet" else 1
    stages = [
        StageConfig(
            encoder=config.encoder,
            input_size=DEFAULT_INPUT_SIZE,
            decoder_channels=list(channels),
            head_block_index=config.head_block_index,
        )
        for channels in config.decoder_channels[:stage_count]
    ]
    if initial_config:
        stages = initial_config.stages
    if config.input_size:
        stages = [stage.model_copy(update={"input_size": config.input_size}) for stage in stages]
    gate = initial_config.gate if initial_config else GateConfig(is_trained=False)
    if config.gate:
        rejection_classes = [
            name
            for name in REJECTION_CLASSES
            if name == OUT_OF_DISTRIBUTION or getattr(config.gate, name)
        ]
        gate = GateConfig(
            rejection_classes=rejection_classes,
            min_upright_probability=config.min_upright_probability,
        )
    return ModelConfig(
        classes=classes,
        image_size=image_size,
        stages=stages,
        head_type="factored" if config.factored_head and NORMAL_LABEL in classes else "linear",
        stage_link=config.stage_link if stage_count == 2 else None,
        stage_logit_weights=[0.0, 1.0][-stage_count:],
        finding_names=finding_names,
        gate=gate,
    )


def adopt_first_stage(config: ModelConfig, unet: SavedModel) -> ModelConfig:
    """Return the W-Net `config` with the first stage, heads and gate of `unet`."""
    for name in ("classes", "image_size"):
        if getattr(config, name) != getattr(unet.config, name):
            raise CxrError(
                f"The U-Net in {unet.directory} has {name}={getattr(unet.config, name)}, and this "
                f"run has {getattr(config, name)}. Train both models."
            )
    fields = {name: getattr(unet.config, name) for name in ("head_type", "finding_names", "gate")}
    return config.model_copy(update=fields | {"stages": [unet.config.stages[0], config.stages[1]]})


def initialize_network(
    model_config: ModelConfig,
    config: TrainingConfig,
    initial_model: SavedModel | None,
    shared_unet: SavedModel | None,
) -> Network:
    """Build a model from `initial_model`'s weights, or else from ImageNet's or random ones.

    A W-Net's first stage then takes the weights of `shared_unet`, if that is given.
    """
    is_pretrained = config.pretrained and not initial_model
    try:
        network = build_network(model_config, is_pretrained, config.drop_path_rate)
    except (RuntimeError, ValueError, TypeError, OSError) as error:
        raise CxrError(f"Cannot build the encoder {config.encoder!r}: {error}") from None
    stages = get_stages(network)
    if initial_model:
        for stage, saved_stage in zip(stages, initial_model.stages, strict=True):
            transfer_weights(stage, model_config, saved_stage.tensors, initial_model.config)
    if shared_unet:
        # A U-Net that is trained on chests is also a better second stage than ImageNet's.
        has_same_encoder = len({stage.encoder for stage in model_config.stages}) == 1
        for stage in stages if is_pretrained and has_same_encoder else stages[:1]:
            transfer_weights(stage, model_config, shared_unet.stages[0].tensors, shared_unet.config)
    return network


def load_format1_checkpoint(
    network: Network, config: ModelConfig, checkpoint: Format1Checkpoint, path: Path
) -> None:
    """Copy the weights of the version 1 checkpoint at `path` into the network's last stage."""
    stage, tensors = get_stages(network)[-1], checkpoint.tensors
    has_same_encoder = all(
        key in tensors and tensors[key].shape == tensor.shape
        for key, tensor in stage.encoder.state_dict(prefix="encoder.").items()
    )
    class_count = len(tensors["classification_head.linear.bias"])
    if not has_same_encoder or class_count != len(config.classes):
        raise CxrError(f"{path} has another encoder or other classes. Choose another --out.")
    source_config = config.model_copy(update={"head_type": "linear", "gate": GateConfig()})
    transfer_weights(stage, config, tensors, source_config)
    logger.warning(
        "%s is a version 1 checkpoint. The losses have changed since, so training continues "
        "from its weights with a new optimizer and schedule.",
        path,
    )


def transfer_weights(
    stage: Stage, config: ModelConfig, tensors: Mapping[str, Any], source_config: ModelConfig
) -> None:
    """Copy a stage's `tensors`, arrays or tensors, into `stage` wherever they fit.

    Rows of the output layers are matched by class, finding or gate class, and a row with no match
    keeps its random initialization.
    """
    row_names, source_row_names = _get_row_names(config), _get_row_names(source_config)
    for key, target in stage.state_dict().items():
        if key not in tensors:
            continue
        source = torch.as_tensor(tensors[key])
        layer_name = key.rpartition(".")[0]
        if layer_name in row_names and source.shape[1:] == target.shape[1:]:
            source_rows = dict(zip(source_row_names[layer_name], source, strict=True))
            for index, row_name in enumerate(row_names[layer_name]):
                if row_name in source_rows:
                    target[index] = source_rows[row_name]
        elif source.shape == target.shape:
            target.copy_(source)


def _get_row_names(config: ModelConfig) -> dict[str, Sequence[str | int]]:
    return {
        "classification_head.linear": config.head_classes,
        "findings_head.1": config.finding_names,
        "gate_head.1": [*range(ORIENTATION_COUNT), *config.gate.rejection_classes],
    }
