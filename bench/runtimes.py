"""The runtimes, behind one interface. Another one is a class here and an entry in CONTENDERS."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from . import binding
from .binding import Array

ROOT = Path(__file__).resolve().parent.parent


@dataclass
class Task:
    """A model and its inputs, in the file's order."""

    name: str
    path: Path
    inputs: list[Array]
    input_names: list[str]
    output_names: list[str]
    integer: bool  # Whether any of its tensors is quantised.
    cache: Path | None = None  # A folder, for the runtimes that keep packed weights.
    copies: dict[str, Path] = field(default_factory=dict)  # Converted, by the runtime's name.

    @property
    def is_published(self) -> bool:
        return self.name.startswith("cases/")


class Runtime(ABC):
    """The constructor imports the runtime, which is not timed."""

    name: str
    suffixes: tuple[str, ...] = (".tflite",)
    version: str

    @classmethod
    def takes(cls, task: Task) -> bool:
        return task.path.suffix in cls.suffixes

    @abstractmethod
    def open(self, task: Task, threads: int) -> Callable[[], object]:
        """Opens the model, sets its inputs, and returns the call that runs it."""

    @abstractmethod
    def outputs(self) -> list[Array]: ...


class Twite(Runtime):
    name = "Twite"
    suffixes = (".tflite", ".circle", ".onnx")
    spin = 0

    @staticmethod
    def build() -> Path:
        return ROOT / os.environ.get("TWITE_BUILD", "build")

    def __init__(self) -> None:
        self.library = binding.load(self.build() / "libtwite.so")
        self.version = self.library.twite_version().decode()

    def open(self, task: Task, threads: int) -> Callable[[], object]:
        folder = bytes(task.cache) if task.cache else None
        self.session = binding.Session(
            self.library, task.path, threads, self.spin, cache_folder=folder
        )
        self.session.set_inputs(task.inputs)
        # As with the peers, past the wrapper. A run that fails leaves no outputs.
        return partial(self.library.twite_session_run, self.session.session, None)

    def outputs(self) -> list[Array]:
        isa = self.library.twite_model_isa(self.session.model).decode()
        self.version = f"{self.library.twite_version().decode()} ({isa})"
        if not self.library.twite_tensor_data(
            binding.POINTER(self.library.twite_session_output(self.session.session, 0))
        ):
            self.session.run()  # For the message.
        return self.session.outputs()


class TwiteWithoutSpin(Twite):
    name = "Twite, no spin"
    spin = -1


class LiteRT(Runtime):
    name = "LiteRT"
    kernels = "AUTO"  # XNNPACK, wherever it takes the operator.

    def __init__(self) -> None:
        from ai_edge_litert import interpreter

        self.api: Any = interpreter
        self.version = metadata.version("ai-edge-litert")

    def open(self, task: Task, threads: int) -> Callable[[], object]:
        kernels = self.api.OpResolverType[self.kernels]
        self.peer = self.api.Interpreter(
            str(task.path), num_threads=threads, experimental_op_resolver_type=kernels
        )
        slots = list(zip(self.peer.get_input_details(), task.inputs, strict=True))
        for slot, array in slots:
            if tuple(slot["shape"]) != array.shape:
                self.peer.resize_tensor_input(slot["index"], array.shape)
        self.peer.allocate_tensors()
        for slot, array in slots:
            self.peer.set_tensor(slot["index"], array)
        # Past the Python wrapper's own checks, which take longer than a small model.
        invoke: Callable[[], object] = self.peer._interpreter.Invoke
        return invoke

    def outputs(self) -> list[Array]:
        return [self.peer.get_tensor(slot["index"]) for slot in self.peer.get_output_details()]


