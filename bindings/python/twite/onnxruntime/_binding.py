"""IOBinding: the inputs and outputs of a run, in the caller's memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._errors import printable
from .._tensors import Array
from ._errors import Fail, InvalidArgument
from ._memory import check_device
from ._values import OrtValue, array_at

if TYPE_CHECKING:
    from ._options import RunOptions
    from ._session import InferenceSession


def _over(name: str, device_type: str, address: int, element_type: Any, shape: Any) -> Array:
    if device_type.lower() != "cpu":
        raise Fail(f"\"{printable(name)}\" is in a device's memory, and Twite binds only the CPU's")
    if element_type is None or shape is None:
        raise ValueError("a buffer needs its `element_type` and `shape`")
    return array_at(address, element_type, shape)


class IOBinding:
    """A run reads the inputs as they then are, and computes the outputs in their buffers.

    One buffer may be both an input and an output. An output without one is made anew in each run.
    """

    def __init__(self, session: InferenceSession) -> None:
        self._session = session
        self._inputs: dict[str, Any] = {}
        self._buffers: dict[str, Array | None] = {}
        self._results: dict[str, Any] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        if name not in self._session._input_names:
            raise InvalidArgument(f'no input is named "{printable(name)}"')
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, ortvalue._value)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        self.bind_cpu_input(name, _over(name, device_type, buffer_ptr, element_type, shape))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        if buffer_ptr is None:
            check_device(device_type)
            self._buffers[name] = self._results[name] = None
        else:
            buffer = _over(name, device_type, buffer_ptr, element_type, shape)
            self._buffers[name] = self._results[name] = buffer

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._buffers[name] = self._results[name] = ortvalue.numpy()

    def _run(self, session: InferenceSession, options: RunOptions | None) -> None:
        if not self._buffers:
            raise InvalidArgument("no output is bound")
        names = list(self._buffers)
        results = session._compute(names, self._inputs, options, self._buffers)
        for (name, buffer), result in zip(self._buffers.items(), results, strict=True):
            if buffer is not None and result is not buffer:
                _copy_into(buffer, result, name)
            self._results[name] = result if buffer is None else buffer

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were first bound."""
        return [self._session._value(name, result) for name, result in self._results.items()]

    get_outputs_as_ortvaluevector = get_outputs

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [x.copy() if isinstance(x, np.ndarray) else x for x in self._results.values()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._buffers.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """There is nothing to wait for."""

    def synchronize_outputs(self) -> None:
        """There is nothing to wait for."""


def _copy_into(buffer: Array, result: Any, name: str) -> None:
    """For a result that could not be computed in its buffer."""
    if not isinstance(result, np.ndarray):
        raise InvalidArgument(f'output "{printable(name)}" is no tensor, and takes no buffer')
    if (result.dtype, result.shape) != (buffer.dtype, buffer.shape):
        raise InvalidArgument(
            f'output "{printable(name)}" is {result.dtype} {list(result.shape)}, but its buffer is '
            f"{buffer.dtype} {list(buffer.shape)}"
        )
    if not buffer.flags.writeable:
        raise InvalidArgument(f'the buffer of output "{printable(name)}" is read-only')
    buffer[...] = result
