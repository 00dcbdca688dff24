"""twite.load, and the model that it gives."""

from __future__ import annotations

import operator
import os
import sys
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from . import _native
from ._delegates import Delegate, Device, Placement, as_delegate
from ._errors import InvalidError, decode, printable
from ._metadata import Metadata, metadata_of
from ._picture import Picture
from ._source import Source, source_of
from ._tensors import Array, TensorInfo, describe, fit, fit_items

_native.set_main_thread(threading.main_thread().ident)
os.register_at_fork(after_in_child=lambda: _native.set_main_thread(threading.get_ident()))

MOST_VARIANTS = 4  # Each has its own copy of the packed weights.


@dataclass(frozen=True)
class Options:
    """The arguments of `load`, once checked. Only the drop-ins need `keep_tables`, `profile`."""

    threads: int = 0
    resizable: bool = False
    reference: bool = False
    delegate: Delegate | None = None
    keep: tuple[str, ...] = ()
    seed: int | None = None
    memory_limit: int = 0
    keep_mapped: bool = False
    keep_metadata: bool = False
    keep_tables: bool = False
    overridden: tuple[str, ...] = ()
    any_rank: bool = False
    profile: bool = False
    precision: str = "f32"
    cache: bytes | None = None


class Opened:
    """What all the models from one load share."""

    def __init__(self, source: Source, options: Options) -> None:
        self.source, self.options = source, options
        delegation = options.delegate._request() if options.delegate else None
        with source.opening() as (given, is_path):
            self.weights = _native.open(
                given,
                is_path,
                options.reference,
                options.resizable,
                delegation,
                options.keep,
                options.threads,
                options.memory_limit,
                options.keep_mapped,
                options.keep_metadata,
                options.keep_tables,
                options.overridden,
                options.any_rank,
                options.precision == "f16",
                options.cache,
            )
        source.remember(self.weights)
        self.format, self.variables, signatures = _native.describe(self.weights)
        self.names = tuple(decode(name) for name, _, _ in signatures)
        self.ports = [(describe(inputs), describe(outputs)) for _, inputs, outputs in signatures]

    def create_pool(self, threads: int) -> _native.Pool:
        seed, profile = self.options.seed, self.options.profile
        return _native.create_pool(self.weights, threads, self.variables > 0, seed, profile)

    def __reduce__(self) -> tuple[Any, ...]:
        return Opened, (Source(self.source.main, self.source.files()), self.options)


