"""Measures one runtime once, as `twite bench FOLDER` measures Twite, and prints the same keys."""

import importlib
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..measure import memory_mb
from .runtimes import BY_NAME, OnnxRuntime, Twite

TIMED_S = 1
WHISPER_FEATURES = 80, 3000
WHISPER_PROMPT = [50258, 50259, 50359, 50363]  # Transcribe English, with no times.


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def measure(name: str, folder: Path, threads: int, length: int, count: int) -> dict[str, float]:
    """A prompt of no length is for Whisper, whose encoder then counts as reading."""
    importlib.import_module(BY_NAME[name].module)
    before, began = memory_mb("VmRSS"), time.perf_counter()
    runtime = BY_NAME[name](folder, threads, length + count)
    open_s = time.perf_counter() - began
    features = np.random.default_rng(0).uniform(-1, 1, WHISPER_FEATURES).astype(np.float32)
    prompt = [(i + 1) * 7919 % 49152 for i in range(length)] or WHISPER_PROMPT

    def read(tokens: list[int]) -> None:
        runtime.reset()
        if not length:
            assert isinstance(runtime, Twite | OnnxRuntime)
            runtime.encode(features)
        runtime.read(tokens)

    read(prompt[:4])  # Mapped weights are read in, and lazy work is done.
    times: list[tuple[float, float]] = []
    while sum(map(sum, times)) < TIMED_S:
        times.append((seconds(lambda: read(prompt)), seconds(lambda: runtime.write(count))))
    read_s, write_s = np.min(times, axis=0)
    return {
        "prompt_tokens_per_s": length / read_s,
        "decode_tokens_per_s": count / write_s,
        "whole_ms": (read_s + write_s) * 1e3,
        "open_ms": open_s * 1e3,
        "peak_rss_bytes": (memory_mb("VmHWM") - before) * 1e6,
    }


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], Path(sys.argv[2]), *map(int, sys.argv[3:]))))
