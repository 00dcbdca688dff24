"""The com.microsoft operators against ONNX Runtime."""

import numpy as np
import pytest
from harness import random
from harness.command import run_twite

from tests.onnx import microsoft
from tests.onnx.nodes import MS, Fed, single

each = pytest.mark.parametrize


def floats(*shape):
    return random("float32", shape)


def ms(kind, *operands, **attributes):
    return single(MS + kind, *operands, **attributes)


def test_norms_in_the_default_domain():
    x = Fed(floats(2, 3, 9))
    single("SimplifiedLayerNormalization", x, floats(9), epsilon=0.01).check()
    single("LayerNormalization", x, floats(9), floats(9), opset=12).check()


@each("depth", [96, 70])
def test_matmul_n_bits_with_flat_scales_and_zero_points(depth):
    weights = random("uint8", (11, 3, 16)), floats(11 * 3), random("uint8", [11 * 2])
    ms("MatMulNBits", Fed(floats(2, 3, depth)), *weights, K=depth, N=11, block_size=32).check()


def test_g_idx_chooses_each_weight_s_scale_and_zero_point():
    """ONNX Runtime drops the zero points here, so NumPy follows the operator's definition."""
    x, packed, scales = floats(2, 90), random("uint8", (5, 3, 16)), floats(5, 3)
    zeros = random("uint8", (5, 2))
    names = np.random.default_rng(0).permutation(np.arange(90, dtype=np.int32) // 32)
    values, points = (np.stack([a & 15, a >> 4], -1).reshape(5, -1) for a in (packed, zeros))
    weights = (np.float64(values[:, :90]) - points[:, names]) * scales[:, names]
    net = ms("MatMulNBits", Fed(x), packed, scales, zeros, names, K=90, N=5, block_size=32)
    net.check([np.float32(x @ weights.T)])


def scale(*shape):
    return random("float32", shape, 0.01, 0.02)


def test_a_product_s_scale_and_zero_point_may_be_computed():
    a, a_scale, a_zero = microsoft.stored("uint8", 3, 9)
    b, b_scale, b_zero = random("uint8", (9, 5)), scale(5), random("uint8", [5])
    ms("MatMulIntegerToFloat", a, b, Fed(a_scale), b_scale, Fed(a_zero), b_zero, floats(5)).check()


def test_an_omitted_zero_point_is_0():
    x, step, zero = Fed(random("int8", (2, 3, 4))), np.float32(0.02), np.int8(0)

    def operands(point):
        return {
            "QLinearAdd": (x, step, point, x, 2 * step, point, 3 * step, point),
            "QLinearSigmoid": (x, step, point, step, point),
        }

    for kind, given in operands(zero).items():
        ms(kind, *operands(None)[kind]).check(ms(kind, *given).peer_outputs(), steps=1)


@each("dtype", ["int8", "uint8"])
@each("by_column", [False, True])
@each("more", [{}, {"clip": 0.7}])
def test_dynamic_lstm(dtype, by_column, more):
    """Its weights have seven bits, as ONNX Runtime's sums can saturate on some CPUs."""
    middle, shape = 128 * (dtype == "uint8"), (2, 20) if by_column else (2,)
    w, r = (random(dtype, (2, depth, 20), middle - 60, middle + 60) for depth in (3, 5))
    # It wants one zero point for all the columns, and in signed weights no other than 0.
    zeros = np.full(shape, middle + 2 * (dtype == "uint8" and not by_column), dtype)
    quants = scale(*shape) / 4, zeros, scale(*shape) / 4, zeros
    operands = Fed(floats(4, 1, 3)), w, r, floats(2, 40), None, None, None, None, *quants
    options = {"hidden_size": 5, "direction": "bidirectional", "outputs": 3}
    ms("DynamicQuantizeLSTM", *operands, **options, **more).check()


def test_dynamic_lstm_on_fed_weights_equals_the_float_layer():
    x, bias = Fed(floats(4, 2, 3)), floats(2, 40)
    w, r = random("int8", (2, 3, 20)), random("int8", (2, 5, 20))
    w_quant, r_quant = (scale(2) / 4, np.int8([1, -2])), (scale(2, 20) / 4, np.zeros((2, 20), "i1"))
    real_w = (w - np.float32(w_quant[1])[:, None, None]) * w_quant[0][:, None, None]
    real = real_w.transpose(0, 2, 1), (r * r_quant[0][:, None]).transpose(0, 2, 1)
    options = {"hidden_size": 5, "direction": "bidirectional", "outputs": 3}
    wanted = single("LSTM", x, *real, bias, **options).peer_outputs()
    operands = x, Fed(w), r, bias, None, None, None, None, *w_quant, *r_quant
    ms("DynamicQuantizeLSTM", *operands, **options).check(wanted)


@each(
    "options",
    [
        {},
        {"do_rotary": 1},
        {"do_rotary": 1, "rotary_interleaved": 1},
        {"local_window_size": 2},
        {"softcap": 2.0},
    ],
)
@each("is_packed", [False, True])
@each(("tokens", "room", "lengths"), [(3, 0, [3, 3]), (1, 4, [5, 3]), (1, 8, [5, 2]), (2, 4, [6])])
def test_group_query_attention(tokens, room, lengths, is_packed, options):
    batch = len(lengths)
    parts = [Fed(floats(batch, tokens, 16 * n)) for n in ([8] if is_packed else [4, 2, 2])]
    is_past = np.arange(room) < np.array(lengths)[:, None] - tokens
    caches = [Fed(floats(batch, 2, room, 16) * is_past[:, None, :, None]) for _ in range(2)]
    counts = Fed(np.int32(lengths) - 1), Fed(np.int32(max(lengths)))
    tables = [floats(9, 8) / 2, floats(9, 8) / 2] * ("do_rotary" in options)
    operands = *parts, *[None] * 2 * is_packed, *caches, *counts, *tables
    ms("GroupQueryAttention", *operands, num_heads=4, kv_num_heads=2, outputs=3, **options).check()


def test_refusals():
    x, sizes = Fed(floats(1, 2, 32)), {"K": 32, "N": 3, "block_size": 32}
    ms("MatMulNBits", x, random("uint8", (3, 1, 8)), floats(3), bits=3, **sizes).refused(
        "bits must be 2, 4 or 8"
    )
    ms("MatMulNBits", x, random("uint8", (3, 1, 8)), floats(3), **sizes).refused("[3, 32]")
    ms("MatMulNBits", x, random("uint8", (3, 1, 16)), floats(2), **sizes).refused("3 blocks")
    ms("Attention", x, floats(32, 12), num_heads=2, do_rotary=2).refused("do_rotary")
    ms("MultiHeadAttention", x, x, x, num_heads=0).refused("num_heads")


def test_group_query_attention_on_padded_chunks():
    """What a padding row gives, and leaves in the cache, is not specified."""
    real, lengths = [3, 1, 0], [5, 4, 2]
    *operands, _ = microsoft.grouped(3, lengths, room=8)
    operands[3:5] = Fed(floats(3, 2, 8, 16)), Fed(floats(3, 2, 8, 16))
    more = Fed(np.int32(8)), floats(9, 8), floats(9, 8), *[None] * 7, Fed(np.int32(real))
    net = ms("GroupQueryAttention", *operands, *more, **microsoft.GROUPS, do_rotary=1)
    got = run_twite(net.model().SerializeToString(), list(net.inputs.values()))
    for place, (ours, theirs) in enumerate(zip(got, net.peer_outputs(), strict=True)):
        for item, count in enumerate(lengths if place else real):
            part = np.s_[item, ..., :count, :]
            np.testing.assert_allclose(ours[part], theirs[part], atol=1e-4)
