"""Checks that delegates/nnrt declares what NNRt's published headers do. It needs a C++ compiler.

Usage: check_headers.py FOLDER

FOLDER is interfaces/kits/c/neural_network_runtime of openharmony/ai_neural_network_runtime.
"""

import re
import subprocess
import sys
from pathlib import Path

OURS = Path(__file__).resolve().parents[2] / "delegates/nnrt"
PROGRAM = """
#include <cstddef>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <type_traits>

#include "neural_network_runtime.h"
namespace ours {
#include "types.h"
}
#include "functions.h"

// Our signatures, read with their types, whose layouts are compared below.
#define SAME(result, name, parameters) \\
  static_assert(std::is_same_v<decltype(name), result parameters>, #name);
NNRT_FUNCTIONS(SAME)

#define CONSTANT(name) static_assert((long)ours::name == (long)::name, #name);
#define TYPE(name) \\
  static_assert(sizeof(ours::name) == sizeof(::name) && alignof(ours::name) == alignof(::name));
#define FIELD(name, field) \\
  static_assert(offsetof(ours::name, field) == offsetof(::name, field) && \\
                std::is_same_v<decltype(ours::name::field), decltype(::name::field)>, #field);
"""


def main():
    if len(sys.argv) != 2:
        return __doc__
    types = (OURS / "types.h").read_text()
    constants, named = re.findall(r"(\w+) = \d+", types), re.findall(r"} (\w+);", types)
    checks = [f"CONSTANT({name})" for name in constants] + [f"TYPE({name})" for name in named]
    for name, body in re.findall(r"struct (\w+) {(.*?)}", types, re.DOTALL):
        checks += [f"FIELD({name}, {field})" for field in re.findall(r"(\w+);", body)]
    command = [
        "c++",
        "-std=c++17",
        "-fsyntax-only",
        "-I",
        sys.argv[1],
        "-I",
        OURS,
        "-x",
        "c++",
        "-",
    ]
    if subprocess.run(command, input=PROGRAM + "\n".join(checks), text=True).returncode:
        return 1
    functions = (OURS / "functions.h").read_text().count("\n  X(")
    print(f"{len(constants)} constants, {len(named)} types and {functions} functions agree")
    return 0


if __name__ == "__main__":
    sys.exit(main())
