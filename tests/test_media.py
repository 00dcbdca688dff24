"""Pictures, sounds and raw bytes into the command, against Pillow and arithmetic; answers out."""

import csv
import io
import json
import zipfile
from pathlib import Path

import flatbuffers
import numpy as np
import onnx
import pytest
import soundfile
from ai_edge_litert import schema_py_generated as schema
from harness import ROOT, Model, random, twite
from harness.ms import write
from PIL import Image


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def echo(kind, shape, metadata=None, name="y", signature=None, **quantisation):
    """Saves a model that gives its input back."""
    m = Model()
    x = m.input(kind, shape, **quantisation, **({"signature": signature} if signature else {}))
    y = m.tensor(kind, shape, name=name, **quantisation)
    m.output(m.op("RESHAPE", [x, m.const(np.int32(signature or shape))], y))
    if metadata:
        builder = flatbuffers.Builder()
        builder.Finish(write(builder, {3: [metadata]}), b"M001")
        m.file.metadata = [schema.MetadataT("TFLITE_METADATA", len(m.file.buffers))]
        m.file.buffers.append(schema.BufferT(np.frombuffer(builder.Output(), np.uint8)))
    Path("model").write_bytes(bytes(m))


def run(*flags, code=0):
    done = twite("run", "model", *flags)
    assert done.returncode == code, done.stderr
    return done


def given(file, *flags):
    run("-i", file, "--out-dir", ".", *flags)
    return np.load("out0.npy")


def photo(height, width):
    pixels = random("uint8", [height, width, 3])
    Image.fromarray(pixels).save("x.png")
    return pixels


@pytest.mark.parametrize("size", [(300, 451), (5, 7), (1, 1), (24, 32), (3, 2000), (100, 9)])
def test_resizing_is_pillows(size):
    echo("uint8", [1, 24, 32, 3])
    expected = Image.fromarray(photo(*size)).resize((32, 24), Image.BILINEAR)
    np.testing.assert_allclose(given("x.png")[0].astype(int), np.asarray(expected), atol=1)


def test_layout_and_normalisation():
    x = photo(4, 5).astype(np.float32)
    echo("float32", [1, 3, 4, 5])
    expected = (x[..., ::-1] - [1, 2, 3]) / [4, 5, 6]
    got = given("x.png", "--mean", "1,2,3", "--std", "4, 5, 6", "--bgr")
    np.testing.assert_allclose(got[0], expected.transpose(2, 0, 1), 1e-6)
    assert "byte / 255, assumed" in run("-i", "x.png").stderr
    np.testing.assert_array_equal(given("x.png")[0], (x / 255).transpose(2, 0, 1))
    echo("int8", [1, 4, 5, 3], scale=0.25, zero=-20)
    np.testing.assert_array_equal(given("x.png")[0], x - 128)
    np.testing.assert_array_equal(given("x.png", "--std", "4")[0], np.minimum(x - 20, 127))
    assert twite("compare", "model", "-i", "x.png").stderr.count("note:") == 1
    for wrong in ("0", "1,2", "1,2,3,4", "one", "nan", "1,"):
        assert "--std takes" in run("-i", "x.png", "--std", wrong, code=2).stderr


def test_free_sides_follow_each_picture():
    text = """<ir_version: 10, opset_import: ["" : 18]>
        g (float16[n,3,h,w] x) => (float16[n,3,h,w] y) { y = Identity (x) }"""
    onnx.save(onnx.parser.parse_model(text), "model")
    photo(3, 1)
    Path("x.png").rename("first.png")
    x = photo(4, 6)
    lines = run("--std", "1", "--each", "first.png", "x.png").stdout.splitlines()
    first, second = (json.loads(line)["outputs"][0] for line in lines)
    assert first["shape"] == [1, 3, 3, 1]
    assert second["values"] == x.transpose(2, 0, 1).ravel().tolist()


