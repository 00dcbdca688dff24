"""LSTMs, RNNs and SVDF. One-step operators run twice on one state, so that the state shows."""

import numpy as np
import pytest
from harness import Model, check, random, refused

BATCH, STEPS, FEATURES, CELLS = 2, 5, 7, 20
WEIGHTS = ["float", "symmetric", "asymmetric"]
FEATURE_SETS = ["", "coupled", "peephole", "projection", "norm", "coupled peephole projection norm"]


def weights(m, form, *shape):
    if form == "float":
        return m.const(random("float32", shape, -0.5, 0.5))
    return m.const(random("int8", shape, -127, 127), scale=float(random("float32", [], 2e-3, 5e-3)))


def bias(m, form, count):
    if form == "integer":
        return m.const(random("int32", [count], -5000, 5000))
    return m.const(random("float32", [count]))


def state(m, width, kind="float32", **details):
    return m.tensor(kind, [BATCH, width], variable=True, **details)


def sequence(m, time_major, kind="float32", **details):
    return m.input(kind, [*((STEPS, BATCH) if time_major else (BATCH, STEPS)), FEATURES], **details)


def gates(features, make):
    return [None if "coupled" in features else make(), make(), make(), make()]


def lstm_weights(m, form, features):
    """An LSTM's 17 inputs from its weights to its projection's bias, and its output's width."""
    width = 9 if "projection" in features else CELLS

    def peephole():
        if "peephole" not in features:
            return None
        if form == "integer":
            return m.const(random("int16", [CELLS]), scale=2e-5)
        return weights(m, form, CELLS)

    return [
        *gates(features, lambda: weights(m, form, CELLS, FEATURES)),
        *gates(features, lambda: weights(m, form, CELLS, width)),
        *gates(features, peephole)[:3],
        *gates(features, lambda: bias(m, form, CELLS)),
        *([weights(m, form, width, CELLS), bias(m, form, width)] if width != CELLS else [None] * 2),
    ], width


@pytest.mark.parametrize("form", WEIGHTS)
@pytest.mark.parametrize("features", FEATURE_SETS)
def test_lstm(form, features):
    m = Model()
    common, width = lstm_weights(m, form, features)
    gains = gates(features, lambda: bias(m, form, CELLS)) if "norm" in features else []
    options = {
        "fused_activation_function": "TANH",
        "asymmetric_quantize_inputs": form == "asymmetric",
    }
    for time_major, clip in ((True, 0), (False, 0.6)):
        inputs = [sequence(m, time_major), *common, state(m, width), state(m, CELLS), *gains]
        more = {"time_major": time_major, "cell_clip": clip, "proj_clip": clip}
        m.output(m.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, **options, **more))
    rest = [*common, state(m, width), state(m, CELLS), *gains]
    for _ in range(2):
        m.output(m.op("LSTM", [m.input("float32", [BATCH, FEATURES]), *rest], **options))
    check(m)


def test_basic_lstm():
    m = Model()
    matrix, offsets = weights(m, "float", 4 * CELLS, FEATURES + CELLS), bias(m, "float", 4 * CELLS)
    rest = [state(m, CELLS), matrix, offsets, state(m, CELLS)]
    options = {"kernel_type": "BASIC", "fused_activation_function": "TANH"}
    for _ in range(2):
        inputs = [m.input("float32", [BATCH, FEATURES]), *rest]
        m.output(m.op("LSTM", inputs, ["float32"] * 4, **options)[:2])
    check(m)


# LiteRT misreads an integer peephole's length when there is a projection.
@pytest.mark.parametrize("features", [*FEATURE_SETS[:-1], "coupled projection norm"])
def test_integer_lstm(features):
    m = Model()
    common, width = lstm_weights(m, "integer", features)
    gains = gates(features, lambda: m.const(random("int16", [CELLS]), scale=4e-5))
    hidden = {"scale": 0.007, "zero": -5}
    output = {"scale": 0.011, "zero": 9} if width != CELLS else hidden
    for time_major, clip, power in ((True, 0, -11), (False, 0.6, -15), (True, 0, -9)):
        inner = [m.tensor("int16", scale=2e-4 * (i + 1)) for i in range(4)]
        inputs = [
            sequence(m, time_major, "int8", scale=0.02, zero=-11),
            *common,
            state(m, width, "int8", **output),
            state(m, CELLS, "int16", scale=2.0**power),
            *(gains if "norm" in features else [None] * 4),
        ]
        options = {"time_major": time_major, "cell_clip": clip, "proj_clip": clip}
        options |= {"intermediates": [*inner, m.tensor("int8", **hidden)]}
        options |= {"fused_activation_function": "TANH"}
        m.output(
            m.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, m.tensor("int8", **output), **options)
        )
    check(m)


