"""Operators that work element by element. A model holds many variants of one, to save processes."""

import numpy as np
import pytest
from harness import Input, Model, check, expect, random, refused, rng, single

QUANTISED = ("int8", "uint8", "int16")


def every_value(kind):
    limits = np.iinfo(kind)
    return np.arange(limits.min, limits.max + 1).astype(kind)


def spanning(kind, span):
    """A random quantisation whose values cover about `span`."""
    scale = span * rng.uniform(0.5, 1.5) / 2 ** np.iinfo(kind).bits
    return {"scale": scale, "zero": 0 if kind == "int16" else int(random(kind, []))}


FLOAT_FUNCTIONS = """ABS CEIL COS ELU EXP FLOOR GELU HARD_SWISH LOG LOGISTIC NEG RELU RELU6
RELU_0_TO_1 RELU_N1_TO_1 ROUND RSQRT SIGN SIN SQRT SQUARE TANH"""


@pytest.mark.parametrize("op", FLOAT_FUNCTIONS.split())
def test_float_function(op):
    x = np.concatenate([random("float32", [67], -7, 7), np.arange(-3, 3, 0.5, np.float32)])
    check(single(op, [x]), kernels="optimised" if op in ("CEIL", "ROUND", "ELU") else "reference")


@pytest.mark.parametrize("kind", ["float32", "float64"])  # LiteRT has no others.
def test_the_sign_of_nan_is_nan(kind):
    (peer,) = check(single("SIGN", [np.array([np.nan, -0.0, np.inf, -3], kind)]))
    assert np.isnan(peer[0])


def test_float_functions_with_options():
    m = Model()
    x = m.feed(random("float32", [3, 41], -5, 5))
    m.output(m.op("LEAKY_RELU", [x], alpha=-0.3), m.op("GELU", [x], approximate=True))
    m.output(m.op("FAKE_QUANT", [x], min=-1.3, max=3.1, num_bits=5))
    m.output(m.op("BUCKETIZE", [x], "int32", boundaries=[-2.0, 0.0, 0.0, 1.5]))
    check(m)


@pytest.mark.parametrize(
    ("op", "kind", "options"),
    [
        (op, kind, options)
        for op, kinds, options in [
            ("RELU", QUANTISED, {}),
            ("RELU6", QUANTISED, {}),
            ("RELU_N1_TO_1", QUANTISED[:2], {}),
            ("RELU_0_TO_1", QUANTISED[:2], {}),
            ("HARD_SWISH", QUANTISED[:2], {}),
            ("LEAKY_RELU", QUANTISED, {"alpha": 0.2}),
            ("GELU", QUANTISED, {}),
            ("GELU", QUANTISED, {"approximate": True}),
            ("ELU", ["int8"], {}),
            ("QUANTIZE", QUANTISED, {}),
            *((op, ["int8", "int16"], {}) for op in ("ABS", "EXP", "LOG", "SQRT", "RSQRT")),
        ]
        for kind in kinds
    ],
)
def test_quantised_function(op, kind, options):
    m = Model()
    for span in (1, 3, 8, 14, 30):
        values, details = every_value(kind), spanning(kind, span)
        if op in ("SQRT", "RSQRT"):
            values = values[values >= details["zero"]]
        out = m.tensor(kind, **spanning(kind, span))
        m.output(m.op(op, [m.feed(values, **details)], out, **options))
    check(m, kernels="optimised" if op == "ELU" else "reference")


@pytest.mark.parametrize("kind", QUANTISED)
@pytest.mark.parametrize("op", ["LOGISTIC", "TANH"])
def test_quantised_sigmoid(op, kind):
    m, low = Model(), np.iinfo(kind).min
    output = (
        {"scale": 1 / 256, "zero": low}
        if op == "LOGISTIC"
        else {"scale": 1 / 128, "zero": low + 128}
    )
    inputs = [spanning(kind, span) for span in (1, 6, 12, 40)]
    if kind == "int16":
        output, inputs = {"scale": 2**-15}, [*inputs, {"scale": 2**-12}, {"scale": 2**-11}]
    for details in inputs:
        m.output(m.op(op, [m.feed(every_value(kind), **details)], m.tensor(kind, **output)))
    check(m)


