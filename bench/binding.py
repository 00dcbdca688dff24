"""As much of twite.h as the benchmark and the tests call, through ctypes."""

import ctypes as c
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
POINTER, SIZE = c.c_void_p, c.c_size_t
Dims = c.c_int64 * 16  # Room for a rank that Twite refuses, too.
RESULTS: dict[str, Any] = {
    **dict.fromkeys(["version", "type_name", "model_isa"], c.c_char_p),
    **dict.fromkeys(
        ["tensor_rank", "tensor_bytes", "model_variable_count", "session_arena_bytes"], SIZE
    ),
    **dict.fromkeys(["tensor_data", "session_output", "session_variable"], POINTER),
    "session_step": c.c_bool,
    "tensor_dims": c.POINTER(c.c_int64),
}
FIRST_CALLS = (
    "model_open",
    "session_create",
    "session_resize_input",
    "session_set_input",
    "session_run",
)


class Error(c.Structure):
    _fields_ = (("status", c.c_int), ("message", c.c_char * 2044))


class SessionOptions(c.Structure):
    _fields_ = (("size", SIZE), ("threads", SIZE), ("profile", c.c_bool), ("spin", c.c_int64))


class Step(c.Structure):
    _fields_ = (
        ("size", SIZE),
        ("op", c.c_char_p),
        ("kernel", c.c_char_p),
        ("nodes", SIZE),
        ("output", POINTER),
        ("multiplies", c.c_uint64),
        *((name, c.c_uint64) for name in ("nanoseconds", "bytes", "started", "ended")),
        ("integer_weights", c.c_bool),
    )


EXTERNAL_DATA = c.CFUNCTYPE(
    c.c_int, POINTER, c.c_char_p, c.POINTER(POINTER), c.POINTER(SIZE), c.POINTER(Error)
)


class ModelOptions(c.Structure):
    """Each of the ten fields between takes a pointer's room, and is left at its default."""

    _fields_ = (
        ("size", SIZE),
        ("defaults", POINTER * 10),
        ("threads", SIZE),
        ("describe_only", c.c_bool),
        ("external_data", EXTERNAL_DATA),
        ("external_data_context", POINTER),
        ("resizable", c.c_bool),
        ("keep_mapped", c.c_bool),
        ("keep_metadata", c.c_bool),
        ("keep_tables", c.c_bool),
        ("last_row_of", c.c_char_p),
        ("overridden", POINTER),
        ("overridden_count", SIZE),
        ("any_rank", c.c_bool),
        ("quantize_activations", c.c_bool),
        ("precision", c.c_int),
        ("cache_folder", c.c_char_p),
    )


class TwiteError(Exception):
    def __init__(self, error: Error) -> None:
        super().__init__(error.message.decode(errors="replace"))
        self.status = int(error.status)


def load(path: str | Path) -> c.CDLL:
    library = c.CDLL(str(path))
    for name, result in RESULTS.items():
        getattr(library, f"twite_{name}").restype = result
    for name in FIRST_CALLS:  # Linked now, as a compiled binding's are when it is imported.
        getattr(library, f"twite_{name}")
    return library


def dims_of(array: Array) -> tuple[object, c.c_size_t]:
    return Dims(*array.shape), SIZE(array.ndim)


class Session:
    """A model, from a path or from bytes, and one session of it."""

    def __init__(
        self,
        library: c.CDLL,
        source: str | Path | bytes,
        threads: int = 1,
        spin: int = 0,
        **more: Any,
    ) -> None:
        self.library, self.error = library, Error()
        self.error_pointer = c.byref(self.error)
        self.model, self.session = POINTER(), POINTER()
        opening = ModelOptions(c.sizeof(ModelOptions), threads=threads, **more)
        self.source, rest = source, (c.byref(opening), c.byref(self.model))  # Bytes are borrowed.
        if isinstance(source, bytes):
            self.call("model_open_memory", source, SIZE(len(source)), *rest)
        else:
            self.call("model_open", os.fsencode(source), *rest)
        options = SessionOptions(c.sizeof(SessionOptions), threads, False, spin)
        self.call("session_create", self.model, c.byref(options), c.byref(self.session))

    def close(self) -> None:
        self.library.twite_session_free(self.session)
        self.library.twite_model_free(self.model)

    def call(self, name: str, *arguments: object) -> None:
        if getattr(self.library, f"twite_{name}")(*arguments, self.error_pointer):
            raise TwiteError(self.error)

    def feed_back(self, output: int, to_input: int) -> None:
        self.call("session_feed_back", self.session, SIZE(output), SIZE(to_input))

    def set_inputs(self, arrays: list[Array]) -> None:
        for i, array in enumerate(arrays):
            self.call("session_resize_input", self.session, SIZE(i), *dims_of(array))
            dense = np.asarray(array, order="C")
            data = POINTER(dense.__array_interface__["data"][0]), SIZE(dense.nbytes)
            self.call("session_set_input", self.session, SIZE(i), *data)

    def run(self) -> None:
        if self.library.twite_session_run(self.session, self.error_pointer):
            raise TwiteError(self.error)

    def outputs(self) -> list[Array]:
        return self._all(self.library.twite_session_output)

    def steps(self) -> list[Step]:
        found: list[Step] = []
        while True:
            step = Step(c.sizeof(Step))
            if not self.library.twite_session_step(self.session, SIZE(len(found)), c.byref(step)):
                return found
            found.append(step)

    def kernels(self) -> list[str]:
        return [step.kernel.decode() for step in self.steps()]

    def variables(self) -> list[Array]:
        return self._all(self.library.twite_session_variable)

    def set_variables(self, arrays: list[Array]) -> None:
        for i, array in enumerate(arrays):
            data = array.tobytes(), SIZE(array.nbytes)
            self.call("session_set_variable", self.session, SIZE(i), *dims_of(array), *data)

    def _all(self, tensor_at: Any) -> list[Array]:
        arrays: list[Array] = []
        while address := tensor_at(self.session, SIZE(len(arrays))):
            lib, tensor = self.library, POINTER(address)
            kind = lib.twite_type_name(lib.twite_tensor_type(tensor)).decode()
            shape = lib.twite_tensor_dims(tensor)[: lib.twite_tensor_rank(tensor)]
            data = c.string_at(lib.twite_tensor_data(tensor) or 0, lib.twite_tensor_bytes(tensor))
            arrays.append(np.frombuffer(data, kind).reshape(shape))
        return arrays
