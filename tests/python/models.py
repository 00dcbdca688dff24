"""Small models whose answers are plain arithmetic."""

import numpy as np
from harness import Model

from bench.onnx_graph import OnnxGraph
from tests.peers.test_control import BODIES, accumulator, loop

__all__ = ["accumulator"]

WEIGHTS = np.arange(12, dtype=np.float32).reshape(3, 4)


def product(weights=WEIGHTS):
    """ONNX: in0 [n, 3] × weights."""
    g = OnnxGraph()
    return g.finish(g.MatMul(g.input(["n", 3]), weights))


def difference_and_sum():
    """TFLite: a and b are [2, 3]."""
    m = Model()
    a, b = (m.input("float32", [2, 3], name=name) for name in "ab")
    outputs = [m.tensor("float32", [2, 3], name=name) for name in ("difference", "sum")]
    return bytes(m.output(m.op("SUB", [a, b], outputs[0]), m.op("ADD", [a, b], outputs[1])))


def two_signatures():
    m = Model()
    for graph, op in ((m, "SUB"), (m.subgraph(), "DIV")):
        x, y = (graph.input("float32", [1, 4], signature=[-1, 4]) for _ in "xy")
        graph.output(graph.op(op, [x, y], graph.tensor("float32", [1, 4], signature=[-1, 4])))
        graph.signature(op.lower(), {"right": y, "left": x}, {"result": graph.outputs[0]})
    return bytes(m)


def countdown():
    """Takes a count and two float32 [3], and loops that many times."""
    return bytes(loop(BODIES["swap"][0]))


def endless():
    """As countdown, but it never ends unless the count is 0."""
    return bytes(loop(BODIES["swap"][0], step=0))
