"""The com.microsoft operators against ONNX Runtime."""

import numpy as np
import pytest
from harness import random

from tests.onnx.nodes import MS, Fed, single

each = pytest.mark.parametrize


def floats(*shape):
    return random("float32", shape)


def ms(kind, *operands, **attributes):
    return single(MS + kind, *operands, **attributes)


def test_activations():
    x = Fed(floats(2, 3, 9))
    ms("Gelu", x).check()
    ms("BiasGelu", x, floats(9)).check()
    ms("FastGelu", x).check()
    ms("FastGelu", x, floats(9)).check()
    ms("QuickGelu", x, alpha=1.3).check()


def test_norms():
    x, skip, lists = Fed(floats(2, 3, 9)), Fed(floats(2, 3, 9)), [floats(9) for _ in range(3)]
    ms("SkipLayerNormalization", x, skip, *lists, outputs=[0, 3], epsilon=0.01).check()
    ms("SkipLayerNormalization", x, Fed(floats(3, 9)), lists[0]).check()
    ms("SkipSimplifiedLayerNormalization", x, skip, *lists[:2], outputs=[0, 3]).check()
    single("SimplifiedLayerNormalization", x, lists[0], epsilon=0.01).check()
    single("LayerNormalization", x, *lists[:2], opset=12).check()


def test_embedding():
    ids, segments = Fed(random("int32", (2, 4), 0, 6)), Fed(random("int32", (2, 4), 0, 1))
    tables, norm = [floats(7, 8), floats(7, 8)], [floats(8), floats(8)]
    mask = Fed(np.int32([[1, 1, 1, 0], [1, 0, 0, 0]]))
    ms(
        "EmbedLayerNormalization", ids, segments, *tables, floats(2, 8), *norm, mask, outputs=3
    ).check()
    ms("EmbedLayerNormalization", ids, None, *tables, None, *norm, None, ids, outputs=2).check()


@each(
    ("name", "parameters"),
    [
        ("Relu", []),
        ("Tanh", []),
        ("LeakyRelu", [0.2]),
        ("Clip", [-1.0, 2.0]),
        ("HardSigmoid", [0.3, 0.4]),
    ],
)
def test_fused_conv(name, parameters):
    options = {"activation": name} | ({"activation_params": parameters} if parameters else {})
    operands = Fed(floats(1, 3, 5, 5)), floats(4, 3, 2, 2), floats(4), Fed(floats(1, 4, 4, 4))
    ms("FusedConv", *operands, **options).check()


def test_fused_products():
    a, b = Fed(floats(2, 5, 3)), Fed(floats(2, 4, 5))
    ms("FusedMatMul", a, b, transA=1, transB=1, alpha=0.5).check()
    ms("FusedMatMul", Fed(floats(3, 2, 4)), b, transBatchA=1).check()
    options = {"transB": 1, "beta": 2.0, "activation": "LeakyRelu", "activation_alpha": 0.1}
    ms("FusedGemm", Fed(floats(3, 5)), floats(4, 5), floats(4), **options).check()


