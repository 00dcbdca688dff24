"""Sequences and optional values, against ONNX Runtime."""

import json

import numpy as np
import onnxruntime
import pytest
import twite
import twite.onnxruntime
from harness.command import attempt, keep_seed, run_twite
from harness.command import twite as command

from tests.onnx import samples
from tests.onnx.backend import flattened
from tests.onnx.texts import agree, floats, ints, parse, peer_outputs


def same(model, *inputs):
    """In one process, which can give and take sequences."""
    wanted = list(flattened(peer_outputs(model, inputs)))
    keep_seed(model.SerializeToString())
    for reference in False, True:
        outputs = twite.load(model.SerializeToString(), reference=reference).run(*inputs).values()
        for got, want in zip(flattened(outputs), wanted, strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6, strict=True)


def test_single_nodes():
    for net in samples.containers():
        same(net.model(), *net.inputs.values())


@pytest.mark.parametrize("shape", ["2, 7, 3", "a, b, c"])
@pytest.mark.parametrize("split", ["(x)", "<keepdims = 0> (x)", "(x, three)", "(x, sizes)"])
def test_a_split(shape, split):
    split = split.replace("<", "<axis = -2, ") if "<" in split else f"<axis = 1> {split}"
    graph = f"""(float[{shape}] x, int64 k) => (float[] y, float[] z, int64 n, float[] w)
        <int64 three = {{3}}, int64[3] sizes = {{2, 0, 5}}, int64 last = {{-1}}> {{
        s = SplitToSequence {split}  y = SequenceAt (s, k)  z = SequenceAt (s, last)
        n = SequenceLength (s)  t = SequenceErase (s, k)
        w = ConcatFromSequence <axis = 1> (t) }}"""
    agree(parse(graph), floats(2, 7, 3), np.int64(1))


@pytest.mark.parametrize("places", ["constant", "fed"])
@pytest.mark.parametrize(("i", "j"), [(0, 0), (2, -1), (-1, 1), (-2, -3)])
def test_inserting_and_erasing(places, i, j):
    fed = places == "fed"
    ends = f"(float16[2] a, float16[n] b, float16[3] c{', int64 i, int64 j' * fed})"
    constants = f"<int64 i = {{{i}}}, int64 j = {{{j}}}>" * (not fed)
    graph = f"""{ends} => (float16[] y, float16[] z, seq(float16[]) t) {constants} {{
        r = SequenceConstruct (a, b)  s = SequenceInsert (r, c, i)  y = SequenceAt (s, j)
        t = SequenceErase (s, j)  z = ConcatFromSequence <axis = 0> (t) }}"""
    arrays = [np.float16(floats(n)) for n in (2, 5, 3)]
    same(parse(graph), *arrays, *[np.array(i), np.array(j)] * fed)


GROWING = """(float[2, 3] x, int64 n) => (float[] y, int64 count)
    <int64 last = {-1}, float[2] g = {1, 2}> {
    first = SequenceConstruct (x)
    s = Loop (n, "", first) <body = b (int64 i, bool c, seq(float[]) old)
                                   => (bool d, seq(float[]) new) {
        d = Identity (c)  top = SequenceAt (old, last)  next = Sin (top)
        new = SequenceInsert (old, next) }>
    count = SequenceLength (s)  all = ConcatFromSequence <axis = 0, new_axis = 1> (s)
    y = InstanceNormalization (all, g, g) }"""


@pytest.mark.parametrize("turns", [0, 1, 40])
def test_a_loop_that_reads_what_it_has_appended(turns):
    agree(parse(GROWING), floats(2, 3), np.int64(turns), tolerance=1e-4)


@pytest.mark.parametrize("shape", ["7, 3", "a, b"])
def test_a_loop_over_the_parts_of_a_split(shape):
    graph = f"""(float[{shape}] x) => (float[] y) <int64 three = {{3}}> {{
        parts = SplitToSequence (x, three)  n = SequenceLength (parts)  none = SequenceEmpty ()
        s = Loop (n, "", none) <body = b (int64 i, bool c, seq(float[]) old)
                                      => (bool d, seq(float[]) new) {{
            d = Identity (c)  part = SequenceAt (parts, i)  soft = Softmax <axis = 0> (part)
            new = SequenceInsert (old, soft) }}>
        y = ConcatFromSequence <axis = 0> (s) }}"""
    agree(parse(graph), floats(7, 3))


