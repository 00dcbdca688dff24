"""The operators that move, pick and make elements."""

import numpy as np
import pytest
from harness import Const, Input, Model, check, expect, random, refused, rng, single

SIZES = ["float32", "int8", "int16", "int64"]  # A type of each size.


def ints(values):
    return np.asarray(values, np.int32)


def allow_broadcast_to(model):
    """LiteRT has that operator only from version 2."""
    model.file.operatorCodes[model.opcode(130)].version = 2


@pytest.mark.parametrize("kind", SIZES)
def test_movers(kind):
    m = Model()
    x, wide = m.input(kind, [2, 4, 6, 8]), m.input(kind, [37, 50])
    for order in ([0, 3, 1, 2], [0, 2, 3, 1], [3, 2, 1, 0], [0, 1, 2, 3], [1, 0, 2, -1]):
        m.output(m.op("TRANSPOSE", [x, order]))
    m.output(
        m.op("TRANSPOSE", [wide, [1, 0]]),
        m.op("SLICE", [x, [1, 0, 2, 3], [1, -1, 3, 2]]),
        m.op("SLICE", [x, [1, 0, 2, 3], [1, 0, 3, 2]]),
        m.op("REVERSE_V2", [x, [-1, 2]]),
        m.op("BROADCAST_TO", [m.input(kind, [3, 1, 5]), [2, 3, 4, 5]]),
        m.op("CONCATENATION", [x, m.input(kind, [2, 4, 1, 8]), x], axis=-2),
        m.op("PACK", [wide, m.input(kind, [37, 50])], values_count=2, axis=-1),
        m.op("SPLIT_V", [x, [1, -1, 2], 3], [kind] * 3, num_splits=3),
        m.op("SPACE_TO_BATCH_ND", [x, [2, 3], [[1, 3], [2, 1]]]),
        m.op("BATCH_TO_SPACE_ND", [m.input(kind, [12, 3, 2, 5]), [2, 3], [[1, 2], [0, 1]]]),
        m.op("GATHER", [x, [[3, 0], [1, 1]]], axis=2),
        m.op("GATHER", [x, [[3, 0, 7], [1, 1, 2]]], axis=-1, batch_dims=1),
        m.op("GATHER_ND", [x, [[[1, 3]], [[0, 2]]]]),
    )
    allow_broadcast_to(m)
    check(m)


@pytest.mark.parametrize("kind", ["float32", "uint8", "int32"])
def test_movers_of_fewer_types(kind):
    m = Model()
    x = m.input(kind, [2, 4, 6, 8])
    m.output(
        m.op("TILE", [x, [2, 1, 3, 2]]),
        m.op("SPLIT", [2, x], [kind] * 3, num_splits=3),
        m.op("UNPACK", [x], [kind] * 4, num=4, axis=1),
        m.op("SPACE_TO_DEPTH", [x], block_size=2),
        m.op("DEPTH_TO_SPACE", [x], block_size=2),
        m.op("REVERSE_SEQUENCE", [x, m.feed(ints([6, 0, 1, 3]))], seq_dim=2, batch_dim=1),
        m.op("MATRIX_DIAG", [x]),
        m.op("MATRIX_SET_DIAG", [x, m.input(kind, [2, 4, 6])]),
        m.op("SCATTER_ND", [[[1], [3], [1]], m.input(kind, [3, 5]), [4, 5]], kind),
        m.op(
            "SPARSE_TO_DENSE", [[[0, 1], [2, 2]], [3, 4], m.input(kind, [2]), m.input(kind)], kind
        ),
        m.op("SPARSE_TO_DENSE", [[1, 4], [6], m.input(kind), m.input(kind)], kind),
    )
    check(m)


def test_strided_slice_follows_python():
    m, wanted = Model(), []
    data = random("float32", [3, 4, 5, 6])
    x = m.feed(data)
    for _ in range(60):
        kinds = list(rng.choice(["range", "range", "index", "new"], rng.integers(1, 5)))
        kinds.insert(rng.integers(0, len(kinds) + 1), rng.choice(["ellipsis", "new"]))
        key, rows = [], []
        masks = dict.fromkeys(["begin", "end", "ellipsis", "new_axis", "shrink_axis"], 0)
        for bit, kind in enumerate(kinds):
            start, end = map(int, rng.integers(-7, 8, 2))
            step = int(rng.choice([-2, -1, 1, 1, 3]))
            if kind == "range":
                no_start, no_end = map(int, rng.random(2) < 0.5)
                masks["begin"] |= no_start << bit
                masks["end"] |= no_end << bit
                key.append(slice(None if no_start else start, None if no_end else end, step))
            else:
                start, step = start % 6 - 3, 1
                masks[{"index": "shrink_axis", "new": "new_axis"}.get(kind, kind)] |= 1 << bit
                key.append({"index": start, "new": None, "ellipsis": ...}[kind])
            rows.append((start, end, step))
        if np.ndim(data[tuple(key)]) <= 8:
            options = {f"{name}_mask": mask for name, mask in masks.items()}
            m.output(m.op("STRIDED_SLICE", [x, *map(list, zip(*rows, strict=True))], **options))
            wanted.append(data[tuple(key)])
    expect(m, None, wanted)


def test_places_that_arrive_as_data():
    m = Model()
    x = m.input("float32", [5, 6])
    m.output(
        m.op("STRIDED_SLICE", [x, m.feed(ints([1, 2])), [3, 4], [1, 2]], offset=True),
        m.op("DYNAMIC_UPDATE_SLICE", [x, m.input("float32", [2, 3]), m.feed(ints([9, 1]))]),
        m.op("DILATE", [x, [2, 3], 7.0]),
    )
    check(m, kernels="optimised")


