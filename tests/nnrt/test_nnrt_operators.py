"""What the NNRt delegate writes, run on the stand-in's three NPUs. stand_in.h describes them."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import twite
from harness import assert_same, random, run_litert
from harness.ms import MsModel, quant

from bench.onnx_graph import OnnxGraph
from tests.ms.test_ms import CLAMPS, SCALE
from tests.nnrt.test_nnrt_command import LIBRARY, built
from tests.onnx.texts import peer_outputs
from tests.peers.test_weighted import WINDOWS, Net

__all__ = ["built"]
pytestmark = [pytest.mark.in_process, pytest.mark.filterwarnings("error")]
on_each_device = pytest.mark.parametrize("device", ["plain", "strict", "bare"])


@pytest.fixture(autouse=True)
def no_rule_is_broken(capfd):
    yield
    assert "stand-in" not in capfd.readouterr().err


def floats(*shape):
    return np.asarray(4 * random("float32", shape))


def load(content, device, **options):
    options |= {"library": LIBRARY, "device": f"NPU_{device}"}
    return twite.load(content, delegate=twite.Delegate("nnrt", options, all_partitions=True))


def run(content, inputs, device, on_cpu=(), **options):
    model = load(content, device, **options)
    outputs = list(model.run(*inputs).values())
    assert not [node for node in model.placement() if not node.partition and node.op not in on_cpu]
    return outputs


def scale_model(x, factors, offsets, axis, activation, computed):
    m = MsModel()
    inputs = [m.feed(x), *(m.feed(y) if computed else y for y in (factors, offsets))]
    m.op(SCALE, inputs, {0: np.int64(axis), 1: np.int8(activation)})
    return m


@on_each_device
@pytest.mark.parametrize("rank", [1, 2, 3, 4])
def test_every_scale_form(device, rank):
    x = floats(*(2, 3, 4, 5)[:rank])
    spans = [(a, n) for a in range(-rank, rank) for n in range(rank - a % rank + 1)]
    for (axis, span), activation, computed in itertools.product(spans, CLAMPS, [False, True]):
        shape = x.shape[axis % rank :][:span]
        factors, offsets = floats(*shape), floats(*shape)
        m = scale_model(x, factors, offsets, axis, activation, computed)
        aligned = (*shape, *[1] * (rank - axis % rank - span))
        wanted = np.clip(
            x * factors.reshape(aligned) + offsets.reshape(aligned), *CLAMPS[activation]
        )
        assert_same(run(bytes(m), m.values, device)[0], wanted)


@pytest.mark.parametrize(
    ("device", "shape", "axis", "wanted"),
    [
        ("plain", (2, 3, 4), 1, "SCALE+"),
        ("strict", (2, 3, 4, 5), 3, "SCALE RELU6"),
        ("strict", (2, 3), 1, "RESHAPE SCALE RELU6 RESHAPE"),
        ("strict", (2, 3, 4, 5), 1, "MUL ADD RELU6"),
        ("bare", (2, 3, 4, 5), 3, "MUL ADD+"),
    ],
)
def test_a_scale_takes_the_form_that_the_device_accepts(device, shape, axis, wanted, built):
    m = scale_model(floats(*shape), floats(shape[axis]), floats(shape[axis]), axis, 3, False)
    run(bytes(m), m.values, device)
    assert built() == wanted.split()


@on_each_device
def test_an_int8_scale(device):
    x, factors, offsets = random("int8", [2, 5, 3]), random("int8", [5]), random("int8", [5])
    m = MsModel()
    inputs = [
        m.feed(x, [quant(1 / 16)]),
        *(m.const(y, [quant(1 / 64)]) for y in (factors, offsets)),
    ]
    m.op(SCALE, inputs, {0: np.int64(1)}, [m.tensor("int8", quants=[quant(1 / 8)])], 5)
    real = (x / 16 * factors[:, None] + offsets[:, None]) / 8
    (got,) = run(bytes(m), [x], device, ["Quantize", "Dequantize"], quantized="on")
    assert_same(got, np.clip(np.trunc(real + np.copysign(0.5, real)), -128, 127).astype(np.int8))


def pointwise(g, x):
    names = "Relu Sigmoid Tanh HardSwish Erf Exp Neg Abs Floor Ceil Sin Cos LeakyRelu Gelu"
    yield from (getattr(g, name)(x) for name in names.split())
    yield from (g.Log(g.Abs(x)), g.Mul(x, g.Sigmoid(x)), g.Gelu(x, approximate="tanh"))
    yield from (g.Clip(x, 0.0, 6.0), g.Clip(x, -1.0, 0.5), g.PRelu(x, floats(7)))
    for name in "Add", "Sub", "Mul", "Div", "Max", "Min":
        yield getattr(g, name)(floats(6, 1), x)
        yield g.Clip(getattr(g, name)(x, 1.5), 0.0, 6.0)


def reductions(g, x):
    yield from (g.Softmax(x, axis=axis) for axis in (0, 1, -1))
    for name in "ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin":
        yield getattr(g, name)(x, [0, -1], keepdims=0)
        yield getattr(g, name)(x, [1])
        yield getattr(g, name)(x, keepdims=0)


def movement(g, x):
    yield from (
        g.Reshape(x, [-1, 4]),
        g.Unsqueeze(x, [1]),
        g.Transpose(x),
        g.Transpose(x, perm=[1, 2, 0]),
    )
    yield g.Concat(x, floats(4, 2, 7), g.Neg(x), axis=-2)
    yield g.Pad(x, [0, 1, 2, 3, 0, 1], 2.5)
    yield g.Slice(x, [1, -3], [3, 99], [0, 2])
    yield from g.Split(x, [2, 4], axis=1, results=2)


def products(g, x):
    yield g.Relu(g.Add(g.MatMul(x, floats(7, 3)), floats(3)))
    yield g.MatMul(x, g.Transpose(x, perm=[0, 2, 1]))
    yield g.MatMul(floats(5, 6), x)
    rows = g.Reshape(x, [24, 7])
    yield g.Gemm(rows, floats(2, 7), floats(2), transB=1)
    yield g.Gemm(rows, rows, floats(7, 1), transA=1)


def windows(g, x):
    image = g.Reshape(x, [1, 4, 6, 7])
    yield g.Conv(x, floats(3, 6, 2), floats(3), strides=[2], pads=[1, 2])
    yield g.Conv(image, floats(5, 4, 3, 2), auto_pad="SAME_LOWER", strides=[2, 3])
    yield g.Conv(image, floats(6, 2, 3, 3), group=2, pads=[1, 0, 2, 1])
    yield g.Relu(g.Conv(image, floats(8, 1, 2, 2), group=4, dilations=[7, 2], pads=[3, 0, 3, 0]))
    yield g.ConvTranspose(image, floats(4, 3, 3, 2), floats(3), strides=[2, 3], pads=[1, 0, 0, 1])
    yield g.ConvTranspose(x, floats(6, 2, 2), strides=[3], output_padding=[2])
    for options in {}, {"pads": [1, 0, 2, 1]}, {"ceil_mode": 1, "pads": [1, 1, 0, 0]}:
        options |= {"kernel_shape": [3, 3], "strides": [2, 2]}
        yield g.MaxPool(image, **options)
        yield from (g.AveragePool(image, count_include_pad=n, **options) for n in (0, 1))
    yield g.AveragePool(x, kernel_shape=[4], auto_pad="SAME_UPPER", count_include_pad=1)


@on_each_device
@pytest.mark.parametrize("family", [pointwise, reductions, movement, products, windows])
def test_floats_agree_with_onnx_runtime(family, device):
    g, x = OnnxGraph(20), floats(4, 6, 7)
    model = g.finish(*family(g, g.input(x.shape)))
    outputs = run(model.SerializeToString(), [x], device)
    for name, got, wanted in zip(
        model.graph.output, outputs, peer_outputs(model, [x]), strict=True
    ):
        assert_same(got, wanted, label=name.name)


@on_each_device
@pytest.mark.parametrize("scheme", ["float32", "int8-per-channel", "uint8"])
def test_layers_agree_with_litert(scheme, device):
    m = Net(scheme, [2, 9, 10, 4])
    for size, options in WINDOWS:
        m.output(m.conv(m.x, [5, *size, 4], **options))
        m.output(m.conv(m.x, [1, *size, 8], "DEPTHWISE_CONV_2D", depth_multiplier=2, **options))
    m.output(m.op("FULLY_CONNECTED", [m.x, *m.weights([3, 40])], m.result()))
    inputs = m.default_inputs()
    outputs = run(bytes(m), inputs, device, quantized="on")
    for got, wanted in zip(outputs, run_litert(m, inputs), strict=True):
        assert_same(got, wanted, steps=1)  # The stand-in rounds once, and LiteRT twice.


def test_a_node_stays_on_the_cpu_with_its_reason():
    g = OnnxGraph()
    content = g.finish(g.Tan(g.Sqrt(g.Abs(g.input([3]))))).SerializeToString()
    model, x = load(content, "bare"), floats(3)
    assert_same(model(x), np.tan(np.sqrt(abs(x))))
    reasons = ["", "the device refuses it", "the NNRt delegate has no Tan"]
    assert [node.reason for node in model.placement()] == reasons
    m = Net("int8-per-channel", [1, 2, 2, 4])
    with pytest.warns(RuntimeWarning, match="quantized=on"):
        load(bytes(m.output(m.conv(m.x, [5, 1, 1, 4]))), "plain")


def test_models_on_several_threads_take_turns():
    g, weights = OnnxGraph(), floats(64, 64)
    content = g.finish(g.MatMul(g.input(["rows", 64]), weights)).SerializeToString()
    models, x = [load(content, "plain") for _ in range(2)], floats(40, 64)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda i: models[i % 2](x[: 38 + i % 3]), range(200)))
    for got in results:
        assert_same(got, x[: len(got)] @ weights)
