"""Scripts as ONNX Runtime's guides write them, each run with its import and with ours."""

import json
import queue
import threading
from pathlib import Path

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
    options.optimized_model_filepath = "optimised.onnx"
    options.add_session_config_entry("ep.context_enable", "1")
    with pytest.warns(UserWarning) as told:
        twite.onnxruntime.InferenceSession(path, options)
    assert [str(warning.message).removeprefix("Twite ignores ") for warning in told] == [
        "optimized_model_filepath",
        "ep.context_enable",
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


@pytest.mark.filterwarnings("error")
def test_tuning_is_silent(ort, path):
    ort.disable_telemetry_events()
    options, each_run = ort.SessionOptions(), ort.RunOptions()
    options.enable_cpu_mem_arena = options.enable_mem_pattern = options.enable_mem_reuse = False
    options.execution_mode = ort.ExecutionMode.ORT_PARALLEL
    options.execution_order = ort.ExecutionOrder.PRIORITY_BASED
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    each_run.add_run_config_entry("disable_synchronize_execution_providers", "0")
    assert each_run.get_run_config_entry("disable_synchronize_execution_providers") == "0"
    providers = [("CPUExecutionProvider", {"arena_extend_strategy": "kSameAsRequested"})]
    session = ort.InferenceSession(path, options, providers, disabled_optimizers=["ConvAddFusion"])
    assert_equal(session.run(None, FEED, each_run), [-X, N])
    assert session._model_path == str(path)


def test_values(ort, path):
    array = X.copy()
    value = ort.OrtValue.ortvalue_from_numpy(array)
    assert (value.shape(), value.data_type(), value.element_type()) == ([2, 3], "tensor(float)", 1)
    assert (value.data_ptr(), value.tensor_size_in_bytes()) == (array.ctypes.data, 24)
    assert (value.device_name(), value.is_tensor(), value.has_value()) == ("cpu", True, True)
    value.update_inplace(X + 1)
    assert_equal(array, X + 1)
    assert ort.OrtValue.from_dlpack(array).data_ptr() == array.ctypes.data
    for kind, name in (np.int64, "int64"), (11, "double"), (16, "bfloat16"):
        blank = ort.OrtValue.ortvalue_from_shape_and_type([4, 1], kind)
        assert (blank.shape(), blank.data_type()) == ([4, 1], f"tensor({name})")

    session, feed = (
        ort.InferenceSession(path),
        {"x": value, "n": ort.OrtValue.ortvalue_from_numpy(N)},
    )
    assert_equal(session.run(["y"], feed), [-array])
    m, y = session.run_with_ort_values(["m", "y"], feed)
    assert_equal([m.numpy(), y.numpy(), m.data_type()], [N, -array, "tensor(double)"])
    with pytest.raises(RuntimeError):
        value.update_inplace(X[0])


@pytest.mark.parametrize("rows", [0, 2, 50_000])
def test_binding(ort, path, rows):
    session, x = ort.InferenceSession(path), np.ones((rows, 3), np.float32)
    binding, y = session.io_binding(), np.zeros_like(x)
    binding.bind_cpu_input("n", N)
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("m")
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
    for value in 2, 3:
        x[...] = value
        session.run_with_iobinding(binding)
        assert_equal(y, -x)
        assert_equal(binding.copy_outputs_to_cpu(), [N, -x])
    assert not rows or binding.get_outputs()[1].data_ptr() == y.ctypes.data
    assert_equal(session.run(["y"], {"x": x + 1, "n": N}), [-x - 1])
    assert_equal(y, -x)  # The plain run has left the buffer alone.

    for wrong in np.zeros((rows + 1, 3), np.float32), np.zeros((1, 3), np.float32), y.astype(float):
        binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_numpy(wrong))
        with pytest.raises(Exception, match=r"(?i)shape|buffer|type"):
            session.run_with_iobinding(binding)


@pytest.mark.parametrize("size", [4, 100_000])
def test_one_buffer_as_input_and_output(ort, size):
    model = parse("(float[n] total, float[n] x) => (float[n] sum) { sum = Add(total, x) }")
    session, x = ort.InferenceSession(model.SerializeToString()), np.arange(size, dtype=np.float32)
    total, binding = ort.OrtValue.ortvalue_from_numpy(np.zeros_like(x)), session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_ortvalue_input("total", total)
    binding.bind_ortvalue_output("sum", total)
    for _ in range(3):
        session.run_with_iobinding(binding)
    assert_equal(total.numpy(), 3 * x)


def test_a_bound_output_is_computed_in_its_buffer(path):
    model, y = twite.load(path), np.zeros_like(X)
    assert model._run_with(FEED, (y, None), None, None)[0] is y
    assert_equal(y, -X)


def test_a_binding_refuses_what_is_not_memory(path):
    session = twite.onnxruntime.InferenceSession(path)
    binding = session.io_binding()
    for arguments, cause in [
        (("x", "cuda", 0, np.float32, [2, 3], X.ctypes.data), "device's memory"),
        (("x", "cpu", 0, np.float32, [2, 3], 0), "null"),
        (("x", "cpu", 0, np.float32, [-1, 3], X.ctypes.data), "-1"),
        (("z", "cpu", 0, np.float32, [2, 3], X.ctypes.data), "no input is named"),
    ]:
        with pytest.raises(twite.Error, match=cause):
            binding.bind_input(*arguments)
    with pytest.raises(twite.Error, match="no output is bound"):
        session.run_with_iobinding(binding)


