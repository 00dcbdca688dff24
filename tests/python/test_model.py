"""twite.load and its models: calls, errors, state and pickling."""

import copy
import gc
import pickle
import shutil
import sys

import ml_dtypes
import numpy as np
import onnx
import pytest
import twite
from harness import ROOT, Input, random, run_litert, single
from harness import interpreter as peer
from numpy.testing import assert_array_equal

from bench.onnx_graph import OnnxGraph
from tests.peers import test_package as packages
from tests.python import models

pytestmark = pytest.mark.in_process
A, B = np.arange(6, dtype=np.float32).reshape(2, 3), np.full([2, 3], 2, np.float32)
TYPES = "float32 float16 float64 complex64 int8 uint8 int16 uint16 int32 uint32 int64 uint64 bool"


def identity(dtype, shape):
    g = OnnxGraph(21)
    return twite.load(g.finish(g.Identity(g.input(shape, dtype))).SerializeToString())


def test_a_path_and_bytes_give_what_litert_gives():
    path, picture = ROOT / "demo/fashion.tflite", random("uint8", [1, 28, 28, 1])
    picture = picture.astype(twite.load(path).inputs[0].dtype)
    (wanted,) = run_litert(peer(path.read_bytes()), [picture])
    for source in path, str(path), path.read_bytes(), bytearray(path.read_bytes()):
        np.testing.assert_allclose(twite.load(source)(picture), wanted, atol=1e-6, strict=True)


def test_inputs_go_by_position_or_name():
    model = twite.load(models.difference_and_sum())
    for results in model(A, B), model(b=B, a=A), model(A, b=B), model({"b": B, "a": A}):
        assert_array_equal(results, (A - B, A + B))
    named = model.run(A, B)
    assert list(named) == ["difference", "sum"]
    assert_array_equal(named["sum"], A + B)
    assert_array_equal(model(A.tolist(), [[2] * 3] * 2)[0], A - B, strict=True)


def test_descriptions():
    model = twite.load(models.product().SerializeToString())
    assert (model.format, model.has_state, model.device) == ("onnx", False, None)
    assert model.inputs == (twite.TensorInfo("in0", "float32", np.dtype("f4"), (None, 3), None),)
    x = Input(random("int8", [2]), scale=0.5, zero=-3)
    (info,) = twite.load(bytes(single("RELU", [x]))).inputs
    assert info.quantization == twite.Quantization((0.5,), (-3,), 0)


@pytest.mark.parametrize("dtype", TYPES.split())
def test_any_layout_of_any_type(dtype):
    model, x = identity(dtype, ["rows", "columns"]), (np.arange(24).reshape(4, 6) % 5).astype(dtype)
    unaligned = np.frombuffer(b"." + x.tobytes(), dtype, offset=1).reshape(4, 6)
    swapped = x.astype(x.dtype.newbyteorder())
    for view in x, x.T, x[::-1, ::2], np.broadcast_to(x[0], (3, 6)), x[:0], unaligned, swapped:
        assert_array_equal(model(view), view.astype(dtype), strict=True)
    assert_array_equal(identity(dtype, [])(x[0, 1]), x[0, 1, ...], strict=True)


def test_types_that_numpy_lacks():
    values = np.array([-8, 7, -1], np.int8)
    for given in values, values.astype(ml_dtypes.int4):
        assert_array_equal(identity("int4", [3])(given), values, strict=True)
    with pytest.raises(twite.InvalidError, match="4-bit"):
        identity("int4", [3])(values - 1)
    narrow = values.astype(ml_dtypes.bfloat16)
    assert_array_equal(identity("bfloat16", [3])(narrow).view(narrow.dtype), narrow)
    assert identity("bool", [2])(np.uint8([0, 2]).view(bool)).tobytes() == b"\0\1"


def test_a_large_mask_may_hold_any_bytes():
    mask = np.arange(1 << 18).astype(np.uint8).view(bool)
    g = OnnxGraph(21)
    x = g.input(mask.shape, "bool")
    model = twite.load(g.finish(g.Cast(g.And(x, g.Not(g.Not(x))), to=1)).SerializeToString())
    assert_array_equal(model(mask), mask.view(np.uint8) != 0)


