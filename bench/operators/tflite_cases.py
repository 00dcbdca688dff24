"""A case for every TFLite operator, and one in int8 for those that models use so."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tests.peers.harness.model import Model

from ..binding import Array
from .case import WIDTH, Built, Cases, Constant, boxes, flags, floats, ints, listed, rng, weights

UNTIMED = {
    "it touches no element": "BROADCAST_ARGS HASHTABLE RANK SHAPE VAR_HANDLE",
    "it is computed once, when the model opens": (
        "CALL_ONCE DENSIFY HASHTABLE_IMPORT HASHTABLE_SIZE"
    ),
    "it runs as the step of ONNX's encoders, which `make bench-classical` times": (
        "HASHTABLE_FIND HASHTABLE_LOOKUP"
    ),
    "it runs a subgraph, as ONNX's If and Loop do": "IF STABLEHLO_COMPOSITE STABLEHLO_WHILE WHILE",
    "it is a view of a variable, or a copy into one": "ASSIGN_VARIABLE READ_VARIABLE",
    "it runs as two of its one-way form": "BIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_RNN",
    "it runs as a gather, a pool or a scatter, which have cases": (
        "STABLEHLO_GATHER STABLEHLO_REDUCE_WINDOW STABLEHLO_SCATTER"
    ),
    "LiteRT does not have it": (
        "ATTENTION Convolution2DTransposeBias GRU INSTANCE_NORM MaxPoolingWithArgmax2D "
        "MaxUnpooling2D RMS_NORM ROPE"
    ),
}
CASES: Cases = {}
Operands = Callable[[int], list[Any]]
# The outputs whose quantisation TensorFlow Lite fixes.
FIXED = {
    "L2_NORMALIZATION": (1 / 128, 0),
    "LOG_SOFTMAX": (1 / 16, 127),
    "LOGISTIC": (1 / 256, -128),
    "SOFTMAX": (1 / 256, -128),
    "TANH": (1 / 128, 0),
}
PRODUCTS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV")
SCALE = 1 / 32


class State(Constant):
    """A variable of this shape."""


def operators() -> set[str]:
    return {name for name, _ in listed("TFLite and Circle")}


def add_operand(model: Any, operand: Any, quantizes: bool, is_product: bool) -> Any:
    if isinstance(operand, State):
        return model.tensor("float32", operand.value.shape, variable=True)
    if not isinstance(operand, Constant | np.ndarray):
        return operand
    value, make = (
        (operand.value, model.const) if isinstance(operand, Constant) else (operand, model.feed)
    )
    if not quantizes or value.dtype != np.float32:
        return make(value)
    if is_product and value.ndim == 1:
        return make(np.zeros(value.shape, np.int32), scale=SCALE / 1024)
    scale = 1 / 1024 if is_product and isinstance(operand, Constant) else SCALE
    return make(np.clip(np.round(value / scale), -127, 127).astype(np.int8), scale=scale)


def record_output_shapes(model: Any) -> None:
    """A converter would have written them, and XNNPACK goes by them."""
    peer = Interpreter(
        model_content=bytes(model),
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )
    peer.allocate_tensors()
    for tensor, found in zip(model.outputs, peer.get_output_details(), strict=True):
        tensor.raw.shape = found["shape"].tolist()


def build(
    kind: str,
    operands: Operands,
    results: list[str],
    quantizes: bool,
    options: dict[str, Any],
    rows: int,
) -> Built:
    model = Model()
    inputs = [add_operand(model, each, quantizes, kind in PRODUCTS) for each in operands(rows)]
    scale, zero = FIXED.get(kind, (SCALE, 0))
    outputs = [
        model.tensor("int8", scale=scale, zero=zero)
        if each == "int8" or (quantizes and each == "float32")
        else model.tensor(each)
        for each in results
    ]
    if "custom" in options:
        model.custom(kind, inputs, outputs, options["custom"])
    else:
        model.op(kind, inputs, outputs, **options)
    model.file.operatorCodes[0].version = 2 if kind == "BROADCAST_TO" else 1  # It has no 1.
    model.output(outputs)
    record_output_shapes(model)
    return Built(bytes(model), model.default_inputs())


def add(
    kinds: str,
    operands: Operands,
    results: str = "float32",
    variant: str = "",
    int8: str = "",
    **options: Any,
) -> None:
    """`int8` names those of `kinds` that also get a case in int8, or is "all"."""
    for kind in kinds.split():
        name = f"{kind}, {variant}" if variant else kind
        CASES[name] = partial(build, kind, operands, results.split(), False, options)
        if int8 == "all" or kind in int8.split():
            CASES[f"{name}, int8"] = partial(build, kind, operands, results.split(), True, options)


def matrix(n: int, low: float = -3, high: float = 3) -> Array:
    return floats(n, WIDTH, low=low, high=high)


def image(n: int, channels: int = 24) -> Array:
    return floats(1, n // 2, 84, channels)


def places(*shape: int, high: int) -> Array:
    return ints(*shape, high=high, dtype=np.int32)


def state(*shape: int) -> State:
    return State(np.zeros(shape))


# ---- Element by element

add(
    "ABS ELU EXP GELU HARD_SWISH LOGISTIC RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 TANH",
    lambda n: [matrix(n)],
    int8="all",
)
add("CEIL COS FLOOR NEG ROUND SIGN SIN SQUARE ZEROS_LIKE", lambda n: [matrix(n)])
add("LOG RSQRT SQRT", lambda n: [matrix(n, 0.1)], int8="LOG RSQRT")
add("LEAKY_RELU", lambda n: [matrix(n)], int8="all", alpha=0.1)
add("FAKE_QUANT", lambda n: [matrix(n)], min=-2.0, max=2.0, num_bits=8)
add("BUCKETIZE", lambda n: [matrix(n)], "int32", boundaries=np.linspace(-3, 3, 20).tolist())
add("QUANTIZE", lambda n: [matrix(n)], "int8")
add("QUANTIZE", lambda n: [matrix(n)], variant="again", int8="all")
del CASES["QUANTIZE, again"]
CASES["DEQUANTIZE"] = partial(
    build, "DEQUANTIZE", lambda n: [matrix(n).astype(np.float16)], ["float32"], False, {}
)
add("CAST", lambda n: [matrix(n, -99, 99)], "int32")
add("BITCAST", lambda n: [matrix(n)], "int32")
add("COMPLEX_ABS IMAG REAL", lambda n: [matrix(n).view(np.complex64)])
add("ADD MAXIMUM MINIMUM MUL SQUARED_DIFFERENCE SUB", lambda n: [matrix(n), matrix(n)], int8="all")
add("ADD MUL PRELU", lambda n: [image(n), Constant(floats(24))], variant="by channel", int8="all")
add(
    (
        "ATAN2 DIV FLOOR_DIV FLOOR_MOD POW STABLEHLO_ADD STABLEHLO_MAXIMUM "
        "STABLEHLO_MINIMUM STABLEHLO_MULTIPLY"
    ),
    lambda n: [matrix(n, 1), matrix(n, 1)],
)
add(
    "ADD BITWISE_XOR FLOOR_MOD RIGHT_SHIFT STABLEHLO_AND STABLEHLO_SHIFT_LEFT",
    lambda n: [places(n, WIDTH, high=999), places(n, WIDTH, high=9) + 1],
    "int32",
    "int32",
)
add(
    "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL",
    lambda n: [matrix(n), matrix(n)],
    "bool",
    int8="GREATER",
)
add("LOGICAL_AND LOGICAL_OR", lambda n: [flags(n, WIDTH), flags(n, WIDTH)], "bool")
add("LOGICAL_NOT", lambda n: [flags(n, WIDTH)], "bool")
add("SELECT SELECT_V2", lambda n: [flags(n, WIDTH), matrix(n), matrix(n)], int8="SELECT_V2")
add("ADD_N", lambda n: [matrix(n) for _ in range(3)])

# ---- Made from nothing

add("RANDOM_STANDARD_NORMAL RANDOM_UNIFORM", lambda n: [[n, WIDTH]])
add("MULTINOMIAL", lambda n: [matrix(n), 8], "int64")
add("FILL", lambda n: [[n, WIDTH], np.array(1, np.float32)])
add("RANGE", lambda n: [np.array(x, np.int32) for x in (0, n * WIDTH, 1)], "int32")
add("ONE_HOT", lambda n: [places(n, high=WIDTH), WIDTH, 1.0, 0.0], axis=-1)
add(
    "SPARSE_TO_DENSE",
    lambda n: [np.arange(0, n * WIDTH, 10, dtype=np.int32), [n * WIDTH], floats(n * 100), 0.0],
)

# ---- Along axes

add(
    "MEAN REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM",
    lambda n: [matrix(n, 0.99, 1.01), [1]],
    int8="MEAN REDUCE_MAX SUM",
)
add("MEAN REDUCE_MAX SUM", lambda n: [image(n), [1, 2]], variant="over an image", int8="all")
add("REDUCE_ALL REDUCE_ANY", lambda n: [flags(n, WIDTH), [0]], "bool")
add("ARG_MAX ARG_MIN", lambda n: [image(n), 3], "int32", int8="ARG_MAX", output_type="int32")
add("SOFTMAX", lambda n: [matrix(n)], int8="all", beta=1.0)
add("SOFTMAX", lambda n: [image(n)], variant="few classes", int8="all", beta=1.0)
add("L2_NORMALIZATION LOG_SOFTMAX", lambda n: [matrix(n)], int8="all")
add("LOCAL_RESPONSE_NORMALIZATION", lambda n: [image(n)], radius=2, bias=1.0, alpha=1e-2, beta=0.75)
add("CUMSUM", lambda n: [matrix(n), 1])
add("TOPK_V2", lambda n: [matrix(n), 10], "float32 int32", int8="all")

# ---- Products and windows

STRIDES: dict[str, Any] = {"stride_w": 1, "stride_h": 1, "padding": "SAME"}
DOUBLING: dict[str, Any] = {"stride_w": 2, "stride_h": 2, "padding": "SAME"}
add(
    "FULLY_CONNECTED",
    lambda n: [floats(n, 300), weights(260, 300), weights(260, depth=1)],
    int8="all",
)
add("BATCH_MATMUL", lambda n: [floats(n // 8, 40, 33), floats(n // 8, 33, 50)], int8="all")
add(
    "CONV_2D",
    lambda n: [image(n), weights(40, 3, 3, 24), weights(40, depth=1)],
    int8="all",
    **STRIDES,
)
add(
    "CONV_2D",
    lambda n: [image(n), weights(24, 3, 3, 4), weights(24, depth=1)],
    variant="groups",
    int8="all",
    **STRIDES,
)
add(
    "CONV_2D",
    lambda n: [floats(1, n, 400, 1), weights(1, 5, 5, 1), weights(1, depth=1)],
    variant="one channel",
    int8="all",
    **STRIDES,
)
add(
    "DEPTHWISE_CONV_2D",
    lambda n: [image(n), weights(1, 3, 3, 24), weights(24, depth=1)],
    int8="all",
    depth_multiplier=1,
    **STRIDES,
)
add(
    "TRANSPOSE_CONV",
    lambda n: [[1, n, 168, 12], weights(12, 3, 3, 24), image(n)],
    int8="all",
    **DOUBLING,
)
add(
    "CONV_3D",
    lambda n: [floats(1, n // 8, 20, 20, 12), weights(3, 3, 3, 12, 20)],
    stride_d=1,
    **STRIDES,
)
add(
    "CONV_3D_TRANSPOSE",
    lambda n: [[1, n // 4, 40, 40, 8], weights(2, 2, 2, 8, 12), floats(1, n // 8, 20, 20, 12)],
    stride_d=2,
    **DOUBLING,
)
add(
    "AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D",
    lambda n: [image(n)],
    int8="AVERAGE_POOL_2D MAX_POOL_2D",
    filter_width=3,
    filter_height=3,
    **DOUBLING,
)
add("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", lambda n: [image(n, 6), [n, 190]], int8="all")
add("RFFT2D", lambda n: [floats(n, 1, 512), [1, 512]], "complex64")


def lstm(x: Array, batch: int) -> list[Any]:
    matrices = [weights(96, depth) for depth in (80, 96) for _ in range(4)]
    biases = [weights(96, depth=1) for _ in range(4)]
    return [x, *matrices, *[None] * 3, *biases, None, None, state(batch, 96), state(batch, 96)]


def rnn(x: Array, batch: int) -> list[Any]:
    return [x, weights(96, 80), weights(96, 96), weights(96, depth=1), state(batch, 96)]


TANH = {"fused_activation_function": "TANH"}
add("LSTM", lambda n: lstm(floats(n, 80), n), **TANH)
add("RNN", lambda n: rnn(floats(n, 80), n), **TANH)
add("UNIDIRECTIONAL_SEQUENCE_LSTM", lambda n: lstm(floats(n, 1, 80), 1), time_major=True, **TANH)
add("UNIDIRECTIONAL_SEQUENCE_RNN", lambda n: rnn(floats(n, 1, 80), 1), time_major=True, **TANH)
add(
    "SVDF",
    lambda n: [floats(n, 80), weights(64, 80), weights(64, 8), weights(64, depth=1), state(n, 512)],
    rank=1,
)

# ---- Selecting and moving

add("NON_MAX_SUPPRESSION_V4", lambda n: [boxes(n * 8), floats(n * 8), 100, 0.5, 0.0], "int32 int32")
add(
    "NON_MAX_SUPPRESSION_V5",
    lambda n: [boxes(n * 8), floats(n * 8), 100, 0.5, 0.0, 0.5],
    "int32 float32 int32",
)
DETECTING = {
    "max_detections": 20,
    "max_classes_per_detection": 1,
    "num_classes": 90,
    "nms_score_threshold": 0.3,
    "nms_iou_threshold": 0.5,
} | dict.fromkeys(["x_scale", "y_scale", "w_scale", "h_scale"], 10.0)
add(
    "TFLite_Detection_PostProcess",
    lambda n: [floats(1, n * 8, 4), floats(1, n * 8, 91), Constant(floats(n * 8, 4, low=0.1))],
    "float32 " * 4,
    custom=DETECTING,
)
add("UNIQUE", lambda n: [places(n * 100, high=n * 10)], "int32 int32", idx_out_type="int32")
add("WHERE", lambda n: [flags(n, WIDTH)], "int64")
add("CONCATENATION", lambda n: [image(n, 8), image(n, 16)], int8="all", axis=3)
add("PACK", lambda n: [floats(n, 500), floats(n, 500)], values_count=2, axis=2)
add("UNPACK", lambda n: [floats(n, 500, 2)], "float32 float32", num=2, axis=2)
add("SPLIT", lambda n: [3, image(n)], "float32 float32", int8="all", num_splits=2)
add("SPLIT_V", lambda n: [image(n), [4, 20], 3], "float32 float32", num_splits=2)
add("RESHAPE", lambda n: [matrix(n), [-1, 50]])
add("EXPAND_DIMS", lambda n: [matrix(n), 0])
add("SQUEEZE", lambda n: [image(n)])
add("TRANSPOSE", lambda n: [image(n), [0, 3, 1, 2]], int8="all")
add("SLICE", lambda n: [image(n), [0, 1, 1, 4], [1, n // 2 - 2, 80, 16]], int8="all")
add("STRIDED_SLICE", lambda n: [image(n), [0] * 4, [1, n // 2, 84, 24], [1, 2, 2, 1]], int8="all")
add("BROADCAST_TO", lambda n: [floats(n, 1, 20), [n, 50, 20]])
add("TILE", lambda n: [floats(n, 50), [2, 10]])
BORDER = [[0, 0], [2, 2], [2, 2], [0, 0]]
add("PAD MIRROR_PAD", lambda n: [image(n), BORDER], int8="all")
add("PADV2", lambda n: [image(n), BORDER, 1.0])
add(
    "STABLEHLO_PAD",
    lambda n: [matrix(n), 0.0],
    edge_padding_low=[1, 1],
    edge_padding_high=[1, 1],
    interior_padding=[0, 1],
)
add("DILATE", lambda n: [floats(n, 250), [2, 2], 0.0])
add("DEPTH_TO_SPACE SPACE_TO_DEPTH", lambda n: [image(n)], int8="all", block_size=2)
add("SPACE_TO_BATCH_ND", lambda n: [image(n), [2, 2], [[0, 0]] * 2], int8="all")
add("BATCH_TO_SPACE_ND", lambda n: [floats(4, n // 4, 42, 24), [2, 2], [[0, 0]] * 2], int8="all")
add("REVERSE_V2", lambda n: [matrix(n), [1]])
add(
    "REVERSE_SEQUENCE",
    lambda n: [floats(n, 10, 100), places(n, high=10) + 1],
    seq_dim=1,
    batch_dim=0,
)
add("MATRIX_DIAG", lambda n: [floats(n, 32)])
add("MATRIX_SET_DIAG", lambda n: [floats(n, 32, 32), floats(n, 32)])
add("DYNAMIC_UPDATE_SLICE", lambda n: [matrix(n), floats(4, WIDTH), np.array([9, 0], np.int32)])
add("GATHER", lambda n: [matrix(n), places(500, high=WIDTH)], int8="all", axis=1)
add("GATHER_ND", lambda n: [floats(100, 100, 4), places(n * 250, 2, high=100)])
add("EMBEDDING_LOOKUP", lambda n: [places(n * 4, high=WIDTH), weights(WIDTH, 250)])
add(
    "EMBEDDING_LOOKUP_SPARSE",
    lambda n: [
        places(n * 4, high=WIDTH),
        np.argwhere(np.ones((n, 4))).astype(np.int32),
        np.array([n, 4], np.int32),
        floats(n * 4),
        weights(WIDTH, 250),
    ],
)
add(
    "SCATTER_ND",
    lambda n: [
        rng.permutation(n * 10)[: n * 5, None].astype(np.int32),
        floats(n * 5, 100),
        [n * 10, 100],
    ],
)
add("SEGMENT_SUM", lambda n: [floats(n * 10, 100), np.arange(n * 10, dtype=np.int32) // 4])
add(
    "UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM",
    lambda n: [floats(n * 10, 100), places(n * 10, high=n), n],
)
