"""Runs a model over a Dask array or bag. It needs Dask: pip install twite[dask]."""

import itertools
import operator
import uuid
import warnings
from collections.abc import Iterable
from typing import Any

import dask.array as da
import dask.bag as db
import numpy as np
from dask.delayed import delayed

from ._errors import Error, InvalidError
from ._model import Model
from ._tensors import Array, shape_text
from ._workers import Parcel, run_item

__all__ = ["map"]


def _run_partition(items: Iterable[object], parcel: Parcel, numbers: Iterable[int]) -> list[object]:
    model, (partition,) = parcel.open(), numbers
    outcomes: list[object] = []
    for i, item in enumerate(items):
        try:
            results = run_item(model, item, (partition, i))
            outcomes.append(results[0] if len(results) == 1 else results)
        except (Error, TypeError, ValueError) as error:
            warnings.warn(f"an item failed: {error}", RuntimeWarning, stacklevel=1)
            outcomes.append(error.with_traceback(None))
    return outcomes


def _run_block(
    parcel: Parcel, shapes: list[tuple[int, ...]], rows: Array, *blocks: Array
) -> list[Array]:
    model = parcel.open()
    stacks = [
        np.empty((len(rows), *shape), info.dtype)
        for shape, info in zip(shapes, model.outputs, strict=True)
    ]
    for i, row in enumerate(rows):
        try:
            results = run_item(model, tuple(block[i, ...] for block in blocks), int(row))
        except Error as error:
            raise type(error)(f"item {row}: {error}") from None
        for stack, result, info in zip(stacks, results, model.outputs, strict=True):
            if result.shape != stack.shape[1:]:
                raise InvalidError(
                    f"item {row}: output {info} is {shape_text(result.shape)}, not "
                    f"{shape_text(stack.shape[1:])}: use a bag for results that differ in shape"
                )
            stack[i] = result
    return stacks


def _map_arrays(model: Model, parcel: Any, arrays: list[Any]) -> Any:
    if any(array.ndim == 0 or np.isnan(array.shape).any() for array in arrays):
        raise InvalidError("each array needs an axis of items, and a known shape")
    if len({len(array) for array in arrays}) > 1:
        raise InvalidError(f"the arrays differ in length: {[len(array) for array in arrays]}")
    # Dask must know the results' shapes at once. The trial also shows a wrong type or shape early.
    trial = run_item(model.clone(), tuple(np.zeros(a.shape[1:], a.dtype) for a in arrays), 0)
    chunks = arrays[0].chunks[0]
    operands = [parcel, None, [x.shape for x in trial], None]
    operands += [da.arange(len(arrays[0]), chunks=(chunks,)), (0,)]
    labels = itertools.count(1)
    for array in arrays:
        axes = (0, *itertools.islice(labels, array.ndim - 1))
        operands += [array.rechunk((chunks, *array.shape[1:])), axes]
    blocks = da.blockwise(_run_block, (0,), *operands, concatenate=True, meta=np.empty(0, object))
    results = []
    for n, like in enumerate(trial):
        added = dict(enumerate(like.shape, 1))
        meta = np.empty((0,) * (like.ndim + 1), like.dtype)
        axes = (0, *added)
        results.append(
            da.blockwise(operator.getitem, axes, blocks, (0,), n, None, new_axes=added, meta=meta)
        )
    return results[0] if len(results) == 1 else tuple(results)


def map(model: Model, data: Any, *more: Any) -> Any:
    """Runs the model on each item, lazily and in order, with its state reset before each.

    Each item has its own stream of random numbers, which the model's `seed` makes repeatable.

    Over arrays, one for each input, the items lie along the first axis. It gives an array, or a
    tuple of them for several outputs. An item that fails raises, with its index.

    In a bag an item is an array, or a tuple or dict of them. It gives a bag of what a call gives.
    An item that fails gives a warning, and has its exception in its place.

    An item that lacks only the batch axis gains one of 1, which its results lose again.
    """
    if not isinstance(model, Model):
        raise TypeError(f"the model comes from twite.load, and is not {type(model).__name__}")
    closed = Parcel(model)
    name = f"twite-model-{closed.token}"
    if model.has_state and model._opened.options.seed is None:
        name += uuid.uuid4().hex  # Dask would take two maps that draw random numbers for one.
    parcel = delayed(closed, name=name, traverse=False)
    if isinstance(data, db.Bag):
        items = db.zip(data, *more) if more else data
        numbers = db.from_sequence(range(items.npartitions), partition_size=1)
        return items.map_partitions(_run_partition, parcel, numbers)
    return _map_arrays(model, parcel, [da.asarray(array) for array in (data, *more)])
