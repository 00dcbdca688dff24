"""Pools, resizing, detection, and MediaPipe's custom operators."""

import numpy as np
import pytest
from harness import Model, assert_same, check, expect, random, refused, run_litert, run_twite

KINDS = {
    "float32": {},
    "int8": {"scale": 0.07, "zero": -9},
    "uint8": {"scale": 0.07, "zero": 120},
    "int16": {"scale": 0.001},
}
SAME, VALID = 1, 2


@pytest.mark.parametrize("kind", KINDS)
def test_pools(kind):
    m = Model()
    x = m.input(kind, [2, 9, 11, 19], **KINDS[kind])
    for op in ["AVERAGE_POOL_2D", "MAX_POOL_2D"] + ["L2_POOL_2D"] * (kind == "float32"):
        for padding, activation in (("SAME", "NONE"), ("VALID", "RELU_N1_TO_1")):
            common = {"padding": padding, "fused_activation_function": activation}
            for h, w, down, across in ((2, 2, 2, 2), (3, 4, 1, 3), (9, 11, 1, 1)):
                window = {"filter_height": h, "filter_width": w, "stride_h": down}
                m.output(m.op(op, [x], stride_w=across, **window, **common))
    check(m)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("channels", [1, 21])
def test_resize(kind, channels):
    m = Model()
    x = m.input(kind, [2, 7, 5, channels], **KINDS[kind])
    for size in ([14, 10], [25, 33], [3, 4], [1, 1], [7, 5]):
        for corners, centres in ((False, False), (True, False), (False, True), (True, True)):
            options = {"align_corners": corners, "half_pixel_centers": centres}
            m.output(m.op("RESIZE_NEAREST_NEIGHBOR", [x, size], **options))
            if not (corners and centres):
                m.output(m.op("RESIZE_BILINEAR", [x, size], **options))
    check(m)


@pytest.mark.parametrize("most", [0, 7, 80])
def test_non_max_suppression(most):
    m = Model()
    common = [m.input("float32", [60, 4]), m.input("float32", [60]), most, 0.4, -1.0]
    m.output(m.op("NON_MAX_SUPPRESSION_V4", common, ["int32", "int32"]))
    for sigma in (0.0, 0.5):
        inputs = [*common[:4], 0.1, sigma]
        m.output(m.op("NON_MAX_SUPPRESSION_V5", inputs, ["int32", "float32", "int32"]))
    check(m)


def detector(kind, options):
    m = Model()
    scale = None if kind == "float32" else 1 / 128
    anchors = random(kind, [90, 4], *((0.2, 1) if scale is None else (20, 128)))
    inputs = [
        m.input(kind, [1, 90, 4], scale=scale, zero=128),
        m.input(kind, [1, 90, 20], scale=scale),
        m.const(anchors, scale=scale),
    ]
    if isinstance(options, dict):
        scales = {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
        usual = {"max_detections": 6, "max_classes_per_detection": 1, "num_classes": 19}
        options = scales | usual | {"nms_score_threshold": 0.3, "nms_iou_threshold": 0.3} | options
    return m.output(m.custom("TFLite_Detection_PostProcess", inputs, ["float32"] * 4, options))


@pytest.mark.parametrize("kind", ["float32", "uint8"])
@pytest.mark.parametrize(
    "options", [{}, {"num_classes": 20}, {"use_regular_nms": True, "detections_per_class": 2}]
)
def test_detection(kind, options):
    check(detector(kind, options))


def test_detection_with_several_classes_for_a_box():
    check(detector("float32", {"max_classes_per_detection": 3}))


def test_detection_that_finds_nothing_gives_zeros():
    m = detector("float32", {"nms_score_threshold": 9.0})
    inputs = m.default_inputs()
    for got, want in zip(run_twite(m, inputs), run_litert(m, inputs), strict=True):
        assert_same(got, np.zeros_like(want))


def test_detection_refusals():
    refused(detector("float32", {"num_classes": 30}), None, "30 classes")
    for damaged in (b"", b"\xff\x24\x01", b"\x00\x01\xff\x00\x24\x01"):
        refused(detector("float32", damaged), None, "FlexBuffers")


def c_struct(*fields):
    return np.array(fields, np.int32).tobytes()


def test_pooling_with_argmax_and_unpooling():
    data, options = random("float32", [2, 4, 9, 5]), c_struct(VALID, 3, 2, 3, 2, 0)
    m = Model()
    pooled = m.custom("MaxPoolingWithArgmax2D", [m.feed(data)], ["float32"] * 2, options)
    m.output(pooled, m.custom("MaxUnpooling2D", pooled, "float32", options))
    windows = data.reshape(2, 2, 2, 3, 3, 5).transpose(0, 1, 3, 5, 2, 4).reshape(2, 2, 3, 5, 6)
    peaks, taps = windows.max(-1), windows.argmax(-1).astype(np.float32) + np.float32(0.1)
    expect(m, None, [peaks, taps, data * (data == peaks.repeat(2, 1).repeat(3, 2))])


def test_unpooling_refuses_an_index_outside_its_window():
    m = Model()
    inputs = [m.input("float32", [1, 1, 1, 1]), m.feed(np.full([1, 1, 1, 1], 4, np.float32))]
    m.output(m.custom("MaxUnpooling2D", inputs, "float32", c_struct(SAME, 2, 2, 2, 2, 0)))
    refused(m, None, "index 4 is outside")


@pytest.mark.parametrize(("padding", "size"), [("SAME", [8, 18]), ("VALID", [9, 19])])
def test_transposed_convolution_with_bias(padding, size):
    data, weights, bias = (random("float32", s) for s in ([1, 4, 6, 3], [5, 3, 4, 3], [5]))
    builtin, m = Model(), Model()
    inputs = [[1, *size, 5], weights, builtin.feed(data), bias]
    options = {"padding": padding, "stride_w": 3, "stride_h": 2}
    builtin.output(builtin.op("TRANSPOSE_CONV", inputs, "float32", **options))
    options = c_struct(SAME if padding == "SAME" else VALID, 3, 2)
    m.output(m.custom("Convolution2DTransposeBias", [m.feed(data), weights, bias], None, options))
    expect(m, None, run_litert(builtin, [data]))
