"""MindSpore Lite files against arithmetic. bench/mindspore.py has its converter and its runtime."""

import json

import numpy as np
import pytest
from harness import expect, random, refused, rng, twite
from harness.ms import ENCRYPTED, MINDIR, MsModel, longs, quant

ACTIVATION, ADD, CONV, CONV_TRANSPOSE, FLATTEN, FLATTEN_GRAD, EXPAND_DIMS = 2, 5, 35, 36, 61, 62, 56
FULL_CONNECTION, BATCH_NORM, LAYER_NORM, LSTM, MATMUL, REDUCE, RESHAPE = (
    67,
    68,
    75,
    87,
    89,
    118,
    119,
)
SCALE, SQUEEZE, TRANSPOSE, UNSQUEEZE, ARG_MAX, ELTWISE, IDENTITY = 127, 147, 162, 165, 11, 52, 49
AVERAGE_POOL = 17
CLAMPS = {0: (-np.inf, np.inf), 1: (0, np.inf), 3: (0, 6)}


def floats(*shape):
    return random("float32", shape)


def ints(*values):
    return np.array(values, np.int32)


def steps(model, tmp_path):
    (tmp_path / "model.ms").write_bytes(bytes(model))
    done = twite("inspect", tmp_path / "model.ms", "--json")
    assert json.loads(done.stdout)["format"] == "ms"
    done = twite("bench", tmp_path / "model.ms", "--profile", "--json", "--threads", 1)
    return [
        (step["op"], step["nodes"])
        for step in json.loads(done.stdout)["steps"]
        if step["kernel"] != "view"
    ]


@pytest.mark.parametrize("computed", [False, True])
@pytest.mark.parametrize("activation", CLAMPS)
@pytest.mark.parametrize(("axis", "rank"), [(0, 1), (1, 2), (-1, 1), (-3, 2), (0, 4), (2, 0)])
def test_scale(axis, rank, activation, computed):
    x = 8 * floats(3, 3, 3, 3)
    scale, offset = floats(*[3] * rank), floats(*[3] * rank)
    m = MsModel()
    inputs = [m.feed(x), *(m.feed(y) if computed else y for y in (scale, offset))]
    m.op(SCALE, inputs, {0: np.int64(axis), 1: np.int8(activation)})
    aligned = (*scale.shape, *[1] * (4 - axis % 4 - rank))
    expect(
        m,
        None,
        [np.clip(x * scale.reshape(aligned) + offset.reshape(aligned), *CLAMPS[activation])],
    )


@pytest.mark.parametrize("activation", CLAMPS)
def test_scale_int8(activation):
    x, scale, offset = random("int8", [2, 5, 3]), random("int8", [5]), random("int8", [5])
    m = MsModel()
    inputs = [
        m.feed(x, [quant(1 / 16, 3)]),
        m.const(scale, [quant(1 / 64, -2)]),
        m.const(offset, [quant(1 / 32, 1)]),
    ]
    m.op(
        SCALE,
        inputs,
        {0: np.int64(1), 1: np.int8(activation)},
        [m.tensor("int8", quants=[quant(1 / 8, -9)])],
        5,
    )
    # The scales are powers of two, so floats hold every value exactly.
    real = (x - 3.0) / 16 * ((scale + 2.0) / 64)[:, None] + ((offset - 1.0) / 32)[:, None]
    real = np.clip(real, *CLAMPS[activation]) * 8
    expect(
        m, None, [np.clip(np.trunc(real + np.copysign(0.5, real)) - 9, -128, 127).astype(np.int8)]
    )


