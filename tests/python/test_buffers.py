"""Large arrays are read and written in place, and their memory is reused and given back."""

import gc
import resource
from pathlib import Path

import numpy as np
import pytest
import twite
from numpy.testing import assert_array_equal

from bench.onnx_graph import OnnxGraph

pytestmark = pytest.mark.in_process
MEGABYTE = 1 << 20


def load(make, dtype="float32", **options):
    g = OnnxGraph(21)
    results = make(g, g.input(["n"], dtype))
    results = results if isinstance(results, tuple) else (results,)
    return twite.load(g.finish(*results).SerializeToString(), **options)


def values(count, seed=0):
    return np.random.default_rng(seed).standard_normal(count, np.float32)


def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def test_results_own_their_memory_and_outlive_the_model():
    model = load(lambda g, x: (g.Neg(x), g.Identity(x), g.Abs(x)))
    inputs = [values(count, count) for count in (50000, 50000, 7, 90000, 0, 50001, 50001)]
    kept = [x.copy() for x in inputs]
    results = [model(x) for x in inputs]
    for x, before in zip(inputs, kept, strict=True):
        assert_array_equal(x, before)
        x[:] = 0
    del model
    gc.collect()
    for x, arrays in zip(kept, results, strict=True):
        for array, expected in zip(arrays, (-x, x, abs(x)), strict=True):
            assert array.flags.owndata and array.flags.writeable and array.base is None
            assert_array_equal(array, expected)


def test_a_result_can_be_resized_and_fed_back():
    model, x = load(lambda g, x: g.Add(x, x)), values(40000)
    y = model(model(model(x)))
    y.resize(100000, refcheck=False)
    assert_array_equal(y, np.pad(8 * x, (0, 60000)))


def test_any_layout_gives_the_same_result():
    model, x = load(lambda g, x: g.Neg(x)), values(60000)
    unaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1)
    for given in x, np.repeat(x, 2)[::2], x, unaligned, x[::-1].copy()[::-1], x.copy():
        assert_array_equal(model(given), -x)


def test_results_whose_size_depends_on_the_data():
    model = load(lambda g, x: (g.Neg(g.NonZero(x)), g.Neg(x)))
    for count in 30000, 30000, 60000, 20000, 20000, 3, 50000, 0:
        x = np.zeros(60000, np.float32)
        x[:count] = 1
        places, negated = model(x)
        assert_array_equal(places, -np.arange(count)[None])
        assert_array_equal(negated, -x)


def test_a_call_touches_no_fresh_pages():
    model, x = load(lambda g, x: g.Neg(x), threads=1), values(12 * MEGABYTE)
    for _ in range(3):
        y = model(x)
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    for _ in range(10):
        y = model(x)
    # Even in huge pages, one fresh result would take 24 faults.
    assert resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before < 24
    assert y[-1] == -x[-1]


def test_memory_goes_back_when_calls_stay_small():
    model = load(lambda g, x: g.Concat(g.Neg(x), g.Softmax(x), g.Abs(x), axis=0))
    small = values(10)
    expected = model(small)
    start = resident()
    model(values(20 * MEGABYTE))
    assert resident() - start > 200 * MEGABYTE
    for _ in range(10):
        assert_array_equal(model(small), expected)
    assert resident() - start < 20 * MEGABYTE
