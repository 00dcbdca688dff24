"""Scripts as ONNX Runtime's guides write them, each run with its import and with ours."""

import queue

import numpy as np
import onnx
import onnxruntime
import pytest
import twite.onnxruntime
from numpy.testing import assert_equal

from tests.onnx.texts import parse

pytestmark = pytest.mark.in_process
X, N = np.arange(6, dtype=np.float32).reshape(2, 3), np.array([[1, 2]], np.int64)
FEED = {"x": X, "n": N}


@pytest.fixture(params=[onnxruntime, twite.onnxruntime], ids=["onnxruntime", "twite"])
def ort(request):
    return request.param


@pytest.fixture
def path(tmp_path):
    model = parse("""(float[batch, 3] x, int64[?, 2] n) => (float[batch, 3] y, double[?, 2] m)
                     { y = Neg(x) m = Cast<to = 11>(n) }""")
    model.producer_name, model.domain, model.model_version = "maker", "example", 300
    model.doc_string, model.graph.doc_string = "of the model", "of the graph"
    onnx.helper.set_model_props(model, {"labels": "thé, café"})
    onnx.save(model, tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def test_run(ort, path):
    for source in path, str(path), path.read_bytes():
        session = ort.InferenceSession(source, providers=["CPUExecutionProvider"])
        assert_equal(session.run(None, FEED), [-X, N])
        assert_equal(session.run(["m", "y"], {"n": N.tolist(), "x": X[::-1]}), [N, -X[::-1]])
        assert_equal(session.run([session.get_outputs()[0].name], FEED, ort.RunOptions()), [-X])


def test_descriptions(ort, path):
    session = ort.InferenceSession(path)
    assert [(a.name, a.type, a.shape) for a in session.get_inputs() + session.get_outputs()] == [
        ("x", "tensor(float)", ["batch", 3]),
        ("n", "tensor(int64)", [None, 2]),
        ("y", "tensor(float)", ["batch", 3]),
        ("m", "tensor(double)", [None, 2]),
    ]
    meta = session.get_modelmeta()
    assert (meta.producer_name, meta.graph_name, meta.domain) == ("maker", "g", "example")
    assert (meta.description, meta.graph_description) == ("of the model", "of the graph")
    assert (meta.version, meta.custom_metadata_map) == (300, {"labels": "thé, café"})
    assert session.get_overridable_initializers() == []


@pytest.mark.filterwarnings("error")
def test_options_and_providers(ort, path):
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = 2, 1
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.log_severity_level = 3
    session = ort.InferenceSession(path, sess_options=options)
    session.set_providers(ort.get_available_providers()[-1:], [{}])
    assert session.get_providers() == ["CPUExecutionProvider"]
    assert session.get_provider_options() == {"CPUExecutionProvider": {}}
    assert session.get_session_options().intra_op_num_threads == 2
    answers = queue.Queue()
    session.run_async(["y"], FEED, lambda *answer: answers.put(answer), "mine")
    assert_equal(answers.get(timeout=30), ([-X], "mine", ""))
    with pytest.raises(AttributeError):
        options.intra_op_threads = 1


def test_a_provider_that_is_not_there_warns(ort, path):
    with pytest.warns(UserWarning, match="CoreMLExecutionProvider"):
        providers = [("CoreMLExecutionProvider", {}), "CPUExecutionProvider"]
        session = ort.InferenceSession(path, providers=providers)
    assert session.get_providers() == ["CPUExecutionProvider"]


def test_mistakes(ort, path):
    def kind(call, *arguments):
        with pytest.raises(Exception) as caught:
            call(*arguments)
        return type(caught.value).__name__

    run, stopped = ort.InferenceSession(path).run, ort.RunOptions()
    with pytest.raises(ValueError, match=r"\bn\b.* missing"):
        run(None, {"x": X})
    for wrong in {"x": X.astype(float)}, {"x": X.T}, {"x": X[0]}, {"z": X}:
        assert kind(run, None, FEED | wrong) == "InvalidArgument"
    assert kind(run, ["z"], FEED) == "InvalidArgument"
    stopped.terminate = True
    assert kind(run, None, FEED, stopped) == "Fail"
    assert kind(ort.InferenceSession, path.with_name("absent")) == "NoSuchFile"
    assert kind(ort.InferenceSession, b"not a model") == "InvalidProtobuf"
    assert kind(ort.InferenceSession, 3) == "TypeError"


def test_what_cannot_be_honoured_is_told(path):
    options = twite.onnxruntime.SessionOptions()
    options.enable_profiling, options.optimized_model_filepath = True, "optimised.onnx"
    options.add_session_config_entry("session.use_ort_model_bytes_directly", "1")
    with pytest.warns(UserWarning) as told:
        twite.onnxruntime.InferenceSession(path, options, disabled_optimizers=["Fusion"])
    assert [str(warning.message).removeprefix("Twite ignores ") for warning in told] == [
        "enable_profiling",
        "optimized_model_filepath",
        "session.use_ort_model_bytes_directly",
        "disabled_optimizers",
    ]
    with pytest.raises(twite.onnxruntime.Fail, match="CoreML"):
        twite.onnxruntime.InferenceSession(path, None, ["CoreML"], enable_fallback=False)


def test_a_declared_shape_is_shown_where_only_a_run_can_tell(ort):
    model = parse("(float[6] x, int64[3] n) => (float[rows, ?, 2] y) { y = Reshape(x, n) }")
    assert ort.InferenceSession(model.SerializeToString()).get_outputs()[0].shape == [
        "rows",
        None,
        2,
    ]
