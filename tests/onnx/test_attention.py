"""Attention's masks and caches: written out and then fused, and in com.microsoft's operators."""

import itertools

import numpy as np
import pytest
from harness import random

from tests.differential.trial import every_way
from tests.onnx.attention import LOWEST, written_out
from tests.onnx.nodes import MS, Fed, single

pytestmark = pytest.mark.in_process
each = pytest.mark.parametrize


def floats(*shape):
    return random("float32", shape)


def fed(*shape):
    return Fed(floats(*shape))


# ---- Written out. Key 1 is hidden from every query, and query 0 may see no key at all.


FORMS = ["kept", "hidden", "added", "kept and added", "guarded"]


def spoil(case, query, key, value, keeps):
    """Changes the operands in place."""
    if case == "nothing seen":
        keeps[0] = False
    elif case == "nothing seen but odd keys":
        keeps[0] = False
        query[..., 0] = 1
        key[..., 0, 1], keeps[:, 2], key[..., 0, 2] = -np.inf, False, 1e36
    elif case == "seen NaN":
        keeps[:, 0] = np.arange(len(keeps)) % 2 == 0
        key[0, 0, 0, 0] = np.nan
    elif case == "huge values":
        value[...] = 3e38
    elif case != "ordinary":
        operand, number = case.split()
        (key[..., 0, 1:2] if operand == "key" else value[..., 1, 0:1])[...] = float(number)


@each("form", FORMS)
@each(
    "case",
    [
        *["ordinary", "nothing seen", "nothing seen but odd keys", "seen NaN", "huge values"],
        *["key nan", "key inf", "key -inf", "key 1e36", "value nan", "value inf"],
    ],
)
def test_fused_attention_means_what_its_parts_mean(case, form):
    fills = [-np.inf, LOWEST, -1e30] + [-1e9] * (form == "added")
    for fill, (queries, keys) in itertools.product(fills, [(1, 5), (3, 70), (37, 9), (70, 131)]):
        operands = floats(2, 2, queries, 8), floats(2, 2, 8, keys), floats(2, 2, keys, 5)
        keeps = random("bool", (queries, keys))
        keeps[:, 1], keeps[:, -1] = False, True
        spoil(case, *operands, keeps)
        net = written_out(*operands, keeps, fill, form)
        (wanted,) = net.peer_outputs()
        inputs = list(net.inputs.values())
        for way, (got,) in every_way(net.model().SerializeToString(), inputs).items():
            label = f"{way}, {fill}, {queries} queries"
            np.testing.assert_allclose(got, wanted, 1e-5, 1e-5, err_msg=label)


@each("form", FORMS)
def test_each_of_those_forms_is_fused(form):
    operands = floats(2, 2, 9, 8), floats(2, 2, 8, 9), floats(2, 2, 9, 5)
    steps = written_out(*operands, np.tri(9, dtype=bool), -1e30, form).steps()
    assert "attention" in [kernel for _, kernel, _ in steps]


@each("queries", [1, 5, 70])
def test_the_operator_reads_nothing_that_it_hides(queries):
    query, key, value = (floats(1, 2, count, 8) for count in (queries, 80, 80))
    keeps = random("bool", (queries, 80)) | (np.arange(80) == 1)
    keeps[:, 0] = False
    options = {"is_causal": 1, "opset": 23}
    (wanted,) = single("Attention", Fed(query), key, value, keeps, **options).peer_outputs()
    key[:, :, 0] = key[:, :, queries - 1 :] = value[:, :, queries - 1 :] = np.nan
    net = single("Attention", Fed(query), key, value, keeps, **options)
    for way, (got,) in every_way(net.model().SerializeToString(), [query]).items():
        np.testing.assert_allclose(got[:, :, :-1], wanted[:, :, :-1], 1e-5, 1e-5, err_msg=way)
        assert np.isnan(got[:, :, -1]).all()


# ---- Attention and MultiHeadAttention, on a batch of 2


