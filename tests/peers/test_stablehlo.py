"""StableHLO's gather, scatter, pad and windowed reduction."""

import numpy as np
import pytest
from harness import Model, check, expect, random, refused, single

BODIES = ["STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM"]
GATHER = {"offset_dims": [1, 3], "collapsed_slice_dims": [0], "slice_sizes": [1, 2, 3]}


def body(model, op):
    graph = model.subgraph()
    a, b = graph.input("float32"), graph.input("float32")
    graph.output(graph.op(op, [a, b]) if op else b)
    return graph.index


@pytest.mark.parametrize(
    ("shape", "axis", "starts"), [([3, 4, 2], 2, [1, 0]), ([2, 3, 4], 0, [0, 2]), ([3, 4], 2, [0])]
)
def test_gather(shape, axis, starts):
    inputs = [random("float32", [3, 4, 5]), random("int32", shape, -1, 5)]
    m = single("STABLEHLO_GATHER", inputs, index_vector_dim=axis, start_index_map=starts, **GATHER)
    # LiteRT crashes on some of these layouts, so the specification's formula is the oracle.
    data, indices = inputs
    vectors = indices[..., None] if axis == indices.ndim else np.moveaxis(indices, axis, -1)
    wanted = np.empty([3, 2, 4, 3], np.float32)
    for i, j in np.ndindex(3, 4):
        start = np.zeros(3, int)
        start[starts] = vectors[i, j]
        z, y, x = np.clip(start, 0, 2)
        wanted[i, :, j] = data[z, y : y + 2, x : x + 3]
    expect(m, None, [wanted])


def test_gather_refuses_axes_that_do_not_fit():
    inputs = [random("float32", [3, 4, 5]), random("int32", [3, 4, 1], 0, 1)]
    m = single("STABLEHLO_GATHER", inputs, index_vector_dim=2, start_index_map=[3], **GATHER)
    refused(m, None, "do not fit")


def scatter(op):
    m = Model()
    starts = m.feed(random("int32", [2, 3, 2], 0, 3))
    inputs = [m.input("float32", [3, 4, 2]), starts, m.input("float32", [2, 3, 2, 2])]
    axes = {"update_window_dims": [2, 3], "inserted_window_dims": [0], "index_vector_dim": 2}
    more = {
        "scatter_dims_to_operand_dims": [1, 0],
        "update_computation_subgraph_index": body(m, op),
    }
    return m.output(m.op("STABLEHLO_SCATTER", inputs, **axes, **more))


@pytest.mark.parametrize("op", [None, *BODIES])
def test_scatter(op):
    check(scatter(op), kernels="optimised")


def test_scatter_refuses_other_bodies():
    refused(scatter("SUB"), None, "its body")


def test_pad():
    inputs = [random("float32", [4, 5, 3]), random("float32", [])]
    edges = {"edge_padding_low": [2, -3, 0], "edge_padding_high": [-1, 2, 1]}
    check(single("STABLEHLO_PAD", inputs, interior_padding=[2, 1, 0], **edges), kernels="optimised")


@pytest.mark.parametrize("op", BODIES)
@pytest.mark.parametrize("more", [{}, {"base_dilations": [2, 1], "padding": [1, 2, -1, 3]}])
def test_reduce_window(op, more):
    m = Model()
    window = {"window_dimensions": [2, 3], "window_strides": [2, 1], "window_dilations": [1, 2]}
    inputs, index = [m.input("float32", [7, 9]), m.input("float32")], body(m, op)
    m.output(m.op("STABLEHLO_REDUCE_WINDOW", inputs, body_subgraph_index=index, **window, **more))
    check(m, kernels="optimised")
