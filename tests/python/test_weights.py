"""How much memory packed weights take. The memory limit is the measure."""

import ml_dtypes
import numpy as np
import pytest
import twite
from harness import Model, random

from tests.onnx.nodes import Fed, Net

SIDE = 1536


def fits(content, limit):
    try:
        return twite.load(content, memory_limit=int(limit), threads=1)
    except twite.Error as error:
        assert "memory limit" in str(error)
        return None


@pytest.mark.parametrize("kind", ["float32", "int8"])
def test_weights_that_two_signatures_share_are_packed_once(kind):
    w, scale = random(kind, [SIDE, SIDE]), {"scale": 0.01} if kind == "int8" else {}

    def content(shares):
        m = Model()
        first = m.const(w, **scale)
        for graph, rows in (m, 8), (m.subgraph(), 1):
            weights = first if graph is m else graph.const(w, **scale)
            if shares:
                weights.raw.buffer = first.raw.buffer
            x, bias = graph.input("float32", [rows, SIDE]), np.full(SIDE, rows, np.float32)
            graph.output(graph.op("FULLY_CONNECTED", [x, weights, graph.const(bias)], "float32"))
            graph.signature(f"rows{rows}", {"x": x}, {"y": graph.outputs[0]})
        return bytes(m)

    assert not fits(content(shares=False), 1.5 * w.nbytes)
    model = fits(content(shares=True), 1.5 * w.nbytes)
    for rows in 8, 1:
        y = model.signature(f"rows{rows}")(np.eye(rows, SIDE, dtype=np.float32))
        np.testing.assert_allclose(y, w.T[:rows] * scale.get("scale", 1) + rows, 1e-5, 1e-5)


@pytest.mark.parametrize("kind", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("rows", [1, 7])
def test_16_bit_weights_stay_16_bits(kind, rows):
    x, w = random("float32", [rows, SIDE]), random("float32", [SIDE, SIDE]).astype(kind)
    net = Net()
    net.op("MatMul", Fed(x), net.op("Cast", w, to=1))
    model = fits(net.model().SerializeToString(), 1.3 * w.nbytes)
    np.testing.assert_allclose(model(x), np.float64(x) @ np.float64(w), 1e-4, 1e-3)