def test_metadata():
    x = photo(4, 5)
    unit = {0: np.uint8(1), 1: {0: np.float32([100]), 1: np.float32([2, 4, 8])}}
    echo("float32", [1, 4, 5, 3], {2: [{4: [unit]}]})
    np.testing.assert_array_equal(given("x.png")[0], (x - 100.0) / [2, 4, 8])
    np.testing.assert_array_equal(given("x.png", "--mean", "1")[0], x - 1.0)
    echo("float32", [1, 2], {3: [{6: [{0: "names.txt", 2: np.uint8(2)}]}]})
    np.save("x.npy", np.float32([[1, 2]]))
    assert "does not hold" in run("-i", "x.npy", "--top", "1").stderr
    with zipfile.ZipFile("model", "a") as packed:
        packed.writestr("names.txt", "no\nyes\n")
    assert run("-i", "x.npy", "--top", "1").stdout.split()[-3:] == ["2.0000", "1", "yes"]
    assert "yes" not in run("-i", "x.npy").stdout


@pytest.mark.parametrize(("file", "depth"), [("x.wav", "PCM_16"), ("x.flac", "PCM_24")])
def test_sounds(file, depth):
    samples = random("int16", [50, 2])
    soundfile.write(file, samples, 8000, depth)
    mono = samples.mean(1) / 32768
    for length in (20, 70):
        echo("float32", [1, length])
        np.testing.assert_array_equal(given(file)[0], np.pad(mono, (0, 20))[:length])
    echo("float32", [1], signature=[-1])
    np.testing.assert_array_equal(given(file), mono)
    echo("float32", [1, 49, 10])
    assert "not a waveform" in run("-i", file, code=1).stderr


def test_resampling_keeps_the_pitch():
    soundfile.write("x.wav", np.sin(np.arange(4410) * 2 * np.pi * 440 / 44100) / 2, 44100)
    expected = np.sin(np.arange(800) * 2 * np.pi * 440 / 16000) / 2
    echo("float32", [800], {2: [{3: {0: np.uint8(4), 1: {0: np.uint32(16000)}}}]})
    np.testing.assert_allclose(given("x.wav")[100:], expected[100:], atol=1e-3)
    np.testing.assert_allclose(
        given("x.wav", "--sample-rate", 8000)[100:400], expected[200::2], atol=1e-3
    )


@pytest.mark.parametrize(("source", "rate"), [(44100, 16000), (8000, 22050), (256000, 1000)])
def test_a_long_sound_is_resampled_whole_and_without_aliases(source, rate):
    def tone(hertz, rate):
        return np.sin(np.arange(3 * rate) * 2 * np.pi * hertz / rate) / 4

    too_high = tone(0.6 * rate, source) * (rate < source)
    silence = np.zeros(3 * source)
    channels = np.stack([3 * tone(110, source), too_high, silence], 1)
    soundfile.write("x.wav", channels, source, "FLOAT")
    expected = tone(110, rate)
    echo("float32", [1], signature=[-1])
    whole = given("x.wav", "--sample-rate", rate)
    assert whole.shape == expected.shape
    np.testing.assert_allclose(whole[300:-300], expected[300:-300], atol=1e-4)
    assert np.abs(whole[-20:]).max() > 0.05
    echo("float32", [rate])
    np.testing.assert_allclose(given("x.wav", "--sample-rate", rate), whole[:rate], atol=1e-6)


@pytest.mark.parametrize("rate", [31, 2_048_001])
def test_sample_rates_too_far_apart(rate):
    soundfile.write("x.wav", np.zeros(100), 8000)
    echo("float32", [10])
    assert "more than 256 times" in run("-i", "x.wav", "--sample-rate", rate, code=1).stderr