def test_many_inputs():
    g = OnnxGraph()
    model = twite.load(g.finish(g.Sum(*(g.input([1]) for _ in range(70)))).SerializeToString())
    assert model(*np.arange(70, dtype=np.float32)[:, None]) == 69 * 70 / 2


def test_results_own_their_memory_and_arguments_are_let_go():
    content = bytearray(models.product().SerializeToString())
    model = twite.load(content)
    content[:] = bytes(len(content))
    references = sys.getrefcount(A)
    first, view = model(A), model(in0=A)[1:]
    model(np.ones([500, 3], np.float32))
    with pytest.raises(TypeError):
        model(A, A)
    del model
    gc.collect()
    assert first.flags.owndata and first.flags.writeable
    assert_array_equal(first, A @ models.WEIGHTS)
    assert_array_equal(view, first[1:])
    assert sys.getrefcount(A) == references


@pytest.mark.parametrize(
    ("positional", "named", "kind", "text"),
    [
        ([A], {}, TypeError, 'input "b" is missing'),
        ([A, B, A], {}, TypeError, "too many"),
        ([A], {"c": B}, TypeError, 'no input is named "c"; the model takes "a"'),
        ([A], {"a": B}, TypeError, "given twice"),
        ([A, B.astype(float)], {}, TypeError, r'"b" \(float32 \[2, 3\]\) was given float64'),
        ([A, None], {}, TypeError, "NoneType"),
        ([A, "text"], {}, TypeError, "was given str"),
        ([A, B.T], {}, ValueError, r'"b" .* shape \[3, 2\]'),
        ([A, B[0]], {}, ValueError, '"b" .* rank 2'),
        ([A, B.reshape([1] * 8 + [6])], {}, ValueError, "over the limit"),
    ],
)
def test_a_wrong_call_is_named_and_harms_nothing(positional, named, kind, text):
    model = twite.load(models.difference_and_sum())
    with pytest.raises(kind, match=text):
        model(*positional, **named)
    assert_array_equal(model(A, B)[1], A + B)


def test_python_numbers_are_not_cut_to_fit():
    model = identity("uint8", [1])
    assert model([255]) == 255
    with pytest.raises(twite.InvalidError, match="range"):
        model([256])
    with pytest.raises(TypeError, match="float64"):
        model([0.5])


def test_fixed_dimensions_change_only_on_request():
    model = twite.load(models.difference_and_sum(), resizable=True)
    assert_array_equal(model(A.T, B.T)[0], (A - B).T)
    with pytest.raises(twite.InvalidError, match=r'Input "a" is \[3, 2\]'):
        model(A.T, B)


def test_what_cannot_be_opened(tmp_path):
    with pytest.raises(FileNotFoundError):
        twite.load(tmp_path / "absent")
    (tmp_path / "empty").touch()
    with pytest.raises(twite.InvalidError, match="empty: the file is empty"):
        twite.load(tmp_path / "empty")
    with pytest.raises(twite.InvalidError, match="web page"):
        twite.load(b"<html></html>")
    g = OnnxGraph()
    with pytest.raises(twite.UnsupportedError, match=r"Odd\\x1b"):
        twite.load(g.finish(getattr(g, "Odd\x1b")(g.input([1]))).SerializeToString())
    with pytest.raises(TypeError, match="path or bytes"):
        twite.load(3)
    with pytest.raises(ValueError, match="threads"):
        twite.load(models.countdown(), threads=0)
    with pytest.raises(ValueError, match="precision"):
        twite.load(models.countdown(), precision="half")


def test_float16_is_a_choice_on_any_cpu():
    """Float16 holds these sums. tests/core/test_float16.c has the rounding, under qemu too."""
    g, weights = OnnxGraph(), np.arange(48, dtype=np.float32).reshape(3, 16)
    file = g.finish(g.MatMul(g.input([2, 3]), weights)).SerializeToString()
    model = pickle.loads(pickle.dumps(twite.load(file, precision="f16")))
    assert_array_equal(model(A), A @ weights)


