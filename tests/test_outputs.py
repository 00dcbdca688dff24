"""The command's files: none replaces an input, and each arrives whole or not at all."""

import json
import os
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import ROOT, twite
from harness.command import COMMAND

from bench.onnx_graph import OnnxGraph
from tests.peers import test_package as packages
from tests.python import models

pytestmark = pytest.mark.usefixtures("in_scratch")
X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(autouse=True)
def furnished(in_scratch):
    shutil.copy(ROOT / "demo/fashion.tflite", "m.tflite")
    shutil.copy(ROOT / "demo/picture.png", "in.png")
    shutil.copy(ROOT / "demo/labels.txt", "labels.txt")
    saving = {"save_as_external_data": True, "location": "weights.onnx", "size_threshold": 0}
    onnx.save(models.product(), "m.onnx", **saving)
    packages.folder(Path(), packages.files(packages.ONE) | {"unused.tflite": b"spare"})
    np.save("x.npy", X)
    for count in 1, 3:
        g = OnnxGraph()
        x = g.input(["n", 3])
        outputs = [g.Tile(g.Add(x, float(count + i)), [1 + 500 * i, 1]) for i in range(count)]
        onnx.save(g.finish(*outputs), f"gives{count}.onnx")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refuses(words, *arguments):
    before = contents()
    done = twite(*arguments)
    assert (done.returncode, done.stdout) == (1, "") and words in done.stderr, done.stderr
    assert contents() == before


def run_into(folder, outputs, **options):
    command = [*COMMAND, "run", f"gives{outputs}.onnx", "-i", "x.npy", "--out-dir", folder]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


@pytest.mark.parametrize("naming", ["itself", "spelling", "symlink", "hard link"])
@pytest.mark.parametrize(
    ("command", "victim"),
    [
        ("bench m.tflite --report", "m.tflite"),
        ("bench m.onnx --trace", "weights.onnx"),
        ("bench m.onnx -i in0=x.npy --trace", "x.npy"),
        ("bench p --report", "p/sum.tflite"),
        ("bench p --report", "p/unused.tflite"),
        ("bench p --trace", "p/metadata/MANIFEST"),
        ("run m.tflite -i in.png --png", "in.png"),
        ("run m.tflite -i in.png --labels labels.txt --png", "labels.txt"),
        ("convert m.onnx", "m.onnx"),
        ("convert m.onnx", "weights.onnx"),
    ],
)
def test_no_output_replaces_an_input(command, victim, naming):
    name = {"itself": victim, "spelling": f"./p/../{victim}"}.get(naming, "other.onnx")
    if name == "other.onnx":
        (os.symlink if naming == "symlink" else os.link)(victim, name)
    refuses("no output may replace", *command.split(), name)


@pytest.mark.parametrize("name", ["out0.npy", "out1.npy"])
def test_results_neither_replace_nor_remove_an_input(name):
    assert run_into("r", 3).returncode == 0
    refuses("no output may replace", "run", "gives1.onnx", "-i", f"r/{name}", "--out-dir", "r")


@pytest.mark.parametrize("command", ["inspect x.npy", "run m.onnx --each ."])
def test_standard_output_is_not_appended_to_an_input(command):
    with open("x.npy", "ab") as file:
        done = subprocess.run([*COMMAND, *command.split()], stdout=file, stderr=subprocess.PIPE)
    assert done.returncode == 1 and b"no output may replace" in done.stderr
    assert os.path.getsize("x.npy") == 128 + X.nbytes


def test_two_outputs_are_not_one_file():
    os.symlink("new", "link")
    refuses("are one file", "bench", "m.tflite", "--report", "link", "--trace", "./new")
    drawing = "--out-dir", "r", "--png", "r/../r/out0.npy"
    refuses("are one file", "run", "m.tflite", "-i", "in.png", *drawing)


def test_an_earlier_run_leaves_nothing_stale():
    assert run_into("r", 3).returncode == 0
    others = ["out01.npy", "output.npy", "out2024.npy"]
    for name in others:
        np.save(f"r/{name}", X)
    Path("r/out3.npy").write_text("notes")
    assert run_into("r", 1).returncode == 0
    assert sorted(os.listdir("r")) == sorted(["out0.npy", "out3.npy", *others])
    np.testing.assert_array_equal(np.load("r/out0.npy"), X + 1)