SHAPES = [([2, 3, 37], [2, 3, 37]), ([2, 3, 19], [19]), ([3, 1, 5], [2, 1, 4, 1]), ([], [7])]


@pytest.mark.parametrize(
    ("op", "kind"),
    [
        (op, kind)
        for ops, kinds in [
            ("ADD SUB MUL MAXIMUM MINIMUM FLOOR_MOD", "float32 int32 int64"),
            ("DIV FLOOR_DIV SQUARED_DIFFERENCE", "float32 int32"),
            ("FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM", "int8 int16"),
            ("BITWISE_XOR RIGHT_SHIFT", "int8 uint16 int32 uint32"),
            ("LOGICAL_AND LOGICAL_OR", "bool"),
            ("MUL", "complex64 int16 uint32"),
        ]
        for op in ops.split()
        for kind in kinds.split()
    ],
)
def test_plain_arithmetic(op, kind):
    m = Model()
    for first, second in SHAPES:
        b = random(kind, second, 0, 40) if op == "RIGHT_SHIFT" else random(kind, second)
        b = np.where(b == 0, 1, b).astype(kind) if "DIV" in op or "MOD" in op else b
        m.output(m.op(op, [m.feed(random(kind, first)), m.feed(b)]))
    check(m)


def test_other_arithmetic():
    m = Model()
    a, b, i = m.input("float32", [3, 9]), m.input("float32", [3, 9]), m.input("int32", [9])
    m.output(m.op("ATAN2", [a, b]), m.op("ADD_N", [a, b, a]), m.op("POW", [m.op("ABS", [a]), b]))
    m.output(m.op("PRELU", [a, random("float32", [9])]), m.op("POW", [i, [3]]))
    m.output([m.op(op, [i]) for op in ("NEG", "ABS", "SIGN")])
    m.output([m.op("ADD", [x, x], fused_activation_function="RELU6") for x in (a, i)])
    m.output(m.op("LOGICAL_NOT", [m.input("bool", [5])]))
    check(m)


def test_stablehlo():
    m = Model()
    a, b = m.input("int32", [2, 9]), m.feed(random("int32", [2, 9], 0, 12))
    for op in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM", "AND", "SHIFT_LEFT"):
        m.output(m.op(f"STABLEHLO_{op}", [a, b]))
    check(m, kernels="optimised")


@pytest.mark.parametrize(
    ("op", "kind"),
    [(op, kind) for op in ("ADD", "SUB", "MUL", "PRELU") for kind in QUANTISED]
    + [("SQUARED_DIFFERENCE", "int8")],
)
def test_quantised_arithmetic(op, kind):
    m, other = Model(), "int8" if (op, kind) == ("PRELU", "int16") else kind
    for (first, second), activation in zip(
        [*SHAPES, ([300, 1], [300])], ["NONE", "RELU", "RELU6", "NONE", "NONE"], strict=True
    ):
        first = np.broadcast_shapes(first, second) if op == "PRELU" else first
        inputs = [
            m.feed(random(kind, first), **spanning(kind, 8)),
            m.input(other, second, **spanning(other, 5)),
        ]
        options = {"fused_activation_function": activation} if len(op) == 3 else {}
        m.output(m.op(op, inputs, m.tensor(kind, **spanning(kind, 16)), **options))
    check(m)


@pytest.mark.parametrize("kind", QUANTISED)
def test_quantised_division(kind):
    a, b, out = spanning(kind, 8), spanning(kind, 5), spanning(kind, 16)
    x, y = random(kind, [50000]), random(kind, [50000])
    top, bottom = ((v - float(q["zero"])) * q["scale"] for v, q in ((x, a), (y, b)))
    # LiteRT shifts by more than 31 bits for a quotient under one step, with undefined results.
    usable = (bottom != 0) & (abs(top) >= 2 * out["scale"] * abs(bottom))
    check(single("DIV", [Input(x[usable], **a), Input(y[usable], **b)], [{"kind": kind, **out}]))


