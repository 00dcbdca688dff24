"""Views of FlatBuffers and Protocol Buffers, for what a file records but a run does not need."""

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from ._errors import InvalidError, decode
from ._tensors import Array


class Table:
    """A FlatBuffers table, whose fields go by their slots."""

    def __init__(self, data: memoryview, pointer: int = 0) -> None:
        self.data = data
        self.start = pointer + self._read("<I", pointer)
        self.slots = self.start - self._read("<i", self.start)

    def _read(self, form: str, place: int) -> int:
        if not 0 <= place <= len(self.data) - struct.calcsize(form):
            raise InvalidError("the model is truncated or damaged")
        return int(struct.unpack_from(form, self.data, place)[0])

    def _place(self, slot: int) -> int:
        entry = 4 + 2 * slot
        offset = self._read("<H", self.slots + entry) if entry < self._read("<H", self.slots) else 0
        return offset and self.start + offset

    def _vector(self, slot: int) -> tuple[int, int]:
        place = self._place(slot)
        if not place:
            return 0, 0
        place += self._read("<I", place)
        return place + 4, self._read("<I", place)

    def number(self, slot: int, form: str) -> int:
        place = self._place(slot)
        return place and self._read(form, place)

    def numbers(self, slot: int, dtype: Any) -> Array:
        start, count = self._vector(slot)
        return np.frombuffer(self.data, dtype, count, start)

    def text(self, slot: int) -> str:
        return decode(self.numbers(slot, np.uint8).tobytes())

    def table(self, slot: int) -> "Table | None":
        place = self._place(slot)
        return Table(self.data, place) if place else None

    def tables(self, slot: int) -> list["Table"]:
        start, count = self._vector(slot)
        return [Table(self.data, start + 4 * i) for i in range(count)]


class Message:
    """A Protocol Buffers message, whose fields go by their numbers."""

    def __init__(self, data: memoryview) -> None:
        self.data, self.place = data, 0
        self.numbers: dict[int, int] = {}
        self.parts: dict[int, list[memoryview]] = {}
        while self.place < len(data):
            field, wire = divmod(self._varint(), 8)
            if wire == 0:
                self.numbers[field] = self._varint()
                continue
            size = self._varint() if wire == 2 else 8 if wire == 1 else 4
            self.parts.setdefault(field, []).append(data[self.place : self.place + size])
            self.place += size

    def _varint(self) -> int:
        value = 0
        for i, byte in enumerate(self.data[self.place : self.place + 10]):
            value |= (byte & 127) << 7 * i
            if byte < 128:
                self.place += i + 1
                return value - (value >> 63 << 64)
        raise InvalidError("the model is truncated or damaged")

    def raw(self, field: int) -> memoryview:
        return self.parts.get(field, [memoryview(b"")])[-1]

    def text(self, field: int) -> str:
        return decode(bytes(self.raw(field)))

    def child(self, field: int) -> "Message":
        return Message(self.raw(field))

    def children(self, field: int) -> Iterator["Message"]:
        return map(Message, self.parts.get(field, []))
