"""A rewrite or a fast kernel may change a result's last places, but not what the model means."""

import numpy as np
import pytest
from harness import Model, random

from tests.differential.trial import every_way
from tests.onnx.nodes import Fed, Net, single

pytestmark = pytest.mark.in_process


def gives(net, wanted, relative=0, absolute=0):
    ways = every_way(net.model().SerializeToString(), list(net.inputs.values()))
    for way, outputs in ways.items():
        assert outputs[0].shape == np.shape(wanted), way
        if relative or absolute:
            np.testing.assert_allclose(outputs[0], wanted, relative, absolute, err_msg=way)
        else:
            np.testing.assert_array_equal(outputs[0], wanted, way)


def convolved(x, w):
    padded = np.pad(np.float64(x), [[0, 0], [0, 0], [1, 1], [1, 1]])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    return np.einsum("nchwyx,ocyx->nohw", windows, w, optimize=True)


def conv(net, x, w):
    return net.op("Conv", x, w, pads=[1] * 4)


def holed_mask(side=24, channels=32):
    mask = np.ones([1, channels, side, side], np.float32)
    mask[..., 5:14, 6:13] = 0
    return mask


@pytest.mark.parametrize("unit", [1, 0.25])
def test_a_sum_of_whole_numbers_is_exact(unit):
    w, net = np.rint(random("float32", [32, 32, 3, 3], -3, 3)) * np.float32(unit), Net()
    conv(net, Fed(holed_mask()), w)
    gives(net, convolved(holed_mask(), w))


def test_a_count_is_divided_after_it_is_made():
    w, net = np.ones([8, 7, 3, 3], np.float32), Net()
    net.op("Div", conv(net, Fed(holed_mask(channels=7)), w), np.float32(63))
    gives(net, np.float32(convolved(holed_mask(channels=7), w)) / np.float32(63))


def test_adding_and_taking_away_a_large_number_rounds():
    x, w = random("float32", [20, 64]), random("float32", [64, 16])
    net, magic = Net(), np.float32(1.5 * 2**23)
    net.op("Sub", net.op("Add", net.op("MatMul", Fed(x), w), magic), magic)
    gives(net, np.rint(np.float64(x) @ w))


@pytest.mark.parametrize(("side", "channels"), [(16, 96), (24, 32)])
def test_a_window_of_zeros_gives_zero(side, channels):
    w, net = random("float32", [channels, channels, 3, 3], 0.01, 0.1), Net()
    net.op("Sqrt", conv(net, Fed(holed_mask(side, channels)), w))
    gives(net, np.sqrt(convolved(holed_mask(side, channels), w)), 1e-4)


@pytest.mark.parametrize("fill", [-1e9, 1e30])
def test_a_huge_pixel_stays_in_its_windows(fill):
    x, w = random("float32", [1, 32, 24, 24], 0, 1), random("float32", [32, 32, 3, 3], 0.01, 0.1)
    x[..., 9, 10] = fill
    net = Net()
    conv(net, Fed(x), w)
    gives(net, convolved(x, w), 1e-4)


@pytest.mark.parametrize("length", [3, 49, 768, 5000])
@pytest.mark.parametrize("op", ["LayerNormalization", "InstanceNormalization", "ReduceMean"])
def test_a_constant_row_is_its_own_mean(op, length):
    x = random("float32", [2, 20, 1], -500, 500).repeat(length, 2)
    if op == "ReduceMean":
        gives(single(op, Fed(x), [2]), x[..., :1])
        gives(single(op, Fed(x.transpose(0, 2, 1).copy()), [1]), x[:, None, :, 0])
        return
    bias = random("float32", [length] if op == "LayerNormalization" else [20])
    wanted = np.broadcast_to(bias if op == "LayerNormalization" else bias[:, None], x.shape)
    gives(single(op, Fed(x), bias * 2, bias, epsilon=1e-12), wanted)


LONG = 1 << 20


@pytest.mark.parametrize(
    ("op", "shape", "operands", "options", "wanted"),
    [
        ("ReduceSum", [1, LONG], [[1]], {}, np.full([1, 1], LONG / 10)),
        ("ReduceMean", [LONG, 3], [[0]], {}, np.full([1, 3], 0.1)),
        ("GlobalAveragePool", [1, 2, 1024, 1024], [], {}, np.full([1, 2, 1, 1], 0.1)),
        (
            "AveragePool",
            [1, 2, 1024, 1024],
            [],
            {"kernel_shape": [1024, 1023]},
            np.full([1, 2, 1, 2], 0.1),
        ),
    ],
)
def test_a_long_sum_keeps_its_digits(op, shape, operands, options, wanted):
    gives(single(op, Fed(np.full(shape, 0.1, np.float32)), *operands, **options), wanted, 1e-6)


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (1, 20), (3, 20)])
def test_a_long_product_keeps_its_digits(rows, columns):
    x, w = np.full([rows, LONG], 0.1, np.float32), np.ones([LONG, columns], np.float32)
    gives(single("MatMul", Fed(x), w), np.full([rows, columns], LONG / 10), 5e-5)


