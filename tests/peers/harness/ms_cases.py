"""One node of each MindSpore Lite operator, with the results that its CPU kernels (nnacl) give,
restated in NumPy."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .ms import TAGS, TYPES, MsModel, longs

RNG = np.random.default_rng(0)
long, real, byte, YES = np.int64, np.float32, np.int8, np.bool_(True)
NHWC, SAME, VALID, RELU = np.int32(1), byte(1), byte(2), byte(1)
ONES = longs(1, 1)


def floats(*shape):
    return RNG.uniform(-2, 2, shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int32)


def pairs(*rows):
    return {0: [{0: longs(*row)} for row in rows]}


def windows(x, size, stride, pads, fill):
    """[batch, rows, columns, channels, height, width]; the pads are top, bottom, left, right."""
    padded = np.pad(x, [(0, 0), pads[:2], pads[2:], (0, 0)], constant_values=fill)
    return sliding_window_view(padded, size, (1, 2))[:, :: stride[0], :: stride[1]]


def convolved(x, w, stride, pads):
    return np.einsum("nyxchw,ohwc->nyxo", windows(x, w.shape[1:3], stride, pads, 0), w)


def spread(x, w, stride):
    """A transposed convolution, before anything is cropped."""
    rows, columns = ((x.shape[i] - 1) * stride + 1 for i in (1, 2))
    out = np.zeros([len(x), rows + w.shape[1] - 1, columns + w.shape[2] - 1, w.shape[3]])
    for i, j in np.ndindex(w.shape[1:3]):
        out[:, i : i + rows : stride, j : j + columns : stride] += x @ w[:, i, j]
    return out


def normalised(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 0.01)


def logistic(x):
    return 1 / (1 + np.exp(-x))


def in_steps(x, axes, symmetric=False):
    """What DynamicQuant's bytes stand for."""
    low, high = x.min(axes, keepdims=True), x.max(axes, keepdims=True)
    step = np.maximum(-low, high) / 127 if symmetric else (high - low) / 255
    zero = 0 if symmetric else np.round(-128 - low / step)
    return (np.clip(np.round(x / step + zero), -128, 127) - zero) * step


def lstm_step():
    x, w, r, bias = floats(1, 2, 3), floats(1, 20, 3), floats(1, 20, 5), floats(1, 40)
    state, memory = floats(1, 2, 5), floats(1, 2, 5)
    i, o, f, c = np.split(x @ w[0].T + state @ r[0].T + bias[0, :20] + bias[0, 20:], 4, -1)
    kept = logistic(f) * memory + logistic(i) * np.tanh(c)
    shown = logistic(o) * np.tanh(kept)
    options = {1: YES, 2: long(3), 3: long(5), 4: long(1), 5: long(1)}
    return [x, w, r, bias, state, memory], options, shown[:, None], shown, kept


def gru(directions, length=None):
    """With a length, later results are zero, but every step is taken."""
    x, states = floats(4, 2, 3), floats(directions, 2, 5)
    w, r, bias = floats(directions, 15, 3), floats(directions, 15, 5), floats(directions, 30)
    steps, last = np.zeros([4, directions, 2, 5]), states.astype(np.float64)
    for d in range(directions):
        for t in range(4)[:: 1 - 2 * d]:
            sums = x[t] @ w[d].T + bias[d, :15] + bias[d, 15:]
            update, reset = np.split(logistic(sums[:, :10] + last[d] @ r[d, :10].T), 2, -1)
            candidate = np.tanh(sums[:, 10:] + (reset * last[d]) @ r[d, 10:].T)
            steps[t, d] = last[d] = update * last[d] + (1 - update) * candidate
    steps[length or 4 :] = 0
    lengths = [ints(length, length)] if length else []
    return [x, w, r, bias, states, *lengths], {0: np.bool_(directions == 2)}, steps, last


def detection():
    """Of three anchors the second overlaps the first, and the third is moved and stretched."""
    anchors = real([[0.5, 0.5, 1, 1], [0.5, 0.55, 1, 1], [5, 5, 1, 2]])
    boxes = real([[[0, 0, 0, 0], [0, 0, 0, 0], [1, 2, 2, 4]]])
    scores = real([[[0, 0.9, 0.1], [0, 0.8, 0.2], [0, 0.3, 0.6]]])
    options = {2: real([2, 8, 4, 10]), 3: real(0.5), 4: real(0.05)}  # Scales for h, w, x and y.
    options |= {5: long(2), 6: long(2), 7: long(1), 8: long(2)}
    centre, size = np.array([5 + 1 / 10, 5 + 2 / 4 * 2]), np.exp([2 / 2, 4 / 8]) * [1, 2]
    corners = real([[[0, 0, 1, 1], [*(centre - size / 2), *(centre + size / 2)]]])
    return [boxes, scores, anchors], options, corners, real([[0, 1]]), real([[0.9, 0.6]]), real([2])