@pytest.mark.parametrize("name", ["out1.npy", "out7.npy"])
def test_what_may_not_be_an_earlier_result_stops_the_run(name):
    assert run_into("r", 1).returncode == 0
    shutil.copy("x.npy" if name == "out1.npy" else "r/out0.npy", f"r/{name}")
    refuses(f"{name} would pass for", "run", "gives1.onnx", "-i", "x.npy", "--out-dir", "r")


def files_stay_small():
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))


@pytest.mark.parametrize(
    "command",
    [
        "run gives3.onnx -i x.npy --out-dir r",
        "convert m.tflite old.onnx",
        "bench m.onnx --trace old.onnx",
    ],
)
def test_a_write_that_fails_changes_nothing(command):
    assert run_into("r", 1).returncode == 0
    Path("old.onnx").write_text("earlier")
    before = contents()
    done = subprocess.run(
        [*COMMAND, *command.split()], capture_output=True, preexec_fn=files_stay_small, check=False
    )
    assert done.returncode == 1 and b"cannot write" in done.stderr
    assert contents() == before


def test_a_signal_leaves_only_whole_files():
    g = OnnxGraph()
    onnx.save(g.finish(*(g.Expand(float(i), [1 << 20]) for i in range(16))), "large.onnx")
    os.mkdir("r")
    with subprocess.Popen([*COMMAND, "run", "large.onnx", "--out-dir", "r"]) as process:
        while not os.listdir("r") and process.poll() is None:
            time.sleep(0.0002)
        process.send_signal(signal.SIGTERM)
    assert len(os.listdir("r")) == 16
    for i in range(16):
        np.testing.assert_array_equal(np.load(f"r/out{i}.npy"), np.full(1 << 20, i))


def test_permissions_and_links_are_kept():
    Path("kept").write_text("earlier")
    os.chmod("kept", 0o640)
    os.mkdir("r")
    os.symlink("../kept", "r/out0.npy")
    os.symlink("../absent", "r/out1.npy")
    assert run_into("r", 3, umask=0o002).returncode == 0
    assert (os.readlink("r/out0.npy"), os.readlink("r/out1.npy")) == ("../kept", "../absent")
    assert [os.stat(name).st_mode & 0o777 for name in ("kept", "absent")] == [0o640, 0o664]
    np.testing.assert_array_equal(np.load("kept"), X + 3)


def test_streams_are_written_to():
    os.symlink("/dev/stdout", "stream.onnx")
    assert twite("convert", "m.onnx", "plain.onnx").returncode == 0
    command, wanted = [*COMMAND, "convert", "m.onnx"], Path("plain.onnx").read_bytes()
    assert subprocess.check_output([*command, "stream.onnx"]) == wanted
    Path("log").write_bytes(b"earlier")
    with open("log", "ab") as log:
        subprocess.run([*command, "stream.onnx"], stdout=log, check=True)
    assert Path("log").read_bytes() == b"earlier" + wanted
    os.mkfifo("pipe.onnx")
    with subprocess.Popen([*command, "pipe.onnx"]) as writer:
        assert Path("pipe.onnx").read_bytes() == wanted
    assert writer.returncode == 0 and Path("pipe.onnx").is_fifo()
    os.symlink("/dev/null", "nothing.onnx")
    assert twite("convert", "m.onnx", "nothing.onnx").returncode == 0
    assert Path("nothing.onnx").is_char_device()


def test_long_integers_are_printed_in_full():
    numbers = [2**53 + 1, -(2**63) + 1, 12345678901]
    g = OnnxGraph()
    onnx.save(g.finish(g.Identity(g.input([3], "int64"))), "echo.onnx")
    np.save("n.npy", numbers)
    assert " ".join(map(str, numbers)) in twite("run", "echo.onnx", "-i", "n.npy").stdout
    answer = json.loads(twite("run", "echo.onnx", "-i", "n.npy", "--json").stdout)
    assert answer["outputs"][0]["values"] == numbers
    rows = twite("run", "echo.onnx", "--each", "n.npy", "--csv").stdout.splitlines()[1:]
    assert [int(row.split(",")[4]) for row in rows] == numbers
