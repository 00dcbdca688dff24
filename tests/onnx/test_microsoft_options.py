"""The com.microsoft operators against ONNX Runtime, over their attributes and optional inputs."""

import pytest
from harness.command import keep_seed

from tests.onnx.microsoft import FAMILIES, with_answers


@pytest.mark.in_process
@pytest.mark.parametrize("family", FAMILIES)
def test_every_attribute_and_optional_input(family):
    nets = list(FAMILIES[family]())
    for net in {(n.nodes[0].op_type, len(n.nodes[0].input)): n for n in nets}.values():
        keep_seed(net.model().SerializeToString())
    for net in nets:
        rounds = net.nodes[0].op_type.startswith(("QLinear", "QGemm"))
        net.check_in_process(steps=int(rounds))


@pytest.mark.in_process
def test_what_onnx_runtime_runs_only_on_a_gpu():
    for net, wanted in with_answers():
        net.check_in_process(wanted)
        keep_seed(net.model().SerializeToString())
