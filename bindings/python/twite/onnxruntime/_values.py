"""OrtValue, which holds a NumPy array without copying it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._onnx import TYPE_NAMES
from .._stand_in import add_absent
from .._tensors import Array
from ._errors import Fail, InvalidArgument
from ._memory import check_device

# By ONNX's numbers: each type's name, and the arrays that stand for it.
ELEMENTS: dict[int, tuple[str, np.dtype[Any]]] = {
    number: (TYPE_NAMES.get(name, name), np.dtype(dtype or name))
    for number, name, dtype in [
        (1, "float32", ""),
        (2, "uint8", ""),
        (3, "int8", ""),
        (4, "uint16", ""),
        (5, "int16", ""),
        (6, "int32", ""),
        (7, "int64", ""),
        (8, "string", "O"),
        (9, "bool", ""),
        (10, "float16", ""),
        (11, "float64", ""),
        (12, "uint32", ""),
        (13, "uint64", ""),
        (14, "complex64", ""),
        (16, "bfloat16", "V2"),
        (17, "float8e4m3fn", "V1"),
        (18, "float8e4m3fnuz", "V1"),
        (19, "float8e5m2", "V1"),
        (20, "float8e5m2fnuz", "V1"),
    ]
}
NUMBERS = {name: number for number, (name, _) in ELEMENTS.items()}


def number_of(type_name: str) -> int | None:
    """From NumPy's name for a type, or Twite's."""
    return NUMBERS.get(TYPE_NAMES.get(type_name, type_name).replace("_", ""))


def dtype_of(element_type: Any) -> np.dtype[Any]:
    """From ONNX's number for a type, or anything that NumPy takes for one."""
    if not isinstance(element_type, int):
        dtype: np.dtype[Any] = np.dtype(element_type)
        return dtype
    if element_type not in ELEMENTS:
        raise InvalidArgument(f"a value cannot have the element type {element_type}")
    return ELEMENTS[element_type][1]


def array_at(address: int, element_type: Any, shape: Sequence[int]) -> Array:
    """Over memory that the caller keeps alive."""
    dtype, dims = dtype_of(element_type), tuple(map(int, shape))
    if min(dims, default=0) < 0 or dtype.hasobject:
        raise InvalidArgument(f"memory cannot be bound as {dtype.name} {list(dims)}")
    if not math.prod(dims):
        return np.empty(dims, dtype)
    if not address:
        raise InvalidArgument("the buffer's address is null")
    view = {"version": 3, "data": (address, False), "shape": dims, "typestr": f"V{dtype.itemsize}"}
    return np.asarray(SimpleNamespace(__array_interface__=view)).view(dtype)


class OrtValue:
    """A tensor, or any other result of a run. Use the class's methods to make one."""

    __slots__ = "__weakref__", "_number", "_value"

    def __init__(self, value: Any, number: int | None = None) -> None:
        self._value, self._number = value, number

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        """It shares the array's memory, if that is contiguous."""
        check_device(device_type)
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, /, onnx_element_type: int) -> OrtValue:
        """Takes the array's bits for those of another type of that size, such as bfloat16."""
        dtype = dtype_of(onnx_element_type)
        if dtype.itemsize != data.itemsize:
            raise InvalidArgument(f"{data.dtype} has not the size of type {onnx_element_type}")
        return cls(np.asarray(data, order="C").view(dtype), onnx_element_type)

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: object = None,
    ) -> OrtValue:
        """It starts as zeros."""
        check_device(device_type)
        number = element_type if isinstance(element_type, int) else None
        return cls(np.zeros(shape, dtype_of(element_type)), number)

    @classmethod
    def from_dlpack(cls, data: Any, /) -> OrtValue:
        """Shares the memory of a tensor on the CPU, or of its capsule."""
        if not hasattr(data, "__dlpack__"):
            capsule = data
            data = SimpleNamespace(__dlpack__=lambda **_: capsule, __dlpack_device__=lambda: (1, 0))
        return cls.ortvalue_from_numpy(np.from_dlpack(data))

    def numpy(self) -> Array:
        """The array itself, and not a copy."""
        if not isinstance(self._value, np.ndarray):
            raise Fail("the value is not a tensor")
        return self._value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        array = np.asarray(self.numpy(), dtype)
        return array.copy() if copy else array

    def __dlpack__(self, **options: Any) -> Any:
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self.numpy().__dlpack_device__()

    def update_inplace(self, data: Array | OrtValue) -> None:
        """Copies in as many elements as it has, of its type."""
        own, given = self.numpy(), np.asarray(data)
        if (given.dtype, given.size) != (own.dtype, own.size):
            raise InvalidArgument(
                f"{given.dtype} {list(given.shape)} cannot update {own.dtype} {list(own.shape)}"
            )
        own[...] = given.reshape(own.shape)

    def data_ptr(self) -> int:
        return self.numpy().ctypes.data

    def device_name(self) -> str:
        return "cpu"

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def element_type(self) -> int:
        """ONNX's number for it."""
        if self._number:
            return self._number
        dtype = self.numpy().dtype
        number = number_of("string" if dtype.kind in "OSUT" else dtype.name)
        if number is None:
            raise Fail(f"ONNX has no type for {dtype}")
        return number

    def data_type(self) -> str:
        """Such as "tensor(float)"."""
        kind = f"tensor({ELEMENTS[self.element_type()][0]})"
        return f"seq({kind})" if self.is_tensor_sequence() else kind

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return isinstance(self._value, np.ndarray)

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        items = self._value
        return isinstance(items, list) and all(isinstance(item, np.ndarray) for item in items)


def unwrapped(feed: Mapping[str, Any]) -> dict[str, Any]:
    return {name: x._value if isinstance(x, OrtValue) else x for name, x in feed.items()}


add_absent(OrtValue, "as_sparse_tensor ort_value_from_sparse_tensor")
