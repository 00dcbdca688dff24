"""Checks that each folder includes only the layers below it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LOWER = {"base", "graph", "ops"}
MIDDLE = {"formats", "passes", "cpu", "delegate"}
# What each folder of src/ may include besides itself and the public headers.
ALLOWED: dict[str, set[str]] = {
    "base": set(),
    "graph": {"base"},
    "ops": {"base", "graph"},
    **dict.fromkeys(MIDDLE, LOWER),
    "runtime": LOWER | MIDDLE,
    "api": LOWER | MIDDLE | {"runtime"},
}
# These see the public headers alone,
CLIENTS = ("cli", "delegates", "examples", "export", "package", "python", "plugin")
# but for these, which know nothing of a model.
SHARED = {"base/half.h", "base/save.h", "formats/wire/flatbuffer.h", "formats/wire/protobuf.h"}
SHARED |= {"formats/tflite/tables.h"}
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def layer_of(source: Path, header: str) -> str | None:
    """The folder of src/ that an include leads to, if any."""
    for base in (source.parent, ROOT / "src", ROOT):
        target = (base / header).resolve()
        if target.is_file():
            inside = target.is_relative_to(ROOT / "src")
            return target.relative_to(ROOT / "src").parts[0] if inside else None
    return None


def faults(folder: Path, allowed: set[str]) -> Iterator[str]:
    for source in sorted(folder.rglob("*.[ch]")):
        for header in INCLUDE.findall(source.read_text()):
            layer = layer_of(source, header)
            if (
                layer
                and layer not in allowed
                and (allowed or header.removeprefix("src/") not in SHARED)
            ):
                yield f"{source.relative_to(ROOT)} includes {header}, but may not use {layer}/"


def main() -> int:
    found = [fault for client in CLIENTS for fault in faults(ROOT / client, set())]
    for reader in "tflite", "media":  # These read the file's own tables.
        found += faults(ROOT / reader, {"base", "formats"})
    for folder in sorted(path for path in (ROOT / "src").iterdir() if path.is_dir()):
        if folder.name in ALLOWED:
            found += faults(folder, ALLOWED[folder.name] | {folder.name})
        else:
            found.append(f"src/{folder.name} has no place among the layers")
    print("\n".join(found), end="\n" if found else "")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
