"""Describes the installed libraries' interface, and compares two descriptions with abidiff.

After a release, record it: install with -g, then `python tests/install/abi.py PREFIX`.
"""

import re
import subprocess
import sys
import tempfile
import xml.etree.ElementTree as ElementTree
from pathlib import Path

BASELINES = Path(__file__).parent / "released"
PUBLIC = ("twite_", "TfLite")
PLAINLY = ["--no-corpus-path", "--no-comp-dir-path", "--no-architecture", "--no-elf-needed"]
PLAINLY += [
    "--no-show-locs",
    "--no-parameter-names",
    "--drop-undefined-syms",
    "--exported-interfaces-only",
]
# These may grow, beside those that begin with their size, as only Twite makes them.
MADE_BY_TWITE = {
    f"twite_{n}" for n in ("value", "attribute", "operation", "partition", "setup", "cache")
}
MADE_BY_TWITE |= {f"twite_{n}" for n in ("metadata", "tensor_metadata", "archive")}
MADE_BY_TWITE |= {f"twite_tflite_{n}" for n in ("tensor", "subgraph", "signature")}


def make_opaque(corpus, headers):
    """abidw's own filter goes by a header's name, which a private header may share."""
    text = "".join(path.read_text() for path in headers)
    public = set(re.findall(r"struct (\w+) {", text) + re.findall(r"} (\w+);", text))
    for struct in structs(corpus):
        if struct.get("name") not in public:
            struct[:] = []
            struct.attrib.pop("size-in-bits")
            struct.set("is-declaration-only", "yes")


def drop_unreachable(corpus):
    """Leaves one unit, of the public functions and the types that they lead to."""
    symbols = corpus.find("elf-function-symbols")
    symbols[:] = [symbol for symbol in symbols if symbol.get("name").startswith(PUBLIC)]
    units = corpus.findall("abi-instr")
    items = [item for unit in units for item in unit]
    types = {item.get("id"): item for item in items if item.get("id")}
    kept = [item for item in items if item.get("elf-symbol-id", "").startswith(PUBLIC)]
    for item in kept:
        for part in item.iter():
            if part.get("type-id") in types:
                kept.append(types.pop(part.get("type-id")))
    units[0][:] = kept
    units[0].set("path", "interface")
    for unit in units[1:]:
        corpus.remove(unit)


def describe(library, headers):
    """Structs that the headers do not define are opaque."""
    corpus = ElementTree.fromstring(subprocess.check_output(["abidw", *PLAINLY, library]))
    make_opaque(corpus, headers)
    drop_unreachable(corpus)
    ElementTree.indent(corpus, "")
    return ElementTree.tostring(corpus, "unicode") + "\n"


def describe_installed(prefix):
    """By name. abidw reads only shared libraries, so the static ones are linked into one."""
    lib, headers = prefix / "lib", list(prefix.glob("include/twite/*.h"))
    with tempfile.TemporaryDirectory() as folder:
        sides = Path(folder, "sides.so")
        archives = [lib / f"libtwite_{name}.a" for name in ("media", "package", "plugin")]
        whole = ["-Wl,--whole-archive", *archives, "-Wl,--no-whole-archive"]
        subprocess.run(
            [
                "cc",
                "-shared",
                "-o",
                sides,
                *whole,
                lib / "libtwite.a",
                "-Wl,--exclude-libs,libtwite.a",
            ],
            check=True,
        )
        return {
            "core": describe(lib / "libtwite.so", headers),
            "sides": describe(sides, headers),
            "tflite": describe(
                lib / "libtwite_tflite.so", [Path(__file__).parents[2] / "compat/tflite/types.h"]
            ),
        }


def structs(corpus):
    return [s for s in corpus.iter("class-decl") if s.find("data-member") is not None]


def cut_growth(old, new):
    """Takes from `new` the members that lie wholly past a growing struct's old end.

    abidiff's own suppression of such growth also hides any change to the types that the struct
    points to. A member in the old padding stays, as an old program's `size` would cover it."""
    sizes = {struct.get("name"): struct.get("size-in-bits") for struct in structs(old)}
    for struct in structs(new):
        name, first = struct.get("name"), struct.find("data-member/var-decl").get("name")
        may_grow = name in MADE_BY_TWITE or (first == "size" and name.startswith("twite_"))
        if name not in sizes or not may_grow:
            continue
        for member in struct.findall("data-member"):
            if int(member.get("layout-offset-in-bits")) >= int(sizes[name]):
                struct.remove(member)
                struct.set("size-in-bits", sizes[name])


def breaks(old, new):
    """abidiff's report, or nothing if programs built against `old` work with `new`."""
    corpus = ElementTree.fromstring(new)
    cut_growth(ElementTree.fromstring(old), corpus)
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "old.xml"), Path(folder, "new.xml")
        files[0].write_text(old)
        files[1].write_bytes(ElementTree.tostring(corpus))
        command = ["abidiff", "--no-added-syms", "--no-default-suppression", *files]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    return f"exit {done.returncode}: {done.stdout}{done.stderr}" if done.returncode else ""


if __name__ == "__main__":
    for part, description in describe_installed(Path(sys.argv[1])).items():
        (BASELINES / f"{part}.xml").write_text(description)
