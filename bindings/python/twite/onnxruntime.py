"""Stands in for ONNX Runtime's module.

import twite.onnxruntime as ort
"""

import enum
import operator
import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

from . import _native, _onnx
from ._delegates import Delegate, devices
from ._errors import Error, InvalidError, UnsupportedError, printable
from ._model import Model, load
from ._onnx import ModelMetadata, NodeArg
from ._source import Source
from ._tensors import Array

__version__ = _native.version
__all__ = [
    "ExecutionMode",
    "Fail",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InvalidArgument",
    "InvalidProtobuf",
    "ModelMetadata",
    "NoSuchFile",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
    "set_seed",
]

CPU = "CPUExecutionProvider"
# For each provider, the delegate that reaches the same device, and its options by ONNX Runtime's
# names for them.
PROVIDERS = {
    "TensorrtExecutionProvider": ("tensorrt", {"device_id": "device"}),
    "CUDAExecutionProvider": ("cuda", {"device_id": "device"}),
    "OpenVINOExecutionProvider": (
        "openvino",
        {"device_type": "device", "precision": "precision", "num_of_threads": "threads"},
    ),
}
CACHE_KEYS = "cache_dir", "trt_engine_cache_path"
Provider = str | tuple[str, Mapping[str, Any]] | Delegate
_seed: int | None = None


class Fail(Error):
    """The model could not be opened or run."""


class InvalidArgument(InvalidError):
    """An input or an output's name does not fit the model."""


class InvalidProtobuf(InvalidError):
    """The file is not a sound ONNX model."""


class NoSuchFile(Error, FileNotFoundError):
    """There is no model at the path."""


class GraphOptimizationLevel(enum.IntEnum):
    """Twite rewrites a graph at every level."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    """Twite runs one node at a time."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


def _ignore(what: object, depth: int = 3) -> None:
    warnings.warn(f"Twite ignores {printable(what)}", stacklevel=depth)


@dataclass(slots=True)
class SessionOptions:
    """intra_op_num_threads sets the threads. A session warns of what it cannot honour."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    _entries: dict[str, str] = field(default_factory=dict)

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Twite has no such entries, so a session warns of each."""
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        """What was added."""
        if key not in self._entries:
            raise RuntimeError(f"SessionOptions has no entry {key!r}")
        return self._entries[key]

    def _unmet(self) -> list[str]:
        asked = {
            "execution_mode": self.execution_mode == ExecutionMode.ORT_PARALLEL,
            "graph_optimization_level": not self.graph_optimization_level,
            "enable_profiling": self.enable_profiling,
            "optimized_model_filepath": self.optimized_model_filepath,
            "enable_cpu_mem_arena": not self.enable_cpu_mem_arena,
            "enable_mem_pattern": not self.enable_mem_pattern,
            "enable_mem_reuse": not self.enable_mem_reuse,
            "use_per_session_threads": not self.use_per_session_threads,
            "log_severity_level": self.log_severity_level in (0, 1),
        }
        return [*filter(asked.get, asked), *self._entries]


@dataclass(slots=True)
class RunOptions:
    """`terminate` fails the runs that start while it is set. One that has started goes on, and
    fails at its end."""

    terminate: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""

    def add_run_config_entry(self, key: str, value: str) -> None:
        """Twite has no such entries, and warns."""
        _ignore(f"{key}={value}")


def _has_device(delegate: str) -> bool:
    try:
        return bool(devices(delegate))
    except Error:
        return False


def get_available_providers() -> list[str]:
    """Those whose delegate finds a device here, and the CPU's."""
    return [*(name for name, (delegate, _) in PROVIDERS.items() if _has_device(delegate)), CPU]


def get_device() -> str:
    """Gives "GPU" if CUDA has a device here, and otherwise "CPU"."""
    return "GPU" if _has_device("cuda") else "CPU"


def set_default_logger_severity(level: int) -> None:
    """Twite keeps no log, so it warns if a verbose one is asked for."""
    if level < 2:
        _ignore(f"the log severity {level}")


def set_seed(seed: int) -> None:
    """Fixes the seed of later sessions' random operators that have none in the file."""
    global _seed
    _seed = operator.index(seed) % 2**64


def _delegate_for(provider: str | Delegate, options: Mapping[str, Any]) -> Delegate:
    if isinstance(provider, Delegate):
        return provider
    if provider not in PROVIDERS:
        raise Fail(f"Twite has no delegate for {printable(provider)}")
    name, keys = PROVIDERS[provider]
    for key in options.keys() - keys.keys() - set(CACHE_KEYS):
        _ignore(f"the option {key} of {provider}", 5)
    chosen = {keys[key]: value for key, value in options.items() if key in keys}
    if "precision" in chosen:
        chosen["precision"] = str(chosen["precision"]).replace("FP", "f").replace("ACCURACY", "f32")
    return Delegate(name, chosen, cache=next(filter(None, map(options.get, CACHE_KEYS)), None))


def _listed(
    providers: Sequence[Provider] | None, options: Sequence[Mapping[str, Any]] | None
) -> list[tuple[str | Delegate, Mapping[str, Any]]]:
    if isinstance(providers, str):
        raise ValueError("'providers' should be a sequence of names, not a name")
    providers = providers or []
    if options and len(options) != len(providers):
        raise ValueError("'providers' and 'provider_options' should be the same length")
    return [
        item if isinstance(item, tuple) else (item, options[i] if options else {})
        for i, item in enumerate(providers)
    ]


