"""Pointwise operators, reductions, and the functions that exporters write out in them."""

import math

import numpy as np

from . import bounded as b

erf = np.vectorize(math.erf, otypes=[float])


def gelu(x):
    return 0.5 * x * (1 + erf(x / 2**0.5))


def logistic(x):
    return 1 / (1 + np.exp(-x))


# ONNX's name and TFLite's: the function, and bounded.pointwise's options.
UNARY = {
    ("Abs", "ABS"): (np.abs, {"slope": 1}),
    ("Neg", "NEG"): (np.negative, {}),
    ("Relu", "RELU"): (lambda x: np.maximum(x, 0), {}),
    ("Sigmoid", "LOGISTIC"): (logistic, {"floor": 0.25}),
    ("Tanh", "TANH"): (np.tanh, {"floor": 0.25}),
    ("Exp", "EXP"): (np.exp, {}),
    ("Log", "LOG"): (np.log, {}),
    ("Sqrt", "SQRT"): (np.sqrt, {}),
    ("Sin", "SIN"): (np.sin, {"slope": 1, "floor": 0.25}),
    ("Cos", "COS"): (np.cos, {"slope": 1, "floor": 0.25}),
    ("Floor", "FLOOR"): (np.floor, {}),
    ("Ceil", "CEIL"): (np.ceil, {}),
    ("Round", "ROUND"): (np.rint, {}),
    ("Elu", "ELU"): (lambda x: np.where(x < 0, np.expm1(x), x), {"floor": 0.25}),
    ("Gelu", "GELU"): (gelu, {"slope": 1.2, "floor": 1}),
    ("HardSwish", "HARD_SWISH"): (
        lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
        {"slope": 1.5, "floor": 1},
    ),
    ("Erf", None): (erf, {"floor": 0.25}),
    ("Softplus", None): (lambda x: np.logaddexp(x, 0), {"floor": 0.25}),
    (None, "RSQRT"): (lambda x: x**-0.5, {}),
}
BINARY = {
    ("Add", "ADD"): np.add,
    ("Sub", "SUB"): np.subtract,
    ("Mul", "MUL"): np.multiply,
    ("Div", "DIV"): np.divide,
    ("Max", "MAXIMUM"): np.maximum,
    ("Min", "MINIMUM"): np.minimum,
}
# Those for which LiteRT has integer kernels, and the scales that it demands of some.
QUANTISED = {
    "ABS",
    "RELU",
    "LOGISTIC",
    "TANH",
    "HARD_SWISH",
    "GELU",
    "ADD",
    "SUB",
    "MUL",
    "MAXIMUM",
    "MINIMUM",
}
FIXED_SCALES = {"LOGISTIC": (2**-8, -128), "TANH": (2**-7, 0)}
ACTIVATIONS = {
    "NONE": (-np.inf, np.inf),
    "RELU": (0, np.inf),
    "RELU6": (0, 6),
    "RELU_N1_TO_1": (-1, 1),
}


def named(table, name):
    return next(op for op in table if name in op)


def offered(g, table):
    names = [op for op in table if op[not g.is_onnx]]
    if not g.is_quantised:
        return g.pick(*names)
    lacking = {"uint8": {"ABS"}, "int16": {"HARD_SWISH"}}.get(g.kind, set())
    return g.pick(*(op for op in names if op[1] in QUANTISED - lacking))


def unary(g, x, name=None):
    op = named(UNARY, name) if name else offered(g, UNARY)
    function, options = UNARY[op]
    return g.node(b.pointwise(function, x.real, **options), op, x, like=FIXED_SCALES.get(op[1]))


def clipped(real, low, high):
    return b.pointwise(lambda x: np.clip(x, low, high), real, rounds=False)


def activated(g, real):
    """A result and the options of TFLite's fused activation."""
    if g.is_onnx:
        return real, {}
    name = g.pick("NONE", "NONE", *ACTIVATIONS)
    return clipped(real, *ACTIVATIONS[name]), {"fused_activation_function": name}


def clip(g, x, name=None):
    name = name or g.pick("RELU6", "RELU6" if g.kind == "int16" else "RELU_N1_TO_1")
    ends = [g.const(end) for end in ACTIVATIONS[name]] if g.is_onnx else []
    return g.node(clipped(x.real, *ACTIVATIONS[name]), ("Clip", name), x, *ends)


def leaky_relu(g, x):
    alpha = g.pick(0.125, 0.25, 1.5)
    real = b.pointwise(lambda v: np.where(v < 0, v * alpha, v), x.real)
    return g.node(real, ("LeakyRelu", "LEAKY_RELU"), x, alpha=alpha)


