"""Scripts as LiteRT's guides write them, each run with its import and with ours."""

import numpy as np
import pytest
import twite.litert
from ai_edge_litert import interpreter as litert
from harness import ROOT, Model, random
from numpy.testing import assert_array_equal, assert_equal

from tests.python import models

pytestmark = pytest.mark.in_process
DEMO = str(ROOT / "demo/fashion.tflite")
X = np.arange(8, dtype=np.float32).reshape(2, 4) + 1


@pytest.fixture(params=[litert, twite.litert], ids=["litert", "twite"])
def lite(request):
    return request.param


def allocated(lite, content):
    interpreter = lite.Interpreter(model_content=content, num_threads=2)
    interpreter.allocate_tensors()
    return interpreter


def test_load_and_run(lite):
    interpreter = allocated(lite, models.difference_and_sum())
    a, b = random("float32", [2, 3]), random("float32", [2, 3])
    for detail, value in zip(interpreter.get_input_details(), [a, b], strict=True):
        interpreter.set_tensor(detail["index"], value)
    interpreter.invoke()
    results = {
        d["name"]: interpreter.get_tensor(d["index"]) for d in interpreter.get_output_details()
    }
    assert_equal(results, {"difference": a - b, "sum": a + b})


def test_quantise_by_the_details(lite):
    m = Model()
    x, y = m.input("int8", [4], scale=0.5, zero=-3), m.tensor("int8", [4], scale=0.25, zero=7)
    interpreter = allocated(lite, bytes(m.output(m.op("ADD", [x, x], y))))
    (given,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    scale, zero_point = given["quantization"]
    interpreter.set_tensor(given["index"], (X[0] / scale + zero_point).astype(given["dtype"]))
    interpreter.invoke()
    scale, zero_point = result["quantization"]
    assert_array_equal((interpreter.get_tensor(result["index"]) - zero_point) * scale, 2 * X[0])


def test_views(lite):
    interpreter = allocated(lite, models.two_signatures())
    left, right = (interpreter.tensor(d["index"]) for d in interpreter.get_input_details())
    output = interpreter.tensor(interpreter.get_output_details()[0]["index"])
    right().fill(1)
    for i in range(3):
        left()[0] = i
        interpreter.invoke()
        assert_array_equal(output(), [[i - 1] * 4])


def test_resize(lite):
    interpreter = allocated(lite, models.two_signatures())
    for detail in interpreter.get_input_details():
        interpreter.resize_tensor_input(detail["index"], [2, 4], strict=True)
    with pytest.raises(RuntimeError):
        interpreter.invoke()
    interpreter.allocate_tensors()
    (output,) = interpreter.get_output_details()
    assert_equal([output["shape"], output["shape_signature"]], [[2, 4], [-1, 4]])
    interpreter.set_tensor(0, 3 * X)
    interpreter.set_tensor(1, X)
    interpreter.invoke()
    assert_array_equal(interpreter.get_tensor(output["index"]), 2 * X)
    with pytest.raises(RuntimeError):
        interpreter.resize_tensor_input(0, [2, 5], strict=True)


def test_resize_to_another_rank(lite):
    interpreter = allocated(lite, models.difference_and_sum())
    arrays = random("float32", [4, 2, 3]), random("float32", [3])
    for detail, x in zip(interpreter.get_input_details(), arrays, strict=True):
        interpreter.resize_tensor_input(detail["index"], x.shape)
    interpreter.allocate_tensors()
    for detail, x in zip(interpreter.get_input_details(), arrays, strict=True):
        interpreter.set_tensor(detail["index"], x)
    interpreter.invoke()
    first = interpreter.get_output_details()[0]["index"]
    assert_array_equal(interpreter.get_tensor(first), np.subtract(*arrays))


def test_signature_runners(lite):
    interpreter = lite.Interpreter(model_content=models.two_signatures())
    names = {"inputs": ["left", "right"], "outputs": ["result"]}
    assert interpreter.get_signature_list() == {"div": names, "sub": names}
    divide, subtract = map(interpreter.get_signature_runner, ["div", "sub"])
    assert_equal(divide(right=X, left=3 * X), {"result": np.full([2, 4], 3)})
    assert_equal(subtract(left=3 * X[:1], right=X[:1]), {"result": 2 * X[:1]})
    assert_equal(divide.get_input_details()["right"]["shape"], [2, 4])
    assert divide.get_output_details()["result"]["dtype"] is np.float32
    for key in None, "mul":
        with pytest.raises(ValueError, match="signature_key"):
            interpreter.get_signature_runner(key)
    with pytest.raises(ValueError, match="ignature"):
        divide(left=X, wrong=X)


def test_reset_all_variables(lite):
    m, one = Model(), np.ones([1, 1], np.float32)
    operands = [m.input("float32", [1, 1]), m.const(one), m.const(one), m.const(0 * one[0])]
    state = m.tensor("float32", [1, 1], variable=True)
    m.output(m.op("RNN", [*operands, state], fused_activation_function="RELU"))
    interpreter, totals = allocated(lite, bytes(m)), []
    for step in range(4):
        if step == 2:
            interpreter.reset_all_variables()
        interpreter.set_tensor(0, one)
        interpreter.invoke()
        totals.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).item())
    assert totals == [1, 2, 1, 2]


