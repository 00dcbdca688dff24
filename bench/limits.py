"""What one core can do at most, and how much of that each model gets in Twite."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from .report import number, table
from .runtimes import Task, Twite
from .scores import Row


def peaks(threads: int = 1) -> dict[str, float]:
    demo = Path(__file__).parents[1] / "demo/fashion.tflite"
    command = [Twite.build() / "twite", "bench", demo, f"--threads={threads}", "--json", "--report"]
    limits = json.loads(subprocess.check_output([*map(str, command), os.devnull]))["limits"]
    return {key: round(rate, 1) for key, rate in limits.items()}


def work_of(task: Task) -> tuple[float, float]:
    """The multiply-adds of one run and the bytes that its steps move, each counted once."""
    with tempfile.TemporaryDirectory() as folder:
        command: list[str | Path] = [Twite.build() / "twite", "bench", "--profile", "--json"]
        for index, array in enumerate(task.inputs):
            np.save(path := Path(folder, f"{index}.npy"), array)
            command += ["-i", path]
        steps = json.loads(subprocess.check_output([*command, task.path]))["steps"]
    return sum(step["multiplies"] for step in steps), sum(step["bytes"] for step in steps)


def report(rows: list[Row]) -> None:
    peak = peaks()
    print(
        f"\n## One core's limits\n\n{peak['float_gmac_per_s']} GMAC/s in float32, "
        f"{peak['integer_gmac_per_s']} in exact 8-bit arithmetic, and "
        f"{peak['gb_per_s']} GB/s from memory. A model can pass 100%: "
        "Winograd's convolution multiplies less than is counted, and a cache is faster than memory."
    )
    lines = []
    for row in rows:
        if ms := min(row.scores[Twite.name].turns.get(1, []), default=0):
            multiplies, moved = (amount / ms / 1e6 for amount in work_of(row.task))
            most = peak["integer_gmac_per_s" if row.task.integer else "float_gmac_per_s"]
            shares = f"{multiplies / most:.0%}", f"{moved / peak['gb_per_s']:.0%}"
            lines.append([row.task.name, number(multiplies), shares[0], number(moved), shares[1]])
    table("Twite on 1 thread", ["GMAC/s", "of the peak", "GB/s", "of the bandwidth"], lines)
