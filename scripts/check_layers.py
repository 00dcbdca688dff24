"""Checks that the arrows between the source files all point one way.

A folder of src/ includes only the layers below it, no files include one another in a circle, and
whatever lies outside src/ sees the public headers alone.
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CORE = ROOT / "src"
LOWER = {"base", "graph", "ops"}
MIDDLE = {"formats", "passes", "cpu"}
# What each folder of src/ may include besides itself and the public headers.
ALLOWED: dict[str, set[str]] = {
    "base": set(),
    "graph": {"base"},
    "ops": {"base", "graph"},
    **dict.fromkeys(MIDDLE, LOWER),
    "runtime": LOWER | MIDDLE,
    "api": LOWER | MIDDLE | {"runtime"},
}
CLIENTS = ("bindings", "cli", "compat", "delegates", "examples", "libs")
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
SYSTEM = re.compile(r"sys/.*|(unistd|pthread|sched|signal|fcntl|time|dlfcn)\.h")


def sources(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix in (".c", ".cpp", ".h"))


def core_includes(source: Path) -> Iterator[Path]:
    for header in INCLUDE.findall(source.read_text()):
        targets = ((base / header).resolve() for base in (source.parent, CORE, ROOT))
        target = next((path for path in targets if path.is_file()), None)
        if target and target.is_relative_to(CORE):
            yield target


def layer(path: Path) -> str:
    return path.relative_to(CORE).parts[0]


def layer_faults() -> Iterator[str]:
    for source in (path for client in CLIENTS for path in sources(ROOT / client)):
        for target in core_includes(source):
            yield f"{source} includes {target}, which is not public"
    for source in sources(CORE):
        if layer(source) not in ALLOWED:
            yield f"{source} has no place among the layers"
            continue
        for target in core_includes(source):
            if layer(target) not in ALLOWED[layer(source)] | {layer(source)}:
                yield f"{source} includes {target}, from a layer that it may not use"
        if not source.is_relative_to(CORE / "base/os"):
            for header in filter(SYSTEM.fullmatch, INCLUDE.findall(source.read_text())):
                yield f"{source} includes {header}; system calls belong in src/base/os"


def circle_faults() -> Iterator[str]:
    """A file and its header count as one, so that two files which call each other are a circle."""
    uses: dict[str, set[str]] = {}
    for source in sources(CORE):
        unit = str(source.with_suffix(""))
        used = {str(target.with_suffix("")) for target in core_includes(source)}
        uses.setdefault(unit, set()).update(used - {unit})
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as circle:
        yield "a circle of includes: " + " <- ".join(circle.args[1])


def main() -> int:
    found = [*layer_faults(), *circle_faults()]
    for fault in found:
        print(fault.replace(f"{ROOT}/", ""))
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
