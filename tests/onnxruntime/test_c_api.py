"""libonnxruntime.so, against the real one in ONNX Runtime's wheel and against NumPy."""

import ctypes as c
import os
import queue
import re
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from harness import ROOT, random
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from onnx import numpy_helper, parser

from tests.onnxruntime import api as codes
from tests.onnxruntime.api import ENTRIES, OURS, THEIRS, Api, Entry, OrtError, texts, words

pytestmark = pytest.mark.in_process
X = np.arange(-3, 3, dtype=np.float32).reshape(2, 3)


def model(graph):
    opsets = '"" : 21, "ai.onnx.ml" : 3, "com.microsoft" : 1'
    return parser.parse_model(f"<ir_version: 10, opset_import: [{opsets}]> {graph}")


PAIR = model("g (float[n,3] x) => (float[n,3] y, float[n,3] z) { y = Neg(x) z = Relu(x) }")
BIASED = model("g (float[2,3] x, float[3] b) => (float[2,3] y) <float[3] b = {1,2,3}> {y=Add(x,b)}")
MAPS = """g (float[n,3] x) => (seq(map(%s, float)) y) { y = ai.onnx.ml.ZipMap<%s>(x) }"""
# Each with its feed. The outputs are y, and z if there is one.
CASES = {
    "tensors": (PAIR, {"x": X}),
    "large": (PAIR, {"x": np.resize(X, (9000, 3))}),
    "empty": (PAIR, {"x": X[:0]}),
    "a view": (model("g (float[n,3] x) => (float[n,3] y) { y = Identity(x) }"), {"x": X}),
    "a scalar": (model("g (int64 x) => (int64 y) { y = Neg(x) }"), {"x": np.array(7)}),
    "a known extent": (model("g (float[2,3] x) => (float[a,b] y) { y = Abs(x) }"), {"x": X}),
    "an initialiser": (BIASED, {"x": X}),
    "an override": (BIASED, {"b": X[1], "x": X}),
    "strings": (
        model("g (string[n] x) => (string[m] y) { y = Concat<axis=0>(x, x) }"),
        {"x": np.array(["one", "", "déjà"])},
    ),
    "sequences": (
        model("g (seq(float) s, float[2,3] x) => (seq(float) y) { y = SequenceInsert(s, x) }"),
        {"s": [X[0], X[:1]], "x": X},
    ),
    **{
        name: (model("g (optional(float) x) => (bool y) { y = OptionalHasElement(x) }"), feed)
        for name, feed in [("present", {"x": X}), ("absent", {})]
    },
    "maps": (model(MAPS % ("int64", "classlabels_int64s = [7, -1, 3]")), {"x": X}),
    "named maps": (model(MAPS % ("string", 'classlabels_strings = ["b", "ab", "a"]')), {"x": X}),
}


@pytest.fixture
def api():
    return Api(OURS)


@pytest.fixture(params=[OURS, THEIRS], ids=["twite", "real"])
def either(request):
    """A test of both libraries shows that what it expects is ONNX Runtime's way."""
    return Api(request.param)


def refused(code, phrase, call, *arguments, **more):
    with pytest.raises(OrtError, match=phrase) as caught:
        call(*arguments, **more)
    assert caught.value.code == code


def test_it_exports_two_functions():
    listing = subprocess.check_output(["nm", "-D", "--defined-only", OURS], text=True)
    names = re.findall(r" [^A] (\w+)", listing)
    assert names == ["OrtGetApiBase", "OrtSessionOptionsAppendExecutionProvider_CPU"]


def test_a_program_linked_with_the_real_library_loads_ours(tmp_path):
    """It asks for the real one's symbol version, and the loader must not even warn."""
    index = ENTRIES["GetBuildInfoString"].index
    source = f"""int puts(const char *);
        const char *(**(**OrtGetApiBase(void))(unsigned))(void);
        int main(void) {{ puts(OrtGetApiBase()[0](16)[{index}]()); }}"""
    program = tmp_path / "program"
    command = ["cc", "-xc", "-", "-xnone", THEIRS, "-o", program]
    subprocess.run(command, input=source, text=True, check=True)
    assert "VERS_1." in subprocess.check_output(["nm", "-D", program], text=True)
    variables = os.environ | {"LD_LIBRARY_PATH": str(OURS.parent)}
    done = subprocess.run([program], env=variables, capture_output=True, text=True, check=True)
    assert (done.stdout.split()[0], done.stderr) == ("Twite", "")


