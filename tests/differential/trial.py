"""Draws one graph from its seed, and judges Twite on it."""

import functools
import math
import os
import subprocess
from collections import Counter
from unittest import mock

import numpy as np
import twite
from harness.command import COMMAND, ROOT, keep_seed

from . import bounded, exported, layers, movement, pointwise
from .bounded import finite, within
from .graphs import Onnx, QuantisedTflite, Tflite

ANY_TYPE = [
    *[pointwise.unary, pointwise.binary, layers.conv, movement.transpose] * 3,
    *[
        pointwise.clip,
        pointwise.leaky_relu,
        pointwise.reduce,
        pointwise.softmax,
        pointwise.written_gate,
    ],
    *[
        movement.reshape,
        movement.stride,
        movement.pad,
        movement.concat,
        movement.split,
        movement.gather,
        movement.tile,
        movement.measure_and_restore,
    ],
    *[
        layers.pool,
        layers.enlarge,
        layers.padded_conv,
        layers.scaled_conv,
        layers.bottleneck,
        layers.dense,
        layers.dense,
        layers.matmul,
    ],
    *[exported.transposed_conv, exported.shuffle, exported.classifier, exported.folded],
]
FLOAT = [pointwise.choose, pointwise.written_softmax, pointwise.written_norm, layers.attention] * 2
ONNX = [layers.quantised_layer] * 4 + [
    pointwise.quantised_sum,
    pointwise.quantised_sum,
    exported.batch_norm,
    exported.layer_norm,
    exported.dynamic_dense,
]
TFLITE = [exported.atrous_conv]
MOST_ELEMENTS = 150_000


def first_shape(g):
    if g.climate == "large" or (
        g.climate == "whole" and g.chance(0.5)
    ):  # Enough for threads, bands and Winograd.
        height, width, channels = g.between(12, 40), g.between(12, 40), g.pick(3, 16, 24, 32, 48)
        return [1, channels, height, width] if g.is_onnx else [1, height, width, channels]
    rank = g.pick(0, 1, 2, 2, 3, 3, 4, 4, 4, 4, 5)
    while math.prod(shape := [g.extent() for _ in range(rank)]) > 4000:
        pass
    return shape


def grow(g):
    steps = ANY_TYPE + FLOAT * (not g.is_quantised) + (ONNX if g.is_onnx else TFLITE)
    if not g.is_quantised:
        favoured = {
            "subnormal": pointwise.magnify,
            "level": pointwise.written_norm,
            "whole": layers.conv,
        }
        steps += [favoured[g.climate]] * 20 if g.climate in favoured else []
    x = g.input(first_shape(g))
    g.values.append(x)
    wanted = g.between(2, 7)
    while len(g.values) <= wanted and math.prod(x.shape) < MOST_ELEMENTS:
        y = g.pick(*steps)(g, x if g.chance(0.8) else g.pick(*g.values))
        if y:
            g.values.append(x := y)
    # An output is never fused away, so most values that are used are not made one.
    g.outputs = [v for v in g.values[1:] if not v.uses or g.chance(0.15)]
    return g


@functools.cache
def instruction_sets():
    return subprocess.check_output([ROOT / "scripts/list-isas", *COMMAND], text=True).split()


def run_twite(content, inputs, isa="", **options):
    with mock.patch.dict(os.environ, TWITE_ISA=isa):
        return list(twite.load(content, **options).run(*inputs).values())


def every_way(content, inputs):
    """Twite's outputs on its reference kernels and on each instruction set."""
    keep_seed(content)
    ways = {"reference": run_twite(content, inputs, reference=True, threads=1)}
    for isa in instruction_sets():
        ways[isa] = run_twite(content, inputs, isa, threads=1)
        for alone, shared in zip(
            ways[isa], run_twite(content, inputs, isa, threads=3), strict=True
        ):
            assert np.array_equal(alone, shared, equal_nan=True), (
                f"threads change the result on {isa}"
            )
    return ways


def peer_results(g):
    try:
        return g.run_peer()
    except Exception as refusal:  # Each peer has exceptions of its own.
        g.story.append(f"The peer refuses it: {refusal}")
        return [None] * len(g.outputs)


def judge(got, real, peer, label):
    """Whether it is the peer's result. Where it is not, it must be NumPy's."""
    assert got.shape == real.shape, f"{label} has the shape {got.shape}, not {real.shape}"
    is_comparable = peer is not None and peer.shape == got.shape
    agrees = within(got, peer, 2 * real.bound) if is_comparable else np.zeros(got.shape, bool)
    wrong = ~agrees & ~within(got, real.value, real.bound)
    if wrong.any():
        at = tuple(np.argwhere(wrong)[0].tolist())
        theirs = peer[at] if is_comparable else None
        raise AssertionError(
            f"{label}: {wrong.sum()} of {got.size} are wrong; {at} is {got[at]}, "
            f"the peer's {theirs}, NumPy's {real.value[at]} within {real.bound[at]:.3g}"
        )
    return is_comparable and agrees.all()


def judge_floats(g, ways):
    peer, tally = peer_results(g), Counter()
    verdicts = [
        judge(got, v.real, theirs, f"output {i} on {way}")
        for way, outputs in ways.items()
        for i, (got, v, theirs) in enumerate(zip(outputs, g.outputs, peer, strict=True))
    ]
    for real in (v.real for v in g.outputs):  # A tight bound is within 1% of its tensor's range.
        tally["float elements"] += real.value.size
        tally["tight elements"] += int(
            (real.bound <= 0.01 * np.abs(finite(real.value)).max(initial=0) + 1e-30).sum()
        )
    tally[
        "agree with the peer"
        if all(verdicts)
        else "agree with NumPy, and the peer refuses"
        if peer[0] is None
        else "agree with NumPy, and the peer does not"
    ] = 1
    return tally


def judge_integers(g, ways, seed):
    twin = grow(QuantisedTflite(seed, for_peer=True))
    twin.finish()
    peer = peer_results(twin)
    assert peer[0] is not None, twin.story[-1]
    for way, outputs in ways.items():
        for i, (got, theirs) in enumerate(zip(outputs, peer, strict=True)):
            np.testing.assert_array_equal(got, theirs, f"output {i} on {way}", strict=True)
    return Counter({"agree with the peer": 1})


def try_seed(seed):
    """Counts of what was found. A fault raises, with the graph in a note."""
    with np.errstate(all="ignore"):
        g = (Onnx, Tflite, Onnx, Tflite, QuantisedTflite)[seed % 5](seed)
        tiny = bounded.LEAST if g.climate == "subnormal" else bounded.TINY
        with mock.patch.object(bounded, "TINY", tiny):
            grow(g)
        for real in (v.real for v in g.outputs if tiny == bounded.LEAST):
            real.bound = real.bound + 1e-30  # What was flushed, and never magnified.
        try:
            ways = every_way(g.finish(), g.inputs)
            return judge_integers(g, ways, seed) if g.is_quantised else judge_floats(g, ways)
        except Exception as fault:
            fault.add_note("\n  ".join([f"seed {seed}, {g.climate} {g.kind}", *g.story]))
            raise
