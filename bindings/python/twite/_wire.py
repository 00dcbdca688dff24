"""Views of FlatBuffers and Protocol Buffers, for what a file records but a run does not need."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from . import _native
from ._errors import decode
from ._tensors import Array


class Table:
    """A FlatBuffers table, by default the root, whose fields go by their slots."""

    def __init__(self, data: memoryview, place: "_native.Table | None" = None) -> None:
        self.data, self._place = data, place or _native.read_root(data)

    def _read(self, slot: int, kind: str, size: int = 4) -> Any:
        return _native.read_slot(self.data, self._place, slot, kind, size)

    def number(self, slot: int, dtype: Any) -> int:
        stored = np.int64(self._read(slot, "number", np.dtype(dtype).itemsize))
        return int(stored.astype(dtype))

    def span(self, slot: int) -> tuple[int, int]:
        """The start and the size of a vector of bytes."""
        start, size = self._read(slot, "numbers", 1)
        return start, size

    def numbers(self, slot: int, dtype: Any) -> Array:
        start, count = self._read(slot, "numbers", np.dtype(dtype).itemsize)
        return np.frombuffer(self.data, dtype, count, start)

    def text(self, slot: int) -> str:
        return decode(self.numbers(slot, np.uint8).tobytes())

    def table(self, slot: int) -> "Table | None":
        place = self._read(slot, "table")
        return Table(self.data, place) if place else None

    def tables(self, slot: int) -> list["Table"]:
        return [Table(self.data, place) for place in self._read(slot, "tables")]


class Message:
    """A Protocol Buffers message, whose fields go by their numbers."""

    def __init__(self, data: memoryview) -> None:
        self.numbers: dict[int, int] = {}
        self.parts: dict[int, list[memoryview]] = {}
        for field, value, start, size in _native.read_fields(data):
            if start:
                self.parts.setdefault(field, []).append(data[start : start + size])
            else:
                self.numbers[field] = value

    def raw(self, field: int) -> memoryview:
        return self.parts.get(field, [memoryview(b"")])[-1]

    def text(self, field: int) -> str:
        return decode(bytes(self.raw(field)))

    def child(self, field: int) -> "Message":
        return Message(self.raw(field))

    def children(self, field: int) -> Iterator["Message"]:
        return map(Message, self.parts.get(field, []))
