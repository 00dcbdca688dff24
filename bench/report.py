"""Keeps the measurements, and prints them as Markdown."""

import platform
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean

from .oracle import RULE
from .runtimes import CONTENDERS, NATIVE, Task, Twite

PEERS = [kind.name for kind in CONTENDERS if kind is not Twite]


@dataclass
class Score:
    """One runtime on one model: the best of the rounds, by thread count."""

    ms: dict[int, float] = field(default_factory=dict)
    first_ms: dict[int, float] = field(default_factory=dict)
    added_mb: dict[int, float] = field(default_factory=dict)
    wrong: str | None = None
    failed: str | None = None


@dataclass
class Row:
    task: Task
    scores: dict[str, Score]

    @property
    def names(self) -> list[str]:
        """The runtimes that read its format."""
        return [kind.name for kind in CONTENDERS if self.task.path.suffix in kind.suffixes]

    def speed(self, threads: int, peers: list[str]) -> float | None:
        """Twite's speed as a multiple of the fastest of these peers that is right."""
        return self.lead(lambda score: score.ms[threads], peers)

    def lead(self, cost: Callable[[Score], float], peers: list[str]) -> float | None:
        """The least cost among these peers that are right, over Twite's."""
        right = {n: cost(s) for n, s in self.scores.items() if s.ms and not (s.wrong or s.failed)}
        best = min((right[peer] for peer in peers if peer in right), default=0)
        return best / right[Twite.name] if best > 0 and right.get(Twite.name, 0) > 0 else None

    def cells(self, text: Callable[[Score], str]) -> list[str]:
        scores = (self.scores[name] for name in self.names)
        return ["fails" if s.failed else text(s) + (" (wrong)" if s.wrong else "") for s in scores]


def number(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:.0f}"


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}×"


def table(title: str, heads: list[str], lines: Iterable[list[str]], first: str = "model") -> None:
    print(f"\n### {title}\n")
    for line in ([first, *heads], ["---"] + ["---:"] * len(heads), *lines):
        print(f"| {' | '.join(line)} |")


def speed_table(rows: list[Row], threads: int, floor_ms: float) -> None:
    names, native = rows[0].names, NATIVE[rows[0].task.path.suffix].name
    rivals = (PEERS, [native])
    lines = [
        [row.task.name, *row.cells(lambda score: number(score.ms[threads]))]
        + [times(row.speed(threads, peers)) for peers in rivals]
        for row in rows
    ]
    counted = [row for row in rows if row.scores[native].ms.get(threads, floor_ms) >= floor_ms]
    for label, kinds in (("float", [False]), ("integer", [True]), ("all", [False, True])):
        group = [row for row in counted if row.task.integer in kinds]
        speeds = [[s for row in group if (s := row.speed(threads, peers))] for peers in rivals]
        means = [f"**{times(geometric_mean(s))}** of {len(s)}" if s else "" for s in speeds]
        lines.append([f"**geometric mean, {label}**", *[""] * len(names), *means])
    heads = [*names, "speed against the fastest peer", f"against {native}"]
    table(f"Milliseconds on {threads} thread{'s' * (threads > 1)}", heads, lines)
    if floor_ms:
        print(f"\nThe means leave out models that {native} runs in under {floor_ms} ms.")


def plain_table(title: str, rows: list[Row], text: Callable[[Score], str]) -> None:
    table(title, rows[0].names, ([row.task.name, *row.cells(text)] for row in rows))


def scaling_table(rows: list[Row], fewer: int, more: int) -> None:
    title = f"Speed on {more} threads against {fewer}"
    plain_table(title, rows, lambda score: times(score.ms[fewer] / score.ms[more]))


def cpu_name() -> str:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return found[1] if found else platform.machine()


def format_tables(rows: list[Row], threads: list[int], floor_ms: float) -> None:
    for count in threads:
        speed_table(rows, count, floor_ms)
    fewest = threads[0]
    for count in threads[1:]:
        scaling_table(rows, fewest, count)
    title = "Milliseconds from opening the file to the first result"
    plain_table(title, rows, lambda score: number(score.first_ms[fewest]))
    title = "Megabytes that this adds to the process's peak"
    plain_table(title, rows, lambda score: f"{score.added_mb[fewest]:.1f}")


def summary(rows: list[Row], threads: list[int]) -> None:
    def mean(ratios: Iterable[float | None], power: int = 1) -> str:
        known = [ratio for ratio in ratios if ratio]
        return times(geometric_mean(known) ** power) if known else ""

    lines = []
    for label, kinds in (("float", [False]), ("integer", [True]), ("all", [False, True])):
        group = [row for row in rows if row.task.integer in kinds and row.speed(threads[0], PEERS)]
        line = [f"{len(group)} {label}" if label != "all" else f"all {len(group)}"]
        for count in threads:
            speeds = [s for row in group if (s := row.speed(count, PEERS))]
            line += [
                mean(speeds),
                times(min(speeds, default=None)),
                str(sum(s < 0.95 for s in speeds)),
            ]
        line.append(mean(row.lead(lambda s: s.first_ms[threads[0]], PEERS) for row in group))
        line.append(mean((row.lead(lambda s: s.added_mb[threads[0]], PEERS) for row in group), -1))
        lines.append(line)
    heads = [
        h for n in threads for h in (f"speed, {n} thread{'s' * (n > 1)}", "least", "under 0.95×")
    ]
    title = "Geometric means against the best peer for each model"
    table(title, [*heads, "first result sooner by", "memory"], lines, "models")


def report(rows: list[Row], threads: list[int], versions: dict[str, str], floor_ms: float) -> None:
    print(f"{cpu_name()}; {', '.join(f'{name} {text}' for name, text in versions.items())}.")
    summary(rows, threads)
    for suffix in NATIVE:
        if group := [row for row in rows if row.task.path.suffix == suffix]:
            print(f"\n## {suffix} files")
            format_tables(group, threads, floor_ms)
    print(f"\n{RULE}\n")
    for row in rows:
        for name, score in row.scores.items():
            if score.failed or score.wrong:
                verdict = "fails" if score.failed else "is wrong"
                print(f"- {name} {verdict} on {row.task.name}: {score.failed or score.wrong}")
