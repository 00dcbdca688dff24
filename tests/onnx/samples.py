"""One-node models in which the attributes and optional inputs matter that the backend suite leaves
out, or leaves at their defaults."""

import numpy as np
from harness import random
from onnx import TensorProto, helper, numpy_helper

from tests.onnx.microsoft import fed, floats
from tests.onnx.nodes import Fed, single
from tests.onnx.texts import ints, parse

REDUCTIONS = ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]
DOUBLE = TensorProto.DOUBLE


def old_forms():
    x = fed(2, 1, 4)
    yield single("Clip", x, min=-0.5, max=0.5, opset=10)
    yield single("Pad", x, pads=[0, 1, 0, 0, 0, 2], value=1.5, opset=10)
    yield single("Slice", x, starts=[1], ends=[3], axes=[2], opset=9)
    yield single("Split", x, axis=2, split=[1, 3], outputs=2, opset=12)
    yield single("Squeeze", fed(1, 2, 1), axes=[0], opset=12)
    yield single("Unsqueeze", x, axes=[0], opset=12)
    yield single("TopK", fed(3, 4), k=2, axis=0, outputs=2, opset=9)
    yield single("Upsample", fed(1, 1, 2, 3), scales=[1.0, 1, 2, 2], mode="linear", opset=7)
    statistics = [floats(3, 4) + 3 for _ in range(4)]
    yield single("BatchNormalization", fed(2, 3, 4), *statistics, spatial=0, opset=7)
    for kind in REDUCTIONS:
        x = Fed(floats(2, 3) + 3)
        yield single("Reduce" + kind, x, axes=[1], opset=12)
        yield single("Reduce" + kind, x, noop_with_empty_axes=1, opset=18)


def windows():
    w, window = floats(4, 2, 2, 2), {"dilations": [2, 1], "strides": [1, 2], "group": 2}
    yield single("Conv", fed(1, 4, 5, 5), w, floats(4), **window)
    yield single("ConvTranspose", fed(1, 4, 3, 3), w, floats(2))
    yield single("DeformConv", fed(1, 4, 5, 5), w, fed(1, 8, 3, 2), **window)
    x, w = Fed(random("uint8", (1, 4, 5, 5))), random("uint8", (4, 2, 2, 2))
    step, zero = np.float32(0.5), np.uint8(128)
    for more in window | {"pads": [1, 0, 0, 1]}, {"auto_pad": "SAME_UPPER", "group": 2}:
        yield single("ConvInteger", x, w, **more)
        operands = x, step, zero, w, step, zero, np.float32(67), zero, random("int32", [4])
        yield single("QLinearConv", *operands, **more)
    yield single("LpPool", fed(1, 1, 5), kernel_shape=[2], strides=[2], ceil_mode=1)
    places = ints(0, 2).reshape(1, 1, 2)
    yield single("MaxUnpool", fed(1, 1, 2), places, kernel_shape=[3], strides=[2], pads=[1, 0])
    regions = np.float32([[0, 1, 6, 7]]), ints(0)
    yield single("RoiAlign", fed(1, 1, 4, 4), *regions, spatial_scale=0.5)


def cells():
    for kind, gates, functions in ("RNN", 1, 1), ("GRU", 3, 2), ("LSTM", 4, 3):
        operands = fed(3, 3, 4), floats(1, 2 * gates, 4), floats(1, 2 * gates, 2)
        states = [fed(1, 3, 2) for _ in range(1 + (kind == "LSTM"))]
        operands += floats(1, 4 * gates), Fed(np.int32([3, 1, 0])), *states
        names = ["HardSigmoid"] + ["Tanh"] * (functions - 1)
        options = {"activations": names, "activation_alpha": [0.3], "activation_beta": [0.4]}
        yield single(kind, *operands, hidden_size=2, clip=1.0, **options)
        for flag in {"GRU": ["linear_before_reset"], "LSTM": ["input_forget"]}.get(kind, []):
            yield single(kind, *operands, hidden_size=2, **{flag: 1})


def constants():
    for name, value in {"int": 3, "ints": [3, 4], "float": 0.5, "floats": [0.5, 2.0]}.items():
        yield single("Constant", **{f"value_{name}": value})
    yield single("Constant", value_string="grün")
    yield single("Constant", value_strings=["a", ""])
    for kind in "Blackman", "Hamming", "Hann":
        yield single(kind + "Window", np.int64(6), output_datatype=DOUBLE, periodic=0)
    sizes = np.int64(3), np.int64(16), np.int64(8000), np.float32(0), np.float32(4000)
    yield single("MelWeightMatrix", *sizes, output_datatype=DOUBLE)


