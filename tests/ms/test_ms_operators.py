"""MindSpore Lite's operators, one node each, against its kernels (nnacl) restated in NumPy."""

import re

import numpy as np
import pytest
from harness import ROOT, expect, random
from harness.ms import TAGS, MsModel, longs, quant
from harness.ms_cases import CASES, case_model, ints, normalised

LINEAR, NEAREST, CUBIC = range(3)
ASYMMETRIC, ALIGN_CORNERS, HALF_PIXEL = range(3)
real = np.float32


def test_every_mapped_operator_has_a_case():
    section = (ROOT / "docs/operators.md").read_text().split("## MindSpore Lite")[1]
    mapped = set(re.findall(r"^\| ([A-Z]\w+) \|", section, re.MULTILINE))
    assert mapped == set(TAGS) == {name.split()[0] for name in CASES}


@pytest.mark.parametrize("name", CASES)
def test_operator(name):
    model, results = case_model(name)
    expect(model, None, results)


def test_instance_norm_of_data_labelled_nhwc():
    x, gain, offset = (random("float32", shape) for shape in ([1, 4, 4, 4], [4], [4]))
    m = MsModel()
    m.op(TAGS["InstanceNorm"], [m.feed(x), gain, offset], {0: real(0.01)})
    m.tensors[m.inputs[0]][3] = np.int32(1)
    expect(m, None, [normalised(x, (1, 2)) * gain + offset])


def places(mode, before, after):
    """Where each output lies among the inputs, in float32 as in resize_fp32.c."""
    less, centre = int(mode == ALIGN_CORNERS), real(0.5 if mode == HALF_PIXEL else 0)
    scale = real(after - less) / real(before - less)
    return np.maximum((np.arange(after, dtype=real) + centre) / scale - centre, 0)


def cubic(distance, a):
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    return np.where(distance <= 1, near, a * (((distance - 5) * distance + 8) * distance - 4))


def resize_matrix(method, mode, before, after):
    """The weight of each input in each output, along one axis."""
    at = places(mode, before, after).astype(np.float64)
    low = np.floor(at)
    taps = {
        NEAREST: [(np.floor(at + 0.5) if mode == ALIGN_CORNERS else low, 1)],
        LINEAR: [(low, 1 - (at - low)), (low + 1, at - low)],
        CUBIC: [(low + i, cubic(np.abs(low + i - at), -0.75)) for i in range(-1, 3)],
    }
    matrix = np.zeros([after, before])
    for index, weight in taps[method]:
        matrix[np.arange(after), index.clip(0, before - 1).astype(int)] += weight
    return matrix


def resize_model(x, method, mode, size, quants=()):
    m = MsModel()
    options = {1: np.int8(method), 5: np.int8(mode), 6: real(-0.75)}
    m.op(TAGS["Resize"], [m.feed(x, quants), size], options, [m.tensor(x.dtype, quants=quants)])
    return m


def resized(x, method, mode, height, width):
    rows = resize_matrix(method, mode, x.shape[1], height)
    columns = resize_matrix(method, mode, x.shape[2], width)
    return np.einsum("yh,xw,nhwc->nyxc", rows, columns, x).astype(np.float32)


# From 14 to 18, float32 puts some places just under the whole numbers that they should be.
@pytest.mark.parametrize("size", [(10, 28), (7, 18), (3, 5), (9, 46)])
@pytest.mark.parametrize("mode", [ASYMMETRIC, ALIGN_CORNERS, HALF_PIXEL])
@pytest.mark.parametrize("method", [LINEAR, NEAREST, CUBIC])
def test_resize(method, mode, size):
    x = random("float32", [2, 5, 14, 3])
    expect(resize_model(x, method, mode, ints(*size)), None, [resized(x, method, mode, *size)])


@pytest.mark.parametrize(
    ("given", "size"),
    [
        (real([1.5, 0.8]), (8, 6)),  # Scales are rounded, with ties going up.
        (real([1, 0.5, 1.3, 1]), (3, 9)),
        (ints(1, 6, 4, 3), (6, 4)),
        (ints(3), (13, 19)),  # Caffe's zoom.
    ],
)
def test_resize_by(given, size):
    x = random("float32", [1, 5, 7, 3])
    expect(
        resize_model(x, LINEAR, ASYMMETRIC, given), None, [resized(x, LINEAR, ASYMMETRIC, *size)]
    )


@pytest.mark.parametrize("mode", [ASYMMETRIC, ALIGN_CORNERS, HALF_PIXEL])
def test_int8_resize_to_the_nearest(mode):
    x = random("int8", [1, 5, 14, 3])
    rows, columns = (
        ((before - 1) * np.arange(after) + (after - 1) // 2) // (after - 1)
        if mode == ALIGN_CORNERS
        else before * np.arange(after) // after
        for before, after in ((5, 9), (14, 18))
    )
    m = resize_model(x, NEAREST, mode, ints(9, 18), [quant(0.5, 3)])
    expect(m, None, [x[:, rows][:, :, columns]])


@pytest.mark.parametrize("result", [(0.5, 3), (0.125, -7), (2, 0)])
@pytest.mark.parametrize("is_global", [False, True])
def test_int8_average_is_rounded_before_its_scale_changes(is_global, result):
    x, m = random("int8", [2, 2, 3, 40]), MsModel()
    options = {0: longs(2, 3), 1: longs(1, 1), 6: np.bool_(is_global)}
    out = m.tensor("int8", quants=[quant(*result)])
    m.op(TAGS["AvgPoolFusion"], [m.feed(x, [quant(0.5, 3)])], options, [out], 5)
    steps = ((x.sum((1, 2), np.int32, keepdims=True) + 3) // 6 - 3) * 0.5 / result[0]
    steps = np.trunc(steps + np.copysign(0.5, steps)) + result[1]
    expect(m, None, [steps.clip(-128, 127).astype(np.int8)])


def test_quant_casts():
    x, m = random("float32", [40]), MsModel()
    cast, kinds = TAGS["QuantDTypeCast"], {0: np.int64(43), 1: np.int64(32)}
    signed = m.op(cast, [m.feed(x)], kinds, [m.tensor("int8", quants=[quant(0.01, -20)])])
    kinds = {0: np.int64(32), 1: np.int64(37)}
    unsigned = m.op(cast, [signed], kinds, [m.tensor("uint8", quants=[quant(0.01, 108)])])
    m.outputs = [unsigned, m.op(cast, [signed], {0: np.int64(32), 1: np.int64(43)})]
    steps = np.round(x / 0.01 - 20).clip(-128, 127)
    expect(m, None, [np.uint8(steps + 128), real((steps + 20) * 0.01)])
