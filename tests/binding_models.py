"""Writes the small models that the Java and JavaScript tests run.

Usage: binding_models.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

DEMO = Path(__file__).resolve().parents[1] / "demo"
FLOAT, INT64, STRING = TensorProto.FLOAT, TensorProto.INT64, TensorProto.STRING
MARKUP = "<img src=x onerror=\"document.title='ran'\"><b>名</b>"
node, value = helper.make_node, helper.make_tensor_value_info


def model(nodes, inputs, outputs, **constants):
    stored = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "test", inputs, outputs, stored)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def scaled(x="x", y="y", shape=("rows", 3)):
    """Multiplies the three columns by 1, 2 and 3."""
    ends = [value(x, FLOAT, shape)], [value(y, FLOAT, shape)]
    return model([node("Mul", [x, "w"], [y])], *ends, w=np.float32([1, 2, 3]))


def scaled_with_external_data():
    made = scaled()
    weights = made.graph.initializer[0]
    weights.ClearField("raw_data")
    weights.data_location = TensorProto.EXTERNAL
    weights.external_data.add(key="location", value="weights.bin")
    return made


def echo(kind, shape=("count",), name="y"):
    ends = [value("x", kind, shape)], [value(name, kind, shape)]
    return model([node("Identity", ["x"], [name])], *ends)


def normalised():
    made = echo(FLOAT, (1, 1, 1, 3))
    helper.set_model_props(made, {"twite.input.0.mean": "10", "twite.input.0.std": "0.5,2,4"})
    return made


def counter():
    """Counts to its input, which takes long."""
    state = [value("turn", INT64, []), value("on", TensorProto.BOOL, []), value("a", FLOAT, [])]
    body = helper.make_graph(
        [node("Identity", ["on"], ["still"]), node("Add", ["a", "one"], ["b"])],
        "body",
        state,
        [value("still", TensorProto.BOOL, []), value("b", FLOAT, [])],
    )
    loop = node("Loop", ["turns", "", "one"], ["y"], body=body)
    return model([loop], [value("turns", INT64, [])], [value("y", FLOAT, [])], one=np.float32(1))


def models():
    noise = node("RandomUniform", [], ["y"], shape=[4], seed=1.0)
    unknown = node(MARKUP, ["x"], ["y"])
    return {
        "scaled": scaled(),
        "fixed": scaled(shape=(1, 3)),
        "markup": scaled(x=MARKUP + "in", y=MARKUP, shape=(2, 3)),
        "external": scaled_with_external_data(),
        "strings": echo(STRING),
        "integers": echo(INT64),
        "picture": echo(FLOAT, (1, 3, 1, 2), "__proto__"),
        "normalised": normalised(),
        "counter": counter(),
        "noise": model([noise], [], [value("y", FLOAT, [4])]),
        "unknown": model([unknown], [value("x", FLOAT, [1])], [value("y", FLOAT, [1])]),
    }


def write(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, made in models().items():
        (folder / f"{name}.onnx").write_bytes(made.SerializeToString())
    not_text = scaled(y="NAME").SerializeToString().replace(b"NAME", b"\xff\xf0\x9f!")
    (folder / "not-text.onnx").write_bytes(not_text)
    (folder / "weights.bin").write_bytes(np.float32([1, 2, 3]).tobytes())
    (folder / "fashion.tflite").write_bytes((DEMO / "fashion.tflite").read_bytes())
    (folder / "boot.bin").write_bytes(Image.open(DEMO / "picture.png").convert("L").tobytes())


if __name__ == "__main__":
    write(Path(sys.argv[1]))
