"""Migration of weights that were stored in format version 1."""

import json
from collections.abc import Mapping
from typing import Any, TypeVar

Value = TypeVar("Value")

# Current name -> format 1 name.
_MODULE_NAMES = {
    "classification_head": "head",
    "opacity_head": "opacity",
    "segmentation_head": "lungs",
    "gate_head": "gate",
}
GRAPH_VALUE_NAMES = {
    "images": "films",
    "cam_features": "features",
    "opacity_logits": "opacity",
    "lung_logits": "lungs",
    "gate_logits": "gate",
    "roi": "window",
}
_STAGE_KEYS = {
    "encoder": "encoder",
    "input_size": "size",
    "decoder_channels": "decoder_channels",
    "head_block_index": "head_block",
}
_CONFIG_KEYS = {
    "classes": "classes",
    "image_size": "film_size",
    "stage_logit_weights": "stage_shares",
    "logit_offsets": "offsets",
    "temperature": "temperature",
    "confidence_threshold": "inconclusive_below",
}
_TRAINING_KEYS = {
    "hyperparameters": "recipe",
    "image_counts": "films",
    "inherited_image_counts": "inherited_films",
    "left_out_sources": "left_out",
}


def migrate_config(fields: dict[str, Any]) -> dict[str, Any]:
    """Convert the fields of a format 1 `config.json` to the current schema."""
    stages = [_rename_keys(stage, _STAGE_KEYS) for stage in fields["stages"]]
    return _rename_keys(fields, _CONFIG_KEYS) | {
        "stages": stages,
        "stage_link": "roi" if len(stages) == 2 else None,
        "training": _rename_keys(fields.get("training", {}), _TRAINING_KEYS),
    }


def migrate_tensor_names(tensors: Mapping[str, Value]) -> dict[str, Value]:
    """Give one stage's format 1 tensors their current names. Current names are unchanged."""
    return _rename_modules(tensors, {old: new for new, old in _MODULE_NAMES.items()})


def restore_tensor_names(tensors: Mapping[str, Value]) -> dict[str, Value]:
    """Invert `migrate_tensor_names`, for format 1 ONNX graphs and version hashes."""
    return _rename_modules(tensors, _MODULE_NAMES)


def format_graph_signature(stage: Mapping[str, Any], image_size: int, class_count: int) -> str:
    """Return the signature in the metadata of a format 1 ONNX graph."""
    stage_fields = {old: stage[new] for new, old in _STAGE_KEYS.items()}
    return json.dumps([stage_fields, image_size, class_count])


def _rename_keys(fields: Mapping[str, Any], keys: Mapping[str, str]) -> dict[str, Any]:
    return {new: fields[old] for new, old in keys.items() if old in fields}


def _rename_modules(tensors: Mapping[str, Value], names: Mapping[str, str]) -> dict[str, Value]:
    renamed = {}
    for key, tensor in tensors.items():
        module_name, separator, suffix = key.partition(".")
        renamed[names.get(module_name, module_name) + separator + suffix] = tensor
    return renamed