def control():
    def body(text):
        return parse(text).graph

    turn = body("""(int64 i, bool c, float v) => (bool d, float w) <int64 last = {4}> {
        d = Less (i, last)  w = Add (v, v) }""")
    for limit, goes_on in (2, True), (3, False):
        yield single("Loop", Fed(np.int64(limit)), Fed(np.bool_(goes_on)), fed(), body=turn)
    step = body("(float[2] v) => (float[2] w) { w = Neg (v) }")
    flags = {
        f"scan_{end}_{what}": [1] for end in ("input", "output") for what in ("axes", "directions")
    }
    yield single("Scan", fed(2, 3), body=step, num_scan_inputs=1, **flags)
    yield single("Scan", None, fed(1, 3, 2), body=step, num_scan_inputs=1, directions=[1], opset=8)


def the_rest():
    statistics = [floats(3) + 3 for _ in range(4)]
    options = {"training_mode": 1, "momentum": 0.5, "outputs": 3}
    yield single("BatchNormalization", fed(2, 3, 4), *statistics, **options)
    x, gain = fed(2, 3, 4), floats(3, 4)
    yield single("SimplifiedLayerNormalization", x, gain, axis=1, epsilon=0.5)
    yield single("SimplifiedLayerNormalization", x, gain[0], outputs=2)
    yield single("DFT", fed(1, 5, 1), np.int64(8))
    yield single("STFT", fed(1, 9, 1), np.int64(2), None, np.int64(4), onesided=0)
    stored = Fed(random("uint8", (2, 2)))
    yield single("DequantizeLinear", stored, floats(2), axis=0)
    yield single("MatMulInteger", stored, stored, None, np.uint8(9))
    boxes, scores = np.float32([[[1, 1, 2, 2], [3, 3, 4, 4]]]), np.float32([[[0.9, 0.8]]])
    limits = ints(2), np.float32([0.01])
    yield single("NonMaxSuppression", Fed(boxes), Fed(scores), *limits, center_point_box=1)
    yield single("OptionalHasElement", fed(2))
    yield single("Swish", fed(5), alpha=0.5, opset=24)
    yield single("TensorScatter", fed(1, 4, 2, 2), fed(1, 1, 2, 2), ints(2), axis=1, opset=24)


def with_a_peer():
    """ONNX Runtime runs these."""
    for family in old_forms, windows, cells, constants, control, the_rest:
        yield from family()


def with_answers():
    """It does not run these, so each comes with its answer."""
    x = floats(2, 3)
    yield single("Reshape", Fed(x), shape=[3, 2], opset=4), [x.reshape(3, 2)]
    values, places = numpy_helper.from_array(x[0, :2]), numpy_helper.from_array(ints(1, 2))
    sparse = helper.make_sparse_tensor(values, places, [4])
    yield single("Constant", sparse_value=sparse), [np.float32([0, *x[0, :2], 0])]
    stored = random("int8", [4])
    options = {"output_dtype": TensorProto.FLOAT16, "opset": 23}
    yield (
        single("DequantizeLinear", Fed(stored), np.float32(2), **options),
        [np.float16(stored) * 2],
    )


def containers():
    """test_containers.py checks these."""
    yield single("SequenceEmpty", dtype=TensorProto.INT32)
    yield single("SequenceConstruct", fed(2), fed(3, 1))
    yield single("Optional", fed(2))
    yield single("Optional", type=helper.make_tensor_type_proto(TensorProto.FLOAT, [2]))
    items = [floats(2, 3), floats(2, 3)]
    yield single("SequenceLength", Fed(items))
    yield single("SequenceAt", Fed(items), Fed(np.int32(-1)))
    yield single("SequenceErase", Fed(items), np.int64(0))
    yield single("ConcatFromSequence", Fed(items), axis=1, new_axis=1)


def random_draws():
    """Only their distributions can be checked, as test_graphs.py does."""
    for kind, options in (
        ("Normal", {"mean": 1.0, "scale": 2.0}),
        ("Uniform", {"low": -1.0, "high": 2.0}),
    ):
        options |= {"dtype": DOUBLE, "seed": 3.0}
        yield single("Random" + kind, shape=[4], **options)
        yield single(f"Random{kind}Like", fed(4), **options)
    yield single("Multinomial", fed(1, 3), sample_size=30, dtype=TensorProto.INT64, seed=3.0)
    yield single("Bernoulli", Fed(np.full(30, 0.5, np.float32)), dtype=DOUBLE, seed=3.0)
