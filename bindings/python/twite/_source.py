"""Where a model came from, and the files that are needed in order to open it again."""

from __future__ import annotations

import os
import tempfile
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import _native
from ._errors import Error, printable

MAIN = "twite-model"  # Not the file's own name, so that equal content pickles alike.
SMALL_FILES = 8 << 20  # Up to this many bytes of a model's files are copied as it is loaded.


def is_relative(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts


class Source:
    """A file or folder named `main`, and the files beside or under it."""

    def __init__(self, main: str, files: dict[str, bytes]) -> None:
        self.main = main
        self._files = files

    def part(self, start: int, size: int) -> bytes | memoryview:
        """Of the main file."""
        return memoryview(self._files[self.main])[start : start + size]

    def files(self) -> dict[str, bytes]:
        """By relative path."""
        return self._files

    def again(self) -> Source:
        """A source from which to open the very same model."""
        return self

    def remember(self, weights: _native.Weights) -> None:
        """Called once the core has opened it."""

    @contextmanager
    def opening(self) -> Iterator[tuple[bytes, bool]]:
        """What to give the core, and whether that is a path."""
        if list(self._files) == [self.main] and not self._files[self.main].startswith(b"PK\3\4"):
            yield self._files[self.main], False
            return
        # The core needs the files only while it opens them.
        with tempfile.TemporaryDirectory(prefix="twite-") as folder:
            for name, data in self._files.items():
                if not is_relative(name):
                    raise Error(f'"{printable(name)}" lies outside the model\'s folder')
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(data)
            yield bytes(Path(folder, self.main)), True


class LoadedFile:
    """One of a model's files as it was when the model was loaded. It gives those bytes, or raises.

    With `room` for it, the file is copied at once. Otherwise it is read when it is needed, and
    `stays_open` makes that work even when it has been removed, or its name given to another.
    """

    def __init__(self, path: Path, loaded_at: int, room: int, stays_open: bool) -> None:
        self.path, self._descriptor = path, None
        self.copy: bytes | None = None
        with path.open("rb") as file:
            self._then = os.fstat(file.fileno())
            self.size = self._then.st_size
            # The upper bound allows for a file server whose clock is ahead.
            self._raced = loaded_at < self._then.st_ctime_ns <= time.time_ns()
            if stays_open and self.size > room:
                self._descriptor = os.dup(file.fileno())
                weakref.finalize(self, os.close, self._descriptor)
        if self.size <= room and not self._raced:
            self.copy = self.read(0, self.size)

    def is_in_place(self) -> bool:
        """Whether its path still leads to it, unchanged."""
        try:
            now = self.path.stat()
        except OSError:
            return False
        return self._is_same(now) and now.st_ctime_ns == self._then.st_ctime_ns

    def _is_same(self, now: os.stat_result) -> bool:
        then = self._then
        is_unwritten = (now.st_size, now.st_mtime_ns) == (then.st_size, then.st_mtime_ns)
        return os.path.samestat(now, then) and is_unwritten and not self._raced

    def _changed(self) -> Error:
        return Error(
            f"{printable(self.path)} has changed since the model was loaded, and is needed again: "
            "load the model anew"
        )

    def _check(self, descriptor: int) -> None:
        now = os.fstat(descriptor)
        # A write whose time was then set back shows only in ctime, which a move changes as well.
        has_moved = not (self.path.exists() and os.path.samestat(self.path.stat(), now))
        if not (self._is_same(now) and (has_moved or self.is_in_place())):
            raise self._changed()

    @contextmanager
    def _unchanged(self) -> Iterator[int]:
        try:
            descriptor = (
                os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)
                if self._descriptor is None
                else os.dup(self._descriptor)
            )
        except FileNotFoundError:
            raise self._changed() from None
        try:
            self._check(descriptor)
            yield descriptor
            self._check(descriptor)
        finally:
            os.close(descriptor)

    def read(self, start: int, size: int) -> bytes:
        if self.copy is not None:
            return self.copy[start : start + size]
        pieces = []  # One call reads at most 2 GB.
        with self._unchanged() as descriptor:
            while size and (piece := os.pread(descriptor, size, start)):
                pieces.append(piece)
                start, size = start + len(piece), size - len(piece)
        return b"".join(pieces)


class FileSource(Source):
    """A path. A small model's files are copied, and a larger one's are watched for changes."""

    def __init__(self, path: Path) -> None:
        self._given, self._path, self._loaded_at = path, path.absolute(), time.time_ns()
        path.stat()  # For Python's own FileNotFoundError.
        self.main = "package" if path.is_dir() else MAIN
        self._loaded: dict[str, LoadedFile] = {}

    @contextmanager
    def opening(self) -> Iterator[tuple[bytes, bool]]:
        yield bytes(self._given), True

    def _paths(self, weights: _native.Weights) -> Iterator[tuple[Path, Path]]:
        """Each file's name, and where it lies."""
        for member, external in _native.list_files(weights):
            name, path = Path(self.main, os.fsdecode(member)), self._path / os.fsdecode(member)
            yield name, path
            folder = (path.resolve() if member else path).parent  # As the core looks for them.
            for location in map(os.fsdecode, external):
                yield name.parent / location, folder / location

    def remember(self, weights: _native.Weights) -> None:
        room = SMALL_FILES
        for name, path in dict(self._paths(weights)).items():
            file = LoadedFile(path, self._loaded_at, room, stays_open=str(name) == self.main)
            self._loaded[str(name)] = file
            room -= len(file.copy or b"")

    def part(self, start: int, size: int) -> bytes:
        return self._loaded[self.main].read(start, size)

    def files(self) -> dict[str, bytes]:
        return {name: file.read(0, file.size) for name, file in self._loaded.items()}

    def again(self) -> Source:
        fresh = FileSource(self._path) if self._path.exists() else None
        if fresh and all(file.is_in_place() for file in self._loaded.values()):
            return fresh
        return Source(self.main, self.files())


def source_of(given: object) -> Source:
    if isinstance(given, Source):
        return given
    if isinstance(given, str | os.PathLike):
        return FileSource(Path(os.fsdecode(given)))
    if isinstance(given, bytes | bytearray | memoryview):
        return Source(MAIN, {MAIN: bytes(given)})
    raise TypeError(f"a model is a path or bytes, not {type(given).__name__}")
