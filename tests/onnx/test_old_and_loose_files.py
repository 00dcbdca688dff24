"""Files of old opsets, with nodes out of order, with initialisers to override, or with ranks that
only a run can tell."""

import numpy as np
import onnx
import onnxruntime
import pytest
import twite
import twite.onnxruntime
from harness import rng
from harness.command import attempt, run_twite

from tests.onnx import retired
from tests.onnx.texts import agree, floats, parse


def test_the_experimental_operators():
    for net in retired.with_a_peer():
        net.check()


def test_the_first_opsets():
    for net, wanted in retired.with_answers():
        net.check(wanted)


# ---- Order

TANGLED = """(float[3] x, bool c) => (float[3] y, float[3] z) {
    a = Relu (x)  b = Neg (a)  d, e = Split <axis = 0> (f)  f = Concat <axis = 0> (a, b)
    y = If (c) <then_branch = t () => (float[3] r) { r = Mul (p, e)  p = Add (d, g) },
                else_branch = u () => (float[3] s) { s = Identity (h) }>
    g = Exp (b)  h = Sub (g, x)  z = Add (y, h) }"""


@pytest.mark.parametrize("trial", range(6))
def test_nodes_in_any_order(trial):
    model, x = parse(TANGLED), floats(3)
    nodes = [model.graph.node[i] for i in rng.permutation(len(model.graph.node))]
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    a = np.maximum(x, 0)
    h = np.exp(-a) - x
    y = (a + np.exp(-a)) * -a if trial % 2 else h
    outputs = run_twite(model.SerializeToString(), [x, np.array(trial % 2 == 1)])
    np.testing.assert_allclose(outputs, [y, y + h], rtol=1e-5, atol=1e-6)


def test_a_long_chain_backwards():
    nodes = " ".join(f"v{i + 1} = Neg (v{i})" for i in reversed(range(5001)))
    model = parse(f"(float[2] v0) => (float[2] v5001) {{ {nodes} }}")
    np.testing.assert_array_equal(twite.load(model.SerializeToString())(floats(2)), -floats(2))


def test_a_circle_is_refused():
    model = parse("(float[2] x) => (float[2] y) { y = Add (x, b)  b = Neg (y) }")
    done, _ = attempt(model.SerializeToString(), [floats(2)])
    assert done.returncode == 1 and "a node that can run before" in done.stderr


# ---- Ranks

CHANNELS = "float[3] g = {1, 2, 3}, float[3] b = {0.5, 1, 2}"
NEEDS_A_RANK = {
    "y = BatchNormalization (s, g, b, b, g)": [(2, 3, 1, 1), (2, 3, 1, 4), (2, 3, 5, 4)],
    "y = InstanceNormalization (s, g, b)": [(2, 3, 1, 4), (2, 3, 5, 4)],
    "m = GlobalMaxPool (s)  y = BatchNormalization (m, g, b, b, g)": [(2, 3, 1, 4), (2, 3, 5, 4)],
    'y = Einsum <equation = "ij,kj->ik"> (s, s)': [(2, 3, 1, 1)],
    'y = Einsum <equation = "...j,...j->..."> (s, s)': [(1, 3, 1, 1), (2, 3, 5, 4)],
    "y, mean = LayerNormalization <axis = -1> (s, g)": [(1, 3, 1, 1), (2, 3, 1, 1)],
}


@pytest.mark.parametrize("nodes", NEEDS_A_RANK)
def test_after_a_squeeze_of_every_axis(nodes):
    graph = f"(float[n, 3, h, w] x) => (float[] y) <{CHANNELS}> {{ s = Squeeze (x)  {nodes} }}"
    model = parse(graph)
    opened = twite.load(model.SerializeToString())
    peer = onnxruntime.InferenceSession(model.SerializeToString())
    for shape in NEEDS_A_RANK[nodes] * 2:
        x = floats(*shape)
        np.testing.assert_allclose(opened(x), peer.run(None, {"x": x})[0], atol=1e-5, strict=True)
    agree(model, x)


