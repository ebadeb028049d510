"""Recovering float weights from the shipped graphs, so that training needs no stored checkpoint."""

import onnx
import torch
import torch.nn.functional as F
from onnx import numpy_helper
from torch import nn


def resume(network, graph_path, *, fresh=()):
    """Load the graph's weights. Those that it lacks, or whose names start as one of `fresh`, stay as they are.

    Export folded each batch normalisation into its convolution, so the network goes on without them.
    """
    for module in network.modules():
        if isinstance(module, nn.Sequential) and isinstance(module[1], nn.BatchNorm2d):
            module[1] = nn.Identity()
    graph = onnx.load(graph_path).graph
    tensors = _dequantised(graph)
    shapes = {tuple(tensor.shape): tensor for tensor in tensors.values()}
    state = {name.partition(".")[2]: tensor for name, tensor in tensors.items()}
    state["height"] = shapes[tuple(network.height.shape)]
    for node in graph.node:
        if node.op_type == "Conv":
            name = _module_name(node)
            weight, bias = (tensors[source] for source in node.input[1:])
            if weight.shape[1] == 1:
                weight, bias = _for_patches(weight, bias)
            state[f"{name}.weight"], state[f"{name}.bias"] = weight, bias
        elif node.op_type == "MatMul" and _module_name(node):
            state[f"{_module_name(node)}.weight"] = tensors[node.input[1]].T
    kept = {name: tensor for name, tensor in state.items() if not name.startswith(fresh)}
    network.load_state_dict(kept, strict=False)
    return network


def _for_patches(weight, bias):
    """Convert a first convolution over the image into one over its `patches`. A kernel of 6 bands fits twice in 8."""
    placed = [F.pad(weight, (left, 8 - weight.shape[3] - left)) for left in range(0, 9 - weight.shape[3], 2)]
    return F.pixel_unshuffle(torch.cat(placed), 4), bias.repeat(len(placed))


def _dequantised(graph):
    tensors = {stored.name: torch.tensor(numpy_helper.to_array(stored)) for stored in graph.initializer}
    for node in graph.node:
        if node.op_type == "DequantizeLinear" and node.input[0] in tensors:
            levels = tensors[node.input[0]].float()
            scale, *zero = (tensors[name].reshape(-1, *[1] * (levels.ndim - 1)) for name in node.input[1:])
            tensors[node.output[0]] = (levels - sum(zero)) * scale
        elif node.op_type == "Identity" and node.input[0] in tensors:
            tensors[node.output[0]] = tensors[node.input[0]]
    return tensors


def _module_name(node):
    """Turn `/encoder/trunk/trunk.0/trunk.0.0/Conv` into `trunk.0.0`; empty for a node of the network itself."""
    return "".join(node.name.split("/")[2:-1][-1:])