def test_a_long_softmax_keeps_its_digits():
    x = np.zeros([1, LONG], np.float32)
    x[0, 5] = 2.3
    gives(single("Softmax", Fed(x)), np.exp(np.float64(x)) / np.exp(np.float64(x)).sum(), 2e-6)


@pytest.mark.parametrize("kind", [np.int32, np.int64, np.uint32, np.uint64])
def test_integer_products_are_exact_and_wrap(kind):
    a, b = (np.random.default_rng(n).integers(0, 2**31, [5, 5]).astype(kind) for n in (1, 2))
    gives(single("MatMul", Fed(a), b), a @ b)
    gives(single("Gemm", Fed(a), Fed(b), a), a @ b + a)


def real(net, steps, scale, zero):
    return net.op("DequantizeLinear", steps, np.float32(scale), zero)


def stored(net, values, scale, zero):
    return net.op("QuantizeLinear", values, np.float32(scale), zero)


@pytest.mark.parametrize("coarse", [1e2, 1e4, 4e6, 1e30])
@pytest.mark.parametrize("op", ["Add", "Sub", "Mul"])
def test_far_apart_scales_saturate(op, coarse):
    scores, mask = random("int8", [4, 50]), random("int8", [4, 50]) // 100 * 100
    net, zero = Net(), np.int8(0)
    total = net.op(op, real(net, Fed(scores), 0.05, zero), real(net, Fed(mask), coarse, zero))
    stored(net, total, 0.0613, zero)
    function = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply}[op]
    wanted = np.clip(np.rint(function(scores * 0.05, mask * coarse) / 0.0613), -128, 127)
    gives(net, wanted, absolute=1 if coarse < 1e3 else 0)

    m = Model()
    operands = [m.input("int8", scores.shape, scale=scale) for scale in (0.05, coarse)]
    m.output(m.op(op.upper(), operands, m.tensor("int8", scale=0.0613)))
    for way, (got,) in every_way(bytes(m), [scores, mask]).items():
        np.testing.assert_allclose(got, wanted, 0, 1, err_msg=way)


def test_a_quantised_product_saturates_under_a_huge_factor():
    m, x, w = Model(), random("int8", [9, 16]), random("int8", [20, 16])
    operands = [m.input("int8", x.shape, scale=1), m.const(w, scale=1), None]
    m.output(m.op("FULLY_CONNECTED", operands, m.tensor("int8", scale=1e-7)))
    for way, (got,) in every_way(bytes(m), [x]).items():
        np.testing.assert_array_equal(got, np.clip(np.float64(x) @ w.T * 1e7, -128, 127), way)


def test_quantised_sums_that_pass_32_bits_do_not_wrap():
    x, net, zero = np.full([2, 40000], 255, np.uint8), Net(), np.uint8(0)
    product = net.op("MatMul", real(net, Fed(x), 1, zero), real(net, x.T.copy(), 1, zero))
    stored(net, product, 2e7, zero)
    gives(net, np.full([2, 2], round(40000 * 255 * 255 / 2e7)))


def test_a_float_bias_finer_than_the_sums_is_kept():
    net, zero, bias = Net(), np.int8(0), np.float32([0.4, -0.3])
    x, w = real(net, Fed(np.zeros([1, 4], np.int8)), 1, zero), np.ones([4, 2], np.int8)
    stored(net, net.op("Gemm", x, real(net, w, 1, zero), bias), 0.01, zero)
    gives(net, [[40, -30]])


@pytest.mark.parametrize("zero", [np.uint8(120), np.int8(-100)])
def test_counted_padding_is_a_real_zero(zero):
    x, net = np.full([1, 3, 4, 4], zero + 90, zero.dtype), Net()
    window = {"kernel_shape": [3, 3], "pads": [1] * 4, "count_include_pad": 1}
    stored(net, net.op("AveragePool", real(net, Fed(x), 0.1, zero), **window), 0.1, zero)
    gives(net, np.broadcast_to(np.outer(*[[2, 3, 3, 2]] * 2) * 10 + int(zero), x.shape))


LOW = np.float32([[0, -20, -87, -88.5, -92, -97] * 4])


@pytest.mark.parametrize("length", [6, 24])
@pytest.mark.parametrize("op", ["Softmax", "Sigmoid", "Exp"])
def test_a_logarithm_sees_subnormals(op, length):
    net, x = Net(), np.float64(LOW[:, :length])
    net.op("Log", net.op(op, Fed(LOW[:, :length])))
    below = {"Softmax": np.exp(x).sum(), "Sigmoid": 1 + np.exp(x), "Exp": 1}[op]
    gives(net, x - np.log(below), absolute=0.01)


def test_a_gate_closes_whole():
    x, net = np.float32([-200, -1e10, -1e30, 3, 77777]), Net()
    net.op("Mul", given := net.value(Fed(x)), net.op("Sigmoid", given))
    gives(net, [0, 0, 0, 3 / (1 + np.exp(-3)), 77777], 1e-6)
    gives(single("HardSwish", Fed(x)), [0, 0, 0, 3, 77777])
