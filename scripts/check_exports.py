"""Checks that a build's shared libraries export their public names, and nothing else.

Usage: check_exports.py BUILD_FOLDER

It reads the DLLs of a build for Windows, and the dylibs of one for macOS.
"""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SYSTEM_DLLS = {"advapi32.dll", "kernel32.dll", "msvcrt.dll"}


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def declared(pattern: str, *headers: str) -> set[str]:
    return {name for path in headers for name in re.findall(pattern, (ROOT / path).read_text())}


def public_names() -> dict[str, set[str]]:
    core = (f"include/twite/{name}.h" for name in ("twite", "extend", "metadata", "save"))
    return {
        "twite": declared(r"TWITE_API[^;(]*\b(twite_\w+)\(", *core) - {"twite_delegate_entry"},
        "twite_tflite": declared(r"(TfLite\w+)\(", "compat/tflite/functions.h"),
        "onnxruntime": declared(r"TWITE_API[^;(]*\b(Ort\w+)\(", "compat/onnxruntime/table.c"),
    }


def exports(library: Path) -> set[str]:
    if library.suffix == ".dylib":
        return {name[1:] for name in output_of("llvm-nm-22", "-gjU", library).split()}
    tables = output_of("x86_64-w64-mingw32-objdump", "-p", library)
    if needed := {name.lower() for name in re.findall(r"DLL Name: (\S+)", tables)} - SYSTEM_DLLS:
        sys.exit(f"{library} needs {sorted(needed)}")
    return set(re.findall(r"^\t\[ *\d+\] (\w+)$", tables, re.MULTILINE))


def main() -> int:
    for name, wanted in public_names().items():
        build = Path(sys.argv[1])
        (library,) = [*build.rglob(f"{name}.dll"), *build.rglob(f"lib{name}.dylib")]
        found = exports(library)
        if found != wanted:
            sys.exit(f"{library} lacks {sorted(wanted - found)}, and has {sorted(found - wanted)}")
        print(f"{library} exports its {len(found)} public names")
    return 0


if __name__ == "__main__":
    sys.exit(main())
