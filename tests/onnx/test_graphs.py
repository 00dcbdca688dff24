"""What the backend suite leaves out: old opsets, free dimensions, captures and functions."""

import numpy as np
import pytest
from harness.command import run_twite
from harness.data import storage

from tests.onnx.nodes import Fed, single
from tests.onnx.texts import agree, floats, ints, parse

ANY = "float[]"


@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (9, "y = Slice <starts = [1, -3], ends = [9, -1], axes = [0, 2]> (x)"),
        (10, "y = Clip <min = -0.5> (x)"),
        (10, "y = Pad <pads = [0, 1, -1, 1, 0, 2], value = 1.5> (x)"),
        (10, 'y = Pad <pads = [0, 1, -1, 1, 0, 2], mode = "reflect"> (x)'),
        (12, "u = Unsqueeze <axes = [0, -1]> (x)  y = Squeeze <axes = [0]> (u)"),
        (12, "a, y = Split <axis = 2, split = [1, 3]> (x)"),
        (13, "a, y = Split <axis = 2> (x)"),
        (18, "a, y = Split <axis = 1, num_outputs = 2> (x)"),
        (12, "y = ReduceSum <axes = [0, -1], keepdims = 0> (x)"),
        (17, "y = ReduceLogSumExp <axes = [1], keepdims = 0> (x)"),
        (7, "y = ReduceL2 (x)"),
        (12, "y = Softmax (x)"),
        (12, "y = LogSoftmax <axis = 0> (x)"),
        (12, "y = Hardmax <axis = -2> (x)"),
        (9, "y, i = TopK <k = 2, axis = 1> (x)"),
        (7, "y = Dropout (x)"),
        (9, "y = Flatten <axis = 2> (x)"),
        (13, "y = Transpose (x)"),
        (13, 'y = Einsum <equation = "abc,dbe,fbe->fca"> (x, x, x)'),
        (13, 'y = Einsum <equation = "...a,...b"> (x, x)'),
        (13, 'p = Einsum <equation = "abc,adc->bad"> (x, x) y = Einsum <equation = "iji->j"> (p)'),
        (13, "i = ArgMax <axis = 1> (x)  y = GatherElements <axis = 1> (x, i)"),
        (
            12,
            "m = ReduceMax <axes = [1]> (x)  s = Sub (x, m)  e = Exp (s)"
            "  t = ReduceSum <axes = [1]> (e)  y = Div (e, t)",
        ),
        (
            12,
            "m = ReduceMax <axes = [0]> (x)  s = Sub (x, m)  e = Exp (s)"
            "  t = ReduceSum <axes = [1]> (e)  y = Div (e, t)",
        ),
    ],
)
@pytest.mark.parametrize("declared", ["float[2, 3, 4]", "float[a, b, c]"])
def test_operator(opset, body, declared):
    agree(parse(f"({declared} x) => ({ANY} y) {{ {body} }}", opset), floats(2, 3, 4))


def test_shape_arithmetic_follows_the_inputs():
    model = parse(f"""(float[n, m] x, int64[k] target) => ({ANY} y, {ANY} z, {ANY} w) {{
        shape = Shape (x)  grid = ConstantOfShape <value = float[1] {{2}}> (shape)
        y = Mul (x, grid)  z = Reshape (x, target)  w = Transpose (z) }}""")
    agree(model, floats(4, 6), ints(2, -1, 3))
    agree(model, floats(1, 1), ints(1))


@pytest.mark.parametrize("truth", [False, True])
def test_branches_capture_through_two_levels_and_differ_in_rank(truth):
    model = parse(f"""(bool c, float[n, 3] x, float[3] v) => ({ANY} y)
        <float[3, 2] w = {{1, 2, 3, 4, 5, 6}}> {{
        d = Not (c)
        b = If (c) <then_branch = t () => ({ANY} p) {{ p = MatMul (x, w) }},
                    else_branch = e () => ({ANY} q) {{
            q = If (d) <then_branch = u () => ({ANY} r) {{ r = MatMul (v, w) }},
                        else_branch = f () => ({ANY} s) {{ s = Neg (x) }}> }}>
        y = Transpose (b) }}""")
    agree(model, truth, floats(5, 3), floats(3))


@pytest.mark.parametrize("turns", [0, 1, 3, 9])
def test_loop_grows_swaps_stacks_and_stops(turns):
    model = parse(
        f"""(int64 n, float[2] x, float[2] v) => ({ANY} grown, {ANY} first, {ANY} second, {ANY} all)
        <int64 last = {{4}}, bool yes = {{1}}> {{
        grown, first, second, all = Loop (n, yes, x, x, v) <body =
            b (int64 i, bool c, float[k] g, float[2] p, float[2] q)
            => (bool more, {ANY} longer, float[2] q2, float[2] sum, float[2] product) {{
            more = Less (i, last)  longer = Concat <axis = 0> (g, v)  q2 = Identity (q)
            size = Size (g)  factor = Cast <to = 1> (size)
            sum = Add (p, factor)  product = Mul (p, q) }}> }}"""
    )
    agree(model, np.int64(turns), floats(2), floats(2) + 1)


