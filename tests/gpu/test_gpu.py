"""The GPU delegate without a GPU: OpenCL on PoCL and under Oclgrind, and CUDA as far as NVRTC."""

import json
import os
import re
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from harness.command import BUILD, IS_SANITISED, ROOT, attempt, run_twite, twite
from harness.compare import assert_same

from bench import onnx_networks
from bench.onnx_graph import OnnxGraph

OPENCL = "--delegate", "opencl", "--all-partitions"
PACKAGES = Path(sysconfig.get_path("purelib"))
unsanitised = pytest.mark.skipif(IS_SANITISED, reason="a sanitiser would add only time")


@pytest.fixture(autouse=True)
def pocl_leaks(monkeypatch):
    monkeypatch.setenv("LSAN_OPTIONS", f"suppressions={Path(__file__).with_name('leaks.txt')}")


def program(name, *arguments, **environment):
    command = [BUILD / "tests/gpu" / name, *arguments]
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_kernels_match_the_reference():
    program("test_opencl", "50", "kernels=direct")


@unsanitised
def test_tiled_kernels_match_the_reference_in_float16():
    program("test_opencl", "50", "kernels=tiled", "precision=f16")


@unsanitised
@pytest.mark.parametrize("threads", ["4", "24"])
def test_a_device_with_small_groups(threads):
    program("test_opencl", "20", POCL_MAX_WORK_GROUP_SIZE=threads)


@unsanitised
def test_a_kernel_that_needs_smaller_groups_than_its_device(tmp_path, monkeypatch):
    g = OnnxGraph()
    q, k, v = (g.input([1, 2, 70, 8]) for _ in range(3))
    scores = g.Softmax(g.MatMul(q, g.Transpose(k, perm=(0, 1, 3, 2))), axis=-1)
    model = g.finish(g.Neg(g.MatMul(scores, v))).SerializeToString()
    inputs = list(np.random.default_rng(1).uniform(-1, 1, [3, 1, 2, 70, 8]).astype(np.float32))
    shares = np.exp(inputs[0].astype(float) @ inputs[1].swapaxes(2, 3))
    want = np.float32(-shares / shares.sum(3, keepdims=True) @ inputs[2])
    monkeypatch.setenv("KERNEL_GROUP_SIZE", "24")
    library = "-D", f"library={BUILD / 'tests/gpu/libsmall_groups.so'}"
    for is_cached in False, True:
        done, outputs = attempt(model, inputs, *OPENCL, *library, "--verbose", "--cache", tmp_path)
        assert done.returncode == 0, done.stderr
        assert ("allows only 24 threads" in done.stderr) != is_cached
        assert_same(outputs[0], want)
    done, _ = attempt(model, inputs, *OPENCL, *library, "-D", "kernels=tiled")
    assert done.returncode == 1 and "allows 24" in done.stderr, done.stderr


@unsanitised
def test_oclgrind_finds_nothing(tmp_path):
    log = tmp_path / "log"
    checks = {"OCLGRIND_DATA_RACES": "1", "OCLGRIND_CHECK_API": "1", "OCLGRIND_LOG": str(log)}
    library = "library=/usr/lib/oclgrind/liboclgrind-rt.so"
    assert "Oclgrind" in program("test_opencl", "4", "kernels=tiled", library, **checks)
    assert log.read_text() == ""  # It exits with 0 whatever it finds.


@unsanitised
def test_the_kernels_are_strictly_opencl_1_2():
    """PoCL and Oclgrind allow extensions, such as variadic macros, that vendors refuse."""
    folder = ROOT / "delegates/gpu/kernels"
    first = [folder / name for name in ("arguments.h", "prelude.cl", "pointwise.cl")]
    source = "".join(path.read_text() for path in dict.fromkeys([*first, *folder.glob("*.cl")]))
    clang = max(Path("/usr/bin").glob("clang-[0-9]*"))  # PoCL's package brings it.
    flags = "-x cl -cl-std=CL1.2 -target spir -fsyntax-only -pedantic-errors -Wall -Werror"
    for variant in [], ["-DTILED", "-DHALF"]:
        command = [clang, *flags.split(), "-DGROUP=64", *variant, "-"]
        subprocess.run(command, input=source, text=True, check=True)


