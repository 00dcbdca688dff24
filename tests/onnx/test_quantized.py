"""ONNX's integer operators, and the groups of nodes that become integer operators."""

import ml_dtypes
import numpy as np
import pytest
from harness import random

from tests.onnx.nodes import Fed, Net, single

each = pytest.mark.parametrize
KINDS = ["uint8", "int8"]


def scales(*shape):
    return random("float32", shape, 0.01, 0.02)


def zero(kind, offset=0):
    return np.array(offset + 128 * (kind == "uint8"), kind)


def weights(*shape):
    """Small enough for ONNX Runtime's 16-bit partial sums not to saturate."""
    return random("int8", shape, -63, 63)


@each("kind", [*KINDS, "int16", "uint16"])
def test_halves_round_to_even(kind):
    x = np.arange(-700, 700, dtype=np.float32) / 8
    single("QuantizeLinear", Fed(x), np.float32(0.25), np.array(3, kind)).check()


@each("given", [Fed, np.asarray])
@each(("axis", "block", "shape"), [(0, 0, [4]), (-1, 0, [7]), (0, 2, [2, 7]), (1, 3, [4, 3])])
def test_scales_along_an_axis(axis, block, shape, given):
    quant = given(scales(*shape)), given(random("int8", shape, -9, 9))
    options = {"axis": axis, "block_size": block}
    single("QuantizeLinear", Fed(random("float32", (4, 7))), *quant, **options).check()
    single("DequantizeLinear", Fed(random("int8", (4, 7))), *quant, **options).check()


