"""Published models as C, if they lie beside the project."""

import json

import numpy as np
import pytest
from harness import ROOT, run_twite

from bench.micro.firmware import run
from tests.micro.converting import TARGETS, must_convert

CASES = ROOT.parent / "shared/cases"
pytestmark = pytest.mark.skipif(not CASES.exists(), reason="the published models are not here")

INTEGER = """mobilenet-v2-uint8 mobilenet-v2-int8 mobilenet-v2-torch-int8 mobilenet-v1-025-uint8
    anomaly-int8 dtln-lstm-int8 hello-world-int8 kws-ds-cnn-int16 kws-int8 micro-speech-int8
    micro-wake-word-jarvis-int8 micro-wake-word-vad-int8 mnist-lstm-int8 person-detect-int8
    resnet8-int8 vww-int8 wakeword-int8 small_int8 tflite_average_pool_uint8_wide
    tflite_dilation_by_space_to_batch_int8 tflite_mean_int8_any_axes deeplab-v3-uint8"""
# These have floats at their ends, or between their integer layers.
MIXED = "ultraface-slim-qdq-int8 lyra-decoder-int8 onnx_qdq_relu_symmetric"
SMALL_FLOAT = "hello-world-f32 mnist-lstm-f32 mnist-f32 lenet precise-gru-while-f32"
FLOAT = """anomaly-f32 resnet8-f32 vww-f32 dtln-mask-while-f32 movie-review-f32 face_isface
    onnx/dtln-mask-f32 one_sample_convs deconv_same_valid parallel scale_axes
    onnx_conv_transpose_output_padding onnx_pool_ceil_mode onnx_softmax_opset11
    tflite_broadcast_5d_and_scalar tflite_outputs_without_a_node tflite_strided_slice_masks
    tflite_transpose_conv_uneven onnx_resize_fractional_scale rms_norm anomaly-dynamic-int8
    kws-dynamic-int8 mnist-dynamic-uint8 dtln-synthesis-dynamic-int8"""


def load(name, folder):
    (case,) = CASES.glob(name if "/" in name else f"*/{name}")
    content, data = next(case.glob("model.*")).read_bytes(), np.load(case / "data.npz")
    must_convert(folder, content)
    inputs = [data[f"in{i}"] for i in range(sum(key.startswith("in") for key in data))]
    bounds = json.loads((case / "case.json").read_text())["bound"]
    return content, inputs, [(data[f"out{i}"], bound) for i, bound in enumerate(bounds)]


@pytest.mark.parametrize("name", f"{INTEGER} {MIXED} {SMALL_FLOAT} {FLOAT}".split())
def test_it_gives_what_its_own_runtime_does(name, tmp_path):
    content, inputs, wanted = load(name, tmp_path)
    runtime = run_twite(content, inputs)
    for target in ["host"] if name in FLOAT.split() else TARGETS:
        for outputs in run(tmp_path, target, [inputs]).runs:
            for got, (theirs, bound), ours in zip(outputs, wanted, runtime, strict=True):
                np.testing.assert_allclose(got, theirs, 0, bound, err_msg=target, strict=True)
                if name in INTEGER.split():
                    np.testing.assert_array_equal(got, ours, target, strict=True)


# Half of TensorFlow Lite Micro's RAM, the weights, and the best published results' cycles.
@pytest.mark.parametrize(
    ("name", "ram", "weights", "instructions"),
    [
        ("kws-int8", 13_500, 24_376, 5.2e6),
        ("resnet8-int8", 29_000, 78_752, 19.9e6),
        ("vww-int8", 52_000, 219_072, 10.7e6),
        ("anomaly-int8", 3_700, 270_880, 0.49e6),
    ],
)
def test_mlperf_tiny_fits_its_budget(name, ram, weights, instructions, tmp_path):
    got = run(tmp_path, "m4", [load(name, tmp_path)[1]], counts=True)
    assert got.stack > 0 and got.arena + got.stack <= ram
    assert got.flash <= weights + 25_000
    assert instructions / 4 < got.instructions <= instructions
