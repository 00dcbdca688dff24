"""Spectra, complex numbers and random numbers."""

import pytest
from harness import Model, check, expect, interpreter, random, refused, run_litert, single


@pytest.mark.parametrize("lengths", [[1, 2], [1, 256], [2, 2], [4, 8], [16, 4], [8, 64]])
def test_rfft2d(lengths):
    m = Model()
    for shape in (lengths, [3, 5, 7], [11, 1, 1, 200], [400, 1, 33]):
        m.output(m.op("RFFT2D", [m.input("float32", shape), lengths], "complex64"))
    check(m)


def test_parts_of_complex_numbers():
    m = Model()
    x = m.input("complex64", [3, 7])
    check(m.output([m.op(op, [x], "float32") for op in ("REAL", "IMAG", "COMPLEX_ABS")]))


def test_seeded_random_numbers():
    m, seeds = Model(), {"seed": 2**40 + 7, "seed2": -3}
    for op in ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"):
        m.output(m.op(op, [[3, 14]], "float32", **seeds))
    m.output(m.op("MULTINOMIAL", [m.input("float32", [3, 6]), 11], "int64", **seeds))
    check(m)


@pytest.mark.parametrize("op", ["RANDOM_UNIFORM", "MULTINOMIAL"])
def test_random_numbers_go_on_from_call_to_call(op):
    m = Model()
    draw, kind = m.subgraph(), "int32" if op == "MULTINOMIAL" else "float32"
    inputs = [random("float32", [1, 6]), 9] if op == "MULTINOMIAL" else [[1, 9]]
    draw.output(draw.op(op, inputs, kind, seed=5, seed2=6))
    branches = {"then_subgraph_index": draw.index, "else_subgraph_index": draw.index}
    m.output([m.op("IF", [m.input("bool", [1])], kind, **branches) for _ in range(2)])
    # LiteRT restarts a subgraph's generator at each call, so it runs the node alone, twice.
    alone = Model()
    peer = interpreter(alone.output(alone.op(op, inputs, kind, seed=5, seed2=6)))
    (first,), (second,) = run_litert(peer, []), run_litert(peer, [])
    assert (first != second).any()
    expect(m, None, [first, second])


def test_refusals():
    x = random("float32", [4, 6])
    refused(single("RFFT2D", [x, [4, 6]], ["complex64"]), None, "6 is not a power of two")
    refused(single("RANDOM_UNIFORM", [[2, -1]], ["float32"]), None, "negative")
    refused(single("MULTINOMIAL", [x[:, :0], 2], ["int32"]), None, "no classes")
