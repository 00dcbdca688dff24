"""Inputs of other sizes than the file declares: refused, or with `resizable` answered rightly."""

import copy
import json

import numpy as np
import pytest
import twite
from harness.command import library_path, run_twite
from harness.command import twite as command

from bench import binding
from tests.onnx import backend, suite
from tests.onnx.texts import floats, ints, parse, peer_outputs

pytestmark = pytest.mark.in_process

MEAN = """(float[1, 4] x) => (float y) { s = ReduceSum <keepdims = 0> (x)  n = Size (x)
    c = Cast <to = 1> (n)  y = Div (s, c) }"""
GROWING = "(float[n, 4] x) => (float[] y) { y = Concat <axis = 1> (x, x) }"


def session_of(graph, **options):
    return binding.Session(
        binding.load(library_path()), parse(graph).SerializeToString(), **options
    )


def test_c_refuses_to_change_a_fixed_dimension():
    session = session_of(MEAN)
    with pytest.raises(binding.TwiteError, match=r'axis 0 of input "x" at 1.*\[2, 4\].*resizable'):
        session.set_inputs([np.ones((2, 4), np.float32)])
    session.set_inputs([np.full((1, 4), 3, np.float32)])
    session.run()
    assert session.outputs() == [3]
    session.close()


def test_feeding_back_changes_a_fixed_dimension_only_if_resizable():
    fixed, resizable = session_of(GROWING), session_of(GROWING, resizable=True)
    for session in fixed, resizable:
        session.set_inputs([floats(3, 4)])
        session.run()
    with pytest.raises(binding.TwiteError, match='axis 1 of input "x" at 4'):
        fixed.feed_back(0, 0)
    resizable.feed_back(0, 0)
    resizable.run()
    np.testing.assert_array_equal(resizable.outputs()[0], np.tile(floats(3, 4), 4))
    fixed.close()
    resizable.close()


def test_the_mean_of_a_larger_input_in_c_python_and_the_command():
    ones, data = np.ones((2, 4), np.float32), parse(MEAN).SerializeToString()
    session = session_of(MEAN, resizable=True)
    session.set_inputs([ones])
    session.run()
    assert session.outputs() == [1]
    session.close()
    model = twite.load(data, resizable=True)
    assert model(ones) == 1 and model.inputs[0].shape == (1, 4)
    assert run_twite(data, [ones]) == [1]


def test_the_command_keeps_the_inputs_before_a_resized_one(tmp_path):
    model = parse("""(float[2] a, float[1] b) => (float[] y) {
        n = Size (b)  c = Cast <to = 1> (n)  y = Mul (a, c) }""")
    (y,) = run_twite(model.SerializeToString(), [floats(2), floats(5)])
    np.testing.assert_array_equal(y, floats(2) * 5)
    path, files = tmp_path / "m.onnx", [tmp_path / f"{size}.npy" for size in (1, 3, 2)]
    path.write_bytes(model.SerializeToString())
    np.save(tmp_path / "a.npy", np.float32([1, 2]))
    for file in files:
        np.save(file, floats(int(file.stem)))
    lines = command("run", path, "-i", tmp_path / "a.npy", "--each", *files).stdout.splitlines()
    assert [json.loads(line)["outputs"][0]["values"] for line in lines] == [[1, 2], [3, 6], [2, 4]]
    assert command("compare", path, "-i", tmp_path / "a.npy", "-i", files[1]).returncode == 0


# Each reads the shape of x, which has rank 4, in its own way. Any inner declaration is stale.
BODIES = {
    "fill": "s = Shape (x)  y = ConstantOfShape <value = float[1] {2}> (s)",
    "range": """s = Shape (x)  n = Gather (s, one)  z = Sub (one, one)  y = Range (z, n, one)""",
    "flatten": "f = Flatten <axis = 3> (x)  y = Shape (f)",
    "squeeze": "m = ReduceMean <axes = [1]> (x)  q = Squeeze (m)  y = Transpose (q)",
    "softmax": "t = Transpose <perm = [0, 2, 3, 1]> (x)  y = Softmax <axis = 1> (t)",
    "pool": "p = GlobalAveragePool (x)  s = Shape (x)  y = Expand (p, s)",
    "same": 'y = MaxPool <kernel_shape = [3, 3], strides = [2, 2], auto_pad = "SAME_LOWER"> (x)',
    "resize": "s = Shape (x)  t = Add (s, s)  y = Resize (x, , , t)",
    "triangle": "y = Trilu (x)",
    "last": "y = ArgMax <axis = 2, select_last_index = 1> (x)",
    "einsum": 'y = Einsum <equation = "abcd,abed->ace"> (x, x)',
    "gemm": "f = Flatten (x)  c = ReduceSum (f, last)  y = Gemm <transB = 1> (f, f, c)",
    "keys": """s = Shape <start = 2> (x)  m = Concat <axis = 0> (last, s)  r = Reshape (x, m)
        t = Transpose <perm = [0, 2, 1]> (r)  y = Reshape (t, spelt)""",
    "spelt keys": """r = Reshape (x, merged)  t = Transpose <perm = [0, 2, 1]> (r)
        y = Reshape (t, spelt)""",
    "branch": """n = Size (x)  c = Greater (n, limit)  y = If (c) <
        then_branch = t () => (float[] p) { p = Neg (x) },
        else_branch = e () => (float[] q) { q = Abs (x) }>""",
    "loop": """s = Shape (x)  n = Gather (s, one)  y = Loop (n, , x) <body =
        b (int64 i, bool c, float[] v) => (bool d, float[] w) {
            d = Identity (c)  k = Size (v)  f = Cast <to = 1> (k)  w = Add (v, f) }>""",
    "scan": """y = Scan (x) <num_scan_inputs = 1, scan_input_axes = [2], body =
        b (float[] v) => (float[] w) { k = Size (v)  f = Cast <to = 1> (k)  w = Mul (v, f) }>""",
}
CONSTANTS = """<int64 one = {1}, int64 limit = {24}, int64[1] last = {-1},
    int64[3] merged = {-1, 3, 4}, int64[4] spelt = {1, 2, 4, 3}>"""