# LiteRT crashes on the symmetric form.
@pytest.mark.parametrize("form", ["float", "asymmetric"])
@pytest.mark.parametrize("aux", ["none", "weighted", "backward"])
def test_bidirectional(form, aux):
    m = Model()
    for time_major in (False, True):
        x, second = sequence(m, time_major), None if aux == "none" else sequence(m, time_major)
        extra = [weights(m, form, CELLS, FEATURES) if aux == "weighted" else None for _ in range(8)]
        options = {"time_major": time_major, "merge_outputs": time_major}
        options |= {"fused_activation_function": "TANH"}
        options |= {"asymmetric_quantize_inputs": form == "asymmetric"}
        outputs = ["float32"] * (1 if time_major else 2)
        both = lstm_weights(m, form, "peephole")[0] + lstm_weights(m, form, "peephole")[0]
        inputs = [x, *both, *(state(m, CELLS) for _ in range(4)), second, *extra]
        m.output(m.op("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, outputs, **options))
        # LiteRT's RNN repeats a time-major sequence when its weights are bytes, and
        # ignores a batch-major backward input.
        if form != "float" if time_major else aux == "backward":
            continue
        inputs = [x, *rnn_inputs(m, form), *rnn_inputs(m, form), second, *extra[:2]]
        m.output(m.op("BIDIRECTIONAL_SEQUENCE_RNN", inputs, outputs, **options))
    check(m)


def rnn_inputs(m, form):
    matrices = [weights(m, form, CELLS, FEATURES), weights(m, form, CELLS, CELLS)]
    return [*matrices, bias(m, form, CELLS), state(m, CELLS)]


@pytest.mark.parametrize("form", WEIGHTS)
def test_rnn(form):
    m, options = Model(), {"asymmetric_quantize_inputs": form == "asymmetric"}
    for time_major, activation in ((True, "TANH"), (False, "RELU6"), (True, "NONE")):
        inputs = [sequence(m, time_major), *rnn_inputs(m, form)]
        more = {"time_major": time_major, "fused_activation_function": activation}
        m.output(m.op("UNIDIRECTIONAL_SEQUENCE_RNN", inputs, **options, **more))
    rest = rnn_inputs(m, form)
    for _ in range(2):
        m.output(m.op("RNN", [m.input("float32", [BATCH, FEATURES]), *rest], **options))
    check(m)


@pytest.mark.parametrize("form", [*WEIGHTS, "integer"])
@pytest.mark.parametrize("rank", [1, 2])
def test_svdf(form, rank):
    m, length, integer = Model(), 3, form == "integer"
    kind, details = ("int8", {"scale": 0.03, "zero": -4}) if integer else ("float32", {})
    rest = [
        weights(m, form, CELLS, FEATURES),
        m.const(random("int16", [CELLS, length]), scale=1e-5)
        if integer
        else weights(m, form, CELLS, length),
        bias(m, form, CELLS // rank),
        state(m, CELLS * length, "int16", scale=1e-3) if integer else state(m, CELLS * length),
    ]
    options = {
        "fused_activation_function": "RELU",
        "asymmetric_quantize_inputs": form == "asymmetric",
    }
    for _ in range(length + 1):
        m.output(
            m.op("SVDF", [m.input(kind, [BATCH, FEATURES], **details), *rest], rank=rank, **options)
        )
    check(m)


@pytest.mark.parametrize(
    ("slot", "shape", "words"),
    [(2, [CELLS, 3], "needs to be"), (6, None, "only some"), (13, [3], "20 elements")],
)
def test_lstm_with_wrong_weights(slot, shape, words):
    m = Model()
    inputs = [sequence(m, True), *lstm_weights(m, "float", "")[0], state(m, CELLS), state(m, CELLS)]
    inputs[slot] = shape and weights(m, "float", *shape)
    refused(m.output(m.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, time_major=True)), None, words)


def test_state_that_does_not_fit_the_batch():
    m = Model()
    m.output(m.op("RNN", [m.input("float32", [BATCH, FEATURES]), *rnn_inputs(m, "float")]))
    refused(m, [np.zeros([3, FEATURES], np.float32)], "60 elements")