X, Y, CUBE = floats(2, 4, 6, 4), floats(2, 4, 6, 4), floats(1, 4, 4, 4)
ROW, GAIN, OFFSET, MATRIX = X[0, 0, 0], floats(4), floats(4), floats(5, 4)
FILTER, POSITIVE, SIZES = floats(4, 3, 2, 4), np.abs(X) + 0.1, np.abs(GAIN) + 0.5
SQUARES = np.concatenate([X[:, i::2, j::2] for i in range(2) for j in range(2)])
DEEP = X.reshape(2, 2, 2, 3, 2, 4).transpose(0, 1, 3, 2, 4, 5).reshape(2, 2, 3, 16)
BY_CHANNEL = X.reshape(2, 2, 2, 3, 2, 4).transpose(0, 1, 3, 5, 2, 4).reshape(2, 2, 3, 16)
PADS = [[0, 0], [1, 2], [2, 0], [0, 1]]
ORDER = np.argsort(-X, 3).astype(np.int32)
BEST = np.sort(np.argsort(-X, 2)[:, :, :3], 2).astype(np.int32)
WHOLE, DIVISORS = ints(7, -7, 7, -7, 6), ints(2, 2, -2, -2, -3)
TIES = real([0.5, -2.5, 0.49999997])
NEAR = sliding_window_view(np.pad(X * X, [(0, 0)] * 3 + [(1, 1)]), 3, 3).sum(-1)
BLOCKS = {0: longs(2, 2), 1: pairs([0, 0], [0, 0])}
POOL = {0: longs(3, 2), 1: longs(2, 2), 2: longs(1, 0, 0, 1), 5: NHWC}
CONV = {0: NHWC, 1: longs(3, 2), 2: longs(2, 1), 3: ONES, 7: long(1), 8: long(4), 9: long(4)}
DECONV = {0: NHWC, 1: longs(3, 2), 2: longs(2, 2), 3: ONES, 8: long(1), 9: long(4), 10: long(4)}

UNARY = {
    "Abs": np.abs,
    "Ceil": np.ceil,
    "Cos": np.cos,
    "Depend": np.copy,
    "Dropout": np.copy,
    "Erf": np.vectorize(math.erf),
    "Floor": np.floor,
    "Neg": np.negative,
    "OnesLike": np.ones_like,
    "Reciprocal": np.reciprocal,
    "Sin": np.sin,
    "Square": np.square,
    "ZerosLike": np.zeros_like,
}
OF_POSITIVES = {"Log": np.log, "Rsqrt": lambda x: x**-0.5, "Sqrt": np.sqrt}
BINARY = {
    "AddFusion": np.add,
    "BiasAdd": np.add,
    "DivFusion": np.divide,
    "Equal": np.equal,
    "FloorDiv": lambda a, b: np.floor(a / b),
    "FloorMod": np.mod,
    "Greater": np.greater,
    "GreaterEqual": np.greater_equal,
    "Less": np.less,
    "LessEqual": np.less_equal,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "MulFusion": np.multiply,
    "NotEqual": np.not_equal,
    "RealDiv": np.divide,
    "SquaredDifference": lambda a, b: (a - b) ** 2,
    "SubFusion": np.subtract,
}
REDUCTIONS = [
    X.mean((1, 3)),
    X.max((1, 3)),
    X.min((1, 3)),
    X.prod((1, 3)),
    X.sum((1, 3)),
    (X * X).sum((1, 3)),
    np.abs(X).sum((1, 3)),
]

