"""compat/onnxruntime declares what ONNX Runtime's published header does."""

import os
import re
import subprocess
from pathlib import Path

from harness import ROOT

from tests.onnxruntime.api import ENTRIES

OURS = ROOT / "compat/onnxruntime"
HEADERS = Path(os.environ.get("ORT_HEADERS", ROOT / "build/onnxruntime-headers"))
START = """
#include <stddef.h>
#include "onnxruntime_c_api.h"
#define SAME(a, b) _Static_assert((long)(a) == (long)(b), #b);
#define TYPE(a, b) _Static_assert(__builtin_types_compatible_p(a, __typeof__(b)), #b);
"""
# The names of the elements' types that are not the same in twite.h.
ELEMENTS = {"FLOAT": "F32", "DOUBLE": "F64", "COMPLEX64": "C64", "BFLOAT16": "BF16"}


def compile_checks(*checks):
    command = ["cc", "-std=c11", "-fsyntax-only", "-isystem", HEADERS, "-xc", "-"]
    source = "\n".join([START, *checks])
    done = subprocess.run(command, input=source, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr[:4000]


def published(pattern):
    command = ["cc", "-E", "-P", "-w", "-xc", HEADERS / "onnxruntime_c_api.h"]
    return re.search(pattern, subprocess.check_output(command, text=True), re.DOTALL)[1]


def test_the_table_has_every_entry_in_its_place():
    places = (f"SAME({i} * sizeof(void *), offsetof(OrtApi, {e}))" for i, e in enumerate(ENTRIES))
    compile_checks(*places, f"SAME({len(ENTRIES)} * sizeof(void *), sizeof(OrtApi))")


def test_the_functions_have_the_published_types():
    compile_checks(
        "#define GIVES(result, name, ...) TYPE(result (*)(__VA_ARGS__), ((OrtApi *)0)->name)",
        "#define HAS(name, ...) GIVES(OrtStatus *, name, __VA_ARGS__)",
        *(f"#define {kind}(name)" for kind in ("TAKES", "LACKS", "TABLE", "EMPTY")),
        f'#include "{OURS}/entries.h"',
    )


def test_only_entries_that_return_a_status_are_given_one():
    members = published(r"struct OrtApi {(.*?)}")
    with_status = set(re.findall(r";?\s*OrtStatus(?:Ptr|\*)\s*\(\s*\*\s*(\w+)\)", members))
    assert with_status == {name for name, e in ENTRIES.items() if e.result == "status"}


def test_the_constants_and_structs_agree():
    types = (OURS / "types.h").read_text().replace("#pragma once", "")
    checks = [f"SAME(our_{name}, {name})" for name in re.findall(r"(\w+) = -?\d+", types)]
    checks += [f"SAME(sizeof(our_{n}), sizeof({n}))" for n in re.findall(r"} (\w+);", types)]
    for name, body in re.findall(r"struct (\w+) {(.*?)}", types, re.DOTALL):
        for field in re.findall(r"\(\*(\w+)\)", body):
            checks.append(f"SAME(offsetof(our_{name}, {field}), offsetof({name}, {field}))")
    assert len(checks) > 30
    compile_checks(re.sub(r"\b(?=Ort|ORT_|ONNX|RunAsync)", "our_", types), *checks)


def test_the_types_of_elements_have_the_published_numbers():
    names = re.findall(r"DATA_TYPE_(\w+)", published(r"enum ONNXTensorElementDataType {(.*?)}"))
    ours = dict(re.findall(r"\[(\d+)] = TWITE_(\w+)", (OURS / "type_info.c").read_text()))
    for number, name in enumerate(names):
        if name not in ("UNDEFINED", "COMPLEX128"):
            short = re.sub(r"^(U)INT|^(I)NT|^(F)LOAT", r"\1\2\3", ELEMENTS.get(name, name))
            assert ours[str(number)].replace("_", "") == short
