"""A batch's files: which the inputs are, where their results go, and which of those are done."""

import hashlib
import json
import os
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from . import _native

SUFFIXES = ".npy", ".npz"
STAMP = b"twite "
# An extra field in the header of each member of a result: its code, its length and its text. It
# comes first in the file, so that it tells who wrote even one that has been cut short.
MARK = b"tw\x05\x00twite"
INDEX = "index.json"
INDEX_KEYS = "input", "result", "error"
SCRAP = re.compile(r"\.twite-partial-[0-9a-f]{32}")  # What _native.save leaves if it is killed.


@dataclass
class Item:
    path: Path
    name: str  # Its path from the folder that all the inputs share.
    result: str  # Its path from the output folder.
    error: str | None = None


def natural(path: Path) -> list[list[str | int]]:
    """Puts 2.npy before 10.npy."""
    pieces = (re.split("([0-9]+)", part) for part in path.parts)
    return [[int(text) if i % 2 else text for i, text in enumerate(part)] for part in pieces]


def walk(folder: Path, out: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = [f for f in folders if f[0] != "." and Path(parent, f).resolve() != out]
        yield from (Path(parent, f) for f in files if f[0] != "." and f.lower().endswith(SUFFIXES))


def folded(name: object) -> str:
    """Some file systems tell names apart neither by case nor by how accents are written."""
    return normalize("NFC", str(name)).casefold()


def result_names(names: list[Path]) -> list[str]:
    plain = [name.with_suffix(".npz") for name in names]
    taken = Counter(map(folded, plain))
    taken.update({folded(parent) for name in names for parent in name.parents})
    chosen = []
    for name, result in zip(names, plain, strict=True):
        if taken[folded(result)] > 1:
            mark = hashlib.sha256(bytes(name)).hexdigest()[:12]
            result = result.with_name(f"{result.stem[:50]}-{mark}.npz")
        chosen.append(str(result))
    return chosen


def find_items(inputs: list[Path], out: Path) -> list[Item]:
    """Files in the order given, and a folder's .npy and .npz files in the order of their names."""
    out = out.resolve()
    paths: dict[Path, None] = {}
    homes = []
    for given in (Path(os.path.abspath(path)) for path in inputs):
        found = sorted(sorted(walk(given, out)), key=natural) if given.is_dir() else [given]
        paths |= dict.fromkeys(found)
        homes.append(given if given.is_dir() else given.parent)
    if not any(path.exists() for path in paths):
        raise ValueError(f"there is no .npy or .npz file in {', '.join(map(str, inputs))}")
    home = Path(os.path.commonpath(homes))
    names = [path.relative_to(home) for path in paths]
    items = list(map(Item, paths, map(str, names), result_names(names)))
    if any(h.resolve() == out for h in homes):
        raise ValueError(f"{out} holds inputs: the results need a folder of their own")
    return items


def identity(path: Path) -> tuple[int, int] | None:
    """The same under all of a file's names. None if there is no such file."""
    try:
        facts = path.stat()
    except OSError:
        return None
    return facts.st_dev, facts.st_ino


def is_index(content: bytes) -> bool:
    try:
        rows = json.loads(content)
        return bool(rows) and all(isinstance(r, dict) and tuple(r) == INDEX_KEYS for r in rows)
    except (ValueError, TypeError):
        return False


def is_ours(path: Path) -> bool:
    """Whether twite.batch wrote this result or index."""
    if not path.is_file():
        return False
    if path.name == INDEX:
        return is_index(path.read_bytes())
    with path.open("rb") as file:
        header = file.read(30)  # A zip member's. The length of its name is at 26.
        file.seek(int.from_bytes(header[26:28], "little"), os.SEEK_CUR)
        is_marked = header.startswith(b"PK\3\4") and file.read(len(MARK)) == MARK
    return is_marked or stamp_of(path).startswith(STAMP)


def check_replaceable(path: Path) -> None:
    if os.path.lexists(path) and not is_ours(path):
        raise ValueError(f"{path} was not written by twite.batch: move it, or choose another --out")


def check_outputs(items: list[Item], out: Path) -> None:
    """Refuses if a result or the index would replace an input, another result or a stranger."""
    inputs = {identity(item.path) for item in items} - {None}
    destinations: dict[str, Path] = {}
    for path in out / INDEX, *(out / item.result for item in items):
        if identity(path) in inputs:
            raise ValueError(f"{out} holds inputs: the results need a folder of their own")
        check_replaceable(path)
        first = destinations.setdefault(os.path.realpath(path), path)
        if first != path:
            raise ValueError(f"{first} and {path} are one file, and both are results")


def stamp_for(token: str, content: bytes) -> bytes:
    """Ties a result to its model and its input."""
    return STAMP + hashlib.sha256(token.encode() + content).hexdigest().encode()


def stamp_of(result: Path) -> bytes:
    """Empty if the file is missing or damaged."""
    try:
        with zipfile.ZipFile(result) as archive:
            return b"" if archive.testzip() else archive.comment
    except Exception:  # A damaged zip can raise errors of many classes.
        return b""


def write_whole(path: Path, content: bytes) -> None:
    """The file appears complete, or not at all."""
    check_replaceable(path)  # It may have appeared since the batch began.
    _native.save(bytes(path), content)


def remove_ours(path: Path) -> None:
    if is_ours(path):
        path.unlink()


def remove_scraps(out: Path) -> None:
    for path in out.rglob(".twite-partial-*"):
        if SCRAP.fullmatch(path.name):
            path.unlink(missing_ok=True)
