"""ncnn and MNN, which run converted copies of the float networks, in float32."""

import hashlib
import shutil
import subprocess
import sys
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from .binding import Array
from .runtimes import ROOT, Runtime, Task, Twite

FOLDER = ROOT / "build/converted"


def run_tool(folder: Path, *command: str | Path) -> None:
    """A failure shows when the copy is opened."""
    with (folder / "log").open("a") as log:
        subprocess.run(command, cwd=folder, stdout=log, stderr=log, check=False)


class Converted(Runtime):
    suffixes = (".tflite", ".onnx")
    made: str  # The file that the conversion ends with.

    @classmethod
    def takes(cls, task: Task) -> bool:
        return super().takes(task) and not (task.integer or task.is_published)

    @classmethod
    @abstractmethod
    def convert(cls, task: Task, folder: Path) -> None: ...

    @classmethod
    def prepare(cls, task: Task) -> None:
        """Gives the task its copy, which is made once."""
        facts = task.path.stat()
        key = f"{task.path} {facts.st_size} {facts.st_mtime_ns} {metadata.version(cls.name)}"
        folder = FOLDER / f"{task.name}-{cls.name}-{hashlib.sha256(key.encode()).hexdigest()[:8]}"
        if not folder.exists():
            draft = folder.with_name(f"{folder.name}.partial")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            cls.convert(task, draft)
            draft.rename(folder)
        task.copies[cls.name] = folder / cls.made

    def copy_of(self, task: Task) -> Path:
        copy = task.copies[self.name]
        if not copy.exists():
            raise ValueError(f"its converter failed; see {copy.relative_to(ROOT).with_name('log')}")
        return copy


def pnnx() -> Path:
    pins = ROOT / "requirements/pnnx.txt"
    folder = FOLDER / pins.read_text().split()[-1].replace("==", "-")
    if not folder.exists():
        install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps"]
        subprocess.run([sys.executable, *install, "--target", folder, "-r", pins], check=True)
    return folder / "pnnx/pnnx"


class Ncnn(Converted):
    name, made = "ncnn", "model.ncnn.bin"

    @classmethod
    def convert(cls, task: Task, folder: Path) -> None:
        if task.path.suffix == ".onnx":
            shutil.copyfile(task.path, folder / "model.onnx")
        else:  # Its converter does not read TFLite.
            run_tool(folder, Twite.build() / "twite", "convert", task.path, "model.onnx")
        for index, array in enumerate(task.inputs):
            np.save(folder / f"{index}.npy", array)
        inputs = ",".join(f"{index}.npy" for index in range(len(task.inputs)))
        run_tool(folder, pnnx(), "model.onnx", f"input={inputs}", "fp16=0")
        for path in folder.iterdir():
            if path.name != "log" and ".ncnn." not in path.name:
                path.unlink()

    def __init__(self) -> None:
        import ncnn

        self.api: Any = ncnn
        self.version = metadata.version(self.name)

    def open(self, task: Task, threads: int) -> Callable[[], object]:
        copy, self.net = self.copy_of(task), self.api.Net()
        options = self.net.opt
        options.num_threads = threads
        options.use_fp16_packed = options.use_fp16_storage = options.use_fp16_arithmetic = False
        options.use_bf16_packed = options.use_bf16_storage = options.use_vulkan_compute = False
        if self.net.load_param(str(copy.with_suffix(".param"))) or self.net.load_model(str(copy)):
            raise ValueError("its converter left a layer that it cannot run")
        self.arrays = [np.int32(x) if x.dtype == np.int64 else x for x in task.inputs]
        self.inputs = [self.api.Mat(x, batch_index=0).clone() for x in self.arrays]
        self.names = [f"out{index}" for index in range(len(task.output_names))]
        return self.run

    def run(self) -> None:
        with self.net.create_extractor() as extractor:
            for index, data in enumerate(self.inputs):
                extractor.input(f"in{index}", data)
            self.results = [extractor.extract(name) for name in self.names]

    def outputs(self) -> list[Array]:
        if any(status for status, _ in self.results):
            raise ValueError("a layer failed")
        return [np.array(result.numpy(batch_index=0)) for _, result in self.results]


class Mnn(Converted):
    name, made = "MNN", "model.mnn"

    @classmethod
    def convert(cls, task: Task, folder: Path) -> None:
        # The converter itself: the `mnnconvert` command around it reports its use.
        tool = sys.executable, "-c", "import sys, _tools; _tools.mnnconvert(sys.argv)"
        kind = task.path.suffix[1:].upper()
        run_tool(folder, *tool, "-f", kind, "--modelFile", task.path, "--MNNModel", cls.made)

    def __init__(self) -> None:
        import MNN

        self.api: Any = MNN
        self.version = metadata.version(self.name)

    def on_host(self, tensor: Any, array: Array) -> Any:
        is_float = array.dtype.kind == "f"
        kind = self.api.Halide_Type_Float if is_float else self.api.Halide_Type_Int
        values = np.asarray(array, np.float32 if is_float else np.int32)
        return self.api.Tensor(array.shape, kind, values, tensor.getDimensionType())

    def open(self, task: Task, threads: int) -> Callable[[], object]:
        peer = self.peer = self.api.Interpreter(str(self.copy_of(task)))
        settings = {"backend": "CPU", "numThread": threads, "precision": "high"}
        self.session, self.names = peer.createSession(settings), task.output_names
        slots = [peer.getSessionInput(self.session, name) for name in task.input_names]
        pairs = list(zip(slots, task.inputs, strict=True))
        if any(tuple(slot.getShape()) != array.shape for slot, array in pairs):
            for slot, array in pairs:
                peer.resizeTensor(slot, array.shape)
            peer.resizeSession(self.session)
        for slot, array in pairs:
            slot.copyFrom(self.on_host(slot, array))
        return partial(peer.runSession, self.session)

    def outputs(self) -> list[Array]:
        arrays = []
        for name in self.names:
            result = self.peer.getSessionOutput(self.session, name)
            copy = self.on_host(result, np.zeros(result.getShape(), np.float32))
            result.copyToHostTensor(copy)
            arrays.append(np.array(copy.getNumpyData()))
        return arrays


CONVERTED: list[type[Converted]] = [Ncnn, Mnn]
