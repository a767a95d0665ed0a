"""Checkpoints, which resume one model's training run exactly."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from cxr_demo.errors import CxrError
from cxr_demo.io.filesystem import write_atomically
from cxr_demo.models import format1

CHECKPOINT_VERSION = 2

History = list[dict[str, float]]  # the step, loss and scores of each validation


@dataclass
class Checkpoint:
    """The state of a run after `step` optimizer steps."""

    settings: dict[str, Any]  # everything that must be equal for a run to resume it
    step: int
    history: History
    model: dict[str, Tensor]
    optimizer: dict[str, Any]
    scheduler: dict[str, Any]


@dataclass
class Format1Checkpoint:
    """The weights of the stage that a version 1 run was training.

    Its optimizer state belongs to other losses and heads, so only the weights are continued.
    """

    tensors: dict[str, Tensor]


def get_checkpoint_path(output_directory: Path, model_name: str) -> Path:
    """Return the path of a model's checkpoint."""
    return output_directory / "checkpoints" / model_name / "checkpoint.pt"


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    """Write `checkpoint` atomically."""
    with write_atomically(path) as temporary_path:
        torch.save(vars(checkpoint) | {"version": CHECKPOINT_VERSION}, temporary_path)


def load_checkpoint(
    path: Path, settings: dict[str, Any], overwrite: bool = False
) -> Checkpoint | Format1Checkpoint | None:
    """Return the checkpoint that a run with `settings` continues, or None if it starts anew.

    Raises:
        CxrError: The checkpoint is from a different run, and `overwrite` is false.
    """
    if not path.exists():
        return None
    try:
        fields = torch.load(path, map_location="cpu", weights_only=True)
        version = fields.pop("version")
    except Exception:  # the unpickler and the zip reader share no narrower base class
        version = None
    if version == 1:
        return Format1Checkpoint(format1.migrate_tensor_names(fields["model"]))
    if version == CHECKPOINT_VERSION:
        cause = _describe_difference(settings, fields["settings"])
        if not cause:
            return Checkpoint(**fields)
    else:
        cause = "it is damaged, or from a later release"
    if overwrite:
        return None
    raise CxrError(
        f"Cannot resume {path}: {cause}. Repeat that run's command, choose another --out, "
        "or pass --overwrite to start again."
    )


def _describe_difference(settings: dict[str, Any], stored_settings: dict[str, Any]) -> str:
    for name, value in settings.items():
        if value != (stored_value := stored_settings.get(name)):
            if name.endswith("_digest"):
                return f"the {name.removesuffix('_digest').replace('_', ' ')} changed"
            return f"{name}={value} differs from the checkpoint's {name}={stored_value}"
    return ""
