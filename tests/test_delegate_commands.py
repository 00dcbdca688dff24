"""The command's delegate flags, on the example, which is built outside the tree."""

import html
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, Model, assert_same, random, run_litert, run_twite, twite

EXAMPLE = ("--delegate", "example")


def build(folder, source):
    shutil.copytree(ROOT / "include", folder / "prefix/include")
    prefix = f"-DCMAKE_PREFIX_PATH={folder}/prefix"
    for command in ["-S", source, "-B", folder, "-G", "Ninja", prefix], ["--build", folder]:
        subprocess.run(["cmake", *command], check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return build(tmp_path_factory.mktemp("example"), ROOT / "examples/delegate")


@pytest.fixture
def model(example, tmp_path, monkeypatch):
    """Two dense layers, a tanh, and two more, of which only the last has a bias."""
    monkeypatch.setenv("TWITE_DELEGATE_PATH", f"/no/such:{example}")
    monkeypatch.chdir(tmp_path)
    m = Model()
    x = m.input("float32", [1, 64], signature=[-1, 64])
    for name in "first", "second", "curve\x1b", "third", "fourth":
        out = m.tensor("float32", [1, 64], name=name)
        weights = m.const(random("float32", [64, 64], -0.2, 0.2))
        bias = m.const(random("float32", [64])) if name == "fourth" else None
        x = (
            m.op("TANH", [x], out)
            if "curve" in name
            else m.op("FULLY_CONNECTED", [x, weights, bias], out)
        )
    m.output(m.op("ABS", [x]))
    (tmp_path / "model").write_bytes(bytes(m))
    return m


def test_partitions_give_litert_s_answer(model):
    inputs = [random("float32", [5, 64])]
    assert_same(run_twite(model, inputs, *EXAMPLE)[0], run_litert(model, inputs)[0])


def test_inspect_and_bench_tell_what_went_where(model):
    text = twite("inspect", "model", "--delegate", "Example").stdout
    assert "on plain loops (cpu): 4 of 6 nodes in 2 partitions" in text
    assert 'partition 2, up to "fourth": 2 MatMul' in text
    assert 'CPU: Tanh "curve\\x1b": it is not a dense layer' in text
    placed = json.loads(twite("inspect", "model", "--json", *EXAMPLE).stdout)["delegate"]
    assert [node["partition"] for node in placed["nodes"]] == [1, 1, 0, 2, 2, 0]
    flags = "--json", "--profile", "--report", "page.html"
    timed = json.loads(twite("bench", "model", *flags, *EXAMPLE).stdout)
    assert text[text.index(" on plain loops") :] in html.unescape(Path("page.html").read_text())
    assert "Share of the limit" not in Path("page.html").read_text()  # The CPU multiplies nothing.
    assert timed["delegate"]["delegated_nodes"] == 4
    assert [step["nodes"] for step in timed["steps"] if step["kernel"] == "example"] == [2, 2]


def test_devices(model):
    assert "example:\n  plain loops (cpu), example 1\n" in twite("devices", *EXAMPLE).stdout
    assert "example" in twite("inspect", "model", "--delegate", "none").stderr
    assert twite("devices", "--delegate", "none").returncode == 1


@pytest.mark.parametrize(
    ("name", "words"),
    [("none", 'no delegate "none"'), ("./model", "cannot be loaded")],
)
def test_a_plug_in_that_does_not_load_is_an_error_or_a_warning(model, name, words):
    np.save("x.npy", random("float32", [1, 64]))
    for flags, code in ([], 1), (["--fallback"], 0):
        done = twite("run", "model", "-i", "x.npy", "--delegate", name, *flags)
        assert done.returncode == code and words in done.stderr, done.stderr


def test_a_delegate_that_takes_nothing_says_so(model):
    done = twite("inspect", ROOT / "demo/fashion.tflite", *EXAMPLE)
    assert done.returncode == 0 and "takes no node" in done.stderr
    assert twite("inspect", "model", *EXAMPLE, "-D", "speed=11").returncode == 1
    assert twite("inspect", "model", "--fallback").returncode == 2


def test_compare_finds_the_first_tensor_that_departs(model, tmp_path):
    for flags in EXAMPLE, ():
        done = twite("compare", "model", *flags)
        assert done.returncode == 0 and "all 6 tensors on the way agree" in done.stdout

    source = shutil.copytree(ROOT / "examples/delegate", tmp_path / "source") / "example.c"
    source.write_text(source.read_text().replace("l->bias[column]", "-l->bias[column]"))
    faulty = ("--delegate", build(tmp_path / "faulty", source.parent) / "twite-example.so")
    done = twite("compare", "model", *faulty)
    assert done.returncode == 1
    assert 'first to depart, after 4 that agree: "fourth"' in done.stdout
    assert twite("compare", "model", *faulty, "--tolerance", "10").returncode == 0
