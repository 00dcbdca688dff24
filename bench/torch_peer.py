"""Runs the networks of onnx_networks.py in PyTorch on a GPU, an operator at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import onnx
import torch
from torch.nn import functional

from .binding import Array

# Each takes the node's attributes, then its operands.
OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": lambda _, x, y: x + y,
    "Clip": lambda _, x, low, high: x.clamp(low, high),
    "Conv": lambda a, x, w, b: functional.conv2d(
        x, w, b, a["strides"], a["pads"][:2], groups=a["group"]
    ),
    "Div": lambda _, x, y: x / y,
    "Erf": lambda _, x: x.erf(),
    "Flatten": lambda _, x: x.flatten(1),
    "Gemm": lambda _, x, w, b: functional.linear(x, w, b),
    "GlobalAveragePool": lambda _, x: x.mean((2, 3), keepdim=True),
    "LayerNormalization": lambda _, x, w, b: functional.layer_norm(x, w.shape, w, b),
    "MatMul": lambda _, x, y: x @ y,
    "MaxPool": lambda a, x: functional.max_pool2d(
        x, a["kernel_shape"], a["strides"], a["pads"][:2]
    ),
    "Mul": lambda _, x, y: x * y,
    "Relu": lambda _, x: x.relu(),
    "Reshape": lambda _, x, shape: x.reshape(shape),
    "Softmax": lambda _, x: x.softmax(-1),
    "Transpose": lambda a, x: x.permute(a["perm"]),
}


def forward_of(graph: onnx.GraphProto) -> Callable[[Any], Any]:
    values = {}
    for tensor in graph.initializer:
        array = onnx.numpy_helper.to_array(tensor)
        on_host = array.ndim == 0 or array.dtype.kind == "i"
        values[tensor.name] = array.tolist() if on_host else torch.tensor(array).cuda()
    steps = [
        (
            OPERATORS[node.op_type],
            {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute},
            list(node.input),
            node.output[0],
        )
        for node in graph.node
    ]

    def forward(x: Any) -> Any:
        known = {**values, graph.input[0].name: x}
        for operator, attributes, inputs, output in steps:
            known[output] = operator(attributes, *[known[name] for name in inputs])
        return known[graph.output[0].name]

    return forward


def runs(model: onnx.ModelProto, x: Array) -> Iterator[tuple[str, Callable[[], Array]]]:
    """Eagerly, and replayed as a CUDA graph. cuDNN chooses its algorithms by trial."""
    if not torch.cuda.is_available():
        return
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    forward, host = forward_of(model.graph), torch.from_numpy(x)
    yield "PyTorch eager", lambda: forward(host.cuda()).cpu().numpy()
    entry, graph = host.cuda(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = forward(entry)

    def replay() -> Any:
        entry.copy_(host)
        graph.replay()
        return result.cpu().numpy()

    yield "PyTorch CUDA graph", replay
