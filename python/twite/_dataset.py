"""A batch's files: which the inputs are, where their results go, and which of those are done."""

import hashlib
import os
import re
import uuid
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

SUFFIXES = ".npy", ".npz"
STAMP = b"twite "
SCRAP = ".twite-partial-"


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
    real = {path.resolve() for path in paths}
    if any(h.resolve() == out for h in homes) or any(out / i.result in real for i in items):
        raise ValueError(f"{out} holds inputs: the results need a folder of their own")
    return items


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
    path.parent.mkdir(parents=True, exist_ok=True)
    scrap = path.with_name(SCRAP + uuid.uuid4().hex)
    try:
        scrap.write_bytes(content)
        scrap.replace(path)
    finally:
        scrap.unlink(missing_ok=True)
