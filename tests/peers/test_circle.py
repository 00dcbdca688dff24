"""Circle's own operators and weight types, against arithmetic and, if it is installed, onert."""

import importlib.util
from contextlib import closing

import numpy as np
import pytest
from harness import Model, assert_same, expect, library_path, random, refused

from bench import binding

INSTANCE_NORM, BCQ_FULLY_CONNECTED, BCQ_GATHER, GRU, RMS_NORM, ROPE, RUN_MODEL, ATTENTION = range(
    -2, -10, -1
)
UINT4, Q4_0, Q8_0 = -1, -2, -4


def circle():
    return Model(identifier=b"CIR0", version=0)


def floats(*shape):
    return random("float32", shape)


@pytest.fixture
def agree(tmp_path):
    """Checks twite against `want`, and `want` against onert where that is installed. Its package
    runs only RMS_NORM and ROPE of these: its ggml kernels need the CPU that they were built on."""

    def both(model, want):
        want = want.astype(np.float32)
        model.outputs[0].raw.shape = list(want.shape)
        if importlib.util.find_spec("onert"):
            infer = importlib.import_module("onert.infer")
            (tmp_path / "model.circle").write_bytes(bytes(model))
            (got,) = infer.session(str(tmp_path / "model.circle")).infer(model.default_inputs())
            assert_same(got, want, label="onert")
        expect(model, None, [want])

    return both


@pytest.mark.parametrize(("shape", "channels"), [((2, 3, 5, 4), 4), ((2, 4, 9), 4)])
def test_instance_norm(shape, channels):
    m, x, gain, offset = circle(), floats(*shape), floats(channels), floats(channels)
    m.output(
        m.op(
            INSTANCE_NORM,
            [m.feed(x), gain, offset],
            raw_options=(254, np.float32(0.01), np.int8(1)),
        )
    )
    axes = (1, 2) if x.ndim == 4 else 2
    if x.ndim == 3:
        gain, offset = gain[:, None], offset[:, None]
    unit = (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 0.01)
    expect(m, None, [np.maximum(unit * gain + offset, 0).astype(np.float32)])


@pytest.mark.parametrize("epsilon", [0, 0.1])
def test_rms_norm(agree, epsilon):
    m, x, gain = circle(), floats(2, 3, 37) / 100, floats(37)
    m.output(m.op(RMS_NORM, [m.feed(x), gain], raw_options=(250, np.float32(epsilon))))
    agree(m, x / np.sqrt((x**2).mean(-1, keepdims=True) + (epsilon or 1e-6)) * gain)


def turned(x, sines, cosines):
    first, second = np.split(x, 2, -1)
    return x * cosines + np.concatenate([-second, first], -1) * sines


def test_rope(agree):
    m, x, sines, cosines = circle(), floats(1, 3, 1, 8), floats(1, 1, 1, 8), floats(1, 1, 1, 8)
    m.output(
        m.op(ROPE, [m.feed(x), m.feed(sines), m.feed(cosines)], raw_options=(249, np.int32(0)))
    )
    agree(m, turned(x, sines, cosines))


def test_interleaved_rope_is_a_complex_product():
    m, x, angles = circle(), floats(2, 3, 5, 8), floats(1, 1, 5, 4)
    tables = [f(angles).repeat(2, -1) for f in (np.sin, np.cos)]
    m.output(m.op(ROPE, [m.feed(x), *tables], raw_options=(249, np.int32(1))))
    want = (x.view(np.complex64) * np.exp(1j * angles)).astype(np.complex64)
    expect(m, None, [want.view(np.float32)])


@pytest.mark.parametrize("every_step", [False, True])
def test_gru(every_step):
    m, x, state = circle(), floats(4, 1, 3), floats(1, 5)
    recurrent, recurrent_bias, weights, bias = floats(15, 5), floats(15), floats(15, 3), floats(15)
    inputs = [m.feed(x), recurrent, recurrent_bias, weights, bias, state]
    m.output(m.op(GRU, inputs, raw_options=(251, np.int8(0), np.bool_(every_step))))
    steps = []
    for row in x.astype(np.float64):
        a = np.split(row @ weights.T + bias, 3, -1)
        b = np.split(state @ recurrent.T + recurrent_bias, 3, -1)
        keep, reset = (1 / (1 + np.exp(-a[i] - b[i])) for i in range(2))
        state = keep * state + (1 - keep) * np.tanh(a[2] + reset * b[2])
        steps.append(state)
    expect(m, None, [np.array(steps if every_step else steps[-1:], np.float32)])


