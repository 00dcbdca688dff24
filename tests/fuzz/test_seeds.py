"""Seeds that the other tests do not leave.

Most are ONNX and MindSpore Lite operators that only other people's test data covers.
"""

import io
import json
import zipfile

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from harness import single
from harness.command import SEED_BYTES, keep_seed, twite
from harness.ms import MsModel, longs, write

from tests.onnx.nodes import Fed, Net
from tests.onnx.texts import floats, ints, parse


def reals(*values):
    return np.array(values, np.float32)


def zeros(*shape, kind=np.int64):
    return np.zeros(shape, kind)


X, IMAGE, HEADS, STEPS = floats(3, 4), floats(1, 2, 5, 4), floats(1, 2, 3, 4), floats(1, 3, 8)
TWO, HALF, BYTES = np.int64(2), np.float32(0.5), zeros(3, 4, kind=np.uint8) + 9
BOXES = reals(0, 0, 1, 1, 0, 0.1, 1, 1.1, 2, 2, 3, 3).reshape(1, 3, 4)
WINDOW = {"kernel_shape": [2, 2], "strides": [1, 1], "pads": [0] * 4, "dilations": [1, 1]}

# Operators that share their operands and attributes. The mutator swaps in the plainer ones.
ONNX = [
    (
        "Relu Selu Celu Shrink Mish Gelu Swish Sign IsInf Abs Size Shape EyeLike",
        [X],
        {"alpha": 1.0},
    ),
    ("NonZero Bernoulli RandomNormalLike RandomUniformLike Dropout Transpose", [X], {}),
    ("Softmax LogSoftmax Hardmax Flatten LpNormalization LogCumSumExp", [IMAGE], {"axis": 1}),
    ("ArgMax ArgMin", [IMAGE], {"axis": 1, "keepdims": 0, "select_last_index": 1}),
    ("Add Pow Mod Mean Max Less PRelu SwiGLU CastLike", [X, X], {"fmod": 1}),
    ("BitShift BitwiseAnd Div Mod", [BYTES, BYTES], {"direction": "RIGHT"}),
    ("Cast BitCast", [X], {"to": 6}),
    ("Clip", [X, -HALF, HALF], {}),
    ("Where", [X > 0, X, X], {}),
    ("Concat", [X, X, X], {"axis": 1}),
    ("Split", [X], {"axis": 1, "outputs": 3}),
    ("Split", [X, ints(1, 3)], {"axis": 1, "outputs": 2}),
    ("Slice", [IMAGE, ints(4, 0), ints(0, 3), ints(2, 3), ints(-1, 2)], {}),
    ("Reshape Expand Tile CenterCropPad", [X, ints(3, 4)], {"allowzero": 0}),
    ("Squeeze Unsqueeze ReduceSum ReduceL2 ReduceLogSumExp ReduceMax", [IMAGE, ints(0)], {}),
    ("ReduceProd ReduceMean", [IMAGE, ints(1, 3)], {"keepdims": 0, "noop_with_empty_axes": 1}),
    ("CumSum CumProd", [IMAGE, TWO], {"exclusive": 1, "reverse": 1}),
    ("TopK", [X, ints(2)], {"axis": 1, "largest": 0, "outputs": 2}),
    *[("Pad", [X, ints(1, -1), None, ints(1)], {"mode": m}) for m in ("reflect", "edge", "wrap")],
    ("Pad", [X, ints(1, 0, 2, 1), HALF], {}),
    ("Trilu", [X, TWO], {"upper": 0}),
    ("DepthToSpace SpaceToDepth", [floats(1, 4, 2, 2)], {"blocksize": 2, "mode": "CRD"}),
    ("ReverseSequence", [X, ints(1, 2, 3)], {"batch_axis": 0, "time_axis": 1}),
    ("Pack", [BYTES], {"bits": 4, "axis": -1, "group_size": 1}),
    ("Unpack", [BYTES, ints(5)], {"radix": 3, "group_size": 5}),
    ("Gather GatherElements GatherND", [X, zeros(3, 1)], {"axis": 1, "batch_dims": 1}),
    *[("ScatterElements", [X, zeros(3, 4), X], {"reduction": r}) for r in ("add", "mean", "max")],
    ("ScatterND", [X, zeros(3, 1), X], {}),
    ("TensorScatter", [IMAGE, HEADS, ints(1)], {"mode": "circular", "axis": 2}),
    ("Compress", [X, X[0] > 0], {"axis": 1}),
    ("Unique", [X], {"outputs": 4, "sorted": 1}),
    ("Unique", [X], {"outputs": 4, "axis": 0}),
    ("OneHot", [ints(0, -1), TWO, reals(0, 1)], {"axis": 0}),
    ("Range", [TWO, TWO * 4, TWO], {}),
    ("Range", [HALF, HALF * 9, HALF], {}),
    ("ConstantOfShape", [ints(2, 3)], {"value": onnx.numpy_helper.from_array(reals(1))}),
    ("RandomNormal RandomUniform", [], {"shape": [2, 3], "seed": 1.0}),
    ("Multinomial", [X], {"sample_size": 2}),
    ("Det", [floats(2, 3, 3)], {}),
    ("Gemm", [X, X, X[:, 0]], {"transB": 1, "transA": 0, "alpha": 1.0, "beta": 2.0}),
    ("GroupedMatMul", [X, floats(2, 4, 5), zeros(3, 1), floats(2, 5)], {}),
    *[("Einsum", [X, X], {"equation": e}) for e in ("ij,kj->ik", "...j,...j", "ij,ij->j")],
    ("Einsum", [floats(2, 3, 3)], {"equation": "...ii->...i"}),
    ("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", [X, zeros(3), X[0]], {"ignore_index": 1}),
    ("BatchNormalization", [IMAGE, *[reals(1, 2)] * 4], {"training_mode": 1, "outputs": 3}),
    ("GroupNormalization InstanceNormalization", [IMAGE, *[reals(1, 2)] * 2], {"num_groups": 2}),
    ("LayerNormalization", [X, X[0], X[0]], {"axis": 1, "outputs": 3}),
    ("RMSNormalization", [X, X[0]], {"axis": 1}),
    ("MeanVarianceNormalization LRN GlobalLpPool GlobalMaxPool", [IMAGE], {"size": 3, "p": 2}),
    ("LpPool AveragePool", [IMAGE], WINDOW | {"ceil_mode": 1, "count_include_pad": 1}),
    ("MaxPool", [IMAGE], WINDOW | {"outputs": 2, "storage_order": 1}),
    ("MaxUnpool", [IMAGE, zeros(1, 2, 5, 4)], WINDOW),
    ("Col2Im", [floats(1, 4, 6), ints(3, 4), ints(2, 2)], WINDOW),
    (
        "DeformConv",
        [HEADS, floats(2, 2, 2, 2), floats(1, 8, 2, 3), None, floats(1, 4, 2, 3)],
        WINDOW,
    ),
    *[
        ("GridSample", [IMAGE, floats(1, 2, 3, 2)], {"mode": mode, "padding_mode": beyond})
        for mode, beyond in [("linear", "zeros"), ("cubic", "reflection"), ("nearest", "border")]
    ],
    ("AffineGrid", [floats(1, 2, 3), ints(1, 2, 3, 4)], {"align_corners": 1}),
    *[
        ("RoiAlign", [IMAGE, BOXES[0], zeros(3)], {"output_height": 2, "sampling_ratio": ratio})
        for ratio in (0, 2)
    ],
    ("Resize", [IMAGE, None, None, ints(3, 7)], {"axes": [2, 3], "mode": "cubic", "antialias": 1}),
    (
        "Resize",
        [X, reals(0, 0.1, 1, 0.9), reals(2, 1.5)],
        {"mode": "linear", "coordinate_transformation_mode": "tf_crop_and_resize"},
    ),
    ("NonMaxSuppression", [BOXES, floats(1, 2, 3), ints(2), reals(0.5), reals(0)], {}),
    ("DFT", [floats(1, 6, 2), TWO * 4, TWO - 1], {"inverse": 1, "onesided": 0}),
    ("STFT", [floats(1, 16, 1), TWO, X[0], TWO * 2], {"onesided": 1}),
    ("HannWindow HammingWindow BlackmanWindow", [TWO * 3], {"periodic": 0}),
    ("MelWeightMatrix", [TWO * 2, TWO * 8, TWO * 400, HALF, HALF * 700], {}),
    ("Attention", [HEADS] * 3 + [floats(3, 6), HEADS, HEADS], {"is_causal": 1, "outputs": 4}),
    ("Attention", [STEPS] * 3 + [None] * 3 + [ints(2)], {"q_num_heads": 2, "kv_num_heads": 2}),
    ("Attention", [HEADS] * 3 + [floats(3, 2) > 0], {"left_window_size": 1, "softcap": 2.0}),
    ("RotaryEmbedding", [HEADS, floats(5, 2), floats(5, 2), zeros(1, 3)], {"interleaved": 1}),
    ("CausalConvWithState", [STEPS, floats(3, 1, 2), X[:, 0]], {"outputs": 2, "dilation": 1}),
    (
        "LinearAttention",
        [STEPS] * 3 + [None, floats(1, 3, 2), floats(1, 3, 2)],
        {"q_num_heads": 2, "kv_num_heads": 2, "outputs": 3},
    ),
    ("QuantizeLinear", [X, X[:, :2] ** 2, BYTES[:, :2]], {"axis": 1, "block_size": 2}),
    ("DequantizeLinear", [BYTES, X[0] ** 2, BYTES[0]], {"axis": 1}),
    ("DynamicQuantizeLinear", [X], {"outputs": 3}),
]

