"""libtwite_tflite, against LiteRT's own interpreter and against arithmetic."""

import ctypes as c
import re
import subprocess
import threading
import time

import numpy as np
import pytest
from harness import BUILD, ROOT, assert_same, interpreter, random, run_litert
from numpy.testing import assert_array_equal

from tests.python import models
from tests.python import test_files as files

pytestmark = pytest.mark.in_process
LIBRARY, DEMO = BUILD / "libtwite_tflite.so", ROOT / "demo/fashion.tflite"
DECLARED = re.findall(
    r"^([\w *]+?)\s*TfLite(\w+)\(", (ROOT / "compat/tflite/functions.h").read_text(), re.MULTILINE
)
OK, ERROR, CANCELLED = 0, 1, 8
TYPES = {1: np.float32, 2: np.int32, 3: np.uint8, 9: np.int8}
X = np.arange(1, 9, dtype=np.float32).reshape(2, 4)


class Handle(c.c_void_p):
    """As a subclass, it comes back from a call still a pointer."""


class Quantization(c.Structure):
    _fields_ = (("scale", c.c_float), ("zero_point", c.c_int32))


class Api:
    """The functions, without their prefix."""

    def __init__(self):
        library = c.CDLL(str(LIBRARY))
        results = {
            "const char *": c.c_char_p,
            "size_t": c.c_size_t,
            "const int *": c.POINTER(c.c_int),
        }
        results["TfLiteQuantizationParams"] = Quantization
        for result, name in DECLARED:
            function = getattr(library, f"TfLite{name}")
            function.restype = results.get(result, Handle if "*" in result else c.c_int)
            setattr(self, name, function)
        self.kept = []

    def open(self, content, options=None):
        self.kept.append(content)
        model = self.ModelCreate(content, c.c_size_t(len(content)))
        opened = self.InterpreterCreate(model, options)
        self.ModelDelete(model)
        return opened

    def shape(self, tensor):
        return [self.TensorDim(tensor, axis) for axis in range(self.TensorNumDims(tensor))]

    def set(self, tensor, array):
        return self.TensorCopyFromBuffer(tensor, array.tobytes(), c.c_size_t(array.nbytes))

    def get(self, tensor):
        array = np.empty(self.shape(tensor), TYPES[self.TensorType(tensor)])
        size = c.c_size_t(array.nbytes)
        assert self.TensorCopyToBuffer(tensor, c.c_void_p(array.ctypes.data), size) == OK
        return array


@pytest.fixture
def api():
    return Api()


def dims(*extents):
    return (c.c_int * len(extents))(*extents), len(extents)


def test_it_exports_the_api_and_nothing_else():
    listing = subprocess.check_output(["nm", "-D", "--defined-only", LIBRARY], text=True)
    assert set(re.findall(r" T (\w+)", listing)) == {f"TfLite{name}" for _, name in DECLARED}


def test_a_program_gives_what_litert_gives(tmp_path):
    (given,) = interpreter(DEMO.read_bytes()).get_input_details()
    picture = random(given["dtype"].__name__, given["shape"])
    np.save(tmp_path / "in.npy", picture)
    program = BUILD / "tests/tflite/run_tflite"
    subprocess.run(
        [program, "run", DEMO, "--out-dir", tmp_path, "-i", tmp_path / "in.npy"], check=True
    )
    assert_same(np.load(tmp_path / "out0.npy"), run_litert(DEMO.read_bytes(), [picture])[0])


def test_tensors_are_described_as_litert_describes_them(api):
    it, peer = api.open(DEMO.read_bytes()), interpreter(DEMO.read_bytes())
    assert api.InterpreterInputTensorIndices(it)[0] == peer.get_input_details()[0]["index"]
    assert api.InterpreterOutputTensorIndices(it)[0] == peer.get_output_details()[0]["index"]
    constants = 0
    for wanted in peer.get_tensor_details():
        tensor = api.InterpreterGetTensor(it, wanted["index"])
        quantization = api.TensorQuantizationParams(tensor)
        assert api.TensorName(tensor).decode() == wanted["name"]
        assert (TYPES[api.TensorType(tensor)], api.shape(tensor)) == (
            wanted["dtype"],
            list(wanted["shape"]),
        )
        assert (quantization.scale, quantization.zero_point) == wanted["quantization"]
        if api.TensorData(tensor):
            constants += 1
            assert_array_equal(api.get(tensor), peer.get_tensor(wanted["index"]))
            assert api.set(tensor, api.get(tensor)) == ERROR
    assert constants > 3
    assert not api.InterpreterGetTensor(it, 10**6) and not api.InterpreterGetInputTensor(it, -1)
    api.InterpreterDelete(it)


