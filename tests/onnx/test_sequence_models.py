"""What makes speech and text models fast on inputs of changing length."""

import numpy as np
import onnxruntime
import pytest
from harness import random
from harness.compare import assert_same

from tests.onnx.nodes import Fed, Net

CHANNELS = 24


def conv(net, x, **options):
    return net.op("Conv", x, random("float32", [CHANNELS, CHANNELS, 5]) / 8, **options)


def residual_blocks(net):
    x = conv(net, Fed(random("float32", [2, CHANNELS, 50])))
    for dilation in 1, 3:
        options = {"dilations": [dilation], "pads": [2 * dilation] * 2}
        x = net.op("Add", conv(net, net.op("LeakyRelu", x), **options), x)
    return x


def test_a_convolution_along_one_axis_takes_its_residual_and_activation():
    net = Net()
    conv(net, net.op("Tanh", residual_blocks(net)))
    net.check()
    assert not {op for op, *_ in net.steps()} & {"Add", "Tanh"}


@pytest.mark.parametrize("dims", [[], [46], [CHANNELS, 1], [2, 1, 46], [1, 1, 1], [3, 1, 1, 46]])
@pytest.mark.parametrize("kind", [np.asarray, Fed])
def test_other_operands_broadcast_as_before(dims, kind):
    net = Net()
    x = residual_blocks(net)
    y = net.op("Sub", kind(random("float32", dims)), conv(net, x, pads=[2, 2]))
    net.op("Mul", y, x if len(dims) > 3 else net.op("Sigmoid", conv(net, y, pads=[2, 2])))
    net.check()


def tables_of_positions(net, x):
    """Each depends on the input's length alone, and is large enough for a fast kernel."""
    length = net.op("Shape", x, end=1)
    rows = net.op("Slice", random("float32", [300, 32]), [0], length)
    projected = net.op("MatMul", rows, random("float32", [32, 32]))
    padded = net.op("Pad", net.op("Transpose", net.op("Sin", projected)), [3, 0, 5, 0])
    turned = net.op("Transpose", net.op("Slice", padded, [2], [34]))
    net.op("Split", rows, [16, 16], axis=1, outputs=2)
    first, second = net.nodes[-1].output
    swapped = net.op("Softmax", net.op("Concat", second, first, axis=1))
    return net.op("Sum", turned, swapped, net.op("Expand", np.float32(2), net.op("Shape", x)))


@pytest.mark.in_process
@pytest.mark.parametrize("threads", [1, 2])
def test_values_of_shapes_follow_each_new_length(threads):
    from twite import load

    net = Net()
    x = net.value(Fed(random("float32", [5, 32])))
    net.op("Mul", x, tables_of_positions(net, x))
    content = net.model(is_open=True).SerializeToString()
    model, peer = load(content, threads=threads), onnxruntime.InferenceSession(content)
    for length in 70, 1, 300, 0, 70, 70:
        given = random("float32", [length, 32])
        (got,), (want,) = model.run(given).values(), peer.run(None, {x: given})
        assert_same(got, want, steps=0, relative=1e-5, label=f"length {length}")
