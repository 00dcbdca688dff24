"""Random operators that have no seed in the file: fresh by default, and repeatable on request."""

import json
import pickle
from pathlib import Path

import dask
import dask.array as da
import dask.bag as db
import numpy as np
import pytest
import twite
import twite.dask
import twite.onnxruntime
from harness import Model, run_twite
from harness import twite as command
from numpy.testing import assert_array_equal

from bench.onnx_graph import OnnxGraph
from tests.peers import test_package as packages
from tests.python.test_concurrency import FORK, output_of

pytestmark = [pytest.mark.in_process, pytest.mark.usefixtures("in_scratch")]
ZEROS = np.zeros(8, np.float32)


def onnx_noise():
    """Adds noise to its input three times: from two nodes with no seed, and from one with."""
    g = OnnxGraph()
    x = g.input([8])
    noises = [g.RandomUniformLike(x), g.RandomUniformLike(x), g.RandomUniformLike(x, seed=3.0)]
    return g.finish(*(g.Add(x, noise) for noise in noises)).SerializeToString()


def tflite_noise():
    m = Model()
    x = m.input("float32", [8])
    for seed in 0, 0, 3:
        m.output(m.op("ADD", [x, m.op("RANDOM_UNIFORM", [[8]], "float32", seed=seed)]))
    return bytes(m)


@pytest.fixture(params=[onnx_noise, tflite_noise])
def content(request):
    return request.param()


def all_differ(rows):
    rows = np.reshape(rows, [-1, 8])
    return len(np.unique(rows, axis=0)) == len(rows)


def assert_fresh(results):
    """Each result is the three outputs of a first run."""
    results = np.asarray(results)
    assert all_differ(results[:, :2]) and (results[:, 2] == results[0, 2]).all()


def philox(key, stream, count):
    """Philox 4×32-10 of Salmon and others, as floats in [0, 1) from each word's low 23 bits."""
    low, words = 2**32 - 1, []
    for block in range(count // 4):
        (a, b, c, d), (k, j) = (block, 0, stream & low, stream >> 32), (key & low, key >> 32)
        for _ in range(10):
            p, q = a * 0xD2511F53, c * 0xCD9E8D57
            a, b, c, d = q >> 32 ^ b ^ k, q & low, p >> 32 ^ d ^ j, p & low
            k, j = (k + 0x9E3779B9) & low, (j + 0xBB67AE85) & low
        words += [a, b, c, d]
    return np.array(words) % 2**23 / 2**23


def test_each_session_copy_and_reset_is_fresh(content):
    model = twite.load(content)
    saved = pickle.dumps(model)
    others = [twite.load(content), model.clone(), pickle.loads(saved), pickle.loads(saved)]
    results = [each(ZEROS) for each in (model, *others)]
    model.reset()
    assert_fresh([*results, model(ZEROS), *(run_twite(content, [ZEROS]) for _ in range(2))])


@pytest.mark.parametrize("seed", [0, 2**64 - 1])
def test_a_seed_fixes_the_numbers(content, seed):
    wanted = np.array([philox(seed, 2**62 + node, 16) for node in range(2)])
    model = twite.load(content, seed=seed)
    assert_array_equal(model(ZEROS)[:2], wanted[:, :8])
    for each in pickle.loads(pickle.dumps(model)), model:
        assert_array_equal(each(ZEROS)[:2], wanted[:, 8:])
    model.reset()
    assert_array_equal(model(ZEROS)[:2], wanted[:, :8])
    assert_array_equal(run_twite(content, [ZEROS], "--seed", seed)[:2], wanted[:, :8])


def test_seeds_that_are_refused():
    for seed in -1, 2**64:
        assert command("run", "model", f"--seed={seed}").returncode == 2
        with pytest.raises(ValueError, match="seed"):
            twite.load(onnx_noise(), seed=seed)


def test_a_saved_state_replays(content):
    model = twite.load(content)
    saved, first = model.state, model(ZEROS)
    model.state = saved
    assert_array_equal(model(ZEROS), first)


def test_onnx_runtime_s_way_to_fix_a_seed(monkeypatch):
    monkeypatch.setattr(twite.onnxruntime._settings, "seed", None)  # To undo the next line.
    twite.onnxruntime.set_seed(5)
    results = twite.onnxruntime.InferenceSession(onnx_noise()).run(None, {"in0": ZEROS})
    assert_array_equal(results[0], philox(5, 2**62, 8))


@pytest.mark.parametrize("threads", [1, 2])
def test_the_child_of_a_fork_is_fresh(threads):
    script = f"""
model = twite.load(content, threads={threads})
def draw():
    print(*np.ravel(model(np.zeros(8, np.float32))))
in_child(draw)
in_child(draw)
draw()
"""
    assert_fresh(np.array(output_of(FORK + script, onnx_noise()), float).reshape(3, 3, 8))


def test_compare_shares_a_seed(content):
    Path("model").write_bytes(content)
    assert command("compare", "model").returncode == 0
    assert command("compare", "model", "model").returncode == 0


def test_each_file_of_the_command_has_its_own_stream():
    Path("model").write_bytes(onnx_noise())
    np.save("x.npy", ZEROS)

    def run(*flags):
        lines = command("run", "model", "--each", "x.npy", "x.npy", *flags).stdout.splitlines()
        return [[o["values"] for o in json.loads(line)["outputs"]] for line in lines]

    assert_fresh(run() + run() + run("--seed", 1) + run("--seed", 2))
    assert run("--seed", 1) == run("--seed", 1)


def test_the_models_of_a_package_have_their_own_streams():
    manifest = {"models": ["m", "m"], "pkg-inputs": ["0:0:0", "1:0:0"]}
    manifest["pkg-outputs"] = ["0:0:0", "1:0:0"]
    path = packages.folder(Path(), packages.files(manifest) | {"m": tflite_noise()})
    first, second = (twite.load(path, seed=1)(ZEROS, ZEROS) for _ in range(2))
    assert all_differ(first)
    assert_array_equal(first, second)


@pytest.mark.parametrize("as_bag", [False, True])
def test_each_dask_item_has_its_own_stream(as_bag):
    def draws(*seeds):
        data = db.from_sequence([ZEROS] * 6, 2) if as_bag else da.zeros([6, 8], chunks=2, dtype="f")
        maps = [twite.dask.map(twite.load(onnx_noise(), seed=seed), data) for seed in seeds]
        results = np.array(dask.compute(*maps, scheduler="threads"))
        return (results if as_bag else results.swapaxes(1, 2)).reshape(-1, 3, 8)

    assert_fresh(draws(None, None, 1, 2))
    assert_array_equal(draws(1), draws(1))
