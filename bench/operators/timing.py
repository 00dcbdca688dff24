"""Times and compares two runtimes that have one thread each, in this process."""

import time
from collections.abc import Callable
from functools import cache

import numpy as np

from ..oracle import distance, rms
from ..runtimes import Runtime


def best_ms(calls: list[Callable[[], object]], seconds: float) -> list[float]:
    """They take turns, each of two runs, of which the second has the caches to itself."""
    best, end, turns = [float("inf")] * len(calls), time.perf_counter() + seconds, 0
    while turns < 2 or time.perf_counter() < end:
        turns += 1
        for i, call in enumerate(calls):
            for _ in range(2):
                start = time.perf_counter()
                call()
                best[i] = min(best[i], (time.perf_counter() - start) * 1e3)
    return best


@cache
def larger_than_caches() -> np.ndarray:
    return np.ones(256 << 20, np.uint8)


def cold_ms(call: Callable[[], object]) -> float:
    """With no data in any cache, so that a small case and a large one pay alike for memory."""
    best = float("inf")
    for _ in range(3):
        larger_than_caches().max()
        start = time.perf_counter()
        call()
        best = min(best, (time.perf_counter() - start) * 1e3)
    return best


def differ(ours: Runtime, theirs: Runtime, tolerance: float) -> bool:
    """By more than that share of the root mean square, or for 8-bit results by more than a step."""
    for got, wanted in zip(ours.outputs(), theirs.outputs(), strict=True):
        bound = (
            1 if wanted.dtype in (np.int8, np.uint8) else tolerance * rms(wanted.astype(complex))
        )
        if got.shape != wanted.shape or not distance(got, wanted) <= bound:
            return True
    return False
