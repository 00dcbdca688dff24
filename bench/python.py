"""Measures what a call from Python adds to a tiny model's time in C, and what a second Python
thread adds to throughput. Fails if either misses its aim."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import twite

from .onnx_graph import OnnxGraph

MOST_ADDED_US, LEAST_GAIN = 3, 1.7
ROUNDS, CALLS, SECONDS = 7, 50_000, 0.5
COMMAND = Path(os.environ.get("TWITE_BUILD", "build"), "twite")


def perceptron(rows: int, width: int, layers: int) -> bytes:
    g, random = OnnxGraph(), np.random.default_rng(0)
    x = g.input([rows, width])
    for _ in range(layers):
        x = g.Relu(g.MatMul(x, random.normal(0, (2 / width) ** 0.5, [width, width])))
    return bytes(g.finish(x).SerializeToString())


def c_microseconds(content: bytes) -> float:
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(content)
        report = subprocess.check_output([COMMAND, "bench", file.name, "--threads", "1", "--json"])
    return float(json.loads(report)["median_ms"]) * 1e3


def python_microseconds(content: bytes, call: str) -> float:
    names = {"model": twite.load(content, threads=1), "x": np.ones([1, 16], np.float32)}
    return statistics.median(timeit.repeat(call, globals=names, number=CALLS)) / CALLS * 1e6


def calls_per_second(model: twite.Model, threads: int) -> float:
    x = np.ones([64, 256], np.float32)

    def work(_: int) -> float:
        start, calls = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < SECONDS:
            model(x)
            calls += 1
        return calls / elapsed

    with ThreadPoolExecutor(threads) as pool:
        return sum(pool.map(work, range(threads)))


def main() -> int:
    tiny = perceptron(1, 16, 1)
    in_c, is_met = c_microseconds(tiny), True
    print(f"A 16×16 dense layer takes {in_c:.2f} µs in C, by `twite bench`.")
    for call in "model(x)", "model(in0=x)":
        added = python_microseconds(tiny, call) - in_c
        is_met &= added < MOST_ADDED_US
        print(f"{call} adds {added:.2f} µs; the aim is under {MOST_ADDED_US}.")
    if len(os.sched_getaffinity(0)) < 2:
        print("There is one CPU, so two threads are not measured.")
        return 0 if is_met else 1
    model = twite.load(perceptron(64, 256, 8), threads=1)
    pairs = [(calls_per_second(model, 1), calls_per_second(model, 2)) for _ in range(ROUNDS)]
    one = statistics.median(one for one, _ in pairs)
    gain = statistics.median(two / one for one, two in pairs)
    print(f"One thread makes {one:.0f} calls a second of eight 256×256 layers on 64 rows.")
    print(f"Two on the same model make {gain:.2f}× as many; the aim is {LEAST_GAIN}×.")
    return 0 if is_met and gain >= LEAST_GAIN else 1


if __name__ == "__main__":
    sys.exit(main())