def test_the_kernels_use_no_reserved_word():
    """Clang lets these pass, but a vendor's compiler need not. From OpenCL C's reserved data types
    and keywords, with those of later versions and of C++, as which CUDA compiles the kernels."""
    reserved = r"""
        (bool|quad|double)\d+ | quad | double | complex | imaginary | long | (float|double)\d+x\d+
        | (u?(char|short|int|long)|half|float)(?!(2|3|4|8|16)$)\d+
        | global | local | constant | private | generic | kernel | read_only | write_only
        | read_write | uniform | pipe | image\dd\w*_t | sampler_t | event_t | queue_t | ndrange_t
        | class | new | delete | this | template | typename | namespace | public | protected
        | friend | virtual | explicit | export | mutable | throw | try | catch | using | not | xor
    """
    for path in (ROOT / "delegates/gpu/kernels").iterdir():
        if path.suffix == ".cu":  # No OpenCL compiler gets past its first line.
            continue
        words = set(re.findall(r"\w+", re.sub(r"//.*", "", path.read_text())))
        assert not [word for word in words if re.fullmatch(reserved, word, re.VERBOSE)], path.name


@pytest.mark.parametrize(
    ("driver", "architecture", "installed", "words"),
    [
        (13000, 90, (12, 13), "NVRTC 13.0"),
        (12040, 90, (12, 13), "NVRTC 12.0"),
        (13000, 70, (12, 13), "NVRTC 12.0"),  # Version 13 has dropped this GPU.
        (12040, 90, (13,), "NVRTC 13.0 is too new for the driver, which runs CUDA 12"),
    ],
)
def test_nvrtc_suits_the_driver(driver, architecture, installed, words, tmp_path, monkeypatch):
    libraries = [BUILD / f"tests/gpu/cuda_{n}/libnvrtc.so.{n}" for n in installed]
    monkeypatch.setenv("LD_LIBRARY_PATH", ":".join(str(path.parent) for path in libraries))
    monkeypatch.setenv("DRIVER_VERSION", str(driver))
    monkeypatch.setenv("ARCHITECTURE", str(architecture))
    onnx.save(scaled_product(), path := tmp_path / "model.onnx")
    # Naming the only compiler keeps a real one on this machine out of the choice.
    only = ("-D", f"library={libraries[0]}") if len(libraries) == 1 else ()
    flags = "--json", "--delegate", "cuda", "-D", f"driver={libraries[0]}", *only
    done = twite("inspect", path, *flags)
    assert words in (
        done.stderr if only else json.loads(done.stdout)["delegate"]["device"]["driver"]
    )


@unsanitised
def test_nvrtc_compiles_every_kernel():
    program("test_nvrtc", f"library={next(PACKAGES.glob('nvidia/*/lib/libnvrtc.so.*'))}")


def excited_blocks():
    """What MobileNetV3 and EfficientNet add: squeeze and excitation, hard swish and swish."""
    net = onnx_networks.Layers([1, 3, 40, 40], 3)
    x = net.each("HardSwish", net.conv(net.start, 16, 3, 2))
    for gate in "HardSigmoid", "Sigmoid":
        y = net.conv(net.conv(x, 48, 1), None, 5)
        y = net.each("Mul", y, net.g.Sigmoid(y))
        squeezed = net.each("Relu", net.conv(net.each("GlobalAveragePool", y), 6, 1))
        y = net.each("Mul", y, net.each(gate, net.conv(squeezed, 48, 1)))
        x = net.each("Add", x, net.conv(y, 16, 1))
    return net.classify(x)


