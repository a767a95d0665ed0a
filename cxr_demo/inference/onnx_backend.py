"""Run exported stages in ONNX Runtime on a CPU, without importing torch."""

import json
import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import fields
from functools import cached_property, partial
from typing import Any

import numpy as np

from cxr_demo.inference.devices import count_busy_threads, get_worker_count, mark_thread_busy
from cxr_demo.models import format1
from cxr_demo.models.config import ModelConfig
from cxr_demo.models.outputs import StageOutput, UNetOutput
from cxr_demo.models.serialization import SavedModel

# Set before ONNX Runtime is imported, or it stores a device id and sends telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


class UnusableGraphError(Exception):
    """A stage has no ONNX graph that matches its config and tensors."""


def format_graph_signature(config: ModelConfig, stage_index: int) -> str:
    """Return the graph metadata that ties an exported graph to its architecture."""
    stage = config.stages[stage_index]
    return json.dumps(
        [
            [stage.encoder, stage.input_size, stage.decoder_channels, stage.head_block_index],
            [config.image_size, config.head_type, config.stage_link if stage_index else None],
            [config.classes.index(name) for name in config.head_classes],
        ]
    )


class OnnxStage:
    """One stage's sessions, called like the stage's module but with NumPy arrays.

    While other threads are busy, a call uses one core, which has a higher throughput than dividing
    every operator among the cores.
    """

    def __init__(self, model: SavedModel, stage_index: int) -> None:
        stage, config = model.stages[stage_index], model.config
        self._output_class = StageOutput if stage_index else UNetOutput
        self._graph_names = format1.GRAPH_VALUE_NAMES if stage.is_format1 else {}
        if stage_index and config.stage_link != "roi" and model.stages[0].is_format1:
            raise UnusableGraphError("The format 1 U-Net's graph does not output its features.")
        if stage.is_format1:
            tensors = format1.restore_tensor_names(stage.tensors)
            expected_signature = format1.format_graph_signature(
                config.stages[stage_index].model_dump(), config.image_size, len(config.classes)
            )
        else:
            tensors = stage.tensors
            expected_signature = format_graph_signature(config, stage_index)
        try:
            self._create_session = partial(_create_session, stage.graph_path.read_bytes(), tensors)
            self._session = self._create_session(get_worker_count())
        except Exception as error:  # ONNX Runtime's errors have no narrower base class
            raise UnusableGraphError(f"{stage.graph_path} cannot be loaded: {error}") from None
        if self._session.get_modelmeta().custom_metadata_map.get("signature") != expected_signature:
            raise UnusableGraphError(f"{stage.graph_path} was exported from another config.")
        self._input_names = {value.name for value in self._session.get_inputs()}
        graph_outputs = {value.name for value in self._session.get_outputs()}
        self._output_names = {
            field.name: graph_name
            for field in fields(self._output_class)
            if (graph_name := self._graph_names.get(field.name, field.name)) in graph_outputs
        }

    @cached_property
    def _single_thread_session(self) -> Any:
        return self._create_session(1)

    def __call__(self, **inputs: np.ndarray) -> Any:
        session = self._single_thread_session if count_busy_threads() > 1 else self._session
        feeds = {
            graph_name: batch
            for name, batch in inputs.items()
            if (graph_name := self._graph_names.get(name, name)) in self._input_names
        }
        # The graphs have batch size 1: on a CPU, a larger batch only overflows the cache.
        outputs_by_image = [
            session.run(
                list(self._output_names.values()),
                {name: batch[index : index + 1] for name, batch in feeds.items()},
            )
            for index in range(len(inputs["images"]))
        ]
        batches = map(np.concatenate, zip(*outputs_by_image, strict=True))
        return self._output_class(**dict(zip(self._output_names, batches, strict=True)))


def _create_session(graph: bytes, tensors: dict[str, np.ndarray], thread_count: int) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # the separate channel on Windows
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = thread_count
    # Threads that keep spinning after a run would take the cores from the next stage.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # The graph has no weights: their only copy is the safetensors file.
    weights = {
        name: array.astype(np.float32) for name, array in tensors.items() if array.dtype.kind == "f"
    }
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in weights.values()]
    options.add_external_initializers(list(weights), values)
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


class OnnxBackend:
    """The backend whose arrays are NumPy arrays."""

    name = "onnx"

    def load_stage(self, model: SavedModel, stage_index: int) -> Callable[..., Any]:
        """Return the stage's session, or raise `UnusableGraphError`."""
        return OnnxStage(model, stage_index)

    def enter_inference(self) -> AbstractContextManager[None]:
        """Count the calling thread as busy. Sessions are thread-safe, so there is no lock."""
        return mark_thread_busy()

    def convert_input(self, images: np.ndarray) -> np.ndarray:
        """Convert uint8 (B, S, S) to float32 (B, 1, S, S) in [0, 1]."""
        return images[:, None].astype(np.float32) / 255

    def convert_output(self, array: np.ndarray) -> np.ndarray:
        """Return `array` unchanged."""
        return array
