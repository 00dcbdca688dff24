"""What runs on Dask's workers: a model that each opens once, and a data set's items."""

import hashlib
import io
import os
import threading
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from . import _native
from ._dataset import MARK
from ._model import Model, Opened
from ._source import Source
from ._tensors import PYTHON_TYPES, Array, TensorInfo

KEPT_MODELS = 4
_opened: dict[str, Model] = {}  # By token, the longest unused first.
_opening = threading.Lock()
os.register_at_fork(after_in_child=lambda: globals().update(_opening=threading.Lock()))


class Parcel:
    """A model in transit. Unlike a Model it stays closed as it passes through the scheduler."""

    def __init__(self, model: Model, **changes: Any) -> None:
        opened = model._opened
        self._main, self._files = opened.source.main, opened.source.files()
        # Dask already runs a task on each core.
        self._options = replace(opened.options, threads=opened.options.threads or 1, **changes)
        self._index = model._index

    @cached_property
    def token(self) -> str:
        """The same for the same content, options and signature, in any process."""
        digest = hashlib.sha256(repr((_native.version, self._options, self._index)).encode())
        for name, content in sorted(self._files.items()):
            digest.update(repr((name, len(content))).encode())
            digest.update(content)
        return digest.hexdigest()

    def __dask_tokenize__(self) -> str:
        return self.token

    def __sizeof__(self) -> int:
        return sum(map(len, self._files.values()))

    def open(self) -> Model:
        """A model whose state is the caller's own."""
        with _opening:
            model = _opened.pop(self.token, None) or Model(
                Opened(Source(self._main, self._files), self._options), self._index
            )
            _opened[self.token] = model
            if len(_opened) > KEPT_MODELS:
                del _opened[next(iter(_opened))]
        return model.clone() if model.has_state else model


def lacks_batch(rank: int, info: TensorInfo) -> bool:
    return rank == len(info.shape) - 1 and info.shape[0] in (1, None)


def restart(model: Model, place: object) -> None:
    """Resets the state. With a fixed seed, each place in the data set has a stream of its own."""
    seed = model._opened.options.seed
    if seed is not None:
        digest = hashlib.sha256(ascii((seed, place)).encode()).digest()
        _native.set_seed(model._pool, int.from_bytes(digest[:8]))
    model.reset()


def run_item(model: Model, item: object, place: object) -> tuple[Array, ...]:
    """An item is an array, or a tuple or dict of them. An array that lacks only the batch axis
    gains it; the outputs then lose theirs. `place` tells the item from the others."""
    if isinstance(item, Mapping):
        values = model._match((), item)
    else:
        values = model._match(item if isinstance(item, tuple) else (item,), None)
    lacking = [lacks_batch(np.ndim(x), info) for x, info in zip(values, model.inputs, strict=True)]
    for i in np.flatnonzero(lacking):
        values[i] = [values[i]] if type(values[i]) in PYTHON_TYPES else np.asarray(values[i])[None]
    if model.has_state:
        restart(model, place)
    results = model._run(*values)
    return tuple(x[0, ...] if any(lacking) and x.shape[:1] == (1,) else x for x in results)


def read_item(content: bytes) -> object:
    if not content.startswith((b"\x93NUMPY", b"PK")):
        raise ValueError("it is neither an .npy nor an .npz file")
    loaded = np.load(io.BytesIO(content), allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return loaded
    unnamed = [f"arr_{i}" for i in range(len(loaded))]  # As np.savez calls them.
    return tuple(map(loaded.get, unnamed)) if set(loaded) == set(unnamed) else dict(loaded)


def write_results(results: Mapping[str, Array], stamp: bytes) -> bytes:
    """An .npz file, with the stamp as its comment. np.savez would refuse some names."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.comment = stamp
        for name, array in results.items():
            entry = zipfile.ZipInfo(f"{name}.npy")
            entry.extra = MARK
            with archive.open(entry, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array)
    return buffer.getvalue()


def run_files(parcel: Parcel, files: list[tuple[str, bytes, bytes]]) -> list[bytes | str]:
    """For each file's name, content and stamp: its results' file, or why there is none."""
    model = parcel.open()
    names = [info.name for info in model.outputs]
    outcomes: list[bytes | str] = []
    for name, content, stamp in files:
        try:
            results = run_item(model, read_item(content), name)
            outcomes.append(write_results(dict(zip(names, results, strict=True)), stamp))
        except Exception as error:  # NumPy's errors for damaged files share no narrower class.
            outcomes.append(str(error) or type(error).__name__)
    return outcomes
