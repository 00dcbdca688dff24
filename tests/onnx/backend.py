"""Runs the node tests of the onnx package's backend suite through twite.onnx_backend.

    PYTHONPATH=build/python python -m tests.onnx.backend [--peer] [--reference] [REGEX]

prints each test that does not pass, and the counts; with --peer, ONNX Runtime's counts too.
Those are a lower bound: it is fed NumPy arrays, and takes none of bfloat16 or 4-bit values.
"""

import argparse
import re
from collections import Counter

import numpy as np
import twite
from onnx.backend.test.runner import Runner
from onnx.reference import ReferenceEvaluator
from twite import onnx_backend

from tests.onnx.suite import as_array, cases, is_inference

# The suite holds one draw of NumPy's generator, which no other can be expected to repeat.
RANDOM = {"Bernoulli", "RandomUniformLike"}


def operators(graph):
    for node in graph.node:
        yield node.op_type
        for attribute in node.attribute:
            yield from operators(attribute.g)


def flattened(values):
    """A sequence becomes its length and then its items, and an absent value -1."""
    for value in values:
        if isinstance(value, list):
            yield np.array(len(value))
            yield from (np.array(str(x)) if isinstance(x, dict) else as_array(x) for x in value)
        else:
            yield np.array(-1) if value is None else value


def judge(case, expected, outputs):
    expected, outputs = list(flattened(expected)), list(flattened(outputs))
    if RANDOM & set(operators(case.model.graph)):
        alike = [(x.dtype, x.shape) for x in outputs] == [(x.dtype, x.shape) for x in expected]
        return "random" if alike else "wrong", ""
    try:
        with np.errstate(all="ignore"):
            Runner.assert_similar_outputs(expected, outputs, case.rtol, case.atol)
    except (AssertionError, TypeError) as fault:
        return "wrong", " ".join(str(fault).split())
    return "passed", ""


def is_answer_at_fault(case, inputs, expected, outputs):
    """Whether the suite's answer, worked out in float32, misses by more than its own tolerance
    what ONNX's reference gives in float64, while `outputs` are within that tolerance of it."""
    if any(x.dtype != np.float32 for x in flattened(expected)):
        return False
    wide = [x.astype(np.float64) if x.dtype == np.float32 else x for x in inputs]
    names = [value.name for value in case.model.graph.input]
    exact = ReferenceEvaluator(case.model).run(None, dict(zip(names, wide, strict=True)))
    exact = [x.astype(y.dtype) for x, y in zip(exact, expected, strict=True)]
    return [judge(case, exact, given)[0] for given in (expected, outputs)] == ["wrong", "passed"]


def verdict(case, **options):
    """One of passed, random, more exact, refused (by name) and wrong, and the details."""
    for data_set in case.data_sets:
        inputs, expected = ([as_array(value) for value in values] for values in data_set)
        try:
            outputs = onnx_backend.run_model(case.model, inputs, **options)
        except twite.Error as error:
            names = {*operators(case.model.graph), *(f'"{i.name}"' for i in case.model.graph.input)}
            is_named = "not supported" in str(error) and any(n in str(error) for n in names)
            return "refused" if is_named else "wrong", str(error)
        outcome = judge(case, expected, outputs)
        if outcome[0] == "wrong" and is_answer_at_fault(case, inputs, expected, outputs):
            return "more exact", outcome[1]
        if outcome[0] != "passed":
            return outcome
    return "passed", ""


def peer_verdict(case):
    import onnxruntime

    onnxruntime.set_default_logger_severity(4)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    inputs, expected = case.data_sets[0]
    try:
        session = onnxruntime.InferenceSession(case.model.SerializeToString(), options)
        names = [value.name for value in case.model.graph.input]
        outputs = session.run(None, dict(zip(names, map(as_array, inputs), strict=True)))
    except Exception as fault:  # Its errors share no narrower class.
        return "refused", str(fault)
    return judge(case, [as_array(value) for value in expected], outputs)


def print_counts(who, chosen, results):
    for title, wanted in (
        ("outside training, images and text normalisation", is_inference),
        ("the whole suite", bool),
    ):
        counts = Counter(r[0] for case, r in zip(chosen, results, strict=True) if wanted(case))
        share = counts["passed"] / max(counts.total(), 1)
        print(f"{who}, {title}: {share:.1%} of {counts.total()}: {dict(counts.most_common())}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only tests whose names match")
    parser.add_argument("--peer", action="store_true", help="count for ONNX Runtime too")
    parser.add_argument("--reference", action="store_true", help="use the reference kernels")
    arguments = parser.parse_args()
    chosen = [case for case in cases() if re.search(arguments.pattern, case.name)]
    results = [verdict(case, reference=arguments.reference) for case in chosen]
    for case, (outcome, details) in zip(chosen, results, strict=True):
        if outcome == "wrong" or (outcome != "passed" and is_inference(case)):
            print(f"{outcome} {case.name}: {details[:400]}")
    print_counts("Twite", chosen, results)
    if arguments.peer:
        print_counts("ONNX Runtime", chosen, [peer_verdict(case) for case in chosen])


if __name__ == "__main__":
    main()
