"""The gradients of what only TFLite and Circle files have, against LiteRT's finite differences."""

import numpy as np
import pytest
from harness import Model, run_litert
from twite.train import Trainer

from tests.peers.test_recurrent import (
    CELLS,
    FEATURE_SETS,
    bias,
    gates,
    lstm_weights,
    sequence,
    state,
)
from tests.train.differences import check_slopes, real, spaced

pytestmark = pytest.mark.in_process


def check_model(m, x):
    graphs = m.file.subgraphs
    used = [g.tensors[i] for g in graphs for op in g.operators for i in op.inputs if i >= 0]
    buffers = {t.name: m.file.buffers[t.buffer] for t in used if t.buffer and t.type == 0}

    def run(changed):
        kept = {name: buffers[name].data for name in changed}
        for name, values in changed.items():
            buffers[name].data = np.frombuffer(values.tobytes(), np.uint8)
        output = run_litert(bytes(m), [x], "optimised")[0]
        for name, data in kept.items():
            buffers[name].data = data
        return output

    check_slopes(Trainer(bytes(m), "mse", trainable=list(buffers)), x, run)


def learnt_image(m, x):
    """The input plus a trained offset, so that the next operator's own gradient is needed."""
    return m.op("ADD", [m.feed(x), m.const(np.zeros_like(x))])


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("op", ["CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV"])
def test_convolutions(op, stride, padding):
    m, x = Model(), real(2, 8, 7, 6)
    image = learnt_image(m, x)
    options = {"padding": padding, "stride_w": stride, "stride_h": stride}
    if op == "TRANSPOSE_CONV":
        more = 0 if padding == "SAME" else 3 - stride
        inputs = [[2, 8 * stride + more, 7 * stride + more, 4], real(4, 3, 3, 6), image, real(4)]
    elif op == "CONV_2D":
        inputs = [image, real(4, 3, 3, 6), real(4)]
    else:
        inputs = [image, real(1, 3, 3, 6 * stride), real(6 * stride)]
        options["depth_multiplier"] = stride
    m.output(m.op(op, inputs, "float32", **options))
    check_model(m, x)


POOL = {"padding": "SAME", "stride_w": 2, "stride_h": 1, "filter_width": 3, "filter_height": 2}


@pytest.mark.parametrize(
    "op, operands, options",
    [
        ("MAX_POOL_2D", [], {**POOL, "fused_activation_function": "RELU6"}),
        ("AVERAGE_POOL_2D", [], POOL),
        ("L2_POOL_2D", [], POOL),
        ("L2_NORMALIZATION", [], {}),
        (
            "LOCAL_RESPONSE_NORMALIZATION",
            [],
            {"radius": 1, "bias": 1.0, "alpha": 0.1, "beta": 0.75},
        ),
        ("SOFTMAX", [], {"beta": 0.5}),
        ("RESIZE_BILINEAR", [[7, 3]], {"half_pixel_centers": True}),
        ("RESIZE_NEAREST_NEIGHBOR", [[9, 8]], {}),
        ("MIRROR_PAD", [[[0, 0], [1, 2], [2, 0], [0, 0]]], {"mode": "SYMMETRIC"}),
        ("SPACE_TO_BATCH_ND", [[2, 2], [[0, 0], [1, 1]]], {}),
        ("REVERSE_V2", [[1]], {}),
        ("SQUARED_DIFFERENCE", [[0.5, 1.0, 2.0]], {}),
        ("FLOOR_MOD", [[4.0, 4.0, -4.0]], {}),
        ("ATAN2", [np.full((1, 4, 4, 3), 2, np.float32)], {}),
        ("FULLY_CONNECTED", [np.eye(5, 12, dtype=np.float32), np.ones(5, np.float32)], {}),
    ],
)
def test_operators(op, operands, options):
    m, x = Model(), spaced(1, 4, 4, 3)
    m.output(m.op(op, [learnt_image(m, x), *operands], **options))
    check_model(m, x)


@pytest.mark.parametrize("features", FEATURE_SETS)
@pytest.mark.parametrize("time_major", [False, True])
def test_lstm(features, time_major):
    m = Model()
    common, width = lstm_weights(m, "float", features)
    gains = gates(features, lambda: bias(m, "float", CELLS)) if "norm" in features else []
    x = sequence(m, time_major)
    inputs = [x, *common, state(m, width), state(m, CELLS), *gains]
    options = {"time_major": time_major, "fused_activation_function": "TANH"}
    m.output(m.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, **options))
    check_model(m, real(*x.shape))


def length(graph, x):
    return graph.op("GATHER", [graph.op("SHAPE", [x], "int32", out_type=2), 0], "int32")


@pytest.mark.parametrize("measures", [False, True])
def test_a_loop_as_keras_writes_it(measures):
    steps, size, m = 4, 3, Model()
    test, body = m.subgraph(), m.subgraph()
    tested, (turn, state, results, sequence) = (
        [g.input("int32", []), *(g.input("float32", [rows, size]) for rows in (1, steps, steps))]
        for g in (test, body)
    )
    test.output(
        test.op("LESS", [tested[0], length(test, tested[3]) if measures else steps], "bool")
    )
    sums = body.op("FULLY_CONNECTED", [state, body.const(real(size, size), name="recurrent"), None])
    state = body.op("TANH", [body.op("ADD", [sums, body.op("GATHER", [sequence, turn])])])
    corner = body.op("PACK", [turn, 0], values_count=2)
    results = body.op("DYNAMIC_UPDATE_SLICE", [results, state, corner])
    body.output(body.op("ADD", [turn, 1]), state, results, sequence)
    x = real(steps, size)
    first = [0, real(1, size), np.zeros_like(x), learnt_image(m, x)]
    graphs = {"cond_subgraph_index": test.index, "body_subgraph_index": body.index}
    m.output(m.op("WHILE", first, ["int32", *["float32"] * 3], **graphs)[2])
    check_model(m, x)
    assert "recurrent" in Trainer(bytes(m)).weights


def test_a_bias_whose_bytes_are_also_an_axis_is_left_alone():
    m, x = Model(), real(1, 3)
    bias, axis = m.const(np.zeros(1, np.float32), name="bias"), m.const(np.int32([0]), name="axis")
    y = m.op("FULLY_CONNECTED", [m.feed(x), m.const(real(1, 3), name="weights"), bias])
    m.output(m.op("REVERSE_V2", [y, axis]))
    assert list(Trainer(bytes(m), "mse").weights) == ["weights", "bias"]
    named = {tensor.name: tensor for tensor in m.file.subgraphs[0].tensors}
    named["axis"].buffer = named["bias"].buffer
    trainer = Trainer(bytes(m), "mse")
    assert list(trainer.weights) == ["weights"]
    assert trainer.step(x, real(1, 1)) > 0
