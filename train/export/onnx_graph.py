"""Export a stage's PyTorch definition as an ONNX graph that holds no weights."""

import contextlib
import io
import logging
import warnings
from collections.abc import Collection

import onnx
import torch
from onnxscript import ir, optimizer
from torch import Tensor, nn

from cxr_demo.inference.onnx_backend import format_graph_signature
from cxr_demo.models.factory import get_stages, load_network
from cxr_demo.models.outputs import get_second_stage_inputs
from cxr_demo.models.serialization import TENSORS_FILE_NAME, SavedModel

_WRAPPER_PREFIX = "stage."


class _DictOutputWrapper(nn.Module):
    """Returns a stage's output as a dict of tensors, since the exporter takes no dataclass."""

    def __init__(self, stage: nn.Module) -> None:
        super().__init__()
        self.stage = stage

    def forward(self, *inputs: Tensor) -> dict[str, Tensor]:
        output = self.stage(*inputs)
        return {name: value for name, value in vars(output).items() if value is not None}


@torch.no_grad()
def export_graph(model: SavedModel, stage_index: int) -> bytes:
    """Return the serialized graph of one stage, for batch size 1.

    Inputs are named after the stage's `forward` parameters, outputs after the fields of its
    output, and initializers after its state dict keys.
    """
    stages = get_stages(load_network(model))
    images = torch.rand(1, 1, model.config.image_size, model.config.image_size)
    inputs = (
        get_second_stage_inputs(images, stages[0](images)) if stage_index else {"images": images}
    )
    wrapper = _DictOutputWrapper(stages[stage_index]).eval()
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        # Not optimized, so that each weight keeps its name. ONNX Runtime folds them on load.
        program = torch.onnx.export(
            wrapper,
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=list(wrapper(*inputs.values())),
            opset_version=20,
            dynamo=True,
            optimize=False,
        )
    assert program
    for value in list(program.model.graph.initializers.values()):
        value.name = str(value.name).removeprefix(_WRAPPER_PREFIX)
    weight_names = set(stages[stage_index].state_dict())
    _fold_constants(program.model, weight_names)
    graph = program.model_proto
    _remove_weights_and_metadata(graph, weight_names)
    signature = format_graph_signature(model.config, stage_index)
    onnx.helper.set_model_props(graph, {"signature": signature})
    return graph.SerializeToString()


def _fold_constants(model: ir.Model, weight_names: set[str]) -> None:
    """Fold all but the weights. An absent bias is exported as nodes, which block fast kernels."""
    optimizer.fold_constants(
        model, should_fold=lambda node: weight_names.isdisjoint(v.name for v in node.inputs if v)
    )
    optimizer.remove_unused_nodes(model)


def _remove_weights_and_metadata(model: onnx.ModelProto, weight_names: Collection[str]) -> None:
    """Mark the weights as external, and delete the stack traces, which hold local paths."""
    graph = model.graph
    for tensor in graph.initializer:
        if tensor.name in weight_names and tensor.data_type == onnx.TensorProto.FLOAT:
            onnx.external_data_helper.set_external_data(tensor, TENSORS_FILE_NAME)
            tensor.ClearField("raw_data")
    del graph.value_info[:]
    nodes = [*graph.node, *(node for function in model.functions for node in function.node)]
    for proto in (graph, *nodes, *graph.input, *graph.output, *graph.initializer):
        del proto.metadata_props[:]
