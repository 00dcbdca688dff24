"""What a model's metadata says of its inputs and scores, before and after `twite convert`."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
import soundfile
from ai_edge_litert import schema_py_generated as schema
from harness import Model, random, twite
from PIL import Image

from tests.metadata import SOUND, appended, flatbuffer

pytestmark = pytest.mark.usefixtures("in_scratch")
LABELS, CURVES = {0: "labels", 2: np.uint8(2)}, {0: "curves", 2: np.uint8(4)}


def calibrated(transform=0):
    options = {0: np.uint8(transform), 1: np.float32(0.125)}
    return {4: [{0: np.uint8(2), 1: options}], 6: [LABELS, CURVES]}


def save(m, inputs=({},), outputs=({},), **packed):
    entry = np.frombuffer(flatbuffer({3: [{2: list(inputs), 3: list(outputs)}]}), np.uint8)
    m.file.metadata = [schema.MetadataT("TFLITE_METADATA", len(m.file.buffers))]
    m.file.buffers.append(schema.BufferT(entry))
    Path("model").write_bytes(appended(bytes(m), packed))


def echo(kind, shape, **quantisation):
    m = Model()
    x, y = m.input(kind, shape, **quantisation), m.tensor(kind, shape, **quantisation)
    m.output(m.op("RESHAPE", [x, m.const(np.int32(shape))], y))
    return m


def answers(*flags):
    """From the model, from its conversion, and from the conversion of that."""
    for source, target in ("model", "once.onnx"), ("once.onnx", "twice.onnx"):
        assert twite("convert", source, target).returncode == 0
        onnx.checker.check_model(target)
    for name in "model", "once.onnx", "twice.onnx":
        done = twite("run", name, "--json", *flags)
        assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
        yield json.loads(done.stdout)


def scores(answer):
    return {row["label"]: row["score"] for row in answer["outputs"][0]["classes"]}


def test_normalisation_is_kept():
    pixels = random("uint8", [4, 5, 3])
    Image.fromarray(pixels).save("x.png")
    unit = {0: np.uint8(1), 1: {0: np.float32([100]), 1: np.float32([2, 4, 8])}}
    expected = (pixels - 100.0) / [2, 4, 8]
    save(echo("float32", [1, 4, 5, 3]), [{4: [unit]}])
    for answer in answers("-i", "x.png"):
        np.testing.assert_array_equal(answer["outputs"][0]["values"], expected.ravel())
    save(echo("int8", [1, 4, 5, 3], scale=0.75, zero=-10), [{4: [unit]}])
    for answer in list(answers("-i", "x.png"))[1:]:
        stored = np.float32(answer["outputs"][0]["values"])
        assert abs(stored - (expected.ravel() / 0.75 - 10)).max() < 0.501


def test_the_sample_rate_is_kept():
    soundfile.write("x.wav", np.sin(np.arange(4410) * 2 * np.pi * 440 / 44100) / 2, 44100)
    save(echo("float32", [800]), [{3: SOUND}])
    expected = np.sin(np.arange(100, 800) * 2 * np.pi * 440 / 16000) / 2
    for answer in answers("-i", "x.wav"):
        np.testing.assert_allclose(answer["outputs"][0]["values"][100:], expected, atol=1e-3)


@pytest.mark.parametrize("name", ["é", "long" * 70000], ids=["short", "long"])
def test_labels_are_kept_with_their_real_scores(name):
    np.save("x.npy", np.uint8([[9, 5]]))
    save(echo("uint8", [1, 2], scale=0.5, zero=1), outputs=[{6: [LABELS]}], labels=f"a\n{name}\n")
    for answer in answers("-i", "x.npy"):
        assert scores(answer) == {"a": 4, name: 2}


@pytest.mark.parametrize("transform", range(3))
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_calibration(transform, end):
    x = np.float32([0.875, 0.25, 0.5, 0.375, 0.625])
    np.save("x.npy", x[None])
    curves = end.join(["0.5,2,-1", "1, 0.5, 3, 0.125", "", "1,1,0,0.5", ""])
    save(
        echo("float32", [1, 5]),
        outputs=[calibrated(transform)],
        labels="a\nb\nc\nd\ne",
        curves=curves,
    )
    g = [x, np.log(x), np.log(x / (1 - x))][transform]
    expected = {"b": 1 / (1 + np.exp(-(0.5 * g[1] + 3))), "a": 0.5 / (1 + np.exp(1 - 2 * g[0]))}
    for answer in answers("-i", "x.npy"):
        assert scores(answer) == pytest.approx(expected | dict.fromkeys("cde", 0.125))
        assert next(iter(scores(answer))) == "b"


@pytest.mark.parametrize(
    ("curves", "words"), [("1,1,0\n" * 3, "3 curves for 2 classes"), ("1,1,0\n1;1;0", "at line 2")]
)
def test_curves_that_do_not_fit(curves, words):
    np.save("x.npy", np.float32([[1, 2]]))
    save(echo("float32", [1, 2]), outputs=[calibrated()], labels="a\nb", curves=curves)
    done = twite("run", "model", "-i", "x.npy", "--json")
    assert words in done.stderr
    assert scores(json.loads(done.stdout)) == {"a": 1, "b": 2}


def test_detections_are_calibrated_by_class():
    m = Model()
    m.input("float32", [1])
    parts = np.ones([1, 3, 4]), [[0, 1, 2]], [[0.875, 0.75, 0.25]], [3]
    m.output(*(m.op("ABS", [m.const(np.float32(part))]) for part in parts))
    save(m, outputs=[{}, {}, calibrated(), {}], labels="", curves="0.25,1,0\n1,0,0\n1,4,0\n")
    np.save("x.npy", np.float32([0]))
    found = json.loads(twite("run", "model", "-i", "x.npy", "--json").stdout)["detections"]
    assert [row["index"] for row in found] == [2, 1]
    assert [row["score"] for row in found] == pytest.approx([1 / (1 + np.exp(-1)), 0.5])
