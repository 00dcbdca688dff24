"""Losses, optimisers, batches and bad input. Expected values come from NumPy in float64."""

import time
from pathlib import Path

import numpy as np
import pytest
import twite
from harness import Model, rng, run_litert
from onnx import helper
from scipy.special import expit, log_softmax, softmax
from twite.train import Trainer

from tests.onnx.nodes import Fed, Net
from tests.train.differences import real, run_onnx

pytestmark = pytest.mark.in_process
FEATURES, CLASSES = 6, 4


def close(got, want, relative=1e-5):
    np.testing.assert_allclose(got, want, rtol=0, atol=relative * max(np.abs(want).max(), 1e-3))


def linear(ending=None, batch=1, is_open=False):
    """A file of x @ w + b, and those two."""
    w, b, net = real(FEATURES, CLASSES), real(CLASSES), Net()
    y = net.op("Gemm", Fed(real(batch, FEATURES)), w, b)
    if ending:
        net.op("Reshape", net.op(ending, y), np.array([-1 if is_open else batch, CLASSES]))
    return net.model(is_open).SerializeToString(), w.astype(np.float64), b.astype(np.float64)


def examples(count):
    return real(count, FEATURES), rng.integers(CLASSES, size=count)


def cross_entropy(w, b, x, y):
    """The loss, and its gradients."""
    wanted = np.eye(CLASSES)[y] if y.ndim == 1 else y
    error = (softmax(x @ w + b, axis=1) - wanted) / len(x)
    return -np.sum(wanted * log_softmax(x @ w + b, axis=1)) / len(x), x.T @ error, error.sum(0)


def weights_of(trainer):
    return list(trainer.weights.values())


def assert_equal_weights(a, b):
    for got, want in zip(a, b, strict=True):
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("ending", [None, "Softmax", "LogSoftmax"])
@pytest.mark.parametrize("is_soft", [False, True])
def test_softmax_is_applied_exactly_once(ending, is_soft):
    model, w, b = linear(ending)
    x, labels = examples(7)
    y = softmax(real(7, CLASSES), axis=1) if is_soft else labels
    loss, *gradients = cross_entropy(w, b, x, y)
    trainer = Trainer(model)
    right = np.mean((x @ w + b).argmax(1) == (y.argmax(1) if is_soft else y))
    close(trainer.evaluate(x, y), (loss, right))
    close(trainer.accumulate(x, y), loss)
    for got, want in zip(trainer.gradients.values(), gradients, strict=True):
        close(got, want)


@pytest.mark.parametrize("ending", [None, "Sigmoid", "Softmax"])
def test_binary_cross_entropy(ending):
    model, w, b = linear(ending)
    x, y = examples(5)[0], real(5, CLASSES) > 0
    p = softmax(x @ w + b, axis=1) if ending == "Softmax" else expit(x @ w + b)
    trainer = Trainer(model, "binary_cross_entropy")
    close(
        trainer.evaluate(x, y), (-np.mean(np.log(np.where(y, p, 1 - p))), np.mean((p > 0.5) == y))
    )
    if ending != "Softmax":
        trainer.accumulate(x, y)
        close(next(iter(trainer.gradients.values())), x.T @ (p - y) / y.size)


def test_a_class_for_each_pixel():
    net, x, y = Net(), real(3, 2, 5, 5), rng.integers(5, size=(3, 5, 5))
    net.op("Softmax", net.op("Conv", Fed(x[:1]), real(5, 2, 1, 1)), axis=1)
    p = run_onnx(net.model(True), {"v0": x})
    wanted = -np.log(np.take_along_axis(p, y[:, None], 1)).mean()
    close(Trainer(net.model().SerializeToString()).step(x, y), wanted)


def descend(
    weights, gradients, state, step, optimizer, rate, momentum=0, weight_decay=0, clip_norm=None
):
    """As PyTorch's manual gives the algorithms."""
    if clip_norm:
        norm = np.sqrt(sum(np.sum(g**2) for g in gradients))
        gradients = [g * min(1, clip_norm / (norm + 1e-6)) for g in gradients]
    for i, (w, g) in enumerate(zip(weights, gradients, strict=True)):
        if optimizer == "adamw":
            w *= 1 - rate * weight_decay
        else:
            g = g + weight_decay * w
        first, second = state.get(i, (0, 0))
        if optimizer == "sgd":
            state[i] = (way := momentum * first + g), 0
        else:
            state[i] = first, second = 0.9 * first + 0.1 * g, 0.999 * second + 0.001 * g**2
            way = first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.999**step)) + 1e-8)
        w -= rate * way


