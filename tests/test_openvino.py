"""The OpenVINO delegate, on the real library's CPU device."""

import json
import sys

import numpy as np
import pytest
from harness import ROOT, assert_same, random, run_litert, run_twite, twite
from harness.command import attempt
from harness.compare import KERNELS

from tests.networks import FORMS, PEER, small_network

# Like those that load libtwite.so, these stay out of the sanitised stage: OpenVINO is not built
# for it.
pytestmark = pytest.mark.in_process
DEMO = ROOT / "demo/fashion.tflite"
OPENVINO = ("--delegate", "openvino", "-D", "device=CPU")


@pytest.fixture(autouse=True)
def library_of_this_environment(monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)


def placement(path, *flags):
    done = twite("inspect", path, "--json", *OPENVINO, *flags)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["delegate"]


def saved(folder, model):
    (folder / "model").write_bytes(bytes(model))
    return folder / "model"


@pytest.mark.parametrize("scheme", ["float32", "float16-weights"])
def test_a_float_network_runs_whole_in_f32(tmp_path, scheme):
    m = small_network(scheme)
    placed = placement(saved(tmp_path, m))
    assert (placed["partitions"], placed["cpu_nodes"], placed["device"]["kind"]) == (1, 0, "cpu")
    for batch in 1, 3:
        inputs = [random("float32", [batch, 16, 16, 8])]
        assert_same(run_twite(m, inputs, *OPENVINO)[0], run_litert(m, inputs)[0], relative=1e-5)


@pytest.mark.parametrize("form", FORMS)
def test_operators(form):
    m = FORMS[form](False)
    inputs = m.default_inputs()
    done, outputs = attempt(m, inputs, *OPENVINO, "--all-partitions")
    assert (done.returncode, done.stderr) == (0, "")  # It would say if it took no node.
    for got, want in zip(outputs, run_litert(m, inputs, PEER), strict=True):
        assert_same(got, want, relative=1e-5)


@pytest.mark.parametrize("setting", ["on", "fast"])
def test_quantised_nodes_go_only_on_request(setting):
    assert "quantized=on" in placement(DEMO)["nodes"][1]["reason"]
    placed = placement(DEMO, "-D", f"quantized={setting}")
    assert (placed["partitions"], placed["cpu_nodes"]) == (1, 0)


@pytest.mark.parametrize("scheme", ["int8-per-channel", "uint8"])
def test_quantised_results_are_as_close_as_litert_is_to_itself(scheme):
    m = small_network(scheme)
    inputs = [random(m.kind, [512, 16, 16, 8])]
    peers = [run_litert(m, inputs, kernels)[0].astype(float) for kernels in KERNELS]
    (got,) = run_twite(m, inputs, *OPENVINO, "-D", "quantized=on")
    between_peers = [np.abs(a - b) for a in peers for b in peers]
    ours = min((np.abs(got - peer) for peer in peers), key=np.mean)
    assert ours.mean() <= max(gap.mean() for gap in between_peers)
    assert ours.max() <= max(gap.max() for gap in between_peers)


def test_programs_are_cached(tmp_path):
    m = small_network("float32")
    path, cache = saved(tmp_path, m), ("--cache", tmp_path / "cache")
    assert [placement(path, *cache)["cached_partitions"] for _ in range(2)] == [0, 1]
    inputs = m.default_inputs()
    assert_same(run_twite(m, inputs, *OPENVINO, *cache)[0], run_litert(m, inputs)[0], relative=1e-5)
    (file,) = (tmp_path / "cache").iterdir()
    file.write_bytes(file.read_bytes()[:-1] + b"?")
    assert [placement(path, *cache)["cached_partitions"] for _ in range(2)] == [0, 1]


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("library=/no/such.so", "cannot load OpenVINO (tried /no/such.so"),
        ("library=libm.so.6", "is not OpenVINO"),
        ("device=TPU", "OpenVINO has no device TPU; it has: CPU"),
        ("precision=f8", "f32"),
    ],
)
def test_what_is_missing_is_named(option, words):
    done = twite("inspect", DEMO, *OPENVINO, "-D", option)
    assert done.returncode == 1 and words in done.stderr, done.stderr


def test_devices_are_listed():
    (listed,) = json.loads(twite("devices", "--delegate=openvino", "--json").stdout)["delegates"]
    assert any(d["kind"] == "cpu" and "OpenVINO 20" in d["driver"] for d in listed["devices"])
