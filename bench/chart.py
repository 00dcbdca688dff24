"""Draws each model's speed against its fastest peer."""

from pathlib import Path

import matplotlib.pyplot as plt

from .scores import PEERS, Row

COLOURS = {"float": "#2166ac", "integer": "#d6741f"}


def draw(rows: list[Row], path: Path) -> None:
    speeds = sorted(
        (s, row.task.name, row.task.integer) for row in rows if (s := row.speed(1, PEERS))
    )
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "twite", "font.size": 8})
    figure, axes = plt.subplots(figsize=(7, 1 + 0.14 * len(speeds)), layout="constrained")
    for kind, colour in COLOURS.items():
        bars = [(i, s) for i, (s, _, integer) in enumerate(speeds) if integer == (kind != "float")]
        axes.barh([i for i, _ in bars], [s - 1 for _, s in bars], left=1, color=colour, label=kind)
    axes.set_yticks(range(len(speeds)), [name for _, name, _ in speeds], parse_math=False)
    axes.set_xscale("log")
    ticks = [0.5, 0.8, 1, 1.25, 2, 3, 5]
    axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes.minorticks_off()
    axes.axvline(1, color="black", linewidth=0.8)
    axes.grid(axis="x", linewidth=0.3)
    axes.set_axisbelow(True)
    axes.margins(y=0.005)
    axes.set_title("Twite's speed on one thread, against the fastest peer for each model")
    axes.legend(loc="lower right")
    figure.savefig(
        path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None
    )
