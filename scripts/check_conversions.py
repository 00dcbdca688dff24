"""Converts each case in a folder to ONNX, and runs the result in ONNX Runtime.

A case is a folder with model.*, data.npz (in0, ..., out0, ...) and case.json, whose "bound" holds
the error allowed in each output. A float case must convert and give its outputs, unless it has
control flow, state or custom operators. Engines round integers their own way, so of a quantised
one that converts only the outputs' types and shapes are checked.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

BEYOND_ONNX = re.compile(r"(?i)if|while|loop|scan|(read|assign)_?variable")
QUANTISED = {"QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear"}


def check(twite: str, folder: Path, target: Path) -> str:
    """What became of the case. A fault is raised."""
    case = json.loads((folder / "case.json").read_text())
    command = [twite, "convert", str(next(folder.glob("model.*"))), str(target)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        listed = re.search(r"written as ONNX: ([^.\n]*)", done.stderr)
        assert done.returncode == 1 and listed, done.stderr
        if any(BEYOND_ONNX.fullmatch(name) for name in listed[1].split(", ")):
            return "refused for control flow or state"
        assert re.search(r"int(8|16)", folder.name), done.stderr
        return "quantised, and refused"
    model = onnx.load(target)
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(target, options)
    data = np.load(folder / "data.npz")
    feeds = {given.name: data[f"in{i}"] for i, given in enumerate(model.graph.input)}
    is_quantised = any(node.op_type in QUANTISED for node in model.graph.node)
    for i, (got, bound) in enumerate(zip(session.run(None, feeds), case["bound"], strict=True)):
        want = data[f"out{i}"]
        assert (got.dtype, got.shape) == (want.dtype, want.shape), f"out{i} is {got.shape}"
        if not is_quantised:
            np.testing.assert_allclose(got.astype(float), want.astype(float), rtol=0, atol=bound)
    return "quantised, and run" if is_quantised else "passed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("twite")
    parser.add_argument("cases", type=Path)
    arguments = parser.parse_args()
    results: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for path in sorted(arguments.cases.rglob("case.json")):
            try:
                results[check(arguments.twite, path.parent, Path(scratch, "out.onnx"))] += 1
            except Exception as fault:  # ONNX Runtime's own have no common base.
                print(f"FAIL {path.parent.name}: {' '.join(str(fault).split())[:400]}", flush=True)
                results["failed"] += 1
    print("; ".join(f"{count} {result}" for result, count in results.most_common()))
    return int(results["failed"] > 0 or results["passed"] == 0)


if __name__ == "__main__":
    sys.exit(main())
