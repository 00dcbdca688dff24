"""Once a model is open, nothing that is done to its files matters."""

import json
import os
import pickle
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
import twite
import twite.litert
import twite.onnxruntime
from harness import Model, library_path
from harness.command import COMMAND
from numpy.testing import assert_array_equal

from bench import binding
from bench.onnx_graph import OnnxGraph
from tests.peers import test_package as packages
from tests.python.test_delegates import nnrt
from tests.test_media import echo, photo

pytestmark = [pytest.mark.in_process, pytest.mark.usefixtures("in_scratch")]
SMALL, LARGE = 1 << 8, 1 << 20  # Rows of 16 bytes: under and over what Python copies.
ROWS, MATRIX = np.int32([0, 77, 255]), np.arange(8, dtype=np.float32).reshape(4, 2)


def table(rows):
    return (np.arange(4 * rows) % 1001).astype(np.float32).reshape(rows, 4)


WANTED = table(SMALL)[ROWS] @ MATRIX


def tflite(rows=SMALL, **kind):
    """Looks rows up in a table, which is not packed, and multiplies by a matrix, which is."""
    m = Model(**kind)
    index = m.input("int32", [3], name="index")
    found = m.op("GATHER", [m.const(table(rows), name="table"), index], "float32")
    result = m.op("FULLY_CONNECTED", [found, MATRIX.T.copy(), None], m.tensor("float32", name="y"))
    m.output(result).signature("look", {"rows": index}, {"sums": result})
    Path("model").write_bytes(bytes(m))
    return Path("model")


def circle():
    return tflite(identifier=b"CIR0", version=0)


def onnx_file(rows=SMALL, **saving):
    g = OnnxGraph()
    model = g.finish(g.MatMul(g.Gather(table(rows), g.input([3], "int32")), MATRIX))
    onnx.save(model, "model.onnx", **saving)
    return Path("model.onnx")


def external(rows=SMALL):
    return onnx_file(rows, save_as_external_data=True, location="weights", size_threshold=0)


def package(pack=packages.folder):
    return pack(Path(), packages.files({"models": ["m"]}) | {"m": tflite().read_bytes()})


def zipped():
    return package(packages.zipped)


def each_file():
    return [path for path in Path().rglob("*") if path.is_file()]


def overwrite():
    for path in each_file():
        then = path.stat()
        with path.open("r+b") as file:
            file.write(b"\x55" * then.st_size)
        os.utime(path, ns=(then.st_atime_ns, then.st_mtime_ns + 10**9))


def truncate():
    for path in each_file():
        path.write_bytes(b"")


def remove():
    for path in each_file():
        path.unlink()


def is_mapped():
    return os.getcwd() in Path("/proc/self/maps").read_text()


@pytest.mark.parametrize("harm", [overwrite, truncate, remove])
@pytest.mark.parametrize("reference", [False, True])
@pytest.mark.parametrize("build", [tflite, circle, onnx_file, external, package, zipped])
def test_a_model_outlives_its_files(build, reference, harm):
    model = twite.load(build(), reference=reference)
    assert not is_mapped()
    harm()
    for each in model, model.clone(), pickle.loads(pickle.dumps(model)):
        assert_array_equal(each(ROWS), WANTED)
    with pytest.raises(twite.InvalidError, match=r"out of range|outside"):  # It quotes a name.
        model(ROWS + SMALL)


def test_a_delegate_compiles_after_the_file_has_gone():
    g = OnnxGraph()
    onnx.save(g.finish(g.MatMul(g.input(["n", 4]), MATRIX)), "model.onnx")
    model = twite.load("model.onnx", delegate=nnrt())
    truncate()
    assert_array_equal(model(table(5)), table(5) @ MATRIX)
    assert [node.partition for node in model.placement()] == [1]


@pytest.mark.parametrize("keep_mapped", [False, True])
def test_keeping_the_file_mapped_is_a_choice(keep_mapped):
    session = binding.Session(binding.load(library_path()), tflite(), keep_mapped=keep_mapped)
    assert is_mapped() == keep_mapped
    session.close()
    assert not is_mapped()
    model = twite.load(tflite(LARGE), keep_mapped=keep_mapped)
    assert is_mapped() == keep_mapped
    assert_array_equal(model(ROWS), WANTED)


@pytest.mark.parametrize("build", [tflite, external])
def test_a_large_model_runs_on_but_does_not_travel_once_changed(build):
    model = twite.load(build(LARGE))
    assert_array_equal(pickle.loads(pickle.dumps(model))(ROWS), WANTED)
    overwrite()
    assert_array_equal(model(ROWS), WANTED)
    with pytest.raises(twite.Error, match="has changed since the model was loaded"):
        pickle.dumps(model)


def test_a_large_model_travels_when_another_has_taken_its_name():
    model = twite.load(tflite(LARGE))
    Path("other").write_bytes(b"other")
    os.replace("other", "model")
    assert_array_equal(pickle.loads(pickle.dumps(model))(ROWS), WANTED)


@pytest.mark.parametrize("rows", [SMALL, LARGE])
def test_the_interpreter(rows):
    it = twite.litert.Interpreter(tflite(rows), experimental_preserve_all_tensors=True)
    assert not is_mapped()
    (constant,) = (d["index"] for d in it.get_tensor_details() if d["name"] == "table")
    assert_array_equal(it.get_tensor(constant), table(rows))
    truncate()
    assert it.get_tensor_details()[constant]["shape"].tolist() == [rows, 4]
    assert_array_equal(it.get_signature_runner("look")(rows=ROWS)["sums"], WANTED)
    if rows == SMALL:
        assert_array_equal(it.get_tensor(constant), table(rows))
    else:
        with pytest.raises(twite.Error, match="has changed"):
            it.get_tensor(constant)


@pytest.mark.parametrize("build", [onnx_file, external])
@pytest.mark.parametrize("rows", [SMALL, LARGE])
def test_the_inference_session(build, rows):
    session = twite.onnxruntime.InferenceSession(build(rows))
    session.set_providers()
    assert not is_mapped()
    overwrite()
    if rows == SMALL:
        session.set_providers()
    else:
        with pytest.raises(twite.Error, match="has changed"):
            session.set_providers()
    assert_array_equal(session.run(None, {"in0": ROWS})[0], WANTED)


def run_each_with_a_pause(model, first, then):
    """The command waits on a pipe for its first input, and meanwhile the model is harmed."""
    np.save("first.npy", first)
    os.mkfifo("pipe")
    command = [*COMMAND, "run", model, "--each", "pipe", then]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        with open("pipe", "wb") as pipe:
            Path(model).write_bytes(b"")
            pipe.write(Path("first.npy").read_bytes())
        return [json.loads(line) for line in process.stdout]


def test_the_command_keeps_the_metadata():
    x, unit = photo(4, 5), {0: np.uint8(1), 1: {0: np.float32([100]), 1: np.float32([2])}}
    echo("float32", [1, 4, 5, 3], {2: [{4: [unit]}]})
    _, answer = run_each_with_a_pause("model", np.zeros([1, 4, 5, 3], np.float32), "x.png")
    assert_array_equal(answer["outputs"][0]["values"], ((x - 100.0) / 2).ravel())


def test_the_command_does_not_reopen_another_model():
    path = onnx_file()
    np.save("longer.npy", np.int32([1, 2, 3, 4]))
    first, second = run_each_with_a_pause(path, ROWS, "longer.npy")
    assert_array_equal(first["outputs"][0]["values"], WANTED.ravel())
    assert "has changed" in second["error"]
