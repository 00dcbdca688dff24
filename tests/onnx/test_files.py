"""Where an ONNX file may keep its weights, and what is said about a bad file or input."""

import ctypes

import numpy as np
import onnx
import pytest
from harness.command import attempt, library_path, run_twite, twite
from onnx import helper, numpy_helper

from bench import binding
from tests.onnx.texts import floats, ints, parse

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 24\n"
WEIGHTS = floats(3, 2)


def product():
    model = parse("(float[n, 3] x) => (float[n, 2] y) { y = MatMul (x, w) }")
    model.graph.initializer.append(numpy_helper.from_array(WEIGHTS, "w"))
    return model


def refusal(model, *inputs):
    data = model if isinstance(model, bytes) else model.SerializeToString()
    done, _ = attempt(data, inputs)
    assert done.returncode == 1, done.stderr
    return done.stderr


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    "name", ["f2", "f4", "f8", "c8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]
)
def test_every_data_field(name, raw):
    values = np.array([[-3, 0, 100]]).astype(name)
    code = helper.np_dtype_to_tensor_dtype(values.dtype)
    model = parse("() => (float[] w) { }")
    model.graph.output[0].type.tensor_type.elem_type = code
    data = values.tobytes() if raw else values
    model.graph.initializer.append(helper.make_tensor("w", code, values.shape, data, raw))
    np.testing.assert_array_equal(run_twite(model.SerializeToString(), [])[0], values, strict=True)


@pytest.mark.parametrize("indices", [ints(1, 4), ints([0, 1], [2, 0])])
def test_sparse_weights(indices):
    model = parse("() => (float[3, 2] w) { }")
    values = numpy_helper.from_array(np.float32([5, 7]), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(indices), [3, 2])
    model.graph.sparse_initializer.append(sparse)
    assert run_twite(model.SerializeToString(), [])[0].tolist() == [[0, 5], [0, 0], [7, 0]]


def test_an_input_with_an_initialiser_is_not_asked_for():
    model = product()
    model.graph.input.insert(0, helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, [3, 2]))
    (y,) = run_twite(model.SerializeToString(), [np.eye(3, dtype=np.float32)])
    np.testing.assert_array_equal(y, WEIGHTS)


@pytest.fixture
def run_external(tmp_path):
    """Runs a model in a folder of its own, with its weights one byte into `location`."""
    (tmp_path / "own/deep").mkdir(parents=True)
    for name in "outside", "own/deep/weights", "own-too":
        (tmp_path / name).write_bytes(b"\0" + WEIGHTS.tobytes())
    (tmp_path / "own/link").symlink_to("../outside")
    (tmp_path / "own/near").symlink_to("../own-too")
    (tmp_path / "own/inner").symlink_to("deep/weights")
    (tmp_path / "own/short").write_bytes(bytes(24))
    (tmp_path / "own/pointer").write_bytes(LFS_POINTER)
    np.save(tmp_path / "x.npy", np.eye(3, dtype=np.float32))

    def run(location):
        model = product()
        weights = model.graph.initializer[0]
        onnx.external_data_helper.set_external_data(weights, location, offset=1, length=24)
        weights.ClearField("raw_data")
        path = tmp_path / "own/model.onnx"
        path.write_bytes(model.SerializeToString())
        return twite("run", path, "-i", tmp_path / "x.npy", "--out-dir", tmp_path)

    return run


@pytest.mark.parametrize("location", ["deep/weights", "inner"])
def test_external_weights(run_external, tmp_path, location):
    assert run_external(location).returncode == 0
    np.testing.assert_array_equal(np.load(tmp_path / "out0.npy"), WEIGHTS)


@pytest.mark.parametrize(
    ("location", "cause"),
    [
        ("absent", "No such file"),
        ("../outside", "outside the model's folder"),
        ("{}/outside", "outside the model's folder"),
        ("link", "outside the model's folder"),
        ("near", "outside the model's folder"),
        ("short", "truncated"),
        ("pointer", "Git LFS"),
    ],
)
def test_bad_external_weights(run_external, tmp_path, location, cause):
    done = run_external(location.format(tmp_path))
    assert done.returncode == 1
    assert cause in done.stderr and f'"{location.format(tmp_path)}"' in done.stderr


