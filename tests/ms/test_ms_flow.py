"""Loops, branches and tensor lists, laid out as MindSpore Lite's converter does."""

import numpy as np
import pytest
from harness import expect, refused
from harness.ms import TAGS, MsModel
from harness.ms_cases import floats, ints

PARTIAL, SWITCH, CALL = 108, 154, 190
OF_FLOATS = {0: np.int64(43)}


class Flow(MsModel):
    def do(self, name, *inputs, options=None, outputs=None):
        return self.op(TAGS[name], inputs, options, outputs)

    def way(self, subgraph, *arguments):
        return self.op(PARTIAL, arguments, {0: np.int64(subgraph)})

    def jump(self, subgraph, *arguments):
        self.op(CALL, [self.way(subgraph, *arguments)])

    def switch(self, condition, first, second):
        self.op(CALL, [self.op(SWITCH, [condition, self.way(*first), self.way(*second)])])

    def takes(self, *kinds):
        return [self.list() if kind == "list" else self.tensor(kind) for kind in kinds]

    def list(self):
        """Every list is described by its bytes: here as empty, with items of no known type."""
        return self.tensor("list", [3], data=ints(0, 0, -1).tobytes())

    def loop_head(self, index, exit_index, *kinds):
        """Its first two values are a count and its limit."""
        values = self.takes("int32", "int32", *kinds)
        self.switch(self.do("Less", *values[:2]), (index + 1, *values), (exit_index, *values[2:]))
        self.subgraph(*values)

    def next_turn(self, head, count, *values):
        self.jump(head, self.do("AddFusion", count, ints(1)), *values)


def counting_loop(x, turns):
    """Doubles x so many times, and adds 1."""
    m = Flow()
    m.jump(1, ints(0), m.feed(ints(turns)), m.feed(x))
    m.subgraph(*m.inputs)
    m.loop_head(1, 3, "float32")
    count, limit, value = m.takes("int32", "int32", "float32")
    m.next_turn(1, count, limit, m.do("AddFusion", value, value))
    m.subgraph(count, limit, value)
    (value,) = m.takes("float32")
    m.do("AddFusion", value, np.ones(3, np.float32))
    m.subgraph(value)
    return m


@pytest.mark.parametrize("turns", [0, 5])
def test_loop(turns):
    x = floats(3)
    expect(counting_loop(x, turns), None, [x * 2**turns + 1])


def branches(x, condition):
    """Multiplies x by 2x or by -x."""
    m = Flow()
    condition, x = m.feed(np.array(condition)), m.feed(x)
    m.switch(condition, (1, x), (2, np.float32([0]), x))
    m.subgraph(*m.inputs)
    (x,) = m.takes("float32")
    m.jump(3, m.do("AddFusion", x, x), x)
    m.subgraph(x)
    zero, x = m.takes("float32", "float32")
    m.jump(3, m.do("SubFusion", zero, x), x)
    m.subgraph(zero, x)
    values = m.takes("float32", "float32")
    m.do("MulFusion", *values)
    m.subgraph(*values)
    return m


@pytest.mark.parametrize("condition", [False, True])
def test_branches(condition):
    x = floats(3)
    expect(branches(x, condition), None, [(2 * x if condition else -x) * x])


def test_branches_that_never_meet_are_refused():
    m = branches(floats(3), True)
    m.subgraphs[2][3] = m.subgraphs[2][3][:1]
    refused(m, None, "Switch", "branches that meet")


def test_branches_in_a_loop():
    m, x = Flow(), floats(3)
    m.jump(1, ints(0), m.feed(ints(5)), m.feed(x))
    m.subgraph(*m.inputs)
    m.loop_head(1, 6, "float32")
    values = m.takes("int32", "int32", "float32")
    m.switch(m.do("Less", values[0], ints(2)), (3, *values), (4, *values))
    m.subgraph(*values)
    for name in "Square", "Neg":
        count, limit, value = m.takes("int32", "int32", "float32")
        m.jump(5, count, limit, m.do(name, value))
        m.subgraph(count, limit, value)
    values = m.takes("int32", "int32", "float32")
    m.next_turn(1, *values)
    m.subgraph(*values)
    (value,) = m.takes("float32")
    m.do("AddFusion", value, value)
    m.subgraph(value)
    expect(m, None, [-2 * x**4])


def list_loop(x, turns, shape, length):
    """Negates each row of x into a list, which is reserved unless `shape` is None."""
    m = Flow()
    rows = m.do("TensorListFromTensor", m.feed(x), ints(*x.shape[1:]), options=OF_FLOATS)
    results = m.list()
    if shape is not None:
        m.do("TensorListReserve", shape, ints(length), options=OF_FLOATS, outputs=[results])
    m.jump(1, ints(0), m.feed(ints(turns)), rows, results)
    m.subgraph(*m.inputs)
    m.loop_head(1, 3, "list", "list")
    count, limit, rows, results = m.takes("int32", "int32", "list", "list")
    row = m.do("TensorListGetItem", rows, count, ints(-1, 3), options=OF_FLOATS)
    changed = m.do("TensorListSetItem", results, count, m.do("Neg", row), outputs=[m.list()])
    m.next_turn(1, count, limit, rows, changed)
    m.subgraph(count, limit, rows, results)
    rows, results = m.takes("list", "list")
    m.do("TensorListStack", results, np.array(-1, np.int32), options={0: np.int64(-1)})
    m.subgraph(rows, results)
    return m


@pytest.mark.parametrize("shape", [None, ints(2, 3), ints(-1, 3), np.array(-1, np.int32)])
def test_lists_in_a_loop(shape):
    x = floats(4, 2, 3)
    unset = np.zeros_like(x[: 0 if shape is None else 2])
    expect(list_loop(x, 3, shape, 5), None, [np.concatenate([-x[:3], unset])])


def test_a_list_refuses_what_it_cannot_hold():
    refused(list_loop(floats(4, 2, 3), 3, ints(3, 3), 5), None, "must have one shape")
    refused(list_loop(floats(4, 2, 3), 5, None, 0), None, "index 4 is outside")
