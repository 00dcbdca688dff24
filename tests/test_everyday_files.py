"""Pictures and sounds as people's programs save them, against Pillow and the samples themselves."""

import json
import os
import shutil
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
import soundfile
from harness import BUILD, ROOT, random, twite
from PIL import Image, ImageOps

pytestmark = pytest.mark.usefixtures("in_scratch")
PIXELS = random("uint8", [9, 70, 3])
PICTURE = Image.fromarray(PIXELS)
TONE = np.sin(np.arange(8000) * 2 * np.pi * 440 / 16000) / 2


def echo(declared="uint8[h,w,3]"):
    text = f"""<ir_version: 10, opset_import: ["" : 18]>
        g ({declared} x) => ({declared} y) {{ y = Identity (x) }}"""
    onnx.save(onnx.parser.parse_model(text), "model")
    return "model"


def given(file, declared="uint8[h,w,3]"):
    done = twite("run", echo(declared), "-i", file, "--out-dir", ".")
    assert done.returncode == 0, done.stderr
    assert len(done.stderr.splitlines()) == 1, done.stderr  # The note, and nothing from a codec.
    return np.load("out0.npy")


def refusal(content):
    Path("x").write_bytes(content)
    done = twite("run", echo(), "-i", "x")
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1, done.stderr
    return done.stderr


def saved(kind, picture=PICTURE, **options):
    picture.save("x", kind, **options)
    return Path("x").read_bytes()


def assert_is_pillows(atol=0):
    expected = np.asarray(Image.open("x").convert("RGB"))
    np.testing.assert_allclose(given("x").astype(int), expected, atol=atol)


MODES = {
    "PNG": "RGB RGBA L LA P 1",
    "JPEG": "RGB L CMYK",
    "WEBP": "RGB RGBA",
    "BMP": "RGB RGBA L P 1",
    "GIF": "L P 1",
    "TIFF": "RGB RGBA L LA P 1 CMYK",
    "PPM": "RGB L 1",
}


@pytest.mark.parametrize("kind", MODES)
def test_modes(kind):
    for mode in MODES[kind].split():
        saved(kind, PICTURE.convert(mode))
        assert_is_pillows(atol=2 if kind == "JPEG" else 0)  # Each decoder may be a step off.


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_sixteen_bits_give_their_top_eight(kind):
    saved(kind, Image.fromarray(PIXELS[..., 0] * np.uint16(256) + PIXELS[..., 1]))
    np.testing.assert_array_equal(given("x"), PIXELS[..., [0, 0, 0]])


def test_transparency_is_ignored():
    for mode, key in ("L", 3), ("1", 1), ("P", 3), ("RGB", (1, 2, 3)):
        saved("PNG", PICTURE.convert(mode), transparency=key)
        assert_is_pillows()
    for kind in "PNG", "WEBP", "BMP":
        saved(kind, Image.fromarray(np.dstack([PIXELS, PIXELS[..., 0]])), lossless=True, exact=True)
        np.testing.assert_array_equal(given("x"), PIXELS)


@pytest.mark.parametrize("kind", ["GIF", "PNG", "TIFF", "MPO"])
def test_the_first_frame(kind):
    saved(kind, save_all=True, append_images=[ImageOps.invert(PICTURE)])
    assert_is_pillows(atol=2 if kind == "MPO" else 0)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_orientation(kind, mode):
    stored = PICTURE.resize((200, 150)).convert(mode)
    options = {"compression": "tiff_lzw"} if kind == "TIFF" else {}  # Its tags then come last.
    saved(kind, stored, **options)
    plain = Image.fromarray(given("x"))
    for orientation in range(2, 9):
        plain.getexif()[0x112] = orientation
        saved(kind, stored, exif=plain.getexif(), **options)
        np.testing.assert_array_equal(given("x"), ImageOps.exif_transpose(plain), f"{orientation}")


def test_bitmaps_from_editors():
    bgra = PIXELS[..., [2, 1, 0, 0]]
    masks = struct.pack("<4I", 0xFF0000, 0xFF00, 0xFF, 0xFF000000)
    for info, extra, method, height in (40, b"", 0, 9), (40, masks[:12], 3, -9), (124, masks, 3, 9):
        extra = extra.ljust(info - 40, b"\0")
        pixels = (bgra[::-1] if height > 0 else bgra).tobytes() + bytes(2)
        start = 54 + len(extra)
        fields = start + len(pixels), 0, start, info, 70, height, 1, 32, method, len(pixels)
        header = struct.pack("<2s4I2i2H2I16x", b"BM", *fields)
        Path("x").write_bytes(header + extra + pixels)
        assert_is_pillows()
        np.testing.assert_array_equal(given("x"), PIXELS)