@pytest.mark.parametrize("turns", [1, 7])
@pytest.mark.parametrize("kept", ["", f", {ANY} w_last"])
def test_loop_carries_weights_and_updates_a_table(turns, kept):
    model = parse(
        f"""(int64 n, float[1, 2] x, float[7, 2] t) => ({ANY} y, {ANY} table, {ANY} rows{kept})
        <bool yes = {{1}}, float[2, 2] w = {{0.5, -1, 0.25, 1}}, float[2] b = {{1, 2}},
         int64[2] ones = {{1, 1}}> {{
        y, w_last, b_last, table, rows = Loop (n, yes, x, w, b, t) <body =
            g (int64 i, bool c, float[1, 2] h, float[2, 2] v, float[2] k, float[7, 2] u)
            => (bool c2, float[1, 2] h2, float[2, 2] v2, float[2] k2, float[7, 2] u2, float[2] r) {{
            c2 = Identity (c)  v2 = Identity (v)  k2 = Neg (k)  r = Gather (u, i)
            p = MatMul (h, v)  q = Add (p, k)  h2 = Add (q, r)
            at = Reshape (i, ones)  u2 = ScatterND (u, at, h2) }}> }}"""
    )
    agree(model, np.int64(turns), floats(1, 2), floats(7, 2))


def test_loop_reads_a_table_after_updating_it():
    model = parse(
        f"""(int64 n, float[1, 2] x, float[7, 2] t) => ({ANY} table, {ANY} rows)
        <bool yes = {{1}}, int64[2] ones = {{1, 1}}> {{
        table, rows = Loop (n, yes, t) <body = g (int64 i, bool c, float[7, 2] u)
            => (bool c2, float[7, 2] u2, float[2] r) {{
            c2 = Identity (c)  at = Reshape (i, ones)  u2 = ScatterND (u, at, x)
            r = Gather (u, i) }}> }}"""
    )
    agree(model, np.int64(5), floats(1, 2), floats(7, 2))


@pytest.mark.parametrize(("direction", "axis"), [(0, 0), (1, 0), (0, 1), (0, 2)])
def test_scan_multiplies_each_step_by_weights(direction, axis):
    model = parse(f"""(float[2, 3] s, float[a, b, c] x) => ({ANY} t, {ANY} y)
        <float[2, 3] w = {{1, -2, 0.5, 3, 0.25, -1}}> {{
        t, y = Scan (s, x) <num_scan_inputs = 1, scan_input_axes = [{axis}],
            scan_input_directions = [{direction}],
            body = b (float[2, 3] h, float[2, 2] p) => (float[2, 3] sum, float[2, 3] m) {{
                m = MatMul (p, w)  sum = Add (h, m) }}> }}""")
    agree(model, floats(2, 3), floats(*np.roll([5, 2, 2], axis).tolist()))


def test_scan_in_both_directions_along_other_axes():
    model = parse(f"""(float[2] s, float[2, n] x, float[n, 2] v, float k) => ({ANY} t, {ANY} y) {{
        t, y = Scan (s, x, v) <num_scan_inputs = 2, scan_input_axes = [1, 0],
            scan_input_directions = [0, 1], scan_output_axes = [-1], scan_output_directions = [1],
            body = b (float[2] a, float[2] p, float[2] q) => (float[2] sum, float[2] out) {{
                m = Mul (p, q)  sum = Add (a, m)  out = Mul (sum, k) }}> }}""")
    agree(model, floats(2), floats(2, 5), floats(5, 2), np.float32(3))


HEADER = '<domain: "local", opset_import: ["" : 17, "local" : 1]>'


def test_functions_pass_attributes_on_and_omit_inputs():
    functions = f"""
        {HEADER} Inner <slope: float = 0.5> (a, low) => (b) {{
            c = LeakyRelu <alpha: float = @slope> (a)  b = Clip (c, low) }}
        {HEADER} Outer <given> (a) => (b) {{
            floor = Constant <value_float = -0.1> ()
            b = local.Inner <slope: float = @given> (a, floor) }}"""
    graph = """(float[n] x) => (float[n] y, float[n] z) {
        y = local.Outer <given = 0.25> (x)  z = local.Inner (x) }"""
    agree(parse(graph, functions=functions), floats(20))


def test_half_precision_keeps_its_types_and_its_casts():
    model = parse("""(float16[n] x, float[n] v) => (float16[n] y, float[n] z) {
        y = Mul (x, x)  narrow = CastLike (v, y)  z = Cast <to = 1> (narrow) }""")
    x, v = floats(9).astype(np.float16), floats(9)
    y, z = run_twite(model.SerializeToString(), [x, v])
    np.testing.assert_array_equal(y, x * x, strict=True)
    np.testing.assert_array_equal(z, v.astype(np.float16).astype(np.float32), strict=True)


@pytest.mark.parametrize("kind", ["float32", "float64", "float16", "bfloat16"])
def test_the_sign_of_nan_is_nan(kind):
    """ONNX's reference is NumPy's sign. ONNX Runtime agrees, but for a 16-bit NaN it gives 0."""
    x = np.array([np.nan, 0, np.inf, -3, 0.5], storage(kind))
    net = single("Sign", Fed(x))
    net.check([np.sign(x)] if x.itemsize == 2 else None)


def test_random_numbers_have_their_distributions():
    model = parse(f"""(float[n] odds, float[1, 2] logits)
        => ({ANY} u, {ANY} n, {ANY} b, int32[] m) {{
        u = RandomUniform <shape = [20000], low = 2.0, high = 4.0> ()
        n = RandomNormalLike <mean = 1.0, scale = 3.0> (odds)
        b = Bernoulli (odds)  m = Multinomial <sample_size = 20000> (logits) }}""")
    inputs = [np.full(20000, 0.3, np.float32), np.log(np.float32([[1, 4]]))]
    u, n, b, m = run_twite(model.SerializeToString(), inputs, "--seed", 1)
    assert u.min() >= 2 and u.max() <= 4 and set(b) == {0, 1}
    # Each bound is about five standard errors.
    assert abs(u.mean() - 3) < 0.02 and abs(n.mean() - 1) < 0.1 and abs(n.std() - 3) < 0.08
    assert abs(b.mean() - 0.3) < 0.016 and abs(m.mean() - 0.8) < 0.014
