"""Prints the measurements as Markdown."""

import platform
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import geometric_mean, median

from .oracle import RULE
from .runtimes import NATIVE, Twite
from .scores import PEERS, RUNTIMES, Costs, Row, Score, added_mb, first_ms, run_ms

GROUPS: dict[str, Callable[[Row], bool]] = {
    "networks": lambda row: not row.task.is_published,
    "published": lambda row: row.task.is_published,
    "float": lambda row: not row.task.integer,
    "integer": lambda row: row.task.integer,
    "in all": lambda _: True,
}
SPREAD = (
    "A figure is the best of a runtime's turns, or of its fresh processes. A percentage after it "
    "says how much more their median is. A range after a mean is the same mean for each turn or "
    "process alone."
)


def number(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:.0f}"


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}×"


def table(title: str, heads: list[str], lines: Iterable[list[str]], first: str = "model") -> None:
    print(f"\n### {title}\n")
    for line in ([first, *heads], ["---"] + ["---:"] * len(heads), *lines):
        print(f"| {' | '.join(line)} |")


def on_threads(count: int) -> str:
    return f"{count} thread{'s' * (count > 1)}"


def cell(score: Score | None, costs: Costs) -> str:
    if score and score.failed:
        return "fails"
    if not score or not (values := costs(score)):
        return ""
    least = min(values)
    spread = f" +{median(values) / least - 1:.0%}" if len(values) > 1 and least > 0 else ""
    return number(least) + spread + " (wrong)" * bool(score.wrong)


def mean(ratios: Iterable[float | None]) -> str:
    known = [ratio for ratio in ratios if ratio]
    return f"**{times(geometric_mean(known))}** of {len(known)}" if known else ""


def names_in(rows: list[Row]) -> list[str]:
    return [kind.name for kind in RUNTIMES if any(kind.name in row.scores for row in rows)]


def cells(row: Row, names: list[str], costs: Costs) -> list[str]:
    return [row.task.name, *(cell(row.scores.get(name), costs) for name in names)]


def speed_table(rows: list[Row], threads: int, floor_ms: float) -> None:
    names, native, costs = names_in(rows), NATIVE[rows[0].task.path.suffix].name, run_ms(threads)
    rivals = (PEERS, [native])
    lines = [cells(r, names, costs) + [times(r.lead(costs, p)) for p in rivals] for r in rows]
    counted = [row for row in rows if min(costs(row.scores[native]), default=floor_ms) >= floor_ms]
    for label in "float", "integer", "in all":
        means = [mean(r.lead(costs, p) for r in counted if GROUPS[label](r)) for p in rivals]
        lines.append([f"**geometric mean, {label}**", *[""] * len(names), *means])
    heads = [*names, "speed against the fastest peer", f"against {native}"]
    table(f"Milliseconds on {on_threads(threads)}", heads, lines)
    if floor_ms:
        print(f"\nThe means leave out models that {native} runs in under {floor_ms} ms.")


def scaling_table(rows: list[Row], fewer: int, more: int) -> None:
    def gain(row: Row, name: str) -> str:
        slow, fast = (row.best(run_ms(count), [name]) for count in (fewer, more))
        return times(min(slow) / min(fast)) if slow and fast else ""

    names = names_in(rows)
    lines = ([row.task.name, *(gain(row, name) for name in names)] for row in rows)
    table(f"Speed on {more} threads against {fewer}", names, lines)


def inverse(ratio: float | None) -> float | None:
    return ratio and 1 / ratio


def start_tables(rows: list[Row]) -> None:
    names = names_in(rows)
    lines = [[*cells(row, names, first_ms), times(row.lead(first_ms))] for row in rows]
    table("Milliseconds from opening the file to the first result", [*names, "sooner by"], lines)
    lines = [[*cells(row, names, added_mb), times(inverse(row.lead(added_mb)))] for row in rows]
    table("Megabytes that this adds to the process's peak", [*names, "of the leanest peer"], lines)