def test_mistakes(lite, tmp_path):
    for arguments in (
        {},
        {"model_path": str(tmp_path / "absent")},
        {"model_content": b"not a model at all"},
        {"model_path": DEMO, "num_threads": 0},
    ):
        with pytest.raises(ValueError):
            lite.Interpreter(**arguments)
    interpreter = lite.Interpreter(model_content=models.two_signatures())
    with pytest.raises(ValueError, match="allocate_tensors"):
        interpreter.set_tensor(0, X[:1])
    interpreter.allocate_tensors()
    for index, value, text in (0, X, "Dimension mismatch"), (0, np.ones([1, 4]), "(?i)float64"):
        with pytest.raises(ValueError, match=text):
            interpreter.set_tensor(index, value)
    with pytest.raises(ValueError, match="index"):
        interpreter.get_tensor(99)


def test_every_tensor_equals_litert_s():
    theirs, ours = (
        lite.Interpreter(
            DEMO,
            experimental_op_resolver_type=lite.OpResolverType.BUILTIN_REF,
            experimental_preserve_all_tensors=True,
        )
        for lite in (litert, twite.litert)
    )
    count = len(ours.get_tensor_details())
    assert repr(ours.get_tensor_details()) == repr(theirs.get_tensor_details()[:count])
    assert ours.get_signature_list() == theirs.get_signature_list()
    (given,) = theirs.get_input_details()
    picture = random(given["dtype"].__name__, given["shape"])
    for interpreter in theirs, ours:
        interpreter.allocate_tensors()
        interpreter.set_tensor(given["index"], picture)
        interpreter.invoke()
    for index in range(count):
        assert_array_equal(ours.get_tensor(index), theirs.get_tensor(index), strict=True)


def test_a_held_view_is_harmless():
    interpreter = allocated(twite.litert, models.two_signatures())
    interpreter.set_tensor(0, X[:1])
    interpreter.invoke()
    held = interpreter.tensor(2)()
    interpreter.get_signature_runner("sub")(left=X, right=X)
    del interpreter
    assert_array_equal(held, X[:1])


def test_what_cannot_be_honoured_is_told():
    with pytest.warns(UserWarning, match="delegate_clustering"):
        interpreter = twite.litert.Interpreter(DEMO, experimental_disable_delegate_clustering=True)
    with pytest.raises(ValueError, match="preserve_all_tensors"):
        interpreter.get_tensor(interpreter.get_output_details()[0]["index"] - 1)
    with pytest.raises(ValueError, match=r"libedgetpu\.so\.1.*its own plug-ins"):
        twite.litert.load_delegate("libedgetpu.so.1")
    with pytest.raises(TypeError, match="num_thread"):
        twite.litert.Interpreter(DEMO, num_thread=1)
