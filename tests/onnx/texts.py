"""Small models in ONNX's text form, and their comparison with ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
from harness.command import run_twite


def parse(graph, opset=17, functions=""):
    imports = f'["" : {opset}, "local" : 1]'
    return onnx.parser.parse_model(
        f"<ir_version: 10, opset_import: {imports}> g {graph}{functions}"
    )


def floats(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)


def peer_outputs(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [value.name for value in session.get_inputs()]
    return session.run(None, dict(zip(names, inputs, strict=True)))


def agree(model, *inputs, tolerance=1e-5):
    inputs = [np.asarray(array) for array in inputs]
    expected = peer_outputs(model, inputs)
    for flags in [], ["--reference"]:
        outputs = run_twite(model.SerializeToString(), inputs, *flags)
        for got, wanted in zip(outputs, expected, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance, strict=True)