def cache_table(rows: list[Row], threads: int) -> None:
    def ratios(row: Row) -> list[float | None]:
        ours, theirs = row.cached[Twite.name], row.cached.get("LiteRT")
        run, peer = row.best(run_ms(threads), [Twite.name]), row.best(first_ms, PEERS)
        are_right = theirs and theirs.is_right and ours.is_right
        return [
            row.cached_lead(),
            min(peer) / min(run) if peer and run else None,
            min(theirs.first_ms) / min(ours.first_ms) if theirs and are_right else None,
        ]

    lines = [
        [
            row.task.name,
            cell(Score(first_ms=row.best(first_ms, PEERS)), first_ms),
            cell(row.cached.get("LiteRT"), first_ms),
            cell(row.cached[Twite.name], first_ms),
            cell(row.cached[Twite.name], lambda score: score.open_ms),
            " / ".join(map(number, row.filling_ms.values())),
            *map(times, ratios(row)),
        ]
        for row in rows
    ]
    lines.append(
        ["**geometric mean**", *[""] * 5, *map(mean, zip(*map(ratios, rows), strict=True))]
    )
    heads = ["quickest peer, no cache", "LiteRT, cached", "Twite, cached", "of which opening"]
    heads += ["filling: Twite / LiteRT", "sooner by", "if opening took no time", "against LiteRT's"]
    table("Milliseconds to the first result with a cache, for files over 10 MB", heads, lines)


def summary_table(title: str, rows: list[Row], costs: Costs, power: int = 1) -> None:
    """With a `power` of -1, Twite's cost is shown as a share of the peer's."""
    lines = []
    for label, belongs in GROUPS.items():
        group = [(lead, row) for row in rows if belongs(row) and (lead := row.lead(costs))]
        if not group:
            continue
        worst, worst_row = min(group, key=lambda pair: pair[0])
        turns = zip(*(row.leads(costs) for _, row in group), strict=False)
        means = [geometric_mean(leads) ** power for leads in turns]
        lines.append(
            [
                f"{len(group)} {label}",
                f"**{times(geometric_mean(lead for lead, _ in group) ** power)}**",
                f"{min(means):.2f} to {max(means):.2f}" if len(means) > 1 else "",
                f"{times(worst**power)}, {worst_row.task.name}",
                *(str(sum(lead < bound for lead, _ in group)) for bound in (1, 1.1)),
            ]
        )
    heads = ["geometric mean", "range", "worst", "behind", "not 1.1× ahead"]
    table(title, heads, lines, "models")


def cpu_name() -> str:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return found[1] if found else platform.machine()


def report(rows: list[Row], threads: list[int], versions: dict[str, str], floor_ms: float) -> None:
    print(f"{cpu_name()}; {', '.join(f'{name} {text}' for name, text in versions.items())}.")
    print(f"\n## Against the best peer for each model\n\n{SPREAD}")
    timed = threads if any(row.scores[Twite.name].turns for row in rows) else []
    for count in timed:
        summary_table(f"Speed on {on_threads(count)}", rows, run_ms(count))
    summary_table(f"First result sooner by, on {on_threads(threads[0])}", rows, first_ms)
    summary_table("Memory", rows, added_mb, -1)
    if cached := [row for row in rows if row.cached]:
        cache_table(cached, threads[0])
    for suffix in NATIVE:
        if group := [row for row in rows if row.task.path.suffix == suffix]:
            print(f"\n## {suffix} files")
            for count in timed:
                speed_table(group, count, floor_ms)
            for count in timed[1:]:
                scaling_table(group, timed[0], count)
            start_tables(group)
    print(f"\n{RULE}\n")
    for row in rows:
        for scores, how in (row.scores, ""), (row.cached, " with a cache"):
            for name, score in scores.items():
                if not score.is_right:
                    verdict = f"{'fails' if score.failed else 'is wrong'}{how}"
                    print(f"- {name} {verdict} on {row.task.name}: {score.failed or score.wrong}")
