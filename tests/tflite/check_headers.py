"""Checks that tflite/ declares what TensorFlow Lite's published headers do.

Usage: check_headers.py FOLDER

FOLDER is a checkout of google-ai-edge/LiteRT.
"""

import re
import subprocess
import sys
from pathlib import Path

OURS = Path(__file__).resolve().parents[2] / "compat/tflite"
# A function that is declared again in another form does not compile.
START = """
#include "tflite/c/c_api.h"
#include "tflite/c/c_api_experimental.h"
#include "functions.h"
#define SAME(a, b) _Static_assert((long)(a) == (long)(b), #b);
"""


def main():
    if len(sys.argv) != 2:
        return __doc__
    types = (OURS / "types.h").read_text()
    checks = [f"SAME(our_{name}, {name})" for name in re.findall(r"(\w+) = \d+", types)]
    checks += [f"SAME(sizeof(our_{n}), sizeof({n}))" for n in re.findall(r"} (\w+);", types)]
    for body, name in re.findall(r"struct [\w ]*{(.*?)} (\w+);", types, re.DOTALL):
        for field in re.findall(r"(\w+)(?:\[])?;", body):
            checks.append(f"SAME(offsetof(our_{name}, {field}), offsetof({name}, {field}))")
    renamed = re.sub(r"\b(?=k?TfLite)", "our_", types.replace("#pragma once", ""))
    command = ["cc", "-std=c2x", "-fsyntax-only", "-I", sys.argv[1], "-iquote", OURS, "-xc", "-"]
    if subprocess.run(command, input="\n".join([START, renamed, *checks]), text=True).returncode:
        return 1
    published = re.sub(r"//.*", "", Path(sys.argv[1], "tflite/core/c/c_api.h").read_text())
    theirs, ours = (
        set(re.findall(r"(TfLite\w+)\(", text))
        for text in (published, (OURS / "functions.h").read_text())
    )
    if theirs - ours:
        return f"These are missing: {sorted(theirs - ours)}"
    print(f"{len(ours)} functions, and {len(checks)} constants, sizes and offsets agree")
    return 0


if __name__ == "__main__":
    sys.exit(main())