def test_free_dimensions_are_overridden(ort, path):
    model, options = onnx.load(path), ort.SessionOptions()
    model.graph.input[1].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    options.add_free_dimension_override_by_name("batch", 2)
    options.add_free_dimension_override_by_name("absent", 7)
    options.add_free_dimension_override_by_denotation("data_batch", 1)
    session = ort.InferenceSession(model.SerializeToString(), options)
    assert [arg.shape for arg in session.get_inputs()] == [[2, 3], [1, 2]]
    assert session.get_outputs()[0].shape == [2, 3]
    assert_equal(session.run(None, FEED), [-X, N])
    for wrong in {"x": X[:1]}, {"n": np.vstack([N, N])}:
        with pytest.raises(ort.capi.onnxruntime_pybind11_state.InvalidArgument):
            session.run(None, FEED | wrong)


def test_terminate_ends_runs_in_progress(ort):
    model = parse("""(int64 turns, float[1] x) => (float[1] y) {
        y = Loop(turns, , x) <body = turn (int64 i, bool go, float[1] a) => (bool on, float[1] b) {
            on = Identity(go) b = Cos(a) }> }""")
    session, options = ort.InferenceSession(model.SerializeToString()), ort.RunOptions()
    ends, x = queue.Queue(), np.zeros(1, np.float32)

    def run():
        try:
            session.run(None, {"turns": np.array(2**62), "x": x}, options)
        except ort.capi.onnxruntime_pybind11_state.Fail as error:
            ends.put(str(error))

    for _ in range(2):
        threading.Thread(target=run, daemon=True).start()
    with pytest.raises(queue.Empty):
        ends.get(timeout=0.1)
    options.terminate = True
    assert all("terminate" in ends.get(timeout=30) for _ in range(2))
    options.terminate = False
    assert_equal(session.run(None, {"turns": np.array(1), "x": x}, options), [x + 1])


def test_profiling(ort, path):
    assert ort.InferenceSession(path).end_profiling() == ""
    options = ort.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(path.with_name("trace"))
    session = ort.InferenceSession(path, options)
    assert session.get_profiling_start_time_ns() > 0
    for _ in range(3):
        session.run(None, FEED)
    written = Path(session.end_profiling())
    assert list(path.parent.glob("trace_*.json")) == [written]
    events = json.loads(written.read_text())
    runs = [event for event in events if event["name"] == "model_run"]
    nodes = [event for event in events if event["name"].endswith("_kernel_time")]
    assert len(runs) == 3
    assert sorted(node["args"]["op_name"] for node in nodes) == ["Cast"] * 3 + ["Neg"] * 3
    assert all(runs[0]["ts"] <= node["ts"] <= runs[2]["ts"] + runs[2]["dur"] + 2 for node in nodes)


def public_names(thing):
    """Without the modules and annotations that it imports for itself."""
    found = {name: getattr(thing, name) for name in dir(thing) if not name.startswith("_")}
    incidental = {"Any", "C", "Callable", "IntEnum", "Sequence", "annotations"}
    incidental |= {"import_capi_exception", "onnxruntime_validation"}
    incidental |= {name for name in found if name.startswith("GetInitializerLocation")}
    return {name for name in found if not isinstance(found[name], type(json))} - incidental


def test_each_public_name_is_there_or_says_that_it_is_not(path):
    ours, session = twite.onnxruntime, twite.onnxruntime.InferenceSession(path)
    pairs = [(onnxruntime, ours)]
    pairs += [(getattr(onnxruntime.capi, n), getattr(ours.capi, n)) for n in ours.capi.__all__]
    pairs += [(onnxruntime.NodeArg, session.get_inputs()[0])]
    pairs += [(onnxruntime.ModelMetadata, session.get_modelmeta())]
    pairs += [(onnxruntime.OrtMemoryInfo, ours.OrtMemoryInfo("Cpu", 0, 0, 0))]
    for name in "InferenceSession", "SessionOptions", "RunOptions", "OrtValue", "IOBinding":
        pairs.append((getattr(onnxruntime, name), getattr(ours, name)))
    for real, own in pairs:
        for name in public_names(real):
            found = getattr(own, name)
            if type(found).__name__ == "Absent":
                with pytest.raises(twite.UnsupportedError, match=f"does not provide .*{name}"):
                    found()
    for name in "GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder", "OrtMemType":
        real, own = (getattr(module, name).__members__ for module in (onnxruntime, ours))
        assert {key: int(value) for key, value in real.items()} == own
    with pytest.raises(AttributeError, match=r"does not provide onnxruntime\.OrtSparseFormat"):
        ours.OrtSparseFormat.ORT_SPARSE_COO  # noqa: B018
    assert ours.__version__ == onnxruntime.__version__