OPTIMISERS = [
    ("sgd", {}),
    ("sgd", {"momentum": 0.9, "weight_decay": 0.1}),
    ("sgd", {"clip_norm": 0.3}),
    ("adam", {"weight_decay": 0.1}),
    ("adamw", {"weight_decay": 0.2, "clip_norm": 0.5}),
    ("adamw", {"weight_decay": 0}),
]


@pytest.mark.parametrize("optimizer, options", OPTIMISERS)
@pytest.mark.parametrize("accumulates", [False, True])
def test_optimisers(optimizer, options, accumulates):
    model, *weights = linear()
    trainer, state = Trainer(model, optimizer=optimizer, **options), {}
    for step in range(1, 9):
        x, y = examples(6)
        trainer.learning_rate = rate = 0.2 / step
        loss, *gradients = cross_entropy(*weights, x, y)
        if accumulates:
            close((trainer.accumulate(x[:3], y[:3]) + trainer.step(x[3:], y[3:])) / 2, loss)
        else:
            close(trainer.step(x, y), loss)
        descend(weights, gradients, state, step, optimizer, rate, **options)
    assert trainer.steps == 8
    for got, want in zip(weights_of(trainer), weights, strict=True):
        close(got, want)


@pytest.mark.parametrize("optimizer, options", OPTIMISERS)
def test_an_embedding_learns_as_a_dense_table_would(optimizer, options):
    net, table = Net(), real(50, CLASSES)
    net.op("Gather", table, Fed(np.zeros(1, np.int64)))
    trainer = Trainer(net.model().SerializeToString(), None, optimizer, 0.1, **options)
    weights, state = [table.astype(np.float64)], {}
    for step in range(1, 6):
        rows, y = rng.integers(-8, 8, 9), rng.integers(CLASSES, size=9)
        loss, gradient, _ = cross_entropy(weights[0], 0, np.eye(50)[rows], y)
        close(trainer.step(rows, y), loss)
        descend(weights, [gradient], state, step, optimizer, 0.1, **options)
    close(weights_of(trainer)[0], weights[0])


def test_no_update_reaches_a_gradient_of_the_same_step():
    """Each parameter is the data of another's product, and one is used twice."""
    net = Net()
    a, b, c = (net.value(real(FEATURES, FEATURES)) for _ in range(3))
    x = net.op("MatMul", Fed(real(1, FEATURES)), net.op("MatMul", net.op("MatMul", a, b), c))
    net.op("MatMul", x, net.op("MatMul", net.op("Transpose", c), b))
    at_once, held = (Trainer(net.model().SerializeToString(), learning_rate=0.5) for _ in range(2))
    x, y = examples(3)
    at_once.step(x, y)
    held.accumulate(x, y)
    held.apply()
    assert_equal_weights(weights_of(at_once), weights_of(held))


def test_reading_and_setting_weights_and_gradients():
    net, filter_ = Net(), real(4, 3, 2, 2)
    net.op("Flatten", net.op("Conv", Fed(real(1, 3, 2, 2)), filter_))
    trainer = Trainer(net.model().SerializeToString(), learning_rate=0.5)
    (name,) = trainer.weights
    np.testing.assert_array_equal(trainer.weights[name], filter_)
    assert not trainer.gradients[name].any()
    trainer.weights[name] = 2 * filter_
    x, y = real(3, 3, 2, 2), np.array([0, 3, 1])
    close(
        trainer.accumulate(x, y),
        cross_entropy(2 * filter_.reshape(4, -1).T, 0, x.reshape(3, -1), y)[0],
    )
    trainer.gradients[name] = filter_
    trainer.apply()
    close(trainer.weights[name], 1.5 * filter_)
    with pytest.raises(ValueError, match=r"is \[4, 3, 2, 2\], not \[3\]"):
        trainer.weights[name] = [1, 2, 3]
    with pytest.raises(ValueError, match="no gradients are held"):
        trainer.apply()


