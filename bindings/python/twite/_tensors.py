"""What a model says of an input or output, and how a caller's value is made to fit one."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidError, decode, printable

if TYPE_CHECKING:
    from ._native import Port

Array: TypeAlias = NDArray[Any]
MAX_RANK = 8
PYTHON_TYPES = list, tuple, bool, int, float, complex
# The kinds of Python number that each kind of tensor takes.
TAKES = {"b": "b", "i": "biu", "u": "biu", "f": "biuf", "c": "biufc"}


@dataclass(frozen=True)
class Quantization:
    """real = scale × (stored - zero point), with one scale or one for each index along `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int


@dataclass(frozen=True)
class TensorInfo:
    """An input or output. A dimension that the file leaves open is None.

    `type` is the tensor's own, and `dtype` that of its arrays. They differ for integers of under 8
    bits, which take a byte each, for the floats that NumPy lacks, which are raw bytes, and for
    strings, which are objects.

    A sequence is a list of arrays, and an optional value that is absent is None. Their `shape` is
    empty, and their type is that of the arrays.

    Where the file has maps, the array has a row for each map and a column for each of `keys`. Such
    an input also takes dicts.

    The members from `dim_names` on come from the file's metadata, and are None where it is silent.
    The model expects (value - mean) / std, and `labels_file` is a name for Model.packed_file.
    """

    name: str
    type: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]
    quantization: Quantization | None
    dim_names: tuple[str | None, ...] = field(default=(), repr=False, compare=False)
    mean: tuple[float, ...] | None = field(default=None, repr=False, compare=False)
    std: tuple[float, ...] | None = field(default=None, repr=False, compare=False)
    sample_rate: int | None = field(default=None, repr=False, compare=False)
    labels_file: str | None = field(default=None, repr=False, compare=False)
    keys: tuple[int | str, ...] | None = field(default=None, repr=False, compare=False)
    is_sequence: bool = field(default=False, repr=False)
    is_optional: bool = field(default=False, repr=False)

    def __str__(self) -> str:
        if self.is_sequence or self.is_optional:
            kind = "optional " * self.is_optional + "sequence of " * self.is_sequence
            return f'"{printable(self.name)}" ({kind}{self.type})'
        return f'"{printable(self.name)}" ({self.type} {shape_text(self.shape)})'


def shape_text(shape: tuple[int | None, ...]) -> str:
    return f"[{', '.join('?' if extent is None else str(extent) for extent in shape)}]"


def describe(ports: list[Port]) -> tuple[TensorInfo, ...]:
    """A name that was already taken gains "#2", "#3" and so on, so that each can be a key."""
    found: dict[str, TensorInfo] = {}
    for raw_name, kind, dtype, dims, free, pairs, axis, container, metadata in ports:
        name, turn = decode(raw_name), 1
        while name in found:
            turn += 1
            name = f"{decode(raw_name)}#{turn}"
        shape = tuple(None if free >> i & 1 else extent for i, extent in enumerate(dims))
        scales, zero_points = tuple(s for s, _ in pairs), tuple(z for _, z in pairs)
        quantization = Quantization(scales, zero_points, axis) if pairs else None
        declared, mean, std, sample_rate, labels_file, keys = metadata
        # Names that were declared for another rank belong to none of these axes.
        names = [axis[1] for axis in declared] if len(declared) == len(dims) else [b""] * len(dims)
        found[name] = TensorInfo(
            name,
            kind,
            dtype,
            () if container else shape,
            quantization,
            is_sequence=bool(container & 1),
            is_optional=bool(container & 2),
            dim_names=tuple(decode(text) or None for text in names),
            mean=tuple(mean) or None,
            std=tuple(std) or None,
            sample_rate=sample_rate or None,
            labels_file=decode(labels_file) if labels_file else None,
            keys=None if keys is None else tuple(keys.tolist()),
        )
    return tuple(found.values())


def from_python(value: object, info: TensorInfo) -> Array:
    """Numbers and lists have no type of their own, so they take the input's if it can hold them."""
    array = np.asarray(value)
    if array.size and array.dtype.kind not in TAKES.get(info.dtype.kind, ""):
        return array
    converted = array.astype(info.dtype)
    if info.dtype.kind in "iu" and not np.array_equal(converted, array):
        raise InvalidError(f"input {info} was given a value that is out of its range")
    return converted


def from_maps(maps: list[Mapping[Any, Any]], info: TensorInfo) -> list[list[Any]]:
    """A key that a map lacks gives zero, or the empty string."""
    absent = "" if info.type == "string" else 0
    return [[one.get(key, absent) for key in info.keys or sorted(one)] for one in maps]


def with_dtype(value: object, info: TensorInfo) -> Array:
    if info.keys is not None and isinstance(value, Mapping):
        value = [value]
    if info.keys is not None and isinstance(value, list):
        value = from_maps(value, info) if all(isinstance(x, Mapping) for x in value) else value
    if info.type == "string":
        texts = np.asarray(value)
        if texts.dtype.kind not in "OSUT" and texts.size:
            raise TypeError(f"input {info} was given {texts.dtype.name}")
        return np.asarray(value, object)
    array = from_python(value, info) if type(value) in PYTHON_TYPES else np.asarray(value)
    if array.dtype == info.dtype:
        return array
    if array.dtype.name == info.type:  # One of ml_dtypes's, or in the other byte order.
        return array.view(info.dtype) if info.dtype.kind == "V" else array.astype(info.dtype)
    given = array.dtype.name if array.dtype.kind != "O" else type(value).__name__
    advice = ""
    if info.quantization and array.dtype.kind == "f":
        advice = ": it takes the stored integers, round(real / scale) + zero point"
    raise TypeError(f"input {info} was given {given}{advice}")


def fit_items(value: object, info: TensorInfo) -> tuple[Array, ...] | None:
    if value is None and info.is_optional:
        return None
    items = value if info.is_sequence else [value]
    if not isinstance(items, list | tuple):
        raise TypeError(f"input {info} was given {type(value).__name__}, and not a list")
    return tuple(np.asarray(with_dtype(item, info), order="C") for item in items)


def fit(value: object, info: TensorInfo, resizable: bool) -> Array:
    array = with_dtype(value, info)
    problem = f"input {info} was given the shape {shape_text(array.shape)}"
    if array.ndim > MAX_RANK:
        raise InvalidError(f"{problem}, whose rank is over the limit, {MAX_RANK}")
    if resizable or array.ndim != len(info.shape):  # The core knows whether the rank is free.
        return array
    if any(fixed not in (None, got) for fixed, got in zip(info.shape, array.shape, strict=True)):
        raise InvalidError(f"{problem}; to change a fixed dimension, load it as resizable")
    return array