def test_every_entry_that_it_lacks_says_its_name(api):
    lacked = [name for name, entry in ENTRIES.items() if entry.kind == "LACKS"]
    assert "CreateSparseTensorAsOrtValue" in lacked
    for name in lacked:
        refused(codes.NOT_IMPLEMENTED, f" {name}$", getattr(api, name))
    refused(codes.NOT_IMPLEMENTED, "newer", api.call, Entry(len(ENTRIES) + 99, "LACKS", "status"))
    status = c.CFUNCTYPE(c.c_void_p)(api.GetCompileApi()[1])()
    assert api.GetErrorMessage(status).endswith(b" GetCompileApi")
    assert [bool(api.get_api(version)) for version in (0, 1, 32, 999)] == [False, True, True, False]


@pytest.mark.parametrize("name", CASES)
def test_a_model_shows_and_gives_what_the_real_library_does(name):
    graph, feed = CASES[name]

    def observe(api):
        session = api.open(graph)
        sides = [api.ports(session, s) for s in ("Input", "Output", "OverridableInitializer")]
        names = [name for name, _ in sides[1]]
        results = [api.run(session, feed, chosen) for chosen in (names, names[-1:], names)]
        values = api.run_values(session, feed, names)
        api.ReleaseSession(session)
        kinds = [api.describe(api.get("GetTypeInfo", value))[:2] for value in values]
        return sides, results, kinds, list(map(api.take, values))

    assert_equal(observe(Api(OURS)), observe(Api(THEIRS)))


def test_overrides_hold_for_one_run(either, tmp_path):
    onnx.save(BIASED, tmp_path / "model.onnx")
    session = either.open(tmp_path / "model.onnx")
    for feed in {"b": X[0]}, {}, {"b": X[1]}:
        (y,) = either.run(session, {"x": X, **feed}, ["y"])
        assert_array_equal(y, X + feed.get("b", [1, 2, 3]))


def test_an_override_refuses_a_file_that_has_changed(api, tmp_path):
    onnx.save(BIASED, tmp_path / "model.onnx")
    session = api.open(tmp_path / "model.onnx")
    onnx.save(PAIR, tmp_path / "model.onnx")
    refused(codes.FAIL, "has changed", api.run, session, {"x": X, "b": X[0]}, ["y"])
    assert_array_equal(api.run(session, {"x": X}, ["y"])[0], X + np.array([1, 2, 3]))


def test_results_whose_size_depends_on_the_data_stay_the_callers(api):
    graph = "g (float[n] x) => (int64[1,m] y, float[n] z) { y = NonZero(x) z = Neg(x) }"
    for shares in (0.5, 0.9, 0.1, 0, 1), (1, 0.3, 1):
        session = api.open(model(graph))
        inputs = [(np.arange(20000) < share * 20000).astype(np.float32) for share in shares]
        kept = [api.run_values(session, {"x": x}, ["y", "z", "z"]) for x in inputs]
        for x, values in zip(inputs, kept, strict=True):
            assert_equal(list(map(api.take, values)), [np.array(x.nonzero()), -x, -x])


@pytest.mark.parametrize("offset", [0, 1])
def test_tensors_lie_in_the_callers_memory(api, offset):
    session = api.open(PAIR)
    x, y = np.zeros(2 * X.nbytes + offset, np.uint8)[offset:].view(np.float32).reshape(2, 2, 3)
    value = api.value(x)
    assert api.get("GetTensorMutableData", value) == x.ctypes.data
    assert api.get("TensorAt", value, words([1, 2], c.c_int64), 2) == x[1, 2:].ctypes.data
    for factor in 1, 2:
        x[:] = factor * X
        api.run(session, {"x": value}, ["y"], into=[y])
        assert_array_equal(y, -factor * X)