def test_raw_bytes_and_bad_files():
    echo("uint8", [1, 4])
    Path("x.raw").write_bytes(b"RIFF")
    assert given("x.raw").tobytes() == b"RIFF"
    photo(40, 50)
    bad = {
        "long.bin": (bytes(5), "exactly 4 bytes"),
        "cut.png": (Path("x.png").read_bytes()[:200], "cannot be read as a picture"),
        "whole.png": (Path("x.png").read_bytes(), "not one picture's"),
        "empty.jpg": (b"", "is empty"),
    }
    for name, (content, words) in bad.items():
        Path(name).write_bytes(content)
        assert words in run("-i", name, code=1).stderr


def labelled(text, *flags, code=0, name="y"):
    echo("uint8", [1, 3], name=name, scale=0.5, zero=1)
    np.save("x.npy", np.uint8([[9, 5, 3]]))
    Path("labels").write_bytes(text.encode())
    return run("--labels", "labels", *flags, code=code)


@pytest.mark.parametrize(
    "text",
    [
        "a\n50 p\né",
        "\ufeffa\r\n50 p\r\né\r\n\r\n \r\n",
        "a\n\n50 p\n\né\n",
        "\ufeff0 a\n1  50 p\n2\té\n",
        "1: a\n2: 50 p\n3: é\n\n",
    ],
)
def test_labels_as_people_save_them(text):
    (output,) = json.loads(labelled(text, "-i", "x.npy", "--json").stdout)["outputs"]
    rows = [(row["index"], row["label"], row["score"]) for row in output["classes"]]
    assert rows == [(0, "a", 4), (1, "50 p", 2), (2, "é", 1)]


def test_labels_that_do_not_fit():
    done = labelled("a\nb\n", "-i", "x.npy", code=1)
    assert 'has 2 labels, but output "y" has 3 classes' in done.stderr
    assert "UTF-8" in labelled("a\0\n\0", "-i", "x.npy", code=1).stderr


def test_names_stay_text():
    names, output = ['=1+1,"x"', "<b>\\n</b>", "\x1b[2J\x9b"], "@out\n"
    text = "\n".join(names)
    shown = labelled(text, "-i", "x.npy", name=output).stdout
    assert all(part in shown for part in [*names[:2], r"\x1b[2J\xc2\x9b", r"@out\x0a"])
    line = labelled(text, "--each", "x.npy", name=output).stdout
    assert line.strip().isprintable()
    assert [row["label"] for row in json.loads(line)["outputs"][0]["classes"]] == names
    rows = list(
        csv.DictReader(io.StringIO(labelled(text, "--each", "x.npy", "--csv", name=output).stdout))
    )
    assert [row["label"] for row in rows] == ["'" + names[0], names[1], r"\x1b[2J\xc2\x9b"]
    assert rows[0]["output"] == r"'@out\x0a"


def test_each_resets_state_and_goes_on_after_a_bad_file():
    m = Model()
    x = m.input("float32", [1, 1])
    one, zero = m.const(np.float32([[1]])), m.const(np.float32([0]))
    m.output(m.op("RNN", [x, one, one, zero, m.tensor("float32", [1, 1], variable=True)]))
    Path("model").write_bytes(bytes(m))
    Path("in").mkdir()
    np.save("in/a.npy", np.float32([[2]]))
    np.save("in/c.npy", np.float32([[3]]))
    Path("in/b.wav").write_text("no sound")
    done = run("--each", "in", "absent.png", code=1)
    a, b, c, absent = map(json.loads, done.stdout.splitlines())
    assert (a["outputs"][0]["values"], c["outputs"][0]["values"]) == ([2], [3])
    assert (b["file"], "in/b.wav" in b["error"]) == ("in/b.wav", True)
    assert "No such file" in absent["error"]
    assert "2 of 4 files failed" in done.stderr
    rows = csv.DictReader(io.StringIO(run("--each", "in/", "--csv", code=1).stdout))
    assert [(row["score"], bool(row["error"])) for row in rows] == [
        ("2", False),
        ("", True),
        ("3", False),
    ]


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 0, 3, 1)])
def test_detections(order):
    m = Model()
    m.input("uint8", [1, 4, 4, 3])
    boxes = [[[0.25, 0.125, 0.75, 1.5], [0, 0, 1, 1], [0, 0, 1, 1]]]
    parts = [np.float32(part) for part in (boxes, [[3, 0, 0]], [[0.75, 0.25, 1]], [2])]
    m.output(*(m.op("ABS", [m.const(parts[i])]) for i in order))
    Path("model").write_bytes(bytes(m))
    Path("labels").write_text("0 person\n3 cat\n")
    Image.new("RGB", (160, 100)).save("x.png")
    done = run("-i", "x.png", "--labels", "labels", "--json", "--png", "drawn.png")
    box = {"left": 0.125, "top": 0.25, "right": 1, "bottom": 0.75}
    assert json.loads(done.stdout)["detections"] == [
        {"index": 3, "label": "cat", "score": 0.75} | box
    ]
    drawn = Image.open("drawn.png")
    assert (drawn.getbbox(), drawn.getpixel((90, 60))) == ((20, 25, 160, 75), (0, 0, 0))
    assert run("-i", "x.png", "--threshold", "0.1").stdout.startswith("2 detections")


