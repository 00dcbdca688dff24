"""A short pass of random graphs, and the faults that longer ones have found."""

from collections import Counter

import numpy as np
import pytest
from harness import Model, random

from bench.onnx_graph import OnnxGraph
from tests.differential.trial import every_way, try_seed
from tests.onnx.texts import floats, parse, peer_outputs


@pytest.mark.parametrize("first", range(0, 400, 100))
def test_random_graphs(first):
    tally = sum(map(try_seed, range(first, first + 100)), Counter())
    # Neither the bounds nor NumPy may become a way out.
    assert (
        tally["tight elements"] > 0.3 * tally["float elements"]
        and tally["agree with the peer"] >= 90
    )


def everywhere(content, inputs, wanted):
    for way, outputs in every_way(content, inputs).items():
        np.testing.assert_allclose(outputs[0], wanted, 1e-4, 1e-4, err_msg=way)


@pytest.mark.parametrize(("op", "function"), [("Max", np.maximum), ("Min", np.minimum)])
def test_an_extreme_keeps_either_nan(op, function):
    x, y = np.float32([[1, np.nan, 3, -np.inf], [np.nan, 2, 1, 0]])
    model = parse(f"(float[4] x, float[4] y) => (float[4] z) {{ z = {op} (x, y) }}")
    everywhere(model.SerializeToString(), [x, y], function(x, y))


@pytest.mark.parametrize(("op", "function"), [("ReduceMax", np.max), ("ReduceMin", np.min)])
@pytest.mark.parametrize("axis", [0, 1])
def test_onnx_s_reductions_keep_nan(op, function, axis):
    x = floats(3, 20)
    x[1, 7] = x[2] = np.nan
    x = x[: 2 + axis]
    model = parse(f"(float[n, 20] x) => (float[] y) {{ y = {op} <axes = [{axis}]> (x) }}")
    everywhere(model.SerializeToString(), [x], function(x, axis, keepdims=True))


def test_hard_swish_keeps_its_digits_near_its_root():
    x = np.float32(-3 + np.geomspace(1e-6, 1e-2, 20))
    model = parse("(float[20] x) => (float[20] y) { y = HardSwish (x) }").SerializeToString()
    for (y,) in every_way(model, [x]).values():
        np.testing.assert_allclose(y, np.float64(x) * (np.float64(x) + 3) / 6, 1e-6)


@pytest.mark.parametrize("step", [1.5e-4, 3e-6])
def test_a_quantised_hard_swish_fills_much_finer_steps(step):
    m, x = Model(), np.arange(-128, 128).astype("int8")
    operand = m.input("int8", x.shape, scale=4096 * step / 17)
    m.output(m.op("HARD_SWISH", [operand], m.tensor("int8", scale=step)))
    real = x * 4096.0 * step / 17
    wanted = np.clip(np.round(real * np.clip(real + 3, 0, 6) / 6 / step), -128, 127)
    everywhere(bytes(m), [x], wanted)


def test_a_16_bit_product_saturates_under_a_huge_factor():
    m, x = Model(), random("int16", [5, 1])
    operands = [m.input("int16", x.shape, scale=1), m.const(np.int8([[100]] * 20), scale=1), None]
    m.output(m.op("FULLY_CONNECTED", operands, m.tensor("int16", scale=1e-6)))
    everywhere(bytes(m), [x], np.clip(x * 1e8, -32768, 32767).repeat(20, 1))


@pytest.mark.parametrize("queries", [1, 20])
def test_written_out_attention_gives_nan_for_a_query_that_sees_nothing(queries):
    model = parse("""(float[1, n, 4] q, float[1, 4, 3] k, float[1, 3, 4] v, float[n, 3] mask)
        => (float[1, n, 4] y) {
        s = MatMul (q, k)  m = Add (s, mask)  p = Softmax (m)  y = MatMul (p, v) }""")
    inputs = [floats(1, queries, 4), floats(1, 4, 3), floats(1, 3, 4), floats(queries, 3)]
    inputs[3][0] = -np.inf
    (wanted,) = peer_outputs(model, inputs)
    assert np.isnan(wanted[0, 0]).all()
    everywhere(model.SerializeToString(), inputs, wanted)


@pytest.mark.parametrize(("side", "channels"), [(10, 64), (23, 44)])  # Patches of 2 and of 4.
def test_winograd_keeps_nan_and_infinity_to_their_windows(side, channels):
    x, w = (
        random("float32", [1, side, side, channels]),
        random("float32", [channels, 3, 3, channels], -0.1, 0.1),
    )
    x[0, 0, 0, 1], x[0, 5, 2, 0], x[0, -2, -1, -1] = np.nan, np.inf, -np.inf
    m, bias = Model(), random("float32", [channels])
    operands = [m.input("float32", x.shape), m.const(w), m.const(bias)]
    m.output(m.op("CONV_2D", operands, padding="SAME", stride_h=1, stride_w=1))
    padded = np.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
    everywhere(bytes(m), [x], np.einsum("nhwcyx,oyxc->nhwo", windows, w) + bias)


def line_filter(x, taps, gap):
    """A 1-D convolution of any length, its inputs, and its result in float64."""
    w, g = random("float32", [70, x.shape[1], taps], -0.1, 0.1), OnnxGraph()
    reach = (taps - 1) * gap
    y = g.Conv(g.input([1, x.shape[1], "n"]), w, dilations=[gap], pads=[reach // 2] * 2)
    padded = np.pad(x.astype(float), [[0, 0], [0, 0], [reach // 2] * 2])
    windows = np.lib.stride_tricks.sliding_window_view(padded, reach + 1, 2)[..., ::gap]
    wanted = np.einsum("nctk,ock->not", windows, w).astype(np.float32)
    return g.finish(y).SerializeToString(), [x], wanted


@pytest.mark.parametrize(("taps", "gap"), [(3, 1), (5, 2), (7, 3), (11, 1), (7, 110)])
def test_winograd_along_a_line_keeps_each_sample_to_its_windows(taps, gap):
    x = random("float32", [1, 72, 300 + 30 * gap])
    x[0, 1, 0], x[0, 0, 101], x[0, -1, -2] = np.nan, np.inf, -np.inf
    everywhere(*line_filter(x, taps, gap))
    x = random("float32", x.shape)
    x[0, :, 150] *= 1e9
    model, inputs, wanted = line_filter(x, taps, gap)
    quiet = np.abs(wanted).max(1)[0] < 1e3
    for way, (got,) in every_way(model, inputs).items():
        np.testing.assert_allclose(got[..., quiet], wanted[..., quiet], 1e-4, 1e-4, err_msg=way)


@pytest.mark.parametrize("length", [1, 2, 5, 13])
def test_a_short_line_takes_the_plain_filter(length):
    everywhere(*line_filter(random("float32", [1, 72, length]), 5, 2))
