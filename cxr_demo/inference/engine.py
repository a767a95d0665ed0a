"""Run both models on a batch: in ONNX Runtime on a CPU where possible, else in PyTorch."""

import logging
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any, Protocol

import numpy as np

from cxr_demo.inference.onnx_backend import OnnxBackend, UnusableGraphError
from cxr_demo.models.outputs import ModelOutput, map_arrays, run_second_stage, wrap_unet_output
from cxr_demo.models.serialization import SavedModel, has_shared_first_stage

logger = logging.getLogger(__name__)

EngineOutputs = dict[str, ModelOutput[np.ndarray]]  # by model name


class Backend(Protocol):
    """Loads stages, and converts between NumPy and its own array type."""

    name: str

    def load_stage(self, model: SavedModel, stage_index: int) -> Callable[..., Any]: ...
    def enter_inference(self) -> AbstractContextManager[None]: ...
    def convert_input(self, images: np.ndarray) -> Any: ...
    def convert_output(self, array: Any, /) -> np.ndarray: ...


class InferenceEngine:
    """Thread-safe. A first stage that the two models share runs once."""

    def __init__(self, models: Mapping[str, SavedModel], backend: Backend) -> None:
        self.backend = backend
        self._logit_weights = models["wnet"].config.stage_logit_weights
        self._unet = backend.load_stage(models["unet"], 0)
        self._first_stage = (
            None if has_shared_first_stage(models) else backend.load_stage(models["wnet"], 0)
        )
        self._second_stage = backend.load_stage(models["wnet"], 1)

    def __call__(self, images: np.ndarray) -> EngineOutputs:
        """Run both models on uint8 `images` of shape (B, S, S)."""
        with self.backend.enter_inference():
            inputs = self.backend.convert_input(images)
            unet_output = self._unet(images=inputs)
            first_output = self._first_stage(images=inputs) if self._first_stage else unet_output
            outputs = {
                "unet": wrap_unet_output(unet_output),
                "wnet": run_second_stage(
                    self._second_stage, inputs, first_output, self._logit_weights
                ),
            }
            return {
                name: map_arrays(output, self.backend.convert_output)
                for name, output in outputs.items()
            }


def create_engine(models: Mapping[str, SavedModel], device: str, fast: bool) -> InferenceEngine:
    """Use ONNX Runtime if `fast`, `device` is "cpu" and the graphs fit; otherwise PyTorch."""
    graph_error = None
    if fast and device == "cpu":
        try:
            return InferenceEngine(models, OnnxBackend())
        except UnusableGraphError as error:
            graph_error = error
    from cxr_demo.inference.torch_backend import TorchBackend

    engine = InferenceEngine(models, TorchBackend(device))
    if graph_error:
        logger.warning("Running PyTorch, which is slower: %s", graph_error)
    return engine