def test_one_buffer_serves_as_the_past_and_the_present():
    graph = model("""g (float[1,s,16] q, float[1,s,8] k, float[1,s,8] v, float[1,1,t,8] pk,
            float[1,1,t,8] pv, int32[1] last, int32 total)
        => (float[1,s,16] y, float[1,1,u,8] nk, float[1,1,u,8] nv) {
        y, nk, nv = com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=1>(
            q, k, v, pk, pv, last, total) }""")
    steps = [[random("float32", [1, n, width]) for width in (16, 8, 8)] for n in (3, 1, 1, 1)]

    def decode(api):
        session, total, results = api.open(graph), 0, []
        keys, values = np.zeros((2, 1, 1, 9, 8), np.float32)
        for q, k, v in steps:
            total += q.shape[1]
            feed = {"q": q, "k": k, "v": v, "pk": keys, "pv": values}
            feed |= {"last": np.array([total - 1], np.int32), "total": np.array(total, np.int32)}
            into = [np.empty_like(q), keys, values]
            results += api.run(session, feed, ["y", "nk", "nv"], into=into)
        return results

    for got, want in zip(decode(Api(OURS)), decode(Api(THEIRS)), strict=True):
        assert_allclose(got, want, rtol=1e-4, atol=1e-5)


def test_a_binding_keeps_its_values(either):
    api, session, y = either, either.open(PAIR), np.empty_like(X)
    binding = api.get("CreateIoBinding", session)
    api.BindOutputToDevice(binding, "z", api.memory)
    for bind, name, array in (
        (api.BindInput, "x", 0 * X),
        (api.BindOutput, "y", y),
        (api.BindInput, "x", X),
    ):
        value = api.value(array)
        bind(binding, name, value)
        api.ReleaseValue(value)
    for _ in range(2):
        api.RunWithBinding(session, None, binding)
    assert_array_equal(y, -X)
    values, names, sizes = c.POINTER(c.c_void_p)(), c.c_void_p(), c.POINTER(c.c_size_t)()
    assert api.get("GetBoundOutputValues", binding, api.allocator, c.byref(values)) == 2
    assert (
        api.get("GetBoundOutputNames", binding, api.allocator, *map(c.byref, (names, sizes))) == 2
    )
    assert (c.string_at(names, 2), sizes[:2]) == (b"zy", [1, 1])
    api.ClearBoundInputs(binding)
    with pytest.raises(OrtError, match=r"\bx\b"):
        api.RunWithBinding(session, None, binding)
    api.ReleaseIoBinding(binding)
    assert_equal(list(map(api.take, values[:2])), [X.clip(0), -X])


def test_threads_share_a_session(api):
    session = api.open(PAIR)

    def work(rows):
        x = np.resize(X, (rows, 3)) + rows
        for _ in range(20):
            assert_equal(api.run(session, {"x": x}, ["z", "y"]), [x.clip(0), -x])

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, [1, 50000, 7, 30000, 20000, 0] * 2))


def test_terminate_ends_runs_in_progress_and_to_come(api):
    counting = model("""g (int64 turns, float[1] x) => (float[1] y) {
        y = Loop<body = b (int64 i, bool go, float[1] a) => (bool on, float[1] z) {
            on = Identity(go) z = Sin(a) }>(turns, , x) }""")
    session, options, ended = api.open(counting), api.get("CreateRunOptions"), []

    def run(turns):
        return api.run(session, {"turns": np.array(turns), "x": X[0, :1]}, ["y"], options=options)

    def endless():
        refused(codes.FAIL, "terminate", run, 2**62)
        ended.append(True)

    for delay in 0, 0.05:
        threads = [threading.Thread(target=endless, daemon=True) for _ in range(2)]
        for thread in threads:
            thread.start()
        time.sleep(delay)
        api.RunOptionsSetTerminate(options)
        for thread in threads:
            thread.join(60)
        refused(codes.FAIL, "terminate", run, 1)
        api.RunOptionsUnsetTerminate(options)
        assert_allclose(run(1)[0], np.sin(X[0, :1]), rtol=1e-6)
    assert len(ended) == 4


def test_a_run_calls_back(either):
    options, ended = either.get("CreateSessionOptions"), queue.Queue()
    either.SetIntraOpNumThreads(options, 2)
    session = either.open(PAIR, options)
    finish = c.CFUNCTYPE(None, *[c.c_size_t] * 4)(lambda *arguments: ended.put(arguments))
    inputs, outputs, names = words([either.value(X)]), words([None]), texts(["y"])
    for given, count in (texts(["x"]), 1), (texts(["w"]), 0):
        either.RunAsync(session, None, given, inputs, 1, names, 1, outputs, finish, 7)
        *arguments, status = ended.get(timeout=60)
        assert (arguments, bool(status)) == ([7, c.addressof(outputs), count], not count)
    assert_array_equal(either.read(outputs[0]), -X)


