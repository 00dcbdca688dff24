"""install() lasts for a process, so each script has one of its own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

from tests.python.models import difference_and_sum, product

pytestmark = [pytest.mark.in_process, pytest.mark.usefixtures("in_scratch")]


@pytest.fixture(params=["beside the real one", "alone"])
def is_alone(request):
    return request.param == "alone"


def run(script, is_alone=False):
    """Alone, it sees Twite and NumPy, and no other package."""
    flags, paths = ["-W", "error"], [os.environ["PYTHONPATH"]]
    if is_alone:
        Path("site").mkdir()
        for folder in Path(np.__file__).parents[1].glob("numpy*"):
            Path("site", folder.name).symlink_to(folder)
        flags, paths = [*flags, "-S"], [*paths, "site"]
    command = [sys.executable, *flags, "-c", textwrap.dedent(script)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    ended = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
    return ended.stdout


def test_onnxruntime(is_alone):
    Path("model.onnx").write_bytes(product().SerializeToString())
    script = """
        import importlib.metadata, importlib.util, pathlib
        import twite.onnxruntime
        twite.onnxruntime.install()
        twite.onnxruntime.install()
        assert importlib.util.find_spec("onnxruntime")
        import onnxruntime.capi.onnxruntime_inference_collection as collection
        import onnxruntime as ort
        from onnxruntime.capi import _pybind_state
        from onnxruntime.capi.onnxruntime_pybind11_state import InvalidGraph, NoSuchFile

        assert ort is twite.onnxruntime and ort.__spec__.name == "twite.onnxruntime"
        assert collection.InferenceSession is ort.InferenceSession
        assert NoSuchFile is _pybind_state.NoSuchFile is ort.NoSuchFile
        assert importlib.metadata.version("onnxruntime") == ort.__version__
        assert importlib.metadata.packages_distributions()["onnxruntime"] == ["onnxruntime"]
        assert importlib.util.find_spec("onnxruntime.training") is None
        print(ort.InferenceSession("model.onnx").run(None, {"in0": [[1, 0, 0]]})[0])
        assert "/onnxruntime/capi/" not in pathlib.Path("/proc/self/maps").read_text()
    """
    assert run(script, is_alone) == "[[0. 1. 2. 3.]]\n"


def test_the_real_packages_tools_run_on_twite():
    Path("model.onnx").write_bytes(product().SerializeToString())
    script = """
        import logging, twite.onnxruntime
        twite.onnxruntime.install()
        logging.disable(logging.WARNING)
        from onnxruntime import InferenceSession, quantization
        quantization.quantize_dynamic("model.onnx", "int8.onnx")
        print(InferenceSession("int8.onnx").run(None, {"in0": [[1, 0, 0]]})[0].round())
    """
    assert run(script) == "[[0. 1. 2. 3.]]\n"


def test_without_the_real_package_a_tool_says_so():
    script = """
        import numpy as np, twite.onnxruntime
        twite.onnxruntime.install()
        from onnxruntime.transformers.io_binding_helper import TypeHelper
        assert TypeHelper.ort_type_to_numpy_type("tensor(float)") is np.float32
        try:
            import onnxruntime.quantization
        except ImportError as error:
            print(error)
    """
    assert run(script, True).startswith("Twite does not provide onnxruntime.quantization: ")


def test_installing_late_warns():
    script = """
        import onnxruntime, pytest, twite.onnxruntime
        with pytest.warns(UserWarning, match="imported before"):
            twite.onnxruntime.install()
        import onnxruntime
        assert onnxruntime is twite.onnxruntime
    """
    run(script)


def test_litert(is_alone):
    Path("model.tflite").write_bytes(difference_and_sum())
    script = """
        import importlib.metadata
        import twite.litert
        twite.litert.install()
        import ai_edge_litert, tflite_runtime.interpreter as tflite
        from ai_edge_litert.interpreter import Interpreter

        assert tflite is ai_edge_litert.interpreter is twite.litert
        assert importlib.metadata.version("ai-edge-litert") == ai_edge_litert.__version__
        print([x["name"] for x in Interpreter("model.tflite").get_output_details()])
        try:
            import ai_edge_litert.compiled_model
        except ImportError as error:
            print(error.name)
    """
    assert run(script, is_alone) == "['difference', 'sum']\nai_edge_litert.compiled_model\n"