def padding_mask(form, queries, keys):
    flags = random("int32", (2, keys), -1, 2)
    flags[:, -1] = 1
    return {
        "none": None,
        "ends": np.int32([keys, 2]),
        "ends and starts": np.int32([keys, 2, 2, 1]),
        "ends and offsets": np.int32([2, keys, 0, queries, 2 * queries, 0, keys, 2 * keys]),
        "keys": flags,
        "one flag": np.int32([[0], [1]]),
        "pairs": random("int32", (2, queries, keys), 0, 1) | flags[:, None].clip(0, 1),
    }[form]


def settings(mask, queries, keys):
    """Each bias and set of attributes. A filter of -10000 would leave a row of nothing but padding
    three digits, so it is tried only where there is no such row."""
    filters = [{"mask_filter_value": value} for value in (-3.0, LOWEST)] * (mask is not None)
    for bias, causal in itertools.product([None, fed(1, 2, queries, keys)], [0, 1]):
        for more in filters + [{"scale": 0.3}] * (mask is None or not causal):
            yield bias, {"num_heads": 2, "unidirectional": causal, **more}


@each("form", ["none", "ends", "ends and offsets", "keys", "pairs"])
@each(
    ("queries", "keys", "past"), [(4, 4, 0), (1, 5, 0), (3, 6, 0), (5, 3, 0), (2, 2, 3), (2, 4, 1)]
)
def test_multi_head_attention(queries, keys, past, form):
    mask = padding_mask(form, queries, keys + past)
    operands = fed(2, queries, 8), fed(2, keys, 8), fed(2, keys, 8), floats(24)
    caches = [fed(2, 2, past, 4), fed(2, 2, past, 4)] if past else []
    for bias, options in settings(mask, queries, keys + past):
        masks = None if mask is None else Fed(mask), bias
        single(
            MS + "MultiHeadAttention", *operands, *masks, *caches, outputs=3, **options
        ).check_in_process()


@each("form", ["none", "ends", "ends and starts", "ends and offsets", "keys", "one flag", "pairs"])
@each(("tokens", "past"), [(4, 0), (1, 3), (2, 3)])
def test_projecting_attention(tokens, past, form):
    mask = padding_mask(form, tokens, tokens + past)
    operands = fed(2, tokens, 6), floats(6, 24) / 2, floats(24), None if mask is None else Fed(mask)
    cache = fed(2, 2, 2, past, 4) if past else None
    for bias, options in settings(mask, tokens, tokens + past):
        if not (past and bias):  # ONNX Runtime refuses the two together.
            single(
                MS + "Attention", *operands, cache, bias, outputs=2, **options
            ).check_in_process()


def test_keys_that_are_already_split_into_heads():
    for bias, causal in itertools.product([None, floats(24)], [0, 1]):
        operands = fed(2, 2, 8), fed(2, 2, 5, 4), fed(2, 2, 5, 4), bias
        single(
            MS + "MultiHeadAttention", *operands, num_heads=2, unidirectional=causal
        ).check_in_process()


@each("length", [1, 3, 6, 7])
def test_a_list_of_no_known_length_is_no_mask(length):
    operands = fed(2, 4, 8), fed(2, 4, 8), fed(2, 4, 8), None, Fed(np.ones(length, np.int32))
    single(MS + "MultiHeadAttention", *operands, num_heads=2).refused("a mask's length must be")


# ---- GroupQueryAttention


def group_query(tokens, room, lengths, *, total=None, keys=None, ids=None, bias=None, **options):
    """`room` is the cache's size, or its two arrays."""
    batch, keys = len(lengths), tokens if keys is None else keys
    if isinstance(room, int):
        is_past = np.arange(room) < np.array(lengths)[:, None] - keys
        room = [floats(batch, 2, room, 16) * is_past[:, None, :, None] for _ in range(2)]
    return single(
        MS + "GroupQueryAttention",
        *[fed(batch, tokens, 64), fed(batch, keys, 32), fed(batch, keys, 32), *map(Fed, room)],
        *[Fed(np.int32(lengths) - 1), Fed(np.int32(total or max(lengths)))],
        *[floats(40, 8) / 2, floats(40, 8) / 2, ids, bias],
        **{"num_heads": 4, "kv_num_heads": 2, "outputs": 3, **options},
    )