def placement(path, *flags):
    done = twite("inspect", path, "--delegate", "opencl", "--json", *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["delegate"]


def peer_output(model, x):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"in0": x})[0]


@unsanitised
@pytest.mark.parametrize(
    "make", [onnx_networks.mobilenet_v2, onnx_networks.resnet_50, excited_blocks]
)
def test_a_network_is_one_partition(make, tmp_path):
    onnx.save(make(), tmp_path / "model.onnx")
    report = placement(tmp_path / "model.onnx")
    assert (report["partitions"], report["cpu_nodes"]) == (1, 0)


@pytest.mark.parametrize("make", [onnx_networks.mobilenet_v2, excited_blocks])
def test_a_network_gives_the_peers_answer(make):
    model = make()
    shape = [d.dim_value for d in model.graph.input[0].type.tensor_type.shape.dim]
    x = np.random.default_rng(1).uniform(-1, 1, shape).astype(np.float32)
    (got,) = run_twite(model.SerializeToString(), [x], *OPENCL)
    assert_same(got, peer_output(model, x), relative=1e-5)


def scaled_product():
    """Its rows are free, and it multiplies by their number."""
    g = OnnxGraph()
    x = g.input(["rows", 5])
    rows = g.Cast(g.Gather(g.Shape(x), 0), to=onnx.TensorProto.FLOAT)
    return g.finish(g.Mul(g.MatMul(x, np.arange(15.0).reshape(5, 3)), rows))


@pytest.mark.parametrize("rows", [0, 1, 70])
def test_shapes_are_arguments(rows):
    x = np.arange(5 * rows, dtype=np.float32).reshape(rows, 5)
    (got,) = run_twite(scaled_product().SerializeToString(), [x], *OPENCL)
    assert np.array_equal(got, x @ np.arange(15).reshape(5, 3) * rows)


@unsanitised
def test_the_program_is_cached(tmp_path):
    onnx.save(scaled_product(), path := tmp_path / "model.onnx")
    flags = "--all-partitions", "--cache", tmp_path / "cache"
    assert [placement(path, *flags)["cached_partitions"] for _ in range(2)] == [0, 1]
    (got,) = run_twite(path.read_bytes(), [np.ones((1, 5), np.float32)], *OPENCL, *flags)
    assert got.tolist() == [[30, 35, 40]]


@pytest.mark.parametrize(
    ("delegate", "option", "words"),
    [
        ("opencl", "library=/absent.so", "cannot load OpenCL"),
        ("opencl", "library=libm.so.6", "has no clGetPlatformIDs"),
        ("opencl", "precision=f8", "must be f32 or f16"),
        ("opencl", "device=99", "must be a number from 0 to"),
        ("cuda", "driver=/absent.so", "cannot load NVIDIA's driver"),
    ],
)
def test_a_bad_option_names_its_cause(delegate, option, words):
    model, x = scaled_product().SerializeToString(), np.ones((1, 5), np.float32)
    done, _ = attempt(model, [x], "--delegate", delegate, "-D", option)
    assert done.returncode == 1 and words in done.stderr, done.stderr


def test_no_device_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    done, _ = attempt(scaled_product().SerializeToString(), [np.ones((1, 5), np.float32)], *OPENCL)
    assert done.returncode == 1 and "finds no device" in done.stderr, done.stderr


def test_a_refused_node_has_its_reason(tmp_path):
    g = OnnxGraph()
    volume = g.MaxPool(g.input([1, 2, 4, 4, 4]), kernel_shape=(2, 2, 2))
    model = g.finish(g.CumSum(volume, 0), g.Neg(g.input([3], "int32")))
    onnx.save(model, tmp_path / "model.onnx")
    nodes = placement(tmp_path / "model.onnx", "--all-partitions")["nodes"]
    reasons = {node["op"]: node.get("reason") for node in nodes}
    assert "one or two spatial axes" in reasons["MaxPool"]
    assert "no GPU kernel" in reasons["CumSum"]
    assert "float32, not int32" in reasons["Neg"]