# By the primitive's name and a remark: its inputs (of which the first is fed), its options by slot,
# and its results.
CASES = {
    **{name: ([X], {}, f(X)) for name, f in UNARY.items()},
    **{name: ([POSITIVE], {}, f(POSITIVE)) for name, f in OF_POSITIVES.items()},
    **{name: ([X, ROW], {}, f(X, ROW)) for name, f in BINARY.items()},
    "Activation": ([X], {0: byte(3)}, X.clip(0, 6)),
    "Activation with no low limit": (
        [X],
        {0: byte(16), 2: np.finfo(real).tiny, 3: real(1)},
        X.clip(None, 1),
    ),
    "Activation softplus": ([real([-30, -20])], {0: byte(9)}, np.exp([-30, -20])),
    "Activation gelu": ([X], {0: byte(19)}, X * (1 + UNARY["Erf"](X / 2**0.5)) / 2),
    "AddN": ([X, Y, X], {}, X + Y + X),
    "Cast": ([X, ints(TYPES["int32"])], {}, np.int32(X)),
    "Clip": ([X], {0: real(1), 1: real(-0.5)}, X.clip(-0.5, 1)),
    "Clip by inputs": ([X, real([-0.5]), real([1])], {}, X.clip(-0.5, 1)),
    "Clip by one input": ([X, real([-0.5])], {0: real(1)}, X.clip(-0.5, 1)),
    "Eltwise": ([X, Y], {0: byte(0)}, X * Y),
    "Elu": ([X], {0: real(0.5)}, np.where(X < 0, np.expm1(X) / 2, X)),
    "ExpFusion": ([X], {0: real(2), 1: real(0.5)}, 2 ** (X / 2)),
    "ExpFusion shifted": ([X], {0: real(2), 1: real(0.5), 2: real(1)}, 2 ** (X / 2 + 1)),
    "FloorDiv of integers": ([WHOLE, DIVISORS], {}, ints(3, -3, -3, 3, -2)),
    "FloorMod of integers": ([WHOLE, DIVISORS], {}, WHOLE % DIVISORS),
    "LeakyRelu": ([X], {0: real(0.25)}, np.where(X < 0, X / 4, X)),
    "Log1p": ([POSITIVE * 1e-9], {}, np.log1p(POSITIVE * 1e-9)),
    "LogicalAnd": ([X > 0, Y > 0], {}, (X > 0) & (Y > 0)),
    "LogicalNot": ([X > 0], {}, X <= 0),
    "LogicalOr": ([X > 0, Y > 0], {}, (X > 0) | (Y > 0)),
    "PReLUFusion": ([X, ROW.reshape(4, 1, 1)], {}, np.where(X < 0, X * ROW, X)),
    "PReLUFusion shared": ([X, ROW[:1]], {0: YES}, np.where(X < 0, X * ROW[0], X)),
    "PowFusion": ([X, real([3])], {0: real(2), 1: real(1)}, (2 * X + 1) ** 3),
    "QuantDTypeCast": ([X], {0: long(43), 1: long(43)}, X),
    "Round": ([TIES], {}, real([1, -3, 0])),
    "Round large": ([real([2**23 + 1, -np.inf])], {}, real([2**23 + 1, -np.inf])),
    "ScaleFusion": ([X, GAIN, OFFSET], {0: long(3)}, X * GAIN + OFFSET),
    "Select": ([X > 0, X, Y], {}, np.where(X > 0, X, Y)),
    "DynamicQuant": ([POSITIVE + 3], {1: long(32)}, in_steps(POSITIVE + 3, None)),
    "DynamicQuant symmetric": ([X], {0: YES}, in_steps(X, None, symmetric=True)),
    "DynamicQuant by channel": ([X], {2: YES, 3: long(2)}, in_steps(X, (0, 1, 3))),
    "DynamicQuant by axes": ([X], {5: ints(0, -2)}, in_steps(X, (1, 3))),
    # Along axes.
    **{f"ReduceFusion {i}": ([X, ints(1, -1)], {1: byte(i)}, y) for i, y in enumerate(REDUCTIONS)},
    "ReduceFusion all": ([X > -1.5, ints(3)], {1: byte(7)}, (X > -1.5).all(3)),
    "ReduceFusion length": ([X, ints(3)], {1: byte(8)}, np.sqrt((X * X).sum(3))),
    "ReduceFusion to the end": (
        [X, ints(3)],
        {0: YES, 1: byte(4), 2: YES, 3: real(2)},
        2 * X.sum(3),
    ),
    "Softmax": ([X], {0: longs(1)}, np.exp(X) / np.exp(X).sum(1, keepdims=True)),
    "LogSoftmax": ([X], {0: long(-1)}, X - np.log(np.exp(X).sum(-1, keepdims=True))),
    "CumSum": ([X, ints(2)], {1: YES}, X[:, :, ::-1].cumsum(2)[:, :, ::-1]),
    "CumSum exclusive": ([X, ints(1)], {0: YES}, X.cumsum(1) - X),
    "TopKFusion": ([X, ints(2)], {0: YES, 1: long(-1)}, -np.sort(-X, 3)[..., :2], ORDER[..., :2]),
    "TopKFusion unsorted": (
        [X, ints(3)],
        {0: np.bool_(False), 1: long(2)},
        np.take_along_axis(X, BEST, 2),
        BEST,
    ),
    "ArgMaxFusion": ([X], {0: long(3), 1: long(2), 2: YES}, ORDER[..., :2]),
    "ArgMaxFusion of ties": ([real([1, 3, 3, 0])[None]], {0: long(1)}, ints(1)),
    "ArgMaxFusion with values": ([X], {0: long(3), 3: YES}, ORDER[..., 0], X.max(3)),
    "ArgMinFusion": ([X], {0: long(1), 1: long(1)}, np.int32(X.argmin(1))),
    "ArgMinFusion of values": ([X], {0: long(1), 1: long(1), 3: YES}, X.min(1)),
    # Layers.
    "AvgPoolFusion": (
        [X],
        POOL,
        np.nanmean(windows(X, (3, 2), (2, 2), (1, 0, 0, 1), np.nan), (4, 5)),
    ),
    "AvgPoolFusion global": ([X], {1: ONES, 6: YES}, X.mean((1, 2), keepdims=True)),
    "MaxPoolFusion valid": (
        [X],
        POOL | {3: VALID},
        windows(X, (3, 2), (2, 2), (1, 0, 0, 1), -9).max((4, 5)),
    ),
    "MaxPoolFusion same": (
        [X],
        POOL | {3: SAME, 7: RELU},
        windows(X, (3, 2), (2, 2), (0, 1, 0, 0), 0).max((4, 5)).clip(0),
    ),
    "MaxPoolFusion rounded up": (
        [X],
        {0: longs(3, 3), 1: longs(2, 2), 4: byte(1)},
        windows(X, (3, 3), (2, 2), (0, 1, 0, 1), -9).max((4, 5)),
    ),
    "MaxPoolFusion rounded up past the end": (
        [X],
        {0: ONES, 1: longs(2, 2), 4: byte(1), 7: RELU},
        windows(X, (1, 1), (2, 2), (0, 1, 0, 1), 0).max((4, 5)).clip(0),
    ),
    "Conv2DFusion": (
        [X, FILTER, GAIN],
        CONV | {5: longs(1, 2, 0, 1), 10: RELU},
        (convolved(X, FILTER, (2, 1), (1, 2, 0, 1)) + GAIN).clip(0),
    ),
    "Conv2DFusion same": (
        [X, FILTER],
        CONV | {4: SAME},
        convolved(X, FILTER, (2, 1), (0, 1, 0, 1)),
    ),
    "Conv2DFusion valid": (
        [X, FILTER],
        CONV | {4: VALID, 5: longs(1, 0, 1, 0)},
        convolved(X, FILTER, (2, 1), (1, 0, 1, 0)),
    ),
    "Conv2dTransposeFusion": (
        [X, FILTER, GAIN],
        DECONV | {6: longs(1, 1, 0, 1)},
        spread(X, FILTER, 2)[:, 1:-1, :-1] + GAIN,
    ),
    "FullConnection": (
        [X, MATRIX, MATRIX[:, 0]],
        {0: YES},
        X.reshape(-1, 4) @ MATRIX.T + MATRIX[:, 0],
    ),
    "FullConnection by axis": ([X, MATRIX], {1: YES, 2: long(3), 3: RELU}, (X @ MATRIX.T).clip(0)),
    "MatMulFusion": ([X, MATRIX], {1: YES}, X @ MATRIX.T),
    "MatMulFusion of the transpose": ([X, Y], {0: YES}, X.swapaxes(2, 3) @ Y),
    "BatchNorm": ([X, OFFSET, SIZES], {0: real(0.01)}, (X - OFFSET) / np.sqrt(SIZES + 0.01)),
    "FusedBatchNorm": (
        [X, GAIN, OFFSET, ROW, SIZES],
        {0: real(0.01)},
        (X - ROW) / np.sqrt(SIZES + 0.01) * GAIN + OFFSET,
    ),
    "InstanceNorm": (
        [CUBE, GAIN, OFFSET],
        {0: real(0.01)},
        normalised(CUBE, (2, 3)) * GAIN[:, None, None] + OFFSET[:, None, None],
    ),
    "LayerNormFusion": (
        [X, GAIN, OFFSET],
        {0: long(2), 1: real(0.01), 2: YES, 3: long(3)},
        normalised(X, (2, 3)) * GAIN + OFFSET,
    ),
    "L2NormalizeFusion": ([X], {0: longs(3)}, X / np.sqrt((X * X).sum(3, keepdims=True))),
    "L2NormalizeFusion of little": ([X * 1e-5], {0: longs(3)}, X * 1e-5 / 1e-3),
    "LRN": (
        [X],
        {0: long(1), 1: real(2), 2: real(0.5), 3: real(0.75)},
        X * (2 + NEAR / 2) ** -0.75,
    ),
    "LSTM": lstm_step(),
    "GRU": gru(1),
    "GRU both ways": gru(2, 3),
    # A list is its items, stacked.
    "TensorListFromTensor": ([X, ints(*X.shape[1:])], {0: np.int64(43)}, X),
    "TensorListGetItem": ([X[0], ints(1), ints(-1, X.shape[3])], {0: np.int64(43)}, X[0, 1]),
    "TensorListReserve": ([ints(-1), ints(3)], {0: np.int64(43)}, np.zeros(3, bool)),
    "TensorListSetItem": ([X[0, :2], ints(2), X[0, 2]], {0: np.int64(43)}, X[0, :3]),
    "TensorListStack": ([X, ints(*X.shape[1:])], {0: np.int64(-1)}, X),
    "DetectionPostProcess": detection(),
    "Resize": ([X, ints(8, 12)], {1: byte(1)}, X.repeat(2, 1).repeat(2, 2)),
    # Movement.
    "Concat": ([X, Y], {0: long(2)}, np.concatenate([X, Y], 2)),
    "Stack": ([X, Y], {0: long(1)}, np.stack([X, Y], 1)),
    "Split": ([X], {0: long(2), 1: longs(1, -1), 2: long(2)}, *np.split(X, [1], 2)),
    "Split with an empty part": ([X], {0: long(2), 1: longs(0, 6), 2: long(2)}, X[:, :, :0], X),
    "Split evenly": ([X], {0: long(2), 1: longs(0, 0), 2: long(1)}, *np.split(X, 2, 1)),
    "Split with a rest": ([MATRIX], {0: long(2)}, MATRIX[:3], MATRIX[3:]),
    "Unstack": ([X], {}, *X),
    "SliceFusion": (
        [X, ints(0, 1, 2, 0), ints(-1, 2, -1, 4)],
        {0: longs(0, 1, 2, 3)},
        X[:, 1:3, 2:],
    ),
    "SliceFusion by axes": ([X, ints(1, 2), ints(2, -1)], {0: longs(1, 2)}, X[:, 1:3, 2:]),
    "StridedSlice": ([X, ints(1, 3), ints(2, 0), ints(1, -2)], {4: long(1)}, X[1, 3:0:-2]),
    "StridedSlice by axes": ([X, ints(1), ints(6), ints(2), ints(2)], {}, X[:, :, 1::2]),
    "StridedSlice open": (
        [X, ints(1, 1), ints(1, 3), ints(1, 1)],
        {0: long(2), 1: long(1)},
        X[1:, :3],
    ),
    "StridedSlice ellipsis": ([X, ints(0, 1), ints(0, 3), ints(1, 1)], {2: long(1)}, X[:, 1:3]),
    "Crop": ([X, X[:, :, :3, :2]], {0: long(2), 1: longs(2, 1)}, X[:, :, 2:5, 1:3]),
    "PadFusion": ([X], {0: pairs(*PADS), 2: real(7)}, np.pad(X, PADS, constant_values=7)),
    "PadFusion by inputs": ([X, ints(*PADS), real([7])], {}, np.pad(X, PADS, constant_values=7)),
    "PadFusion by reflection": ([X, ints(*PADS)], {1: byte(1)}, np.pad(X, PADS, "reflect")),
    "PadFusion symmetric": ([X, ints(*PADS)], {1: byte(2)}, np.pad(X, PADS, "symmetric")),
    "Gather": ([X, ints(5, -2), ints(2)], {}, X[:, :, [5, -2]]),
    "GatherNd": ([X, ints([1, 3], [0, 2])], {}, X[[1, 0], [3, 2]]),
    "BroadcastTo": ([X[:1]], {0: longs(3, -1, 6, 4)}, X[:1].repeat(3, 0)),
    "BroadcastTo by an input": ([X[:1], ints(3, -1, 6, 4)], {}, X[:1].repeat(3, 0)),
    "TileFusion": ([X, ints(1, 2, 1, 3)], {}, np.tile(X, [1, 2, 1, 3])),
    "TileFusion along one axis": ([X, ints(2)], {0: longs(2)}, np.tile(X, [1, 1, 2, 1])),
    "TileFusion out of order": ([MATRIX, ints(2, 3)], {0: longs(1, 0)}, np.tile(MATRIX, [3, 2])),
    "Fill": ([ROW[:1], ints(2, 3)], {}, np.full([2, 3], ROW[0])),
    "ConstantOfShape": ([ints(1, 2)], {0: long(TYPES["int32"]), 1: real([5])}, ints([5, 5])),
    "OneHot": ([ints(2, -3), ints(3), real([4, 9])], {0: long(-1)}, real([[4, 4, 9], [9, 4, 4]])),
    "OneHot by two values": (
        [ints(1, -1), ints(2), real([9]), real([4])],
        {0: long(0)},
        real([[4, 4], [9, 4]]),
    ),
    "Range": ([ints(7), ints(0), ints(-3)], {}, ints(7, 4, 1)),
    "Where": ([X > 0, X, Y], {}, np.where(X > 0, X, Y)),
    "Where true": ([X > 0], {}, np.int32(np.argwhere(X > 0))),
    "NonZero": ([X > 0], {}, np.int32(np.nonzero(X > 0))),
    "Rank": ([X], {}, real([4])),
    "Shape": ([X], {}, ints(*X.shape)),
    "Size": ([X], {}, np.array(X.size, np.int32)),
    "ExpandDims": ([X, ints(-2)], {}, X[..., None, :]),
    "Flatten": ([X], {0: long(2)}, X.reshape(8, 24)),
    "FlattenGrad": ([X, ints(8, 24)], {}, X.reshape(8, 24)),
    "Reshape": ([X, ints(0, -1, 2)], {}, X.reshape(2, -1, 2)),
    "Squeeze": ([X[:1, :1]], {0: longs(1)}, X[:1, 0]),
    "Unsqueeze": ([MATRIX], {0: longs(0, -1)}, MATRIX[None, :, :, None]),
    "Transpose": ([X, ints(2, 0, 3, 1)], {}, X.transpose(2, 0, 3, 1)),
    "ReverseV2": ([X], {0: longs(1, 3)}, X[:, ::-1, :, ::-1]),
    "ReverseSequence": ([X, ints(4, 1)], {0: long(1)}, np.stack([X[0, ::-1], X[1]])),
    "ScatterNd": ([ints([1], [1]), X, ints(*X.shape)], {}, np.stack([0 * X[0], X[1]])),
    "ScatterNdUpdate": ([X, ints([1]), Y[:1]], {}, np.stack([X[0], Y[0]])),
    "SpaceToDepth": ([X], {0: long(2), 1: NHWC}, DEEP),
    "DepthToSpace": ([DEEP], {0: long(2)}, X),
    "DepthToSpace by channel": ([BY_CHANNEL], {0: long(2), 2: "CRD"}, X),
    "SpaceToBatch": ([X], BLOCKS, SQUARES),
    "SpaceToBatchND": ([X], BLOCKS, SQUARES),
    "BatchToSpace": ([SQUARES], BLOCKS | {1: pairs([0, 1], [2, 0])}, X[:, :3, 2:]),
    "BatchToSpaceND": ([SQUARES, ints(2, 2), ints([0, 1], [2, 0])], {}, X[:, :3, 2:]),
}


def case_model(name):
    """A model of the case's one node, and the results that it must give."""
    (first, *rest), options, *results = CASES[name]
    results = [x.astype(np.float32) if x.dtype == np.float64 else x for x in results]
    m = MsModel()
    outputs = [m.tensor(result.dtype) for result in results]
    m.op(TAGS[name.split()[0]], [m.feed(first.copy()), *rest], dict(options), outputs)
    return m, results
