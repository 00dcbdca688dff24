"""Times classical models in Twite and in ONNX Runtime, through the same Python calls.

python -m bench.classical [--threads N] [REGEX]
"""

import argparse
import re
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
import twite.onnxruntime

from .classical_models import MODELS, TEST_ROWS, convert

ROWS = 1, TEST_ROWS


def open_session(runtime: Any, content: bytes, threads: int) -> Any:
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return runtime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def assert_agree(ours: list[Any], theirs: list[Any]) -> None:
    """Labels and keys must be the same, and numbers close for their size."""
    for got, wanted in zip(ours, theirs, strict=True):
        assert type(got) is type(wanted)
        if isinstance(wanted, list):
            assert [list(row) for row in got] == [list(row) for row in wanted]
            got, wanted = (np.array([list(r.values()) for r in rows]) for rows in (got, wanted))
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind == "f":
            size = np.abs(wanted[np.isfinite(wanted)]).max(initial=1e-30)
            np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-4 * size)
        else:
            np.testing.assert_array_equal(got, wanted)


def seconds(call: Callable[[], object], budget: float = 0.04) -> float:
    """The median of as many calls as fit, after one that is not timed."""
    call()
    times: list[float] = []
    end = time.perf_counter() + budget
    while (start := time.perf_counter()) < end or not times:
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def best_times(calls: list[Callable[[], object]]) -> list[float]:
    """They take turns, so that a slow spell of the machine falls on each."""
    turns = [[seconds(call) for call in calls] for _ in range(4)]
    return [min(times) for times in zip(*turns, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only models whose names match")
    parser.add_argument("--threads", type=int, default=1, help="for each runtime")
    arguments = parser.parse_args()
    print(f"| model | {' | '.join(f'{n:,}: Twite, µs | ONNX Runtime | ratio' for n in ROWS)} |")
    print("|---" + "|---:" * 3 * len(ROWS) + "|")
    ratios: dict[int, list[float]] = {rows: [] for rows in ROWS}
    for name in filter(re.compile(arguments.pattern).search, MODELS):
        model, cells = convert(MODELS[name]), [name]
        runtimes = twite.onnxruntime, onnxruntime
        sessions = [open_session(one, model.content, arguments.threads) for one in runtimes]
        # On more threads it adds the trees in another order, and so breaks ties in other ways.
        oracle = open_session(onnxruntime, model.content, 1)
        for rows in ROWS:
            calls = [partial(session.run, None, model.rows(rows)) for session in sessions]
            assert_agree(calls[0](), oracle.run(None, model.rows(rows)))
            ours, theirs = best_times(list(calls))
            ratios[rows].append(theirs / ours)
            cells += [f"{ours * 1e6:,.1f}", f"{theirs * 1e6:,.1f}", f"{theirs / ours:.2f}"]
        print(f"| {' | '.join(cells)} |", flush=True)
    means = (f"| | {statistics.geometric_mean(ratios[rows]):.2f}" for rows in ROWS)
    print(f"| geometric mean | {' | '.join(means)} |")


if __name__ == "__main__":
    main()