class LiteRTCached(Runtime):
    """With XNNPACK's weight cache, which Python has only through CompiledModel."""

    name = "LiteRT"

    def __init__(self) -> None:
        from ai_edge_litert import compiled_model, environment, options

        self.models: Any = compiled_model.CompiledModel
        self.options: Any = options.Options.create()
        self.environment = environment.Environment.create()  # It loads libraries.
        self.version = metadata.version("ai-edge-litert")

    def open(self, task: Task, threads: int) -> Callable[[], object]:
        assert task.cache
        self.options.cpu_options.num_threads = threads
        self.options.cpu_options.xnnpack_weight_cache_path = str(task.cache / "xnnpack")
        self.peer = self.models.from_file(str(task.path), None, self.environment, self.options)
        inputs, self.results = self.peer.create_input_buffers(0), self.peer.create_output_buffers(0)
        for buffer, array in zip(inputs, task.inputs, strict=True):
            buffer.write(array)
        return partial(self.peer.run_by_index, 0, inputs, self.results)

    def outputs(self) -> list[Array]:
        details = [buffer.get_tensor_details() for buffer in self.results]
        return [
            buffer.read(int(np.prod(of["shape"])), np.dtype(of["dtype"]).type)
            for buffer, of in zip(self.results, details, strict=True)
        ]


class LiteRTPlain(LiteRT):
    kernels = "BUILTIN_WITHOUT_DEFAULT_DELEGATES"


class LiteRTReference(LiteRT):
    kernels = "BUILTIN_REF"


class OnnxRuntime(Runtime):
    name = "ONNX Runtime"
    suffixes = (".onnx",)
    optimisation = "ORT_ENABLE_ALL"

    def __init__(self) -> None:
        import onnxruntime

        self.api: Any = onnxruntime
        self.api.disable_telemetry_events()
        self.version = metadata.version("onnxruntime")

    def open(self, task: Task, threads: int) -> Callable[[], object]:
        options = self.api.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3  # Some operators warn in every run.
        options.graph_optimization_level = getattr(
            self.api.GraphOptimizationLevel, self.optimisation
        )
        self.peer = self.api.InferenceSession(task.path, options, ["CPUExecutionProvider"])
        # Bound once, so that a run converts nothing to or from Python.
        self.bound = self.peer.io_binding()
        for name, array in zip(task.input_names, task.inputs, strict=True):
            self.bound.bind_cpu_input(name, array)
        for name in task.output_names:
            self.bound.bind_output(name)
        return lambda: self.peer._sess.run_with_iobinding(self.bound._iobinding, None)

    def outputs(self) -> list[Array]:
        return list(self.bound.copy_outputs_to_cpu())


class OnnxRuntimePlain(OnnxRuntime):
    optimisation = "ORT_DISABLE_ALL"


def named(ports: list[Any], names: list[str]) -> list[int]:
    """The place of each name among OpenVINO's ports, or its own where the name was lost."""
    return [
        next((place for place, port in enumerate(ports) if name in port.get_names()), index)
        for index, name in enumerate(names)
    ]


class OpenVINO(Runtime):
    name = "OpenVINO"
    suffixes = (".tflite", ".onnx")

    def __init__(self) -> None:
        # Importing OpenVINO reports its use, unless this module cannot be imported.
        modules: dict[str, Any] = sys.modules
        modules["openvino_telemetry"] = None
        import openvino

        self.api: Any = openvino
        self.core = self.api.Core()
        self.core.get_versions("CPU")  # Loads the plug-in, which is part of the import.
        self.version = metadata.version("openvino")

    def open(self, task: Task, threads: int) -> Callable[[], object]:
        model = self.core.read_model(task.path)
        inputs = dict(zip(named(model.inputs, task.input_names), task.inputs, strict=True))
        model.reshape({i: self.api.PartialShape(list(array.shape)) for i, array in inputs.items()})
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_HYPER_THREADING": True,  # Or it may take fewer threads than it is given.
        }
        self.request = self.core.compile_model(model, "CPU", settings).create_infer_request()
        self.places = named(model.outputs, task.output_names)
        for i, array in inputs.items():
            self.request.get_input_tensor(i).data[...] = array
        # Past the Python wrapper, and without copying inputs or outputs.
        infer = super(type(self.request), self.request).infer  # type: ignore[misc,unused-ignore]
        return lambda: infer({}, True, False)

    def outputs(self) -> list[Array]:
        return [np.array(self.request.get_output_tensor(i).data) for i in self.places]


CONTENDERS: list[type[Runtime]] = [Twite, LiteRT, OnnxRuntime, OpenVINO]
# The runtime that each format was made for.
NATIVE: dict[str, type[Runtime]] = {".tflite": LiteRT, ".onnx": OnnxRuntime}