def arithmetic(name, x, y):
    if name == "Div":
        return b.divide(x, y)
    result = b.pointwise(BINARY[named(BINARY, name)], x, y)
    return b.kept_whole(result, np.abs(result.value), x, y)


def apply(g, name, x, y):
    """Either operand may be numbers."""
    x, y = (v if hasattr(v, "handle") else g.const(v) for v in (x, y))
    if name in ("Add", "Mul") and g.chance(0.5):
        x, y = y, x
    return g.node(arithmetic(name, x.real, y.real), named(BINARY, name), x, y)


def partner(g, x):
    """An earlier value, an input or a constant that broadcasts with `x`."""
    twins = [v for v in g.values if v.shape == x.shape]
    if twins and g.chance(0.4):
        return g.pick(*twins)
    shape = [1 if g.chance(0.4) else n for n in x.shape[g.between(0, x.rank) :]]
    if math.prod(x.shape) < 500:
        shape = [
            g.extent() if n == 1 and g.chance(0.3) else m
            for m, n in zip(shape, x.shape[x.rank - len(shape) :], strict=True)
        ]
    return g.input(shape) if g.chance(0.4) else g.const(g.normal(shape, g.magnitude()))


def binary(g, x):
    op = offered(g, BINARY)
    if op[0] in ("Max", "Min") and g.is_quantised:  # The scales must agree.
        y = g.node(b.moved(np.flip, x.real), (None, "REVERSE_V2"), x, [0], like=x) if x.rank else x
        return g.node(x.real, op, x, y, like=x)
    x, y = g.pick(lambda *pair: pair, lambda *pair: pair[::-1])(x, partner(g, x))
    real, options = arithmetic(op[0], x.real, y.real), {}
    if op[0] not in ("Max", "Min"):
        real, options = activated(g, real)
    return g.node(real, op, x, y, **options)


def choose(g, x):
    y = partner(g, x)
    op, function = g.pick(
        (("Less", "LESS"), np.less), (("GreaterOrEqual", "GREATER_EQUAL"), np.greater_equal)
    )
    test = g.node(b.pointwise(function, x.real, y.real, rounds=False), op, x, y, kind="bool")
    other = partner(g, test)
    real = b.moved(lambda p, q: np.where(test.real.value, p, q), x.real, other.real)
    real.bound = np.where(test.real.bound > 0, np.inf, real.bound)
    return g.node(real, ("Where", "SELECT_V2"), test, x, other)


def reduction(name, x, axes, keep=True, skips_nan=False):
    options = {"axis": tuple(axes), "keepdims": keep}
    if name in ("ReduceMax", "ReduceMin"):
        most, least = (np.fmax, np.fmin) if skips_nan else (np.maximum, np.minimum)
        function, start = (most.reduce, -np.inf) if name == "ReduceMax" else (least.reduce, np.inf)
        return b.Bounded(
            function(x.value, initial=start, **options), np.max(x.bound, initial=0, **options)
        )
    count = np.float64(math.prod(x.shape[axis] for axis in axes) if name == "ReduceMean" else 1)
    total = b.summed(lambda v: np.sum(v, **options), x)
    result = b.divide(total, b.exact(count))
    # ONNX leaves the mean of nothing undefined.
    return result if count else b.Bounded(result.value, np.full(result.shape, np.inf))


REDUCTIONS = {
    "ReduceSum": "SUM",
    "ReduceMean": "MEAN",
    "ReduceMax": "REDUCE_MAX",
    "ReduceMin": "REDUCE_MIN",
}


def reduce(g, x, name=None, axes=None):
    if not x.rank:
        return None
    name, keep = name or g.pick(*REDUCTIONS), bool(axes) or g.chance(0.5)
    axes = axes or [
        int(a) - x.rank * g.between(0, 1) for a in g.rng.permutation(x.rank)[: g.between(1, x.rank)]
    ]
    options = {"keepdims": int(keep)} if g.is_onnx else {"keep_dims": keep}
    like = x if name in ("ReduceMax", "ReduceMin") else None
    return g.node(
        reduction(name, x.real, axes, keep, skips_nan=not g.is_onnx),
        (name, REDUCTIONS[name]),
        x,
        axes,
        like=like,
        **options,
    )