def test_branches_whose_items_differ_in_rank():
    graph = """(float[2, 3] x, bool c) => (float[] y) <int64 zero = {0}> {
        s = If (c) <then_branch = t () => (seq(float[]) a) { a = SequenceConstruct (x) },
                    else_branch = e () => (seq(float[]) b) {
                        b = SplitToSequence <keepdims = 0> (x) }>
        y = SequenceAt (s, zero) }"""
    for truth in True, False:
        agree(parse(graph), floats(2, 3), np.array(truth))


def test_a_map_that_changes_the_type():
    graph = """(seq(float[]) s, float k) => (seq(int32[]) t) {
        t = SequenceMap (s, k) <body = b (float[] x, float m) => (int32[] y) {
            p = Mul (x, m)  y = Cast <to = 6> (p) }> }"""
    same(parse(graph), [floats(3), floats(2, 0), floats(1, 5)], np.array(9, np.float32))
    assert twite.load(parse(graph).SerializeToString())([], 1.0) == []


MAYBE = parse(
    """(float[2] x, optional(float[2]) o) => (float[2] y, optional(float[2]) p) {
    has = OptionalHasElement (o)  p = Identity (o)
    y = If (has) <then_branch = t () => (float[2] a) { v = OptionalGetElement (o)  a = Add (x, v) },
                  else_branch = e () => (float[2] b) { b = Neg (x) }> }""",
    opset=18,
)


def test_an_optional_input_in_the_drop_in():
    ours, theirs = (
        module.InferenceSession(MAYBE.SerializeToString())
        for module in (twite.onnxruntime, onnxruntime)
    )
    assert [x.type for x in ours.get_inputs()] == [x.type for x in theirs.get_inputs()]
    for more in {"o": floats(2)}, {"o": None}, {"o": floats(2) + 1}, {}:
        feed = {"x": floats(2)} | more
        (y, p), wanted = ours.run(None, feed), theirs.run(["y"], feed)
        np.testing.assert_array_equal(y, wanted[0])
        np.testing.assert_array_equal(p, more.get("o"))


def test_the_command_lays_items_along_a_first_axis():
    graph = "(seq(float[]) s, float[n] x) => (seq(float[]) t) { t = SequenceInsert (s, x) }"
    model = parse(graph).SerializeToString()
    (t,) = run_twite(model, [floats(2, 3), floats(3)])
    np.testing.assert_array_equal(t, np.vstack([floats(2, 3), floats(3)]))
    assert "differ in shape" in attempt(model, [floats(2, 3), floats(4)])[0].stderr
    assert "is absent" in attempt(MAYBE.SerializeToString(), [floats(2)])[0].stderr


def test_inspect_and_compare(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(MAYBE.SerializeToString())
    inputs = json.loads(command("inspect", path, "--json").stdout)["inputs"]
    assert [x.get("container") for x in inputs] == [None, "optional float32"]
    path.write_bytes(parse(GROWING).SerializeToString())
    done = command("compare", path)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ("y = SequenceAt (s, k)", "position 2 is outside a sequence of 2"),
        ("y = ConcatFromSequence <axis = 0, new_axis = 1> (s)", "cannot be joined"),
        ("e = SequenceEmpty ()  y = ConcatFromSequence <axis = 0> (e)", "empty"),
        ("y = OptionalGetElement (o)", "absent"),
        ("y = Neg (s)", "is a sequence"),
        ("t = SequenceInsert (s, k)  y = SequenceAt (t, k)", "another type"),
        ("y = SequenceAt (k, k)", "not a sequence"),
    ],
)
def test_faults_are_named(nodes, words):
    graph = f"(seq(float[]) s, int64 k, optional(float[2]) o) => (float[] y) {{ {nodes} }}"
    with pytest.raises(twite.Error, match=words):
        twite.load(parse(graph).SerializeToString())([floats(2), floats(3)], 2)


def test_items_of_another_type_are_refused():
    graph = "(seq(float[]) s) => (int64 n) { n = SequenceLength (s) }"
    model = twite.load(parse(graph).SerializeToString())
    for given in [ints(1)], floats(2), None:
        with pytest.raises(TypeError, match="sequence of float32"):
            model(given)
