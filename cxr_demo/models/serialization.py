"""Read a weights directory. `docs/weights.md` describes the format."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load

from cxr_demo.errors import WeightsError
from cxr_demo.labels import MODEL_NAMES
from cxr_demo.models import format1
from cxr_demo.models.config import ModelConfig, load_config

BUNDLED_WEIGHTS_DIRECTORY = Path(__file__).parents[1] / "weights"
CONFIG_FILE_NAME = "config.json"
TENSORS_FILE_NAME = "model.safetensors"
METRICS_FILE_NAME = "metrics.json"
CARD_FILE_NAME = "README.md"
FIGURE_FILE_NAMES = ("confusion.png", "roc.png", "calibration.png")
GRAPH_FILE_NAMES = ("first_u.onnx", "second_u.onnx")  # by stage index
MODEL_FILE_NAMES = (TENSORS_FILE_NAME, *GRAPH_FILE_NAMES, CONFIG_FILE_NAME)
# The only files that are uploaded to the Hub or downloaded from it.
WEIGHTS_FILE_NAMES = (
    METRICS_FILE_NAME,
    CARD_FILE_NAME,
    *FIGURE_FILE_NAMES,
    *(f"{name}/{file_name}" for name in MODEL_NAMES for file_name in MODEL_FILE_NAMES),
)

StageTensors = dict[str, np.ndarray]  # a stage's state dict


@dataclass(frozen=True)
class SavedStage:
    """The stored tensors of one stage, and the path of its ONNX graph, which may not exist."""

    tensors: StageTensors
    graph_path: Path
    is_format1: bool


@dataclass(frozen=True)
class SavedModel:
    """A model's config and tensors, loaded without torch."""

    directory: Path
    config: ModelConfig
    stages: list[SavedStage]


def load_saved_model(directory: Path, unet: SavedModel | None = None) -> SavedModel:
    """Read one model's directory. A W-Net may take its first stage from `unet`."""
    for path in (directory / CONFIG_FILE_NAME, directory / TENSORS_FILE_NAME):
        if not path.is_file():
            raise WeightsError(
                f"{path} is missing. A weights directory contains unet/ and wnet/, "
                "as `python -m train fit` writes them."
            )
    config = load_config(directory / CONFIG_FILE_NAME)
    try:
        tensors = load((directory / TENSORS_FILE_NAME).read_bytes())
    except (SafetensorError, KeyError) as error:
        raise WeightsError(
            f"{directory / TENSORS_FILE_NAME} is truncated or damaged: {error}"
        ) from None
    stages = [_extract_stage(tensors, directory, index) for index in range(len(config.stages))]
    has_unused_tensors = sum(len(stage.tensors) for stage in stages) != len(tensors)
    if config.shared_first_stage_sha256:
        if not unet or hash_tensors(unet.stages[0].tensors) != config.shared_first_stage_sha256:
            raise WeightsError(
                f"The first stage of {directory} is the U-Net that it was trained with, and the "
                "U-Net beside it is a different one. Restore it, or run `fit --model wnet`."
            )
        stages[0] = unet.stages[0]
    head_sizes = {np.size(s.tensors.get("classification_head.linear.bias", [])) for s in stages}
    if has_unused_tensors or head_sizes != {len(config.head_classes)}:
        raise WeightsError(f"The weights in {directory} do not fit its config's stages or classes.")
    return SavedModel(directory, config, stages)


def _extract_stage(tensors: Mapping[str, np.ndarray], directory: Path, index: int) -> SavedStage:
    prefix = f"{index}."
    stored = {key.removeprefix(prefix): tensors[key] for key in tensors if key.startswith(prefix)}
    migrated = format1.migrate_tensor_names(stored)
    is_format1 = migrated.keys() != stored.keys()
    return SavedStage(migrated, directory / GRAPH_FILE_NAMES[index], is_format1)


def load_models(directory: Path) -> dict[str, SavedModel]:
    """Read both models of a weights directory, by name, or raise `WeightsError`."""
    unet = load_saved_model(directory / "unet")
    wnet = load_saved_model(directory / "wnet", unet)
    if (len(unet.stages), len(wnet.stages)) != (1, 2):
        raise WeightsError(f"In {directory}, unet/ must have one stage and wnet/ must have two.")
    for field_name in ("classes", "image_size"):
        if getattr(unet.config, field_name) != getattr(wnet.config, field_name):
            raise WeightsError(f"The two models in {directory} differ in {field_name}.")
    return {"unet": unet, "wnet": wnet}


def has_shared_first_stage(models: Mapping[str, SavedModel]) -> bool:
    """Return whether the W-Net's first stage is identical to the U-Net."""
    unet, wnet = models["unet"], models["wnet"]
    return unet.config.stages[0] == wnet.config.stages[0] and (
        unet.stages[0] is wnet.stages[0]
        or hash_tensors(unet.stages[0].tensors) == hash_tensors(wnet.stages[0].tensors)
    )


def hash_tensors(tensors: StageTensors) -> str:
    """Return the hexadecimal SHA-256 of the tensors' values, in the order of their names."""
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(tensors[name].tobytes())
    return digest.hexdigest()


def compute_version(models: Mapping[str, SavedModel]) -> str:
    """Return a 12-digit hash of the tensors and of every config field that affects a result.

    `metrics.json` stores this hash. Default values are excluded, so that a field added to the
    schema does not invalidate stored metrics.
    """
    digest = hashlib.sha256()
    for model in models.values():
        fields = model.config.model_dump(
            exclude={"training", "shared_first_stage_sha256"}, exclude_defaults=True
        )
        digest.update(json.dumps(fields, sort_keys=True).encode())
        for stage in model.stages:
            digest.update(hash_tensors(stage.tensors).encode())
    return digest.hexdigest()[:12]


def compute_format1_version(models: Mapping[str, SavedModel]) -> str:
    """Return the hash that a format 1 `metrics.json` stores for these models."""
    digest = hashlib.sha256()
    for model in models.values():
        config = model.config
        calibration = (config.logit_offsets, config.temperature, config.confidence_threshold)
        fields = [config.classes, config.stage_logit_weights, calibration]
        digest.update(json.dumps(fields).encode())
        for stage in model.stages:
            tensors = format1.restore_tensor_names(stage.tensors)
            for name in sorted(tensors):
                digest.update(tensors[name].tobytes())
    return digest.hexdigest()[:12]