@each(
    ("tokens", "room", "lengths", "total"),
    [
        (4, 0, [4, 4], 4),
        (4, 0, [4, 2], 4),  # A padded prompt.
        (4, 7, [3], 4),
        (1, 0, [1, 1], 1),
        (1, 4, [5, 3], 5),
        (1, 8, [5, 2], 5),
        (3, 4, [7], 7),
    ],
)
def test_group_query_attention(tokens, room, lengths, total):
    ids = Fed(random("int64", (len(lengths), tokens), 1, 30))
    for options, bias, window in itertools.product(
        [{"softcap": 2.0}, {"do_rotary": 1}, {"do_rotary": 1, "ids": ids}],
        [None, fed(1, 4, tokens, total)],
        [-1, 2],
    ):
        if "softcap" in options and window > 0 and min(lengths) < tokens:
            continue  # ONNX Runtime's two kernels differ on the window of a query that is padding.
        options = options | {"total": total, "bias": bias, "local_window_size": window}
        group_query(tokens, room, lengths, **options).check_in_process()


@each(("tokens", "room", "lengths"), [(1, 5, [5, 3]), (2, 6, [6]), (3, 3, [3, 3])])
@each("rotates", [0, 1])
def test_a_cache_that_another_node_has_written(tokens, room, lengths, rotates):
    group_query(tokens, room, lengths, keys=0, do_rotary=rotates).check_in_process()


SLIDING = {"sliding_window_cache": 1, "local_window_size": 3}


def resident(length, room):
    """How many tokens a sliding cache holds, by the operator's documentation."""
    stride = room - SLIDING["local_window_size"] + 1
    return length if length <= room else length - stride * -((room - length) // stride)


@each("room", [3, 4, 7])
@each("steps", [[1] * 10, [2, 1, 3, 1, 9, 1], [11, 1, 2]], ids=str)
@each("extras", ["none", "rotary", "bias"])
def test_a_sliding_cache_through_a_sequence(extras, steps, room):
    caches, length = [np.zeros((1, 2, room, 16), np.float32)] * 2, 0
    for tokens in steps:
        length += tokens
        bias = fed(1, 1, tokens, length) if extras == "bias" else None
        options = SLIDING | {"do_rotary": int(extras == "rotary"), "bias": bias}
        net = group_query(tokens, caches, [length], **options)
        y, *caches = net.peer_outputs()
        is_held = (np.arange(room) < resident(length, room))[:, None]
        net.check_in_process([y, *(np.where(is_held, cache, 0) for cache in caches)])
        caches = [np.where(is_held, cache, np.float32(np.nan)) for cache in caches]


def test_each_sequence_has_its_own_place_in_a_sliding_cache():
    lengths, caches = [2, 6, 7, 12], [floats(4, 2, 5, 16), floats(4, 2, 5, 16)]
    is_held = np.arange(5)[:, None] < np.reshape([resident(n, 5) for n in lengths], (4, 1, 1, 1))
    for bias in fed(1, 4, 1, 12), fed(4, 1, 1, 12):
        net = group_query(1, caches, lengths, bias=bias, do_rotary=1, **SLIDING)
        y, *presents = net.peer_outputs()
        net.check_in_process([y, *(np.where(is_held, cache, 0) for cache in presents)])


def test_lengths_that_do_not_fit_the_cache_are_refused():
    group_query(1, 2, [6]).refused("5 past and 1 new tokens do not fit a cache of 2")
    group_query(2, 2, [5], keys=3).refused("key must have the query's length")
    group_query(1, 2, [2], **SLIDING).refused("must hold local_window_size tokens")
    group_query(3, 4, [3, 2], **SLIDING).refused("a new key for each query")
    group_query(1, 4, [2], sliding_window_cache=1).refused("needs local_window_size")
    group_query(1, 4, [2], local_window_size=0).refused("local_window_size is 0")
