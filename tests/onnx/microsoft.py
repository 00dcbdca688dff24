"""Nodes of com.microsoft's operators, over the product of their attributes and optional inputs.

Each function of FAMILIES yields one-node models. test_attention.py has more of attention.
"""

import functools
import itertools

import ml_dtypes
import numpy as np
from harness import random

from tests.onnx.nodes import MS, Fed, single

FAMILIES = {}


def family(function):
    FAMILIES[function.__name__] = function
    return function


def floats(*shape):
    return random("float32", shape)


def fed(*shape):
    return Fed(floats(*shape))


def scale(*shape):
    return random("float32", shape, 0.01, 0.02)


def every(kind, *operands, **attributes):
    """An operand or attribute that is a list takes each of its values; None leaves it out."""
    choices = [x if isinstance(x, list) else [x] for x in (*operands, *attributes.values())]
    for chosen in itertools.product(*choices):
        given = list(chosen[: len(operands)])
        while given[-1] is None:
            given.pop()
        named = zip(attributes, chosen[len(operands) :], strict=True)
        yield single(MS + kind, *given, **{key: x for key, x in named if x is not None})


def optional(operand):
    return [None, operand]


def zero(kind, *shape):
    return random(kind, shape, *((100, 150) if kind == "uint8" else (-20, 20)))


def stored(kind, *shape):
    return Fed(random(kind, shape)), scale(), zero(kind)


BYTES = "uint8", "int8"


@family
def activations():
    x = fed(2, 3, 9)
    yield from every("Gelu", x)
    yield from every("BiasGelu", x, floats(9))
    yield from every("FastGelu", x, optional(floats(9)))
    yield from every("QuickGelu", x, alpha=[None, 1.0, -0.5])


@family
def norms():
    x, skips = [fed(2, 3, 9), fed(3, 9)], [fed(3, 9), fed(1, 3, 9)]
    options = {"epsilon": [None, 0.5], "outputs": [1, (0, 3), 4]}
    lists = floats(9), optional(floats(9))
    for pair in (x[0], [*skips, fed(2, 3, 9)]), (x[1], skips[0]):
        yield from every("SkipLayerNormalization", *pair, *lists, optional(floats(9)), **options)
        yield from every("SkipSimplifiedLayerNormalization", *pair, *lists, **options)


@family
def embeddings():
    ids, places = Fed(random("int32", (2, 4), 0, 6)), random("int32", (2, 4), 0, 6)
    masks = [None, Fed(np.int32([[1, 1, 1, 0], [0, 1, 0, 1]])), Fed(np.int32([[2, 1, -1, 0]] * 2))]
    for segments, table in (None, None), (Fed(random("int32", (2, 4), 0, 1)), floats(2, 8)):
        yield from every(
            "EmbedLayerNormalization",
            *(ids, segments, floats(7, 8), floats(7, 8), table, floats(8), floats(8), masks),
            [None, Fed(places), Fed(places[:1])],
            epsilon=0.1,
            mask_index_type=[None, 0, 1],
            outputs=[2, 3],
        )


ACTIVATIONS = {
    "Relu": (),
    "Tanh": (),
    "Sigmoid": (),
    "LeakyRelu": (0.2,),
    "Clip": (-1.0, 2.0),
    "HardSigmoid": (0.3, 0.4),
}


@family
def convolutions():
    x, w = fed(1, 4, 5, 5), floats(4, 4, 2, 2)
    for name, parameters in ACTIVATIONS.items():
        more = optional(floats(4)), optional(fed(1, 4, 4, 4))
        options = {"activation": name, "activation_params": parameters or None}
        yield from every("FusedConv", x, w, *more, **options)
    x, w, options = fed(1, 4, 7, 6), floats(4, 2, 2, 3), {"activation": [None, "Relu"], "group": 2}
    window = {"strides": [None, (2, 1)], "kernel_shape": [None, (2, 3)]}
    yield from every("FusedConv", x, w, pads=(1, 0, 0, 2), dilations=(2, 1), **window, **options)
    pads = ["VALID", "SAME_UPPER", "SAME_LOWER"]
    yield from every("FusedConv", x, w, auto_pad=pads, **window, **options)


