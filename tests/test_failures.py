"""Gives tests/core/test_failures.c a file of each format, with branches, loops and state."""

import subprocess

import onnx
import pytest
from harness import BUILD, Model, random

from tests.metadata import appended, described
from tests.ms.test_ms_entropy import table_model
from tests.ms.test_ms_flow import branches, counting_loop, list_loop
from tests.networks import small_network
from tests.onnx import classical
from tests.onnx.texts import floats, parse
from tests.peers.test_control import BODIES, accumulator, loop
from tests.peers.test_tables import NUMBERS, WORDS, lookup


def signatures():
    m = Model(identifier=b"CIR0", version=0)
    for graph, op in ((m, "SUB"), (m.subgraph(), "MUL")):
        x = graph.input("float32", [4])
        graph.output(graph.op(op, [x, graph.const(random("float32", [4]))]))
        graph.signature(op.lower(), {"x": x}, {"y": graph.outputs[0]})
    return m


def onnx_layers():
    model = parse("""(float[n, 2, 6, 6] x) => (y, found) <int64[2] rows = {0, -1}> {
        a = Conv <pads = [1, 1, 1, 1]> (x, w)
        b = Sigmoid (a)
        c = Mul (a, b)
        d = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (c)
        e = Reshape (d, rows)
        f = MatMul (e, v)
        y = Softmax (f)
        found = NonZero (x) }""")
    for name, shape in {"w": (4, 2, 3, 3), "v": (36, 5)}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(floats(*shape), name))
    return model


def onnx_control():
    return parse("""(float[n] x, int64 turns, bool way) => (y, rows) {
        z = If (way) <then_branch = a () => (p) { p = Add (x, x) },
                      else_branch = b () => (q) { q = Concat <axis = 0> (x, x) }>
        y, rows = Loop (turns, , z) <body = c (int64 i, bool on, float[m] s) => (more, t, row) {
            more = Identity (on)
            t = Add (s, z)
            row = Neg (t) }> }""")


def fixed(model, inputs):
    """With the last axis of its input as long as in `inputs`."""
    model.graph.input[0].type.tensor_type.shape.dim[-1].dim_value = inputs[0].shape[-1]
    return model


MODELS = {
    "tflite": lambda: small_network("int8-per-channel"),
    "tflite loop": lambda: loop(BODIES["grow"][0]),
    "tflite variable": accumulator,
    "tflite metadata": lambda: appended(described(), {"labels": "a"}),
    "circle signatures": signatures,
    "ms loop": lambda: counting_loop(floats(3), 2),
    "ms branches": lambda: branches(floats(3), True),
    "ms lists": lambda: list_loop(floats(4, 2, 3), 2, None, 0),
    "ms entropy": lambda: table_model("integers"),
    "tflite table": lambda: lookup(WORDS, NUMBERS, 0),
    "onnx trees": lambda: fixed(*next(classical.chains())),
    "onnx svm": lambda: fixed(*list(classical.support_vector_machines())[-1]),
    "onnx n-grams": lambda: fixed(*list(classical.n_grams())[-1]),
    "onnx map": lambda: fixed(*next(classical.maps())),
    "onnx": onnx_layers,
    "onnx control": onnx_control,
}


@pytest.mark.parametrize("name", MODELS)
def test_any_allocation_may_fail(name, tmp_path):
    model, path = MODELS[name](), tmp_path / "model"
    if isinstance(model, onnx.ModelProto):
        onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=100)
    else:
        path.write_bytes(bytes(model))
    command = [BUILD / "tests/test_failures", path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