class Model(_native.Entry):
    """One entry point of a model. Call it with arrays by position or name, or with one dict.

    A call gives an array, or a tuple if the model has several outputs; they are the caller's to
    keep. It releases the GIL, and any number of threads may call at once. If the model has state,
    they share it and take turns. A model pickles by content, with its options and its state.
    """

    __module__ = "twite"

    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]

    def __init__(self, opened: Opened, index: int, pool: _native.Pool | None = None) -> None:
        """Use twite.load."""
        self._opened, self._index = opened, index
        self._pool = pool or opened.create_pool(opened.options.threads)
        self.inputs, self.outputs = opened.ports[index]
        self._positions = {info.name: i for i, info in enumerate(self.inputs)}
        self._variants: dict[tuple[tuple[str, ...], bool], Model] = {}
        resizable = opened.options.resizable
        self._bind(self._pool, index, tuple(self._positions), len(self.outputs), resizable)

    def run(self, /, *inputs: Any, **named: Any) -> dict[str, Array]:
        """As a call, but gives the outputs by name."""
        results = self._run(*inputs, **named)
        return {info.name: result for info, result in zip(self.outputs, results, strict=True)}

    @cached_property
    def overridable(self) -> tuple[TensorInfo, ...]:
        """The initialisers of an ONNX model that a call may also give, after its inputs."""
        return describe(_native.overridable(self._opened.weights))

    @property
    def format(self) -> str:
        """One of tflite, circle, onnx, ms and nnpackage."""
        return self._opened.format

    @property
    def metadata(self) -> Metadata:
        """What the file says of itself. What it says of an input or output is in its TensorInfo."""
        return metadata_of(self._opened.weights)

    def packed_file(self, name: str) -> bytes:
        """A file that is packed into a TFLite model, such as an output's `labels_file`."""
        limit = self._opened.options.memory_limit or sys.maxsize
        return _native.packed_file(self._opened.weights, name.encode(), limit)

    @property
    def device(self) -> Device | None:
        """The delegate's device. None without a delegate, or if it fell back as it opened."""
        found = _native.device(self._opened.weights)
        return Device(*map(decode, found)) if found else None

    def placement(self) -> list[Placement]:
        """Where each node ran in the last call, if the model has a delegate."""
        return [
            Placement(decode(op), decode(name), partition, decode(reason), cached)
            for op, name, partition, reason, cached in _native.placement(self._pool)
        ]

    @property
    def signatures(self) -> tuple[str, ...]:
        """The file's entry points. The first is its main graph, and may have the name ""."""
        return self._opened.names

    def signature(self, name: str) -> Model:
        """Another entry point, which shares this one's weights and state."""
        if name not in self.signatures:
            known = ", ".join(f'"{other}"' for other in self.signatures)
            raise InvalidError(printable(f'no signature is named "{name}"; the model has {known}'))
        return Model(self._opened, self.signatures.index(name), self._pool)

    @property
    def has_state(self) -> bool:
        """Whether a call's result can depend on the calls before it."""
        return self._opened.variables > 0

    @property
    def state(self) -> list[Array | None]:
        """A copy of the variables, with None for one that is unset. Assign it to go back."""
        return _native.get_state(self._pool)

    @state.setter
    def state(self, values: Sequence[Array | None]) -> None:
        if len(values) != self._opened.variables:
            raise InvalidError(
                f"the model has {self._opened.variables} variables, not {len(values)}"
            )
        arrays = tuple(None if value is None else np.array(value, order="C") for value in values)
        _native.set_state(self._pool, arrays)

    def reset(self) -> None:
        """Returns the variables to their first values, and restarts the random operators."""
        _native.reset(self._pool)

    def clone(self) -> Model:
        """A model that shares this one's weights, and has a fresh state of its own."""
        return Model(self._opened, self._index)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._opened, self._index), {"state": self.state}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self.state = saved["state"]
        if self._opened.options.seed is None:  # Or all the copies would draw the same numbers.
            _native.set_seed(self._pool, None)

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, side)) for side in (self.inputs, self.outputs))
        return f"<twite.Model, {self.format}: {inputs} -> {outputs}>"

    def _wrong_call(self, problem: str) -> TypeError:
        takes = ", ".join(map(str, self.inputs)) or "no input"
        return TypeError(f"{printable(problem)}; the model takes {takes}")

    def _position(self, name: object) -> int:
        position = self._positions.get(name) if isinstance(name, str) else None
        if position is None and isinstance(name, str) and name.isprintable():
            position = _native.find_input(self._opened.weights, self._index, name.encode())
        if position is None:
            raise self._wrong_call(f'no input is named "{name}"')
        return position

    def _match(self, positional: tuple[Any, ...], named: Mapping[str, Any] | None) -> list[Any]:
        """One value for each input."""
        if len(positional) > len(self.inputs):
            raise self._wrong_call(f"{len(positional)} inputs are too many")
        values = dict(enumerate(positional))
        for name, value in (named or {}).items():
            if self._position(name) in values:
                raise self._wrong_call(f'input "{name}" is given twice')
            values[self._position(name)] = value
        for i, info in enumerate(self.inputs):
            if i not in values and not info.is_optional:
                raise self._wrong_call(f'input "{info.name}" is missing')
        return [values.get(i) for i in range(len(self.inputs))]

    def _variant(self, options: Options) -> Model:
        """The same file, opened in a slower way that is kept for the calls that need it."""
        if self.has_state:
            raise InvalidError("a model with state must be loaded with `override` or `any_rank`")
        key = options.overridden, options.any_rank
        found = self._variants.get(key)
        if found is None:
            found = Model(Opened(self._opened.source.again(), options), self._index)
            self._variants = dict([*self._variants.items()][1 - MOST_VARIANTS :]) | {key: found}
        return found

    def _overridden(self, extra: int, named: Mapping[str, Any]) -> tuple[str, ...]:
        """The initialisers that so many values beyond the inputs, and these names, stand for."""
        if extra <= 0 and named.keys() <= self._positions.keys():
            return ()
        others = [info.name for info in self.overridable if info.name not in self._positions]
        return tuple(name for i, name in enumerate(others) if i < extra or name in named)

    def _is_feed(self, value: object) -> bool:
        """Whether it is the inputs by name, and not the map that the only input takes."""
        if not isinstance(value, Mapping):
            return False
        if len(self.inputs) != 1 or self.inputs[0].keys is None:
            return True
        return isinstance(value.get(self.inputs[0].name), Mapping | list | np.ndarray)

    def _arrange(
        self, positional: tuple[Any, ...], named: Mapping[str, Any] | None
    ) -> tuple[Any, ...] | Model:
        """The extension calls this for any arguments that are not plainly right."""
        if len(positional) == 1 and not named and self._is_feed(positional[0]):
            return self._arrange((), positional[0])
        options = self._opened.options
        if more := self._overridden(len(positional) - len(self.inputs), named or {}):
            return self._variant(replace(options, overridden=options.overridden + more))
        pairs = list(zip(self._match(positional, named), self.inputs, strict=True))
        arrays = tuple(
            value.array(self, index)
            if isinstance(value, Picture)
            else fit_items(value, info)
            if info.is_sequence or info.is_optional
            else fit(value, info, options.resizable)
            for index, (value, info) in enumerate(pairs)
        )
        if self.format == "tflite" and options.resizable and not options.any_rank:
            ranks = [(getattr(x, "ndim", 0), y) for x, y in zip(arrays, self.inputs, strict=True)]
            if any(info.shape and rank != len(info.shape) for rank, info in ranks):
                return self._variant(replace(options, any_rank=True))
        return arrays


