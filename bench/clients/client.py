"""What a client is, and how it is run in a process of its own."""

import os
import subprocess
import tempfile
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ..binding import Array
from ..language.folders import ROOT, python_with

FOLDER = ROOT / "build/clients"  # For what is made or downloaded.
PEER, TWITE = "ONNX Runtime", "Twite"
Answers = dict[str, Array]


class Client(ABC):
    """One task of one package, which is imported only in the worker's process."""

    name: str
    requirements = "clients"  # Its file in requirements/, and so its virtual environment.
    # Of a float answer's error, in root mean square, over the answer's. Others must be equal.
    tolerance = 1e-3
    is_timed = True  # Otherwise it is only a test, unless the benchmark is asked for it.
    takes_threads = True  # Otherwise the package chooses, and is timed once, with the most.

    @staticmethod
    @abstractmethod
    def fetch() -> Path:
        """Downloads or makes its models, before the worker starts. The worker gets the path."""

    @staticmethod
    def environment() -> dict[str, str]:
        """The variables that put Twite in ONNX Runtime's place."""
        return {}

    @staticmethod
    @abstractmethod
    def use_twite() -> None:
        """Whatever else does that, before the package is imported. It fails if that cannot be."""

    @abstractmethod
    def __init__(self, path: Path, threads: int) -> None:
        """Opens the models."""

    @abstractmethod
    def run(self) -> Answers:
        """The whole task, from the user's input to the user's answer."""


@dataclass
class Result:
    answers: Answers
    ms: float  # Of the fastest run.
    stderr: str


@cache
def prepared(client: type[Client]) -> tuple[Path, Path]:
    return python_with(client.requirements), client.fetch()


def measure(client: type[Client], runtime: str, threads: int, seconds: float = 0) -> Result:
    """Runs the task once, and then again for as long as `seconds` lasts."""
    python, path = prepared(client)
    variables = os.environ | {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_OFFLINE": "1"}
    variables |= client.environment() if runtime == TWITE else {}
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "answers.npz")
        arguments = python, "-m", "bench.clients.worker", client.name, runtime, path, threads
        command = list(map(str, [*arguments, seconds, file]))
        done = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{client.name} failed on {runtime}:\n{done.stderr[-3000:]}")
        return Result(dict(np.load(file)), float(done.stdout.splitlines()[-1]), done.stderr)


def difference(client: type[Client], got: Answers, wanted: Answers) -> str | None:
    """The first way in which Twite's answers are not ONNX Runtime's."""
    for name, want in wanted.items():
        have = got[name]
        if not want.size:
            return f"the task gives no {name} to compare"
        if have.shape != want.shape:
            return f"{name} has the shape {have.shape}, not {want.shape}"
        if want.dtype.kind == "f":
            error = np.linalg.norm(have.astype(float) - want) / np.linalg.norm(want.astype(float))
            if not error <= client.tolerance:
                return f"{name} is off by {error:.2g}"
        elif not np.array_equal(have, want):
            return f"{name} is {have}, not {want}"
    return None
