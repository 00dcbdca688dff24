"""Subgraphs, state and signatures."""

import threading
import time
from contextlib import closing

import numpy as np
import pytest
from flatbuffers import flexbuffers
from harness import Model, assert_same, check, expect, interpreter, library_path, random, run_litert

from bench import binding


def branch(m, op, *more, **options):
    graph = m.subgraph()
    x = graph.input("float32", [2, 3])
    graph.output(graph.op(op, [x, *(x if y is None else y for y in more)], **options))
    return graph.index


@pytest.mark.parametrize("condition", [False, True])
def test_if_whose_branches_differ_in_shape(condition):
    m = Model()
    branches = {
        "then_subgraph_index": branch(m, "MUL", None),
        "else_subgraph_index": branch(m, "CONCATENATION", None, axis=1),
    }
    inputs = [m.feed(np.array([condition])), m.input("float32", [2, 3])]
    check(m.output(m.op("ABS", [m.op("IF", inputs, "float32", **branches)])))


def loop(advance, step=1):
    """Counts down by `step` to zero, and meanwhile turns (a, b) into advance(body, a, b)."""
    m = Model()
    test, body = m.subgraph(), m.subgraph()
    outer, tested, carried = (
        [g.input("int32", []), g.input("float32", [3]), g.input("float32", [3])]
        for g in (m, test, body)
    )
    test.output(test.op("GREATER", [tested[0], 0], "bool"))
    body.output(body.op("SUB", [carried[0], step]), advance(body, *carried[1:]))
    graphs = {"cond_subgraph_index": test.index, "body_subgraph_index": body.index}
    return m.output(m.op("WHILE", outer, ["int32", "float32", "float32"], **graphs))


BODIES = {
    "fibonacci": (lambda g, a, b: [b, g.op("ADD", [a, b])], lambda a, b: (b, a + b)),
    "swap": (lambda g, a, b: [b, a], lambda a, b: (b, a)),
    "same": (lambda g, a, b: [g.op("ADD", [a, b])] * 2, lambda a, b: (a + b, a + b)),
    "update": (
        lambda g, a, b: [g.op("DYNAMIC_UPDATE_SLICE", [a, b, np.int32([0])]), g.op("ADD", [b, b])],
        lambda a, b: (b, b + b),
    ),
    "grow": (lambda g, a, b: [g.op("CONCATENATION", [a, b]), b], lambda a, b: (np.r_[a, b], b)),
}


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize("turns", [0, 1, 41])
def test_while(body, turns):
    build, advance = BODIES[body]
    pair = first = random("float32", [3]), random("float32", [3])
    for _ in range(turns):
        pair = advance(*pair)
    expect(loop(build), [np.int32(turns), *first], [np.int32(0), *pair])


def test_composite_runs_its_decomposition():
    m, x = Model(), random("float32", [2, 3])
    options = {"name": "acme.square", "decomposition_subgraph_index": branch(m, "MUL", None)}
    expect(m.output(m.op("STABLEHLO_COMPOSITE", [m.feed(x)], **options)), None, [x * x])


@pytest.mark.parametrize("hidden", [-np.inf, np.finfo("f").min])
@pytest.mark.parametrize("tokens", [1, 20])
def test_attention_composite_gives_what_its_decomposition_gives(tokens, hidden):
    """As litert-torch writes it: tokens first, two query heads for each of the cache's."""
    m, room = Model(), 300
    mask = np.triu(np.full((tokens, room), hidden, "f"), 40)[None, None]
    shapes = [1, tokens, 4, 8], [1, room, 2, 8], [1, room, 2, 8]
    operands = [*(random("float32", shape) for shape in shapes), mask]
    body = m.subgraph()
    query, *caches, added = (body.input("float32", x.shape) for x in operands)
    query, keys, values = (
        body.op("TRANSPOSE", [x, [0, 2, 1, 3]])
        for x in (query, *(body.op("GATHER", [x, [0, 0, 1, 1]], axis=2) for x in caches))
    )
    scores = body.op("MUL", [body.op("BATCH_MATMUL", [query, keys], adj_y=True), [0.25]])
    weights = body.op("SOFTMAX", [body.op("ADD", [scores, added])], beta=1.0)
    body.output(body.op("TRANSPOSE", [body.op("BATCH_MATMUL", [weights, values]), [0, 2, 1, 3]]))
    options = {
        "name": "odml.scaled_dot_product_attention",
        "decomposition_subgraph_index": body.index,
        "composite_attributes": np.frombuffer(flexbuffers.Dumps({"scale": 0.25}), np.uint8),
    }
    m.output(m.op("STABLEHLO_COMPOSITE", [m.feed(x) for x in operands], **options))
    query, keys, values = (np.float64(x).swapaxes(1, 2) for x in operands[:3])
    weights = np.exp(query @ keys.repeat(2, 1).swapaxes(2, 3) * 0.25 + mask)
    wanted = weights / weights.sum(-1, keepdims=True) @ values.repeat(2, 1)
    expect(m, None, [np.float32(wanted.swapaxes(1, 2))])