def checked_seed(seed: int | None) -> int | None:
    if seed is not None and not 0 <= operator.index(seed) < 2**64:
        raise ValueError(f"seed must be from 0 to 2**64 - 1, not {seed}")
    return None if seed is None else int(seed)


def load(
    model: str | os.PathLike[str] | bytes | bytearray | memoryview | Source,
    *,
    threads: int | None = None,
    resizable: bool = False,
    reference: bool = False,
    delegate: str | Delegate | None = None,
    keep: Iterable[str] = (),
    seed: int | None = None,
    memory_limit: int | None = None,
    keep_mapped: bool = False,
    keep_metadata: bool = False,
    override: Iterable[str] = (),
    any_rank: bool = False,
    precision: str = "f32",
    cache: str | os.PathLike[str] | None = None,
) -> Model:
    """Opens a model from its path or its bytes. The content tells the format.

    threads: for each call, the caller's included. By default the process's CPUs, up to 4. They
        also pack the weights.
    resizable: lets an array change a dimension that the file fixes, such as a batch of 1.
    reference: no rewrites and no fast kernels: slow, for finding faults.
    delegate: another device to run on, by its plug-in's name or with options.
    keep: inner tensors of the main graph, by their names in the file, to give as further outputs.
    seed: for random operators that have none in the file. By default each model, copy and reset
        draws a fresh one.
    memory_limit: bytes for the model and all its calls. By default, what the machine has.
    keep_mapped: leaves tables that are not packed in the file, which must then never change.
    keep_metadata: also keeps the metadata's values, and its packed files, that are over 256 KiB.
    override: initialisers, from `overridable`, that become further inputs. Otherwise the first call
        that gives one opens the file again.
    any_rank: lets a TFLite model's inputs change their ranks. A resizable model otherwise opens the
        file again for the first call that does.
    precision: "f16" lets convolutions and matrix products compute in float16, on a CPU that has
        such arithmetic (Armv8.2). Any other keeps to float32.
    cache: a folder in which to keep the packed weights, or a delegate's programs, for later loads.
    """
    if precision not in ("f32", "f16"):
        raise ValueError(f'precision must be "f32" or "f16", not {precision!r}')
    delegate = None if delegate is None else as_delegate(delegate)
    if threads is not None and operator.index(threads) < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")
    if memory_limit is not None and operator.index(memory_limit) < 1:
        raise ValueError(f"memory_limit must be at least 1, not {memory_limit}")
    limit = min(int(memory_limit or 0), sys.maxsize)
    kept = (keep,) if isinstance(keep, str) else tuple(keep)
    options = Options(
        int(threads or 0),
        resizable,
        reference,
        delegate,
        kept,
        checked_seed(seed),
        limit,
        keep_mapped,
        keep_metadata,
        overridden=(override,) if isinstance(override, str) else tuple(override),
        any_rank=any_rank,
        precision=precision,
        cache=None if cache is None else os.fsencode(os.path.abspath(cache)),
    )
    return Model(Opened(source_of(model), options), 0)
