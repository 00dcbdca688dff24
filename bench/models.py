"""Makes or finds the models, and their inputs."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from .binding import Array
from .runtimes import ROOT, Task

CASES = ROOT.parent / "shared/cases/tflite"
MLPERF_TINY = ("anomaly", "kws", "resnet8", "vww")


def networks() -> Path:
    """The folder of the generated networks, which are made once."""
    folder, venv = ROOT / "build/networks", ROOT / "build/venv-models"
    if not folder.exists():
        partial = folder.with_suffix(".partial")
        for command in (
            [ROOT / "scripts/need-python", venv, ROOT / "requirements/models.txt"],
            [venv / "bin/python", ROOT / "bench/networks.py", partial],
        ):
            subprocess.run(command, check=True, stdout=sys.stderr)
        partial.rename(folder)
    return folder


def find(folder: Path | None, all_cases: bool) -> dict[str, Path]:
    cases = {path.parent.name: path for path in sorted(CASES.glob("*/model.tflite"))}
    if all_cases:
        return cases
    made = {path.stem: path for path in sorted((folder or networks()).glob("*.tflite"))}
    tiny = [f"{name}-{kind}" for name in MLPERF_TINY for kind in ("f32", "int8")]
    return made | {name: cases[name] for name in tiny if name in cases}


def seeded(dtype: type, shape: Array, quantized: bool) -> Array:
    rng = np.random.default_rng(1)
    if np.dtype(dtype).kind == "f":
        return np.asarray(rng.uniform(-1, 1, shape), dtype)
    # Plain integers are often indices.
    return np.asarray(rng.integers(0, 1 << 16 if quantized else 2, shape)).astype(dtype)


def task_for(name: str, path: Path) -> Task:
    """A case's own inputs, or else seeded ones."""
    model = Interpreter(str(path))
    slots, data = model.get_input_details(), path.with_name("data.npz")
    if data.exists():
        inputs = [np.load(data)[f"in{i}"] for i in range(len(slots))]
    else:
        inputs = [seeded(x["dtype"], x["shape"], x["quantization"][0] != 0) for x in slots]
    return Task(
        name,
        path.resolve(),
        inputs,
        [slot["name"] for slot in slots],
        [slot["name"] for slot in model.get_output_details()],
        any(x["quantization_parameters"]["scales"].size for x in model.get_tensor_details()),
    )
