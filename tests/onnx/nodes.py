"""Small models built from arrays, and their comparison with ONNX Runtime."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from harness.command import attempt, run_twite, twite
from harness.compare import assert_same
from onnx import helper, numpy_helper

from tests.onnx.texts import peer_outputs

MS = "com.microsoft."


@dataclass
class Fed:
    """An array, or a sequence of them, that the run supplies. Any other is a constant."""

    array: np.ndarray | list


def declared(name, x, is_open):
    if isinstance(x, list):
        kind = helper.np_dtype_to_tensor_dtype(x[0].dtype)
        return helper.make_tensor_sequence_value_info(name, kind, None)
    shape = [None] * x.ndim if is_open and x.ndim > 1 else x.shape
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), shape)


class Net:
    def __init__(self, opset=21):
        self.opset, self.nodes, self.constants, self.inputs = opset, [], [], {}

    def value(self, operand):
        if operand is None or isinstance(operand, str):
            return operand or ""
        name = f"v{len(self.constants) + len(self.inputs)}"
        if isinstance(operand, Fed):
            given = operand.array
            is_sequence = isinstance(given, list) and isinstance(given[0], np.ndarray)
            self.inputs[name] = given if is_sequence else np.asarray(given)
        else:
            self.constants.append(numpy_helper.from_array(np.asarray(operand), name))
        return name

    def op(self, kind, *operands, outputs=1, **attributes):
        """`outputs` is a count, or the places of those that are named."""
        places = range(outputs) if isinstance(outputs, int) else outputs
        names = [f"n{len(self.nodes)}_{i}" * (i in places) for i in range(max(places) + 1)]
        domain, _, kind = kind.rpartition(".")
        inputs = [self.value(operand) for operand in operands]
        self.nodes.append(helper.make_node(kind, inputs, names, domain=domain, **attributes))
        return names[0]

    def model(self, is_open=False):
        """Its outputs are the last node's. An open one does not fix its inputs' extents."""
        inputs = [declared(name, x, is_open) for name, x in self.inputs.items()]
        outputs = [onnx.ValueInfoProto(name=name) for name in self.nodes[-1].output if name]
        if self.nodes[-1].op_type.endswith("Attention") and any(self.nodes[-1].output[3:]):
            outputs[-1].type.tensor_type.elem_type = onnx.TensorProto.FLOAT  # It is not inferred.
        graph = helper.make_graph(self.nodes, "g", inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid(MS[:-1], 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def peer_outputs(self):
        return peer_outputs(self.model(), list(self.inputs.values()))

    def check(self, wanted=None, steps=0, relative=1e-5):
        inputs = list(self.inputs.values())
        wanted = self.peer_outputs() if wanted is None else wanted
        for is_open, flags in (False, []), (True, []), (False, ["--reference"]):
            outputs = run_twite(self.model(is_open).SerializeToString(), inputs, *flags)
            for i, (got, want) in enumerate(zip(outputs, wanted, strict=True)):
                label = f"output {i} with {flags}"
                assert_same(got, want, steps=steps, relative=relative, label=label)

    def check_in_process(self, wanted=None, steps=0):
        """The same through the Python package, which is quicker for many small models."""
        from twite import load

        wanted = self.peer_outputs() if wanted is None else wanted
        for is_open, reference in (False, False), (True, False), (False, True):
            model = load(self.model(is_open).SerializeToString(), threads=1, reference=reference)
            outputs = model.run(*self.inputs.values()).values()
            for i, (got, want) in enumerate(zip(outputs, wanted, strict=True)):
                label = f"output {i}, {is_open=}, {reference=}, of {self.nodes}"
                assert_same(got, want, steps=steps, relative=1e-5, label=label)

    def refused(self, words):
        done, _ = attempt(self.model().SerializeToString(), list(self.inputs.values()))
        assert done.returncode == 1 and words in done.stderr, done.stderr

    def steps(self):
        """The operator, kernel and output type of each step that does work."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.onnx")
            path.write_bytes(self.model().SerializeToString())
            done = twite("bench", path, "--profile", "--json", "--threads=1")
        steps = json.loads(done.stdout)["steps"]
        return [(s["op"], s["kernel"], s["output"]["type"]) for s in steps if s["kernel"] != "view"]


def single(kind, *operands, opset=21, **attributes):
    net = Net(opset)
    net.op(kind, *operands, **attributes)
    return net