def test_a_rank_that_does_not_suit_fails_the_run():
    graph = """(float[n, 3, h] x) => (float[] y) {
        s = Squeeze (x)  y = Einsum <equation = "ij->ji"> (s) }"""
    model = twite.load(parse(graph).SerializeToString())
    with pytest.raises(twite.InvalidError, match="rank must suit"):
        model(floats(2, 3, 4))
    np.testing.assert_array_equal(model(floats(2, 3, 1)), floats(2, 3, 1)[..., 0].T)


def test_several_inputs_with_no_declared_shape():
    graph = """(float[] q, float[] k, float[] v, float[3, 4] mask) => (float[] y) {
        y = Attention <q_num_heads = 2, kv_num_heads = 2> (q, k, v, mask) }"""
    agree(parse(graph, 23), floats(1, 3, 8), floats(1, 4, 8), floats(1, 4, 6), floats(3, 4))
    graph = """(float[] a, float[] b, float[] c, float[] d) => (float[] y) {
        y = Einsum <equation = "...,...,...,...->..."> (a, b, c, d) }"""
    # The sanitisers' red zones make the search reach its memory limit first.
    with pytest.raises(twite.Error, match=r"too many of its inputs|over the limit for a file"):
        twite.load(parse(graph).SerializeToString())


def test_one_element_for_a_scalar():
    model = parse("(float[3] x, float k) => (float[3] y) { y = Mul (x, k) }")
    agree(model, floats(3), floats(1))
    opened = twite.load(model.SerializeToString())
    np.testing.assert_array_equal(opened(floats(3), floats(1)), floats(3) * floats(1))
    with pytest.raises(twite.InvalidError, match="rank 0"):
        opened(floats(3), floats(3))


# ---- Overrides

DEFAULTS = parse("""(float[2] x, float[n] a, float[2] b) => (float[2] y)
    <float[2] a = {1, 2}, float[2] b = {10, 20}> { m = Mul (x, a)  y = Add (m, b) }""")


def test_overrides_in_the_drop_in():
    ours, theirs = (
        module.InferenceSession(DEFAULTS.SerializeToString())
        for module in (twite.onnxruntime, onnxruntime)
    )
    listed = [
        [(x.name, x.type) for x in session.get_overridable_initializers()]
        for session in (ours, theirs)
    ]
    assert listed[0] == listed[1] and [x.name for x in ours.get_inputs()] == ["x"]
    for more in {}, {"b": floats(2)}, {"a": floats(1)}, {"b": floats(2), "a": floats(2)}, {}:
        feed = {"x": floats(2)} | more
        np.testing.assert_allclose(ours.run(None, feed), theirs.run(None, feed), rtol=1e-6)


def test_overrides_by_position_and_by_name(tmp_path):
    x, given, model = floats(2), np.float32([5, 7]), DEFAULTS.SerializeToString()
    np.testing.assert_allclose(twite.load(model)(x, given), x * given + [10, 20])
    np.testing.assert_allclose(run_twite(model, [x, given])[0], x * given + [10, 20])
    np.save(tmp_path / "b.npy", given)
    (y,) = run_twite(model, [x], "-i", f"b={tmp_path / 'b.npy'}")
    np.testing.assert_allclose(y, x * [1, 2] + given, rtol=1e-6)
    assert [info.name for info in twite.load(model, override=["b"]).inputs] == ["x", "b"]
    for names, words in (["x"], "not an initialiser"), (["a", "a"], "twice"):
        with pytest.raises(twite.InvalidError, match=words):
            twite.load(model, override=names)


def test_an_old_file_has_nothing_to_override():
    model = onnx.ModelProto.FromString(DEFAULTS.SerializeToString())
    model.ir_version = 3
    assert twite.load(model.SerializeToString()).overridable == ()
