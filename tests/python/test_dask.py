"""twite.dask.map and twite.batch, on a scheduler and workers that the tests start on loopback."""

import inspect
import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import dask.array as da
import dask.bag as db
import distributed
import numpy as np
import psutil
import pytest
import twite
import twite.dask
from harness import random
from numpy.testing import assert_array_equal, assert_equal

from bench.onnx_graph import OnnxGraph
from tests.python import models
from tests.python.test_random import ZEROS, assert_fresh, onnx_noise

pytestmark = pytest.mark.in_process
LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
ROWS = np.arange(90, dtype=np.float32).reshape(30, 3)


def wait_until(condition):
    end = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.005)


@contextmanager
def started(module, *arguments, **options):
    process = subprocess.Popen([sys.executable, "-m", module, *map(str, arguments)], **options)
    try:
        yield process
    finally:
        process.kill()
        process.communicate()


def batch_started(*arguments):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return started("twite.batch", *arguments, **pipes)


def batch(*arguments):
    with batch_started(*arguments) as process:
        out, errors = process.communicate(timeout=120)
    return process.returncode, out.strip(), errors


def start_worker(stack, address, scratch):
    options = "--no-nanny", "--nthreads", 1, "--local-directory", scratch, *LOOPBACK
    return stack.enter_context(started("distributed.cli.dask_worker", address, *options))


