"""The node tests of ONNX's backend suite. backend.py runs a part of them, and gives details."""

import unittest

import numpy as np
import onnx.backend.test
import pytest
from twite import onnx_backend

from tests.onnx import backend

pytestmark = pytest.mark.in_process


def test_the_suite_passes_or_is_refused_by_name():
    cases = backend.cases()
    results = [(case, backend.verdict(case)) for case in cases]
    assert not {case.name: details[:300] for case, (how, details) in results if how == "wrong"}
    counted = [how for case, (how, _) in results if backend.is_counted(case)]
    assert len(counted) > 1500
    assert counted.count("passed") >= 0.97 * len(counted)


def test_the_suite_s_own_runner_drives_the_backend():
    backend.cases()  # Quietly.
    suite = onnx.backend.test.BackendTest(onnx_backend).test_cases["OnnxBackendNodeModelTest"]
    result = unittest.TestResult()
    unittest.TestSuite(
        map(suite, ["test_add_cpu", "test_split_zero_size_splits_opset18_cpu", "test_add_cuda"])
    ).run(result)
    assert (result.errors, result.failures, result.testsRun, len(result.skipped)) == ([], [], 3, 1)


def test_one_node():
    node, x = onnx.helper.make_node("Sub", ["a", "b"], ["c"]), np.float32([1, 2])
    np.testing.assert_array_equal(onnx_backend.run_node(node, [3 * x, x])["c"], 2 * x)
