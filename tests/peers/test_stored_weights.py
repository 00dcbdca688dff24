"""TFLite's sparse and block-quantised weights, against the dense ones that they stand for."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from harness import Model, expect, random, refused


def dense_level(size):
    return schema.DimensionMetadataT(schema.DimensionType.DENSE, size)


def sparse_level(is_kept):
    segments = np.concatenate([[0], is_kept.sum(1).cumsum()])
    lists = (schema.Int32VectorT(np.int32(values)) for values in (segments, is_kept.nonzero()[1]))
    kind = schema.SparseIndexVector.Int32Vector
    return schema.DimensionMetadataT(
        schema.DimensionType.SPARSE_CSR, 0, kind, next(lists), kind, next(lists)
    )


@pytest.mark.parametrize("block", [1, 4])
def test_sparse_rows(block):
    is_kept = random("bool", [5, 8 // block])
    blocks = random("float32", [*is_kept.shape, block]) * is_kept[..., None]
    levels = [dense_level(5), sparse_level(is_kept), dense_level(block)]
    form = schema.SparsityParametersT([0, 1, 2], [1], levels)
    m = Model()
    stored = m.const(blocks[is_kept], shape=[5, 8], sparsity=form)
    m.output(m.op("ADD", [m.feed(np.zeros([5, 8], np.float32)), m.op("DENSIFY", [stored])]))
    expect(m, None, [blocks.reshape(5, 8)])
    levels[1].arrayIndices.values[-1] = 8
    refused(m, None, "sparse indices do not fit")


def test_a_scale_for_each_block():
    m, steps, scales = Model(), random("int4", [3, 64]), random("float16", [3, 2], 0.5, 2)
    weights = m.const(steps, "int4")
    blocks = schema.BlockwiseQuantizationT(m.const(scales).index, -1, 32)
    kind = schema.QuantizationDetails.BlockwiseQuantization
    weights.raw.quantization = schema.QuantizationParametersT(detailsType=kind, details=blocks)
    x = np.float32(random("int8", [2, 64], -127))
    x[:, :2] = (
        -128,
        127,
    )  # Whole numbers that span a byte pass unchanged through 8-bit quantisation.
    m.output(m.op("FULLY_CONNECTED", [m.feed(x), weights, None]))
    expect(m, None, [x @ (steps * np.float32(scales).repeat(32, 1)).T])
