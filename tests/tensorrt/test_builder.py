"""NVIDIA's own parser and builder take what the TensorRT plug-in would give them.

TensorRT for RTX builds without a GPU. It is another edition than the plug-in loads, with the same
parser. No engine is run.
"""

import json
import subprocess

import onnx
import pytest
import tensorrt_rtx_bindings as trt
from harness.command import BUILD, twite

from bench import onnx_networks

WRITER = BUILD / "tests/tensorrt/twite-writer.so"
LOGGER = trt.Logger(trt.Logger.ERROR)


def fault_in(path):
    builder = trt.Builder(LOGGER)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser, config = trt.OnnxParser(network, LOGGER), builder.create_builder_config()
    if not parser.parse(path.read_bytes()):
        return parser.get_error(0).desc()
    ends = [network.get_input(i) for i in range(network.num_inputs)]
    ends += [network.get_output(i) for i in range(network.num_outputs)]
    assert all(end.name.startswith(("input_", "output_")) for end in ends)
    assert all(end.dtype == trt.float32 for end in ends)
    config.clear_flag(trt.BuilderFlag.TF32)
    config.num_compute_capabilities = 1
    config.set_compute_capability(trt.ComputeCapability.SM86, 0)
    return None if builder.build_serialized_network(network, config) else "no engine was built"


def build_all(folder):
    paths = sorted(folder.glob("*-*.onnx"))
    faults = [f"{path.name}: {fault}" for path in paths if (fault := fault_in(path))]
    assert not faults, "\n".join(faults)
    return len(paths)


def test_random_graphs(tmp_path):
    subprocess.run([WRITER.with_name("write_partitions"), WRITER, tmp_path], check=True)
    assert build_all(tmp_path) > 150


@pytest.mark.parametrize("precision", ["f32", "f16"])
@pytest.mark.parametrize("name", ["mobilenet_v2", "resnet_50", "encoder"])
def test_a_network_is_one_engine(name, precision, tmp_path):
    onnx.save(getattr(onnx_networks, name)(), path := tmp_path / "model.onnx")
    options = "-D", f"prefix={tmp_path}/part", "-D", f"precision={precision}"
    done = twite("inspect", path, "--json", "--delegate", WRITER, *options)
    assert json.loads(done.stdout)["delegate"]["cpu_nodes"] == 0, done.stderr
    assert build_all(tmp_path) == 1
