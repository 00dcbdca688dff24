"""The program in examples/ that adds an operator of its own."""

import subprocess

import numpy as np
import onnx
from harness import BUILD, Model, refused


def softsign_model(tmp_path, kind):
    m = Model()
    x = m.input(kind, [1], signature=[-1])
    m.output(m.op("ADD", [m.custom("Softsign", [m.op("MUL", [x, x])]), x]))
    (tmp_path / "model.tflite").write_bytes(bytes(m))
    return m


def run_example(tmp_path, *numbers):
    command = [BUILD / "examples/custom_operator", tmp_path / "model.tflite", *map(str, numbers)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_custom_operator_runs_between_builtin_ones(tmp_path):
    refused(softsign_model(tmp_path, "float32"), None, "Softsign", "docs/extending.md")
    x = np.array([-3, 0, 0.5])
    done = run_example(tmp_path, *x)
    assert done.returncode == 0, done.stderr
    np.testing.assert_allclose(np.array(done.stdout.split(), float), x * x / (1 + x * x) + x, 1e-5)


def test_custom_operator_refuses_in_its_own_words(tmp_path):
    softsign_model(tmp_path, "int32")
    done = run_example(tmp_path, 1)
    assert done.returncode == 1
    assert "Softsign" in done.stderr
    assert "takes and gives float32" in done.stderr


def test_custom_operator_runs_in_an_onnx_model(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 99]>
        g (float[n] x) => (float[n] y) { y = Softsign (x) }""")  # Twite has none of that opset.
    (tmp_path / "model.tflite").write_bytes(model.SerializeToString())
    done = run_example(tmp_path, -3, 1)
    assert done.stdout.split() == ["-0.75", "0.5"], done.stderr