def test_truncated_file():
    data = product().SerializeToString()
    for size in range(2, len(data) - 20, 7):
        assert "truncated" in refusal(data[:size], floats(1, 3))


def test_lfs_pointer():
    assert "git lfs pull" in refusal(LFS_POINTER)


def test_unknown_operators_are_all_listed_and_nothing_else():
    message = refusal(
        parse("""(bool c, float[2] x) => (float[2] y) {
            a = Frob (x)  b = Relu (a)
            y = If (c) <then_branch = t () => (float[2] p) { p = local.Nicate (b) },
                        else_branch = e () => (float[2] q) { q = Frob (x) }> }""")
    )
    assert "2 operators" in message
    assert "Frob of opset 17 (2 nodes" in message and "local.Nicate of opset 1" in message


@pytest.mark.parametrize("opset", [0, 99])
def test_unknown_opset(opset):
    message = refusal(parse("(float[2] x) => (float[2] y) { y = Add (x, x) }", opset))
    assert f"Add of opset {opset}" in message and "opsets 1 to" in message


def test_wrong_dimension():
    message = refusal(product(), floats(5, 4))
    assert '"x"' in message and "[1, 3]" in message and "[5, 4]" in message


def test_undefined_name():
    assert '"v"' in refusal(parse("(float[2] x) => (float[2] y) { y = Add (x, v) }"))


def functions(count, body):
    header = '<domain: "local", opset_import: ["" : 17, "local" : 1]>'
    text = "".join(f"{header} F{i} (a) => (b) {{ {body(i)} }}" for i in range(count))
    return parse("(float[2] x) => (float[2] y) { y = local.F0 (x) }", functions=text)


def test_a_function_that_calls_itself():
    assert "nested over the limit" in refusal(functions(1, lambda _: "b = local.F0 (a)"))


def open_from_memory(path, files):
    """Opens it with a callback that serves `files`, if given. The product and the names asked."""
    asked = []

    @binding.EXTERNAL_DATA
    def supply(_, name, address, size, error):
        asked.append(name)
        if name not in files:
            error[0].message = b"it is not among the assets"
            return 5
        address[0], size[0] = ctypes.cast(files[name], ctypes.c_void_p), len(files[name])
        return 0

    more = {} if files is None else {"external_data": supply}
    session = binding.Session(binding.load(library_path()), path.read_bytes(), **more)
    session.set_inputs([np.eye(3, dtype=np.float32)])
    session.run()
    (result,) = session.outputs()
    session.close()
    return result, asked


@pytest.mark.in_process
def test_external_weights_from_a_callback(run_external, tmp_path):
    run_external("deep/weights")
    files = {b"deep/weights": b"\0" + (2 * WEIGHTS).tobytes()}
    result, asked = open_from_memory(tmp_path / "own/model.onnx", files)
    np.testing.assert_array_equal(result, 2 * WEIGHTS)
    assert asked == [b"deep/weights"]


@pytest.mark.in_process
@pytest.mark.parametrize(
    ("location", "files", "cause"),
    [
        ("w", None, "from memory"),
        ("w", {}, "not among the assets"),
        ("w", {b"w": bytes(24)}, "truncated"),
        ("w", {b"w": LFS_POINTER}, "git lfs pull"),
        ("a/../../w", {b"a/../../w": bytes(25)}, "outside the model's folder"),
        ("/w", {b"/w": bytes(25)}, "outside the model's folder"),
    ],
)
def test_bad_external_weights_from_memory(run_external, tmp_path, location, files, cause):
    run_external(location)
    with pytest.raises(binding.TwiteError, match=f'"{location}": .*{cause}'):
        open_from_memory(tmp_path / "own/model.onnx", files)
