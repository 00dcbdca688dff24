"""Measures a runtime in a process of its own, which is stopped whenever it is not its turn."""

import os
import pickle
import re
import select
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from . import avx2
from .binding import Array
from .runtimes import ROOT, Runtime, Task, Twite

PATIENCE_S = 600
TURNS = 8
PLENTY_RUNS, PLENTY_S = 500, 0.005  # A measurement that has had both of these ends early.
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@dataclass
class Start:
    version: str
    outputs: list[Array]  # Of the first run, so that state plays no part.
    open_ms: float  # Until it is ready to run.
    first_ms: float
    added_mb: float


class FailedError(Exception):
    """The runtime could not open or run the model."""


def memory_mb(field: str) -> float:
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else float("nan")


def median_ms(invoke: Callable[[], object], seconds: float, least: int) -> float:
    clock = time.perf_counter
    times: list[float] = []
    began = clock()
    while len(times) < least or clock() - began < (
        seconds if len(times) < PLENTY_RUNS else min(seconds, PLENTY_S)
    ):
        start = clock()
        invoke()
        times.append(clock() - start)
    return statistics.median(times) * 1e3


class Trial:
    """What a worker does."""

    runtime: Runtime
    invoke: Callable[[], object]

    def load(self, kind: type[Runtime], held: bool) -> None:
        if held and kind is not Twite:
            avx2.hold()
        self.runtime = kind()

    def start(self, task: Task, threads: int) -> Start:
        before, began = memory_mb("VmRSS"), time.perf_counter()
        self.invoke = self.runtime.open(task, threads)
        open_ms = (time.perf_counter() - began) * 1e3
        self.invoke()
        first_ms = (time.perf_counter() - began) * 1e3
        added_mb = memory_mb("VmHWM") - before
        outputs = self.runtime.outputs()
        return Start(self.runtime.version, outputs, open_ms, first_ms, added_mb)

    def turn(self, seconds: float) -> float:
        self.invoke()  # Another runtime has had the caches.
        return median_ms(self.invoke, seconds, 1)

    def paced(self, rate: float, seconds: float) -> tuple[float, float]:
        """A run's milliseconds on the clock, and those of all threads for each run."""
        times: list[float] = []
        spent, began = time.process_time(), time.perf_counter()
        for run in range(round(rate * seconds)):
            times.append(median_ms(self.invoke, 0, 1))
            time.sleep(max(0, began + (run + 1) / rate - time.perf_counter()))
        return statistics.median(times), (time.process_time() - spent) * 1e3 / len(times)


def serve() -> None:
    trial = Trial()
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # The runtimes may print.
        while True:
            method, arguments = pickle.load(sys.stdin.buffer)
            try:
                answer = method(trial, *arguments)
            except Exception as error:  # Each runtime has its own kinds.
                answer = FailedError(str(error).strip().rpartition("\n")[2] or type(error).__name__)
            pickle.dump(answer, answers)
            answers.flush()


class Worker:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout
        self.process, self.questions, self.answers = process, process.stdin, process.stdout

    def ask(
        self,
        method: Callable[Concatenate[Trial, Arguments], Result],
        *arguments: Arguments.args,
        **_: Arguments.kwargs,
    ) -> Result:
        self.process.send_signal(signal.SIGCONT)
        try:
            pickle.dump((method, arguments), self.questions)
            self.questions.flush()
            if not select.select([self.answers], [], [], PATIENCE_S)[0]:
                raise FailedError(f"no answer in {PATIENCE_S} s")
            answer: Result | FailedError = pickle.load(self.answers)
        except (EOFError, BrokenPipeError) as error:
            raise FailedError(f"its process ended with status {self.process.wait()}") from error
        self.process.send_signal(signal.SIGSTOP)  # Or its threads would spin in another's turn.
        if isinstance(answer, FailedError):
            raise answer
        return answer

    def end(self) -> None:
        self.process.kill()
        self.process.wait()


@contextmanager
def workers(kinds: Sequence[type[Runtime]], held: bool = False) -> Iterator[list[Worker]]:
    """Fresh processes, which import their runtimes side by side. `held` keeps peers to AVX2."""
    command = [sys.executable, "-c", f"import {__name__} as m; m.serve()"]
    pipe, environment = subprocess.PIPE, os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    with ExitStack() as stack:
        made = []
        for _ in kinds:
            process = subprocess.Popen(
                command,
                cwd=ROOT,
                env=environment,
                stdin=pipe,
                stdout=pipe,
                stderr=subprocess.DEVNULL,
            )
            made.append(Worker(stack.enter_context(process)))
            stack.callback(process.kill)
        with ThreadPoolExecutor(len(kinds) or 1) as threads:
            list(threads.map(lambda one, kind: one.ask(Trial.load, kind, held), made, kinds))
        yield made


@contextmanager
def worker(kind: type[Runtime]) -> Iterator[Worker]:
    with workers([kind]) as (made,):
        yield made


def take_turns(players: list[Worker], seconds: float) -> list[list[float]]:
    """Each one's median in each turn. Short turns share out the machine's quiet spells."""
    turns = [[each.ask(Trial.turn, seconds / TURNS) for each in players] for _ in range(TURNS)]
    return [list(times) for times in zip(*turns, strict=True)]


def in_turns(players: list[Worker], seconds: float) -> list[float]:
    return [min(times) for times in take_turns(players, seconds)]


def outputs_of(kind: type[Runtime], task: Task) -> list[Array]:
    with worker(kind) as one:
        return one.ask(Trial.start, task, 1).outputs
