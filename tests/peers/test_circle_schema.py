"""A TFLite model that circle-schema writes again as Circle gives the same answer."""

import importlib.util

import flatbuffers
import numpy as np
import pytest
from circle_schema import circle
from harness import ROOT, Model, assert_same, expect, random, run_litert


def as_circle(source, *, old_codes=False):
    model = circle.Model.ModelT.InitFromPackedBuf(source, 0)
    model.version = 0
    for code in model.operatorCodes if old_codes else ():
        code.builtinCode = 0  # As before the wide field existed.
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"CIR0")
    return bytes(builder.Output())


@pytest.mark.parametrize("old_codes", [False, True])
def test_quantised_classifier(old_codes):
    source = (ROOT / "demo/fashion.tflite").read_bytes()
    inputs = [random("uint8", [1, 28, 28, 1])]
    expect(as_circle(source, old_codes=old_codes), inputs, run_litert(source, inputs))


def test_float_network(tmp_path):
    m = Model()
    x = m.input("float32", [1, 9, 8, 3])
    window = {"padding": "SAME", "stride_w": 1, "stride_h": 1}
    y = m.op(
        "CONV_2D",
        [x, random("float32", [8, 3, 3, 3]), random("float32", [8])],
        m.tensor("float32", [1, 9, 8, 8]),
        fused_activation_function="RELU6",
        **window,
    )
    z = m.op(
        "DEPTHWISE_CONV_2D",
        [y, random("float32", [1, 3, 3, 8]), random("float32", [8])],
        m.like(y, y.shape),
        depth_multiplier=1,
        **window,
    )
    z = m.op("ADD", [y, z], m.like(y, y.shape), fused_activation_function="NONE")
    m.output(m.op("MEAN", [z, [1, 2]], m.tensor("float32", [1, 8]), keep_dims=False))
    inputs = m.default_inputs()
    wanted, converted = run_litert(m, inputs), as_circle(bytes(m))
    expect(converted, inputs, wanted)
    if importlib.util.find_spec("onert"):
        (tmp_path / "model.circle").write_bytes(converted)
        session = importlib.import_module("onert.infer").session(str(tmp_path / "model.circle"))
        assert_same(np.asarray(session.infer(inputs)[0]), wanted[0], label="onert")