@pytest.mark.parametrize("how", [("OverrideByName", "n"), ("Override", "data_batch")])
def test_a_free_dimension_can_be_fixed(either, how):
    options, graph = either.get("CreateSessionOptions"), onnx.ModelProto()
    graph.CopyFrom(PAIR)
    for end in *graph.graph.input, *graph.graph.output:
        end.type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    getattr(either, f"AddFreeDimension{how[0]}")(options, how[1], 2)
    clone = either.get("CloneSessionOptions", options)
    either.ReleaseSessionOptions(options)
    session = either.open(graph, clone)
    for side in "Input", "Output":
        assert either.ports(session, side)[0][1] == (1, [2, 3], [b"", b""])
    assert_array_equal(either.run(session, {"x": X}, ["y"])[0], -X)
    refused(codes.INVALID_ARGUMENT, r"\bx\b", either.run, session, {"x": X[:1]}, ["y"])


@pytest.mark.parametrize("is_global", [False, True])
def test_the_number_of_threads_is_honoured(api, is_global):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("no more threads run than there are CPUs")
    for threads in 1, 2:
        options, threading_options = map(
            api.get, ["CreateSessionOptions", "CreateThreadingOptions"]
        )
        api.SetIntraOpNumThreads(options, 3 - threads if is_global else threads)
        if is_global:
            api.SetGlobalIntraOpNumThreads(threading_options, threads)
            api.env = api.get("CreateEnvWithGlobalThreadPools", 4, "", threading_options)
            api.DisablePerSessionThreads(options)
        before = set(os.listdir("/proc/self/task"))
        session = api.open(PAIR, options)
        api.run(session, {"x": np.resize(X, (1 << 20, 3))}, ["y"])
        assert len(set(os.listdir("/proc/self/task")) - before) == threads - 1
        api.ReleaseSession(session)


def test_options_keep_their_entries(either):
    options, value = either.get("CreateSessionOptions"), c.create_string_buffer(4)
    for text in "first", "two":
        either.AddSessionConfigEntry(options, "some.key", text)
    assert [either.get("HasSessionConfigEntry", options, k) for k in ("some.key", "b")] == [1, 0]
    assert either.get("GetSessionConfigEntry", options, "some.key", None) == 4
    either.GetSessionConfigEntry(options, "some.key", value, words([4], c.c_size_t))
    assert value.raw == b"two\0"
    refused(
        codes.INVALID_ARGUMENT,
        None,
        either.get,
        "GetSessionConfigEntry",
        options,
        "some.key",
        value,
    )


def test_bytes_find_their_external_data(either, tmp_path):
    graph = model("g (float[2,3] x) => (float[2,3] y) { y = Mul(x, w) }")
    graph.graph.initializer.append(numpy_helper.from_array(X, "w"))
    onnx.save(graph, tmp_path / "m", save_as_external_data=True, location="w", size_threshold=0)
    options = either.get("CreateSessionOptions")
    key = "session.model_external_initializers_file_folder_path"
    either.AddSessionConfigEntry(options, key, tmp_path)
    assert_array_equal(either.run(either.open(graph, options), {"x": X}, ["y"])[0], X * X)


def test_metadata_outlives_its_session(either):
    api, graph = either, onnx.ModelProto()
    graph.CopyFrom(PAIR)
    graph.producer_name, graph.domain, graph.doc_string, graph.model_version = "p", "d", "about", 7
    for key, value in ("b", "old"), ("large", "x" * 300000), ("b", "new"):
        graph.metadata_props.add(key=key, value=value)
    session = api.open(graph)
    metadata = api.get("SessionGetModelMetadata", session), api.allocator
    api.ReleaseSession(session)
    fields = "ProducerName", "GraphName", "Domain", "Description", "GraphDescription"
    got = [api.text(f"ModelMetadataGet{field}", *metadata) for field in fields]
    assert got == ["p", "g", "d", "about", ""]
    assert api.get("ModelMetadataGetVersion", metadata[0]) == 7
    keys = c.POINTER(c.c_char_p)()
    count = api.get("ModelMetadataGetCustomMetadataMapKeys", *metadata, c.byref(keys))
    assert sorted(keys[:count]) == [b"b", b"large"]
    for key, value in ("b", "new"), ("large", "x" * 300000), ("none", None):
        assert api.text("ModelMetadataLookupCustomMetadataMap", *metadata, key) == value
    api.ReleaseModelMetadata(metadata[0])


