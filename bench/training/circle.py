"""Writes a convolutional network of PyTorch's as a Circle file, which onert can train."""

import operator
from typing import Any

import numpy as np
import torch

from tests.peers.harness.model import Model

ACTIVATIONS = {torch.nn.ReLU: "RELU", torch.nn.ReLU6: "RELU6"}


class UnwritableError(Exception):
    """The network has a layer that onert does not train."""


def window(m: Any, layer: Any, x: Any) -> tuple[Any, dict[str, Any]]:
    """PyTorch pads both ends alike, which with a stride is not what SAME does."""
    pad, stride = np.max(layer.padding), int(np.max(layer.stride))
    options = {
        "stride_w": stride,
        "stride_h": stride,
        "padding": "SAME" if stride == 1 else "VALID",
    }
    if stride > 1 and pad:  # A pool's input comes from a ReLU, so zeros will do for it too.
        shape = np.add(x.shape, [0, 2 * pad, 2 * pad, 0])
        margins = np.array([[0, 0], [pad, pad], [pad, pad], [0, 0]], np.int32)
        x = m.op("PAD", [x, margins], m.tensor("float32", shape))
    return x, options


def add_layer(m: Any, layer: Any, inputs: list[Any], shape: list[int]) -> Any:
    x = inputs[0]
    if isinstance(layer, torch.nn.Identity | torch.nn.Dropout) or layer is torch.flatten:
        return x
    if (
        isinstance(layer, torch.nn.AdaptiveAvgPool2d)
        or layer is torch.nn.functional.adaptive_avg_pool2d
    ):
        return m.op("MEAN", [x, [1, 2]], m.tensor("float32", [1, shape[-1]]))
    out = m.tensor("float32", shape)
    weights = [p.detach().numpy() for p in getattr(layer, "parameters", list)()]
    if type(layer) in ACTIVATIONS:
        return m.op(ACTIVATIONS[type(layer)], [x], out)
    if layer in (operator.add, operator.iadd):
        return m.op("ADD", inputs, out)
    if isinstance(layer, torch.nn.Linear):
        return m.op("FULLY_CONNECTED", [x, *weights], out)
    if not isinstance(layer, torch.nn.Conv2d | torch.nn.MaxPool2d):
        raise UnwritableError(layer)
    x, options = window(m, layer, x)
    if not weights:
        size = layer.kernel_size
        return m.op("MAX_POOL_2D", [x], out, filter_width=size, filter_height=size, **options)
    if layer.groups == 1:
        return m.op("CONV_2D", [x, weights[0].transpose(0, 2, 3, 1), weights[1]], out, **options)
    filter_ = weights[0].transpose(1, 2, 3, 0)
    return m.op("DEPTHWISE_CONV_2D", [x, filter_, weights[1]], out, depth_multiplier=1, **options)


def to_circle(network: torch.nn.Module, example: torch.Tensor) -> bytes:
    """Its batch norms must be folded. The file takes channels last, and ends in a softmax."""
    from torch.fx.passes.shape_prop import ShapeProp

    if not isinstance(network, torch.nn.Sequential) and example.ndim != 4:
        raise UnwritableError("a network over sequences")
    traced, m = torch.fx.symbolic_trace(network), Model(b"CIR0", 0)
    ShapeProp(traced).propagate(example)
    values: dict[Any, Any] = {}
    for node in traced.graph.nodes:
        dims = list(node.meta["tensor_meta"].shape)
        shape, inputs = [dims[0], *dims[2:], dims[1]], [values[one] for one in node.all_input_nodes]
        if node.op == "placeholder":
            values[node] = m.input("float32", shape)
        elif node.op == "output":
            m.output(m.op("SOFTMAX", inputs, m.tensor("float32", shape), beta=1.0))
        else:
            layer = traced.get_submodule(node.target) if node.op == "call_module" else node.target
            values[node] = add_layer(m, layer, inputs, shape)
    return bytes(m)