@pytest.mark.parametrize(
    ("fit", "box"), [("centre-crop", (50, 20, 100, 60)), ("letterbox", (20, 0, 120, 80))]
)
def test_detections_are_mapped_back(fit, box):
    m = Model()
    m.input("uint8", [1, 4, 4, 3], signature=[1, -1, -1, 3])
    parts = [[[0.25, 0.125, 0.75, 0.75]]], [[3]], [[0.75]], [1]
    m.output(*(m.op("ABS", [m.const(np.float32(part))]) for part in parts))
    Path("model").write_bytes(bytes(m))
    Image.new("RGB", (160, 80)).save("x.png")
    for flags in ["-i", "x.png", "--json", "--png", "drawn.png"], ["--each", "x.png"]:
        (found,) = json.loads(run("--fit", fit, "--shape", "1,8,8,3", *flags).stdout)["detections"]
        sides = [found[side] for side in ("left", "top", "right", "bottom")]
        np.testing.assert_allclose(np.multiply(sides, [160, 80] * 2), box)
    assert Image.open("drawn.png").getbbox() == box


def test_fits():
    x = photo(4, 12)
    echo("uint8", [1, 4, 4, 3])
    np.testing.assert_array_equal(given("x.png", "--fit", "center-crop")[0], x[:, 4:8])
    echo("uint8", [1, 8, 12, 3])
    boxed = np.pad(x, [(2, 2), (0, 0), (0, 0)])
    np.testing.assert_array_equal(given("x.png", "--fit", "letterbox")[0], boxed)
    assert "stretch, centre-crop or letterbox" in twite("run", "model", "--fit", "pad").stderr


@pytest.mark.parametrize("shape", [[1, 4, 5, 3], [1, 3, 4, 5]])
def test_images_and_masks(shape):
    x = photo(4, 5)
    echo("float32", shape)
    for flags in ([], ["--std", "1", "--bgr"], ["--mean", "127.5", "--std", "127.5"]):
        run("-i", "x.png", "--png", "out.png", *flags)
        np.testing.assert_array_equal(Image.open("out.png"), x)
    run("-i", "x.png", "--png", "out.png", "--mask")
    voc = np.uint8([[0, 0, 0], [128, 0, 0], [0, 128, 0]])
    np.testing.assert_array_equal(Image.open("out.png"), voc[x.argmax(2)])
    assert "cannot write" in run("-i", "x.png", "--png", "absent/out.png", code=1).stderr


def test_demo_names_its_picture():
    demo = ROOT / "demo"
    done = twite(
        "run", demo / "fashion.tflite", "-i", demo / "picture.png", "--labels", demo / "labels.txt"
    )
    assert done.stdout.splitlines()[1].endswith("9  ankle boot")
