"""Two image classifiers and a text encoder with seeded weights, laid out as PyTorch would."""

from math import sqrt
from pathlib import Path

import numpy as np
import onnx

from .binding import Array
from .onnx_graph import OnnxGraph


class Layers:
    """Weights are scaled so that activations neither fade nor grow."""

    def __init__(self, shape: list[int], channels: int) -> None:
        self.g, self.rng = OnnxGraph(17), np.random.default_rng(1)
        self.start = self.g.input(shape)
        self.channels = {self.start: channels}

    def noise(self, *shape: int, spread: float = 0.05) -> Array:
        return self.rng.normal(0, spread, shape)

    def sized(self, name: str, channels: int) -> str:
        self.channels[name] = channels
        return name

    def each(self, kind: str, x: str, *others: object, **attributes: object) -> str:
        """An operator that keeps the number of channels."""
        return self.sized(getattr(self.g, kind)(x, *others, **attributes), self.channels[x])

    def conv(self, x: str, outs: int | None, size: int, stride: int = 1, power: float = 2) -> str:
        """Depthwise if no number of outputs is given."""
        ins, groups = (self.channels[x], 1) if outs else (1, self.channels[x])
        outs = outs or groups
        weights = self.noise(outs, ins, size, size, spread=sqrt(power / ins) / size)
        window = {"kernel_shape": (size, size), "strides": (stride, stride), "group": groups}
        y = self.g.Conv(x, weights, self.noise(outs), pads=4 * [size // 2], **window)
        return self.sized(y, outs)

    def linear(self, x: str, outs: int) -> str:
        weights = self.noise(self.channels[x], outs, spread=1 / sqrt(self.channels[x]))
        return self.sized(self.g.Add(self.g.MatMul(x, weights), self.noise(outs)), outs)

    def classify(self, x: str) -> onnx.ModelProto:
        weights = self.noise(1000, self.channels[x], spread=1 / sqrt(self.channels[x]))
        features = self.g.Flatten(self.g.GlobalAveragePool(x))
        return self.g.finish(self.g.Gemm(features, weights, self.noise(1000), transB=1))


def mobilenet_v2() -> onnx.ModelProto:
    net = Layers([1, 3, 224, 224], 3)

    def clipped(x: str, outs: int | None, size: int, stride: int = 1) -> str:
        return net.each("Clip", net.conv(x, outs, size, stride), 0.0, 6.0)

    x = net.conv(clipped(clipped(net.start, 32, 3, 2), None, 3), 16, 1, power=0.5)
    for outs in 2 * [24] + 3 * [32] + 4 * [64] + 3 * [96] + 3 * [160] + [320]:
        repeats = outs == net.channels[x]
        stride = 1 if repeats or outs in (96, 320) else 2
        y = net.conv(clipped(clipped(x, 6 * net.channels[x], 1), None, 3, stride), outs, 1, 1, 0.5)
        x = net.each("Add", x, y) if repeats else y
    return net.classify(clipped(x, 1280, 1))


def resnet_50() -> onnx.ModelProto:
    net = Layers([1, 3, 224, 224], 3)
    x = net.each("Relu", net.conv(net.start, 64, 7, 2))
    x = net.each("MaxPool", x, kernel_shape=(3, 3), strides=(2, 2), pads=4 * [1])
    for narrow in 3 * [64] + 4 * [128] + 6 * [256] + 3 * [512]:
        repeats = 4 * narrow == net.channels[x]
        stride = 1 if repeats or narrow == 64 else 2
        y = net.conv(net.each("Relu", net.conv(x, narrow, 1)), narrow, 3, stride)
        y = net.conv(net.each("Relu", y), 4 * narrow, 1, power=0.2)
        shortcut = x if repeats else net.conv(x, 4 * narrow, 1, stride, power=1)
        x = net.each("Relu", net.each("Add", y, shortcut))
    return net.classify(x)


def encoder() -> onnx.ModelProto:
    """The six layers of a MiniLM, on 128 tokens that are already embedded."""
    tokens, heads, size = 128, 12, 32
    width = heads * size
    net = Layers([1, tokens, width], width)
    g, x = net.g, net.start

    def by_head(x: str, *order: int) -> str:
        split = g.Reshape(net.linear(x, width), [1, tokens, heads, size])
        return str(g.Transpose(split, perm=order))

    def rejoin(branch: str, x: str) -> str:
        total = net.each("Add", net.linear(branch, width), x)
        return net.each("LayerNormalization", total, np.ones(width), np.zeros(width))

    for _ in range(6):
        scores = g.Div(g.MatMul(by_head(x, 0, 2, 1, 3), by_head(x, 0, 2, 3, 1)), sqrt(size))
        mixed = g.MatMul(g.Softmax(scores), by_head(x, 0, 2, 1, 3))
        mixed = g.Reshape(g.Transpose(mixed, perm=(0, 2, 1, 3)), [1, tokens, width])
        x = rejoin(net.sized(mixed, width), x)
        wide = net.linear(x, 4 * width)
        gate = g.Add(g.Erf(g.Div(wide, sqrt(2))), 1.0)
        x = rejoin(net.each("Mul", net.each("Mul", wide, gate), 0.5), x)
    return g.finish(x)


def write_all(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    makers = {"mobilenet-v2": mobilenet_v2, "resnet-50": resnet_50, "encoder-l6": encoder}
    for name, make in makers.items():
        onnx.save(onnx.shape_inference.infer_shapes(make()), folder / f"{name}-f32.onnx")
