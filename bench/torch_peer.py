"""Runs the networks of onnx_networks.py in PyTorch on a GPU."""

from collections.abc import Callable
from typing import Any, NamedTuple

import onnx
import torch
import torch._inductor.config
from torch.nn import functional

from .binding import Array

# Each takes the node's attributes, then its operands.
OPERATORS: dict[str, Callable[..., Any]] = {
    "Add": lambda _, x, y: x + y,
    "Attention": lambda _, queries, keys, values, divisor: functional.scaled_dot_product_attention(
        queries, keys.mT, values, scale=1 / divisor
    ),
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
    "Transpose": lambda a, x: x.permute(a["perm"]),
}


class Step(NamedTuple):
    operator: str
    attributes: dict[str, Any]
    inputs: list[str]


def steps_of(graph: onnx.GraphProto) -> dict[str, Step]:
    """By the name of the result. Attention is one call, as a user of PyTorch would write it."""
    steps: dict[str, Step] = {}
    for node in graph.node:
        attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        step = Step(node.op_type, attributes, list(node.input))
        source = steps.get(step.inputs[0])
        if source and source.operator == "Softmax":
            weights, values = step.inputs
            scores, divisor = steps.pop(steps.pop(weights).inputs[0]).inputs
            step = Step("Attention", {}, [*steps.pop(scores).inputs, values, divisor])
        steps[node.output[0]] = step
    return steps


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
            array.tolist()
            if on_host
            else torch.nn.Parameter(on_device(torch.tensor(array).cuda(), kind), False)
        )
    steps = [(OPERATORS[s.operator], *s[1:], output) for output, s in steps_of(graph).items()]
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

    # The graph holds only the weights' addresses, so their owner must live as long.
    def replay(_owner: object = forward) -> Any:
        entry.copy_(host)
        graph.replay()
        return result.cpu().numpy()

    return replay


def has_gpu() -> bool:
    return bool(torch.cuda.is_available())


def prepare(
    model: onnx.ModelProto, x: Array, precision: str, compile_mode: str | None
) -> Callable[[], Array]:
    """Gives a replay of a CUDA graph. cuDNN chooses its algorithms by trial."""
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    torch._inductor.config.freezing = True  # The compiler may fold and lay out the weights once.
    forward = forward_of(model.graph, torch.float16 if precision == "f16" else torch.float32)
    if compile_mode:
        torch.compiler.reset()
        forward = torch.compile(forward, fullgraph=True, dynamic=False, mode=compile_mode)
    with torch.no_grad():
        return as_graph(forward, torch.from_numpy(x))
