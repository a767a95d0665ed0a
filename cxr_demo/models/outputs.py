"""Typed model outputs, and the chaining of stages. Arrays are torch tensors or NumPy arrays.

Shapes use B for the batch size, C for channels, and (h, w) for the classification head's grid.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, is_dataclass
from typing import Any, Generic, TypeVar

Array = TypeVar("Array", bound=Any)


@dataclass(frozen=True, kw_only=True)
class StageOutput(Generic[Array]):
    """The outputs that every stage has."""

    logits: Array  # (B, class_count), uncalibrated
    cam_features: Array  # (B, C, h, w): decoder features times the pooling weights
    opacity_logits: Array  # (B, 1, h, w)
    finding_logits: Array | None = None  # (B, finding_count)
    roi: Array | None = None  # (B, 4), see `compute_lung_roi`; None if the maps span the image


@dataclass(frozen=True, kw_only=True)
class UNetOutput(StageOutput[Array]):
    """The outputs of a U-Net, which is also a W-Net's first stage."""

    lung_logits: Array  # (B, 1, H, W), at the last decoder block's resolution
    gate_logits: Array  # (B, gate_class_count)
    decoder_features: Array | None = None  # (B, C, h, w); format 1 ONNX graphs lack it


@dataclass(frozen=True)
class ModelOutput(Generic[Array]):
    """The outputs of a whole model."""

    logits: Array  # (B, class_count), uncalibrated
    finding_logits: Array | None  # (B, finding_count), uncalibrated
    first_stage: UNetOutput[Array]
    second_stage: StageOutput[Array] | None = None

    @property
    def stages(self) -> list[StageOutput[Array]]:
        """The output of each stage, in order."""
        return [self.first_stage, *([self.second_stage] if self.second_stage else [])]


def wrap_unet_output(output: UNetOutput[Array]) -> ModelOutput[Array]:
    """Return a U-Net's output as the output of a one-stage model."""
    return ModelOutput(output.logits, output.finding_logits, output)


def run_second_stage(
    second_stage: Callable[..., StageOutput[Array]],
    images: Array,
    first_output: UNetOutput[Array],
    logit_weights: Sequence[float],
) -> ModelOutput[Array]:
    """Complete a W-Net's forward pass, in PyTorch or in ONNX Runtime.

    Args:
        second_stage: The second stage's module or ONNX session.
        images: (B, 1, S, S) in [0, 1].
        first_output: The first stage's output for `images`.
        logit_weights: Each stage's weight in the class logits: (0, 1), or (0.5, 0.5) in format 1.
    """
    second_output = second_stage(**get_second_stage_inputs(images, first_output))
    logits: Any = logit_weights[0] * first_output.logits + logit_weights[1] * second_output.logits
    # Findings belong to the result and not to one model, so both stages contribute to them.
    finding_logits = second_output.finding_logits
    if finding_logits is not None and first_output.finding_logits is not None:
        finding_logits = (finding_logits + first_output.finding_logits) / 2
    return ModelOutput(logits, finding_logits, first_output, second_output)


def get_second_stage_inputs(images: Array, first_output: UNetOutput[Array]) -> dict[str, Any]:
    """Return the second stage's keyword arguments, which are also its ONNX input names."""
    return {
        "images": images,
        "lung_logits": first_output.lung_logits,
        "first_stage_features": first_output.decoder_features,
    }


def map_arrays(output: Any, function: Callable[[Any], Any]) -> Any:
    """Return a copy of an output dataclass with `function` applied to each array."""
    if is_dataclass(output):
        values = {name: map_arrays(value, function) for name, value in vars(output).items()}
        return type(output)(**values)  # type: ignore[misc]
    return None if output is None else function(output)
