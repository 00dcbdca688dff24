"""Where subnormals are slow, a product flushes them unless a later node could tell.

`make test-cross` runs this on an emulated Intel CPU too.
"""

import numpy as np
import pytest
from harness import random
from harness.command import COMMAND, run_twite

from tests.onnx.nodes import Fed, Net


def tiny_product(net):
    x, w = random("float32", [300, 40], 0.5, 1), random("float32", [40, 64], 1, 2) * 1e-41
    return net.op("Relu", net.op("MatMul", Fed(x), w)), np.float64(x) @ w


def run(net):
    return run_twite(net.model().SerializeToString(), list(net.inputs.values()), "--threads=2")[0]


@pytest.mark.parametrize("after", ["Log", "Greater", "Mul", "Div", "MatMul"])
def test_a_product_keeps_what_a_later_node_tells(after):
    net, huge = Net(), np.float32(1e38)
    product, y = tiny_product(net)
    operands, wanted = {
        "Log": ([], np.log(y)),
        "Greater": ([np.float32(0)], y > 0),
        "Mul": ([huge], y * huge),
        "Div": ([np.float32(1e-39)], y / np.float32(1e-39)),
        "MatMul": ([np.eye(64, dtype=np.float32) * huge], y * huge),
    }[after]
    net.op(after, net.op("Transpose", net.op("Transpose", product)), *operands)
    np.testing.assert_allclose(np.float64(run(net)), wanted, 1e-3)


@pytest.mark.skipif("Haswell" not in COMMAND, reason="it needs a CPU that is known to be Intel's")
def test_otherwise_it_flushes_them():
    net = Net()
    tiny_product(net)
    assert not run(net).any()
