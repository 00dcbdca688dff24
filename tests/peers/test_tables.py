"""TFLite's strings and hash tables, and its 2-bit weights, against LiteRT."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from harness import Model
from harness.command import attempt, run_twite
from harness.compare import assert_same, run_litert

WORDS, NUMBERS = ["red", "", "grün", "red", "blue"], np.int64([5, -1, 2**40, 9, 5])


def constant(graph, values):
    if not isinstance(values[0], str):
        return graph.const(np.int64(values))
    texts = [text.encode() for text in values]
    starts = 4 * (len(texts) + 2) + np.cumsum([0, *map(len, texts)])
    data = np.int32([len(texts), *starts]).tobytes() + b"".join(texts)
    return graph.const(np.frombuffer(data, np.uint8), "string", [len(texts)])


def lookup(keys, values, fallback, imports=True):
    m = Model()
    kinds = ["string" if isinstance(side[0], str) else "int64" for side in (keys, values)]

    def table(graph):
        handle = graph.tensor("resource", [1])
        return graph.op(
            "HASHTABLE", [], handle, table_id=3, key_dtype=kinds[0], value_dtype=kinds[1]
        )

    start = m.subgraph()
    handle = table(start)
    if imports:
        start.op("HASHTABLE_IMPORT", [handle, constant(start, keys), constant(start, values)], [])
    m.op("CALL_ONCE", [], [], init_subgraph_index=start.index)
    handle, x = table(m), m.input(kinds[0], [3])
    found = m.op("HASHTABLE_FIND", [handle, x, constant(m, [fallback])], m.tensor(kinds[1], [3]))
    return m.output(found, m.op("HASHTABLE_SIZE", [handle], m.tensor("int64", [1])))


def texts(array):
    return [x.decode() if isinstance(x, bytes) else x for x in array.tolist()]


CASES = [
    (lookup(WORDS, NUMBERS, -7), np.array(["red", "grün", "unseen", ""])),
    (lookup(NUMBERS, WORDS, "?"), np.int64([5, 4, 2**40, -1])),
]


@pytest.mark.parametrize(("model", "x"), CASES)
def test_lookups(model, x):
    wanted = [*map(texts, run_litert(model, [x]))]
    for flags in [], ["--reference"]:
        assert [*map(texts, run_twite(model, [x], *flags))] == wanted


@pytest.mark.in_process
@pytest.mark.parametrize(("model", "x"), CASES)
def test_the_drop_in_takes_and_gives_what_litert_does(model, x):
    import twite.litert

    results = []
    for make in Interpreter, twite.litert.Interpreter:
        one = make(model_content=bytes(model))
        (given,), (found, _) = one.get_input_details(), one.get_output_details()
        one.allocate_tensors()
        one.set_tensor(given["index"], x[:3])
        one.invoke()
        result = one.get_tensor(found["index"])
        results.append((given["dtype"], found["dtype"], result.dtype, result.tolist()))
    assert results[0] == results[1]


def test_a_table_that_is_never_filled_is_refused():
    done, _ = attempt(lookup(WORDS, NUMBERS, 0, imports=False), [np.array(WORDS)])
    assert done.returncode == 1 and "no earlier HASHTABLE_IMPORT" in done.stderr


@pytest.mark.parametrize("are_strings", [False, True])
def test_rows_are_looked_up(are_strings):
    m, x = Model(), np.int32([7, 3, -11, 1234, 0])
    values = (
        constant(m, WORDS[:3]) if are_strings else m.const(np.float32([[1, 2], [3, 4], [5, 6]]))
    )
    m.output(m.op("HASHTABLE_LOOKUP", [m.feed(x), [-11, 0, 1234], values], [values.kind, "uint8"]))
    wanted = [*map(texts, run_litert(m, [x]))]
    for flags in [], ["--reference"]:
        assert [*map(texts, run_twite(m, [x], *flags))] == wanted


def test_strings_are_moved_and_compared():
    m = Model()
    picked = m.op("GATHER", [constant(m, WORDS), m.feed(np.int32([2, 0, 1]))], "string")
    m.output(picked, m.op("NOT_EQUAL", [picked, m.input("string", [3])], "bool"))
    inputs = [np.int32([2, 0, 1]), np.array(["grün", "blue", ""])]
    assert [*map(texts, run_twite(m, inputs))] == [*map(texts, run_litert(m, inputs))]


@pytest.mark.parametrize("depth", [8, 64])
def test_two_bit_weights(depth):
    rng = np.random.default_rng(depth)
    codes = rng.integers(4, size=(5 * depth // 4, 4), dtype=np.uint8)
    packed = (codes << np.uint8([0, 2, 4, 6])).sum(axis=1, dtype=np.uint8)
    m, x = Model(), rng.integers(-128, 128, (3, depth), np.int8)
    weights = m.const(packed, "int2", [5, depth], scale=rng.uniform(0.1, 0.2, 5))
    y = m.tensor("int8", [3, 5], scale=depth**0.5 / 50)
    m.output(m.op("FULLY_CONNECTED", [m.feed(x, scale=0.05, zero=3), weights, None], y))
    for flags in [], ["--reference"]:
        assert_same(run_twite(m, [x], *flags)[0], run_litert(m, [x])[0], steps=1)
