"""A case for every ONNX operator. Those of Microsoft's domain begin with "ms."."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from onnx import GraphProto, TensorProto, ValueInfoProto, helper, numpy_helper, parser

from ..binding import Array
from .case import (
    WIDTH,
    Built,
    Cases,
    Constant,
    boxes,
    flags,
    floats,
    ints,
    listed,
    octets,
    rng,
    weights,
)

PREFIXES = {
    "ai.onnx": "",
    "com.microsoft": "ms.",
    "ai.onnx.preview": "preview.",
    "ai.onnx.ml": "ml.",
}
UNTIMED = {
    "`make bench-classical` times whole models of these": (
        "ml.ArrayFeatureExtractor ml.Imputer ml.LinearClassifier ml.LinearRegressor ml.Normalizer "
        "ml.OneHotEncoder ml.SVMClassifier ml.SVMRegressor ml.Scaler ml.TreeEnsembleClassifier "
        "ml.TreeEnsembleRegressor ml.ZipMap"
    ),
    "it runs as the steps of one of those": (
        "TfIdfVectorizer ml.Binarizer ml.CastMap ml.CategoryMapper ml.DictVectorizer "
        "ml.FeatureVectorizer ml.LabelEncoder ml.TreeEnsemble ms.CDist"
    ),
    "it is computed once, when the model opens": (
        "BlackmanWindow Constant HammingWindow HannWindow MelWeightMatrix"
    ),
    "it touches no element": "OptionalHasElement SequenceEmpty SequenceLength Shape Size",
    "it is the same step as Identity": "MemcpyFromHost MemcpyToHost OptionalGetElement",
    "it is timed with ConcatFromSequence, since only tensors are fed and read here": (
        "Optional SequenceAt SequenceConstruct SequenceErase SequenceInsert SequenceMap "
        "SplitToSequence"
    ),
    "ONNX Runtime has it only for a GPU": (
        "ms.BiasAdd ms.BiasSplitGelu ms.GemmFastGelu ms.GroupNorm ms.NhwcConv ms.SkipGroupNorm"
    ),
    "ONNX Runtime does not have it": (
        "CausalConvWithState GroupedMatMul LinearAttention Pack Unpack preview.FlexAttention"
    ),
}
CASES: Cases = {}
Operands = Callable[[int], list[Any]]


def operators() -> set[str]:
    return {PREFIXES[domain] + name for name, domain in listed("ONNX")}


def described(name: str, array: Array) -> ValueInfoProto:
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
    )


def build(
    kind: str, operands: Operands, results: int, opset: int, attributes: dict[str, Any], rows: int
) -> Built:
    """An array is fed, None is omitted, and anything else is a constant."""
    names, fed, constants = [], {}, []
    for i, operand in enumerate(operands(rows)):
        names.append("" if operand is None else f"in{i}")
        if isinstance(operand, np.ndarray):
            fed[names[-1]] = operand
        elif operand is not None:
            value = operand.value if isinstance(operand, Constant) else np.asarray(operand)
            is_plain_float = isinstance(operand, float | list) and value.dtype.kind == "f"
            constants.append(
                numpy_helper.from_array(
                    value.astype(np.float32) if is_plain_float else value, names[-1]
                )
            )
    outputs = [f"out{i}" for i in range(results)]
    domain = "com.microsoft" if kind.startswith("ms.") else ""
    given = {
        key.removesuffix("_"): value(rows) if callable(value) else value
        for key, value in attributes.items()
    }
    node = helper.make_node(kind.removeprefix("ms."), names, outputs, domain=domain, **given)
    inputs = [described(*each) for each in fed.items()]
    graph = helper.make_graph(
        [node], kind, inputs, [ValueInfoProto(name=each) for each in outputs], constants
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    return Built(model.SerializeToString(), list(fed.values()))


def add(
    kinds: str,
    operands: Operands,
    variant: str = "",
    results: int = 1,
    opset: int = 21,
    **attributes: Any,
) -> None:
    """An attribute may be a function of the number of rows, and its name may end in "_"."""
    for kind in kinds.split():
        CASES[f"{kind}, {variant}" if variant else kind] = partial(
            build, kind, operands, results, opset, attributes
        )


def matrix(n: int, low: float = -3, high: float = 3) -> Array:
    return floats(n, WIDTH, low=low, high=high)


def image(n: int, channels: int = 24) -> Array:
    """About as many elements as `matrix` has, with the usual channels."""
    return floats(1, channels, n // 2, 84)


def tokens(n: int, width: int = 256) -> Array:
    """A batch of sequences of 64."""
    return floats(n // 64, 64, width)


def gains(width: int = 256) -> Constant:
    return Constant(floats(width, low=0.5))


def signed(*shape: int) -> Constant:
    return Constant(ints(*shape, low=-64, high=64, dtype=np.int8))


SCALED = [0.02, np.uint8(128)]

# ---- Element by element

add(
    (
        "Abs Asinh Atan Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish "
        "Identity Dropout IsInf IsNaN LeakyRelu Mish Neg Relu Round Selu Shrink Sigmoid "
        "Sign Sin Sinh Softplus Softsign Tan Tanh ThresholdedRelu ms.Gelu ms.FastGelu "
        "ms.QuickGelu"
    ),
    lambda n: [matrix(n)],
)
add("Acos Asin Atanh", lambda n: [matrix(n, -0.99, 0.99)])
add("Acosh Log Reciprocal Sqrt", lambda n: [matrix(n, 1, 50)])
add("Swish", lambda n: [matrix(n)], opset=24)
add("Expm1 Log1p", lambda n: [matrix(n, 0)], opset=29)
add("Abs Neg Sign BitwiseNot", lambda n: [ints(n, WIDTH, low=-99, dtype=np.int32)], "int32")
add("Exp Log Sin Sqrt Sigmoid", lambda n: [matrix(n, 1).astype(np.float64)], "float64")
add("Gelu Tanh", lambda n: [matrix(n).astype(np.float16)], "float16")
add("Clip", lambda n: [matrix(n), -1.0, 2.0])
add("Not", lambda n: [flags(n, WIDTH)])
add("And Or Xor", lambda n: [flags(n, WIDTH), flags(n, WIDTH)])
COMPARISONS = "Equal Greater GreaterOrEqual Less LessOrEqual"
add(f"Add Div Max Min Mul Pow PRelu Sub {COMPARISONS}", lambda n: [matrix(n, 1), matrix(n, 1)])
add("Add Div Less", lambda n: [matrix(n), floats(n, 1, low=0.5)], "by row")
add(
    "Add Div Mod Min Pow Greater",
    lambda n: [ints(n, WIDTH), ints(n, WIDTH, low=1, high=4)],
    "int64",
)
add(
    "BitwiseAnd BitwiseOr BitwiseXor Mul",
    lambda n: [ints(n, WIDTH, dtype=np.int32) for _ in range(2)],
    "int32",
)
add(
    "BitShift",
    lambda n: [ints(n, WIDTH, high=20, dtype=np.uint32) for _ in range(2)],
    direction="LEFT",
)
add("Mod", lambda n: [matrix(n, -50, 50), matrix(n, 1)], "float32", fmod=1)
add("Mean Sum", lambda n: [matrix(n) for _ in range(3)])
add("SwiGLU", lambda n: [matrix(n), matrix(n)], opset=28)
add("GeGLU", lambda n: [matrix(n), matrix(n)], opset=29)
add("ms.BiasGelu", lambda n: [matrix(n), gains(WIDTH)])
add("Where", lambda n: [flags(n, WIDTH), matrix(n), matrix(n)])
add("Cast", lambda n: [matrix(n, -99, 99)], to=TensorProto.INT32)
add("Cast", lambda n: [matrix(n)], "float16", to=TensorProto.FLOAT16)
add("Cast", lambda n: [octets(n, WIDTH)], "uint8 to int64", to=TensorProto.INT64)
add("CastLike", lambda n: [matrix(n), np.float64(0)])
add("BitCast", lambda n: [matrix(n)], opset=26, to=TensorProto.INT32)

# ---- Made from nothing

add("Bernoulli RandomNormalLike RandomUniformLike", lambda n: [matrix(n, 0, 1)])
add("RandomNormal RandomUniform", lambda n: [], shape=lambda n: [n, WIDTH])
add("Multinomial", lambda n: [matrix(n)], sample_size=8)
add("ConstantOfShape", lambda n: [np.array([n, WIDTH])])
add("EyeLike", lambda n: [matrix(n)])
add("Range", lambda n: [np.array(x, np.float32) for x in (0, n * WIDTH, 1)])
add("OneHot", lambda n: [ints(n, high=WIDTH), WIDTH, [0.0, 1.0]])

# ---- Along axes

REDUCTIONS = (
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin "
    "ReduceProd ReduceSum ReduceSumSquare"
)
add(REDUCTIONS, lambda n: [matrix(n, 0.99, 1.01), [1]])
add(REDUCTIONS, lambda n: [floats(n, 25, 40, low=0.9, high=1.1), [1]], "middle axis")
add("ReduceMin ReduceSum", lambda n: [ints(n, WIDTH, dtype=np.int32), [0]], "int32")
add("ArgMax ArgMin Hardmax LogSoftmax LpNormalization Softmax", lambda n: [matrix(n)], axis=1)
add("ArgMin LogSoftmax LpNormalization Softmax", lambda n: [image(n)], "channels", axis=1)
add("CumSum", lambda n: [matrix(n), 1])
add("CumProd", lambda n: [matrix(n, 0.99, 1.01), 1], opset=26)
add("LogCumSumExp", lambda n: [matrix(n)], opset=29, axis=1)
add("TopK", lambda n: [matrix(n), [10]], results=2)
add("LayerNormalization", lambda n: [matrix(n), gains(WIDTH), gains(WIDTH)])
add("RMSNormalization", lambda n: [matrix(n), gains(WIDTH)], opset=23)
add("SimplifiedLayerNormalization", lambda n: [matrix(n), gains(WIDTH)], opset=14)
add(
    "ms.SkipLayerNormalization",
    lambda n: [tokens(n, WIDTH), tokens(n, WIDTH), gains(WIDTH), gains(WIDTH)],
)
add(
    "ms.SkipSimplifiedLayerNormalization",
    lambda n: [tokens(n, WIDTH), tokens(n, WIDTH), gains(WIDTH)],
)
add(
    "ms.EmbedLayerNormalization",
    lambda n: [
        ints(n // 64, 64, dtype=np.int32),
        None,
        weights(100, 768),
        weights(64, 768),
        None,
        gains(768),
        gains(768),
    ],
    results=2,
)
add("InstanceNormalization", lambda n: [image(n), gains(24), gains(24)])
add("GroupNormalization", lambda n: [image(n), gains(24), gains(24)], num_groups=4)
add("BatchNormalization", lambda n: [image(n), *(gains(24) for _ in range(4))])
add("MeanVarianceNormalization GlobalAveragePool GlobalLpPool GlobalMaxPool", lambda n: [image(n)])
add("LRN", lambda n: [image(n)], size=5)
add("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", lambda n: [matrix(n), ints(n, high=WIDTH)])

# ---- Products

add("MatMul Gemm ms.FusedMatMul", lambda n: [floats(n, 300), weights(300, 260)])
add("MatMul", lambda n: [floats(n // 8, 8, 33), floats(n // 8, 33, 50)], "batched")
add("MatMul", lambda n: [floats(1, 700), floats(700, n)], "one row")
add(
    "MatMul",
    lambda n: [floats(n, 200, dtype=np.float64), floats(200, 90, dtype=np.float64)],
    "float64",
)
add("ms.FusedGemm", lambda n: [floats(n, 300), weights(300, 260)], activation="Relu")
add("Einsum", lambda n: [floats(n // 8, 40, 30), floats(n // 8, 50, 30)], equation="bik,bjk->bij")
add("Det", lambda n: [floats(n * 20, 4, 4)])
add("Conv", lambda n: [image(n), weights(40, 24, 3, 3)], pads=[1] * 4)
add("Conv", lambda n: [image(n), weights(24, 6, 3, 3)], "groups", group=4)
add("Conv", lambda n: [floats(1, 2, n * 200), weights(3, 2, 65)], "few channels")
add("Conv", lambda n: [floats(1, 12, n // 8, 20, 20), weights(20, 12, 3, 3, 3)], "3-D")
add("ms.FusedConv", lambda n: [image(n), weights(40, 24, 1, 1)], activation="Relu")
add("ConvTranspose", lambda n: [image(n), weights(24, 12, 3, 3)], strides=[2, 2])
add("ConvTranspose", lambda n: [floats(1, 22, n * 20), weights(22, 1, 20)], "1-D", strides=[5])
add(
    "DeformConv",
    lambda n: [image(n), weights(24, 24, 3, 3), floats(1, 18, n // 2, 84)],
    opset=22,
    pads=[1] * 4,
)


def recurrent(gates: int, batch: int, n: int) -> list[Any]:
    return [
        floats(n // batch, batch, 80),
        weights(1, gates * 96, 80, depth=80),
        weights(1, gates * 96, 96, depth=96),
    ]


for layer, count in (("LSTM", 4), ("GRU", 3), ("RNN", 1)):
    add(layer, partial(recurrent, count, 1), hidden_size=96)
    add(layer, partial(recurrent, count, 16), "batch", hidden_size=96)


def heads(n: int) -> Array:
    return floats(n // 64, 4, 64, 64)


add("Attention", lambda n: [heads(n) for _ in range(3)], opset=23)
add("ms.Attention", lambda n: [tokens(n), weights(256, 768), gains(768)], num_heads=4)
add("ms.MultiHeadAttention", lambda n: [tokens(n) for _ in range(3)], num_heads=4)
add(
    "ms.GroupQueryAttention",
    lambda n: [
        tokens(n),
        tokens(n, 128),
        tokens(n, 128),
        None,
        None,
        np.full(n // 64, 63, np.int32),
        np.array(64, np.int32),
    ],
    results=3,
    num_heads=4,
    kv_num_heads=2,
)
add(
    "RotaryEmbedding",
    lambda n: [heads(n), weights(64, 32), weights(64, 32), ints(n // 64, 64, high=64)],
    opset=23,
)
add(
    "ms.RotaryEmbedding",
    lambda n: [heads(n), ints(n // 64, 64, high=64), weights(64, 32), weights(64, 32)],
)

# ---- Quantised

add("QuantizeLinear ms.QuantizeLinear", lambda n: [matrix(n), *SCALED])
add("QuantizeLinear", lambda n: [matrix(n), gains(WIDTH), signed(WIDTH)], "by column")
add("DequantizeLinear ms.DequantizeLinear", lambda n: [octets(n, WIDTH), *SCALED])
add("DynamicQuantizeLinear", lambda n: [matrix(n)], results=3)
add("MatMulInteger", lambda n: [octets(n, 300), signed(300, 260), np.array(9, np.uint8)])
add(
    "ConvInteger",
    lambda n: [octets(1, 24, n // 2, 84), Constant(octets(40, 24, 3, 3)), np.array(9, np.uint8)],
    pads=[1] * 4,
)
SIGNED = [0.002, np.int8(0)]
add("QLinearMatMul", lambda n: [octets(n, 300), *SCALED, signed(300, 260), *SIGNED, *SCALED])
add(
    "QLinearConv",
    lambda n: [octets(1, 24, n // 2, 84), *SCALED, signed(40, 24, 3, 3), *SIGNED, *SCALED],
)
add("ms.QGemm", lambda n: [octets(n, 300), *SCALED, signed(300, 260), *SIGNED, None, *SCALED])
add("ms.DynamicQuantizeMatMul", lambda n: [floats(n, 300), signed(300, 260), *SIGNED])
add(
    "ms.MatMulIntegerToFloat",
    lambda n: [
        octets(n, 300),
        signed(300, 260),
        np.array(0.02, np.float32),
        0.002,
        np.array(9, np.uint8),
    ],
)
add(
    "ms.MatMulNBits",
    lambda n: [floats(n, 256), Constant(octets(260, 8, 16)), gains(260 * 8)],
    K=256,
    N=260,
    bits=4,
    block_size=32,
)
add(
    "ms.GatherBlockQuantized",
    lambda n: [Constant(octets(1000, 128)), np.arange(n) * 7 % 1000, Constant(floats(1000, 8))],
    block_size=32,
)
add(
    "ms.DynamicQuantizeLSTM",
    lambda n: [
        floats(n, 1, 80),
        signed(1, 80, 1024),
        signed(1, 256, 1024),
        *[None] * 5,
        *[[0.002], Constant(np.zeros(1, np.int8))] * 2,
    ],
    hidden_size=256,
)
add(
    "ms.QLinearAdd ms.QLinearMul",
    lambda n: [octets(n, WIDTH), *SCALED, octets(n, WIDTH), *SCALED, 0.05, np.uint8(120)],
)
add("ms.QLinearLeakyRelu ms.QLinearSigmoid", lambda n: [octets(n, WIDTH), *SCALED, *SCALED])
add(
    "ms.QLinearSoftmax",
    lambda n: [octets(1, 16, n * 60), *SCALED, 1 / 256, np.uint8(0)],
    axis=1,
    opset_=13,
)
add("ms.QLinearGlobalAveragePool", lambda n: [octets(1, 24, n // 2, 84), *SCALED, *SCALED])
add(
    "ms.QLinearAveragePool",
    lambda n: [octets(1, 24, n // 2, 84), *SCALED, *SCALED],
    kernel_shape=[3, 3],
)
add(
    "ms.QLinearConcat",
    lambda n: [*SCALED, octets(n, WIDTH), 0.01, np.uint8(3), octets(n, WIDTH), *SCALED],
    axis=1,
)

# ---- Windows, sampling and signals

add("AveragePool LpPool MaxPool", lambda n: [image(n)], kernel_shape=[3, 3], strides=[2, 2])
add("AveragePool MaxPool", lambda n: [floats(1, 8, n // 8, 30, 30)], "3-D", kernel_shape=[3, 3, 3])
add(
    "MaxUnpool",
    lambda n: [image(n, 6), np.arange(0, 4 * image(n, 6).size, 4).reshape(1, 6, -1, 84)],
    kernel_shape=[2, 2],
    strides=[2, 2],
)
for mode in ("nearest", "linear", "cubic"):
    add("Resize", lambda n: [image(n, 6), None, [1, 1, 1.7, 2.3]], mode, mode=mode)
add("Upsample", lambda n: [image(n, 6), [1.0, 1, 2, 2]], opset=9)
add("GridSample", lambda n: [image(n), floats(1, n // 2, 84, 2)])
add(
    "GridSample",
    lambda n: [image(n, 3), floats(1, n // 2, 84, 2)],
    "cubic",
    mode="cubic",
    padding_mode="reflection",
)
add("ms.GridSample", lambda n: [image(n), floats(1, n // 2, 84, 2)], mode="nearest")
add("AffineGrid", lambda n: [floats(1, 2, 3), [1, 3, n, 500]])
add(
    "RoiAlign",
    lambda n: [floats(1, 48, 50, 50), boxes(n // 4, side=50), np.zeros(n // 4, np.int64)],
    output_height=7,
    output_width=7,
)
add("NonMaxSuppression", lambda n: [boxes(1, n * 8), floats(1, 4, n * 8), [100], [0.5], [0.5]])
add("Col2Im", lambda n: [floats(1, 36, n * 28), [n, 28], [3, 3]], pads=[1] * 4)
for length in (256, 360, 499):
    add("DFT", partial(lambda length, n: [floats(n // 2, length, 2)], length), f"of {length}")
add("STFT", lambda n: [floats(1, n * 80, 1), 160, gains(400)])

# ---- Movement

add("Concat", lambda n: [floats(n * 100, 3), floats(n * 100, 7)], axis=1)
add("Split", lambda n: [matrix(n)], results=4, axis=1, num_outputs=4)
add("Flatten", lambda n: [image(n)])
add("Reshape", lambda n: [matrix(n), [-1, 50]])
add("Squeeze Unsqueeze", lambda n: [image(n), [0]])
add("Transpose", lambda n: [matrix(n)])
add("Transpose", lambda n: [image(n)], "to channels-last", perm=[0, 2, 3, 1])
add("Slice", lambda n: [matrix(n), [1], [900], [1], [3]])
add("Expand", lambda n: [floats(n, 1, 20), [n, 50, 20]])
add("Tile", lambda n: [floats(n, 50), [2, 10]])
for mode in ("constant", "reflect", "edge", "wrap"):
    add("Pad", lambda n: [image(n), [0, 0, 2, 2] * 2], mode, mode=mode)
add("CenterCropPad", lambda n: [matrix(n), [n + 8, 900]])
add("DepthToSpace SpaceToDepth", lambda n: [image(n)], blocksize=2)
add(
    "ReverseSequence",
    lambda n: [floats(n, 10, 100), ints(n, low=1, high=11)],
    batch_axis=0,
    time_axis=1,
)
add("Trilu", lambda n: [floats(n // 8, 90, 90)])
add("Gather", lambda n: [matrix(n), ints(n, high=n)])
add("GatherElements", lambda n: [matrix(n), ints(n, WIDTH, high=WIDTH)], axis=1)
add("GatherND", lambda n: [floats(100, 100, 4), ints(n * 250, 2)])


def scattered(n: int) -> list[Any]:
    return [matrix(n), rng.permuted(np.tile(np.arange(WIDTH), (n, 1)), axis=1), matrix(n)]


add("ScatterElements", scattered, axis=1)
add("Scatter", scattered, opset=10, axis=1)
add(
    "ScatterND",
    lambda n: [floats(n * 10, 100), rng.permutation(n * 10)[: n * 5, None], floats(n * 5, 100)],
)
add(
    "TensorScatter", lambda n: [floats(1, 8, n, 128), floats(1, 8, 4, 128), np.array([9])], opset=24
)
add("Compress", lambda n: [matrix(n), flags(WIDTH)], axis=1)
add("NonZero", lambda n: [flags(n, WIDTH)])
add("Unique", lambda n: [ints(n * 100, high=n * 10)], results=4)

# ---- Control


def body(
    inputs: dict[str, Array], outputs: dict[str, Array], *nodes: tuple[str, list[str], list[str]]
) -> GraphProto:
    ins, outs = ([described(*each) for each in side.items()] for side in (inputs, outputs))
    return helper.make_graph([helper.make_node(*node) for node in nodes], "body", ins, outs)


ROW, TRUE = floats(200), np.array(True)
STEP = (("Add", ["sum", "row"], ["next"]), ("Neg", ["next"], ["shown"]))
add(
    "Loop",
    lambda n: [np.array(n * 2), np.True_, ROW],
    results=2,
    body=body(
        {"turn": np.array(0), "go": TRUE, "row": ROW},
        {"more": TRUE, "next": ROW, "shown": ROW},
        ("Identity", ["go"], ["more"]),
        ("Identity", ["row"], ["sum"]),
        ("Max", ["sum", "row"], ["next"]),
        STEP[1],
    ),
)
add(
    "Scan",
    lambda n: [ROW, floats(n * 2, 200)],
    results=2,
    num_scan_inputs=1,
    body=body({"sum": ROW, "row": ROW}, {"next": ROW, "shown": ROW}, *STEP),
)


def branching(n: int) -> Built:
    x = matrix(n)
    branches = {
        f"{side}_branch": body({}, {side: x}, (kind, ["in1"], [side]))
        for side, kind in (("then", "Neg"), ("else", "Abs"))
    }
    node = helper.make_node("If", ["in0"], ["out0"], None, None, None, None, **branches)
    graph = helper.make_graph(
        [node], "If", [described("in0", TRUE), described("in1", x)], [described("out0", x)]
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    return Built(model.SerializeToString(), [TRUE, x])


CASES["If"] = branching


def sequences(n: int) -> Built:
    graph = f"""(float[{n}, {WIDTH}] in0) => (float[] out0) <int64 k = {{1}}> {{
        a = SplitToSequence <keepdims = 0> (in0)  row = SequenceAt (a, k)
        b = SequenceErase (a, k)  c = SequenceInsert (b, row)
        d = SequenceMap (c) <body = b (float[] x) => (float[] y) {{ y = Neg (x) }}>
        maybe = Optional (d)  e = OptionalGetElement (maybe)
        joined = ConcatFromSequence <axis = 0> (e)  both = SequenceConstruct (joined, row)
        out0 = ConcatFromSequence <axis = 0> (both) }}"""
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> g {graph}')
    return Built(model.SerializeToString(), [matrix(n)])


CASES["ConcatFromSequence"] = sequences

add("Affine ParametricSoftplus ScaledTanh", lambda n: [matrix(n)], opset=8, alpha=0.5, beta=1.5)
add("Scale", lambda n: [matrix(n)], opset=8, scale=0.5)
add("ImageScaler", lambda n: [image(n, 3)], opset=8, scale=0.5, bias=[1.0, 2.0, 3.0])
add("Crop", lambda n: [image(n)], opset=8, border=[1, 1, 2, 2])
add("DynamicSlice", lambda n: [matrix(n), [1], [-1], [1]], opset=9)
add("ms.Trilu", lambda n: [matrix(n)])
add("ms.TransposeMatMul", lambda n: [floats(n, 300), weights(260, 300)], transB=1)
add(
    "ms.MatMulBnb4",
    lambda n: [floats(n, 256), Constant(octets(256 * 128)), Constant(floats(1024))],
    K=256,
    N=256,
    block_size=64,
    quant_type=1,
)
add(
    "ms.QAttention",
    lambda n: [octets(n // 64, 64, 256), signed(256, 768), gains(768), 0.002, 0.002],
    num_heads=4,
)
add(
    "ms.DecoderMaskedMultiHeadAttention",
    lambda n: [
        *(floats(1, 1, 256) for _ in range(3)),
        *(None, None, floats(1, 4, n, 64), floats(1, 4, n, 64), np.array([n // 2], np.int32)),
    ],
    results=3,
    num_heads=4,
    past_present_share_buffer=1,
)
add(
    "ms.QEmbedLayerNormalization",
    lambda n: [
        ints(n // 64, 64, dtype=np.int32),
        None,
        *(Constant(octets(100, 256)), Constant(octets(64, 256)), None),
        *(Constant(octets(256)), Constant(octets(256)), None),
        *(x for value in SCALED for x in (value, value, None, value, value)),
    ],
    results=2,
)
add(
    "ms.QLinearWhere",
    lambda n: [flags(n, WIDTH), octets(n, WIDTH), *SCALED, octets(n, WIDTH), *SCALED, *SCALED],
)
add(
    "ms.QLinearConv",
    lambda n: [octets(1, n // 2, 84, 24), *SCALED, signed(40, 24, 3, 3), *SIGNED, *SCALED],
    channels_last=1,
)
add("ms.NhwcMaxPool", lambda n: [octets(1, n // 2, 84, 24)], kernel_shape=[2, 2], strides=[2, 2])
