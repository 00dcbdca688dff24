"""What a .tflite file may hold, and what is refused."""

import numpy as np
import pytest
from harness import Model, check, random, refused


def adder(**details):
    m = Model(**details)
    return m.output(m.op("ADD", [m.input("float32", [2, 3]), random("float32", [3])]))


def test_buffers_past_the_flatbuffer():
    m = adder(outside=True)
    check(m)
    refused(bytes(m)[:-1], m.default_inputs(), "buffer")


def test_shape_that_depends_on_data():
    m = Model()
    x, limit = m.input("float32", [12]), m.input("float32", [])
    kept = m.op("GATHER_ND", [x, m.op("WHERE", [m.op("GREATER", [x, limit], "bool")], "int64")])
    m.output(m.op("MUL", [kept, kept]), m.op("SHAPE", [kept], "int32", out_type="int32"))
    for least, count in ((-1, 12), (8.5, 3), (20, 0)):
        outputs = check(m, [np.arange(12, dtype=np.float32), np.array(least, np.float32)])
        assert outputs[1].tolist() == [count]


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["FlexErf"], ["FlexErf", "TensorFlow"]),
        (["edgetpu-custom-op"], ["Edge TPU"]),
        (["Foo", "Bar", "Foo", "Baz"], ["Foo", "Bar", "Baz", "2 nodes"]),
    ],
)
def test_unsupported_operators_are_listed_at_once(names, words):
    m = Model()
    x = m.input("float32", [2])
    for name in names:
        x = m.custom(name, [x])
    refused(m.output(x), None, *words)


DAMAGE = {
    "operator input": lambda m: setattr(m.raw.operators[0], "inputs", [0, 77]),
    "operator output": lambda m: setattr(m.raw.operators[0], "outputs", [77]),
    "operator code": lambda m: setattr(m.raw.operators[0], "opcodeIndex", 77),
    "graph input": lambda m: setattr(m.raw, "inputs", [77]),
    "graph output": lambda m: setattr(m.raw, "outputs", [77]),
    "buffer": lambda m: setattr(m.raw.tensors[1], "buffer", 77),
    "buffer size": lambda m: setattr(m.raw.tensors[1], "shape", [77, 1, 1]),
    "subgraph": lambda m: m.op("CALL_ONCE", [], [], init_subgraph_index=77),
}


@pytest.mark.parametrize("place", DAMAGE)
def test_number_out_of_range(place):
    m = adder()
    DAMAGE[place](m)
    refused(m, None, "bytes" if place == "buffer size" else "77")


def test_cycles():
    m = adder()
    m.raw.operators[0].inputs = [0, m.outputs[0].index]
    refused(m, None, "ADD")
    m = adder()
    m.output(m.op("STABLEHLO_COMPOSITE", m.inputs, name="again", decomposition_subgraph_index=0))
    refused(m, None, "graph")
