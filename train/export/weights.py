"""Write trained models as the directory that the app loads."""

import logging
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save

from cxr_demo.io.outputs import OutputWriter
from cxr_demo.models.config import ModelConfig, serialize_config
from cxr_demo.models.factory import Network, get_stages
from cxr_demo.models.serialization import (
    CONFIG_FILE_NAME,
    GRAPH_FILE_NAMES,
    MODEL_FILE_NAMES,
    TENSORS_FILE_NAME,
    SavedModel,
    SavedStage,
    has_shared_first_stage,
    hash_tensors,
)

from .onnx_graph import export_graph

logger = logging.getLogger(__name__)


def convert_to_saved_model(network: Network, config: ModelConfig, directory: Path) -> SavedModel:
    """Return `network` as it will be stored in `directory`: in half precision. Writes nothing."""
    stages = [
        SavedStage(
            {name: _convert_to_half(tensor) for name, tensor in stage.state_dict().items()},
            directory / GRAPH_FILE_NAMES[index],
            is_format1=False,
        )
        for index, stage in enumerate(get_stages(network))
    ]
    return SavedModel(directory, config, stages)


def _convert_to_half(tensor: torch.Tensor) -> np.ndarray:
    """Keep integers, and the rare batch norm statistic that overflows half precision."""
    is_in_range = tensor.is_floating_point() and tensor.abs().max() < torch.finfo(torch.half).max
    return (tensor.half() if is_in_range else tensor).cpu().contiguous().numpy()


def save_models(
    models: Mapping[str, SavedModel], unet: SavedModel, directory: Path, writer: OutputWriter
) -> None:
    """Write `models`, by name. A W-Net whose first stage equals `unet` does not repeat it.

    Every file is serialized before the first is written, so that a slow step cannot be
    interrupted with the two models out of step.
    """
    files = {name: _serialize_model(model, unet) for name, model in models.items()}
    for name, contents in files.items():
        for file_name in MODEL_FILE_NAMES:
            if content := contents.get(file_name):
                writer.write_bytes(directory / name / file_name, content)
            else:
                (directory / name / file_name).unlink(missing_ok=True)


def _serialize_model(model: SavedModel, unet: SavedModel) -> dict[str, bytes]:
    is_shared = len(model.stages) == 2 and has_shared_first_stage({"unet": unet, "wnet": model})
    shared_sha256 = hash_tensors(unet.stages[0].tensors) if is_shared else None
    config = model.config.model_copy(update={"shared_first_stage_sha256": shared_sha256})
    stage_indices = range(is_shared, len(model.stages))
    tensors = {
        f"{index}.{name}": array
        for index in stage_indices
        for name, array in model.stages[index].tensors.items()
    }
    files = {TENSORS_FILE_NAME: save(tensors), CONFIG_FILE_NAME: serialize_config(config)}
    for index in stage_indices:
        try:
            files[GRAPH_FILE_NAMES[index]] = export_graph(model, index)
        except Exception as error:  # whatever the exporter raises must not lose a finished run
            logger.warning(
                "Stage %d of %s has no ONNX graph, and will run in PyTorch: %s: %.200s",
                index,
                model.directory,
                type(error).__name__,
                error,
            )
    return files