def test_int8_convolution_multiplies_its_scales_as_floats():
    # As floats 0.1 x 10 is 1, and the factor exactly a half. In double it is a little more, which
    # would round the negative ties down.
    x = np.arange(-20, 20, dtype=np.int8).reshape(1, 5, 8, 1)
    m = MsModel()
    inputs = [m.feed(x, [quant(0.1)]), m.const(np.ones((1, 1, 1, 1), np.int8), [quant(10)])]
    m.op(CONV, inputs, {}, [m.tensor("int8", quants=[quant(2)])])
    expect(m, None, [(x + 1) // 2])


def test_int8_average_rounds_halves_up():
    x = random("int8", [1, 4, 6, 19])
    m = MsModel()
    result = m.tensor("int8", quants=[quant(0.5, -128)])
    m.op(AVERAGE_POOL, [m.feed(x, [quant(0.5, -128)])], {0: longs(2, 2), 1: longs(2, 2)}, [result])
    sums = x.reshape(1, 2, 2, 3, 2, 19).sum((2, 4), dtype=np.int32)
    expect(m, None, [((sums + 2) // 4).astype(np.int8)])


def test_scale_and_transposes_fold_into_a_convolution(tmp_path):
    x, w, scale, offset = floats(1, 5, 6, 3), floats(4, 1, 1, 3), floats(4), floats(4)
    m = MsModel()
    y = m.op(TRANSPOSE, [m.op(CONV, [m.feed(x), w]), ints(0, 3, 1, 2)])
    y = m.op(SCALE, [y, scale, offset], {0: np.int64(1), 1: np.int8(1)})
    m.op(TRANSPOSE, [y, ints(0, 2, 3, 1)])
    expect(m, None, [np.maximum(x @ w[:, 0, 0].T * scale + offset, 0)])
    assert steps(m, tmp_path) == [("Conv", 1)]


@pytest.mark.parametrize("kind", ["float32", "float16", "int32", "int64", "int8", "uint8", "bool"])
def test_reshape_family(kind):
    x = random(kind, [2, 3, 4])
    m = MsModel()
    y = m.feed(x)
    for tag, more, options in [
        (RESHAPE, [ints(0, -1, 2)], {}),
        (EXPAND_DIMS, [ints(-2)], {}),
        (SQUEEZE, [], {}),
        (FLATTEN, [], {0: np.int64(2)}),
        (FLATTEN_GRAD, [ints(4, 6)], {}),
        (UNSQUEEZE, [], {0: longs(0, -1)}),
    ]:
        y = m.op(tag, [y, *more], options, [m.tensor(kind)])
    expect(m, None, [x.reshape(1, 4, 6, 1)], relative=0)


def bits_of(values, count):
    return [value >> shift & 1 for value in map(int, values) for shift in reversed(range(count))]


def pack(values, bits, compression, zeros):
    raised = values.ravel().astype(int) + 2 ** (bits - 1)
    if compression in (0, 4):
        if bits in (8, 16):
            return values.tobytes()
        return np.packbits(raised[:, None] >> np.arange(bits) & 1, bitorder="little").tobytes()
    places = np.flatnonzero(values != zeros) if compression == 2 else np.arange(values.size)
    palette, indices = np.unique(raised[places], return_inverse=True)
    stream = (
        bits_of([len(palette)], bits)
        + bits_of(palette, bits)
        + bits_of(indices, (len(palette) - 1).bit_length())
    )
    if compression == 2:
        stream = (
            bits_of([7], 8)
            + bits_of([len(places)], 32)
            + stream
            + bits_of(np.diff(places, prepend=-1) - 1, 7)
        )
    return np.packbits(stream).tobytes()


@pytest.mark.parametrize(
    ("bits", "compression"),
    [(8, 0), (16, 0), (1, 4), (4, 0), (7, 4), (12, 4), (5, 1), (8, 1), (8, 2), (11, 2)],
)
def test_weight_quantisation(bits, compression):
    half, x = 2 ** (bits - 1), floats(2, 9)
    values = rng.integers(-half, half, (4, 9)).astype("int16" if bits > 8 else "int8")
    zeros = rng.integers(-half, half, (4, 1))
    values = np.where(rng.random(values.shape) < 0.4, zeros, values).astype(values.dtype)
    scales, variances, means = np.array([[1, 2, 3, 4], [1, 0.9, 11, 1.1], [0, 0.1, -0.2, 0.3]])[
        ..., None
    ]
    entries = [
        quant(s / half, z, bits, v, u)
        for (s,), (z,), (v,), (u,) in zip(scales, zeros, variances, means, strict=True)
    ]
    m = MsModel()
    data = pack(values, bits, compression, zeros)
    m.op(
        FULL_CONNECTION,
        [m.feed(x), m.tensor(values.dtype, values.shape, entries, data, compression)],
        quant_kind=4,
    )
    weights = (values - zeros) * scales / half * np.where(variances > 10, 1, variances) + means
    expect(m, None, [(x @ weights.T).astype(np.float32)])
    m.tensors[1][6] = m.tensors[1][6][: len(data) // 2]
    refused(m, None, "t1")


def test_matmul_weights_go_by_column_and_may_be_float16():
    x, values, bias = floats(2, 3), random("int8", [3, 3]), floats(3).astype(np.float16)
    m = MsModel()
    m.op(
        MATMUL,
        [m.feed(x), m.const(values, [quant(s) for s in (0.1, 0.2, 0.4)]), bias],
        quant_kind=4,
    )
    expect(m, None, [(x @ (values * [0.1, 0.2, 0.4]) + bias).astype(np.float32)])


@pytest.mark.parametrize(("size", "stride"), [(3, 2), (1, 2), (1, 4), (4, 2)])
def test_transposed_same(size, stride):
    x, w, bias = floats(1, 3, 2, 2), floats(2, size, size, 3), floats(3)
    m = MsModel()
    m.op(CONV_TRANSPOSE, [m.feed(x), w, bias], {2: longs(stride, stride), 4: np.int8(1)})
    want, lead = (
        np.zeros((1, 3 * stride, 2 * stride, 3), np.float32) + bias,
        int((size - stride) / 2),
    )
    for iy, ix, ky, kx in np.ndindex(3, 2, size, size):
        oy, ox = iy * stride + ky - lead, ix * stride + kx - lead
        if 0 <= oy < 3 * stride and 0 <= ox < 2 * stride:
            want[0, oy, ox] += x[0, iy, ix] @ w[:, ky, kx]
    expect(m, None, [want])


def logistic(x):
    return 1 / (1 + np.exp(-x))


ACTIVATIONS = {
    2: logistic,
    4: lambda x: np.where(x > 0, x, 0.3 * np.expm1(x)),
    5: lambda x: np.where(x > 0, x, 0.3 * x),
    9: lambda x: np.logaddexp(x, 0),
    10: np.tanh,
    12: lambda x: x * np.clip(x + 3, 0, 6) / 6,
    13: lambda x: np.clip(x + 3, 0, 6) / 6,
    16: lambda x: np.clip(x, -2, 1),
    18: lambda x: x * logistic(x),
}


@pytest.mark.parametrize("kind", ACTIVATIONS)
def test_activation(kind):
    m, x = MsModel(), np.linspace(-9, 9, 37, dtype=np.float32)
    m.op(
        ACTIVATION,
        [m.feed(x)],
        {0: np.int8(kind), 1: np.float32(0.3), 2: np.float32(-2), 3: np.float32(1)},
    )
    expect(m, None, [ACTIVATIONS[kind](x).astype(np.float32)])


def test_norms_eltwise_and_reductions():
    x, (gain, offset, mean), variance = floats(2, 3, 4, 5), floats(3, 5), 1 + floats(5) ** 2
    m = MsModel()
    first = m.feed(x)
    y = m.op(BATCH_NORM, [first, gain, offset, mean, variance], {0: np.float32(0.01)})
    y = m.op(
        LAYER_NORM, [m.op(ELTWISE, [first, y], {0: np.int8(2)}), gain, offset], {0: np.int64(-1)}
    )
    sums = m.op(REDUCE, [y, ints(2)], {1: np.int8(5), 2: np.bool_(True), 3: np.float32(0.5)})
    m.outputs = [sums, m.op(ARG_MAX, [y], {0: np.int64(1)}, [m.tensor("int32")])]
    z = np.maximum(x, (x - mean) / np.sqrt(variance + 0.01) * gain + offset).astype(np.float64)
    z = (z - z.mean(-1, keepdims=True)) / np.sqrt(z.var(-1, keepdims=True) + 1e-5) * gain + offset
    expect(m, None, [((z * z).sum((2, 3)) / 2).astype(np.float32), z.argmax(1).astype(np.int32)])


def test_bidirectional_lstm():
    x, w, r, bias = floats(4, 2, 3), floats(2, 20, 3), floats(2, 20, 5), floats(2, 40)
    states, memories = floats(2, 2, 5), floats(2, 2, 5)
    m = MsModel()
    inputs = [m.feed(x), w, r, bias, m.feed(states.copy()), m.feed(memories.copy())]
    m.op(LSTM, inputs, {0: np.bool_(True)}, [m.tensor() for _ in range(3)])
    want = np.zeros((4, 2, 2, 5), np.float32)
    for d, order in enumerate([range(4), reversed(range(4))]):
        for t in order:
            i, o, f, c = np.split(
                x[t] @ w[d].T + states[d] @ r[d].T + bias[d, :20] + bias[d, 20:], 4, 1
            )
            memories[d] = logistic(f) * memories[d] + logistic(i) * np.tanh(c)
            want[t, d] = states[d] = logistic(o) * np.tanh(memories[d])
    expect(m, None, [want, states, memories])


def one_node(tag, identifier=b"MSL2"):
    m = MsModel(identifier)
    m.op(tag, [m.feed(floats(2))])
    return m


@pytest.mark.parametrize(
    ("file", "words"),
    [
        (one_node(IDENTITY, b"MSL1"), ["MSL1", "convert"]),
        (one_node(IDENTITY, None), ["older schema"]),
        (ENCRYPTED, ["encrypted"]),
        (MINDIR, ["MindIR", "MINDIR_LITE"]),
        (one_node(3), ["ActivationGrad", "training"]),
        (one_node(154), ["Switch", "branches"]),
        (bytes(one_node(IDENTITY))[:-30], ["truncated"]),
    ],
    ids=range(7),
)
def test_refused_files(file, words):
    refused(file, [floats(2)], *words)


def test_refusals_are_listed_at_once():
    m = MsModel()
    x = m.feed(floats(2))
    compressed = m.tensor("int8", [2], [quant(1)], bytes(2), compression=6)
    m.op(ADD, [m.op(95, [m.op(ADD, [x, compressed])]), m.op(16, [x])])
    refused(m, None, "FSE", "Mfcc", "AudioSpectrogram")


def test_an_index_out_of_range():
    m = one_node(IDENTITY)
    m.nodes[0][3] = np.array([77], np.uint32)
    refused(m, None, "77", "out of range")
