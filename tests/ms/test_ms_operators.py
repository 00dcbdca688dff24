"""MindSpore Lite's plainer operators, one node each, against NumPy."""

import numpy as np
import pytest
from harness import expect
from harness.ms import TYPES, MsModel, longs

X = np.random.default_rng(0).uniform(-2, 2, [2, 4, 6, 4]).astype(np.float32)
ROW = X[0, 0, 0]
long, real, byte = np.int64, np.float32, np.int8


def ints(*values):
    return np.array(values, np.int32)


def pairs(*rows):
    return {0: [{0: longs(*row)} for row in rows]}


SQUARES = np.concatenate([X[:, i::2, j::2] for i in range(2) for j in range(2)])
DEEP = X.reshape(2, 2, 2, 3, 2, 4).transpose(0, 1, 3, 2, 4, 5).reshape(2, 2, 3, 16)
PADS = [[0, 0], [1, 2], [2, 0], [0, 1]]
ORDER = np.argsort(-X, 3).astype(np.int32)

# The primitive's tag, its inputs (of which the first is fed), its options, and its results.
CASES = {
    "Concat": (31, [X, -X], {0: long(2)}, np.concatenate([X, -X], 2)),
    "Stack": (150, [X, -X], {0: long(1)}, np.stack([X, -X], 1)),
    "Split": (145, [X], {1: longs(1, 5), 2: long(2)}, *np.split(X, [1], 2)),
    "Split evenly": (145, [X], {1: longs(0, 0), 2: long(1)}, *np.split(X, 2, 1)),
    "Unstack": (166, [X], {}, *X),
    "Slice": (135, [X, ints(1, 2), ints(2, -1)], {0: longs(1, 2)}, X[:, 1:3, 2:]),
    "StridedSlice": (151, [X, ints(1, 3), ints(2, 0), ints(1, -2)], {4: long(1)}, X[1, 3:0:-2]),
    "StridedSlice by axes": (151, [X, ints(1), ints(6), ints(2), ints(2)], {}, X[:, :, 1::2]),
    "Crop": (39, [X, X[:, :, :3, :2].copy()], {0: long(2), 1: longs(2, 1)}, X[:, :, 2:5, 1:3]),
    "Pad": (107, [X], {0: pairs(*PADS), 2: real(7)}, np.pad(X, PADS, constant_values=7)),
    "Pad by reflection": (107, [X, ints(*PADS)], {1: byte(1)}, np.pad(X, PADS, "reflect")),
    "Gather": (69, [X, ints(5, -2), ints(2)], {}, X[:, :, [5, -2]]),
    "GatherNd": (70, [X, ints([1, 3], [0, 2])], {}, X[[1, 0], [3, 2]]),
    "BroadcastTo": (27, [X[:1].copy()], {0: longs(3, -1, 6, 4)}, X[:1].repeat(3, 0)),
    "Tile": (160, [X, ints(1, 2, 1, 3)], {}, np.tile(X, [1, 2, 1, 3])),
    "Tile one axis": (160, [X, ints(2)], {0: longs(2)}, np.tile(X, [1, 1, 2, 1])),
    "Fill": (66, [ROW[:1], ints(2, 3)], {}, np.full([2, 3], ROW[0])),
    "ConstantOfShape": (
        38,
        [ints(2, 3)],
        {0: long(TYPES["int32"]), 1: real([5])},
        ints([5] * 3, [5] * 3),
    ),
    "OnesLike": (106, [X], {}, np.ones_like(X)),
    "ZerosLike": (169, [X], {}, np.zeros_like(X)),
    "OneHot": (
        105,
        [ints(2, 0), ints(3), real([4, 9])],
        {0: long(-1)},
        real([[4, 4, 9], [9, 4, 4]]),
    ),
    "Where": (168, [X > 0, X, -X], {}, np.abs(X)),
    "Where true": (168, [X > 0], {}, np.int32(np.argwhere(X > 0))),
    "NonZero": (173, [X > 0], {}, np.int32(np.nonzero(X > 0))),
    "Shape": (130, [X], {}, ints(*X.shape)),
    "Size": (175, [X], {}, ints(X.size)),
    "ReverseV2": (122, [X], {0: longs(1, 3)}, X[:, ::-1, :, ::-1]),
    "ReverseSequence": (121, [X, ints(4, 1)], {0: long(1)}, np.stack([X[0, ::-1], X[1]])),
    "ScatterNd": (128, [ints([1], [1]), X, ints(*X.shape)], {}, np.stack([0 * X[0], X.sum(0)])),
    "SpaceToDepth": (142, [X], {0: long(2)}, DEEP),
    "DepthToSpace": (45, [DEEP], {0: long(2)}, X),
    "SpaceToBatchND": (141, [X], {0: longs(2, 2), 1: pairs([0, 0], [0, 0])}, SQUARES),
    "BatchToSpaceND": (22, [SQUARES, ints(2, 2), ints([0, 1], [2, 0])], {}, X[:, :3, 2:]),
    "Elu": (51, [X], {0: real(0.5)}, np.where(X < 0, np.expm1(X) / 2, X)),
    "Clip": (30, [X], {0: real(1), 1: real(-0.5)}, X.clip(-0.5, 1)),
    "Clip by inputs": (30, [X, real([-0.5]), real([1])], {}, X.clip(-0.5, 1)),
    "AddN": (8, [X, X, ROW], {}, X + X + ROW),
    "PReLU": (112, [X, ROW.reshape(4, 1, 1)], {}, np.where(X < 0, X * ROW, X)),
    "Exp": (55, [X], {0: real(2), 1: real(0.5), 2: real(1)}, 2 ** (X / 2 + 1)),
    "Pow": (110, [X, real([3])], {0: real(2), 1: real(1)}, (2 * X + 1) ** 3),
    "Reciprocal": (116, [X], {}, 1 / X),
    "Log1p": (212, [np.abs(X)], {}, np.log1p(np.abs(X))),
    "Cast": (28, [X, ints(TYPES["int32"])], {}, np.int32(X)),
    "LogSoftmax": (189, [X], {0: long(1)}, X - np.log(np.exp(X).sum(1, keepdims=True))),
    "CumSum": (192, [X, ints(2)], {1: np.bool_(True)}, X[:, :, ::-1].cumsum(2)[:, :, ::-1]),
    "TopK": (161, [X, ints(2)], {1: long(-1)}, -np.sort(-X, 3)[..., :2], ORDER[..., :2]),
    "ArgMax with values": (11, [X], {0: long(3), 3: np.bool_(True)}, ORDER[..., 0], X.max(3)),
}


@pytest.mark.parametrize("name", CASES)
def test_operator(name):
    tag, (first, *rest), options, *results = CASES[name]
    m = MsModel()
    m.op(tag, [m.feed(first), *rest], options, [m.tensor(result.dtype) for result in results])
    expect(m, None, results)
