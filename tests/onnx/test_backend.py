"""The node tests of ONNX's backend suite. backend.py runs a part of them, and gives details."""

from tests.onnx import backend


def test_the_suite_passes_or_is_refused_by_name():
    cases = backend.cases()
    results = list(zip(cases, backend.verdicts(cases), strict=True))
    assert not {case.name: details[:300] for case, (how, details) in results if how == "wrong"}
    counted = [how for case, (how, _) in results if backend.is_counted(case)]
    assert len(counted) > 1500
    assert counted.count("passed") >= 0.97 * len(counted)