def test_quantised_padding_and_rescaling():
    m = Model()
    a = m.input("uint8", [1, 4, 4, 16], scale=0.11, zero=7)
    b = m.input("uint8", [1, 4, 4, 3], scale=0.3, zero=130)
    m.output(
        m.op("CONCATENATION", [b, a], axis=3),
        m.op("SPACE_TO_BATCH_ND", [a, [2, 2], [[1, 1], [0, 2]]]),
    )
    check(m)


def test_concatenation_with_an_activation():
    a, b = random("float32", [2, 3]), random("float32", [1, 3])
    m = single("CONCATENATION", [a, b], fused_activation_function="RELU")
    expect(m, None, [np.maximum(np.concatenate([a, b]), 0)])


def test_made_tensors():
    m = Model()
    x = m.input("float32", [2, 3, 4])
    m.output(
        m.op("SHAPE", [x], "int64", out_type="int64"),
        m.op("RANK", [x], "int32"),
        m.op("ZEROS_LIKE", [x]),
        m.op("FILL", [m.feed(ints([3, 2])), m.input("float32")], "float32"),
        m.op("RANGE", [m.feed(ints(9)), -4, -3]),
        m.op("RANGE", [m.feed(np.asarray(0.5, np.float32)), 3.0, 0.3]),
        m.op("ONE_HOT", [m.feed(ints([[0, -1, 2], [3, 9, 1]])), 4, 2.0, -1.0], "float32", axis=1),
        m.op("BROADCAST_ARGS", [m.feed(ints([3, 1, 2])), [5, 1]]),
        m.op("WHERE", [m.input("bool", [3, 4, 2])], "int64"),
        m.op("UNIQUE", [m.feed(random("int32", [3000]))], ["int32", "int32"]),
    )
    check(m)


@pytest.mark.parametrize("kind", ["float32", "int32"])
def test_segments(kind):
    m = Model()
    x = m.input(kind, [5, 3])
    m.output(m.op("SEGMENT_SUM", [x, m.feed(ints([0, 0, 1, 2, 2]))]))
    for how in ("SUM", "PROD", "MAX", "MIN"):
        m.output(m.op(f"UNSORTED_SEGMENT_{how}", [x, m.feed(ints([2, -1, 0, 2, 0])), 4]))
    check(m, kernels="optimised", relative=0)


@pytest.mark.parametrize("kind", ["float32", "int8", "uint8", "int4"])
def test_embedding_lookup(kind):
    scales = [None] if kind == "float32" else [0.02, random("float32", [9], 0.1, 1)]
    for scale in scales:
        table = Const(random(kind, [9, 6]), kind=kind, scale=scale)
        check(single("EMBEDDING_LOOKUP", [ints([8, 0, 3]), table], "float32"))


@pytest.mark.parametrize("combiner", ["SUM", "MEAN", "SQRTN"])
def test_sparse_embedding_lookup(combiner):
    places, weights = ints([[0, 0], [2, 0], [2, 1]]), random("float32", [3], 1, 2)
    inputs = [ints([1, 3, 0]), places, [3, 2], weights, random("float32", [4, 3, 2])]
    check(single("EMBEDDING_LOOKUP_SPARSE", inputs, "float32", combiner=combiner))


@pytest.mark.parametrize(
    ("op", "more", "options", "words"),
    [
        ("GATHER", [Input(ints([4]))], {}, "index 4 is outside"),
        ("GATHER", [Input(ints([-1]))], {}, "index -1 is outside"),
        ("GATHER_ND", [Input(ints([[0, 6]]))], {}, "index 6 is outside"),
        ("TRANSPOSE", [[1, 1]], {}, "twice"),
        ("SLICE", [[3, 0], [2, 1]], {}, "outside an axis"),
        ("STRIDED_SLICE", [[0], [1], [0]], {}, "step"),
        ("STRIDED_SLICE", [[4], [5], [1]], {"shrink_axis_mask": 1}, "outside an axis"),
        ("TILE", [[2**30, 2**30]], {}, "limit"),
        ("BROADCAST_TO", [[4, 1]], {}, "broadcast"),
        ("SPACE_TO_BATCH_ND", [[0], [[0, 0]]], {}, "block"),
        ("REVERSE_SEQUENCE", [Input(ints([1, 7, 0, 0]))], {"seq_dim": 1}, "length 7"),
        ("UNSORTED_SEGMENT_SUM", [Input(ints([0, 1, 2, 0])), 2], {}, "index 2 is outside"),
    ],
)
def test_refusals(op, more, options, words):
    refused(single(op, [random("float32", [4, 6]), *more], **options), None, words)


@pytest.mark.parametrize("kind", SIZES)
def test_large_copies_and_pads_on_threads(kind):
    m, data = Model(), random(kind, [2, 67, 35, 21])
    x, wanted = m.feed(data), []
    for order in ([0, 3, 1, 2], [3, 2, 1, 0], [2, 0, 1, 3]):
        m.output(m.op("TRANSPOSE", [x, order]))
        wanted.append(data.transpose(order))
    for amounts in ([[0, 0], [1, 2], [3, 0], [0, 0]], [[1, 0], [0, 40], [20, 9], [2, 20]]):
        m.output(m.op("PADV2", [x, amounts, np.asarray(3, kind)]))
        wanted.append(np.pad(data, amounts, constant_values=3))
        for mode in ("reflect", "symmetric"):
            m.output(m.op("MIRROR_PAD", [x, amounts], mode=mode))
            wanted.append(np.pad(data, amounts, mode))
    expect(m, None, wanted, flags=("--threads", 2))