@pytest.fixture
def cluster(tmp_path):
    """A client, and its two workers' processes."""
    with ExitStack() as stack:
        file = tmp_path / "scheduler.json"
        options = "--port", 0, "--scheduler-file", file, *LOOPBACK
        stack.enter_context(started("distributed.cli.dask_scheduler", *options))
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        workers = [start_worker(stack, address, tmp_path) for _ in range(2)]
        client = stack.enter_context(distributed.Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        yield client, workers


def test_map_over_arrays():
    model = twite.load(models.product().SerializeToString())
    result = twite.dask.map(model, da.from_array(ROWS, (7, 2)))
    assert (result.shape, result.dtype) == ((30, 4), np.float32)
    assert_array_equal(result.compute(), ROWS @ models.WEIGHTS, strict=True)
    a, b = ROWS.reshape(15, 2, 3), da.ones([15, 2, 3], chunks=4, dtype="f4")
    pair = twite.dask.map(twite.load(models.difference_and_sum()), a, b)
    assert_equal(da.compute(*pair), (a - 1, a + 1))
    with pytest.raises(TypeError, match="float64"):
        twite.dask.map(model, da.zeros([4, 3]))


def test_map_names_the_item_that_fails():
    g = OnnxGraph()
    model = twite.load(g.finish(g.Gather([5, 6], g.input([], "int64"))).SerializeToString())
    with pytest.raises(twite.InvalidError, match=r"item 3: .*index 9"):
        twite.dask.map(model, da.from_array(np.array([0, 1, 0, 9]), 2)).compute()


def test_map_over_a_bag_resets_state_and_goes_on():
    model, items = twite.load(bytes(models.accumulator())), [*ROWS[:5], ROWS[0, :2], *ROWS[5:9]]
    with pytest.warns(RuntimeWarning, match="an item failed"):
        results = twite.dask.map(model, db.from_sequence(items, 3)).compute(scheduler="threads")
    assert isinstance(results.pop(5), twite.InvalidError)
    assert_equal(results, [([1, 2, 3], np.add(row, [1, 2, 3])) for row in ROWS[:9]])


def watch_openings():
    from twite import _native

    _native.openings, real = [], _native.open
    _native.open = lambda *arguments: _native.openings.append(1) or real(*arguments)


def test_a_worker_is_killed_in_mid_run(cluster, tmp_path):
    (client, workers), count = cluster, 200
    (tmp_path / "model").write_bytes(models.countdown())
    (tmp_path / "in").mkdir()
    items = [(np.int32(50000 + i), random("float32", [3]), ROWS[i % 30]) for i in range(count)]
    for i, item in enumerate(items):
        np.savez(tmp_path / f"in/{i}.npz", *item)
    client.run(exec, inspect.getsource(watch_openings) + "watch_openings()", {})
    out = tmp_path / "out"
    arguments = "--out", out, "--scheduler", client.scheduler.address
    with batch_started(tmp_path / "model", tmp_path / "in", *arguments) as process:
        # Stopped first, so that it is certain to die with work in hand.
        wait_until(lambda: any(out.glob("*.npz")))
        workers[0].send_signal(signal.SIGSTOP)
        wait_until(lambda: all(client.processing().values()))
        assert len(list(out.glob("*.npz"))) < count
        workers[0].kill()
        summary, errors = process.communicate(timeout=120)
    assert summary == f"{count} computed, 0 already done, 0 failed\n", errors
    assert f"{count}/{count}" in errors
    names = [f"{i}.npz" for i in range(count)]
    assert sorted(os.listdir(out)) == sorted([*names, "index.json"])
    assert [row["result"] for row in json.loads((out / "index.json").read_text())] == names
    model = twite.load(tmp_path / "model")
    for name, item in zip(names, items, strict=True):
        assert_equal(dict(np.load(out / name)), model.run(*item))

    # The survivor has the model already, and a bag finds it there.
    results = client.compute(twite.dask.map(model, db.from_sequence(items[:8], 2))).result()
    assert_equal(results, [model(*item) for item in items[:8]])
    openings = client.run(eval, "len(__import__('twite')._native.openings)", {})
    assert list(openings.values()) == [1]


def test_names_bad_items_and_resuming(cluster, tmp_path):
    model, folder, out = tmp_path / "model", tmp_path / "in", tmp_path / "in/out"
    model.write_bytes(models.product().SerializeToString())
    good = ["2.npy", "10.NPY", "a/x.npy", "b/x.npy", 'odd \x1b"é\n\udcff.npy', "same.npy"]
    for name, row in zip(good, ROWS, strict=False):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("wb") as file:
            np.save(file, row)
    np.savez(folder / "same.npz", in0=ROWS[6])
    np.save(folder / "wide\x1b.npy", ROWS[0].astype(float))
    (folder / "x.npy").write_text("text")

    def run(wanted):
        status, summary, errors = batch(
            model, folder, "--out", out, "--scheduler", cluster[0].scheduler.address
        )
        assert (status, summary) == (1, "{} computed, {} already done, {} failed".format(*wanted))
        return errors, json.loads((out / "index.json").read_text())

    def results(index):
        return [next(iter(np.load(out / row["result"]).values())) for row in index if row["result"]]

    errors, index = run([7, 0, 2])
    assert "wide\\x1b.npy: input" in errors and "x.npy: it is neither" in errors
    assert [row["input"] for row in index] == [*good, "same.npz", "wide\x1b.npy", "x.npy"]
    assert_array_equal(results(index), ROWS[:7] @ models.WEIGHTS)

    np.save(folder / "2.npy", ROWS[9])
    (out / "a/x.npz").write_bytes((out / "a/x.npz").read_bytes()[:-9])
    (folder / "b/x.npy").write_bytes(b"")
    rows = ROWS[[9, 1, 2, 4, 5, 6]]
    assert_array_equal(results(run([2, 4, 3])[1]), rows @ models.WEIGHTS)
    assert not (out / "b/x.npz").exists()

    model.write_bytes(models.product(-models.WEIGHTS).SerializeToString())
    assert_array_equal(results(run([6, 0, 3])[1]), rows @ -models.WEIGHTS)


def test_the_local_cluster_listens_on_loopback_and_resets_state(tmp_path):
    (tmp_path / "model").write_bytes(bytes(models.accumulator()))
    paths, hosts = [tmp_path / f"{i}.npy" for i in range(40)], set()
    for path in paths:
        np.save(path, ROWS[0])
    with batch_started(
        tmp_path / "model", *paths, "--out", tmp_path / "out", "--workers", 1
    ) as run:
        while run.poll() is None:
            with suppress(psutil.Error):
                top = psutil.Process(run.pid)
                for process in top, *top.children(recursive=True):
                    hosts |= {c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"}
            time.sleep(0.05)
        assert run.returncode == 0, run.stderr.read()
    assert hosts == {"127.0.0.1"}
    for path in paths:
        assert_equal(
            list(np.load(tmp_path / f"out/{path.stem}.npz").values()), [[1, 2, 3], [1, 3, 5]]
        )


def test_refusals(tmp_path):
    (tmp_path / "model").write_bytes(models.countdown())
    np.savez(tmp_path / "x.npz", ROWS)
    status, _, errors = batch(tmp_path / "model", tmp_path, "--out", tmp_path)
    assert status == 1 and "a folder of their own" in errors
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        arguments = "--out", tmp_path / "out", "--scheduler", address
        status, _, errors = batch(tmp_path / "model", tmp_path, *arguments)
    assert status == 1 and errors.startswith(f"twite.batch: no Dask scheduler answers at {address}")


@pytest.mark.parametrize("name", ["x.npz", "index.json"])
def test_a_file_that_batch_did_not_write_is_not_replaced(tmp_path, name):
    (tmp_path / "model").write_bytes(models.product().SerializeToString())
    np.save(tmp_path / "x.npy", ROWS[0])
    (tmp_path / "out").mkdir()
    np.savez(tmp_path / "out/x.npz", ROWS)
    precious = (tmp_path / "out/x.npz").rename(tmp_path / "out" / name)
    if name == "index.json":
        precious.write_text('[{"input": "mine"}]')
    before = precious.read_bytes()
    status, _, errors = batch(tmp_path / "model", tmp_path / "x.npy", "--out", tmp_path / "out")
    assert status == 1 and f"{name} was not written by twite.batch" in errors
    assert precious.read_bytes() == before and os.listdir(tmp_path / "out") == [name]


def test_each_item_of_a_batch_has_its_own_random_stream(cluster, tmp_path):
    (tmp_path / "model").write_bytes(onnx_noise())
    paths = [tmp_path / f"{i}.npy" for i in range(3)]
    for path in paths:
        np.save(path, ZEROS)

    def run(out, *flags):
        where = "--out", tmp_path / out, "--scheduler", cluster[0].scheduler.address
        assert batch(tmp_path / "model", *paths, *where, *flags)[0] == 0
        return [list(np.load(tmp_path / out / f"{i}.npz").values()) for i in range(3)]

    seeded = run("a", "--seed", 0)
    assert_array_equal(run("b", "--seed", 0), seeded)
    assert_fresh(seeded + run("a"))
