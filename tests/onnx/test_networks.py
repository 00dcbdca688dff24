"""Convolutions, pools, norms, resizing, cells and spectra, where the backend suite has gaps."""

import numpy as np
import pytest
from harness import random, rng
from onnx import helper
from onnx.reference import ReferenceEvaluator

from tests.onnx.nodes import Fed, single

each = pytest.mark.parametrize


def floats(*shape):
    return random("float32", shape)


def some(low, high, count):
    return rng.integers(low, high, count, endpoint=True).tolist()


@each("trial", range(4))
@each("rank", [1, 2, 3])
@each("padding", ["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])
def test_conv(padding, rank, trial):
    groups, ins, outs = [(1, 3, 5), (2, 2, 3), (4, 1, 1), (3, 1, 2)][trial]
    options = {"strides": some(1, 3, rank), "group": groups, "auto_pad": padding}
    if padding == "NOTSET":
        options |= {"pads": some(0, 2, 2 * rank), "dilations": some(1, 2, rank)}
    x = floats(2, groups * ins, *some(7, 9, rank))
    weights = floats(groups * outs, ins, *some(3, 4, rank))
    single("Conv", Fed(x), weights, floats(groups * outs), opset=7 + 4 * trial, **options).check()


@each("groups", [1, 2])
@each("rank", [1, 2, 3])
@each("padding", ["pads", "dilations", "output_shape", "SAME_UPPER", "SAME_LOWER"])
def test_conv_transpose(padding, rank, groups):
    extents, size, strides = some(3, 5, rank), some(3, 4, rank), some(2, 3, rank)
    full = (np.array(extents) - 1) * strides + size
    options = {
        "pads": {"pads": some(0, 2, 2 * rank), "output_padding": some(0, 1, rank)},
        "dilations": {"dilations": some(2, 3, rank)},
        "output_shape": {"output_shape": (full - some(1, 3, rank)).tolist()},
    }.get(padding, {"auto_pad": padding})
    operands = Fed(floats(2, 4, *extents)), floats(4, 3, *size), floats(3 * groups)
    single("ConvTranspose", *operands, strides=strides, group=groups, **options).check()


@each("ceil", [0, 1])
@each("rank", [1, 2, 3])
@each(
    ("kind", "options"),
    [
        ("MaxPool", {}),
        ("MaxPool", {"outputs": 2}),
        ("MaxPool", {"outputs": 2, "storage_order": 1}),
        ("AveragePool", {}),
        ("AveragePool", {"count_include_pad": 1}),
        ("LpPool", {"p": 3}),
    ],
)
def test_pool(kind, options, rank, ceil):
    window = {"kernel_shape": some(2, 4, rank), "strides": some(1, 3, rank), "ceil_mode": ceil}
    x = Fed(floats(2, 5, *some(6, 9, rank)))
    single(kind, x, pads=some(0, 1, 2 * rank), **window, **options).check()


@each("kind", ["MaxPool", "AveragePool"])
@each("size", [(70,), (9, 40), (4, 5, 30)])
def test_a_pool_alone_needs_no_transpose(kind, size):
    window = {
        "kernel_shape": [3] * len(size),
        "strides": [2] * len(size),
        "pads": [1] * 2 * len(size),
    }
    model = single(kind, Fed(floats(2, 9, *size)), **window)
    model.check()
    assert [kernel for _, kernel, _ in model.steps()] == ["pool"]


@each("equation", ["ij,ij->i", "ij,ji->j", "ij,ij->", "ij,ji->ji"])
def test_einsum_of_the_same_axes(equation):
    single("Einsum", Fed(floats(40, 40)), Fed(floats(40, 40)), equation=equation).check()


@each("length", [1, 6, 77, 134, 400, 1009])
@each("inverse", [0, 1])
def test_a_float64_spectrum_keeps_its_digits(length, inverse):
    x = random("float64", (3, length, 2))
    y = (np.fft.ifft if inverse else np.fft.fft)(x[..., 0] + 1j * x[..., 1])
    wanted = np.stack([y.real, y.imag], -1)
    single("DFT", Fed(x), inverse=inverse, opset=17).check([wanted], relative=1e-11)


@each("kind", ["MaxPool", "AveragePool"])
def test_pool_edges(kind):
    x = Fed(floats(1, 9, 2, 7))
    single(kind, x, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1).check()
    single(kind, x, kernel_shape=[2, 4], strides=[1, 2], auto_pad="SAME_LOWER").check()


@each("shape", [(3, 4), (2, 4, 5), (2, 4, 3, 5), (1, 4, 2, 3, 2)])
def test_norms(shape):
    x, lists = Fed(floats(*shape)), [floats(4), floats(4), floats(4), floats(4) + 3]
    for opset in 7, 9, 15:
        single("BatchNormalization", x, *lists, opset=opset, epsilon=0.01).check()
    single("LpNormalization", x, axis=1, p=1).check()
    if len(shape) > 2:
        single("InstanceNormalization", x, *lists[:2]).check()
        single("GroupNormalization", x, *lists[:2], num_groups=2).check()
        single("GlobalAveragePool", x).check()


def test_group_norm_with_a_gain_for_each_group():
    x, gain, offset = floats(2, 6, 5), floats(2), floats(2)
    groups = x.reshape(2, 2, -1).astype(np.float64)
    normal = (groups - groups.mean(2, keepdims=True)) / np.sqrt(groups.var(2, keepdims=True) + 1e-5)
    wanted = (normal * gain[:, None] + offset[:, None]).reshape(x.shape).astype(np.float32)
    single("GroupNormalization", Fed(x), gain, offset, num_groups=2, opset=18).check([wanted])


GRIDS = ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel", "half_pixel_symmetric"]


@each("grid", GRIDS)
@each("mode", ["nearest", "linear", "cubic"])
def test_resize(mode, grid):
    x, options = Fed(floats(2, 3, 6, 7)), {"mode": mode, "coordinate_transformation_mode": grid}
    single("Resize", x, None, np.float32([1, 1, 2, 1.7]), **options).check()
    single("Resize", x, None, None, Fed(np.int64([2, 3, 4, 16])), **options).check()
    if mode != "cubic":
        for shape, scales in ((2, 3, 9), [1, 1, 4]), ((1, 2, 3, 4, 5), [1, 1, 2, 0.5, 2]):
            single("Resize", Fed(floats(*shape)), None, np.float32(scales), **options).check()


@each("mode", ["nearest", "linear"])
def test_old_resize(mode):
    x, scales = Fed(floats(1, 3, 4, 5)), np.float32([1, 1, 2, 2.5])
    single("Upsample", x, scales=scales.tolist(), mode=mode, opset=7).check()
    single("Upsample", x, scales, mode=mode, opset=9).check()
    single("Resize", x, scales, mode=mode, opset=10).check()
    single("Resize", x, np.float32([1, 1, 0.6, 0.7]), mode=mode, opset=10).check()
    empty = np.float32([])
    single("Resize", x, empty, empty, np.int64([1, 3, 8, 3]), mode=mode, opset=11).check()


def test_an_image_reaches_the_resize_kernel():
    net = single("Resize", Fed(floats(1, 3, 4, 5)), None, np.float32([1, 1, 2, 2]), mode="linear")
    assert ("Resize", "resize", "float32") in net.steps()


@each("outside", [0, 1])
@each("antialias", [0, 1])
@each("mode", ["linear", "cubic"])
def test_resize_one_axis_at_a_time(mode, antialias, outside):
    options = {"mode": mode, "antialias": antialias, "exclude_outside": outside, "opset": 19}
    # The last has more taps than are worked out at once, and with antialiasing one output has.
    for shape, sizes in ((1, 6, 9, 8), [2, 9, 4, 11]), ((3, 7), [5, 3]), ((2, 2500), [700, 1]):
        x = floats(*shape)
        net = single("Resize", Fed(x), None, None, np.int64(sizes), **options)
        assert ("Resize", "resize", "float32") in net.steps()
        node = helper.make_node(
            "Resize",
            ["x", "", "", "sizes"],
            ["y"],
            mode=mode,
            antialias=antialias,
            exclude_outside=outside,
        )
        net.check(ReferenceEvaluator(node).run(None, {"x": x, "sizes": np.int64(sizes)}))


CELLS = {"RNN": 1, "GRU": 3, "LSTM": 4}


def cell(kind, direction="forward", lengths=None, **options):
    ways, rows, is_lstm = 1 + (direction == "bidirectional"), 5 * CELLS[kind], kind == "LSTM"
    weights = [floats(ways, rows, 4) / 2, floats(ways, rows, 5) / 4, floats(ways, 2 * rows) / 2]
    states = [Fed(floats(ways, 3, 5)) for _ in range(1 + is_lstm)]
    operands = [Fed(floats(6, 3, 4)), *weights, lengths, *states] + [floats(ways, 15)] * is_lstm
    options |= {"outputs": 2 + is_lstm, "hidden_size": 5, "direction": direction}
    return single(kind, *operands, **options)


@each("direction", ["forward", "reverse", "bidirectional"])
@each("kind", CELLS)
def test_cells(kind, direction):
    cell(kind, direction).check()
    cell(kind, direction, Fed(np.int32([2, 6, 1])), clip=0.8).check()


@each(
    ("kind", "options"),
    [
        ("GRU", {"linear_before_reset": 1}),
        ("LSTM", {"input_forget": 1}),
        ("RNN", {"activations": ["Relu"]}),
        ("RNN", {"activations": ["Softplus"]}),
        ("GRU", {"activations": ["Sigmoid", "Elu"], "activation_alpha": [0.5]}),
        ("GRU", {"activations": ["Sigmoid", "ThresholdedRelu"], "activation_alpha": [0.5]}),
        (
            "LSTM",
            {
                "activations": ["HardSigmoid", "ScaledTanh", "Softsign"],
                "activation_alpha": [0.3, 0.9],
                "activation_beta": [0.4, 0.7],
            },
        ),
        (
            "LSTM",
            {
                "activations": ["Sigmoid", "LeakyRelu", "Affine"],
                "activation_alpha": [0.3, 0.5],
                "activation_beta": [0.1],
            },
        ),
    ],
)
def test_cell_options(kind, options):
    cell(kind, **options).check()


@each("corners", [0, 1])
@each("beyond", ["zeros", "border", "reflection"])
@each("mode", ["bilinear", "nearest", "bicubic"])
def test_grid_sample(mode, beyond, corners):
    options = {"mode": mode, "padding_mode": beyond, "align_corners": corners, "opset": 16}
    single("GridSample", Fed(floats(2, 3, 5, 6)), Fed(floats(2, 4, 7, 2)), **options).check()


@each("opset", [10, 16])
@each("mode", ["avg", "max"])
def test_roi_align(mode, opset):
    corners = random("float32", (6, 2), -3, 14)
    regions = np.hstack([corners, corners + random("float32", (6, 2), 0.5, 12)])
    options = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5, "mode": mode}
    operands = Fed(floats(2, 3, 8, 9)), Fed(regions), Fed(np.int64(some(0, 1, 6)))
    single("RoiAlign", *operands, opset=opset, **options).check()


def test_deform_conv():
    operands = Fed(floats(2, 4, 6, 7)), floats(6, 2, 2, 3), Fed(floats(2, 24, 4, 5)), floats(6)
    options = {"group": 2, "offset_group": 2, "strides": [2, 1], "pads": [1, 0, 1, 0], "opset": 19}
    single("DeformConv", *operands, Fed(floats(2, 12, 4, 5)), **options).check()


def test_non_max_suppression():
    boxes, scores = Fed(random("float32", (2, 40, 4), 0, 1)), Fed(floats(2, 3, 40))
    for centred in 0, 1:
        limits = np.int64([7]), np.float32([0.2]), np.float32([0.5])
        single("NonMaxSuppression", boxes, scores, *limits, center_point_box=centred).check()


@each("length", [1, 6, 8, 15, 32])
def test_dft(length):
    x = floats(2, 12, 3, 2)
    for inverse, transform in enumerate([np.fft.fft, np.fft.ifft]):
        y = transform(x[..., 0].astype(np.float64) + 1j * x[..., 1], length, axis=1)
        wanted = np.stack([y.real, y.imag], -1).astype(np.float32)
        single("DFT", Fed(x), np.int64(length), inverse=inverse, opset=17).check([wanted])


def test_stft():
    single("STFT", Fed(floats(2, 90, 1)), np.int64(7), floats(16)).check()


def test_refusals():
    x = Fed(floats(1, 2, 5, 5))
    single("Conv", x, floats(3, 4, 2, 2)).refused("takes 4 channels")
    single("Conv", x, floats(3, 2, 2, 2), pads=[1, 1]).refused("pads has 2 values")
    single("Conv", x, floats(3, 2, 2, 2), strides=[0, 1]).refused("stride 0")
    single("MaxPool", x, kernel_shape=[9, 9]).refused("does not fit")
    single("Resize", x, None, np.float32([1, 1, -2, 2])).refused("-2")
    single("Resize", x, None, np.float32([2, 2])).refused("needs 4 elements")
    single("RoiAlign", x, floats(1, 4), Fed(np.int64([3]))).refused("index 3")
    single("MaxUnpool", x, Fed(np.full((1, 2, 5, 5), 999)), kernel_shape=[2, 2]).refused("999")
    cell("RNN", activations=["Swish"]).refused("Swish")