@each("given", [Fed, np.asarray])
@each("kind", KINDS)
@each("shape", [(6, 4, 3, 3), (4, 1, 3, 3), (6, 2, 3)])
def test_linear_conv(shape, kind, given):
    x = Fed(random(kind, (2, 4, 9, 8)[: len(shape)])), given(scales()), given(zero(kind, 5))
    w = weights(*shape), scales(shape[0]), np.zeros(shape[0], np.int8)
    y = np.float32(0.03), zero(kind, -7), random("int32", shape[:1])
    options = {"group": 4 // shape[1], "pads": [1] * (2 * len(shape) - 4)}
    single("QLinearConv", *x, *w, *y, **options).check()


def test_products_round_halves_to_even():
    a, b, one = random("uint8", (9, 3), 0, 20), random("uint8", (3, 21), 0, 9), np.float32(1)
    wanted = np.rint((a - 10.0) @ (b - 4.0) / 2) + 101
    operands = Fed(a), one, np.uint8(10), b, one, np.uint8(4), np.float32(2), np.uint8(101)
    single("QLinearMatMul", *operands).check([wanted.astype(np.uint8)])


@each("given", [Fed, np.asarray])
def test_integer_products(given):
    a, a_zero = Fed(random("uint8", (2, 5, 33))), given(np.uint8(7))
    single("MatMulInteger", a, random("uint8", (33, 19)), a_zero, random("uint8", [19])).check()
    single("ConvInteger", a, random("uint8", (4, 5, 3)), a_zero, np.uint8(99), pads=[1, 1]).check()


def requantised(net, x, kind, scale, offset=0):
    quant = np.float32(scale), zero(kind, offset)
    return net.op("DequantizeLinear", net.op("QuantizeLinear", x, *quant), *quant)


def real_weights(net, shape, axis):
    return net.op("DequantizeLinear", weights(*shape), scales(shape[axis]), axis=axis)


def real_bias(net, count):
    return net.op("DequantizeLinear", random("int32", [count]), scales(count) / 50, axis=0)


def conv(n, x, shape, **options):
    return n.op("Conv", x, real_weights(n, shape, 0), real_bias(n, shape[0]), **options)


def rows(n, x, *shape):
    return n.op("Reshape", x, np.int64(shape))


GROUPS = {
    "conv": lambda n, x, _: n.op("Relu", conv(n, x, (5, 4, 3, 3))),
    "depthwise": lambda n, x, _: conv(n, x, (4, 1, 3, 3), group=4),
    "conv_1d": lambda n, x, _: conv(n, rows(n, x, 2, 4, -1), (5, 4, 3)),
    "transposed": lambda n, x, _: n.op("ConvTranspose", x, real_weights(n, (4, 3, 2, 2), 1)),
    "matmul": lambda n, x, _: n.op("MatMul", x, real_weights(n, (6, 7), 1)),
    "scores": lambda n, x, y: n.op("MatMul", x, n.op("Transpose", y, perm=[0, 1, 3, 2])),
    "gemm": lambda n, x, _: n.op(
        "Gemm", rows(n, x, -1, 6), real_weights(n, (7, 6), 0), real_bias(n, 7), transB=1
    ),
    "add": lambda n, x, y: n.op("Clip", n.op("Add", x, y), np.float32(-1), np.float32(2)),
    "mul": lambda n, x, y: n.op("Mul", x, y),
    "concat": lambda n, x, y: n.op("Concat", x, y, axis=1),
    "max_pool": lambda n, x, _: n.op("MaxPool", x, kernel_shape=[2, 2]),
    "mean": lambda n, x, _: n.op("AveragePool", x, kernel_shape=[2, 2]),
    "global_mean": lambda n, x, _: n.op("GlobalAveragePool", x),
    "affine": lambda n, x, _: n.op(
        "Relu", n.op("Add", n.op("Mul", x, random("float32", [6])), random("float32", [6]))
    ),
    "sigmoid": lambda n, x, _: n.op("Sigmoid", x),
}


@each("kind", KINDS)
@each("name", GROUPS)
def test_groups(name, kind):
    net = Net()
    x, y = (
        net.op("DequantizeLinear", Fed(random(kind, (2, 4, 6, 6))), np.float32(s), zero(kind, z))
        for s, z in [(0.03, 3), (0.01, -9)]
    )
    scale = 0.03 if name in ("max_pool", "mean") else 0.07
    net.op("QuantizeLinear", GROUPS[name](net, x, y), np.float32(scale), zero(kind, 3))
    net.check(steps=1)
    if kind == "uint8":
        assert {stored for _, _, stored in net.steps()} == {kind}


def test_a_float_value_with_two_readers_is_kept():
    net = Net()
    x = requantised(net, Fed(random("float32", (1, 4, 5, 5))), "uint8", 0.02)
    y = net.op("Relu", conv(net, x, (4, 4, 1, 1)))
    net.op("Add", y, net.op("Mul", requantised(net, y, "uint8", 0.05), np.float32(1e-4)))
    net.check()


def test_float_products_of_quantised_weights():
    net = Net()
    x = conv(net, Fed(random("float32", (2, 4, 9))), (5, 4, 3))
    net.op("MatMul", x, real_weights(net, (7, 20), 1))
    net.check()


@each("kind", [ml_dtypes.int4, ml_dtypes.uint4, np.int8])
@each("axis", [0, 1])
def test_weights_in_blocks(axis, kind):
    net, shape, blocks = Net(), np.roll([20, 64], 1 - axis), np.roll([20, 4], 1 - axis)
    w, zeros = (random("int8", s, 0, 7).astype(kind) for s in (shape, blocks))
    w = net.op("DequantizeLinear", w, random("float32", blocks), zeros, axis=axis, block_size=16)
    net.op("Gemm", Fed(random("float32", (3, 64))), w, transB=axis)
    net.check()
    assert net.steps() == [("MatMul", "gemm", "float32")]


@each("stored", KINDS)
@each("shape", [(8, 19), (5, 3, 3, 3), (3, 1, 3, 3)])
def test_dynamic_range(shape, stored):
    net, is_conv = Net(), len(shape) == 4
    x = net.op("DynamicQuantizeLinear", Fed(random("float32", (2, 3, 7, 8), -1, 3)), outputs=3)
    x_scale, x_zero = net.nodes[-1].output[1:]
    w = (weights(*shape) + zero(stored, 0).astype(int)).astype(stored)
    options = {"group": 3 // shape[1], "pads": [1] * 4} if is_conv else {}
    kind = "ConvInteger" if is_conv else "MatMulInteger"
    sums = net.op(
        "Cast", net.op(kind, x, w, x_zero, zero(stored, 5 * (stored == "uint8")), **options), to=1
    )
    net.op("Mul", sums, net.op("Mul", x_scale, scales() if is_conv else scales(19)))
    net.check()
    assert {(k, t) for op, k, t in net.steps() if op != "Transpose"} == {("gemm", "float32")}


def test_refusals():
    x = Fed(random("int8", (4, 7)))
    single("DequantizeLinear", x, scales(5), axis=1).refused("[4, 7]")
    single("DequantizeLinear", weights(4, 7), scales(5), axis=6).refused("axis 6")
    single("MatMulInteger", x, weights(6, 3)).refused("rows of 6")


@pytest.mark.parametrize("spatial", [1, 2])
def test_dynamic_range_with_a_bias_that_the_run_quantises(spatial):
    """As ONNX Runtime's quantize_dynamic writes a convolution."""
    net, fed = Net(), Fed(random("float32", (2, 3, 7, 8)[: spatial + 2], -1, 3))
    x = net.op("DynamicQuantizeLinear", fed, outputs=3)
    x_scale, x_zero = net.nodes[-1].output[1:]
    w = random("uint8", (5, 3, 3, 3)[: spatial + 2])
    sums = net.op("ConvInteger", x, w, x_zero, np.uint8(120), pads=[1] * 2 * spatial)
    both = net.op("Mul", x_scale, np.float32(0.01))
    bias = net.op("Cast", net.op("Floor", net.op("Div", random("float32", [5]), both)), to=6)
    biased = net.op("Add", sums, net.op("Reshape", bias, np.int64([1, -1] + [1] * spatial)))
    net.op("Mul", net.op("Cast", biased, to=1), both)
    net.check()
    assert [(kernel, kind) for op, kernel, kind in net.steps() if op == "Conv"] == [
        ("gemm", "float32")
    ]


@pytest.mark.parametrize("kind", ["MatMulInteger", "ConvInteger"])
@pytest.mark.parametrize("late", ["data", "weights", "both"])
def test_zero_points_from_the_run_keep_a_product_in_integers(kind, late):
    is_conv = kind == "ConvInteger"
    x, w = Fed(random("uint8", (2, 3, 6, 7))), random("uint8", (4, 3, 3, 2) if is_conv else (7, 9))
    x_zero, w_zero = np.array(77, np.uint8), np.array(131, np.uint8)
    zeros = x_zero if late == "weights" else Fed(x_zero), w_zero if late == "data" else Fed(w_zero)
    net = single(kind, x, w, *zeros, **({"pads": [1, 2, 0, 1]} if is_conv else {}))
    net.check()
    assert "float64" not in {dtype for _, _, dtype in net.steps()}


def test_dynamic_quantisation_of_a_constant():
    net = Net()
    x = net.op("DynamicQuantizeLinear", random("float32", (2, 3), -1, 3), outputs=3)
    net.op("MatMulInteger", x, Fed(random("uint8", (3, 5))), net.nodes[-1].output[2])
    net.check()


def test_four_bit_values_are_picked_by_element():
    x, places = np.arange(-7, 8, dtype="int8").reshape(3, 5), np.int64([[4, 0], [2, 2], [1, 3]])
    net = Net()
    narrow = net.op("Cast", Fed(x), to=22)
    net.op("Cast", net.op("GatherElements", net.op("Trilu", narrow), places, axis=1), to=3)
    net.check([np.take_along_axis(np.triu(x), places, 1)])
