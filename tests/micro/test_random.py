"""Seeded random graphs as C. MICRO_SEEDS=N runs so many times more."""

import math
import os

import numpy as np
import pytest
from harness import run_twite

from bench.micro.firmware import run
from tests.differential import layers, pointwise
from tests.differential.bounded import exact
from tests.differential.graphs import Onnx, QuantisedTflite, Tflite
from tests.differential.trial import grow, judge
from tests.micro.converting import TARGETS, check_as_c, convert

TIMES = int(os.environ.get("MICRO_SEEDS", "1"))


def sparse(g):
    """Makes some of each later layer's filters zero, as training does."""
    draw = g.weights

    def weights(x, values, bias, axis):
        held, offsets = draw(x, values, bias, axis)
        buffer = g.model.file.buffers[held.handle.raw.buffer]
        buffer.data = buffer.data.copy()
        stored = buffer.data.view(held.handle.kind)
        zero = held.handle.raw.quantization.zeroPoint[0]
        for along in {axis, values.ndim - 1}:
            filters = stored.reshape(values.shape).swapaxes(0, along)
            filters[g.rng.random(len(filters)) < 0.2] = zero
        return held, offsets

    g.weights = weights


def keeping_size(g, x, channels, depthwise=False):
    """A convolution whose result is as high and wide as `x`."""
    size = g.pick([1, 1], [3, 3], [3, 3], [g.between(1, 5), g.between(1, 4)])
    gaps = g.pick(1, 1, 1, 2), g.pick(1, 1, 1, 2)
    shape = [1, *size, channels] if depthwise else [channels, *size, x.shape[3]]
    filters = g.normal(shape, math.sqrt(channels / math.prod(shape)))
    weights, bias = layers.parameters(g, x, filters, channels, 3 * depthwise)
    options = {"dilation_h_factor": gaps[0], "dilation_w_factor": gaps[1], "padding": "SAME"}
    options |= {"stride_h": 1, "stride_w": 1} | ({"depth_multiplier": 1} if depthwise else {})
    # The real values only calibrate the scale.
    drawn = exact(g.normal([*x.shape[:3], channels], np.std(x.real.value) + 0.5))
    real, activation = pointwise.activated(g, drawn)
    op = "Conv", "DEPTHWISE_CONV_2D" if depthwise else "CONV_2D"
    return g.node(real, op, x, weights, bias, **options, **activation)


def residual_block(g, x):
    y = keeping_size(g, x, g.pick(5, 16, 35))
    y = keeping_size(g, y, y.shape[3], True) if g.chance(0.6) else y
    y = keeping_size(g, y, x.shape[3])
    return pointwise.apply(g, g.pick("Add", "Add", "Mul"), x, y) if g.chance(0.7) else y


def network(seed):
    """Layers on an image that is large enough for bands."""
    g = QuantisedTflite(seed)
    g.climate = g.pick("plain", "plain", "plain", "extreme")
    if g.chance(0.4):
        sparse(g)
    height = g.pick(1, *range(12, 30))
    x = g.input([g.pick(1, 1, 1, 1, 1, 2), height, g.between(1, 20), g.pick(1, 3, 8)])
    g.values.append(x)
    steps = [residual_block] * 4 + [layers.conv, layers.padded_conv, layers.pool, pointwise.unary]
    for _ in range(g.between(2, 5)):
        y = g.pick(*steps)(g, x if g.chance(0.9) else g.pick(*g.values))
        if y and math.prod(y.shape) < 30_000:
            g.values.append(x := y)
    g.outputs = [v for v in g.values if not v.uses or v is x or g.chance(0.05)]
    return g


# GCC 12 drops a call in network 134, unless it is kept from reasoning across calls.
@pytest.mark.parametrize("first", range(128, 128 + 24 * TIMES, 8))
def test_networks(first, tmp_path):
    banded = 0
    for seed in range(first, first + 8):
        with np.errstate(all="ignore"):
            g = network(seed)
        content = g.finish()
        done = convert(tmp_path, content)
        if done.returncode == 1 and "cannot be written as C" in done.stderr:
            continue
        print(seed, g.kind, *g.story, sep="\n  ")
        check_as_c(tmp_path, content, g.inputs, ["m4", TARGETS[seed % 2 * 3]])
        banded += "mc_band(" in (tmp_path / "net.c").read_text()
    assert banded


@pytest.mark.parametrize("first", range(0, 60 * TIMES, 20))
def test_graphs_of_any_operators(first, tmp_path):
    written = 0
    for seed in range(first, first + 20):
        g = (Onnx, Tflite, QuantisedTflite, QuantisedTflite)[seed % 4](seed)
        g.is_symbolic = False
        if g.climate == "subnormal":  # Its bounds allow for flushing, and need more care.
            g.climate = "plain"
        with np.errstate(all="ignore"):
            content = grow(g).finish()
        done = convert(tmp_path, content)
        if done.returncode == 1 and "cannot be written as C" in done.stderr:
            continue
        assert done.returncode == 0, done.stderr
        print(seed, g.climate, g.kind, *g.story, sep="\n  ")
        written += 1
        target = TARGETS[seed // 4 % 4]
        if g.is_quantised:
            check_as_c(tmp_path, content, g.inputs, [target])
            continue
        (outputs,), runtime = run(tmp_path, target, [g.inputs]).runs, run_twite(content, g.inputs)
        for i, (got, value, theirs) in enumerate(zip(outputs, g.outputs, runtime, strict=True)):
            with np.errstate(all="ignore"):
                judge(got, value.real, theirs, f"output {i} on {target}")
    assert written >= 8
