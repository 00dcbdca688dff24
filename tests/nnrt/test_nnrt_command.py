"""The NNRt delegate through the command, on the stand-in. stand_in.h describes its settings."""

import numpy as np
import pytest
from harness import BUILD, assert_same, random, single
from harness.command import attempt

from bench.onnx_graph import OnnxGraph
from bench.onnx_networks import mobilenet_v2
from tests.onnx.texts import peer_outputs

LIBRARY = BUILD / "tests/nnrt/libneural_network_runtime.so"
NNRT = "--delegate", "nnrt", "--all-partitions", "-D", f"library={LIBRARY}"
X = np.float32([[1, 4, 9]])
ROOT_OF_X = single("SQRT", [X])


@pytest.fixture
def built(tmp_path, monkeypatch):
    """Gives what has been compiled since it was last called."""
    log = tmp_path / "log"
    monkeypatch.setenv("NNRT_LOG", str(log))

    def take():
        lines = log.read_text().split() if log.exists() else []
        log.unlink(missing_ok=True)
        return lines

    return take


def test_mobilenet_v2_runs_whole(built):
    model, picture = mobilenet_v2(), random("float32", [1, 3, 224, 224])
    done, outputs = attempt(model.SerializeToString(), [picture], *NNRT, "-D", "device=strict")
    assert (done.returncode, done.stderr) == (0, "")
    assert_same(outputs[0], peer_outputs(model, [picture])[0], relative=1e-4)
    operations = [name.rstrip("+") for name in built()]
    counts = {"CONV2D": 35, "DEPTHWISE_CONV2D_NATIVE": 17, "ADD": 10, "FULL_CONNECTION": 1}
    assert {name: operations.count(name) for name in counts} == counts


def test_the_cache(built, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    flags = *NNRT, "--cache", tmp_path / "cache", "-D", f"scratch={scratch}"
    for x, wanted in (X, "SQRT"), (X, "restored"), (X[:, :2], "SQRT"), (X, "restored"):
        done, outputs = attempt(ROOT_OF_X, [x], *flags)
        assert (done.returncode, done.stderr, built()[-1]) == (0, "", wanted)
        assert_same(outputs[0], np.sqrt(x))
        assert not list(scratch.iterdir())


@pytest.mark.parametrize("trouble", ["device=bare", "scratch={}/absent"])
def test_a_model_runs_where_it_cannot_be_cached(trouble, built, tmp_path):
    flags = *NNRT, "--cache", tmp_path / "cache", "-D", trouble.format(tmp_path)
    done, outputs = attempt(single("NEG", [X]), [X], *flags)
    assert "is not cached" in done.stderr and built() == ["NEG"]
    assert_same(outputs[0], -X)


@pytest.mark.parametrize(
    ("devices", "option", "words"),
    [
        ("NPU_plain", "library={}/absent.so", "absent.so"),
        ("", "precision=f32", "no NPU; its devices are: none"),
        ("HIAI_F,CPU_plain", "precision=f32", "no NPU; its devices are: CPU_plain"),
        ("NPU_plain", "device=kirin", "no device named kirin; its devices are: NPU_plain"),
        ("NPU_plain", "performance=fast", "extreme"),
        ("NPU_bare", "precision=f16", "OH_NNCompilation_Build: that is not permitted"),
    ],
)
def test_a_failure_says_why(devices, option, words, monkeypatch, tmp_path):
    monkeypatch.setenv("NNRT_DEVICES", devices)
    done, _ = attempt(single("NEG", [X]), [X], *NNRT, "-D", option.format(tmp_path))
    assert done.returncode == 1 and words in done.stderr, done.stderr


def test_a_graph_that_is_refused_only_once_its_shapes_are_known():
    g = OnnxGraph()
    model = g.finish(g.Sqrt(g.input([1, "length"]))).SerializeToString()
    done, _ = attempt(model, [X], *NNRT, "-D", "device=bare")
    assert done.returncode == 1 and "Sqrt" in done.stderr and "device refuses it" in done.stderr
    done, outputs = attempt(model, [X], *NNRT, "-D", "device=bare", "--fallback")
    assert "device refuses it" in done.stderr
    assert_same(outputs[0], np.sqrt(X))


def test_too_many_inputs():
    g = OnnxGraph()
    model = g.finish(g.Sum(*(g.input([1]) for _ in range(201)))).SerializeToString()
    done, _ = attempt(model, [X[0, :1]] * 201, *NNRT)
    assert done.returncode == 1 and "at most 200 inputs" in done.stderr