class Attention:
    """Random operands for ATTENTION, and onert's AttentionLayer.cc restated in NumPy."""

    heads, shared, depth = 4, 2, 6

    def __init__(self, room=8):
        counts = (self.heads, self.shared, self.shared, self.heads)
        self.weights = [floats(n * self.depth, self.heads * self.depth) / 4 for n in counts]
        self.cosines, self.sines = floats(1, 1, self.depth), floats(1, 1, self.depth)
        self.room, self.mask = room, floats(1, 1, 1, room)

    def token(self):
        return floats(1, 1, self.heads * self.depth)

    def caches(self):
        return [floats(1, self.room, self.shared, self.depth) for _ in range(2)]

    def add_to(self, graph, x, caches, position):
        operands = [x, *self.weights, self.cosines, self.sines, self.mask, *caches, position]
        return graph.op(ATTENTION, operands, graph.like(x, x.shape))

    def step(self, x, caches, at):
        """Writes into the caches, as onert does."""
        query, key, value = (
            (x @ w.T.astype(np.float64)).reshape(-1, self.depth) for w in self.weights[:3]
        )
        caches[0][0, at], caches[1][0, at] = turned(key, self.sines, self.cosines), value
        blocks = -(-(at + 2) // 32) * 32
        span = blocks if blocks <= self.room else at + 1
        keys, values = (cache[0, :span].repeat(2, 1) for cache in caches)
        scores = (turned(query, self.sines, self.cosines) * keys).sum(-1) / np.sqrt(self.depth)
        shares = np.exp(scores + self.mask.reshape(-1, 1)[:span])[:, :, None]
        mixed = (shares * values).sum(0) / shares.sum(0)
        return (mixed.reshape(x.shape) @ self.weights[3].T).astype(np.float32)


def attention_model(layer, steps, kind):
    """Calls one ATTENTION node for each (token, caches, position), as a run after another would.
    Its caches are of one `kind`: inputs, constants or variables."""
    m = circle()
    body = m.subgraph()
    token, caches, _ = steps[0]
    x, position = body.input("float32", token.shape), body.input("int64", [1])
    make = {
        "inputs": lambda cache: body.input("float32", cache.shape),
        "constants": body.const,
        "variables": lambda cache: body.tensor("float32", cache.shape, variable=True),
    }
    body.output(layer.add_to(body, x, [make[kind](cache) for cache in caches], position))
    branches = {"then_subgraph_index": body.index, "else_subgraph_index": body.index}
    for token, caches, at in steps:
        inputs = [m.input("bool", [1]), m.feed(token), m.feed(np.array([at]))]
        inputs += [m.feed(cache) for cache in caches if kind == "inputs"]
        m.output(m.op("IF", inputs, "float32", **branches))
    return m


@pytest.mark.parametrize("kind", ["inputs", "constants", "variables"])
@pytest.mark.parametrize("positions", [[3, 4, 5], [0, 1, 2, 1, 3, 6, 7]])
def test_attention_writes_into_its_caches(positions, kind):
    layer = Attention()
    given = [cache * (kind != "variables") for cache in layer.caches()]
    steps = [(layer.token(), given, at) for at in positions]
    written = [cache.copy() for cache in given]
    wanted = [layer.step(token, written, at) for token, _, at in steps]
    expect(attention_model(layer, steps, kind), None, wanted)


def test_attention_takes_new_caches_as_they_are():
    layer = Attention()
    steps = [(layer.token(), layer.caches(), at) for at in (3, 4, 5)]
    wanted = [layer.step(x, [cache.copy() for cache in caches], at) for x, caches, at in steps]
    expect(attention_model(layer, steps, "inputs"), None, wanted)


@pytest.mark.parametrize("positions", [[0, 5], [30, 31], [62, 63]])
def test_later_operators_see_what_attention_wrote(positions):
    """With room for whole blocks, only the mask hides the positions after the token's."""
    m, layer = circle(), Attention(room=64)
    given = layer.caches()
    caches, written, wanted = [m.feed(x) for x in given], [x.copy() for x in given], []
    for at in positions:
        token = layer.token()
        m.output(layer.add_to(m, m.feed(token), caches, m.feed(np.array([at]))))
        wanted.append(layer.step(token, written, at))
    expect(m.output(caches), None, wanted + written)


@pytest.mark.in_process
@pytest.mark.parametrize("kind", ["inputs", "constants", "variables"])
def test_attention_copies_no_cache(kind):
    m, layer = circle(), Attention(room=4096)
    make = {
        "inputs": m.feed,
        "constants": m.const,
        "variables": lambda cache: m.tensor("float32", cache.shape, variable=True),
    }
    caches = layer.caches()
    m.output(
        layer.add_to(m, m.feed(layer.token()), [*map(make[kind], caches)], m.feed(np.array([9])))
    )
    with closing(binding.Session(binding.load(library_path()), bytes(m))) as session:
        session.run()
        session.run()
        held = session.library.twite_session_arena_bytes(session.session)
    given = 2 * caches[0].nbytes * (kind == "inputs")
    assert given < held < given + caches[0].nbytes / 2


def packed_weights(m, kind, rows, depth):
    """A constant of one of Circle's types, and the values that it stands for."""
    if kind == UINT4:
        stored = random("uint4", [rows, depth])
        tensor = m.const(stored, "uint4", scale=0.25, zero=7)
        tensor.raw.type = UINT4
        return tensor, (stored - 7.0) * 0.25
    scales = random("float16", [rows * depth // 32, 1], -0.1, 0.1)
    values = random("int4" if kind == Q4_0 else "int8", [len(scales), 32])
    stored = (values + 8 if kind == Q4_0 else values).view(np.uint8)
    if kind == Q4_0:
        stored = stored[:, :16] | stored[:, 16:] << 4
    blocks = np.concatenate([scales.view(np.uint8), stored], 1)
    return m.const(blocks, kind, [rows, depth]), (values * scales.astype(float)).reshape(
        rows, depth
    )


@pytest.mark.parametrize("kind", [UINT4, Q4_0, Q8_0])
def test_gather_of_packed_weights(kind):
    m, rows = circle(), np.array([[4, 0, 4]], np.int32)
    tensor, values = packed_weights(m, kind, 5, 64)
    m.output(m.op("GATHER", [tensor, m.feed(rows)], "float32"))
    expect(m, None, [values[rows].astype(np.float32)])


def test_an_input_in_blocks_takes_its_scales_from_its_buffer():
    m, steps = circle(), random("int8", [2, 32])
    scales = np.float16([[0.5], [-0.25]])
    table = m.const(np.concatenate([scales.view("u1"), np.zeros((2, 32), "u1")], 1), Q8_0, [2, 32])
    m.inputs.append(table)
    m.raw.inputs.append(table.index)
    m.output(m.op("GATHER", [table, [1, 0]], "float32"))
    expect(m, [steps], [np.float32(steps * np.float32(scales))[::-1]])


@pytest.mark.parametrize("kind", [UINT4, Q4_0, Q8_0])
def test_fully_connected_with_packed_weights(kind):
    m = circle()
    # Whole numbers that reach 127 in each block pass unchanged through 8-bit quantisation.
    x = random("int8", [3, 64], -127, 127).astype(np.float32)
    x[:, ::32] = 127
    tensor, values = packed_weights(m, kind, 5, 64)
    m.output(m.op("FULLY_CONNECTED", [m.feed(x), tensor, None]))
    expect(m, None, [(x @ values.T).astype(np.float32)])


def test_refusals():
    m = circle()
    x = m.input("float32", [2, 3])
    m.output([m.op(code, [x]) for code in (BCQ_FULLY_CONNECTED, BCQ_GATHER, RUN_MODEL)])
    refused(m, None, "BCQ_FULLY_CONNECTED", "BCQ_GATHER", "RUN_MODEL")
    m = circle()
    refused(m.output(m.op(ROPE, [m.input("float32", [1, 1, 1, 3])] * 3)), None, "pairs")
    layer = Attention()
    past_the_end = attention_model(layer, [(layer.token(), layer.caches(), 8)], "inputs")
    refused(past_the_end, None, "position 8")
