"""The delegates that run here keep a model's meaning on awkward data, as the CPU does."""

import sys

import numpy as np
import onnxruntime
import pytest
from harness import Model, assert_same, random, run_litert, run_twite, twite
from harness.command import attempt

from bench.onnx_graph import OnnxGraph

pytestmark = pytest.mark.in_process  # OpenVINO is not built for the sanitisers.
DELEGATES = {
    "opencl": ("--delegate", "opencl", "--all-partitions"),
    "openvino": ("--delegate", "openvino", "-D", "device=CPU", "--all-partitions"),
}
TARGETS = [*DELEGATES, "converted"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a model on a delegate, or converts it and runs that on ONNX Runtime."""
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)

    def on_target(target, model, *inputs):
        data = bytes(model) if isinstance(model, Model) else model.SerializeToString()
        if target in DELEGATES:
            return run_twite(data, inputs, *DELEGATES[target])
        (tmp_path / "model").write_bytes(data)
        done = twite("convert", tmp_path / "model", tmp_path / "out.onnx")
        assert done.returncode == 0, done.stderr
        session = onnxruntime.InferenceSession(tmp_path / "out.onnx")
        names = [slot.name for slot in session.get_inputs()]
        return session.run(None, dict(zip(names, inputs, strict=True)))

    return on_target


@pytest.mark.parametrize("target", TARGETS)
def test_a_constant_row_normalises_to_its_bias(run, target):
    g, gain, bias = OnnxGraph(), random("float32", [300]), random("float32", [300])
    x = g.input([2, 3, 300])
    layer = g.LayerNormalization(x, gain, bias, epsilon=1e-12)
    instance = g.InstanceNormalization(x, gain[:3], bias[:3], epsilon=1e-12)
    rows = random("float32", [2, 3, 1], 10, 1000).repeat(300, 2)
    got = run(target, g.finish(layer, instance), rows)
    assert np.array_equal(got[0], np.broadcast_to(bias, rows.shape))
    assert np.array_equal(got[1], np.broadcast_to(bias[:3, None], rows.shape))


@pytest.mark.parametrize("target", TARGETS)
def test_long_sums_keep_their_digits(run, target):
    g, shape = OnnxGraph(), [1, 2, 700, 601]
    x = g.input(shape)
    sums = g.GlobalAveragePool(x), g.ReduceSum(x, keepdims=0), g.ReduceMean(x, [1, 2], keepdims=0)
    norm = g.InstanceNormalization(x, np.ones(2, np.float32), np.zeros(2, np.float32), epsilon=1e-9)
    values = np.full(shape, 0.1, np.float32)
    values[:, 1, ::2] = 0.7
    exact = values.astype(np.float64)
    mean, spread = exact.mean((2, 3), keepdims=True), exact.var((2, 3), keepdims=True)
    wanted = mean, exact.sum(), exact.mean((1, 2)), (exact - mean) / np.sqrt(spread + 1e-9)
    for got, want in zip(run(target, g.finish(*sums, norm), values), wanted, strict=True):
        assert_same(got, np.float32(want), relative=2e-5)


@pytest.mark.parametrize("target", DELEGATES)
def test_a_large_window_keeps_its_digits(run, target):
    g = OnnxGraph()
    model = g.finish(g.AveragePool(g.input([1, 1, 601, 700]), kernel_shape=(600, 700)))
    (got,) = run(target, model, np.full([1, 1, 601, 700], 0.1, np.float32))
    assert_same(got, np.full([1, 1, 2, 1], 0.1, np.float32))


@pytest.mark.parametrize("target", DELEGATES)
def test_subnormals_reach_a_logarithm(run, target):
    g = OnnxGraph()
    x = g.Neg(g.input([1, 3]))
    model = g.finish(g.Log(g.Transpose(g.Exp(x))), g.Log(g.Add(g.Relu(x), np.float32([1e-40]))))
    got = run(target, model, np.float32([[0, 90, 95]]))
    assert_same(got[0], np.float32([[0], [-90], [-95]]), relative=1e-4)
    assert_same(got[1], np.log(np.full([1, 3], 1e-40, np.float32)))


@pytest.mark.parametrize("target", DELEGATES)
def test_comparisons_and_extremes_of_values_that_are_not_finite(run, target):
    g = OnnxGraph()
    x, y = g.Neg(g.input([2])), g.Neg(g.input([2]))
    model = g.finish(g.Greater(x, np.float32([0])), g.ReduceMax(y))
    got = run(target, model, np.float32([np.nan, -1]), np.float32([np.inf, np.inf]))
    assert (got[0].tolist(), got[1].tolist()) == ([False, True], [-np.inf])


@pytest.mark.parametrize("target", TARGETS)
def test_the_sign_of_nan_is_nan(run, target):
    g, x = OnnxGraph(), np.float32([np.nan, 0, np.inf, -3, 1e-30])
    (got,) = run(target, g.finish(g.Sign(g.Neg(g.input(x.shape)))), x)
    assert_same(got, np.sign(-x))


@pytest.mark.parametrize("target", DELEGATES)
@pytest.mark.parametrize("hidden", [-np.inf, np.finfo(np.float32).min])
def test_a_masked_key_may_be_nan(run, target, hidden):
    g, kept = OnnxGraph(), np.array([[[[True, False, True, True]]]])
    q, k, v = (g.input([1, 2, 4, 8]) for _ in range(3))
    scores = g.MatMul(q, g.Transpose(k, perm=(0, 1, 3, 2)))
    scores = g.Where(g.input(kept.shape, "bool"), scores, np.array(hidden, np.float32))
    model = g.finish(g.MatMul(g.Softmax(scores, axis=-1), v))
    queries, keys, values = random("float32", [3, 1, 2, 4, 8], -1, 1)
    shares = np.exp(queries.astype(float) @ keys.swapaxes(2, 3)) * kept
    keys[:, :, 1] = np.nan
    (got,) = run(target, model, queries, keys, values, kept)
    assert_same(got, np.float32(shares / shares.sum(3, keepdims=True) @ values))


def test_a_later_value_may_be_nan_in_the_gpus_causal_attention(run):
    g = OnnxGraph(opset=23)
    model = g.finish(g.Attention(*(g.input([1, 1, 3, 4]) for _ in range(3)), is_causal=1))
    queries, keys, values = random("float32", [3, 1, 1, 3, 4])
    values[:, :, 1:] = np.nan
    (got,) = run("opencl", model, queries, keys, values)
    assert_same(got[:, :, 0], values[:, :, 0])


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("mode", [None, "align_corners", "half_pixel_centers"])
def test_the_nearest_pixel_is_tensorflows(run, target, mode):
    m, x = Model(), random("float32", [1, 14, 26, 2])
    options = {mode: True} if mode else {}
    image = m.feed(x)
    for size in [4, 22], [23, 7], [28, 52]:
        result = m.tensor("float32", [1, *size, 2])
        m.output(m.op("RESIZE_NEAREST_NEIGHBOR", [image, size], result, **options))
    for got, want in zip(run(target, m, x), run_litert(m, [x]), strict=True):
        assert np.array_equal(got, want)


def test_openvino_leaves_a_huge_scale_to_the_cpu(monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    g, scale, middle = OnnxGraph(), np.array(0.05, np.float32), np.array(128, np.uint8)
    x = g.DequantizeLinear(g.input([40], "uint8"), scale, middle)
    mask = g.DequantizeLinear(g.input([40], "uint8"), scale * 1e8, np.array(255, np.uint8))
    model = g.finish(g.QuantizeLinear(g.Add(x, mask), scale, middle)).SerializeToString()
    inputs = [random("uint8", [40]), np.uint8([255, 0] * 20)]
    done, outputs = attempt(model, inputs, *DELEGATES["openvino"], "-D", "quantized=on")
    assert done.returncode == 0, done.stderr
    assert np.array_equal(outputs[0], inputs[0] * (inputs[1] == 255))
