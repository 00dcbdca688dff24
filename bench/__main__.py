"""Times Twite and its peers in turn, checks their outputs, and prints Markdown tables."""

import argparse
import itertools
import sys
from contextlib import ExitStack
from pathlib import Path

from . import chart, habits, limits, models, packaged
from .measure import FailedError, Trial, Worker, in_turns, worker
from .operators import __main__ as operators
from .oracle import Oracle, consult
from .report import Row, Score, report
from .runtimes import CONTENDERS, Twite


def parse() -> argparse.Namespace:
    def counts(text: str) -> list[int]:
        return sorted({int(part) for part in text.split(",")})

    parser = argparse.ArgumentParser("make bench ARGS=", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="only the models whose name holds one of these")
    add("--models", type=Path, help="a folder of model files, in place of the generated networks")
    add("--cases", action="store_true", help=f"only the models of {models.CASES}")
    add("--networks", action="store_true", help="only the generated networks")
    add("--latency", action="store_true", help="only the main table")
    add("--chart", type=Path, help="draw the speeds in this .svg or .png file")
    add("--format", choices=models.FORMATS, help="only the models of this format")
    add("--threads", type=counts, default=[1, 2], help="thread counts (default: 1,2)")
    add("--rounds", type=int, default=1, help="the best median of this many counts (default: 1)")
    add("--seconds", type=float, default=0.4, help="for each measurement (default: 0.4)")
    add("--floor", type=float, default=0, help="leave models under this many ms out of the means")
    args = parser.parse_args()
    if min(args.rounds, args.seconds, *args.threads) <= 0:
        parser.error("--threads, --rounds and --seconds must be positive")
    return args


def play_round(
    row: Row, oracle: Oracle, args: argparse.Namespace, versions: dict[str, str]
) -> None:
    entrants: list[tuple[Score, int, Worker]] = []
    with ExitStack() as stack:
        for threads, kind in itertools.product(args.threads, CONTENDERS):
            score = row.scores[kind.name]
            if score.failed or row.task.path.suffix not in kind.suffixes:
                continue
            try:
                one = stack.enter_context(worker(kind))
                start = one.ask(Trial.start, row.task, threads)
                one.ask(Trial.turn, args.seconds / 10)
            except FailedError as error:
                score.failed = str(error)[:200]
                continue
            versions[kind.name] = start.version
            score.wrong = score.wrong or oracle.fault(start.outputs)
            keep_best(score.first_ms, threads, start.first_ms)
            keep_best(score.added_mb, threads, start.added_mb)
            entrants.append((score, threads, one))
        results = in_turns([one for _, _, one in entrants], args.seconds)
    for (score, threads, _), ms in zip(entrants, results, strict=True):
        keep_best(score.ms, threads, ms)


def keep_best(best: dict[int, float], threads: int, value: float) -> None:
    best[threads] = min(best.get(threads, value), value)


def main() -> int:
    args = parse()
    found: dict[str, Path] = {}
    for kind in [args.format] if args.format else models.FORMATS:
        found |= {} if args.cases else models.generated(args.models, kind)
        found |= {} if args.networks else models.published(kind)
    entries: list[tuple[Row, Oracle]] = []
    for name, path in found.items():
        if args.names and not any(part in name for part in args.names):
            continue
        try:
            task = models.task_for(name, path)
            entries.append((Row(task, {kind.name: Score() for kind in CONTENDERS}), consult(task)))
        except (FailedError, ValueError) as error:
            print(f"{name} is left out, as the oracle cannot run it: {str(error)[:100]}\n")
    if not entries:
        sys.exit("No model was found.")
    versions: dict[str, str] = {}
    for turn, (row, oracle) in itertools.product(range(args.rounds), entries):
        print(f"Round {turn + 1} of {args.rounds}: {row.task.name}", file=sys.stderr)
        play_round(row, oracle, args, versions)
    rows = [row for row, _ in entries]
    report(rows, args.threads, versions, args.floor)
    if args.chart:
        chart.draw(rows, args.chart)
    if not args.latency:
        limits.report(rows)
        habits.report(found, max(args.threads), args.seconds)
    failed = any(row.scores[Twite.name].wrong or row.scores[Twite.name].failed for row in rows)
    if not (args.latency or args.names or args.models or args.cases or args.networks):
        print("\n## Beyond those models")
        failed |= bool(operators.main(["--below", "1"]) | packaged.main([]))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