def test_int16_with_powers_of_two():
    m = Model()
    a, b = m.input("int16", [500], scale=2**-12), m.input("int16", [500], scale=2**-15)
    for op in ("ADD", "SUB"):
        m.output([m.op(op, [a, b], pot_scale_int16=shifts) for shifts in (False, True)])
    m.output(m.op("MUL", [b, b], m.tensor("uint8", scale=2**-7, zero=128)))
    check(m)


@pytest.mark.parametrize("kind", ["float32", "int32", "int64", "int8", "uint8"])
def test_comparisons(kind):
    m = Model()
    details = [spanning(kind, 4) if kind in QUANTISED else {} for _ in range(2)]
    a, b = random(kind, [40, 1]), random(kind, [50])
    b[:9] = a[:9, 0]
    if kind == "float32":
        a[-1] = np.nan
    a, b = m.feed(a, **details[0]), m.feed(b, **details[1])
    for op in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
        m.output(m.op(op, [a, b], "bool"))
    check(m)


@pytest.mark.parametrize("kind", ["float32", "int8", "int64"])
def test_select(kind):
    m = Model()
    a, b = m.input(kind, [4, 4]), m.input(kind, [4, 4])
    for op in ("SELECT", "SELECT_V2"):
        m.output([m.op(op, [m.input("bool", shape), a, b], kind) for shape in ([4, 4], [4], [])])
    m.output(m.op("SELECT_V2", [m.input("bool", [2, 1, 1]), a, m.input(kind, [])], kind))
    check(m)


CASTS = ["float32", "float16", "int8", "uint8", "int16", "int32", "uint32", "int64", "bool"]


@pytest.mark.parametrize("kind", [*CASTS, "complex64"])
def test_cast(kind):
    m = Model()
    x = m.feed(random(kind, [70], -300, 300) if "float" in kind else random(kind, [70]))
    check(m.output([m.op("CAST", [x], to) for to in CASTS]))


@pytest.mark.parametrize("kind", QUANTISED)
def test_quantize_and_dequantize(kind):
    m = Model()
    halves = np.arange(-40, 41, dtype=np.float32) / 8
    x = m.feed(np.stack([halves, random("float32", [81], -9, 9), halves * 99]))
    for details in ({"scale": 0.25}, spanning(kind, 9), {"scale": [0.1, 0.02, 3]}):
        m.output(m.op("QUANTIZE", [x], m.tensor(kind, [3, 81], **details)))
    stored = m.feed(every_value(kind), **spanning(kind, 9))
    m.output(m.op("DEQUANTIZE", [stored], "float32"))
    for to in ("int8", "int32" if kind == "int16" else "uint8", "int16"):
        m.output(
            m.op("QUANTIZE", [stored], m.tensor(to, scale=0.031, zero=0 if to == "int16" else 5))
        )
    check(m)


def test_dequantize_weights():
    m, scales = Model(), [0.5, 0.03, 2]
    for kind in ("int8", "int4"):
        weights = m.const(random(kind, [5, 3]), kind, scale=scales, axis=1)
        m.output(m.op("ADD", [m.input("float32", [3]), m.op("DEQUANTIZE", [weights], "float32")]))
    check(m.output(m.op("DEQUANTIZE", [m.input("float16", [9])], "float32")))


def test_lowest_integer_over_minus_one():
    low, minus_one = np.array([-(2**63)]), np.array([-1])
    expect(single("FLOOR_DIV", [low, minus_one]), None, [low])
    expect(single("FLOOR_MOD", [low, minus_one]), None, [np.array([0])])


def test_refusals():
    ints, floats = np.arange(3, dtype=np.int32), random("float32", [3])
    refused(single("DIV", [ints, ints]), None, "divided by zero")
    refused(single("ADD", [floats, floats[:2]]), None, "do not broadcast")
    refused(single("MUL", [floats, ints]), None, "float32", "int32")
    refused(single("TANH", [ints.astype(np.int8)]), None, "scales")
    refused(single("FAKE_QUANT", [floats], min=0, max=1, num_bits=40), None, "40 bits")
    refused(single("BUCKETIZE", [floats], ["int32"], boundaries=[1.0, 0.0]), None, "ascending")
