"""A BERT, a CNN and a decoder, small and with random weights, in the nodes that PyTorch exports.

ONNX Runtime's optimiser finds its patterns in these. Each comes with a maker of inputs.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper

from tests.onnx.nodes import Net
from tests.onnx.texts import ints

WIDTH, HEADS, WORDS, PLACES = 64, 4, 50, 16
SIZE = WIDTH // HEADS
FLOAT, INT64 = TensorProto.FLOAT, TensorProto.INT64


class Layers(Net):
    def __init__(self):
        super().__init__(opset=17)
        self.rng = np.random.default_rng(1)

    def normal(self, *shape, size=1.0):
        return np.float32(self.rng.normal(0, size, shape))

    def linear(self, x, depth, columns, has_bias=True):
        y = self.op("MatMul", x, self.normal(depth, columns, size=depth**-0.5))
        return self.op("Add", self.normal(columns, size=0.1), y) if has_bias else y

    def norm(self, x):
        gain, offset = 1 + self.normal(WIDTH, size=0.1), self.normal(WIDTH, size=0.1)
        return self.op("LayerNormalization", x, gain, offset, epsilon=1e-5, axis=-1)

    def heads(self, x, order=(0, 2, 1, 3)):
        return self.op("Transpose", self.op("Reshape", x, ints(0, 0, HEADS, SIZE)), perm=order)

    def attend(self, query, keys, values, mask):
        scores = self.op("Div", self.op("MatMul", query, keys), np.float32(SIZE**0.5))
        y = self.op("MatMul", self.op("Softmax", self.op("Add", scores, mask), axis=3), values)
        return self.op("Reshape", self.op("Transpose", y, perm=(0, 2, 1, 3)), ints(0, 0, WIDTH))

    def conv(self, x, inputs, outputs, size, **options):
        w = self.normal(outputs, inputs, size, size, size=(2 / inputs) ** 0.5 / size)
        window = {"kernel_shape": [size] * 2, "pads": [size // 2] * 4}
        return self.op("Conv", x, w, self.normal(outputs, size=0.1), **window, **options)

    def finish(self, inputs, outputs):
        for i, node in enumerate(self.nodes):
            node.name = f"{node.op_type}_{i}"
        ends = [[helper.make_tensor_value_info(*x) for x in side] for side in (inputs, outputs)]
        graph = helper.make_graph(self.nodes, "small", *ends, self.constants)
        opsets = [helper.make_opsetid("", self.opset)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        onnx.checker.check_model(model, full_check=True)
        return model


def bert():
    net = Layers()
    op = net.op
    length = op("Gather", op("Shape", "input_ids"), np.int64(1))
    ends = ints(0), op("Unsqueeze", length, ints(0)), ints(1), ints(1)
    places = op("Slice", np.arange(PLACES)[None], *ends)
    x = op("Gather", net.normal(WORDS, WIDTH), "input_ids")
    x = op("Add", x, op("Gather", net.normal(2, WIDTH), "token_type_ids"))
    x = net.norm(op("Add", x, op("Gather", net.normal(PLACES, WIDTH), places)))
    mask = op("Unsqueeze", op("Unsqueeze", "attention_mask", ints(1)), ints(2))
    mask = op("Mul", op("Sub", np.float32(1), op("Cast", mask, to=FLOAT)), np.float32(-10000))
    for _ in range(2):
        q, k, v = (net.linear(x, WIDTH, WIDTH) for _ in range(3))
        y = net.attend(net.heads(q), net.heads(k, (0, 2, 3, 1)), net.heads(v), mask)
        x = net.norm(op("Add", net.linear(y, WIDTH, WIDTH), x))
        y = net.linear(x, WIDTH, 2 * WIDTH)
        curve = op("Add", op("Erf", op("Div", y, np.float32(2**0.5))), np.float32(1))
        y = op("Mul", op("Mul", y, curve), np.float32(0.5))
        x = net.norm(op("Add", net.linear(y, 2 * WIDTH, WIDTH), x))
    first = op("Gather", x, np.int64(0), axis=1)
    pooled = op("Gemm", first, net.normal(WIDTH, WIDTH, size=0.1), net.normal(WIDTH), transB=1)
    names = "input_ids", "token_type_ids", "attention_mask"
    model = net.finish(
        [(name, INT64, ["batch", 12]) for name in names],
        [(x, FLOAT, ["batch", 12, WIDTH]), (op("Tanh", pooled), FLOAT, ["batch", WIDTH])],
    )

    def inputs(rng):
        real = np.int64(np.arange(12) < np.c_[[12, 7]])
        arrays = rng.integers(0, WORDS, (2, 12)), rng.integers(0, 2, (2, 12)), real
        return dict(zip(names, arrays, strict=True))

    return model, inputs


def cnn():
    """It averages odd numbers of pixels. An even one gives ties, which may go either way."""
    net = Layers()
    op = net.op
    statistics = [1 + net.normal(16, size=0.1), net.normal(16, size=0.1)]
    x = op("BatchNormalization", net.conv("image", 3, 16, 3), *statistics, *statistics[::-1])
    x = op("MaxPool", op("Relu", x), kernel_shape=[2, 2], strides=[2, 2])
    y = op("Clip", net.conv(x, 1, 16, 3, group=16), np.float32(0), np.float32(6))
    x = op("Add", x, net.conv(y, 16, 16, 1))
    gate = op("Sigmoid", net.conv(op("GlobalAveragePool", x), 16, 16, 1))
    y = op("LeakyRelu", net.conv(op("Mul", x, gate), 16, 16, 3), alpha=0.1)
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4, "count_include_pad": 1}
    x = op("AveragePool", op("Concat", x, y, axis=1), **window)
    x = op("Gemm", op("Flatten", x), net.normal(64, 800, size=0.03), net.normal(64), transB=1)
    logits = net.linear(op("Relu", x), 64, 32)
    model = net.finish(
        [("image", FLOAT, ["batch", 3, 18, 18])],
        [(logits, FLOAT, ["batch", 32])],
    )
    return model, lambda rng: {"image": np.float32(rng.normal(size=(8, 3, 18, 18)))}


def decoder():
    """As Llama: RMS norms, rotary positions, a gated layer and a cache."""
    net = Layers()
    op = net.op

    def norm(x):
        mean = op("ReduceMean", op("Pow", x, np.float32(2)), axes=[-1])
        inverse = op("Div", np.float32(1), op("Sqrt", op("Add", mean, np.float32(1e-5))))
        return op("Mul", 1 + net.normal(WIDTH, size=0.1), op("Mul", x, inverse))

    def linear(x, depth=WIDTH, columns=WIDTH):
        return net.linear(x, depth, columns, has_bias=False)

    def rotated(x):
        low, high = (op("Slice", x, ints(i), ints(i + SIZE // 2), ints(3)) for i in (0, SIZE // 2))
        swapped = op("Concat", op("Neg", high), low, axis=-1)
        return op("Add", op("Mul", x, cos), op("Mul", swapped, sin))

    angles = np.tile(np.arange(PLACES)[:, None] / 1e4 ** (np.arange(0, SIZE, 2) / SIZE), 2)
    cos, sin = (
        op("Unsqueeze", op("Gather", np.float32(wave(angles)), "position_ids"), ints(1))
        for wave in (np.cos, np.sin)
    )
    total = op("Gather", op("Shape", "attention_mask"), np.int64(1))
    keys = op("Range", np.int64(0), total, np.int64(1))
    seen = op("LessOrEqual", keys, op("Unsqueeze", "position_ids", ints(1, 3)))
    real = op("Cast", op("Unsqueeze", "attention_mask", ints(1, 2)), to=TensorProto.BOOL)
    mask = op("Where", op("And", seen, real), np.float32(0), np.float32(-10000))
    x, pasts, presents = op("Gather", net.normal(WORDS, WIDTH), "input_ids"), [], []
    for layer in range(2):
        y = norm(x)
        q, k, v = (net.heads(linear(y)) for _ in range(3))
        pasts += [f"past_key_{layer}", f"past_value_{layer}"]
        k, v = op("Concat", pasts[-2], rotated(k), axis=2), op("Concat", pasts[-1], v, axis=2)
        presents += [k, v]
        y = net.attend(rotated(q), op("Transpose", k, perm=(0, 1, 3, 2)), v, mask)
        x = op("Add", x, linear(y))
        y = norm(x)
        gate = linear(y, columns=2 * WIDTH)
        y = op("Mul", op("Mul", gate, op("Sigmoid", gate)), linear(y, columns=2 * WIDTH))
        x = op("Add", x, linear(y, depth=2 * WIDTH))
    model = net.finish(
        [(name, INT64, ["batch", "tokens"]) for name in ("input_ids", "position_ids")]
        + [("attention_mask", INT64, ["batch", "past + tokens"])]
        + [(name, FLOAT, ["batch", HEADS, "past", SIZE]) for name in pasts],
        [(linear(norm(x), columns=WORDS), FLOAT, ["batch", "tokens", WORDS])]
        + [(name, FLOAT, ["batch", HEADS, "past + tokens", SIZE]) for name in presents],
    )

    def inputs(rng):
        return {
            "input_ids": rng.integers(0, WORDS, (2, 5)),
            "position_ids": np.tile(np.arange(3, 8), (2, 1)),
            "attention_mask": np.int64(np.arange(8) >= np.c_[[0, 2]]),
        } | {name: np.float32(rng.normal(size=(2, HEADS, 3, SIZE))) for name in pasts}

    return model, inputs


NETWORKS = {"bert": bert, "cnn": cnn, "decoder": decoder}
