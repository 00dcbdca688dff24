"""Larger operators, and the forms in which converters and quantisers write them."""

import math

import numpy as np

from . import bounded as b
from . import layers, movement, pointwise
from .pointwise import arithmetic, reduction


def transposed_conv(g, x):
    x = layers.image_of(g, x)
    if not x or math.prod(x.shape) > 20000:
        return None
    batch, height, width, channels = layers.last(g, x.real.value).shape
    rows, columns, stride, outs = (
        g.between(1, 4),
        g.between(1, 4),
        g.between(1, 3),
        g.pick(1, 3, 8, 17),
    )
    shape = [batch, (height - 1) * stride + rows, (width - 1) * stride + columns, outs]
    drawn = g.normal([outs, rows, columns, channels], 1 / math.sqrt(channels))
    stored = drawn.transpose(3, 0, 1, 2) if g.is_onnx else drawn
    weights, bias = layers.parameters(g, x, np.ascontiguousarray(stored), outs, 0)

    def spread(image, kernel):
        kernel, out = kernel.transpose(1, 2, 3, 0) if g.is_onnx else kernel, np.zeros(shape)
        for i, j in np.ndindex(rows, columns):
            out[:, i::stride, j::stride][:, :height, :width] += (
                layers.last(g, image) @ kernel[:, i, j].T
            )
        return out

    real = arithmetic("Add", b.summed(spread, x.real, weights.real), bias.real)
    real, op = b.moved(lambda v: layers.native(g, v), real), ("ConvTranspose", "TRANSPOSE_CONV")
    if g.is_onnx:
        return g.node(real, op, x, weights, bias, strides=[stride, stride])
    return g.node(
        real, op, shape, weights, x, bias, padding="VALID", stride_h=stride, stride_w=stride
    )


def atrous_conv(g, x):
    """TensorFlow's dilated convolution: a plain one between SpaceToBatch and BatchToSpace."""
    x = layers.image_of(g, x)
    if not x or not x.shape[0]:
        return None
    gap, batch = g.between(2, 3), x.shape[0]
    pads = [[gap, gap + -n % gap] for n in x.shape[1:3]]

    def split(v):
        padded = np.pad(v, [[0, 0], *pads, [0, 0]])
        return np.concatenate([padded[:, i::gap, j::gap] for i, j in np.ndindex(gap, gap)])

    parts = movement.move(g, split, (None, "SPACE_TO_BATCH_ND"), x, [gap, gap], pads)
    y = layers.conv(g, parts, [3, 3], is_bare=True)

    def join(v):
        blocks = v.reshape(gap, gap, batch, *v.shape[1:]).transpose(2, 3, 0, 4, 1, 5)
        return blocks.reshape(batch, v.shape[1] * gap, v.shape[2] * gap, -1)[
            :, : x.shape[1], : x.shape[2]
        ]

    crops = [[0, after - gap] for _, after in pads]
    return movement.move(g, join, (None, "BATCH_TO_SPACE_ND"), y, [gap, gap], crops)


def shuffle(g, x):
    """ShuffleNet's exchange of channels, on any axis."""
    axis = g.between(0, max(x.rank - 1, 0))
    if not 0 < x.rank < 5 or not all(x.shape):
        return None
    cut = movement.reshape(
        g, x, [*x.shape[:axis], *movement.some_shape(g, x.shape[axis], 2), *x.shape[axis + 1 :]]
    )
    order = [*range(axis), axis + 1, axis, *range(axis + 2, cut.rank)]
    return movement.reshape(g, movement.transpose(g, cut, order), list(x.shape))


def classifier(g, x):
    """A flatten and a dense layer, whose weights can take in a transpose before them."""
    if x.rank < 2 or not all(x.shape):
        return None
    return layers.dense(g, movement.reshape(g, x, [x.shape[0], math.prod(x.shape[1:])]))


def folded(g, x):
    """An operand that depends on constants alone."""
    if math.prod(x.shape) > 5000:
        return None
    constant = g.const(g.normal(x.shape[::-1]))
    turned = movement.transpose(g, constant, list(range(x.rank))[::-1]) or constant
    return pointwise.apply(g, g.pick("Add", "Mul", "Sub"), x, pointwise.unary(g, turned))


def batch_norm(g, x):
    if x.rank < 2:
        return None
    gain, offset, mean, variance = (
        g.const(v) for v in (*g.normal([3, x.shape[1]]), g.rng.uniform(0.1, 2, x.shape[1]))
    )

    def laid(value):
        return b.moved(lambda v: v.reshape([len(v)] + [1] * (x.rank - 2)), value.real)

    factor = b.divide(laid(gain), b.pointwise(lambda v: np.sqrt(v + 1e-5), laid(variance)))
    shift = arithmetic("Sub", laid(offset), arithmetic("Mul", laid(mean), factor))
    real = arithmetic("Add", arithmetic("Mul", x.real, factor), shift)
    return g.node(real, ("BatchNormalization", None), x, gain, offset, mean, variance)


def layer_norm(g, x):
    if not x.rank:
        return None
    axes = list(range(-g.between(1, x.rank), 0))
    gain, offset = (g.const(g.normal(x.shape[axes[0] :])) for _ in range(2))
    centred = arithmetic("Sub", x.real, reduction("ReduceMean", x.real, axes))
    variance = reduction("ReduceMean", arithmetic("Mul", centred, centred), axes)
    unit = b.divide(centred, b.pointwise(lambda v: np.sqrt(np.maximum(v, 0) + 1e-5), variance))
    real = arithmetic("Add", arithmetic("Mul", unit, gain.real), offset.real)
    return g.node(real, ("LayerNormalization", None), x, gain, offset, axis=axes[0])


def dynamic_dense(g, x):
    """ONNX Runtime's dynamic quantisation of a matrix product."""
    values = x.real.value
    if x.rank < 2 or not 0 < values.size < 20000 or not np.isfinite(values + x.real.bound).all():
        return None
    ends = (
        reduction(name, x.real, range(x.rank), keep=False) for name in ("ReduceMin", "ReduceMax")
    )
    low, high = (
        b.pointwise(lambda v, f=f: f(v, 0), end)
        for f, end in zip((np.minimum, np.maximum), ends, strict=True)
    )
    if high.value - low.value < 1e-20:  # ONNX does not define a scale for nothing but zeros.
        return None
    scale = b.divide(arithmetic("Sub", high, low), b.exact(255))
    zero = b.pointwise(lambda v: np.rint(-v), b.divide(low, scale), rounds=False)
    steps = b.pointwise(
        lambda v, z: np.clip(np.rint(v), -z, 255 - z), b.divide(x.real, scale), zero, rounds=False
    )
    whole, size, middle = g.node([steps, scale, zero], ("DynamicQuantizeLinear", None), x)
    weights = g.rng.integers(-63, 64, [x.shape[-1], g.pick(1, 7, 16, 40)], np.int8)
    sums = g.node(
        b.summed(np.matmul, steps, b.exact(weights)),
        ("MatMulInteger", None),
        whole,
        weights,
        middle,
    )
    real = g.node(sums.real, ("Cast", None), sums, to=1)
    return pointwise.apply(g, "Mul", real, pointwise.apply(g, "Mul", size, 2**-7))
