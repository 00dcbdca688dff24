"""The benchmark of single operators leaves none out, and Twite runs each of its cases."""

import pytest
from harness import library_path

from bench import binding
from bench.operators import onnx_cases, tflite_cases

pytestmark = pytest.mark.in_process
each_format = pytest.mark.parametrize("cases", [onnx_cases, tflite_cases], ids=["onnx", "tflite"])


@each_format
def test_every_operator_has_a_case_or_a_reason(cases):
    timed = {name.partition(",")[0] for name in cases.CASES}
    untimed = {name for names in cases.UNTIMED.values() for name in names.split()}
    assert timed | untimed == cases.operators()
    assert not timed & untimed


@each_format
def test_every_case_runs(cases):
    library = binding.load(library_path())
    for name, make in cases.CASES.items():
        built = make(64)
        session = binding.Session(library, built.model)
        session.set_inputs(built.inputs)
        session.run()
        assert all(output.size for output in session.outputs()), name
        session.close()
