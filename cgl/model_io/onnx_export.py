"""Exports a PyTorch network as an ONNX graph whose weights stay in the safetensors file."""

import contextlib
import copy
import io
import logging
import warnings
from collections.abc import Container, Mapping
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from cgl.model_io.weight_keys import map_weight_keys


def export_graph(
    network: nn.Module, example_inputs: tuple[Tensor, ...], dynamic_shapes: Any = None
) -> tuple[bytes, tuple[str, ...]]:
    """Return the serialized graph, and the stored keys of the weights that it needs.

    Args:
        network: It is copied, so its device and mode do not change.
        example_inputs: The inputs for one image.
        dynamic_shapes: As for `torch.onnx.export`.
    """
    network = copy.deepcopy(network).cpu().eval()
    exporter_logger = logging.getLogger("torch.onnx")
    with (
        warnings.catch_warnings(action="ignore"),
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.ExitStack() as stack,
    ):
        stack.callback(exporter_logger.setLevel, exporter_logger.level)
        exporter_logger.setLevel(logging.ERROR)
        # Optimization would fold and rename weights. ONNX Runtime does it at load time.
        program = torch.onnx.export(
            network, example_inputs, dynamic_shapes=dynamic_shapes, dynamo=True, optimize=False
        )
    if program is None:
        raise RuntimeError("the ONNX exporter returned no graph")
    model, stored_keys = program.model_proto, map_weight_keys(network)
    _drop_zero_biases(model.graph, stored_keys)
    external_keys = _externalize_weights(model.graph, stored_keys)
    _strip_metadata(model)
    return model.SerializeToString(), external_keys


def _drop_zero_biases(graph: onnx.GraphProto, weight_keys: Container[str]) -> None:
    """Remove the zero bias that the exporter computes for a convolution without one.

    That input prevents ONNX Runtime from folding batch norms and from using its fast kernels.
    """
    for node in graph.node:
        if node.op_type == "Conv" and len(node.input) == 3 and node.input[2] not in weight_keys:
            del node.input[2]
    live_values, live_nodes = {output.name for output in graph.output}, []
    for node in reversed(graph.node):
        if live_values.intersection(node.output):
            live_values.update(node.input)
            live_nodes.append(copy.copy(node))
    del graph.node[:]
    graph.node.extend(reversed(live_nodes))


def _externalize_weights(graph: onnx.GraphProto, stored_keys: Mapping[str, str]) -> tuple[str, ...]:
    """Replace each weight by an external initializer named by its stored key. Return the keys."""
    weights = [tensor for tensor in graph.initializer if tensor.name in stored_keys]
    for tensor in weights:
        tensor.name = stored_keys[tensor.name]
        onnx.external_data_helper.set_external_data(tensor, "weights")
        tensor.ClearField("raw_data")
    for node in graph.node:
        node.input[:] = [stored_keys.get(name, name) for name in node.input]
    return tuple(tensor.name for tensor in weights)


def _strip_metadata(model: onnx.ModelProto) -> None:
    """The exporter's metadata has stack traces with file paths of the training machine."""
    graph = model.graph
    for proto in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        proto.ClearField("metadata_props")
    graph.ClearField("value_info")
    for function in model.functions:
        for node in function.node:
            node.ClearField("metadata_props")
