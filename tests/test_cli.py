"""The twite command, and the demo."""

import io
import json
import subprocess

import numpy as np
import pytest
from harness import BUILD, ROOT, Model, assert_same, check, random, refused, single, twite
from PIL import Image

DEMO, PICTURE = ROOT / "demo/fashion.tflite", ROOT / "demo/picture.png"


pytestmark = pytest.mark.usefixtures("in_scratch")


def save(name, content):
    with open(name, "wb") as file:
        file.write(bytes(content))
    return name


def npy(array, version=None):
    data = io.BytesIO()
    np.lib.format.write_array(data, array, version)
    return data.getvalue()


def difference(first="a"):
    m = Model()
    a = m.input("float32", [1, 3], name=first, signature=[-1, 3])
    return m.output(m.op("SUB", [a, m.input("float32", [3], name="b=c")]))


def fails(code, words, *arguments):
    done = twite(*arguments)
    assert (done.returncode, done.stdout) == (code, "")
    assert words in done.stderr


def test_demo():
    picture = np.asarray(Image.open(PICTURE))[None, :, :, None]
    (scores,) = check(DEMO.read_bytes(), [picture], steps=1)  # It ends in FULLY_CONNECTED.
    assert scores.argmax() == 9  # The data set's label for it.
    said = subprocess.check_output([BUILD / "examples/classify", DEMO, PICTURE], text=True)
    assert said.startswith("ankle boot")


@pytest.mark.parametrize("kind", [">f4", "<f2", ">c8", ">i2", "<u8", "?"])
@pytest.mark.parametrize(("version", "order"), [((1, 0), "F"), ((2, 0), "C"), ((3, 0), "F")])
def test_npy_forms(kind, version, order):
    values = random(np.dtype(kind).name, [2, 3, 4])
    model = save("model", single("RESHAPE", [values, [-1]]))
    given = save("x.npy", npy(values.astype(kind, order), version))
    assert twite("run", model, "-i", given, "--out-dir", "new/folder").returncode == 0
    assert_same(np.load("new/folder/out0.npy"), values.ravel(), relative=0)


def test_names_resizing_and_summary():
    save("x=1.npy", npy(np.float32([[1, 9, 3], [4, 5, -6]])))
    save("y.npy", npy(np.float32([1, 1, 1])))
    done = twite("run", save("model", difference()), "-i", "b=c=y.npy", "-i", "x=1.npy")
    assert done.stdout == "t2: float32[2,3]\n  0 8 2 3 4 -7\n  least -7 at 5, greatest 8 at 1\n"


GOOD = npy(np.zeros([1, 3], np.float32))
BAD_ARRAYS = {
    "is empty": b"",
    "not an .npy": b"1, 2, 3\n",
    ".npz": b"PK\3\4",
    "truncated in its header": GOOD[:30],
    "takes 12 bytes, and it has 11": GOOD[:-1],
    "damaged header": GOOD.replace(b"(1, 3)", b"(1,-3)"),
    "too large": GOOD.replace(b"3), }" + b" " * 20, b"9" * 21 + b"), }"),
    "'|S1'": npy(np.array([b"a"])),
    "rank over the limit": npy(np.zeros([1] * 9, np.float32)),
    "is float32[?,3], but x.npy holds float64[1,3]": npy(np.zeros([1, 3])),
    "is float32[?,3] in the model, and was given as float32[4]": npy(np.zeros(4, np.float32)),
    "is float32[?,3] in the model, and was given as float32[1,4]": npy(np.zeros([1, 4], "f4")),
}


@pytest.mark.parametrize("words", BAD_ARRAYS)
def test_bad_array(words):
    inputs = ["-i", save("x.npy", BAD_ARRAYS[words]), "-i", save("y.npy", npy(np.zeros(3, "f4")))]
    fails(1, words, "run", save("model", difference()), *inputs)


@pytest.mark.parametrize(
    ("code", "words", "arguments"),
    [
        (1, '"b=c", float32[3], is missing', "run model -i x.npy"),
        (1, "takes 2 inputs, and was given 3", "run model -i x.npy -i x.npy -i x.npy"),
        (1, "given twice", "run model -i a=x.npy -i a=x.npy"),
        (1, "nobody", "run model -i nobody=x.npy"),
        (1, "No such file", "bench model -i absent.npy"),
        (1, "No such file", "inspect absent"),
        (1, "nowhere", "run model --signature nowhere"),
        (1, 'no delegate "gpu"', "run model --delegate gpu"),
        (2, "Usage", ""),
        (2, "no command", "walk model"),
        (2, "no model", "run"),
        (2, "after -i", "run model x.npy"),
        (2, "--threads", "run model --threads 0"),
        (2, "--precision", "run model --precision f8"),
        (2, "--profile", "run model --profile"),
    ],
)
def test_bad_arguments(code, words, arguments):
    save("model", difference())
    save("x.npy", GOOD)
    fails(code, words, *arguments.split())


def test_files_that_are_not_models():
    refused(b"", [], "empty")
    refused(PICTURE.read_bytes(), [], "TFLite")
    for length in (9, 100, 5000, 28000):
        refused(DEMO.read_bytes()[:length], [np.zeros([1, 28, 28, 1], np.uint8)], "truncated")


def test_help_and_version():
    assert "inspect" in twite("--help").stdout
    assert "--profile" in twite("bench", "--help").stdout
    assert twite("--version").stdout.startswith("twite 0.")


def test_inspect_with_a_hostile_name():
    model = save("model", difference(b'\x1b[2J"\xff\xc3\xa9'))
    assert '"\\x1b[2J"\\xffé": float32[?,3]' in twite("inspect", model).stdout
    facts = json.loads(twite("inspect", model, "--json").stdout)
    first = {"name": '\x1b[2J"\ufffdé', "type": "float32", "shape": [1, 3], "free_axes": [0]}
    assert (facts["format"], facts["inputs"][0], facts["variables"]) == ("tflite", first, 0)
    assert facts["operators"] == [{"name": "SUB", "nodes": 1}]


def test_bench():
    facts = json.loads(twite("bench", DEMO, "--json", "--profile", "--threads", 1).stdout)
    assert 0 < facts["min_ms"] <= facts["median_ms"]
    assert facts["first_result_ms"] > facts["min_ms"]
    assert facts["peak_rss_bytes"] > facts["arena_bytes"] >= 28 * 28
    assert sum(step["share"] for step in facts["steps"]) == pytest.approx(1)
    layers = [14 * 14 * 16 * 9, 7 * 7 * 32 * 9 * 16, 5 * 5 * 32 * 9 * 32, 800 * 10]
    assert sum(step["multiplies"] for step in facts["steps"]) == sum(layers)
    # The first step reads the picture, 16 filters and their biases, and writes 14 × 14 × 16 bytes.
    first = next(step for step in facts["steps"] if step["multiplies"])
    assert first["bytes"] == 28 * 28 + 16 * 9 + 16 * 4 + 14 * 14 * 16


def test_bench_says_when_a_free_dimension_was_too_small():
    m = Model()
    x = m.input("float32", [1, 1], signature=[1, -1])
    m.output(m.op("RESHAPE", [x, m.const(np.int32([2, -1]))]))
    done = twite("bench", save("model", m))
    assert done.returncode == 1 and "float32[1,?], ran as float32[1,1]" in done.stderr, done.stderr


def test_spin_may_be_zero_but_not_less():
    assert twite("bench", DEMO, "--threads", 2, "--spin", 0).returncode == 0
    assert "--spin must be at least 0" in twite("bench", DEMO, "--spin=-1").stderr