# ---- Batches


@pytest.mark.parametrize("batch, is_open", [(1, False), (4, False), (1, True)])
@pytest.mark.parametrize("count", [1, 3, 4, 9])
def test_any_batch_whatever_the_file_fixes(batch, is_open, count):
    model, w, b = linear("Softmax", batch, is_open)
    x, y = examples(count)
    loss, gradient, _ = cross_entropy(w, b, x, y)
    trainer = Trainer(model, learning_rate=1)
    close(trainer.step(x, y), loss)
    close(weights_of(trainer)[0], w - gradient)


@pytest.mark.parametrize("batch", [1, 4])
def test_a_batch_that_is_written_into_the_graph(batch):
    """The Slice and the Squeeze work only for the file's own batch."""
    net, w = Net(), real(FEATURES, CLASSES)
    y = net.op("MatMul", Fed(real(batch, FEATURES)), w)
    net.op("Slice", y, np.array([0]), np.array([batch]), np.array([0]))
    x, y = examples(7)
    loss, gradient, _ = cross_entropy(w, 0, x, y)
    trainer = Trainer(net.model().SerializeToString())
    close(trainer.accumulate(x, y), loss)
    close(next(iter(trainer.gradients.values())), gradient)


def test_a_first_axis_of_time_is_not_cut():
    """Its activations are large enough to be worth cutting."""
    net, x = Net(), real(40, 1, 1 << 18)
    net.op("CumSum", net.op("Mul", Fed(x), real(1 << 18)), np.int64(0))
    wanted = np.mean(run_onnx(net.model(), net.inputs).astype(np.float64) ** 2)
    close(Trainer(net.model(True).SerializeToString(), "mse").step(x, np.zeros_like(x)), wanted)


def network():
    """Large enough to be shared among threads, and for a batch of 24 to be cut."""
    net = Net()
    x = net.op("Relu", net.op("Conv", Fed(real(1, 3, 64, 64)), real(32, 3, 3, 3) / 3, real(32)))
    x = net.op("Relu", net.op("Conv", x, real(32, 1, 3, 3) / 2, group=32))
    x = net.op(
        "MaxPool", net.op("Conv", x, real(48, 32, 3, 3) / 9), kernel_shape=[3, 3], strides=[2, 2]
    )
    x = net.op("BatchNormalization", x, *(real(48, low=0.5) for _ in range(4)))
    x = net.op("Flatten", net.op("GlobalAveragePool", net.op("Conv", x, real(200, 48, 1, 1) / 9)))
    net.op("Add", net.op("MatMul", x, real(200, CLASSES) / 9), real(CLASSES))
    return net.model().SerializeToString()


@pytest.mark.parametrize("count", [2, 24])
def test_results_do_not_depend_on_threads(count):
    model, x, y = network(), real(count, 3, 64, 64), rng.integers(CLASSES, size=count)
    trainers = [Trainer(model, optimizer="adam", threads=threads) for threads in (1, 2, 5)]
    losses = [[trainer.step(x, y) for _ in range(2)] for trainer in trainers]
    assert losses[0] == losses[1] == losses[2]
    for trainer in trainers[1:]:
        assert_equal_weights(weights_of(trainer), weights_of(trainers[0]))


def test_a_batch_in_chunks_is_the_mean_of_its_examples():
    model, x, y = network(), real(23, 3, 64, 64), rng.integers(CLASSES, size=23)
    whole, apart = Trainer(model), Trainer(model)
    close(
        whole.accumulate(x, y),
        np.mean([apart.accumulate(x[i : i + 1], y[i : i + 1]) for i in range(23)]),
    )
    for name, gradient in whole.gradients.items():
        close(gradient, apart.gradients[name], 1e-4)


# ---- What is trained


def test_layers_and_names():
    model = network()

    def shapes(trainable):
        return [w.shape for w in Trainer(model, trainable=trainable).weights.values()]

    last = [(200, 48, 1, 1), (200, CLASSES), (CLASSES,)]
    assert (
        shapes(None) == shapes(99) == [(32, 3, 3, 3), (32,), (32, 1, 3, 3), (48, 32, 3, 3), *last]
    )
    assert shapes(2) == last
    assert shapes(1) == last[1:]
    assert shapes(["v2"]) == [(32,)]
    with pytest.raises(ValueError, match=r'is named "nothing"; the last are "v11"'):
        shapes(["nothing"])


