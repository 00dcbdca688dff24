"""What a case is, the data that cases are made of, and the table that they must cover."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..binding import Array
from ..runtimes import ROOT

WIDTH = 1000  # Of a row. A case's work is in proportion to its number of rows.
rng = np.random.default_rng(0)


@dataclass
class Built:
    model: bytes
    inputs: list[Array]


@dataclass
class Constant:
    """An array that is part of the model, and not fed to it."""

    value: Array


# By "operator" or "operator, variant". Each is given the number of rows.
Cases = dict[str, Callable[[int], Built]]


def floats(*shape: int, low: float = -1, high: float = 1, dtype: Any = np.float32) -> Array:
    return np.asarray(rng.uniform(low, high, shape), dtype)


def ints(*shape: int, low: int = 0, high: int = 100, dtype: Any = np.int64) -> Array:
    return np.asarray(rng.integers(low, high, shape), dtype)


def octets(*shape: int) -> Array:
    return ints(*shape, high=256, dtype=np.uint8)


def flags(*shape: int) -> Array:
    return np.asarray(rng.random(shape) < 0.5)


def weights(*shape: int, depth: int = 0) -> Constant:
    reach = (depth or math.prod(shape[1:])) ** -0.5
    return Constant(floats(*shape, low=-reach, high=reach))


def boxes(*shape: int, side: float = 640) -> Array:
    corner = floats(*shape, 2, low=0, high=side * 0.85)
    size = floats(*shape, 2, low=side * 0.02, high=side * 0.15)
    return np.concatenate([corner, corner + size], -1)


def listed(heading: str) -> Iterator[tuple[str, str]]:
    """The first two columns of one format's table, which `make docs` writes from the reader's."""
    page = (ROOT / "docs/operators.md").read_text()
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return iter(re.findall(r"^\| (\S+) \| ([^|]+) \|", section, re.MULTILINE)[1:])
