"""Runs the twite command."""

import hashlib
import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from .data import storage

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / os.environ.get("TWITE_BUILD", "build")
COMMAND = shlex.split(os.environ.get("TWITE", "")) or [str(BUILD / "twite")]
# Sanitisers exit with 1 by default, which would pass for a refusal.
ENVIRONMENT = {"ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "exitcode=99"}
SEED_BYTES = 16384
SETTINGS = BUILD / "CMakeCache.txt"
# This skips some tests, so a build that lacks the setting is an error, not a sanitised one.
IS_SANITISED = SETTINGS.exists() and bool(
    re.search("^TWITE_SANITIZE:STRING=(.*)", SETTINGS.read_text(), re.M)[1]
)


def library_path():
    return str(BUILD / "libtwite.so")


def twite(*arguments):
    """The finished process, with its output as text."""
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        errors="surrogateescape",
        timeout=120,
        env=ENVIRONMENT | os.environ,
        check=False,
    )


def load(path):
    array = np.load(path)
    return array.view(storage("bfloat16")) if array.dtype.kind == "V" else array


def attempt(model, inputs, *flags):
    """`twite run` on a Model or bytes, with a list of arrays or a dict by name: the finished
    process and the outputs."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "model").write_bytes(bytes(model))
        arguments = ["run", folder / "model", "--out-dir", folder, *flags]
        for i, item in enumerate(inputs):
            name, array = (f"{item}=", inputs[item]) if isinstance(inputs, dict) else ("", item)
            np.save(folder / f"in{i}.npy", array)
            arguments += ["-i", f"{name}{folder}/in{i}.npy"]
        done = twite(*arguments)
        count = len(list(folder.glob("out*.npy")))
        return done, [load(folder / f"out{i}.npy") for i in range(count)]


def keep_seed(data):
    """With $TWITE_SEEDS, the tests leave their small files in that folder, for the fuzzers."""
    if "TWITE_SEEDS" in os.environ and len(data) <= SEED_BYTES:
        folder = Path(os.environ["TWITE_SEEDS"])
        folder.mkdir(parents=True, exist_ok=True)
        (folder / hashlib.sha256(data).hexdigest()[:16]).write_bytes(data)


def run_twite(model, inputs, *flags):
    """The outputs of a run that must succeed."""
    done, outputs = attempt(model, inputs, *flags)
    assert done.returncode == 0, f"exit {done.returncode} with {list(flags)}: {done.stderr}"
    keep_seed(bytes(model))
    return outputs
