"""Takes one measurement, in a process of its own."""

import pickle
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .binding import Array
from .runtimes import ROOT, Runtime, Task

LEAST_RUNS = 3
PATIENCE_S = 600


@dataclass
class Measurement:
    version: str
    outputs: list[Array]  # Of the first run, so that state plays no part.
    first_ms: float
    added_mb: float
    median_ms: float


class FailedError(Exception):
    """The runtime could not open or run the model."""


def memory_mb(field: str) -> float:
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else float("nan")


def median_ms(invoke: Callable[[], object], seconds: float, least: int) -> float:
    clock = time.perf_counter
    times: list[float] = []
    end = clock() + seconds
    while len(times) < least or clock() < end:
        start = clock()
        invoke()
        times.append(clock() - start)
    return statistics.median(times) * 1e3


def measure_here(kind: type[Runtime], task: Task, threads: int, seconds: float) -> Measurement:
    runtime = kind()
    before, start = memory_mb("VmRSS"), time.perf_counter()
    invoke = runtime.open(task, threads)
    invoke()
    first_ms = (time.perf_counter() - start) * 1e3
    added_mb = memory_mb("VmHWM") - before
    result = Measurement(runtime.version, runtime.outputs(), first_ms, added_mb, first_ms)
    if seconds:
        median_ms(invoke, seconds / 5, 1)
        result.median_ms = median_ms(invoke, seconds, LEAST_RUNS)
    return result


def serve(mailbox: Path) -> None:
    result: Measurement | FailedError
    try:
        result = measure_here(*pickle.loads(mailbox.read_bytes()))
    except Exception as error:  # Each runtime has its own kinds.
        result = FailedError(str(error).strip().rpartition("\n")[2] or type(error).__name__)
    mailbox.write_bytes(pickle.dumps(result))


def measure(kind: type[Runtime], task: Task, threads: int = 1, seconds: float = 0) -> Measurement:
    """With no seconds, only the first run is made."""
    program = f"import sys, {__name__} as m; m.serve(m.Path(sys.argv[1]))"
    with tempfile.TemporaryDirectory() as folder:
        mailbox = Path(folder, "mailbox")
        mailbox.write_bytes(pickle.dumps((kind, task, threads, seconds)))
        command = [sys.executable, "-c", program, str(mailbox)]
        try:
            subprocess.run(command, cwd=ROOT, capture_output=True, timeout=PATIENCE_S, check=True)
        except subprocess.TimeoutExpired as error:
            raise FailedError(f"no answer in {PATIENCE_S} s") from error
        except subprocess.CalledProcessError as error:
            raise FailedError(f"its process ended with status {error.returncode}") from error
        result: Measurement | FailedError = pickle.loads(mailbox.read_bytes())
    if isinstance(result, FailedError):
        raise result
    return result
