"""`last_row_of` gives the last row of ONNX Runtime's result, and computes no more than it must."""

from contextlib import closing

import numpy as np
import onnx
import pytest
from harness import assert_same, library_path, random
from onnx import helper

from bench import binding
from tests.onnx.nodes import Fed, Net
from tests.onnx.texts import peer_outputs

pytestmark = pytest.mark.in_process
ROWS, WIDTH = 6, 8


def floats(*shape):
    return random("float32", shape)


def product(net, x):
    return net.op("MatMul", x, floats(WIDTH, WIDTH))


def rows_multiplied(model, inputs):
    """Checks each output, of which the first is cut. Counts the rows that met a matrix."""
    wanted = peer_outputs(model, inputs)
    wanted[0] = wanted[0][..., -1:, :]
    library, name = binding.load(library_path()), model.graph.output[0].name.encode()
    with closing(binding.Session(library, model.SerializeToString(), last_row_of=name)) as session:
        session.set_inputs(inputs)
        session.run()
        for got, want in zip(session.outputs(), wanted, strict=True):
            assert_same(got, want, relative=1e-5)
        return sum(step.multiplies for step in session.steps()) / WIDTH**2


def residual(net, x):
    normal = net.op("LayerNormalization", x, floats(WIDTH), floats(WIDTH))
    return net.op("Add", x, net.op("Sigmoid", product(net, normal)))


def requantised(net, x):
    net.op("DynamicQuantizeLinear", x, outputs=3)
    values, scale, zero = net.nodes[-1].output
    sums = net.op("MatMulInteger", values, random("int8", [WIDTH, WIDTH], -60, 60), zero)
    return net.op("Mul", net.op("Cast", sums, to=1), net.op("Mul", scale, np.float32(0.1)))


@pytest.mark.parametrize(
    ("middle", "rows"),
    [
        (residual, 3),
        (lambda net, x: net.op("Mul", x, floats(ROWS, 1)), 2),
        (lambda net, x: net.op("Sub", Fed(floats(1, 1, WIDTH)), x), 2),
        (lambda net, x: net.op("Softmax", x, axis=1), ROWS + 1),
        (lambda net, x: net.op("LayerNormalization", x, floats(ROWS, WIDTH), axis=1), ROWS + 1),
        (lambda net, x: net.op("Add", x, net.op("ReduceMean", x, np.int64([1]))), ROWS + 1),
        (requantised, 2 * ROWS + 1),
    ],
)
@pytest.mark.parametrize("is_open", [False, True])
def test_how_far_the_slice_rises(middle, rows, is_open):
    net = Net()
    product(net, middle(net, product(net, Fed(floats(1, ROWS, WIDTH)))))
    assert rows_multiplied(net.model(is_open), list(net.inputs.values())) == rows


def test_another_output_keeps_its_rows():
    net = Net()
    hidden = product(net, Fed(floats(ROWS, WIDTH)))
    product(net, hidden)
    model = net.model()
    model.graph.output.add(name=hidden)
    assert rows_multiplied(model, list(net.inputs.values())) == ROWS + 1


@pytest.mark.parametrize("condition", [False, True])
def test_it_enters_branches(condition):
    net, branches = Net(), {}
    x = net.value(Fed(floats(1, ROWS, WIDTH)))
    for key in "then_branch", "else_branch":
        node = helper.make_node("MatMul", [x, net.value(floats(WIDTH, WIDTH))], [key])
        branches[key] = helper.make_graph([node], key, [], [onnx.ValueInfoProto(name=key)])
    net.op("Tanh", net.op("If", Fed(np.array(condition)), **branches))
    assert rows_multiplied(net.model(), list(net.inputs.values())) <= 2  # Both may be planned.


@pytest.mark.parametrize(
    ("name", "words"), [(b"n0_0", "has no rows"), (b"x", "no output is named")]
)
def test_refusals(name, words):
    net = Net()
    net.op("Abs", Fed(floats(3)))
    with pytest.raises(binding.TwiteError, match=words):
        binding.Session(
            binding.load(library_path()), net.model().SerializeToString(), last_row_of=name
        )