def test_the_programs_allocator_gets_its_memory_back(api):
    blocks = {}

    @c.CFUNCTYPE(c.c_void_p, c.c_void_p, c.c_size_t)
    def allocate(_, size):
        block = c.create_string_buffer(size)
        blocks[c.addressof(block)] = block
        return c.addressof(block)

    release = c.CFUNCTYPE(None, c.c_void_p, c.c_void_p)(lambda _, at: blocks.__delitem__(at))
    allocator = words([1, *(c.cast(f, c.c_void_p).value for f in (allocate, release)), None])
    tensor = api.get("CreateTensorAsOrtValue", allocator, words([5], c.c_int64), 1, 7)
    assert len(blocks[api.get("GetTensorMutableData", tensor)]) == 40
    api.ReleaseValue(tensor)
    assert not blocks


def test_bad_runs_are_refused_and_leave_the_session_sound(api):
    session = api.open(PAIR)
    for phrase, feed, names, into in [
        ('no input is named "w"', {"w": X}, ["y"], None),
        ('no output is named "w"', {"x": X}, ["w"], None),
        ('"x" is missing', {}, ["y"], None),
        ("at least one output", {"x": X}, [], None),
        ("float32, not float64", {"x": X.astype(float)}, ["y"], None),
        ("takes a tensor", {"x": [X]}, ["y"], None),
        ("rank 2", {"x": X[0]}, ["y"], None),
        ("fixed at 3", {"x": X.reshape(3, 2)}, ["y"], None),
        ("a tensor of float32", {"x": X}, ["y"], [X.astype(int)]),
        ("shape", {"x": X}, ["y"], [np.zeros((1, 3), np.float32)]),
        ("shape", {"x": X}, ["y"], [np.zeros((3, 2), np.float32)]),
    ]:
        refused(codes.INVALID_ARGUMENT, phrase, api.run, session, feed, names, into=into)
        assert_array_equal(api.run(session, {"x": X}, ["y"])[0], -X)


def test_bad_models_and_values_are_refused(api, tmp_path):
    (tmp_path / "bad").write_bytes(PAIR.SerializeToString()[:-30])
    refused(codes.NO_SUCH_FILE, "absent", api.open, tmp_path / "absent")
    refused(codes.INVALID_PROTOBUF, None, api.open, tmp_path / "bad")
    refused(codes.INVALID_PROTOBUF, "tflite", api.open, ROOT / "demo/fashion.tflite")
    refused(codes.NOT_IMPLEMENTED, "Odd", api.open, model("g (float x) => (float y) {y = Odd(x)}"))
    for code, phrase, dims, kind in [
        (codes.INVALID_ARGUMENT, "takes 28 bytes", [7], 1),
        (codes.INVALID_ARGUMENT, "cannot be -1", [-1], 1),
        (codes.INVALID_ARGUMENT, "too large", [2**40, 2**40], 1),
        (codes.INVALID_ARGUMENT, "strings", [1], codes.STRING),
        (codes.NOT_IMPLEMENTED, "up to 8 axes", [1] * 9, 1),
        (codes.NOT_IMPLEMENTED, "type 99", [1], 99),
    ]:
        arguments = api.memory, X.ctypes.data, X.nbytes, words(dims, c.c_int64), len(dims), kind
        refused(code, phrase, api.get, "CreateTensorWithDataAsOrtValue", *arguments)
    strings = api.value(np.array(["abc"]))
    for phrase, name, *arguments in [
        ("out of range", "FillStringTensorElement", strings, "a", 1),
        ("1 strings, not 2", "FillStringTensor", strings, texts(["a", "b"]), 2),
        ("takes 3 bytes", "GetStringTensorElement", strings, 2, 0, c.create_string_buffer(2)),
        ("out of range", "GetValue", api.value([X]), 1, api.allocator, words([0])),
        ("out of range", "TensorAt", api.value(X), words([0, 3], c.c_int64), 2, words([0])),
        ("out of range", "SessionGetInputTypeInfo", api.open(PAIR), 1, words([0])),
    ]:
        refused(codes.INVALID_ARGUMENT, phrase, getattr(api, name), *arguments)