def test_the_order_of_calls(api, capfd):
    it = api.open(models.two_signatures())
    left, right = (api.InterpreterGetInputTensor(it, i) for i in range(2))
    result = api.InterpreterGetOutputTensor(it, 0)
    assert (api.set(left, X[:1]), api.InterpreterInvoke(it)) == (ERROR, ERROR)
    assert "must be allocated" in capfd.readouterr().err
    for i in range(2):
        assert api.InterpreterResizeInputTensor(it, i, *dims(2, 4)) == OK
    assert api.InterpreterAllocateTensors(it) == OK
    assert (api.shape(result), api.TensorByteSize(result)) == ([2, 4], X.nbytes)
    address = api.TensorData(result).value
    assert (api.set(right, X[:1]), api.set(right, X)) == (ERROR, OK)
    for factor in 2, 3:
        assert (api.set(left, factor * X), api.InterpreterInvoke(it)) == (OK, OK)
        assert c.string_at(address, X.nbytes) == ((factor - 1) * X).tobytes()
    assert api.InterpreterResizeInputTensor(it, 0, *dims(3, 4)) == OK
    assert (api.InterpreterAllocateTensors(it), api.InterpreterInvoke(it)) == (ERROR, ERROR)
    api.InterpreterDelete(it)


def test_signature_runners(api):
    it = api.open(models.two_signatures())
    assert [api.InterpreterGetSignatureKey(it, i) for i in range(3)] == [b"sub", b"div", None]
    assert not api.InterpreterGetSignatureRunner(it, b"mul")
    runners = [api.InterpreterGetSignatureRunner(it, key) for key in (b"div", None)]
    for runner in runners:
        assert [api.SignatureRunnerGetInputName(runner, i) for i in range(3)] == [
            b"left",
            b"right",
            None,
        ]
        assert api.SignatureRunnerResizeInputTensor(runner, b"left", *dims(2, 5)) == ERROR
        assert api.SignatureRunnerResizeInputTensor(runner, b"left", *dims(2, 4)) == OK
        assert api.SignatureRunnerAllocateTensors(runner) == OK
        api.set(api.SignatureRunnerGetInputTensor(runner, b"left"), X)
        api.set(api.SignatureRunnerGetInputTensor(runner, b"right"), X[:1])
    assert [api.SignatureRunnerInvoke(runner) for runner in runners] == [OK, OK]
    for runner, wanted in zip(runners, [X / X[:1], X - X[:1]], strict=True):
        assert_same(api.get(api.SignatureRunnerGetOutputTensor(runner, b"result")), wanted)
        assert not api.SignatureRunnerGetOutputTensor(runner, b"left")
        api.SignatureRunnerDelete(runner)
    assert_same(api.get(api.InterpreterGetOutputTensor(it, 0)), X - X[:1])
    api.InterpreterDelete(it)


def test_a_model_without_signatures_has_a_runner(api):
    it = api.open(models.difference_and_sum())
    runner = api.InterpreterGetSignatureRunner(it, None)
    assert [api.SignatureRunnerGetOutputName(runner, i) for i in range(2)] == [
        b"difference",
        b"sum",
    ]
    api.SignatureRunnerDelete(runner)
    api.InterpreterDelete(it)


def test_state_and_reset(api):
    it, totals = api.open(bytes(models.accumulator())), []
    api.InterpreterAllocateTensors(it)
    api.set(api.InterpreterGetInputTensor(it, 0), np.ones(3, np.float32))
    for step in range(3):
        assert step != 2 or api.InterpreterResetVariableTensors(it) == OK
        assert api.InterpreterInvoke(it) == OK
        totals.append(api.get(api.InterpreterGetOutputTensor(it, 1))[0])
    assert totals == [2, 3, 2]
    assert api.InterpreterCancel(it) == ERROR
    api.InterpreterDelete(it)