BODY = "body = b (float[4] s, float[4] r) => (float[4] t, float[4] u) { t = Add(s, r) u = Neg(t) }"
SCAN = (
    f"(float[4] a, float[3, 4] x) => (y, z) {{ y, z = Scan <num_scan_inputs = 1, {BODY}> (a, x) }}"
)


def own_attributes(kind, shared):
    """Of a group's attributes, those that this operator has. Twite refuses any other."""
    if not onnx.defs.has(kind):
        return shared
    names = {"outputs", *onnx.defs.get_schema(kind).attributes}
    return {name: value for name, value in shared.items() if name in names}


def onnx_models():
    for kinds, operands, attributes in ONNX:
        for kind in kinds.split():
            for fed in {1, len(operands)}:
                net = Net(29)
                given = [x if x is None or i >= fed else Fed(x) for i, x in enumerate(operands)]
                net.op(kind, *given, **own_attributes(kind, attributes))
                yield kind, net.model(is_open=fed > 1).SerializeToString()
    yield "Scan", parse(SCAN).SerializeToString()
    model = parse("(float[4] x) => (y) <float[4] w = {1, 2, 3, 4}> { y = Add(x, w) }")
    weight = model.graph.initializer[0]
    weight.data_location = weight.EXTERNAL
    for key, value in {"location": "weights", "offset": "4080", "length": "16"}.items():
        weight.external_data.add(key=key, value=value)
    yield "external data", model.SerializeToString()


