"""The com.microsoft operators against ONNX Runtime, over their attributes and optional inputs."""

import pytest

from tests.onnx.microsoft import FAMILIES, with_answers


@pytest.mark.in_process
@pytest.mark.parametrize("family", FAMILIES)
def test_every_attribute_and_optional_input(family):
    for net in FAMILIES[family]():
        rounds = net.nodes[0].op_type.startswith(("QLinear", "QGemm"))
        net.check_in_process(steps=int(rounds))


@pytest.mark.in_process
def test_what_onnx_runtime_runs_only_on_a_gpu():
    for net, wanted in with_answers():
        net.check_in_process(wanted)
