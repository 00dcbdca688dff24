"""Convolutions, pools, products and attention, with the neighbours that get fused into them."""

import math

import numpy as np

from . import bounded as b
from . import movement, pointwise
from .graphs import Value

WINOGRAD_SPREAD = 4  # Its transforms mix a tile's values, so the largest sets the rounding of all.


def last(g, values):
    """An image with its channels last, as NumPy's side of this file has them."""
    return values.transpose(0, 2, 3, 1) if g.is_onnx else values


def native(g, values):
    return values.transpose(0, 3, 1, 2) if g.is_onnx else values


def image_of(g, x):
    """`x` as an image, which has pixels and channels but may be an empty batch; or None."""
    if x.rank != 4:
        x = movement.reshape(g, x, movement.some_shape(g, math.prod(x.shape), 4))
    _, height, width, channels = last(g, x.real.value).shape
    return x if height and width and 0 < channels <= 200 else None


class Window:
    def __init__(self, g, x, size=None, dilates=True, is_bare=False):
        extents = last(g, x.real.value).shape[1:3]
        self.size = size or g.pick(
            [1, 1], [3, 3], [3, 3], [5, 5], [g.between(1, 4), g.between(1, 4)]
        )
        self.strides = g.pick([1, 1], [1, 1], [2, 2], [g.between(1, 3), g.between(1, 3)])
        self.gaps = [g.between(1, 3), g.between(1, 2)] if dilates and g.chance(0.15) else [1, 1]
        if is_bare:
            self.strides = self.gaps = [1, 1]
        self.spans = [(k - 1) * d + 1 for k, d in zip(self.size, self.gaps, strict=True)]
        axes = list(zip(extents, self.spans, self.strides, strict=True))
        self.is_same = (g.chance(0.6) and not is_bare) or any(n < span for n, span, _ in axes)
        totals = [max((n - 1) // s * s + span - n, 0) * self.is_same for n, span, s in axes]
        self.pads = [[total // 2, total - total // 2] for total in totals]

    def patches(self, image, fill=0):
        """[batch, height, width, channels, rows, columns]"""
        padded = np.pad(image, [[0, 0], *self.pads, [0, 0]], constant_values=fill)
        views = np.lib.stride_tricks.sliding_window_view(padded, self.spans, (1, 2))
        return views[:, :: self.strides[0], :: self.strides[1], :, :: self.gaps[0], :: self.gaps[1]]

    def options(self, g):
        if g.is_onnx:
            return {
                "kernel_shape": self.size,
                "strides": self.strides,
                "pads": np.transpose(self.pads).ravel().tolist(),
            }
        return {
            "padding": "SAME" if self.is_same else "VALID",
            "stride_h": self.strides[0],
            "stride_w": self.strides[1],
        }


def dequantised(g, whole, scale):
    real = pointwise.arithmetic("Mul", b.exact(whole), b.exact(scale))
    return g.node(real, ("DequantizeLinear", None), whole, scale)


def parameters(g, x, weights, channels, axis):
    """The filter and bias as values, in whichever way the graph quantises."""
    bias = g.normal([channels], 0.3)
    if g.is_quantised:
        return g.weights(x, weights, bias, axis)
    if not x.scale:
        return g.const(weights), g.const(bias)
    scale = np.array(np.abs(weights).max() / 127, np.float32)
    held = dequantised(g, np.rint(weights / scale).astype(np.int8), scale)
    step = np.array(x.scale * scale)
    if g.chance(0.2):  # An integer operator rounds a float bias to this step (docs/formats.md).
        return held, Value(
            b.Bounded(np.float64(bias), np.full(bias.shape, step / 2)), g.add_const(bias)
        )
    return held, dequantised(g, np.clip(np.rint(bias / step), -1e6, 1e6).astype(np.int32), step)


def conv(g, x, size=None, depthwise=None, is_bare=False):
    """A bare one has no stride, dilation or padding."""
    x = image_of(g, x)
    if not x:
        return None
    window, channels = Window(g, x, size, is_bare=is_bare), last(g, x.real.value).shape[3]
    depthwise = g.chance(0.3) if depthwise is None else depthwise
    groups = channels if depthwise else g.pick(1, 1, 1, 2 - channels % 2)
    outs = groups * (g.pick(1, 1, 1, 2) if depthwise else g.pick(1, 3, 8, 16, 17, 24, 32))
    depth = channels // groups
    # The file's order of the filter's axes, from [out, rows, columns, in]; each is its own inverse.
    order = (0, 3, 2, 1) if g.is_onnx else (3, 1, 2, 0) if depthwise else (0, 1, 2, 3)
    drawn = g.normal(
        [outs, *window.size, depth], g.magnitude() / math.sqrt(depth * math.prod(window.size))
    )
    stored = drawn.transpose(order).swapaxes(2, 3) if g.is_onnx else drawn.transpose(order)
    weights, bias = parameters(g, x, np.ascontiguousarray(stored), outs, order.index(0))

    def convolve(image, kernel):
        kernel = (kernel.swapaxes(2, 3) if g.is_onnx else kernel).transpose(order)
        patches = window.patches(last(g, image))
        rows = patches.reshape(-1, groups, depth * math.prod(window.size)).swapaxes(0, 1)
        columns = kernel.transpose(0, 3, 1, 2).reshape(groups, outs // groups, -1).swapaxes(1, 2)
        return (rows @ columns).swapaxes(0, 1).reshape(*patches.shape[:3], outs)

    spread = WINOGRAD_SPREAD * (window.size == [3, 3] and groups == 1)
    real = pointwise.arithmetic("Add", b.summed(convolve, x.real, weights.real, spread), bias.real)
    real, options = pointwise.activated(g, b.moved(lambda v: native(g, v), real))
    if g.is_onnx:
        options |= {"group": groups, "dilations": window.gaps}
    else:
        options |= {"dilation_h_factor": window.gaps[0], "dilation_w_factor": window.gaps[1]}
        options |= {"depth_multiplier": outs // channels} if depthwise else {}
    op = "Conv", "DEPTHWISE_CONV_2D" if depthwise else "CONV_2D"
    return g.node(real, op, x, weights, bias, **options, **window.options(g))


def pool(g, x):
    x = image_of(g, x)
    if not x:
        return None
    window = Window(g, x, dilates=False)

    def gathered(function, values, fill=0):
        return native(g, function(window.patches(last(g, values), fill), (4, 5)))

    counts_padding = False
    if g.chance(0.5):
        op = "MaxPool", "MAX_POOL_2D"
        # ONNX's reference and TFLite's pass over NaN, and agree on nothing if that is all there is.
        most = gathered(np.fmax.reduce, x.real.value, np.nan)
        real = b.Bounded(most, np.where(np.isnan(most), np.inf, gathered(np.max, x.real.bound)))
    else:
        op = "AveragePool", "AVERAGE_POOL_2D"
        counts_padding = g.is_onnx and g.chance(0.5)
        real = b.divide(
            b.summed(lambda v: gathered(np.sum, v), x.real),
            b.exact(gathered(np.sum, np.ones(x.shape), int(counts_padding))),
        )
    real, options = pointwise.activated(g, real)
    options |= (
        {} if g.is_onnx else {"filter_height": window.size[0], "filter_width": window.size[1]}
    )
    options |= {"count_include_pad": 1} if counts_padding else {}
    return g.node(real, op, x, like=x, **options, **window.options(g))


def enlarge(g, x):
    """By the nearest pixel or bilinearly, with half-pixel centres."""
    x = image_of(g, x)
    if not x or math.prod(x.shape) > 20000:
        return None
    extents = last(g, x.real.value).shape[1:3]
    sizes, is_linear = [n * g.between(1, 3) for n in extents], g.chance(0.5)

    def resample(values):
        values = last(g, values)
        for axis, n, m in zip((1, 2), extents, sizes, strict=True):
            place = np.clip((np.arange(m) + 0.5) * n / m - 0.5, 0, n - 1)
            low = (np.floor(place) if is_linear else np.rint(place)).astype(int)
            share = (place - low).reshape([-1] + [1] * (3 - axis))
            near, far = (values.take(np.minimum(low + i, n - 1), axis) for i in (0, 1))
            values = near * (1 - share) + far * share if is_linear else near
        return native(g, values)

    if is_linear:  # The weights are rounded too, and one of 0 may or may not meet its pixel.
        real = b.summed(resample, x.real, spread=max(sizes) / 8, has_fractions=True)
        if not (np.isfinite(x.real.value) & np.isfinite(x.real.bound)).all():
            real.bound = np.full(real.shape, np.inf)
    else:
        real = b.moved(resample, x.real)
    if g.is_onnx:
        return g.node(
            real,
            ("Resize", None),
            x,
            None,
            None,
            sizes,
            axes=[2, 3],
            mode="linear" if is_linear else "nearest",
        )
    op = None, "RESIZE_BILINEAR" if is_linear else "RESIZE_NEAREST_NEIGHBOR"
    return g.node(real, op, x, sizes, like=x, half_pixel_centers=True)


def padded_conv(g, x):
    x = image_of(g, x)
    sides = [[g.between(0, 2), g.between(0, 2)] for _ in range(2)]
    amounts = [[0, 0], [0, 0], *sides] if g.is_onnx else [[0, 0], *sides, [0, 0]]
    return x and conv(g, movement.pad(g, x, amounts))


def scaled_conv(g, x):
    """A batch norm, written out, and then an activation."""
    y = conv(g, x)
    for name in ("Mul", "Add") if y else ():
        y = pointwise.apply(g, name, y, g.normal([y.shape[1], 1, 1] if g.is_onnx else y.shape[3:]))
    return y and g.pick(pointwise.clip, pointwise.written_gate, pointwise.unary)(g, y)


def bottleneck(g, x):
    """MobileNet's three layers, which may run as one band, and a residual sum if one fits."""
    y = x
    for size, depthwise in ([1, 1], False), ([3, 3], True), ([1, 1], False):
        y = y and conv(g, y, size, depthwise)
    twins = [v for v in g.values if y and v.shape == y.shape]
    return (
        pointwise.apply(g, "Add", y, g.pick(*twins) if twins else g.input(y.shape)) if y else None
    )


def dense(g, x):
    if x.rank < 2 or not 0 < x.shape[-1] < 2000:
        return None
    depth, outs = x.shape[-1], g.pick(1, 2, 7, 16, 31, 40)
    drawn = g.normal([outs, depth], g.magnitude() / math.sqrt(depth))
    is_matmul = g.is_onnx and x.rank > 2
    weights, bias = parameters(g, x, np.ascontiguousarray(drawn.T) if is_matmul else drawn, outs, 0)
    if is_matmul:
        return pointwise.apply(g, "Add", matmul(g, x, weights), bias)
    real = pointwise.arithmetic(
        "Add", b.summed(lambda p, q: p @ q.T, x.real, weights.real), bias.real
    )
    real, options = pointwise.activated(g, real)
    options |= {"transB": 1} if g.is_onnx else {"keep_num_dims": True}
    return g.node(real, ("Gemm", "FULLY_CONNECTED"), x, weights, bias, **options)


def matmul(g, x, y=None):
    if x.rank < 2 or (g.is_quantised and g.kind == "uint8"):
        return None
    if not y:
        shape = [
            *(1 if g.chance(0.3) else n for n in x.shape[g.between(0, x.rank - 2) : -2]),
            x.shape[-1],
            g.extent(),
        ]
        y = g.input(shape) if g.chance(0.6) else g.const(g.normal(shape))
    return g.node(b.summed(np.matmul, x.real, y.real), ("MatMul", "BATCH_MATMUL"), x, y)


def attention(g, x):
    if x.rank not in (3, 4) or x.shape[-1] > 200:
        return None
    tokens = g.extent()
    key, value = (
        g.input([*x.shape[:-2], tokens, depth])
        for depth in (x.shape[-1], g.pick(x.shape[-1], g.extent()))
    )
    key = movement.transpose(g, key, [*range(x.rank - 2), x.rank - 1, x.rank - 2])
    scores = pointwise.apply(g, "Mul", matmul(g, x, key), 0.25)
    if g.chance(0.5):
        hidden = g.rng.random([g.pick(1, x.shape[-2]), tokens]) < 0.3
        scores = pointwise.apply(g, "Add", scores, np.where(hidden, g.pick(-np.inf, -1e4), 0))
    return matmul(g, pointwise.softmax(g, scores, -1), value)


def quantised_layer(g, x):
    step = g.pick(
        conv,
        conv,
        dense,
        pool,
        pool,
        pointwise.unary,
        pointwise.softmax,
        movement.transpose,
        pointwise.written_gate,
    )
    y = step(g, pointwise.fake_quantise(g, x))
    return y and pointwise.fake_quantise(g, y)
