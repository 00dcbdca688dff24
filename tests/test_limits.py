"""Small files that ask for much. Each is refused by its limit, with 1 GiB of memory at most."""

import os
import resource
import subprocess
from ctypes import byref, c_size_t, c_void_p, sizeof

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from harness import Model, expect, library_path, single
from harness.command import COMMAND, ENVIRONMENT, IS_SANITISED
from harness.ms import MsModel, quant

from bench import binding
from tests.onnx.nodes import Fed, Net
from tests.onnx.texts import ints, parse

X = np.ones(2, np.float32)


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))


def inspect(path):
    return subprocess.run(
        [*COMMAND, "inspect", path],
        capture_output=True,
        text=True,
        timeout=120,
        env=ENVIRONMENT | os.environ,
        preexec_fn=None if IS_SANITISED else cap_memory,  # A sanitiser reserves terabytes.
        check=False,
    )


class Shared:
    """Stands for a table that is written once, however many offsets lead to it."""

    def __init__(self, table):
        self.table, self.offset = table, None

    def Pack(self, builder):
        self.offset = self.offset or self.table.Pack(builder)
        return self.offset


def high_rank():
    return single("ABS", [np.ones([1] * 9, np.float32)])


def many_elements():
    m = Model()
    return m.output(m.op("ABS", [m.input("float32", [65536, 32768])]))


def doubling(levels, call):
    """Subgraphs of which each calls the next twice."""
    m = Model()
    graphs = [m, *(m.subgraph() for _ in range(levels))]
    for graph in graphs:
        x = graph.input("bool", [1])
        graph.output(x if graph is graphs[-1] else call(graph, call(graph, x)))
    return m


def branch(graph, x, callee=None):
    callee = graph.index + 1 if callee is None else callee
    return graph.op("IF", [x, x], then_subgraph_index=callee, else_subgraph_index=callee)


def doubling_branches():
    return doubling(30, branch)


def doubling_composites():
    def call(graph, x):
        return graph.op("STABLEHLO_COMPOSITE", [x], decomposition_subgraph_index=graph.index + 1)

    return doubling(30, call)


def nesting_from_the_bottom():
    """Each subgraph has been read by the time that the next calls it, so the reader never nests."""
    m = Model()
    x = m.input("bool", [1])
    for level in range(40):
        graph = m.subgraph()
        inner = graph.input("bool", [1])
        if level:
            callees = {"then_subgraph_index": graph.index - 1, "else_subgraph_index": 1}
            inner = graph.op("IF", [inner, inner], **callees)
        graph.output(inner)
        x = branch(m, x, graph.index)
    return m.output(x)


def many_nodes():
    """A subgraph of 2,000 nodes that is read for each of 600 signatures."""
    m = Model()
    m.op("ASSIGN_VARIABLE", [0, m.input("float32", [2])], [])
    m.raw.operators = [Shared(m.raw.operators[0])] * 2000
    m.raw.tensors[0].name = None
    m.file.signatureDefs = [Shared(schema.SignatureDefT([], [], "", 0))] * 600
    m.file.description = "." * (4 << 20)  # So that it may unpack that far, under a sanitiser too.
    return m


def shared_operands():
    m = Model()
    m.output(m.op("CONCATENATION", [m.feed(X)] * 30_000))
    m.raw.operators = [Shared(m.raw.operators[0])] * 30_000
    return m


def shared_aliases():
    m = single("ABS", [X])
    m.raw.outputs *= 40_000
    aliases = [Shared(schema.TensorMapT("y", 9))] * 40_000
    m.file.signatureDefs = [schema.SignatureDefT([], aliases, "", 0)]
    return m


def shared_weights():
    m = Model()
    x, weights = m.input("float32", [1, 512]), m.const(np.ones([512, 512], np.float32))
    for _ in range(2000):
        x = m.op("FULLY_CONNECTED", [x, weights, None])
    return m.output(x)


def sparse_tflite():
    nothing = schema.Int32VectorT(np.zeros(2, np.int32))
    level = schema.DimensionMetadataT(1, 0, 1, nothing, 1, nothing)
    m = Model()
    sparse = m.const(X, shape=[2**31 - 1], sparsity=schema.SparsityParametersT([0], [], [level]))
    return m.output(m.op("DENSIFY", [sparse]))