@family
def products():
    flags = {"transA": [0, 1], "transB": [0, 1], "alpha": [None, 0.5]}
    cube = fed(3, 3, 3, 3)
    yield from every("FusedMatMul", cube, cube, **flags, transBatchA=[0, 1], transBatchB=[0, 1])
    yield from every("FusedMatMul", [fed(3), fed(2, 3, 3)], floats(3, 3), **flags)
    # Before a vector, ONNX Runtime transposes a matrix's shape but not its elements.
    yield from every("FusedMatMul", [fed(3), fed(2, 3, 3)], fed(3), transB=[0, 1])
    a, b, c = fed(3, 3), floats(3, 3), [None, floats(3), fed(3, 1)]
    yield from every("FusedGemm", a, b, c, **flags, beta=[None, 0.0, 2.0], activation="Relu")
    for name, parameters in (ACTIVATIONS | {"Elu": (0.7,)}).items():
        given = dict(zip(["activation_alpha", "activation_beta"], parameters, strict=False))
        if name != "Clip":
            yield from every("FusedGemm", a, b, activation=name, activation_gamma=3.0, **given)
    three = {"activation_alpha": 0.7, "activation_beta": 1.2, "activation_gamma": 3.0}
    others = ["Selu", "Softplus", "Softsign", "ThresholdedRelu", "ScaledTanh", "ParametricSoftplus"]
    yield from every("FusedGemm", a, b, activation=others, **three)
    yield from every("TransposeMatMul", cube, cube, **flags)


