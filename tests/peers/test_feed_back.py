"""Outputs that become the next run's inputs."""

import ctypes as c

import numpy as np
import pytest
from harness import library_path, random

from bench import binding
from bench.onnx_graph import OnnxGraph
from tests.python.models import two_signatures

pytestmark = pytest.mark.in_process


@pytest.fixture
def start(tmp_path):
    sessions = []

    def open_session(model, *inputs):
        (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
        sessions.append(binding.Session(binding.load(library_path()), tmp_path / "model.onnx"))
        sessions[-1].set_inputs(list(inputs))
        return sessions[-1]

    yield open_session
    for session in sessions:
        session.close()


def address(session, side, index):
    find = getattr(session.library, f"twite_session_{side}")
    find.restype = c.c_void_p
    return session.library.twite_tensor_data(c.c_void_p(find(session.session, c.c_size_t(index))))


@pytest.mark.parametrize("through_a_view", [False, True])
def test_a_growing_cache_is_swapped(start, through_a_view):
    g = OnnxGraph()
    cache, row = g.input(["past", 3]), g.input([1, 3])
    longer = g.Concat(cache, row, axis=0)
    shown = g.Reshape(longer, [-1, 3]) if through_a_view else longer
    first = random("float32", [1, 3])
    session = start(g.finish(shown, g.ReduceMax(g.Neg(longer), [0])), first[:0], first)
    wanted = first
    for step in range(40):
        session.run()
        before = address(session, "output", 0)
        session.feed_back(0, 0)
        session.feed_back(1, 1)
        assert (address(session, "input", 0) == before) == (step > 0)
        np.testing.assert_array_equal(session.outputs()[0], wanted)
        wanted = np.concatenate([wanted, (-wanted).max(0, keepdims=True)])


def test_outputs_that_are_inputs_or_feed_several(start):
    g = OnnxGraph()
    a, b, d = (g.input([2]) for _ in range(3))
    state = [np.array([i, i + 1], "float32") for i in range(3)]
    session = start(g.finish(g.Add(g.Add(a, b), d), g.Identity(a)), *state)
    for _ in range(8):
        session.run()
        for output, to_input in [(0, 0), (1, 1), (0, 2)]:
            session.feed_back(output, to_input)
        state = [sum(state), state[0], sum(state)]
        np.testing.assert_array_equal(session.outputs(), state[:2])


def test_refusals(start):
    g = OnnxGraph()
    x = g.input([2])
    session = start(g.finish(g.Neg(x), g.Less(x, 0.0), g.Unsqueeze(x, [0])), np.ones(2, "float32"))
    with pytest.raises(binding.TwiteError, match="no run has filled"):
        session.feed_back(0, 0)
    session.run()
    for pair, text in {
        (3, 0): "output 3",
        (0, 1): "input 1",
        (1, 0): "bool",
        (2, 0): "rank",
    }.items():
        with pytest.raises(binding.TwiteError, match=text):
            session.feed_back(*pair)


@pytest.mark.parametrize("steps", [1, 2, 5])
def test_a_reset_undoes_feeding_back(start, steps):
    g = OnnxGraph()
    cache, total, row = g.input(["past", 3]), g.input([1, 3]), g.input([1, 3])
    model = g.finish(g.Concat(cache, row, axis=0), g.Add(total, row))
    prompt, first, x = (random("float32", [rows, 3]) for rows in (2, 1, 1))
    session = start(model, prompt, first, x)
    for is_trimmed in False, True, False:
        for step in range(1, steps + 1):
            session.run()
            longer, summed = session.outputs()
            np.testing.assert_array_equal(longer, np.concatenate([prompt, *[x] * step]))
            np.testing.assert_allclose(summed, first + step * x, atol=1e-5)
            session.feed_back(0, 0)
            session.feed_back(1, 1)
        if is_trimmed:
            session.library.twite_session_trim(session.session)
        session.call("session_reset", session.session)
        with pytest.raises(binding.TwiteError, match="no run has filled"):
            session.feed_back(0, 0)


def test_a_reset_covers_every_signature_and_keeps_what_the_caller_gave():
    session = binding.Session(binding.load(library_path()), two_signatures())
    x, y = np.full([1, 4], 8, "float32"), np.full([1, 4], 2, "float32")
    for signature in 0, 1:
        session.call("session_select", session.session, c.c_size_t(signature))
        session.set_inputs([x, y])
        session.run()
        session.feed_back(0, 0)
    session.set_inputs([3 * x])
    session.call("session_reset", session.session)
    for signature, wanted in enumerate([x - y, 3 * x / y]):
        session.call("session_select", session.session, c.c_size_t(signature))
        session.run()
        np.testing.assert_array_equal(session.outputs(), [wanted])
    session.close()