def softmax(g, x, axis=None):
    if not x.rank:
        return None
    axis = axis or (g.between(-x.rank, x.rank - 1) if g.is_onnx else -1)
    shifted = arithmetic("Sub", x.real, reduction("ReduceMax", x.real, [axis]))
    terms = b.pointwise(np.exp, shifted)
    real = b.divide(terms, reduction("ReduceSum", terms, [axis]))
    options = {"axis": axis} if g.is_onnx else {"beta": 1.0}
    return g.node(real, ("Softmax", "SOFTMAX"), x, like=(2**-8, -128), **options)


def magnify(g, x):
    """Something that tells a subnormal from zero."""
    if g.chance(0.5):
        return unary(g, unary(g, x, "Abs"), "Log")
    return apply(g, "Mul", x, 1e37)


def written_softmax(g, x):
    if not x.rank:
        return None
    axes = [g.between(-x.rank, x.rank - 1)]
    shifted = apply(g, "Sub", x, reduce(g, x, "ReduceMax", axes))
    terms = unary(g, shifted, "Exp")
    total = reduce(g, terms, "ReduceSum", axes)
    if g.chance(0.5):
        return apply(g, "Div", terms, total)
    return apply(g, "Sub", shifted, unary(g, total, "Log"))


def written_norm(g, x):
    if not x.rank:
        return None
    axes = list(range(-g.between(1, min(x.rank, 2)), 0))
    is_level = False
    if g.chance(0.6):
        is_level = g.climate == "level" and x.is_input and len(axes) == 1
        x = apply(g, "Sub", x, reduce(g, x, "ReduceMean", axes))
    variance = apply(g, "Add", reduce(g, apply(g, "Mul", x, x), "ReduceMean", axes), 1e-5)
    y = apply(g, "Div", x, unary(g, variance, "Sqrt"))
    if is_level:  # Whatever rounding would make of its mean, a constant row gives zero.
        y.real = b.exact(np.zeros(y.shape))
    for name in ("Mul", "Add")[: g.between(0, 2)]:
        y = apply(g, name, y, g.normal(x.shape[g.pick(axes[0], -1) :]))
    return y


def written_gate(g, x):
    """SiLU, hard swish or either GELU."""
    kind = g.pick("silu", "hard", "tanh", "erf" if g.is_onnx else "tanh")
    if kind == "silu" or g.is_quantised:
        return apply(g, "Mul", x, unary(g, x, "Sigmoid"))
    if kind == "hard":
        return apply(g, "Div", apply(g, "Mul", x, clip(g, apply(g, "Add", x, 3), "RELU6")), 6)
    if kind == "erf":
        curve = unary(g, apply(g, "Div", x, 2**0.5), "Erf")
    else:
        cube = apply(g, "Mul", apply(g, "Mul", apply(g, "Mul", x, x), x), 0.044715)
        curve = unary(g, apply(g, "Mul", apply(g, "Add", x, cube), (2 / math.pi) ** 0.5), "Tanh")
    return apply(g, "Mul", apply(g, "Mul", x, 0.5), apply(g, "Add", curve, 1))


def quantised_sum(g, x):
    """The operands' scales may be far apart, as a mask's and its scores' are."""
    y = fake_quantise(g, partner(g, x))
    total = apply(g, g.pick("Add", "Sub", "Mul"), fake_quantise(g, x), y)
    return fake_quantise(g, total, like=g.pick(x, total))


def fake_quantise(g, x, like=None):
    """ONNX's QuantizeLinear and DequantizeLinear; a pair on each side makes an integer operator."""
    kind = g.pick(g.bytes, g.bytes, g.bytes, np.int8, np.uint8)
    limits, reach = (
        np.iinfo(kind),
        np.clip(np.abs(b.finite((like or x).real.value)).max(initial=0), 1e-12, 1e12),
    )
    if g.climate == "extreme" and g.chance(0.3):
        reach *= 10 ** g.rng.uniform(-8, 8)
    scale, zero = (
        np.array(reach / g.rng.uniform(80, 200), np.float32),
        np.array(g.between(limits.min + 90, limits.max - 90), kind),
    )
    ratio = b.divide(x.real, b.exact(scale))
    steps = b.pointwise(
        lambda v: np.clip(np.rint(v), limits.min - int(zero), limits.max - int(zero)),
        ratio,
        rounds=False,
    )
    steps.bound = np.where(np.isnan(steps.value), np.inf, steps.bound)  # ONNX gives NaN no integer.
    whole = g.node(steps, ("QuantizeLinear", None), x, scale, zero)
    y = g.node(
        arithmetic("Mul", steps, b.exact(scale)), ("DequantizeLinear", None), whole, scale, zero
    )
    y.scale = scale[()]
    return y