def accumulator():
    """Adds its input to a variable that starts at [1, 2, 3], and gives it before and after."""
    m = Model()
    setup = m.subgraph()

    def handle(graph):
        return graph.op("VAR_HANDLE", [], "resource", container="", shared_name="total")

    setup.op("ASSIGN_VARIABLE", [handle(setup), [1.0, 2.0, 3.0]], [])
    m.op("CALL_ONCE", [], [], init_subgraph_index=setup.index)
    total = handle(m)
    before = m.op("READ_VARIABLE", [total], m.tensor("float32", [3]))
    m.op("ASSIGN_VARIABLE", [total, m.op("ADD", [before, m.input("float32", [3])])], [])
    return m.output(before, m.op("READ_VARIABLE", [total], m.tensor("float32", [3])))


def test_variables():
    check(accumulator())


def session_of(model, folder):
    (folder / "model").write_bytes(bytes(model))
    return closing(binding.Session(binding.load(library_path()), folder / "model"))


@pytest.mark.in_process
def test_state_is_kept_saved_restored_and_reset(tmp_path):
    model = accumulator()
    peer, inputs = interpreter(model), [model.default_inputs() for _ in range(4)]
    wanted = [run_litert(peer, x) for x in inputs]

    def replay(session, *turns):
        for turn in turns:
            session.set_inputs(inputs[turn])
            session.run()
            assert_same(np.stack(session.outputs()), np.stack(wanted[turn]))

    with session_of(model, tmp_path) as first:
        replay(first, 0, 1)
        saved = first.variables()
        replay(first, 2, 3)
        first.call("session_reset", first.session)
        replay(first, 0, 1)
    with session_of(model, tmp_path) as second:
        second.set_variables(saved)
        replay(second, 2, 3)


@pytest.mark.in_process
def test_endless_loop_is_cancelled(tmp_path):
    pair = [random("float32", [3])] * 2
    with session_of(loop(BODIES["swap"][0], step=0), tmp_path) as session:
        session.set_inputs([np.int32(1), *pair])
        ended = threading.Event()

        def cancel():
            while not ended.is_set():
                time.sleep(0.02)
                session.library.twite_session_cancel(session.session)

        canceller = threading.Thread(target=cancel)
        canceller.start()
        try:
            with pytest.raises(binding.TwiteError, match="cancel"):
                session.run()
        finally:
            ended.set()
            canceller.join()
        session.set_inputs([np.int32(0), *pair])
        session.run()
        assert_same(session.outputs()[1], pair[0])


def test_signatures():
    m, a, b = Model(), random("float32", [4]), random("float32", [4])
    for graph, op in ((m, "SUB"), (m.subgraph(), "DIV")):
        x, y = graph.input("float32", [4]), graph.input("float32", [4])
        graph.output(graph.op(op, [x, y]))
        graph.signature(op.lower(), {"right": y, "left": x}, {"result": graph.outputs[0]})
    expect(m, [a, b], [a - b])
    expect(m, {"right": b, "left": a}, [a / b], flags=["--signature", "div"])
    expect(m, {"t1": b, "left": a}, [a - b], flags=["--signature", "sub"])