def test_cancelling(api):
    options, results = api.InterpreterOptionsCreate(), []
    api.InterpreterOptionsEnableCancellation(options, True)
    it = api.open(models.endless(), options)
    api.InterpreterAllocateTensors(it)
    api.set(api.InterpreterGetInputTensor(it, 0), np.int32(1))
    thread = threading.Thread(target=lambda: results.append(api.InterpreterInvoke(it)), daemon=True)
    thread.start()
    while thread.is_alive():
        assert api.InterpreterCancel(it) == OK
        time.sleep(0.01)
    assert results == [CANCELLED]
    api.InterpreterDelete(it)
    api.InterpreterOptionsDelete(options)


def test_refusals_reach_the_reporter(api, capfd, tmp_path):
    messages = []

    @c.CFUNCTYPE(None, c.c_void_p, c.c_char_p, c.c_void_p)
    def report(_, form, arguments):
        text = c.create_string_buffer(4096)
        c.CDLL(None).vsnprintf(text, c.c_size_t(len(text)), form, c.c_void_p(arguments))
        messages.append(text.value.decode())

    onnx = models.product().SerializeToString()
    assert not api.ModelCreateFromFileWithErrorReporter(bytes(tmp_path / "absent"), report, None)
    assert not api.ModelCreateWithErrorReporter(onnx, c.c_size_t(len(onnx)), report, None)
    options = api.InterpreterOptionsCreate()
    api.InterpreterOptionsSetErrorReporter(options, report, None)
    api.InterpreterOptionsAddDelegate(options, c.byref(c.c_int()))
    copy = api.InterpreterOptionsCopy(options)
    api.InterpreterOptionsDelete(options)
    assert not api.open(models.countdown(), copy)
    api.InterpreterOptionsDelete(copy)
    for message, word in zip(messages, ["absent", "is onnx", "delegates"], strict=True):
        assert word in message
    assert not capfd.readouterr().err


@pytest.mark.parametrize("rows", [files.SMALL, files.LARGE])
def test_the_file_may_change_once_it_is_open(api, capfd, in_scratch, rows):
    model = api.ModelCreateFromFile(bytes(files.tflite(rows)))
    early = api.InterpreterCreate(model, None)
    assert_array_equal(api.get(api.InterpreterGetTensor(early, 1)), files.table(rows))
    files.truncate()
    it = api.InterpreterCreate(model, None)
    assert api.InterpreterAllocateTensors(it) == OK
    assert api.set(api.InterpreterGetInputTensor(it, 0), files.ROWS) == OK
    assert api.InterpreterInvoke(it) == OK
    assert_array_equal(api.get(api.InterpreterGetOutputTensor(it, 0)), files.WANTED)
    constant = api.InterpreterGetTensor(it, 1)
    assert (api.TensorName(constant), api.InterpreterGetSignatureKey(it, 0)) == (b"table", b"look")
    if rows == files.SMALL:
        assert_array_equal(api.get(constant), files.table(rows))
    else:
        assert not api.TensorData(constant) and "has changed" in capfd.readouterr().err
    for each in early, it:
        api.InterpreterDelete(each)
    api.ModelDelete(model)


def test_an_input_of_another_rank(api):
    it = api.open(models.difference_and_sum())
    a, b = random("float32", [4, 2, 3]), random("float32", [2, 3])
    assert api.InterpreterResizeInputTensor(it, 0, *dims(4, 2, 3)) == OK
    assert api.InterpreterResizeInputTensor(it, 1, *dims(2, 3)) == OK
    assert api.InterpreterAllocateTensors(it) == OK
    for i, x in enumerate([a, b]):
        assert api.set(api.InterpreterGetInputTensor(it, i), x) == OK
    assert api.InterpreterInvoke(it) == OK
    assert_array_equal(api.get(api.InterpreterGetOutputTensor(it, 0)), a - b)
    api.InterpreterDelete(it)