class InferenceSession:
    """ONNX Runtime's InferenceSession. Any number of threads may call `run` at once.

    The first provider that opens is used, with a warning for each one before it. A provider may
    also be a twite.Delegate.
    """

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **others: object,
    ) -> None:
        self._given, self._options = path_or_bytes, sess_options or SessionOptions()
        self._source: Source | None = None  # Once it has been loaded.
        self._seed = _seed
        self._providers: dict[str, dict[str, str]] = {}
        self._falls_back = bool(others.pop("enable_fallback", True))
        for name in [*self._options._unmet(), *filter(others.get, others)]:
            _ignore(name)
        self.set_providers(providers, provider_options)
        if self._model.format != "onnx":
            raise InvalidProtobuf(f"the model is {self._model.format}: open it with twite.load")
        metadata = self._model.metadata
        if metadata.is_damaged:
            raise InvalidProtobuf("the model's metadata is damaged: open it with twite.load")
        self._metadata = _onnx.model_metadata(metadata)
        _, _, [(_, inputs, outputs)] = _native.describe(self._model._opened.weights)
        self._inputs = list(map(_onnx.node_arg, self._model.inputs, inputs))
        self._outputs = list(map(_onnx.node_arg, self._model.outputs, outputs, repeat(True)))
        self._maps = _onnx.map_outputs(self._model.outputs)
        self._positions = {output.name: i for i, output in enumerate(self._outputs)}

    def _load(self, delegate: Delegate | None) -> Model:
        threads = self._options.intra_op_num_threads
        try:
            model = load(
                self._source.again() if self._source else self._given,
                threads=threads if threads > 0 else None,
                delegate=delegate,
                seed=self._seed,
                keep_metadata=True,
            )
        except FileNotFoundError:
            raise NoSuchFile(f"there is no file {printable(self._given)}") from None
        except InvalidError as error:
            raise InvalidProtobuf(*error.args) from None
        except UnsupportedError:
            raise
        except Error as error:
            raise Fail(*error.args) from None
        self._source = model._opened.source
        return model

    def set_providers(
        self,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Opens the model again, on the first of these that can be used."""
        for provider, options in _listed(providers, provider_options):
            if provider == CPU:
                for key in options:
                    _ignore(f"the option {key} of {CPU}")
                break
            name = provider.name if isinstance(provider, Delegate) else provider
            try:
                self._model = self._load(_delegate_for(provider, options))
            except Error as error:
                if not self._falls_back:
                    raise
                warnings.warn(f"{printable(name)} is not available: {error}", stacklevel=3)
                continue
            used = {name: {key: str(value) for key, value in options.items()}}
            self._providers = (used if self._model.device else {}) | {CPU: {}}
            return
        self._model, self._providers = self._load(None), {CPU: {}}

    def disable_fallback(self) -> None:
        """Makes set_providers raise for a provider that cannot be used."""
        self._falls_back = False

    def enable_fallback(self) -> None:
        """Makes set_providers warn of a provider that cannot be used, and try the next."""
        self._falls_back = True

    def get_providers(self) -> list[str]:
        """Those in use."""
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        """Of those in use."""
        return dict(self._providers)

    def get_session_options(self) -> SessionOptions:
        """Those that it was opened with."""
        return self._options

    def get_inputs(self) -> list[NodeArg]:
        """Those that have no initializer."""
        return list(self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        """In the file's order."""
        return list(self._outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The first run that gives any of them opens the model again, for such runs."""
        ports = _native.overridable(self._model._opened.weights)
        return list(map(_onnx.node_arg, self._model.overridable, ports))

    def get_modelmeta(self) -> ModelMetadata:
        """The file's producer, version, descriptions and custom metadata."""
        return self._metadata

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """The named outputs, or all of them. A sequence of maps is a list of dicts."""
        try:
            chosen = [self._positions[name] for name in output_names] if output_names else ()
        except KeyError as error:
            raise InvalidArgument(f"no output is named {error}: {list(self._positions)}") from None
        try:
            results = (
                () if run_options and run_options.terminate else self._model._run(**input_feed)
            )
        except (TypeError, InvalidError) as error:
            raise InvalidArgument(*error.args) from None
        except Error as error:
            raise Fail(*error.args) from None
        if run_options and run_options.terminate:
            raise Fail("the run was ended by its terminate flag")
        values: list[Any] = [*results]
        for i, keys, empty in self._maps:
            if not chosen or i in chosen:
                values[i] = _native.rows_as_maps(values[i], keys, empty)
        return [values[i] for i in chosen] if chosen else values

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Array], Any, str], object],
        user_data: object,
        run_options: RunOptions | None = None,
    ) -> None:
        """Runs on a thread of its own, which then calls callback(results, user_data, error)."""

        def work(feed: Mapping[str, Any]) -> None:
            try:
                results, failure = self.run(output_names, feed, run_options), ""
            except Error as error:
                results, failure = [], str(error)
            callback(results, user_data, failure)

        threading.Thread(target=work, args=[dict(input_feed)]).start()
