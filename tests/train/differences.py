"""Holds Twite's gradients to finite differences of another runtime's outputs."""

import numpy as np
import onnxruntime
from harness import rng
from onnx import numpy_helper
from twite.train import Trainer

from tests.onnx.nodes import Fed, Net

STEP = 2**-7


def real(*shape, low=-1.0, high=1.0):
    return rng.uniform(low, high, shape).astype(np.float32)


def spaced(*shape):
    """Values so far from one another, and from whole numbers, that no step crosses a kink."""
    count = int(np.prod(shape))
    return ((rng.permutation(count) - count // 2 + 0.5) / 8).astype(np.float32).reshape(shape)


def slope(loss_at):
    """The five-point derivative at 0, which is exact up to the fourth power."""
    far, near = (loss_at(k * STEP) - loss_at(-k * STEP) for k in (2, 1))
    return (8 * near - far) / (12 * STEP)


def check_slopes(trainer, x, run):
    """`run` gives the peer's output with some of the weights, by name, replaced."""
    output = run({})
    target = (output + real(*output.shape)).astype(np.float32)

    def loss(changed):
        return np.mean((run(changed).astype(np.float64) - target) ** 2)

    np.testing.assert_allclose(trainer.accumulate(x, target), loss({}), rtol=1e-4)
    assert trainer.weights
    for name, weights in trainer.weights.items():
        gradient = trainer.gradients[name].astype(np.float64)
        for _ in range(2):
            way = np.sign(real(*weights.shape)) * real(*weights.shape, low=0.5)
            wanted = slope(lambda k: loss({name: (weights + k * way).astype(np.float32)}))  # noqa: B023
            # The peer's rounding, divided by the step, is what limits this.
            noise = 2e-5 * max(1, np.abs(output).max())
            bound = 1e-3 * np.linalg.norm(gradient) + noise / np.sqrt(output.size)
            assert abs(np.sum(gradient * way) - wanted) <= bound, name


def run_onnx(model, feed, changed=None):
    copy = type(model)()
    copy.CopyFrom(model)
    for tensor in copy.graph.initializer:
        if tensor.name in (changed or {}):
            tensor.CopyFrom(numpy_helper.from_array(changed[tensor.name], tensor.name))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(copy.SerializeToString(), options).run(None, feed)[0]


def check_net(net, result, **options):
    """Trains every float initialiser that is an array."""
    net.op("Mul", result, Fed(np.float32(1)))
    model = net.model()
    names = [c.name for c in net.constants if c.data_type == c.FLOAT and c.dims]
    trainer = Trainer(
        model.SerializeToString(), "mse", trainable=options.pop("only", names), **options
    )
    check_slopes(trainer, net.inputs, lambda changed: run_onnx(model, net.inputs, changed))


def check_op(kind, *operands, opset=21, only=None, **attributes):
    """`only` has the places of the operands that are trained, if not all are."""
    net = Net(opset)
    names = [net.value(operand) for operand in operands]
    options = {} if only is None else {"only": [names[place] for place in only]}
    check_net(net, net.op(kind, *names, **attributes), **options)
