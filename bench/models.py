"""Makes or finds the models, and their inputs."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from ai_edge_litert.interpreter import Interpreter

from . import onnx_networks
from .binding import Array
from .runtimes import ROOT, Task

CASES = ROOT.parent / "shared/cases"
FORMATS = ("tflite", "onnx")
TOKENS = 128  # For a free dimension other than the first.
INTEGER_OPERATORS = ("Quantize", "QLinear", "Integer")


def make_tflite(folder: Path) -> None:
    venv = ROOT / "build/venv-models"
    for command in (
        [ROOT / "scripts/need-python", venv, ROOT / "requirements/models.txt"],
        [venv / "bin/python", ROOT / "bench/networks.py", folder],
    ):
        subprocess.run(command, check=True, stdout=sys.stderr)


def make_onnx(folder: Path) -> None:
    from huggingface_hub import hf_hub_download

    onnx_networks.write_all(folder)
    trained = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    shutil.copyfile(trained, folder / "all-minilm-l6-v2-f32.onnx")


def networks(kind: str) -> Path:
    """The folder of one format's networks, which are made once."""
    folder = ROOT / "build/networks" / kind
    if not folder.exists():
        partial = folder.with_suffix(".partial")
        (make_onnx if kind == "onnx" else make_tflite)(partial)
        partial.rename(folder)
    return folder


def generated(folder: Path | None, kind: str) -> dict[str, Path]:
    return {path.name: path for path in sorted((folder or networks(kind)).glob(f"*.{kind}"))}


def published(kind: str) -> dict[str, Path]:
    paths = sorted(CASES.glob(f"{kind}/*/model.{kind}"))
    return {f"cases/{path.parent.name}.{kind}": path for path in paths}


def seeded(dtype: type, shape: list[int], quantized: bool) -> Array:
    rng = np.random.default_rng(1)
    if np.dtype(dtype).kind == "f":
        return np.asarray(rng.uniform(-1, 1, shape), dtype)
    # Plain integers are often indices.
    return np.asarray(rng.integers(0, 1 << 16 if quantized else 2, shape)).astype(dtype)


def tflite_task(name: str, path: Path) -> Task:
    model = Interpreter(str(path))
    slots = model.get_input_details()
    return Task(
        name,
        path,
        [seeded(x["dtype"], x["shape"], x["quantization"][0] != 0) for x in slots],
        [slot["name"] for slot in slots],
        [slot["name"] for slot in model.get_output_details()],
        any(x["quantization_parameters"]["scales"].size for x in model.get_tensor_details()),
    )


def onnx_input(slot: onnx.ValueInfoProto) -> Array:
    tensor = slot.type.tensor_type
    shape = [max(d.dim_value, 0) or (TOKENS if i else 1) for i, d in enumerate(tensor.shape.dim)]
    values = seeded(onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).type, shape, False)
    return np.ones_like(values) if "mask" in slot.name else values


def onnx_task(name: str, path: Path) -> Task:
    graph = onnx.load(path, load_external_data=False).graph
    constants = {tensor.name for tensor in graph.initializer}
    slots = [slot for slot in graph.input if slot.name not in constants]
    return Task(
        name,
        path,
        [onnx_input(slot) for slot in slots],
        [slot.name for slot in slots],
        [slot.name for slot in graph.output],
        any(part in node.op_type for node in graph.node for part in INTEGER_OPERATORS),
    )


def named_task(name: str, path: Path, inputs: list[Array]) -> Task:
    """With these inputs."""
    return replace(
        (onnx_task if path.suffix == ".onnx" else tflite_task)(name, path), inputs=inputs
    )


def task_for(name: str, path: Path) -> Task:
    """With a case's own inputs, or else seeded ones."""
    task = (onnx_task if path.suffix == ".onnx" else tflite_task)(name, path.absolute())
    if (data := path.with_name("data.npz")).exists():
        task.inputs = [np.load(data)[f"in{i}"] for i in range(len(task.inputs))]
    return task
