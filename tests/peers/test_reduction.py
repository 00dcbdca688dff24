"""Operators that work along axes: reductions, softmax, ranking and norms."""

import numpy as np
import pytest
from harness import Model, check, expect, random, refused, single

AXES = [[0], [1, 2], [-1], [0, 2], [3, 1, 1], [0, 1, 2, 3], []]


@pytest.mark.parametrize(
    ("op", "kind"),
    [
        (op, kind)
        for op in ("SUM", "MEAN", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")
        for kind in ("float32", "int32", "int64", "int8", "uint8", "int16")
        if (op, kind) != ("REDUCE_PROD", "uint8")
    ]
    + [("REDUCE_ANY", "bool"), ("REDUCE_ALL", "bool")],
)
def test_reduce(op, kind):
    m, product = Model(), op == "REDUCE_PROD"
    details = {
        "int8": {"scale": 0.011, "zero": -7},
        "uint8": {"scale": 0.011, "zero": 120},
        "int16": {"scale": 4e-5},
    }.get(kind, {})
    x = m.input(kind, [2, 2, 1, 3] if product else [2, 5, 3, 37], **details)
    if details and op in ("SUM", "MEAN", "REDUCE_PROD"):
        details["scale"] *= 7.3 if op == "SUM" else 0.7
    for i, axes in enumerate(AXES):
        m.output(m.op(op, [x, axes], m.tensor(kind, **details), keep_dims=i % 2))
    check(m)


def test_reduce_over_axes_given_at_run_time():
    check(single("SUM", [random("float32", [3, 4, 5]), np.array([2, 0], np.int32)]))


def test_reduce_of_nothing():
    empty = np.zeros([2, 0], np.float32)
    expect(single("SUM", [empty, [1]]), None, [np.zeros(2, np.float32)])
    expect(single("REDUCE_PROD", [empty, [1]]), None, [np.ones(2, np.float32)])


@pytest.mark.parametrize("kind", ["float32", "int32", "int64"])
def test_cumsum(kind):
    m = Model()
    x = m.input(kind, [3, 4, 5])
    for i, axis in enumerate([0, 1, -1, 1]):
        m.output(m.op("CUMSUM", [x, axis], exclusive=i % 2, reverse=i // 2))
    check(m)


def test_float_softmax():
    m = Model()
    for shape in ([1], [3, 7], [2, 2, 16], [5, 131]):
        x = m.feed(random("float32", shape, -60, 60))
        m.output([m.op("SOFTMAX", [x], beta=beta) for beta in (1, 0.05)], m.op("LOG_SOFTMAX", [x]))
    check(m)


@pytest.mark.parametrize(
    ("op", "kind", "output"),
    [
        ("SOFTMAX", "int8", {"kind": "int8", "scale": 2**-8, "zero": -128}),
        ("SOFTMAX", "uint8", {"kind": "uint8", "scale": 2**-8}),
        ("SOFTMAX", "int8", {"kind": "int16", "scale": 2**-16, "zero": -32768}),
        ("SOFTMAX", "int16", {"kind": "int16", "scale": 2**-15}),
        ("LOG_SOFTMAX", "int8", {"kind": "int8", "scale": 2**-4, "zero": 127}),
        ("LOG_SOFTMAX", "uint8", {"kind": "uint8", "scale": 2**-4, "zero": 255}),
    ],
)
def test_quantised_softmax(op, kind, output):
    m, options = Model(), {"beta": 0.9} if op == "SOFTMAX" else {}
    for span in (0.5, 4, 17, 90, 700):
        for shape in ([200, 2], [60, 10], [9, 301], [3, 521]):
            x = m.input(kind, shape, scale=span / 2 ** np.iinfo(kind).bits)
            m.output(m.op(op, [x], m.tensor(**output), **options))
    check(m)


@pytest.mark.parametrize("kind", ["float32", "int8", "uint8", "int32"])
def test_ranking(kind):
    m = Model()
    ties = random("int8", [3, 9, 70], 0, 30).astype(kind)
    for x in (m.feed(ties), m.input(kind, [4, 35, 21])):
        for op in ("ARG_MAX", "ARG_MIN"):
            for axis, index in ((0, "int32"), (1, "int64"), (-1, "int32")):
                m.output(m.op(op, [x, [axis]], index, output_type=index))
        for k in (1, 6, 21):
            m.output(m.op("TOPK_V2", [x, k], [kind, "int32"]))
    check(m)


def test_long_rankings():
    m = Model()
    ties = random("int8", [2, 900], -20, 20).astype("float32")
    ties[:, ::7] *= -1  # Some zeros become negative.
    for x in (m.feed(ties), m.input("float32", [3, 1000])):
        for k in (2, 100, 256, 257):
            m.output(m.op("TOPK_V2", [x, k], ["float32", "int32"]))
    check(m)


def test_nan_ranks_last():
    x = np.array([[np.nan, 1, 3, np.nan, -np.inf], [np.nan] * 5], np.float32)
    expect(single("ARG_MAX", [x, 1], ["int32"]), None, [np.array([2, 0], np.int32)])
    expect(single("ARG_MIN", [x, 1], ["int32"]), None, [np.array([4, 0], np.int32)])


@pytest.mark.parametrize(("kind", "zero"), [("float32", None), ("int8", 0), ("uint8", 128)])
def test_l2_normalization(kind, zero):
    m = Model()
    for shape in ([300, 1], [200, 3], [2, 3, 4, 90], [3, 777]):
        x = m.input(kind, shape, **({} if zero is None else {"scale": 0.1, "zero": zero + 3}))
        out = m.tensor(kind, **({} if zero is None else {"scale": 1 / 128, "zero": zero}))
        m.output(m.op("L2_NORMALIZATION", [x], out))
    check(m)


def test_local_response_normalization():
    m = Model()
    x = m.input("float32", [1, 2, 3, 9])
    for radius in (0, 2, 20):
        m.output(
            m.op("LOCAL_RESPONSE_NORMALIZATION", [x], radius=radius, bias=2, alpha=0.3, beta=0.7)
        )
    # LiteRT's reference kernel drops the last element of each window; TensorFlow's do not.
    check(m, kernels="optimised")


def test_refusals():
    x = random("float32", [2, 3])
    refused(single("MEAN", [x, [2]]), None, "axis 2")
    refused(single("CUMSUM", [x, np.array(-3, np.int32)]), None, "axis -3")
    refused(single("ARG_MAX", [x[:, :0], 1], ["int32"]), None, "empty")
    refused(single("TOPK_V2", [x, 4], ["float32", "int32"]), None, "k is 4")
    refused(single("SOFTMAX", [np.array(1, np.float32)]), None, "rank 0")