@each("has_zeros", [False, True])
@each("depth", [32, 96, 70])
@each("bits", [4, 8])
def test_matmul_n_bits(bits, depth, has_zeros):
    blocks = -(-depth // 32)
    zeros = random("uint8", [11 * -(-blocks * bits // 8)]) if has_zeros else None
    weights = random("uint8", (11, blocks, 4 * bits)), floats(11 * blocks), zeros
    options = {"K": depth, "N": 11, "bits": bits, "block_size": 32}
    ms("MatMulNBits", Fed(floats(2, 3, depth)), *weights, None, floats(11), **options).check()


def scale(*shape):
    return random("float32", shape, 0.01, 0.02)


def stored(*shape):
    return Fed(random("uint8", shape)), scale(), random("uint8", [], 100, 150)


def test_integer_products():
    b, b_scale, b_zero = random("uint8", (9, 5)), scale(5), random("uint8", [5])
    ms("DynamicQuantizeMatMul", Fed(floats(2, 3, 9)), b, b_scale, b_zero, floats(5)).check()
    a, a_scale, a_zero = stored(3, 9)
    ms("MatMulIntegerToFloat", a, b, Fed(a_scale), b_scale, Fed(a_zero), b_zero, floats(5)).check()
    operands = a, a_scale, a_zero, b.T, b_scale, b_zero, random("int32", [5])
    ms("QGemm", *operands, transB=1, alpha=0.5).check()
    ms("QGemm", *operands, np.float32(0.1), np.uint8(120), transB=1).check(steps=1)


def test_dynamic_lstm_equals_the_float_layer_on_its_weights():
    x, bias = Fed(floats(4, 2, 3)), floats(2, 40)
    w, r = random("int8", (2, 3, 20)), random("int8", (2, 5, 20))
    w_quant, r_quant = (scale(2) / 4, np.int8([1, -2])), (scale(2, 20) / 4, np.zeros((2, 20), "i1"))
    real_w = (w - np.float32(w_quant[1])[:, None, None]) * w_quant[0][:, None, None]
    real = real_w.transpose(0, 2, 1), (r * r_quant[0][:, None]).transpose(0, 2, 1)
    options = {"hidden_size": 5, "direction": "bidirectional", "outputs": 3}
    wanted = single("LSTM", x, *real, bias, **options).peer_outputs()
    operands = x, w, r, bias, None, None, None, None, *w_quant, *r_quant
    ms("DynamicQuantizeLSTM", *operands, **options).check(wanted)


def test_linear_operators():
    x, out = stored(2, 3, 4, 5), (np.float32(0.02), np.uint8(110))
    for kind in "QLinearAdd", "QLinearMul":
        ms(kind, *x, *stored(3, 1, 5), *out).check(steps=1)
    ms("QLinearSigmoid", *x, *out).check(steps=1)
    ms("QLinearLeakyRelu", *x, *out, alpha=0.2).check(steps=1)
    ms("QLinearConcat", *out, *x, *stored(2, 1, 4, 5), axis=1).check(steps=1)
    for last in 0, 1:
        ms("QLinearGlobalAveragePool", *x, *out, channels_last=last).check(steps=1)
        ms("QLinearAveragePool", *x, *out, kernel_shape=[2, 3], channels_last=last).check(steps=1)
    for opset in 11, 13:
        net = ms("QLinearSoftmax", *x, np.float32(1 / 256), np.uint8(0), axis=2)
        net.nodes[0].attribute.add(name="opset", i=opset, type="INT")
        net.check(steps=1)
    ms("DequantizeLinear", *x).check()
    ms("QuantizeLinear", Fed(floats(9)), *out).check()


MASKS = {
    "none": None,
    "ends": np.int32([4, 2]),
    "ends_and_starts": np.int32([4, 3, 0, 1]),
    "keys": np.int32([[1, 1, 0, 1], [1, 1, 1, 0]]),
    "pairs": np.tile(np.tri(4, dtype=np.int32), (2, 1, 1)),
}


@each("mask", MASKS)
def test_attention(mask):
    operands = Fed(floats(2, 4, 6)), floats(6, 20) / 2, floats(20)
    masks = None if MASKS[mask] is None else Fed(MASKS[mask]), None, Fed(floats(1, 2, 4, 4))
    ms("Attention", *operands, *masks, num_heads=2, qkv_hidden_sizes=[8, 8, 4]).check()


def test_attention_with_a_past():
    operands = Fed(floats(2, 3, 6)), floats(6, 18) / 2, floats(18), None, Fed(floats(2, 2, 2, 5, 3))
    ms("Attention", *operands, num_heads=2, unidirectional=1, scale=0.3, outputs=2).check()


def test_multi_head_attention():
    q, k, v = Fed(floats(2, 4, 8)), Fed(floats(2, 4, 8)), Fed(floats(2, 4, 8))
    caches = Fed(floats(2, 2, 5, 4)), Fed(floats(2, 2, 5, 4))
    ms("MultiHeadAttention", q, k, v, floats(24), Fed(MASKS["keys"]), num_heads=2).check()
    ms("MultiHeadAttention", q, *caches, num_heads=2).check()
    options = {"num_heads": 2, "unidirectional": 1, "outputs": 3}
    ms("MultiHeadAttention", q, k, v, None, None, None, *caches, **options).check()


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


@each("interleaved", [0, 1])
def test_rotary_embedding(interleaved):
    tables, places = (floats(9, 4), floats(9, 4)), Fed(random("int64", (2, 3), 0, 8))
    options = {"interleaved": interleaved}
    ms("RotaryEmbedding", Fed(floats(2, 3, 16)), places, *tables, **options).check()
    ms("RotaryEmbedding", Fed(floats(2, 5, 3, 8)), Fed(np.int64([4])), *tables, **options).check()
    options |= {"num_heads": 2, "rotary_embedding_dim": 8}
    ms("RotaryEmbedding", Fed(floats(2, 3, 24)), places, *tables, **options).check()


def test_refusals():
    x, sizes = Fed(floats(1, 2, 32)), {"K": 32, "N": 3, "block_size": 32}
    ms("MatMulNBits", x, random("uint8", (3, 1, 8)), floats(3), bits=2, **sizes).refused(
        "4- or 8-bit"
    )
    ms("MatMulNBits", x, random("uint8", (3, 1, 8)), floats(3), **sizes).refused("[3, 32]")
    ms("MatMulNBits", x, random("uint8", (3, 1, 16)), floats(2), **sizes).refused("3 blocks")
    ms("Attention", x, floats(32, 12), num_heads=2, do_rotary=1).refused("do_rotary")
    ms("MultiHeadAttention", x, x, x, num_heads=0).refused("num_heads")
