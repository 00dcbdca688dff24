"""ONNX Runtime's .ort files, as it writes and runs them."""

from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
import twite
import twite.onnxruntime
from harness.command import keep_seed, run_twite
from onnx import helper
from onnxruntime.tools import convert_onnx_models_to_ort as converter

from bench.classical import assert_agree
from tests.onnx.classical import WORDS, X, model_of, trees
from tests.onnx.nodes import Fed, Net
from tests.onnx.small_networks import NETWORKS
from tests.onnx.test_tools import ROUNDING, distance
from tests.onnx.texts import floats, ints, parse
from tests.onnx.tools import TOOLS, session, typed_for

pytestmark = pytest.mark.in_process
LEVELS = onnxruntime.GraphOptimizationLevel


def as_ort(model, folder, level=LEVELS.ORT_ENABLE_EXTENDED):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = level, 3
    options.optimized_model_filepath = str(folder / "model.ort")
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    content = (folder / "model.ort").read_bytes()
    assert content[4:8] == b"ORTM"
    keep_seed(content)
    return content


def network():
    net = Net()
    x = net.op("Relu", net.op("Conv", Fed(floats(1, 3, 6, 6)), floats(4, 3, 3, 3), floats(4)))
    x = net.op("Resize", x, None, np.float32([1, 1, 2, 2]), mode="linear")
    x = net.op("Reshape", net.op("LeakyRelu", x, alpha=0.0), ints(0, -1))
    net.op("Tanh", net.op("Gemm", x, floats(256, 2) / 16, floats(2)))
    return net.model(), list(net.inputs.values())


def control():
    step = """b (int64 i, bool c, float[N] s) => (bool d, float[N] t) {
        d = Identity(c)
        t = If(go) <then_branch = a () => (float[N] u) { u = Add(s, x) },
                    else_branch = e () => (float[N] v) { v = Neg(s) }> }"""
    text = f"""(float[N] x, bool go) => (float[N] y) <int64 n = {{3}}> {{
        y = Loop(n, go, x) <body = {step}> }}"""
    return parse(text), [floats(5), np.array(True)]


def forest():
    lists = trees(np.random.default_rng(0), "class", [0, 1, 2], count=1)
    return model_of("TreeEnsembleClassifier", [X], 2, classlabels_strings=[*"abc"], **lists), [X]


def strings():
    net = Net()
    net.op("Where", net.op("Equal", Fed(WORDS), np.array("red", object)), WORDS[::-1], "v0")
    return net.model(), [WORDS]


def maps():
    return model_of("ZipMap", [X], classlabels_int64s=[3, 1, 2]), [X]


@pytest.mark.parametrize("level", [LEVELS.ORT_DISABLE_ALL, LEVELS.ORT_ENABLE_EXTENDED])
@pytest.mark.parametrize("make", [network, control, forest, strings, maps])
def test_it_agrees(make, level, tmp_path):
    model, inputs = make()
    helper.set_model_props(model, {"key": "value"})
    content = as_ort(model, tmp_path, level)
    ours, peer = (one.InferenceSession(content) for one in (twite.onnxruntime, onnxruntime))
    feed = {x.name: array for x, array in zip(peer.get_inputs(), inputs, strict=True)}
    assert_agree(ours.run(None, feed), peer.run(None, feed))
    assert [x.shape for x in ours.get_inputs()] == [x.shape for x in peer.get_inputs()]
    assert ours.get_modelmeta().custom_metadata_map == {"key": "value"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "tool", ["raise_opset", "fuse", "halve", "dynamic", "static", "operators", "n_bits"]
)
@pytest.mark.parametrize("name", NETWORKS)
def test_the_converter_s_files_agree(name, tool, tmp_path, monkeypatch):
    """One is optimised once and for all, and the other leaves some of that to the runtime."""
    monkeypatch.chdir(tmp_path)
    model, inputs = NETWORKS[name]()
    onnx.save(model, "source.onnx")
    TOOLS[tool]("source.onnx", "model.onnx", SimpleNamespace(name=name, inputs=inputs))
    arrays = inputs(np.random.default_rng(0))
    original, given = session("source.onnx").run(None, arrays), typed_for("model.onnx", arrays)
    converter.convert_onnx_models_to_ort(
        tmp_path / "model.onnx", optimization_styles=[*converter.OptimizationStyle]
    )
    wanted = session("model.onnx").run(None, given)
    for path in "model.ort", "model.with_runtime_opt.ort":
        outputs = list(twite.load(path, threads=1).run(given).values())
        assert distance(outputs, wanted) <= 1e-5 + ROUNDING.get(tool, 0) * distance(
            wanted, original
        )


def test_its_weights_outlast_the_file(tmp_path):
    model, inputs = network()
    (wanted,) = run_twite(as_ort(model, tmp_path), inputs)
    opened = twite.load(tmp_path / "model.ort", reference=True)
    (tmp_path / "model.ort").write_bytes(b"")
    np.testing.assert_allclose(opened(*inputs), wanted, atol=1e-5)


def test_a_truncated_file_is_refused(tmp_path):
    content = as_ort(control()[0], tmp_path)
    for size in range(8, len(content) - 8, 97):
        with pytest.raises(twite.InvalidError):
            twite.load(content[:size])