def test_frozen_layers_pass_the_same_gradient():
    model, x, y = network(), real(2, 3, 64, 64), np.array([1, 2])
    first, every = Trainer(model, trainable="v1"), Trainer(model)
    close(first.accumulate(x, y), every.accumulate(x, y))
    close(first.gradients["v1"], every.gradients["v1"], 1e-4)


def test_masks_and_literals_are_not_weights():
    net = Net()
    mask = np.array([0, 0, -np.inf, 0], np.float32)
    literal = net.op("Constant", value=helper.make_tensor("", 1, [FEATURES], real(FEATURES)))
    x = net.op("Div", net.op("Mul", Fed(real(1, FEATURES)), literal), real(FEATURES, low=0.5))
    net.op("Add", net.op("Relu", net.op("MatMul", x, real(FEATURES, CLASSES))), mask)
    trainer = Trainer(net.model().SerializeToString())
    assert [w.shape for w in trainer.weights.values()] == [(FEATURES, CLASSES)]
    assert np.isfinite(trainer.step(real(2, FEATURES), [0, 3]))


def test_quantised_layers_may_come_first():
    m, w, b = Model(), real(CLASSES, 8), real(CLASSES)
    filter_ = m.const(rng.integers(-127, 128, (8, 1, 1, FEATURES), np.int8), scale=0.01)
    inputs = [
        m.input("int8", [1, 1, 1, FEATURES], scale=0.02),
        filter_,
        m.const(np.zeros(8, np.int32), scale=2e-4),
    ]
    bytes_ = m.op("CONV_2D", inputs, m.tensor("int8", scale=0.05), stride_w=1, stride_h=1)
    features = m.op("DEQUANTIZE", [bytes_], "float32")
    m.output(m.op("SOFTMAX", [m.op("FULLY_CONNECTED", [features, w, b])], beta=1.0), features)
    data, y = rng.integers(-128, 128, (5, 1, 1, FEATURES), np.int8), examples(5)[1]
    loss, gradient, _ = cross_entropy(w.T, b, run_litert(m, [data])[1].reshape(5, 8), y)
    trainer = Trainer(bytes(m))
    close(trainer.accumulate(data, y), loss)
    close(next(iter(trainer.gradients.values())), gradient.T)


def branch(net, x):
    def graph(kind):
        result = helper.make_tensor_value_info(kind, 1, None)
        return helper.make_graph([helper.make_node(kind, [x], [kind])], kind, [], [result])

    condition = net.op("Greater", net.op("ReduceMax", x, keepdims=0), np.float32(-9))
    return net.op("If", condition, then_branch=graph("Abs"), else_branch=graph("Neg"))


def test_what_has_no_gradient_may_come_first_and_is_otherwise_refused():
    net, first, w = Net(), real(FEATURES, FEATURES), real(FEATURES, CLASSES)
    net.op("MatMul", branch(net, net.op("MatMul", Fed(real(1, FEATURES)), first)), w)
    model, (x, y) = net.model(True).SerializeToString(), examples(3)
    close(Trainer(model, trainable=1).step(x, y), cross_entropy(w, 0, np.abs(x @ first), y)[0])
    with pytest.raises(twite.UnsupportedError, match='If "n3_0" has no gradient'):
        Trainer(model).step(x, y)


# ---- Bad input


