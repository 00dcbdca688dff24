"""Stands in for ai_edge_litert.interpreter, tflite_runtime.interpreter and tf.lite.

    from twite.litert import Interpreter

For packages that import one of the first two themselves, call install() first.
"""

import enum
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from . import _native, _tflite
from ._delegates import Delegate
from ._errors import Error, printable
from ._model import Model, Opened, Options
from ._source import source_of
from ._stand_in import StandIn, absent
from ._tensors import Array

__all__ = [
    "Delegate",
    "Interpreter",
    "OpResolverType",
    "SignatureRunner",
    "install",
    "load_delegate",
]
globals().update(absent("ai_edge_litert.interpreter", "InterpreterWithCustomOps"))

# With the releases whose interface this follows.
STAND_INS = [
    StandIn(package, version, {"": "", "interpreter": __name__}, tools=["schema_py_generated"])
    for package, version in [("ai_edge_litert", "2.4.1"), ("tflite_runtime", "2.14.0")]
]

# They tune LiteRT's own delegates and storage.
IGNORED = {
    "experimental_compress_quantization_zero_points",
    "experimental_default_delegate_latest_features",
    "experimental_disable_delegate_clustering",
    "experimental_disable_delegate_node_fusion",
    "experimental_force_delegate_node_profiling",
}


class OpResolverType(enum.Enum):
    """BUILTIN_REF picks Twite's reference kernels, and the others its fast ones."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


def install() -> None:
    """Makes ai_edge_litert.interpreter and tflite_runtime.interpreter give this module."""
    for stand_in in STAND_INS:
        stand_in.install()


def load_delegate(library: str, options: Mapping[str, object] | None = None) -> Delegate:
    """One of Twite's delegates, by name or by its plug-in's path. LiteRT's own cannot be used."""
    delegate = Delegate(library, options or {})
    try:
        _native.find_delegate(delegate._arguments())
    except Error as error:
        raise ValueError(
            f"Failed to load delegate from {printable(library)}: {error}. "
            "Twite takes its own plug-ins, not LiteRT's"
        ) from None
    return delegate