@family
def blocks():
    for bits, depth, block in itertools.product([2, 4, 8], [32, 70], [16, 32]):
        count = -(-depth // block)
        zeros = [None, random("uint8", [5, -(-count * bits // 8)])]
        weights = random("uint8", (5, count, block * bits // 8)), floats(5, count), zeros
        yield from every(
            "MatMulNBits",
            *(fed(2, 3, depth), *weights, None, optional(floats(5))),
            **{"K": depth, "N": 5, "bits": bits, "block_size": block},
            accuracy_level=[None, 1],
            weight_prepacked=0,
        )
    sizes = {"K": 96, "N": 70, "bits": 4, "block_size": 32}
    weights, x = (random("uint8", (70, 3, 16)), floats(70, 3)), [fed(1, 96), fed(2, 9, 96)]
    yield from every("MatMulNBits", x, *weights, floats(70, 3) + 7, **sizes)
    names = np.random.default_rng(0).permutation(np.arange(96, dtype=np.int32) // 32)
    yield from every("MatMulNBits", x, *weights, None, names, **sizes)
    # Each block of this data is whole steps of its own scale, so rounding it to 8 bits loses
    # nothing, whether or not this CPU's ONNX Runtime does.
    steps = random("int8", (9, 3, 32), -127, 127)
    steps[..., 0] = 127
    whole = np.float32(steps * 2.0 ** random("int8", (9, 3, 1), -9, -6)).reshape(9, 96)
    for bits in 2, 4, 8:
        zeros = optional(random("uint8", [70, -(-3 * bits // 8)]))
        weights = random("uint8", (70, 3, 4 * bits)), floats(70, 3), zeros
        options = sizes | {"bits": bits, "accuracy_level": 4}
        yield from every("MatMulNBits", [Fed(whole[:1]), Fed(whole)], *weights, **options)


@family
def tables():
    places = Fed(np.int64([[0, 69, -2], [5, 5, 64]]))
    for bits, width in itertools.product([2, 4, 8], [96, 40]):
        count = -(-width // 32)
        zeros = optional(random("uint8", [70, -(-count * bits // 8)]))
        table = random("uint8", (70, width * bits // 8))
        options = {"bits": bits, "block_size": 32, "gather_axis": 0, "quantize_axis": [1, -1]}
        yield from every("GatherBlockQuantized", table, places, floats(70, count), zeros, **options)
    for kind, (axis, scales) in itertools.product(
        [ml_dtypes.int4, ml_dtypes.uint4], [(0, (5, 96)), (1, (70, 6))]
    ):
        table, zeros = (random("uint8", x, 0, 15).astype(kind) for x in [(70, 96), scales])
        options = {"block_size": 16, "gather_axis": [0, 1], "quantize_axis": axis}
        yield from every(
            "GatherBlockQuantized", table, places, floats(*scales), optional(zeros), **options
        )


def weights(kind, *shape):
    """Small enough that no pair of products saturates ONNX Runtime's 16-bit sums."""
    return random(kind, shape, *((0, 255) if kind == "uint8" else (-63, 63)))


@family
def integer_products():
    for kind, columns in itertools.product(BYTES, [(), (5,)]):
        b, b_scale, b_zero = weights(kind, 9, 5), scale(*columns), optional(zero(kind, *columns))
        bias = optional(floats(5))
        yield from every("DynamicQuantizeMatMul", fed(2, 3, 9), [b, Fed(b)], b_scale, b_zero, bias)
        for own in sorted({"uint8", kind}):
            a, a_scale, a_zero = stored(own, 2, 3, 9)
            yield from every(
                "MatMulIntegerToFloat", a, b, a_scale, b_scale, optional(a_zero), b_zero, bias
            )
    yield from every(
        "DynamicQuantizeMatMul", [fed(9), fed(2, 9)], weights("int8", 9, 5), scale(1, 5)
    )


@family
def gemms():
    for kind, columns in itertools.product(BYTES, [(), (4,)]):
        a = stored(kind, 4, 4)
        b = weights(kind, 4, 4), scale(*columns), zero(kind, *columns)
        c = [None, random("int32", [4]), Fed(random("int32", [4, 1]))]
        for out in (), (np.float32(0.1), zero(kind)):
            yield from every("QGemm", *a, *b, c, *out, transA=[0, 1], transB=[0, 1], alpha=0.5)


@family
def linear_operators():
    for kind in BYTES:
        x, out = stored(kind, 2, 3, 4), (np.float32(0.03), zero(kind))
        for name in "QLinearAdd", "QLinearMul":
            yield from every(name, *x, *stored(kind, 3, 1), *out)
        yield from every("QLinearSigmoid", *x, *out)
        yield from every("QLinearLeakyRelu", *x, *out, alpha=[None, 0.3])
        parts = *stored(kind, 2, 2), *stored(kind, 2, 2)
        yield from every("QLinearConcat", *out, *parts, axis=[0, -1])
        odds = np.float32(1 / 256), np.array(np.iinfo(kind).min, kind)
        for net in every("QLinearSoftmax", *x, *odds, axis=[None, 0, 1, -2], version=[11, 13]):
            net.nodes[0].attribute[-1].name = "opset"  # To `single`, that is the model's.
            yield net


@family
def conversions():
    for kind in *BYTES, "uint16", "int16":
        for shape, axes in ((), [None]), ((3,), [None, 0, -1]):
            scales, zeros = scale(*shape), optional(random(kind, shape, 1, 9))
            x = Fed(random(kind, (3, 3, 3)))
            yield from every("DequantizeLinear", x, scales, zeros, axis=axes)
            yield from every("QuantizeLinear", fed(3, 3, 3), scales, zeros, axis=axes)


@family
def pools():
    flags = {"channels_last": [0, 1], "ceil_mode": [0, 1], "count_include_pad": [0, 1]}
    for kind, rank in ("uint8", 1), ("uint8", 2), ("int8", 2), ("int8", 3):
        x = stored(kind, *(2, 6, 7, 6, 8)[: rank + 2])
        yield from every("QLinearGlobalAveragePool", *x, scale(), zero(kind), channels_last=[0, 1])
        window = {"kernel_shape": (3, 2, 3)[:rank], "strides": (2, 3, 2)[:rank]}
        for out in x[1:], (scale(), zero(kind)):
            pads = [None, (1, 0, 1)[:rank] + (0, 1, 1)[:rank]]
            yield from every("QLinearAveragePool", *x, *out, pads=pads, **window, **flags)
        pads = ["VALID", "SAME_UPPER", "SAME_LOWER"]
        yield from every("QLinearAveragePool", *x, *x[1:], auto_pad=pads, **window, **flags)


@family
def sampling():
    yield from every(
        "GridSample",
        *(fed(1, 2, 4, 5), fed(1, 3, 3, 2)),
        mode=[None, "bilinear", "nearest", "bicubic"],
        padding_mode=[None, "border", "reflection"],
        align_corners=[0, 1],
    )


@family
def rotations():
    places = [Fed(random("int64", (2, 3), 0, 8)), Fed(np.int64([4])), np.int64(2)]
    tables, options = (floats(9, 4), floats(9, 4)), {"interleaved": [0, 1], "scale": [None, 0.5]}
    for x in fed(2, 3, 16), fed(2, 2, 3, 8):
        yield from every("RotaryEmbedding", x, places, *tables, num_heads=[None, 2], **options)
    options |= {"num_heads": 2, "rotary_embedding_dim": 8, "is_packed_batching": 0}
    yield from every(
        "RotaryEmbedding", [fed(2, 3, 24), fed(2, 2, 3, 12)], places, *tables, **options
    )
    yield from every(
        "RotaryEmbedding", fed(2, 3, 24), places, floats(9, 6), floats(9, 6), **options
    )


@family
def attention():
    mask, bias, cache = optional(Fed(np.int32([3, 1]))), optional(fed(2, 1, 3, 3)), fed(2, 2, 2, 4)
    x, options = fed(2, 3, 8), {"num_heads": 2, "scale": [None, 0.3], "unidirectional": [0, 1]}
    sizes = {"qkv_hidden_sizes": (8, 8, 4), "rotary_embedding_dim": [None, 32], "do_rotary": 0}
    yield from every(
        "Attention", x, floats(8, 20) / 2, floats(20), mask, None, bias, **options, **sizes
    )
    operands = x, floats(8, 24) / 2, floats(24), None, fed(2, 2, 2, 2, 4)
    yield from every("Attention", *operands, outputs=2, **options)
    operands = x, fed(2, 3, 8), fed(2, 3, 4), optional(floats(20)), mask, bias
    yield from every("MultiHeadAttention", *operands, **options)
    filtered = {"num_heads": 2, "mask_filter_value": -2.0}
    yield from every("Attention", x, floats(8, 24) / 2, floats(24), mask[1], **filtered)
    yield from every("MultiHeadAttention", x, x, x, None, mask[1], **filtered)
    operands = x, x, x, None, None, None, cache, cache
    yield from every("MultiHeadAttention", *operands, outputs=3, **options)
    yield from every(
        "GroupQueryAttention",
        *(fed(1, 1, 32), fed(1, 1, 16), fed(1, 1, 16), fed(1, 1, 3, 16), fed(1, 1, 3, 16)),
        *(Fed(np.int32([3])), Fed(np.int32(4)), floats(9, 8), floats(9, 8)),
        *(optional(Fed(np.int64([[7]]))), optional(fed(1, 2, 1, 4)), optional(floats(2))),
        **{"num_heads": 2, "kv_num_heads": 1, "outputs": 3, "k_quant_type": "NONE"},
        **{"do_rotary": [0, 1], "rotary_interleaved": [0, 1], "scale": [None, 0.3]},
        smooth_softmax=[-1, 0, 1],
    )
    yield from every(
        "GroupQueryAttention",
        *(fed(1, 1, 32), fed(1, 1, 16), fed(1, 1, 16), fed(1, 1, 2, 16), fed(1, 1, 2, 16)),
        *(Fed(np.int32([7])), Fed(np.int32(8))),
        **{"num_heads": 2, "kv_num_heads": 1, "outputs": 3, "softcap": 1.0},
        **{"sliding_window_cache": 1, "local_window_size": 2},
    )


def in_255_steps(*shape):
    """Each row spans the same 255 steps, so that quantising it to 8 bits loses nothing."""
    steps = random("int8", shape)
    steps[..., 0], steps[..., 1] = -128, 127
    return Fed(np.float32(steps / 128))


@family
def recurrence():
    """ONNX Runtime rounds the input and the state to 8 bits, and Twite does not. In one step on
    such values that makes no difference, and so nothing else may."""
    for kind, (direction, ways), columns in itertools.product(
        BYTES, [("forward", 1), ("reverse", 1), ("bidirectional", 2)], [(), (20,)]
    ):
        middle = np.full((ways, *columns), 120 if kind == "uint8" else 0, kind)
        quantisation = [y for _ in range(2) for y in (scale(ways, *columns) / 3, middle)]
        states = in_255_steps(ways, 2, 5), fed(ways, 2, 5), floats(ways, 15) / 2
        operands = in_255_steps(1, 2, 3), weights(kind, ways, 3, 20), weights(kind, ways, 5, 20)
        functions = {
            "activations": ("HardSigmoid", "HardSigmoid", "HardSigmoid") * ways,
            "activation_alpha": (0.3, 0.1, 0.6) * ways,
            "activation_beta": (0.4, 0.2, 0.7) * ways,
        }
        for more, options in itertools.product(
            [[None] * 5, [floats(ways, 40), Fed(np.int32([1, 0])), *states]],
            [{"clip": [None, 0.5], "input_forget": [0, 1]}, functions],
        ):
            options = options | {"hidden_size": 5, "direction": direction, "outputs": 3}
            yield from every("DynamicQuantizeLSTM", *operands, *more, *quantisation, **options)


@family
def coded_weights():
    for depth, columns, block in (32, 6, 16), (7, 5, 16), (40, 8, 64):
        codes = random("uint8", [(depth * columns + 1) // 2])
        operands = codes, scale(-(-depth * columns // block)) * 50
        sizes = {"K": depth, "N": columns, "block_size": block, "quant_type": [0, 1]}
        yield from every("MatMulBnb4", fed(2, 3, depth), *operands, **sizes)


@family
def quantized_transformers():
    x, mask = Fed(random("uint8", (2, 3, 8))), optional(Fed(np.int32([3, 1])))
    for kind, columns in itertools.product(BYTES, [(), (24,)]):
        operands = x, weights(kind, 8, 24), floats(24), scale(), scale(*columns) / 2
        zeros = optional(zero("uint8")), optional(zero(kind, *columns))
        yield from every("QAttention", *operands, mask, *zeros, num_heads=2, unidirectional=[0, 1])
    options = {"num_heads": 2, "scale": 0.3, "mask_filter_value": -2.0, "outputs": 2}
    past = Fed(np.int32([5, 2])), zero("uint8"), None, fed(2, 2, 2, 2, 4)
    yield from every("QAttention", *operands, *past, **options)
    words, segments = (Fed(random("int32", (2, 3), 0, end)) for end in (8, 1))
    for kind, has_segments in itertools.product(BYTES, [False, True]):
        shapes = [(9, 8), (5, 8), (2, 8) if has_segments else None, (8,), (8,)]
        stored, scales, zeros = (
            [shape and make(shape) for shape in shapes]
            for make in (
                lambda shape, kind=kind: random(kind, shape),
                lambda _: scale(),
                lambda _, kind=kind: zero(kind),
            )
        )
        mask = optional(Fed(np.int32([[1, 1, 0], [1, 0, 0]])))
        operands = words, segments if has_segments else None, *stored, mask, *scales, *zeros
        yield from every("QEmbedLayerNormalization", *operands, epsilon=[None, 0.5], outputs=2)


@family
def quantized_layers():
    for kind in BYTES:
        sides = *stored(kind, 2, 4), *stored(kind, 4)
        yield from every("QLinearWhere", Fed(floats(2, 1) > 0), *sides, scale(), zero(kind))
        x = Fed(random(kind, (1, 6, 7, 4)))
        window = {"strides": (2, 1), "dilations": (1, 2), "pads": (1, 0, 0, 1)}
        yield from every("NhwcMaxPool", x, kernel_shape=(2, 2), **window, ceil_mode=[0, 1])
        yield from every("NhwcMaxPool", x, kernel_shape=(2, 2), auto_pad="SAME_UPPER")
        operands = *stored(kind, 1, 4, 5, 4), weights(kind, 4, 2, 2, 2), scale(), np.zeros((), kind)
        operands += scale() * 9, zero(kind), optional(random("int32", [4], -999, 999))
        yield from every("QLinearConv", *operands, group=2, channels_last=[0, 1], **window)
        yield from every("QLinearConv", *operands, group=2, auto_pad="SAME_UPPER")
    yield from every("Trilu", fed(3, 3), optional(np.int64(1)), upper=[0, 1])


def buffered(length):
    return fed(4, 2, 6, 4), fed(4, 2, 6, 4), Fed(np.int32([length]))


@family
def decoding():
    x, bias, mask = fed(2, 3, 8), optional(fed(2, 1, 3, 3)), optional(Fed(np.int32([3, 1])))
    options = {"num_heads": 2, "outputs": 4, "unidirectional": [0, 1]}
    yield from every(
        "MultiHeadAttention", x, fed(2, 3, 8), fed(2, 3, 8), None, mask, bias, **options
    )
    operands, bias = (fed(4, 1, 8), fed(4, 1, 8), fed(4, 1, 8)), optional(floats(24))
    beams = Fed(random("int32", (2, 2, 6), 0, 1))
    more = optional(Fed(np.int32(floats(4, 4) > 0))), optional(fed(4, 2, 1, 4))
    options = {"num_heads": 2, "outputs": 3}
    yield from every("MultiHeadAttention", *operands, bias, *more, *buffered(3), beams, **options)
    kind = "DecoderMaskedMultiHeadAttention"
    options |= {"past_present_share_buffer": 1, "scale": [None, 0.3], "mask_filter_value": -2.0}
    yield from every(kind, *operands, *more, *buffered(3), None, None, bias, **options)
    yield from every(kind, *operands, *more, *buffered(3), np.int32([2]), beams, **options)
    across = operands[0], fed(4, 2, 5, 4), fed(4, 2, 5, 4)
    yield from every(kind, *across, num_heads=2, output_qk=1, outputs=[(0, 3)])


def grouped(tokens, lengths, room=6, cache=None):
    """GroupQueryAttention's first operands, with 4 heads that share 2."""
    batch = len(lengths)
    is_past = (np.arange(room) < np.c_[lengths] - tokens)[:, None, :, None]
    cache = cache or (lambda: floats(batch, 2, room, 16))
    parts = [fed(batch, tokens, 16 * heads) for heads in (4, 2, 2)]
    counts = Fed(np.int32(lengths) - 1), Fed(np.int32(max(lengths)))
    return *parts, Fed(cache() * is_past), Fed(cache() * is_past), *counts


GROUPS = {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}


@family
def grouped_queries():
    kind = "GroupQueryAttention"
    for tokens, lengths in (3, [3, 3]), (1, [5, 3]), (2, [4]):
        operands, scores = grouped(tokens, lengths), GROUPS | {"outputs": 4, "qk_output": [1, 2]}
        yield from every(kind, *operands, **GROUPS, causal=0)
        yield from every(kind, *operands, **scores, causal=[0, 1], smooth_softmax=[0, 1])
        yield from every(kind, *operands, **scores, softcap=1.0, local_window_size=2)
        for bits, dtype in (8, "int8"), (4, "uint8"):
            shape = len(lengths), 2, 6, 2 * bits
            operands = grouped(tokens, lengths, cache=functools.partial(random, dtype, shape))
            for how, shape in ("PER_TENSOR", [1]), ("PER_CHANNEL", [1, 2, 1, 16]):
                scales = [scale(*shape) * (1 if bits == 8 else 16) for _ in range(2)]
                options = {"k_quant_type": how, "v_quant_type": how, "kv_cache_bit_width": bits}
                yield from every(kind, *operands, *[None] * 5, *scales, **GROUPS, **options)
    more = floats(9, 8), floats(9, 8), Fed(np.int64([[5, 1]])), *[None] * 6, Fed(np.int32([2]))
    yield from every(kind, *grouped(2, [2]), *more, **GROUPS, do_rotary=1)


# ---- What ONNX Runtime runs only on a GPU. Its CPU gives the answers, from other operators.


def diffusion_answers():
    x, gain, offset = floats(2, 3, 4, 6), floats(6), floats(6)
    for skip, bias in (None, None), (floats(2, 6), floats(6)), (floats(*x.shape), None):
        total = x + (0 if skip is None else skip.reshape(2, *skip.shape[1:-1] or (1, 1), 6))
        total = total + (0 if bias is None else bias)
        first = np.ascontiguousarray(total.transpose(0, 3, 1, 2))
        norm = single("GroupNormalization", Fed(first), gain, offset, num_groups=2, epsilon=0.1)
        y = norm.peer_outputs()[0].transpose(0, 2, 3, 1)
        for activation, is_last in itertools.product([0, 1], [0, 1]):
            laid = np.asarray if is_last else lambda x: x.transpose(0, 3, 1, 2).copy()
            wanted = [laid(y / (1 + np.exp(-y)) if activation else y)]
            operands, kind = [Fed(laid(x)), gain, offset], "GroupNorm"
            if skip is not None:
                operands += [Fed(laid(skip) if skip.ndim == 4 else skip), bias]
                kind, wanted = "SkipGroupNorm", [*wanted, laid(total)]
            options = {"groups": 2, "epsilon": 0.1, "activation": activation}
            options |= {} if is_last else {"channels_last": 0}
            yield single(MS + kind, *operands, outputs=len(wanted), **options), wanted
    w, window = floats(4, 3, 2, 2), {"group": 2, "strides": [2, 1]}
    for more in {"pads": [1, 0, 0, 1], "dilations": [1, 2]}, {"auto_pad": "SAME_UPPER"}:
        first = Fed(x.transpose(0, 3, 1, 2).copy())
        (y,) = single("Conv", first, w, gain[:4], **window, **more).peer_outputs()
        net = single(MS + "NhwcConv", Fed(x), w.transpose(0, 2, 3, 1), gain[:4], **window, **more)
        yield net, [y.transpose(0, 2, 3, 1)]
    x, skip, w = x[0], floats(3, 4, 6), floats(6, 6)
    yield single(MS + "BiasAdd", Fed(x), gain, Fed(skip)), [x + gain + skip]
    values, gates = np.split(x + gain, 2, -1)
    (opened,) = single("Gelu", Fed(gates)).peer_outputs()
    yield single(MS + "BiasSplitGelu", Fed(x), gain), [values * opened]
    wanted = single(MS + "FastGelu", Fed(x @ w), gain).peer_outputs()
    yield single(MS + "GemmFastGelu", Fed(x), w, gain), wanted


def rotated(x, first, width):
    angles = np.arange(20)[:, None] / 10000 ** (np.arange(0, width, 2) / width)
    tables = np.float32(np.cos(angles)), np.float32(np.sin(angles))
    options = {"num_heads": 2, "rotary_embedding_dim": width}
    return single(MS + "RotaryEmbedding", Fed(x), np.int64([first]), *tables, **options)


def attention_answers():
    def peer(*operands, **options):
        operands = [x if x is None else Fed(np.ascontiguousarray(x)) for x in operands]
        return single(MS + "MultiHeadAttention", *operands, num_heads=2, **options).peer_outputs()

    packed, bias, query = floats(2, 3, 2, 3, 4), floats(24), floats(2, 5, 8)
    q, k, v = (packed[:, :, :, i].reshape(2, 3, 8) for i in range(3))
    kind = MS + "MultiHeadAttention"
    yield single(kind, Fed(packed), None, None, bias, num_heads=2), peer(q, k, v, bias)
    yield single(kind, Fed(query), Fed(packed[:, :, :, 1:].copy()), num_heads=2), peer(query, k, v)

    x, stored, bias = random("uint8", (2, 3, 8), 0, 9), weights("int8", 8, 48), floats(48)
    step, past, buffer = np.float32(1 / 512), floats(2, 2, 2, 2, 8), floats(2, 2, 2, 7, 8)
    buffer[:, :, :, :2] = past
    q, k, v = np.split(np.float32(x) @ (stored * step) + bias, 3, -1)
    operands = Fed(np.float32(x)), stored * step, bias, None
    for width in 8, 4:
        turned = [rotated(part.copy(), 2, width).peer_outputs()[0] for part in (q, k)]
        y, *present = peer(*turned, v, None, None, None, *past, outputs=3)
        options = {"num_heads": 2, "do_rotary": 1, "outputs": 2}
        if width == 8:
            quantized = Fed(x), stored, bias, np.float32(1), step, None, None, None, Fed(past)
            yield single(MS + "QAttention", *quantized, **options), [y, np.stack(present)]
        else:
            options["rotary_embedding_dim"] = width
        yield single(MS + "Attention", *operands, Fed(past), **options), [y, np.stack(present)]
        written = buffer.copy()
        written[:, :, :, :5] = present
        shared = *operands, Fed(buffer), None, Fed(np.int32([2]))
        yield (
            single(MS + "Attention", *shared, past_present_share_buffer=1, **options),
            [y, written],
        )


def grouped_answers():
    q, k, *rest = grouped(2, [4])
    gains, kind = (floats(16), floats(16)), MS + "GroupQueryAttention"
    for q_epsilon, k_epsilon, options in (
        (1e-6, 1e-6, {}),
        (0.5, 2, {"qk_norm_epsilon": 0.5, "k_norm_epsilon": 2.0}),
        (0.5, 1e-6, {"q_norm_epsilon": 0.5}),
    ):
        normal = []
        for x, gain, epsilon in zip((q, k), gains, (q_epsilon, k_epsilon), strict=True):
            heads = x.array.reshape(1, 2, -1, 16)
            heads = heads * gain / np.sqrt((heads**2).mean(-1, keepdims=True) + epsilon)
            normal.append(Fed(heads.reshape(x.array.shape)))
        more = *rest, floats(9, 8), floats(9, 8)
        wanted = single(kind, *normal, *more, **GROUPS, do_rotary=1).peer_outputs()
        yield (
            single(kind, q, k, *more, *[None] * 5, *gains, **GROUPS, **options, do_rotary=1),
            wanted,
        )


def with_answers():
    yield from grouped_answers()
    yield from diffusion_answers()
    yield from attention_answers()
