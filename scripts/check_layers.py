"""Checks that the arrows between the source files all point one way.

A folder of src/ includes only the layers below it, no files include one another in a circle, and
whatever lies outside src/, but libs/codegen and libs/train, sees the public headers alone. The
compiled files, in the build folder that is its argument, are checked likewise for what they call.
"""

import re
import subprocess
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
# Subgraphs make reading and running recursive, so these may call back within their own layer.
RECURSIVE = (CORE / "formats", CORE / "runtime/control.c")
CLIENTS = ("bindings", "cli", "compat", "delegates", "examples", "libs")
# The generator of C starts from the runtime's own graph, passes, planner and arithmetic. Training
# adds nodes and kernels of its own to them.
SEES_INSIDE = {
    ROOT / "libs/codegen": LOWER | {"passes", "runtime"},
    ROOT / "libs/train": {*ALLOWED},
}
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
SYSTEM = re.compile(r"sys/.*|(unistd|pthread|sched|signal|fcntl|time|dlfcn|windows)\.h")


def sources(folder: Path) -> list[Path]:
    found = sorted(path for path in folder.rglob("*") if path.suffix in (".c", ".cpp", ".h"))
    if not found:  # A folder that has moved would otherwise pass unchecked.
        sys.exit(f"{folder.relative_to(ROOT)} holds no sources")
    return found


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
        seen = next((SEES_INSIDE[home] for home in source.parents if home in SEES_INSIDE), set())
        for target in core_includes(source):
            if layer(target) not in seen:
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


def circle_faults(kind: str, uses: dict[Path, set[Path]]) -> Iterator[str]:
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as circle:
        yield f"a circle of {kind}: " + " <- ".join(map(str, circle.args[1]))


def include_faults() -> Iterator[str]:
    """A file and its header count as one."""
    uses: dict[Path, set[Path]] = {}
    for source in sources(CORE):
        unit = source.with_suffix("")
        used = {target.with_suffix("") for target in core_includes(source)}
        uses.setdefault(unit, set()).update(used - {unit})
    return circle_faults("includes", uses)


def symbols(build: Path, which: str) -> dict[Path, list[str]]:
    """The names that each source file of the core defines, or those that it needs."""
    found: dict[Path, list[str]] = {}
    for target in (build / "src/CMakeFiles").glob("twite_*.dir"):
        for compiled in target.rglob("*.c.o"):
            source = CORE / compiled.relative_to(target).with_suffix("")
            if source.exists():
                names = subprocess.check_output(["nm", "-gj", which, compiled], text=True)
                found.setdefault(source, []).extend(names.split())
    if not found:
        sys.exit(f"{build} holds no compiled core")
    return found


def call_faults(build: Path) -> Iterator[str]:
    homes = {n: source for source, names in symbols(build, "--defined-only").items() for n in names}
    uses: dict[Path, set[Path]] = {}
    for source, names in symbols(build, "--undefined-only").items():
        targets = {homes[name] for name in names if name in homes}
        for target in targets:
            if layer(target) not in ALLOWED[layer(source)] | {layer(source)}:
                yield f"{source} calls {target}, from a layer that it may not use"
        uses[source] = set() if any(map(source.is_relative_to, RECURSIVE)) else targets
    yield from circle_faults("calls", uses)


def main() -> int:
    found = [*layer_faults(), *include_faults(), *call_faults(Path(sys.argv[1]))]
    for fault in found:
        print(fault.replace(f"{ROOT}/", ""))
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