def _blank(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    return np.full(shape, "", object) if dtype.kind == "O" else np.zeros(shape, dtype)


def _as_bytes(texts: Array) -> Array:
    """LiteRT gives strings as bytes."""
    encoded = [text.encode(errors="surrogateescape") for text in texts.flat]
    return np.array(encoded, object).reshape(texts.shape)


class _Subgraph:
    """The arrays of one subgraph's inputs and outputs, by their tensors' numbers."""

    def __init__(self, graph: _tflite.Graph, model: Model | None) -> None:
        self.graph, self.model = graph, model
        self.shapes = {tensor.index: tensor.shape for tensor in graph.tensors}
        self.arrays: dict[int, Array] = {}
        self.results = list(graph.outputs)  # And any inner tensors that the model keeps.
        self.is_allocated = False

    def tensor(self, index: int) -> _tflite.Tensor:
        if not 0 <= index < len(self.graph.tensors):
            raise ValueError(f"Invalid tensor index {index}: there are {len(self.graph.tensors)}")
        return self.graph.tensors[index]

    def details(self, index: int) -> dict[str, Any]:
        return self.tensor(index).details(self.shapes[index])

    def resize(self, index: int, shape: tuple[int, ...], strict: bool) -> None:
        tensor = self.tensor(index)
        if index not in self.graph.inputs:
            raise ValueError(f"Cannot resize tensor {index}: it is not an input")
        if min(shape, default=0) < 0:
            raise ValueError(f"Cannot resize tensor {index} to {list(shape)}")
        declared = tensor.shape_signature or tensor.shape
        if strict and (
            len(shape) != len(declared)
            or any(fixed not in (-1, got) for fixed, got in zip(declared, shape, strict=True))
        ):
            raise RuntimeError(
                f"A strict resize may change only the unknown dimensions of {list(declared)}"
            )
        if shape != self.shapes[index]:
            self.shapes[index], self.is_allocated = shape, False

    def allocate(self) -> None:
        if self.is_allocated or not self.model:
            return
        for index, info in zip(self.graph.inputs, self.model.inputs, strict=True):
            if index not in self.arrays or self.arrays[index].shape != self.shapes[index]:
                self.arrays[index] = _blank(self.shapes[index], info.dtype)
        shapes = self.model._output_shapes(*(self.arrays[i] for i in self.graph.inputs))
        self._keep(map(_blank, shapes, (info.dtype for info in self.model.outputs)))
        if any(tensor.is_variable for tensor in self.graph.tensors):
            self.model.reset()
        self.is_allocated = True

    def _keep(self, results: Iterable[Array]) -> None:
        for index, result in zip(self.results, results, strict=True):
            if index not in self.graph.inputs:
                self.arrays[index] = _as_bytes(result) if result.dtype.kind == "O" else result
                self.shapes[index] = result.shape

    def invoke(self) -> None:
        if not self.is_allocated or not self.model:
            raise RuntimeError(
                "Invoke called on a model that is not ready: call allocate_tensors()"
            )
        self._keep(self.model._run(*[self.arrays[index] for index in self.graph.inputs]))

    def view(self, index: int) -> Array:
        if self.is_allocated and index in self.arrays:
            return self.arrays[index]
        tensor = self.tensor(index)
        if index in self.graph.inputs or index in self.results:
            raise ValueError(f"Tensor {index} is unallocated: call allocate_tensors() first")
        constant = tensor.constant()
        if constant is None:
            raise ValueError(
                f'Tensor {index}, "{printable(tensor.name)}", is neither an input, an output nor '
                "a plain constant: it is kept only with experimental_preserve_all_tensors"
            )
        return constant

    def set(self, index: int, value: Any) -> None:
        target, array = self.view(index), np.asarray(value)
        if index not in self.graph.inputs:
            raise ValueError(f"Cannot set tensor {index}: it is not an input")
        if array.dtype.kind == "V" and array.dtype.name == "bfloat16":  # `name` is slow.
            array = array.view("V2")
        if target.dtype.kind == "O" and array.dtype.kind in "SU":
            array = array.astype(object)
        if array.dtype != target.dtype and array.dtype.name != target.dtype.name:
            problem = f"Got value of type {array.dtype.name} but expected type {target.dtype.name}"
        elif array.shape != target.shape:
            problem = f"Dimension mismatch. Got {array.shape} but expected {target.shape}"
        else:
            target[...] = array
            return
        name = printable(self.tensor(index).name)
        raise ValueError(f"Cannot set tensor: {problem} for input {index}, name: {name}")


class SignatureRunner:
    """Runs one signature: call it with its inputs by name, and get a dict of its outputs."""

    def __init__(self, interpreter: "Interpreter", signature_key: str) -> None:
        if signature_key not in interpreter._file.signatures:
            raise ValueError(f'Invalid signature_key provided: "{printable(signature_key)}"')
        self._signature = interpreter._file.signatures[signature_key]
        self._subgraph = interpreter._subgraph(self._signature.subgraph)

    def __call__(self, /, **inputs: Any) -> dict[str, Array]:
        known, subgraph = self._signature.inputs, self._subgraph
        if inputs.keys() != known.keys():
            raise ValueError(f"The signature takes {list(known)}, and was given {list(inputs)}")
        for name, value in inputs.items():
            subgraph.resize(known[name], np.shape(value), strict=False)
        subgraph.allocate()
        for name, value in inputs.items():
            subgraph.set(known[name], value)
        subgraph.invoke()
        return {name: subgraph.view(i).copy() for name, i in self._signature.outputs.items()}

    def get_input_details(self) -> dict[str, dict[str, Any]]:
        """As the interpreter's, by the signature's names."""
        return {name: self._subgraph.details(i) for name, i in self._signature.inputs.items()}

    def get_output_details(self) -> dict[str, dict[str, Any]]:
        """As the interpreter's, by the signature's names."""
        return {name: self._subgraph.details(i) for name, i in self._signature.outputs.items()}


class Interpreter:
    """LiteRT's Interpreter, over a .tflite or .circle file. It serves one thread at a time."""

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[Delegate] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        **experimental: bool,
    ) -> None:
        source = model_path or model_content
        if not source or (model_path and model_content):
            raise ValueError("Exactly one of `model_path` and `model_content` must be specified")
        if num_threads is not None and not (isinstance(num_threads, int) and num_threads >= 1):
            raise ValueError(f"num_threads should be an int >= 1, not {num_threads!r}")
        if not isinstance(experimental_op_resolver_type, OpResolverType):
            raise ValueError(f"Unrecognized op resolver type: {experimental_op_resolver_type!r}")
        if unknown := experimental.keys() - IGNORED:
            raise TypeError(f"Interpreter() got an unexpected keyword argument {min(unknown)!r}")
        for name in filter(experimental.get, experimental):
            warnings.warn(f"Twite ignores {name}", stacklevel=2)
        delegates = list(experimental_delegates or [])
        if len(delegates) > 1 or not all(isinstance(item, Delegate) for item in delegates):
            raise ValueError("Twite takes one delegate, from twite.litert.load_delegate")
        options = Options(
            threads=num_threads or 1,
            resizable=True,
            reference=experimental_op_resolver_type is OpResolverType.BUILTIN_REF,
            delegate=delegates[0] if delegates else None,
            keep_tables=True,
        )
        try:
            given = source_of(os.fsdecode(model_path) if model_path else source)
            self._model = Model(Opened(given, options), 0)
        except OSError as error:
            raise ValueError(f"Could not open {model_path!r}: {error.strerror}") from error
        if self._model.format not in ("tflite", "circle"):
            raise ValueError(f"The model is {self._model.format}: open it with twite.load")
        self._file = _tflite.File(given, self._model._opened.weights)
        self._subgraphs: dict[int, _Subgraph] = {}
        self._main = self._subgraph(0)
        if experimental_preserve_all_tensors:
            inner = self._main.graph.inner_tensors()
            options = replace(options, keep=tuple(tensor.name for tensor in inner))
            self._model = self._main.model = Model(Opened(given.again(), options), 0)
            self._file.weights = self._model._opened.weights  # So that the first can be freed.
            self._main.results += [tensor.index for tensor in inner]

    def _subgraph(self, index: int) -> _Subgraph:
        if not 0 <= index < self.num_subgraphs():
            raise ValueError(f"subgraph_index {index} is out of range: {self.num_subgraphs()}")
        if index not in self._subgraphs:
            keys = [key for key, s in self._file.signatures.items() if s.subgraph == index]
            model = self._model if index == 0 else self._model.signature(keys[0]) if keys else None
            graph = _tflite.Graph(self._file, index)
            self._subgraphs[index] = _Subgraph(graph, model)
        return self._subgraphs[index]

    def num_subgraphs(self) -> int:
        """How many the file has."""
        return self._file.subgraph_count

    def allocate_tensors(self) -> None:
        """Plans for the inputs' shapes. It must follow opening, and each resize."""
        self._main.allocate()

    def get_input_details(self) -> list[dict[str, Any]]:
        """Each input's name, index, shape, dtype and quantisation."""
        return [self._main.details(index) for index in self._main.graph.inputs]

    def get_output_details(self) -> list[dict[str, Any]]:
        """Each output's name, index, shape, dtype and quantisation."""
        return [self._main.details(index) for index in self._main.graph.outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[dict[str, Any]]:
        """Those of every tensor. An inner one has the shape that the file records."""
        subgraph = self._subgraph(subgraph_index)
        return [subgraph.details(tensor.index) for tensor in subgraph.graph.tensors]

    def resize_tensor_input(
        self, input_index: int, tensor_size: Sequence[int] | Array, strict: bool = False
    ) -> None:
        """With `strict`, only the dimensions that are -1 in shape_signature may change."""
        self._main.resize(input_index, tuple(map(int, tensor_size)), strict)

    def set_tensor(self, tensor_index: int, value: Any) -> None:
        """Copies in an array of the input's type and shape."""
        self._main.set(tensor_index, value)

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        """A copy of an input, an output or a constant."""
        return self._subgraph(subgraph_index).view(tensor_index).copy()

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives a view of the tensor. Holding a view is harmless: an input's
        serves until it is resized, and an output's keeps the values of its run."""
        return lambda: self._main.view(tensor_index).view()

    def invoke(self) -> None:
        """Runs the main graph, without the GIL."""
        self._main.invoke()

    def reset_all_variables(self) -> None:
        """Returns the variables to their first values, resource variables too."""
        self._model.reset()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        """The names of each signature's inputs and outputs."""
        return {
            key: {"inputs": list(signature.inputs), "outputs": list(signature.outputs)}
            for key, signature in sorted(self._file.signatures.items())
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """The key may be left out if the model has one signature."""
        if signature_key is None:
            keys = list(self._file.signatures)
            if len(keys) != 1:
                raise ValueError(f"signature_key is None, and the model has {len(keys)}: {keys}")
            signature_key = keys[0]
        return SignatureRunner(self, signature_key)
