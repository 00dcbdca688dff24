"""Weights whose blocks have an extent along every axis, against LiteRT."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from harness import Model, check, expect, random, refused

# For weights of [12, 64]: the block, and the shapes of the scales and the zero points.
LAYOUTS = {
    "along rows": ([1, 32], [12, 2], None),
    "along columns": ([6, 1], [2, 64], None),
    "tiles": ([4, 16], [3, 4], [3, 4]),
    "cut short": ([5, 24], [3, 3], [3, 3]),
    "broadcast": ([4, 16], [1, 4], [3, 1]),
    "one block": ([99, 99], [1, 1], [1, 1]),
}


def give_blocks(m, tensor, block, scales, zeros=None):
    indices = [-1 if x is None else m.const(x).index for x in (scales, zeros)]
    tensor.raw.quantization = schema.QuantizationParametersT(
        detailsType=schema.QuantizationDetails.BlockwiseQuantization,
        details=schema.BlockwiseQuantizationT(*indices, 32, block),
    )
    return tensor


def weights(m, layout, kind="int4"):
    block, scales, zeros = LAYOUTS[layout]
    zeros = zeros and random("int32", zeros, 0, 7)
    tensor = m.const(random(kind, [12, 64]), kind)
    return give_blocks(m, tensor, block, random("float16", scales, 0.5, 2), zeros)


@pytest.mark.parametrize("kind", ["int4", "uint4", "int8", "uint8", "int16"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_float_results(layout, kind):
    m = Model()
    table, rows = weights(m, layout, kind), m.feed(np.int32([11, 0, 5, 6]))
    m.output(m.op("DEQUANTIZE", [table], "float32"))
    m.output(m.op("EMBEDDING_LOOKUP", [rows, table], "float32"))
    x, bias = m.input("float32", [3, 64]), random("float32", [12])
    for asymmetric in (False, True):
        m.output(m.op("FULLY_CONNECTED", [x, table, bias], asymmetric_quantize_inputs=asymmetric))
    check(m)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_integer_products(layout):
    m = Model()
    x, table = m.input("int8", [3, 64], scale=0.1, zero=3), weights(m, layout)
    bias = m.const(random("int32", [12], -99, 99), scale=0.5)
    result = m.tensor("int8", scale=7.3, zero=-5)
    m.output(m.op("FULLY_CONNECTED", [x, table, bias], result, fused_activation_function="RELU"))
    m.output(m.op("BATCH_MATMUL", [x, table], m.like(result), adj_y=True))
    narrow = m.input("int8", [2, 3, 12], scale=0.2)
    m.output(m.op("BATCH_MATMUL", [narrow, table], m.like(result)))
    check(m)


@pytest.mark.parametrize("zeros", [np.float32([[-0.5]]), np.int32([[100]])])
def test_zero_points_that_the_type_cannot_hold(zeros):
    m = Model()
    table = m.const(random("int4", [6, 8]), "int4")
    give_blocks(m, table, [4, 3], random("float32", [2, 3]), zeros)
    m.output(m.op("DEQUANTIZE", [table], "float32"))
    m.output(m.op("EMBEDDING_LOOKUP", [m.feed(np.int32([5, 1])), table], "float32"))
    check(m)


def test_input_of_three_axes():
    m = Model()
    x = give_blocks(m, m.input("int8", [3, 5, 4]), [2, 1, 3], random("float32", [2, 5, 2]))
    check(m.output(m.op("DEQUANTIZE", [x], "float32")))


def test_gather_and_convolution():
    """LiteRT's kernels for these ignore blocks, so arithmetic gives the expected values."""
    m, steps, scales = Model(), random("int8", [4, 1, 1, 6]), random("float32", [2, 1, 1, 3])
    table = give_blocks(m, m.const(steps), [2, 1, 1, 2], scales)
    real = steps * scales.repeat(2, 0).repeat(2, 3)
    # Whole numbers that span a byte pass unchanged through 8-bit quantisation.
    x = np.float32([[[[-128, 127, 5, 0, -9, 77]]]])
    m.output(m.op("GATHER", [table, m.feed(np.int32([3, 0]))], "float32"))
    m.output(m.op("CONV_2D", [m.feed(x), table, None], stride_w=1, stride_h=1))
    expect(m, None, [real[[3, 0]], x @ real[:, 0, 0].T])


@pytest.mark.parametrize(
    ("block", "scales", "words"),
    [([4], [1, 1], "1 axes"), ([0, 4], [1, 1], "under 1"), ([2, 4], [2, 2], "do not fit")],
)
def test_blocks_that_do_not_fit(block, scales, words):
    m = Model()
    table = give_blocks(m, m.const(random("int8", [6, 8])), block, random("float32", scales))
    refused(m.output(m.op("DEQUANTIZE", [table], "float32")), None, "block_shape", words)
