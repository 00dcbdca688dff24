"""The reshape family and padding, against NumPy and LiteRT."""

import numpy as np
import pytest
from harness import Const, Input, Model, check, expect, random, refused, single

TYPES = "float16 bfloat16 float32 float64 complex64 bool int8 uint8 int16 uint16 int32 uint32 int64"
PADDED = [("float32", {}), ("int32", {}), ("int64", {}), ("int16", {"scale": 0.5})]
PADDED += [("int8", {"scale": 0.5, "zero": -7}), ("uint8", {"scale": 0.5, "zero": 99})]


@pytest.mark.parametrize("kind", [*TYPES.split(), "uint64"])
def test_reshapes(kind):
    m, values = Model(), random(kind, [1, 3, 1, 4])
    x = m.feed(values)
    m.output(
        m.op("RESHAPE", [x, [2, -1]]),
        m.op("RESHAPE", [x], new_shape=[4, 3]),
        m.op("RESHAPE", [x, m.feed(np.int32([-1, 2, 2]))]),
        m.op("SQUEEZE", [x]),
        m.op("SQUEEZE", [x], squeeze_dims=[-2]),
        m.op("EXPAND_DIMS", [x, -1]),
        m.op("EXPAND_DIMS", [x, m.feed(np.int32([1]))]),
    )
    shapes = [(2, 6), (4, 3), (3, 2, 2), (3, 4), (1, 3, 4), (1, 3, 1, 4, 1), (1, 1, 3, 1, 4)]
    expect(m, None, [values.reshape(shape) for shape in shapes], relative=0)


def test_scalars_and_empty_tensors():
    check(single("RESHAPE", [random("float32", [1, 1]), []]))
    check(single("RESHAPE", [random("float32", [0, 4]), [-1, 2]]))
    check(single("EXPAND_DIMS", [random("int32", []), 0]))
    expect(single("PAD", [random("float32", [0]), [[1, 2]]]), None, [np.zeros(3, np.float32)])


@pytest.mark.parametrize(("kind", "quant"), PADDED)
@pytest.mark.parametrize("rank", [1, 4, 5])
def test_pads(kind, quant, rank):
    x = Input(random(kind, [3, 4, 3, 5, 3][:rank]), **quant)
    amounts = random("int32", [rank, 2], 0, 2)
    check(single("PAD", [x, amounts]))
    check(single("PADV2", [x, Const(amounts.astype(np.int64)), Const(random(kind, [1]), **quant)]))
    for mode in ("REFLECT", "SYMMETRIC"):
        check(single("MIRROR_PAD", [x, Const(amounts)], mode=mode))


@pytest.mark.parametrize(
    ("op", "more", "options"),
    [
        ("RESHAPE", [[4, 2]], {}),
        ("RESHAPE", [[-1, -1]], {}),
        ("SQUEEZE", [], {"squeeze_dims": [0]}),
        ("EXPAND_DIMS", [3], {}),
        ("PAD", [[[1, 1]]], {}),
        ("PAD", [[[-3, 0], [0, 0]]], {}),
        ("MIRROR_PAD", [[[2, 0], [0, 0]]], {"mode": "REFLECT"}),
    ],
)
def test_refusals(op, more, options):
    refused(single(op, [random("float32", [2, 3]), *more], **options), None, op)
