"""Runs one client on one runtime. It saves the answers, and prints the best run's milliseconds."""

import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from .client import TWITE
from .roster import CLIENTS


def main(name: str, runtime: str, path: str, threads: str, seconds: str, file: str) -> None:
    if runtime == TWITE:
        CLIENTS[name].use_twite()
    client = CLIENTS[name](Path(path), int(threads))
    answers: dict[str, Any] = {}
    times: list[float] = []
    while not times or (float(seconds) and (len(times) < 2 or sum(times) < float(seconds))):
        start = time.perf_counter()
        answers = client.run()
        times.append(time.perf_counter() - start)
    np.savez(file, **answers)
    print(1000 * min(times))


if __name__ == "__main__":
    main(*sys.argv[1:])
