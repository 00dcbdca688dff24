"""One-node models of the first opsets, and of the experimental operators that ONNX dropped."""

import numpy as np
from harness import random

from tests.onnx.microsoft import fed, floats
from tests.onnx.nodes import Fed, single
from tests.onnx.texts import ints

BINARY = {
    **{"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide, "Pow": np.power},
    **{"Equal": np.equal, "Less": np.less, "Greater": np.greater},
    **{"And": np.logical_and, "Or": np.logical_or, "Xor": np.logical_xor},
}


def with_a_peer():
    x = fed(2, 3, 5, 6)
    yield from (single(f"Memcpy{way}Host", x) for way in ("From", "To"))
    for kind in "Affine", "ScaledTanh", "ParametricSoftplus":
        yield single(kind, x, alpha=0.7, beta=1.5, opset=8)
    yield single("Scale", x, scale=0.3, opset=8)
    yield single("ImageScaler", x, scale=0.3, bias=[1.0, 2, 3], opset=8)
    yield single("Crop", x, border=[1, 2, 3, 0], opset=8)
    yield single("Crop", x, border=[1, 2, 0, 0], scale=[2, 4], opset=8)
    yield single("DynamicSlice", x, Fed(ints(1)), Fed(ints(-1)), Fed(ints(3)), opset=9)
    for options in {}, {"across_channels": 1}, {"normalize_variance": 0}:
        yield single("MeanVarianceNormalization", x, **options, opset=8)


def with_answers():
    """ONNX Runtime has no kernels for most, so the answers follow the specification."""
    for kind, function in BINARY.items():
        x, y = floats(3, 3, 3) + 4, floats(3) + 4
        if kind == "Equal":
            x, y = np.int32(x), np.int32(y)
        elif kind in ("And", "Or", "Xor"):
            x, y = x > 4, np.array([True, False, False])
        for options, shape in ({}, [3]), ({"axis": 1}, [3, 1]), ({"axis": 0}, [3, 1, 1]):
            net = single(kind, Fed(x), y, broadcast=1, **options, opset=1)
            yield net, [function(x, y.reshape(shape))]
    x, slopes = floats(2, 3, 3, 3), floats(3)
    yield single("PRelu", Fed(x), slopes, opset=6), [np.where(x < 0, x * slopes[:, None, None], x)]
    yield single("Cast", Fed(x), to="DOUBLE", opset=5), [np.float64(x)]
    yield single("Tile", Fed(x), np.int64(2), np.int64(1), opset=5), [np.tile(x, [1, 2, 1, 1])]
    padded = np.pad(x, [(0, 0), (0, 0), (1, 0), (0, 2)])
    yield single("Pad", Fed(x), paddings=[0, 0, 1, 0, 0, 0, 0, 2], opset=1), [padded]
    yield single("Split", Fed(x), split=[1, 2], axis=1, outputs=2, opset=1), np.split(x, [1], 1)
    options = {"height_scale": 2.0, "width_scale": 3.0, "opset": 6}
    yield single("Upsample", Fed(x), **options), [x.repeat(2, 2).repeat(3, 3)]
    norms = (abs(x) ** 1.5).sum((2, 3), keepdims=True) ** (1 / 1.5)
    yield single("GlobalLpPool", Fed(x), p=1.5, opset=1), [norms]
    yield single("Dropout", Fed(x), is_test=1, ratio=0.3, opset=6), [x]
    gain, offset, mean, variance = (random("float32", [3], 1, 2) for _ in range(4))
    normal = (np.moveaxis(x, 1, -1) - mean) / np.sqrt(variance + np.float32(1e-5)) * gain + offset
    net = single("BatchNormalization", Fed(x), gain, offset, mean, variance, is_test=1, opset=6)
    yield net, [np.moveaxis(normal, -1, 1)]
