"""Times Twite and its peers in turn, checks their outputs, and prints Markdown tables."""

import argparse
import itertools
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import avx2, habits, limits, models, packaged
from .contest import Contest
from .converted import CONVERTED
from .measure import FailedError
from .operators import __main__ as operators
from .oracle import Oracle, consult
from .report import report
from .runtimes import Task, Twite
from .scores import RUNTIMES, Row, Score

PARTS = {
    "speed": "each runtime's time for a run",
    "first": "the first result and the memory, from more than one process",
    "cache": "the first result with a weight cache",
    "limits": "Twite's share of the core's peak",
    "habits": "larger inputs, idle time and odd weights",
    "frames": "camera frames into an input, beside Pillow and OpenCV",
    "beyond": "single operators and packaged models",
}


def parse() -> argparse.Namespace:
    def counts(text: str) -> list[int]:
        return sorted({int(part) for part in text.split(",")})

    epilog = "With TWITE_ISA=avx2 in the environment, the peers are held to AVX2 too."
    parser = argparse.ArgumentParser("make bench ARGS=", description=__doc__, epilog=epilog)
    add = parser.add_argument
    add("names", nargs="*", help="only the models whose name holds one of these")
    add("--models", type=Path, help="a folder of model files, in place of the generated networks")
    add("--cases", action="store_true", help=f"only the models of {models.CASES}")
    add("--networks", action="store_true", help="only the generated networks")
    parts = "; ".join(f"{name} ({meaning})" for name, meaning in PARTS.items())
    add("--parts", type=lambda text: text.split(","), help=f"with commas between: {parts}")
    add("--latency", action="store_true", help="the same as --parts speed,first,cache")
    add("--chart", type=Path, help="draw the speeds in this .svg or .png file")
    add("--format", choices=models.FORMATS, help="only the models of this format")
    add("--threads", type=counts, default=[1, 2], help="thread counts (default: 1,2)")
    add("--rounds", type=int, default=1, help="times to go through all the models (default: 1)")
    add("--seconds", type=float, default=0.16, help="for each measurement (default: 0.16)")
    add("--starts", type=int, default=3, help="fresh processes for a first result (default: 3)")
    add("--floor", type=float, default=0, help="leave models under this many ms out of the means")
    args = parser.parse_args()
    if min(args.rounds, args.seconds, args.starts, *args.threads) <= 0:
        parser.error("--threads, --rounds, --starts and --seconds must be positive")
    if not args.parts:
        is_narrowed = args.names or args.models or args.cases or args.networks
        args.parts = list(PARTS)[: 3 if args.latency else -2 if is_narrowed else None]
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"no part is named {unknown.pop()}; there are {', '.join(PARTS)}")
    return args


def ask_oracle(task: Task) -> Oracle | None:
    try:
        return consult(task)
    except (FailedError, ValueError) as error:
        leave_out(task.name, error)
        return None


def leave_out(name: str, error: Exception) -> None:
    print(f"{name} is left out, as the oracle cannot run it: {str(error)[:100]}\n")


def enter(found: dict[str, Path]) -> list[tuple[Row, Oracle]]:
    """All that is not timed: inputs, converted copies and the right outputs."""
    tasks = []
    for name, path in found.items():
        try:
            tasks.append(models.task_for(name, path))
        except ValueError as error:
            leave_out(name, error)
    for task, kind in itertools.product(tasks, CONVERTED):
        if kind.takes(task):
            kind.prepare(task)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        oracles = list(threads.map(ask_oracle, tasks))
    return [
        (Row(task, {kind.name: Score() for kind in RUNTIMES if kind.takes(task)}), oracle)
        for task, oracle in zip(tasks, oracles, strict=True)
        if oracle
    ]


def compare(found: dict[str, Path], args: argparse.Namespace) -> bool:
    """Whether Twite was right on every model."""
    wanted = args.names or [""]
    entries = enter({name: at for name, at in found.items() if any(w in name for w in wanted)})
    if not entries:
        sys.exit("No model was found.")
    contest = Contest(args.threads, args.seconds, args.starts, avx2.is_wanted())
    if contest.held:
        print(avx2.prepare(), end="\n\n")
    for turn, (row, oracle) in itertools.product(range(args.rounds), entries):
        print(f"Round {turn + 1} of {args.rounds}: {row.task.name}", file=sys.stderr)
        contest.open_all(row, oracle, runs="speed" in args.parts or "limits" in args.parts)
        if "first" in args.parts:
            contest.repeat_starts(row, oracle)
        if "cache" in args.parts:
            contest.start_from_caches(row, oracle)
    rows = [row for row, _ in entries]
    report(rows, args.threads, contest.versions, args.floor)
    if args.chart:
        from . import chart  # Matplotlib takes a while to import.

        chart.draw(rows, args.chart)
    if "limits" in args.parts:
        limits.report(rows)
    ours = (each.get(Twite.name) for row in rows for each in (row.scores, row.cached))
    return all(score.is_right for score in ours if score)


def main() -> int:
    args = parse()
    found: dict[str, Path] = {}
    kinds = [args.format] if args.format else models.FORMATS
    for kind in kinds if args.parts != ["frames"] else []:
        found |= {} if args.cases else models.generated(args.models, kind)
        found |= {} if args.networks else models.published(kind)
    failed = bool(set(args.parts) - {"habits", "frames", "beyond"}) and not compare(found, args)
    if "habits" in args.parts:
        habits.report(found, max(args.threads), args.seconds)
    if "frames" in args.parts:  # In a process of its own, as it loads Twite and OpenCV.
        print("\n## Camera frames", flush=True)
        failed |= bool(subprocess.run([sys.executable, "-m", "bench.frames"]).returncode)
    if "beyond" in args.parts:
        print("\n## Beyond those models")
        failed |= bool(operators.main(["--below", "1"]) | packaged.main([]))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
