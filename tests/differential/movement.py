"""Operators that only move elements. A step that does not suit its operand gives None."""

import math

import numpy as np

from . import bounded as b


def move(g, function, op, x, *more, **options):
    return g.node(b.moved(function, x.real), op, x, *more, like=x, **options)


def transpose(g, x, order=None):
    if x.rank < 2:
        return None
    order = order or g.rng.permutation(x.rank).tolist()
    op = "Transpose", "TRANSPOSE"
    if g.is_onnx:
        return move(g, lambda v: v.transpose(order), op, x, perm=order)
    return move(g, lambda v: v.transpose(order), op, x, order)


def some_shape(g, count, rank):
    shape = []
    for _ in range(rank - 1):
        shape.append(
            g.pick(*(n for n in range(1, 40) if count % n == 0)) if count else g.between(1, 3)
        )
        count //= shape[-1]
    return g.rng.permutation([*shape, count]).tolist()


def reshape(g, x, shape=None):
    shape = shape or some_shape(g, math.prod(x.shape), g.between(1, 5))
    asked = list(shape)
    if all(shape) and g.chance(0.4):
        asked[g.between(0, len(shape) - 1)] = -1
    options = {"allowzero": 1} if g.is_onnx and not all(shape) else {}
    return move(g, lambda v: v.reshape(shape), ("Reshape", "RESHAPE"), x, asked, **options)


def stride(g, x):
    if not x.rank:
        return None
    cuts = []
    for n in x.shape:
        first, last = sorted(g.between(0, max(n - 1, 0)) for _ in range(2))
        end = first if g.climate == "empty" and g.chance(0.2) else last + 1
        cuts.append(
            g.pick(
                slice(0, n, 1),
                slice(0, n, 1),
                slice(first, end, g.between(1, 3)),
                slice(last, -n - 1, -g.between(1, 2)),
            )
        )
    starts, ends, steps = (
        [getattr(cut, part) for cut in cuts] for part in ("start", "stop", "step")
    )
    axes = [list(range(x.rank))] if g.is_onnx else []
    return move(
        g, lambda v: v[tuple(cuts)], ("Slice", "STRIDED_SLICE"), x, starts, ends, *axes, steps
    )


def pad(g, x, amounts=None):
    if not x.rank:
        return None
    mode = "constant" if amounts or min(x.shape) < 3 else g.pick("constant", "reflect")
    amounts = amounts or [[g.pick(0, 0, 1, 2), g.pick(0, 0, 1, 2)] for _ in x.shape]
    if g.is_onnx:
        op, operand, options = "Pad", np.transpose(amounts).ravel().tolist(), {"mode": mode}
    elif mode == "reflect":
        op, operand, options = "MIRROR_PAD", amounts, {"mode": "REFLECT"}
    else:
        op, operand, options = "PAD", amounts, {}
    return move(g, lambda v: np.pad(v, amounts, mode), (op, op), x, operand, **options)


def concat(g, x):
    if not x.rank:
        return None
    axis = g.between(-x.rank, x.rank - 1)
    shape = list(x.shape)
    shape[axis] = g.extent()
    others = (
        [x] if g.is_quantised else [g.input(shape), *(v for v in g.values if v.shape == x.shape)]
    )
    parts = [x, *(g.pick(*others) for _ in range(g.between(1, 2)))]
    real = b.moved(lambda *v: np.concatenate(v, axis), *(part.real for part in parts))
    return g.node(real, ("Concat", "CONCATENATION"), *parts, like=x, axis=axis)


def split(g, x):
    axis = g.between(0, max(x.rank - 1, 0))
    if not x.rank or x.shape[axis] < 2:
        return None
    cut = g.between(1, x.shape[axis] - 1)
    sizes = [cut, x.shape[axis] - cut]
    reals = [b.moved(lambda v, i=i: np.split(v, [cut], axis)[i], x.real) for i in range(2)]
    if g.is_onnx:
        first, second = g.node(reals, ("Split", None), x, sizes, axis=axis)
    else:
        first, second = g.node(reals, (None, "SPLIT_V"), x, sizes, axis, like=x, num_splits=2)
    g.values.append(first)
    return second


def gather(g, x):
    axis = g.between(0, max(x.rank - 1, 0))
    if not x.rank or not x.shape[axis]:
        return None
    indices = g.rng.integers(
        -x.shape[axis] * g.is_onnx, x.shape[axis], g.pick((), (1,), (5,))
    ).tolist()
    return move(g, lambda v: np.take(v, indices, axis), ("Gather", "GATHER"), x, indices, axis=axis)


def tile(g, x):
    times = [g.pick(1, 1, 2, 3) for _ in x.shape]
    if not x.rank or math.prod(x.shape) > 2000:
        return None
    return move(g, lambda v: np.tile(v, times), ("Tile", "TILE"), x, times)


def measure_and_restore(g, x):
    """Flattens, and takes the shape back from the operand, as exported models do."""
    if not x.rank or not all(x.shape):
        return None
    options = {} if g.is_onnx else {"out_type": "int32"}
    shape = g.node(b.exact(x.shape), ("Shape", "SHAPE"), x, kind="int32", **options)
    return move(
        g,
        lambda v: v.reshape(x.shape),
        ("Reshape", "RESHAPE"),
        reshape(g, x, [math.prod(x.shape)]),
        shape,
    )