def ms_models():
    """Every primitive on a few sets of operands, which few of them can take as they are."""
    pair = np.array([1, 1], np.int32)
    for tag in range(1, 213):
        for operands in [X], [floats(2, 3), pair], [floats(1, 2, 2, 4), pair, pair]:
            model = MsModel()
            model.op(tag, [model.feed(operands[0]), *operands[1:]])
            yield bytes(model)
    pairs = {0: [{0: longs(0, 0)}, {0: longs(1, 1)}]}
    for tag, operands, options in [
        (
            46,
            [BOXES, floats(1, 3, 3), BOXES[0]],
            {2: reals(5, 5, 10, 10)} | dict.fromkeys(range(5, 9), TWO),
        ),
        (87, [floats(2, 1, 2), *[floats(1, 8, 2)] * 2, floats(1, 16), *[floats(1, 1, 2)] * 2], {}),
        (141, [floats(1, 2, 2, 1)], {0: longs(2, 2), 1: pairs}),
        (107, [X], {0: pairs}),
        (68, [X, *[X[0]] * 4], {}),
    ]:
        model = MsModel()
        model.op(tag, [model.feed(operands[0]), *operands[1:]], options)
        yield bytes(model)


def zipped(files, start=b""):
    stream = io.BytesIO(start)
    with zipfile.ZipFile(stream, "a") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return stream.getvalue()


def with_metadata():
    builder = flatbuffers.Builder()
    unit = {0: np.uint8(1), 1: {0: reals(1), 1: reals(1, 2, 3)}}
    sound = {0: np.uint8(4), 1: {0: np.int32(16000)}}
    tensor = {2: ["batch"], 3: sound, 4: [unit], 6: [{0: "labels", 2: np.uint8(2)}]}
    builder.Finish(write(builder, {0: "name", 3: [{2: [tensor], 3: [tensor]}]}))
    m = single("NEG", [X])
    m.file.metadata = [schema.MetadataT("TFLITE_METADATA", len(m.file.buffers))]
    m.file.buffers.append(schema.BufferT(np.frombuffer(builder.Output(), np.uint8)))
    return zipped({"labels": "cat\ndog\n"}, bytes(m))


def small_files():
    for array in X, np.asfortranarray(IMAGE.astype(">c8")), np.bool_(1), zeros(0, 2):
        for version in (1, 0), (3, 0):
            stream = io.BytesIO()
            np.lib.format.write_array(stream, np.asanyarray(array), version)
            yield stream.getvalue()
    yield from (b"\xef\xbb\xbfcat\r\n\r\ndog \nemu", b"0 cat\n2: dog\n3. emu\n", b"1,cat\n2,dog")
    chain = {
        "major-version": "1",
        "models": ["a", "./b"],
        "model-types": ["tflite", "circle"],
        "pkg-inputs": ["0:0:0"],
        "pkg-outputs": ["1:0:0"],
        "model-connect": [{"from": "0:0:0", "to": ["1:0:0"]}],
    }
    model = bytes(single("NEG", [X]))
    for manifest in json.dumps(chain), json.dumps({"models": ["a"]}):
        yield manifest.encode()
        yield zipped({"p/metadata/MANIFEST": manifest, "p/a": model, "p/b": model})
    yield with_metadata()


def test_each_onnx_seed_opens(tmp_path):
    """One that is refused at once would take the fuzzers nowhere."""
    (tmp_path / "weights").write_bytes(bytes(4096))
    for name, seed in onnx_models():
        (tmp_path / "model").write_bytes(seed)
        done = twite("inspect", tmp_path / "model")
        assert done.returncode == 0, (name, done.stderr)
        keep_seed(seed)


def test_other_seeds_fit_a_fuzzer():
    for seed in *ms_models(), *small_files():
        assert 0 < len(seed) <= SEED_BYTES
        keep_seed(seed)
