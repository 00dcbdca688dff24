"""Flags as people type them: normalisation, shapes, archives of arrays, and help."""

import json
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
import soundfile
from harness import random, twite
from PIL import Image

pytestmark = pytest.mark.usefixtures("in_scratch")
PIXELS = random("uint8", [4, 5, 3])
A, B = random("float32", [2, 3]), random("float32", [3])


def model(graph):
    text = f'<ir_version: 10, opset_import: ["" : 18]> g {graph}'
    onnx.save(onnx.parser.parse_model(text), "model")


def echo(declared):
    model(f"({declared} x) => ({declared} y) {{ y = Identity (x) }}")
    Image.fromarray(PIXELS).save("x.png")


def difference():
    model("(float[n,k] a, float[k] b) => (float[n,k] y) { y = Sub (a, b) }")


def said(*flags, code=0, command="run"):
    done = twite(command, "model", *flags)
    assert done.returncode == code, done.stderr
    return done.stderr


def result(*flags):
    said("--out-dir", ".", *flags)
    return np.load("out0.npy")


@pytest.mark.parametrize(
    ("mean", "std"),
    [
        ("0.485,0.456,0.406", "0.229,0.224,0.225"),
        ("[0.485, 0.456, 0.406]", "(0.229, 0.224, 0.225)"),
        ("(0.1307,)", "(0.3081,)"),
        ("0.5", "1"),
        ("0", ".5"),
    ],
)
def test_pytorchs_normalisation(mean, std):
    echo("float[4,5,3]")
    flags = "-i", "x.png", "--std", std, "--mean", mean
    expected = (PIXELS / 255 - eval(mean)) / eval(std)
    np.testing.assert_allclose(result(*flags), expected, atol=1e-6)
    assert "from 0 to 1" in said(*flags)


def test_normalisation_of_bytes():
    echo("float[4,5,3]")
    np.testing.assert_array_equal(result("-i", "x.png", "--mean", "0", "--std", "1"), PIXELS)
    for mean, std in ("127.5", "0.5"), ("0", "0.0039"):
        assert "--mean 127.5 --std 127.5" in said("-i", "x.png", "--mean", mean, "--std", std)
    assert "with commas" in said("--each", "x.png", "--mean", "0.4", "0.5", "0.6", code=2)


@pytest.mark.parametrize("shape", ["1,3,6,8", "1x3x6x8", "x=[1, 3, 6, 8]", "(1,3,6,8)", "1×3×6×8"])
def test_a_seeded_input_takes_the_shape(shape):
    model("(float[n,3,h,w] x) => (float[n,12,a,b] y) { y = SpaceToDepth <blocksize=2> (x) }")
    assert "--shape" in said(command="compare", code=1)
    done = twite("compare", "model", "--shape", shape, "--json")
    assert json.loads(done.stdout)["outputs"][0]["shape"] == [1, 12, 3, 4]


def test_a_picture_is_resized_to_the_shape():
    echo("uint8[n,3,h,w]")
    expected = np.asarray(Image.fromarray(PIXELS).resize((8, 2), Image.BILINEAR))
    got = result("-i", "x.png", "--shape", "1,3,2,8")
    np.testing.assert_allclose(got[0].astype(int), expected.transpose(2, 0, 1), atol=1)
    assert "grey" in said("-i", "x.png", "--shape", "1,1,2,8")
    for shape in "2,3,2,8", "1,3,0,8":
        assert "x.png" in said("-i", "x.png", "--shape", shape, code=1)


def test_files_take_the_shape():
    echo("float[n,k]")
    A.tofile("x.raw")
    np.testing.assert_array_equal(result("-i", "x.raw", "--shape", "3,2"), A.reshape(3, 2))
    soundfile.write("x.wav", [0.5, 0.25], 8000)
    assert result("-i", "x.wav", "--shape", "1,3").tolist() == [[0.5, 0.25, 0]]
    np.save("x.npy", A)
    np.testing.assert_array_equal(result("-i", "x.npy", "--shape", "2,3"), A)
    assert "x.npy gives float32[2,3]" in said("-i", "x.npy", "--shape", "3,2", code=1)


def test_wrong_shapes():
    difference()
    for shape in "", "1,,2", "1.5,2", "-1,3", "a=", "1," * 9 + "1", "1e30,1":
        assert "--shape takes" in said("--shape", shape, code=2)
    for words, shapes in {
        '"a" is float32[?,?], and --shape 3 gives 1 dimension': ["3"],
        "nobody": ["nobody=3"],
        "two shapes": ["b=3", "b=3"],
        "no input is left": ["2,3", "3", "3"],
    }.items():
        assert words in said(*(f"--shape={shape}" for shape in shapes), command="bench", code=1)
    said("--shape", "b=3", "--shape", "2,3", command="compare")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_archives(save):
    difference()
    save("named.npz", b=B, other=B, a=np.asfortranarray(A))
    save("ordered.npz", A, B)
    save("numbered.npz", out0=A, in1=B, in0=A)
    save("one.npz", B)
    save("b.npz", b=B)
    np.save("a.npy", A)
    for files in (
        ["named.npz"],
        ["ordered.npz"],
        ["numbered.npz"],
        ["a.npy", "one.npz"],
        ["b.npz", "a.npy"],
        ["b=one.npz", "a=named.npz"],
        ["b=ordered.npz", "a.npy"],
    ):
        np.testing.assert_array_equal(result(*(f"--input={file}" for file in files)), A - B)
    assert '"other" of named.npz is not used' in said("-i", "named.npz")
    assert len(twite("run", "model", "--each", "named.npz", "ordered.npz").stdout.split()) == 2


def test_wrong_archives():
    difference()
    np.savez("x.npz", p=A, q=B)
    assert 'no array named "a"' in said("-i", "x.npz", code=1)
    np.savez("x.npz", a=A, q=B)
    assert '"b", float32[?], is missing' in said("-i", "x.npz", code=1)
    np.savez("x.npz", a=A, b=B)
    whole = Path("x.npz").read_bytes()
    Path("x.npz").write_bytes(whole.replace(A.tobytes(), (A + 1).tobytes()))
    assert "a.npy in x.npz is damaged" in said("-i", "x.npz", code=1)
    Path("x.npz").write_bytes(whole[:-30])
    assert "cannot be read as an .npz" in said("-i", "x.npz", code=1)
    with zipfile.ZipFile("x.npz", "w") as archive:
        archive.writestr("a", "some text")
        archive.writestr("b", "")
    assert "a in x.npz is not an .npy" in said("-i", "x.npz", code=1)


def test_help():
    options = twite("run", "--help").stdout
    assert "--shape" in options
    for words in "help run", "--help run", "run -h":
        done = twite(*words.split())
        assert (done.returncode, done.stdout) == (0, options)
    assert twite("help").stdout == twite("--help").stdout != ""
    assert 'no command "walk"' in twite("help", "walk").stderr


@pytest.mark.parametrize("shape", ["1,10,4", "1,4,10", "1,1,20,2", "20,2"])
def test_png_refuses_a_list(shape):
    model(f"""(float[1,3,4,4] x) => (float[{shape}] y) {{
        s = Constant <value_ints=[{shape}]> ()
        y = ConstantOfShape (s) }}""")
    Image.fromarray(PIXELS).save("x.png")
    assert f'"y" is float32[{shape}]' in said("-i", "x.png", "--png", "y.png", code=1)
    assert not Path("y.png").exists()
