"""The node tests of ONNX's backend suite. backend.py runs a part of them, and gives details."""

import re
import tomllib
import unittest
from pathlib import Path

import numpy as np
import onnx.backend.test
import pytest
from twite import onnx_backend

from tests.onnx import backend

pytestmark = pytest.mark.in_process


def listed_tests():
    """The group of each test that is expected not to pass, by the test's name."""
    groups = tomllib.loads(Path(__file__).with_name("not_passing.toml").read_text())["group"]
    pairs = [(f"test_{name}", group) for group in groups for name in group["tests"].split()]
    assert len(dict(pairs)) == len(pairs), "a test is listed twice"
    return dict(pairs)


def surprises(verdicts, listed):
    """A line for each way in which the verdicts differ from the list, with wrong values first."""
    wrong = []
    others = [f"{name} is listed, and no longer exists" for name in listed.keys() - verdicts.keys()]
    for name, (outcome, details) in verdicts.items():
        group = listed.get(name, {"outcome": "passed"})
        if outcome == "wrong":
            wrong.append(f"WRONG: {name}: {details[:300]}")
        elif outcome != group["outcome"]:
            others.append(
                f"{name}: {outcome}, where {group['outcome']} was expected. {details[:300]}"
            )
        elif outcome == "refused" and not re.search(group["error"], details):
            others.append(f"{name} is refused for another reason: {details[:300]}")
    return wrong + others


def test_the_suite_passes_but_for_the_listed_tests():
    verdicts = {case.name: backend.verdict(case) for case in backend.cases()}
    found = surprises(verdicts, listed_tests())
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("verdicts", "listed", "words"),
    [
        ({"a": ("passed", "")}, {"outcome": "refused"}, "passed, where refused was expected"),
        ({"a": ("refused", "")}, None, "refused, where passed was expected"),
        ({"b": ("passed", "")}, {"outcome": "refused"}, "no longer exists"),
        ({"a": ("refused", "rank")}, {"outcome": "refused", "error": "type"}, "another reason"),
        ({"a": ("wrong", "")}, {"outcome": "wrong"}, "WRONG"),
    ],
)
def test_each_departure_from_the_list_is_reported(verdicts, listed, words):
    (line,) = surprises(verdicts, {"a": listed} if listed else {})
    assert words in line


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
