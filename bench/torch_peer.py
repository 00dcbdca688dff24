"""Runs the networks of onnx_networks.py in PyTorch on a GPU."""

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


def on_device(host: Any, kind: Any) -> Any:
    """Half precision is quickest with channels last, and float32 with them first."""
    is_last = host.ndim == 4 and kind == torch.float16
    return host.to(kind, memory_format=torch.channels_last if is_last else torch.contiguous_format)


def forward_of(graph: onnx.GraphProto, kind: Any) -> Callable[[Any], Any]:
    values = {}
    for tensor in graph.initializer:
        array = onnx.numpy_helper.to_array(tensor)
        on_host = array.ndim == 0 or array.dtype.kind == "i"
        values[tensor.name] = (
            array.tolist() if on_host else on_device(torch.tensor(array).cuda(), kind)
        )
    steps = [
        (
            OPERATORS[node.op_type],
            {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute},
            list(node.input),
            node.output[0],
        )
        for node in graph.node
    ]

    first, last = graph.input[0].name, graph.output[0].name

    def forward(x: Any) -> Any:
        known = {**values, first: on_device(x, kind)}
        for operator, attributes, inputs, output in steps:
            known[output] = operator(attributes, *[known[name] for name in inputs])
        return known[last].float()

    return forward


def as_graph(forward: Callable[[Any], Any], host: Any) -> Callable[[], Array]:
    entry, graph = host.cuda(), torch.cuda.CUDAGraph()
    for _ in range(2):
        forward(entry)
    with torch.cuda.graph(graph):
        result = forward(entry)

    def replay() -> Any:
        entry.copy_(host)
        graph.replay()
        return result.cpu().numpy()

    return replay


def runs(
    model: onnx.ModelProto, x: Array, precision: str
) -> Iterator[tuple[str, Callable[[], Array]]]:
    """Replayed as a CUDA graph, as it is and compiled. cuDNN chooses its algorithms by trial."""
    if not torch.cuda.is_available():
        return
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    torch.compiler.reset()
    kind = torch.float16 if precision == "f16" else torch.float32
    forward, host = forward_of(model.graph, kind), torch.from_numpy(x)
    with torch.no_grad():
        yield f"PyTorch graph {precision}", as_graph(forward, host)
        compiled = torch.compile(forward, fullgraph=True, dynamic=False)
        yield f"PyTorch compiled graph {precision}", as_graph(compiled, host)