def sparse_onnx():
    model = parse("(float[1] x) => (y) { y = Add(x, w) }")
    sparse = model.graph.sparse_initializer.add(dims=[2**31 - 1])
    sparse.values.name, sparse.values.data_type, sparse.indices.data_type = "w", 1, 7
    sparse.values.dims[:] = sparse.indices.dims[:] = [0]
    return model.SerializeToString()


def sparse_ms():
    """Each of its constants is well within the limit."""
    m = MsModel()
    for _ in range(2000):
        m.op(1, [m.tensor("int8", [1 << 20], [quant(1)], bytes(5) + b"\1\0", compression=2)])
    return m


def doubling_functions():
    header = '<domain: "local", opset_import: ["" : 17, "local" : 1]>'
    bodies = [f"c = local.F{i + 1} (a) b = local.F{i + 1} (c)" for i in range(29)] + ["b = Neg (a)"]
    text = "".join(f"{header} F{i} (a) => (b) {{ {body} }}" for i, body in enumerate(bodies))
    return parse("(float[2] x) => (y) { y = local.F0 (x) }", functions=text).SerializeToString()


def many_kinds():
    net = Net()
    for kind in range(4097):
        net.op(f"Kind{kind}", "")
    return net.model().SerializeToString()


def many_variables():
    m = Model()
    return m.output([m.tensor("float32", [1], variable=True) for _ in range(16385)])


def huge_input_that_does_not_fit():
    m = Model()
    return m.output(m.op("ADD", [m.feed(X), m.input("float32", [2**31 - 1])]))


LIMITS = {
    high_rank: "rank 9 is over the limit",
    many_elements: "elements",
    many_nodes: "limit of 1048576 nodes",
    many_kinds: "4096 kinds",
    many_variables: "16384 variables",
    nesting_from_the_bottom: "nest over the limit",
    doubling_branches: "calls unfold",
    doubling_composites: "unpacks",
    doubling_functions: "unpacks",
    shared_operands: "limit for a file of its size",
    shared_aliases: "shared parts",
    shared_weights: "use its weights",
    sparse_tflite: "unpacks",
    sparse_onnx: "unpacks",
    sparse_ms: "unpacks",
    huge_input_that_does_not_fit: "do not broadcast",
}


@pytest.mark.parametrize("build", LIMITS, ids=lambda build: build.__name__)
def test_refused(build, tmp_path):
    (tmp_path / "model").write_bytes(bytes(build()))
    done = inspect(tmp_path / "model")
    assert done.returncode == 1 and LIMITS[build] in done.stderr, done.stderr


def growing_constants():
    """Each level is eight times the one before, and the last would take 4 GiB."""
    net = Net()
    x = np.ones([64, 64], np.float32)
    for level in range(6):
        x = net.op("Tile", x, ints(4, 2) if level % 2 else ints(2, 4))
    net.op("Add", net.op("MatMul", x, x), Fed(X[:1]))
    return net


def many_factors():
    """Each that is folded into the product makes a new bias, of 80 KB."""
    net = Net()
    x = net.op("MatMul", Fed(X[None, :1]), np.ones([1, 20_000], np.float32))
    factor = net.value(np.float32(2))
    for _ in range(2000):
        x = net.op("Mul", x, factor)
    return net


@pytest.mark.in_process
@pytest.mark.parametrize("build", [growing_constants, many_factors])
def test_folding_stays_in_proportion(build):
    data, model, library = (
        build().model().SerializeToString(),
        c_void_p(),
        binding.load(library_path()),
    )
    options = (c_size_t * 3)(
        sizeof(c_size_t * 3), 0, 64 << 20
    )  # Its size, allocator and memory limit.
    assert (
        library.twite_model_open_memory(data, c_size_t(len(data)), options, byref(model), None) == 0
    )
    library.twite_model_free(model)


def test_what_is_not_folded_is_computed_by_the_session():
    m = Model()
    square = m.op("TILE", [np.ones([100, 100], np.float32), [2, 2]], "float32")
    m.output(m.op("ADD", [m.op("BATCH_MATMUL", [square, square]), m.feed(X[:1])]))
    expect(m, None, [np.full([200, 200], 201, np.float32)])