def test_harmless_flaws_pass_in_silence():
    jpeg = saved("JPEG")
    expected = given("x")
    for at in jpeg.index(b"\xff\xdb"), -2:
        Path("x").write_bytes(jpeg[:at] + bytes(20) + jpeg[at:])
        np.testing.assert_array_equal(given("x"), expected)
    saved("PNG", icc_profile=b"no profile" * 20)
    np.testing.assert_array_equal(given("x"), PIXELS)


@pytest.mark.parametrize("kind", MODES)
def test_a_picture_that_is_cut_short_is_refused(kind):
    whole = saved(kind)
    for length in 13, len(whole) * 3 // 4:
        assert "cannot be read as a picture" in refusal(whole[:length])


def test_what_would_be_misread_is_refused():
    assert "16 bits" in refusal(b"P5 2 2 65535\n" + bytes(8))
    assert "known format" in refusal(b"%PDF-1.4" + bytes(100))
    assert "known format" in refusal("some notes\n".encode("utf-16") * 50)


def test_the_limit_holds_before_decoding():
    png, gif, jpeg = (bytearray(saved(kind)) for kind in ("PNG", "GIF", "JPEG"))
    png[16:24] = struct.pack(">2I", 20000, 10000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    gif[6:10] = struct.pack("<2H", 20000, 10000)
    struct.pack_into(">2H", jpeg, jpeg.index(b"\xff\xc0") + 5, 10000, 20000)
    for content in png, gif, jpeg:
        assert "20000×10000, over the limit" in refusal(content)


@pytest.mark.parametrize(
    "form", ["MP3 MPEG_LAYER_III", "OGG VORBIS", "OGG OPUS", "AIFF PCM_16", "CAF ALAC_16"]
)
def test_sounds(form):
    kind, coding = form.split()
    soundfile.write("x.png", TONE, 16000, coding, format=kind)
    heard = given("x.png", "float[n]")
    assert len(heard) == len(TONE)
    assert np.std(heard - TONE) < np.std(TONE) / 10  # 20 dB: it is the tone, and on time.


def test_a_folder_gives_a_row_for_every_file():
    Path("in/sub").mkdir(parents=True)
    endings = "jpg", "jpeg", "jfif", "png", "webp", "bmp", "gif", "tif", "tiff"
    names = [f"in/{i}.{name}" for e in endings for i, name in enumerate([e, e.upper(), e.title()])]
    for name in names:
        Image.new("RGB", (1, 1), "white").save(name)
    names.append(shutil.copy("in/0.webp", "in/no ending"))
    Path("in/.DS_Store").touch()
    os.mkfifo("in/pipe")
    model = shutil.move(echo(), "in")
    with open("in/rows", "w") as rows:
        command = BUILD / "twite", "run", model, "--each", "in"
        done = subprocess.run(command, stdout=rows, stderr=subprocess.PIPE, text=True, check=True)
    rows = [json.loads(line) for line in Path("in/rows").read_text().splitlines()]
    assert [row["file"] for row in rows] == sorted(names)
    assert all(row["outputs"][0]["values"] == [255] * 3 for row in rows)
    for name in "sub", ".DS_Store", "pipe", "model", "rows":
        assert f"in/{name} " in done.stderr
    assert "28 ran, and 5 skipped" in done.stderr


def test_a_folder_of_sounds_names_what_it_cannot_read():
    Path("in").mkdir()
    for name in "a.WAV", "b.Flac", "c.MP3", "d.ogg":
        soundfile.write(f"in/{name}", TONE, 16000)
    Path("in/e.heic").write_bytes(b"\0\0\0\x18ftypheic" + bytes(100))
    Path("in/f.wav").symlink_to("absent")
    done = twite("run", echo("float[4]"), "--each", "in")
    rows = list(map(json.loads, done.stdout.splitlines()))
    assert ["error" in row for row in rows] == [False] * 4 + [True] * 2
    assert done.returncode == 1 and "2 of 6 files failed" in done.stderr
    assert "in/e.heic is not" in done.stderr


def test_arrays_do_not_need_the_decoders():
    alone, model = shutil.copy(BUILD / "twite", "."), ROOT / "demo/fashion.tflite"
    np.save("x.npy", np.zeros([1, 28, 28, 1], np.uint8))
    subprocess.run([alone, "run", model, "-i", "x.npy"], check=True)
    saved("PNG")
    done = subprocess.run([alone, "run", model, "-i", "x"], capture_output=True, check=False)
    assert done.returncode == 1 and b"libtwite_decoders" in done.stderr
