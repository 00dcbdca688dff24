"""Where a model came from, and the files that another process needs in order to open it."""

import json
import mmap
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ._errors import Error, printable
from ._wire import Message

MAIN = "twite-model"  # Not the file's own name, so that equal content pickles alike.
MANIFEST = "metadata/MANIFEST"
FLATBUFFER_MARKS = b"TFL3", b"CIR0", b"MSL2"
# For each kind of ONNX message, the fields that can lead to a tensor.
TOWARDS_TENSORS = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {},
}
EXTERNAL_DATA, KEY, VALUE = 13, 1, 2


def external_files(model: memoryview) -> set[str]:
    """The files that an ONNX model names as holding its weights. Other formats have none."""
    found = set()
    is_onnx = bytes(model[:1]) == b"\x08" and bytes(model[4:8]) not in FLATBUFFER_MARKS
    waiting = [("model", model)] if is_onnx else []
    while waiting:
        kind, data = waiting.pop()
        message = Message(data)
        for field, inner in TOWARDS_TENSORS[kind].items():
            waiting += [(inner, part) for part in message.parts.get(field, [])]
        for pair in message.children(EXTERNAL_DATA) if kind == "tensor" else []:
            if pair.text(KEY) == "location":
                found.add(os.fsdecode(bytes(pair.raw(VALUE))))
    return found


def is_relative(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts


def mapped(path: Path) -> memoryview:
    """A file's content, which stays readable when the file is deleted or replaced."""
    with path.open("rb") as file:
        if not os.fstat(file.fileno()).st_size:
            return memoryview(b"")
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


class Source:
    """A file or folder named `main`, and the files beside or under it."""

    def __init__(self, main: str, files: dict[str, bytes]) -> None:
        self.main = main
        self._files = files

    @property
    def content(self) -> memoryview:
        """Of the main file."""
        return memoryview(self._files[self.main])

    def files(self, models: int) -> dict[str, bytes]:
        """By relative path. `models` is how many of a package's models were opened."""
        return self._files

    @contextmanager
    def opening(self) -> Iterator[tuple[bytes, bool]]:
        """What to give the core, and whether that is a path."""
        if list(self._files) == [self.main] and bytes(self.content[:4]) != b"PK\3\4":
            yield self._files[self.main], False
            return
        # The core maps or unpacks the files as it opens them, and needs their names no longer.
        with tempfile.TemporaryDirectory(prefix="twite-") as folder:
            for name, data in self._files.items():
                if not is_relative(name):
                    raise Error(f'"{printable(name)}" lies outside the model\'s folder')
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(data)
            yield bytes(Path(folder, self.main)), True


class FileSource(Source):
    """Reads nothing until it is asked."""

    def __init__(self, path: Path) -> None:
        self._given, self._path, self._opened_at = path, path.absolute(), time.time_ns()
        path.stat()  # For Python's own FileNotFoundError.
        self._is_folder = path.is_dir()
        self._content = mapped(path) if path.is_file() else memoryview(b"")
        self.main = "package" if self._is_folder else MAIN

    @property
    def content(self) -> memoryview:
        return self._content

    @contextmanager
    def opening(self) -> Iterator[tuple[bytes, bool]]:
        yield bytes(self._given), True

    def _read(self, path: Path) -> bytes:
        if self._opened_at < path.stat().st_mtime_ns <= time.time_ns():
            raise Error(f"{printable(path)} has changed since the model was loaded")
        return path.read_bytes()

    def _with_weights(self, name: str, path: Path, content: bytes) -> dict[str, bytes]:
        files = {name: content}
        homes = path.parent.resolve(), path.resolve().parent
        # The core has refused any that it reads and that lead elsewhere; the rest must not travel.
        for location in sorted(filter(is_relative, external_files(memoryview(content)))):
            beside = path.parent / location
            if any(map(beside.resolve().is_relative_to, homes)):
                files[str(Path(name).parent / location)] = self._read(beside)
        return files

    def files(self, models: int) -> dict[str, bytes]:
        if not self._is_folder:
            return self._with_weights(self.main, self._path, bytes(self._content))
        manifest = self._read(self._path / MANIFEST)
        files = {f"{self.main}/{MANIFEST}": manifest}
        listing, _ = json.JSONDecoder(strict=False).raw_decode(
            manifest.decode("utf-8-sig", "surrogateescape").lstrip()
        )
        for name in listing["models"][:models]:
            path = self._path / name
            files |= self._with_weights(str(Path(self.main, name)), path, self._read(path))
        return files


def source_of(given: object) -> Source:
    if isinstance(given, str | os.PathLike):
        return FileSource(Path(os.fsdecode(given)))
    if isinstance(given, bytes | bytearray | memoryview):
        return Source(MAIN, {MAIN: bytes(given)})
    raise TypeError(f"a model is a path or bytes, not {type(given).__name__}")