@pytest.mark.parametrize("name", BODIES)
def test_against_the_same_graph_with_symbolic_dimensions(name):
    def declaring(dims):
        model = parse(f"(float[{dims}] x) => (float[] y) {CONSTANTS} {{ {BODIES[name]} }}")
        model.graph.output[0].ClearField("type")
        return model

    fixed = declaring("1, 2, 3, 4")
    for attribute in (a for node in fixed.graph.node for a in node.attribute if a.g.node):
        attribute.g.output[-1].type.CopyFrom(fixed.graph.input[0].type)
    shapes = [(2, 1, 4, 3)] if "keys" in name else [(3, 4, 5, 2), (2, 3, 1, 7)]
    for reference in False, True:
        model = twite.load(fixed.SerializeToString(), resizable=True, reference=reference)
        for shape in *shapes, (1, 2, 3, 4):
            (wanted,) = peer_outputs(declaring("a, b, c, d"), [floats(*shape)])
            np.testing.assert_allclose(model(floats(*shape)), wanted, 1e-5, 1e-5, strict=True)


@pytest.mark.parametrize("node", ["ReduceSum <keepdims = 0>", "Squeeze"])
def test_the_length_of_a_list_of_axes_is_not_built_on(node):
    def declaring(length):
        body = f"s = {node} (x, axes)  y = Transpose (s)"
        return parse(f"(float[1, 3, 1, 2] x, int64[{length}] axes) => (float[] y) {{ {body} }}")

    model, x = twite.load(declaring(1).SerializeToString(), resizable=True), floats(1, 3, 1, 2)
    for axes in ints(0, 2), ints(), ints(2):
        (wanted,) = peer_outputs(declaring("n"), [x, axes])
        np.testing.assert_allclose(model(x, axes), wanted, 1e-5, 1e-5, strict=True)


@pytest.mark.parametrize("misstate", [lambda extent: 2 * extent, lambda _: 1], ids=["more", "one"])
def test_the_backend_suite_with_every_input_s_size_misstated(misstate):
    outcomes = {}
    for original in filter(suite.is_plain, backend.cases()):
        case = copy.copy(original)
        case.model = copy.deepcopy(original.model)
        for dim in (d for x in case.model.graph.input for d in x.type.tensor_type.shape.dim):
            dim.dim_value = misstate(dim.dim_value)
        try:
            twite.load(case.model.SerializeToString(), resizable=True)
        except twite.Error:
            continue  # The misstated sizes may not fit together.
        outcomes[case.name] = backend.verdict(case, resizable=True)
    # A model that opens must then take the true sizes, so a refusal is a fault too.
    assert not {n: why[:300] for n, (how, why) in outcomes.items() if how in ("wrong", "refused")}
    assert len(outcomes) >= 1700


def described(graph):
    return [out.shape for out in twite.load(parse(graph).SerializeToString()).outputs]


def test_an_output_that_cannot_be_worked_out_is_described_as_the_file_declares_it():
    assert described("""(float[n] x, int64[k] s) => (float[a, 1] y, float[a, b, c] z, float[7] w) {
        y = Reshape (x, s)  z = Reshape (x, s)  w = Concat <axis = 0> (x, x) }""") == [
        (None, 1),
        (None, None, None),
        (7,),
    ]


def test_what_can_be_worked_out_goes_before_a_stale_declaration():
    graph = "(float[2, 3] x) => (float[5, n] y, float[6] z) { y = Neg (x)  z = Abs (x) }"
    assert described(graph) == [(2, 3), (2, 3)]