@pytest.mark.parametrize(
    "x, y, message",
    [
        (np.ones((2, FEATURES), np.float32), [1, CLASSES], "label 4 of example 1 is out of range"),
        (np.ones((2, FEATURES), np.float32), [-1, 0], "label -1 of example 0"),
        (np.ones((2, FEATURES), np.float32), [1.0, 0.0], "must be integers"),
        (np.ones((2, FEATURES), np.float32), [1, 0, 1], r"int64 \[3\]"),
        (np.ones((2, FEATURES + 1), np.float32), [1, 0], "7"),
        (np.ones(FEATURES, np.float32), [1], "an array of 1 axes"),
        (np.ones((0, FEATURES), np.float32), np.zeros(0, int), "the batch is empty"),
        (np.full((2, FEATURES), np.nan, np.float32), [1, 0], "the loss is NaN"),
        ({"other": np.ones((2, FEATURES), np.float32)}, [1, 0], "the model's inputs are"),
    ],
)
def test_a_bad_batch_changes_nothing(x, y, message):
    model = linear()[0]
    trainer, untouched, good = (
        Trainer(model, optimizer="adam"),
        Trainer(model, optimizer="adam"),
        examples(2),
    )
    trainer.step(*good), untouched.step(*good)
    with pytest.raises(twite.InvalidError, match=message):
        trainer.step(x, y)
    assert trainer.step(*good) == untouched.step(*good)
    assert_equal_weights(weights_of(trainer), weights_of(untouched))


@pytest.mark.parametrize("rate", [1e3, 3e38])
def test_divergence_stops_with_finite_weights(rate):
    trainer, x = Trainer(linear()[0], "mse", learning_rate=rate), real(4, FEATURES) * 100
    with pytest.raises(twite.InvalidError, match="learning rate"):
        for _ in range(50):
            trainer.step(x, real(4, CLASSES))
    assert all(np.isfinite(weights).all() for weights in weights_of(trainer))


@pytest.mark.parametrize(
    "options, message",
    [
        ({"loss": "hinge"}, "loss must be one of"),
        ({"learning_rate": -1}, "the learning rate must be at least 0"),
        ({"momentum": 0.9, "optimizer": "adam"}, "momentum is for SGD"),
        ({"betas": (0.9, 1)}, "beta2 must be at least 0 and under 1"),
        ({"trainable": 0}, "trainable must be from 1"),
        ({"output": "other"}, 'no output is named "other"'),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(twite.InvalidError, match=message):
        Trainer(linear()[0], **options)


def test_a_file_that_is_written_to_is_noticed(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(linear()[0])
    trainer = Trainer(path)
    trainer.step(*examples(2))
    path.write_bytes(b"")
    trainer.step(*examples(2))
    with pytest.raises(twite.Error, match="has been written to"):
        trainer.step(*examples(3))


def deep_network():
    """Much frozen work, of which two results go on; and a mask that the trained layer decides."""
    net = Net()
    x = net.op("Relu", net.op("Conv", Fed(real(1, 1, 12, 12)), real(32, 1, 3, 3)))
    x = net.op("GlobalAveragePool", net.op("Tanh", net.op("Conv", x, real(12, 32, 3, 3) / 8)))
    x = net.op("Flatten", x)
    features = net.op("Split", x, np.array([8, CLASSES]), outputs=2, axis=1)
    shift = net.nodes[-1].output[1]
    y = net.op("Gemm", features, real(8, CLASSES), real(CLASSES))
    net.op("Where", net.op("Greater", y, np.float32(0)), net.op("Add", y, shift), y)
    return net.model().SerializeToString()


def test_kept_features_are_those_that_would_be_computed():
    model, x, y = deep_network(), real(40, 1, 12, 12), rng.integers(CLASSES, size=40)
    batches = [rng.permutation(40)[:size] for size in (8, 8, 8, 1, 30, 8, 8)]

    def train(room):
        trainer = Trainer(model, learning_rate=0.5, trainable=1, feature_cache=room)
        losses = [(trainer.step(x[i], y[i]), trainer.evaluate(x, y).loss) for i in batches]
        return [np.array(losses), *weights_of(trainer)]

    all_kept = train(1 << 20)
    for room in 1, 4000:  # For none of the examples, and for some.
        assert_equal_weights(train(room), all_kept)
    for got, want in zip(all_kept, train(None), strict=True):
        close(got, want)


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="threads cannot be listed")
def test_no_thread_runs_before_the_first_batch():
    """So the command may fork its readers of examples in between."""
    before = set(Path("/proc/self/task").iterdir())
    trainer, deadline = Trainer(linear()[0], threads=2), time.monotonic() + 10
    while set(Path("/proc/self/task").iterdir()) - before:  # A joined thread stays listed a moment.
        assert time.monotonic() < deadline
    assert trainer.step(*examples(3)) > 0
