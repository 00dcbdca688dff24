"""The command and memory: what only describes takes none, and a need that is too large is told."""

import json
import math
import re
import resource
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import Model, twite
from harness.command import COMMAND, IS_SANITISED

from bench.onnx_graph import OnnxGraph
from tests.peers import test_package as packages
from tests.test_media import echo

pytestmark = pytest.mark.usefixtures("in_scratch")
GIB, CAP = 1 << 30, 256 << 20
needs_a_cap = pytest.mark.skipif(IS_SANITISED, reason="a sanitiser reserves terabytes")


def capped(*arguments):
    """The cap is on what the process allocates, and not on the files that it maps."""
    return subprocess.run(
        [*COMMAND, *arguments],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP)),
        check=False,
    )


def figures(done):
    """The need and the limit."""
    assert done.returncode == 1, done.stderr
    return tuple(map(int, re.search(r"at least (\d+) bytes.* (\d+)$", done.stderr).groups()))


def large_input(g):
    return g.Relu(g.input([GIB // 2]))


def large_fill(g):
    return g.Add(g.Neg(g.ConstantOfShape([GIB // 2])), g.input([1]))


def large_fill_for_its_shape(g):
    return g.Expand(g.input([1]), g.Shape(g.Neg(g.ConstantOfShape([GIB // 2]))))


def save(build):
    g = OnnxGraph()
    onnx.save(g.finish(build(g)), "model", "protobuf")


@needs_a_cap
@pytest.mark.parametrize("build", [large_input, large_fill, large_fill_for_its_shape, None])
def test_inspect_computes_sizes_and_not_tensors(build):
    if build:
        save(build)
    else:
        m = Model()
        Path("model").write_bytes(
            bytes(m.output(m.op("ABS", [m.tensor("float32", [GIB // 2], variable=True)])))
        )
    done = capped("inspect", "model", "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["arena_bytes"] >= 2 * GIB
    need, limit = figures(capped("bench", "model"))
    assert need >= 2 * GIB and limit == CAP


@needs_a_cap
def test_inspect_leaves_a_size_that_only_a_large_tensor_could_tell():
    save(lambda g: g.NonZero(g.ConstantOfShape([GIB // 2])))
    done = capped("inspect", "model", "--json")
    assert done.returncode == 0 and "too large" in json.loads(done.stdout)["arena_error"]


def test_inspect_gives_the_arena_that_a_run_has():
    save(lambda g: g.Mul(g.Softmax(g.input([300, 400])), g.Exp(g.ConstantOfShape([300, 400]))))
    planned, real = (json.loads(twite(c, "model", "--json").stdout) for c in ("inspect", "bench"))
    assert planned["arena_bytes"] == real["arena_bytes"] >= 4 * 300 * 400 * 4


def test_more_than_the_machine_has_is_refused():
    sizes = dict(re.findall(r"(\w+): +(\d+)", Path("/proc/meminfo").read_text()))
    machine = 1024 * (int(sizes["MemTotal"]) + int(sizes["SwapTotal"]))
    g = OnnxGraph()
    x = g.input([1])
    outputs = [g.Expand(g.Add(x, float(i)), [GIB]) for i in range(machine // (4 * GIB) + 1)]
    onnx.save(g.finish(*outputs), "model", "protobuf")
    np.save("x.npy", np.ones(1, np.float32))
    need, limit = figures(twite("run", "model", "-i", "x.npy"))
    assert need > machine >= limit


@pytest.mark.parametrize("command", ["run", "bench", "compare"])
def test_the_memory_limit(command):
    save(lambda g: g.Expand(g.input([1]), [1 << 20]))
    np.save("x.npy", np.ones(1, np.float32))
    need, limit = figures(twite(command, "model", "-i", "x.npy", "--memory-limit", "1.5M"))
    assert need > 4 << 20 and limit == 3 << 19
    assert twite(command, "model", "-i", "x.npy", "--memory-limit", "20m").returncode == 0


@pytest.mark.parametrize("text", ["0", "-1", "5MB", "M", "nan", ""])
def test_a_memory_limit_that_is_no_size(text):
    assert twite("inspect", "model", f"--memory-limit={text}").returncode == 2


@pytest.mark.parametrize("pack", [packages.folder, packages.zipped])
def test_one_limit_covers_a_whole_package(pack):
    """Each of its two models holds 1 MiB."""
    m = Model()
    table = m.const(np.zeros(1 << 18, np.int32))
    member = bytes(m.output(m.op("GATHER", [table, m.input("int32", [1])])))
    manifest = {"models": ["a", "b"], "pkg-inputs": ["0:0:0"], "pkg-outputs": ["1:0:0"]}
    manifest |= packages.links(("0:0:0", "1:0:0"))
    path = pack(Path(), packages.files(manifest) | {"a": member, "b": member})
    np.save("x.npy", np.zeros(1, np.int32))
    need, limit = figures(twite("run", path, "-i", "x.npy", "--memory-limit", "1600K"))
    assert need > 2 << 20 and limit == 1600 << 10
    assert twite("run", path, "-i", "x.npy", "--memory-limit", "3M").returncode == 0


def test_the_limit_covers_packed_labels():
    echo("float32", [1, 2], {3: [{6: [{0: "names.txt", 2: np.uint8(2)}]}]})
    with zipfile.ZipFile("model", "a", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("names.txt", "no\nyes" + "\n" * (2 << 20))
    np.save("x.npy", np.float32([[1, 2]]))
    command = "run", "model", "-i", "x.npy", "--top", "1"
    assert figures(twite(*command, "--memory-limit", "1M")) == ((2 << 20) + 6, 1 << 20)
    assert "yes" in twite(*command).stdout


@needs_a_cap
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_convert_refuses_an_oversized_model_at_once(dtype):
    shape, g = [1 << 15, 1 << 14], OnnxGraph()  # 2 GiB in float32, which is how it is written.
    kind = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    weights = g.graph.initializer.add(name="w", dims=shape, data_type=kind, data_location=1)
    weights.external_data.add(key="location", value="weights")
    with open("weights", "wb") as hole:
        hole.truncate(math.prod(shape) * np.dtype(dtype).itemsize)
    model = g.finish(g.MatMul(g.input([1, shape[0]], dtype), "w"))
    Path("model").write_bytes(model.SerializeToString())
    done = capped("convert", "model", "out.onnx")
    assert done.returncode == 1 and f"{2 * GIB} bytes, over the 2 GB" in done.stderr, done.stderr
