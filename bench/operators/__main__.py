"""Times every operator on its own, beside its format's runtime, and prints Markdown tables."""

import argparse
import re
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from ..models import named_task
from ..report import number, table, times
from ..runtimes import NATIVE, Twite
from . import onnx_cases, tflite_cases
from .case import Built
from .timing import best_ms, cold_ms, differ

FORMATS = {"onnx": onnx_cases.CASES, "tflite": tflite_cases.CASES}
ROWS = 512
RANDOM = re.compile("Random|Bernoulli|Multinomial", re.IGNORECASE)


@dataclass
class Row:
    name: str
    ms: float
    peer_ms: float | None  # None if the peer cannot run it.
    is_wrong: bool
    on_reference: bool
    growth: float | None = None

    @property
    def speed(self) -> float | None:
        return self.peer_ms and self.peer_ms / self.ms


def measure(name: str, built: Built, path: Path, seconds: float) -> Row:
    path.write_bytes(built.model)
    task = named_task(name, path, built.inputs)
    ours, theirs = Twite(), NATIVE[path.suffix]()
    calls = [ours.open(task, 1)]
    calls[0]()
    try:
        peer = theirs.open(task, 1)
        peer()
        calls.append(peer)
    except Exception as error:  # Each runtime has its own kinds.
        print(f"{theirs.name} cannot run {name}: {str(error).strip()[:150]}", file=sys.stderr)
    tolerance = 0.02 if "Dynamic" in name else 1e-3  # Those quantise activations in the run.
    is_wrong = len(calls) > 1 and not RANDOM.search(name) and differ(ours, theirs, tolerance)
    ms = best_ms(calls, seconds)
    on_reference = "reference" in ours.session.kernels()
    ours.session.close()
    return Row(name, ms[0], ms[1] if len(ms) > 1 else None, is_wrong, on_reference)


def measure_cold(name: str, built: Built, path: Path) -> float:
    path.write_bytes(built.model)
    ours = Twite()
    call = ours.open(named_task(name, path, built.inputs), 1)
    call()
    ms = cold_ms(call)
    ours.session.close()
    return ms


def report(kind: str, rows: list[Row], below: float) -> None:
    peer = NATIVE[f".{kind}"].name
    shown = [row for row in rows if (row.speed or 0) < below or row.is_wrong]
    lines = [
        [
            row.name + " (wrong)" * row.is_wrong,
            number(row.ms),
            number(row.peer_ms) if row.peer_ms else "",
            times(row.speed),
            times(row.growth),
            "yes" * row.on_reference,
        ]
        for row in sorted(shown, key=lambda row: row.speed or 0)
    ]
    heads = ["Twite, ms", f"{peer}, ms", "speed", "time, 10× the size", "on the reference"]
    table(f"Operators of .{kind} files, on one thread", heads, lines, "operator")
    speeds = [row.speed for row in rows if row.speed]
    if speeds:
        mean, slow = statistics.geometric_mean(speeds), sum(speed < 0.8 for speed in speeds)
        print(
            f"\n{len(speeds)} cases have {times(mean)} {peer}'s speed as a geometric mean; the"
            f" least is {times(min(speeds))}, and {slow} are under 0.8×."
        )
    if growths := [(row.growth, row.name) for row in rows if row.growth]:
        typical, (most, name) = statistics.median(g for g, _ in growths), max(growths)
        print(
            f"Ten times the size takes {times(typical)} the time as a median, and at most"
            f" {times(most)} ({name})."
        )


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("make bench-operators ARGS=", description=__doc__)
    add = parser.add_argument
    add("pattern", nargs="?", default="", help="only the cases that match this regular expression")
    add("--format", choices=FORMATS, help="only this format")
    add("--rows", type=int, default=ROWS, help="the size, a multiple of 64 (default: %(default)s)")
    add("--seconds", type=float, default=0.05, help="for each case (default: %(default)s)")
    add("--below", type=float, default=float("inf"), help="list only the cases under this speed")
    add("--growth", action="store_true", help="compare ten times the size, from cold caches")
    args = parser.parse_args(arguments)
    if args.rows < 64 or args.rows % 64:
        parser.error("--rows must be a multiple of 64")
    is_wrong = False
    for kind in [args.format] if args.format else FORMATS:
        rows = []
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"model.{kind}")
            for name, make in FORMATS[kind].items():
                if not re.search(args.pattern, name):
                    continue
                rows.append(measure(name, make(args.rows), path, args.seconds))
                if args.growth:
                    ms = [measure_cold(name, make(k * args.rows), path) for k in (1, 10)]
                    rows[-1].growth = ms[1] / ms[0]
        report(kind, rows, args.below)
        is_wrong |= any(row.is_wrong for row in rows)
    return int(is_wrong)


if __name__ == "__main__":
    sys.exit(main())