def test_signatures():
    model, x, y = twite.load(models.two_signatures()), np.full([3, 4], 6, "f"), np.ones([3, 4], "f")
    divide = model.signature("div")
    assert model.signatures == ("sub", "div")
    for _ in range(2):
        assert_array_equal(model(right=y, left=x), x - y)
        assert_array_equal(divide(t0=x, right=2 * y), x / 2)
    assert_array_equal(pickle.loads(pickle.dumps(divide))(x, y), x)
    with pytest.raises(twite.InvalidError, match='has "sub", "div"'):
        model.signature("mul")


def test_state():
    model, one = twite.load(bytes(models.accumulator())), np.ones(3, np.float32)
    assert model.has_state
    assert_array_equal(model(one)[1], [2, 3, 4])
    saved, twin, fresh = model.state, pickle.loads(pickle.dumps(model)), model.clone()
    assert_array_equal(model(one)[1], [3, 4, 5])
    assert_array_equal(twin(one)[1], [3, 4, 5])
    assert_array_equal(fresh(one)[1], [2, 3, 4])
    with pytest.raises(TypeError, match="float32"):
        model.state = [np.ones(3)]
    assert_array_equal(copy.copy(model)(one)[1], [4, 5, 6])
    model.state = saved
    assert_array_equal(model(one)[1], [3, 4, 5])
    model.reset()
    assert_array_equal(model(one)[1], [2, 3, 4])


def travelled(model, folder):
    """The model after two journeys, with its files gone."""
    content = pickle.dumps(model)
    shutil.rmtree(folder)
    return pickle.loads(pickle.dumps(pickle.loads(content)))


def test_a_model_pickles_when_its_file_is_gone(tmp_path):
    onnx.save(models.product(), tmp_path / "m.onnx")
    model = twite.load(tmp_path / "m.onnx")
    (tmp_path / "m.onnx").unlink()
    assert_array_equal(travelled(model, tmp_path)(A), A @ models.WEIGHTS)


def with_external_data(folder):
    (folder / "data").mkdir()
    saving = {"save_as_external_data": True, "location": "data/weights", "size_threshold": 0}
    onnx.save(models.product(), folder / "m.onnx", **saving)
    return twite.load(folder / "m.onnx")


def test_external_data_travels(tmp_path):
    assert_array_equal(travelled(with_external_data(tmp_path), tmp_path)(A), A @ models.WEIGHTS)


def test_the_memory_limit():
    model = twite.load(models.product().SerializeToString(), threads=1, memory_limit=1 << 20)
    with pytest.raises(twite.Error, match=r"at least 16\d{5} bytes.* limit is 1048576"):
        model(np.ones([100_000, 3], np.float32))
    assert_array_equal(model(A), A @ models.WEIGHTS)
    with pytest.raises(twite.Error, match="limit is 1048576"):
        pickle.loads(pickle.dumps(model))(np.ones([100_000, 3], np.float32))


@pytest.mark.parametrize("store", [packages.folder, packages.zipped])
def test_packages_run_and_travel(store, tmp_path):
    path = store(tmp_path, packages.files(packages.THREE))
    opened = [twite.load(path), *([twite.load(path.read_bytes())] if path.is_file() else [])]
    for model in *opened, travelled(opened[0], tmp_path):
        assert model.format == "nnpackage"
        assert_array_equal(list(model.run(A, B).values()), [(A + B) ** 2, -(A + B)])


def test_an_inner_tensor_is_kept_on_request():
    g = OnnxGraph()
    inner = g.MatMul(g.input([2, 3]), -models.WEIGHTS)
    model = twite.load(g.finish(g.Relu(inner)).SerializeToString(), keep=[inner])
    assert_array_equal(model.run(A)[inner], A @ -models.WEIGHTS)
