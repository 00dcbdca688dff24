"""Counts the instructions of one run on Arm, under qemu, beside LiteRT's or ONNX Runtime's.

These are counts and a model's cycles, not times. docs/performance.md has the method.
"""

import argparse
import os
import statistics
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from .. import models
from ..oracle import Oracle, consult, distance, rms
from ..report import number, table, times
from ..runtimes import Task
from . import runners
from .cycles import Block, cycles, cycles_each, listings, total
from .runners import TARGETS, Target

PUBLISHED = """blazeface-f16.tflite face-mesh-f16.tflite kws-int8.tflite mobilenet-v2-uint8.tflite
movenet-lightning-int8.tflite vww-int8.tflite resnet8-f32.tflite resnet8-int8.tflite
yamnet-int8.tflite ultraface-rfb-f32.onnx yunet-f32.onnx"""
LARGE_BYTES = 25 << 20
FLOAT16_SLACK = 100  # Times the oracle's bound, which makes a tenth of an output's RMS.


@dataclass
class Count:
    task: Task
    twite: list[Block]
    peer: list[Block]
    fault: str | None
    error: float  # The largest of its outputs', as a share of that output's RMS.


def suits(name: str, task: Task) -> bool:
    """Twite's float32 code is the same on every AArch64 set, so it is counted on one. The largest
    networks take qemu minutes each, and are counted only beside a peer."""
    if not TARGETS[name].has_peer and task.path.stat().st_size > LARGE_BYTES:
        return False
    return name != "f16" if task.integer else name in ("neondot", "f16", "arm32")


def measure(target: Target, with_peer: bool, job: tuple[Task, Oracle]) -> Count:
    task, oracle = job
    if target.precision == "f16":
        oracle = replace(oracle, bounds=[FLOAT16_SLACK * bound for bound in oracle.bounds])
    blocks, outputs = runners.count_twite(target, task)
    peer = runners.count_peer(target, task) if with_peer and target.has_peer else []
    fault = oracle.fault(outputs)
    pairs = zip(outputs, oracle.outputs, strict=True)
    errors = (distance(x.reshape(y.shape), y) / (rms(y.astype(complex)) or 1) for x, y in pairs)
    return Count(task, blocks, peer, fault, 0 if fault else max(errors))


def print_counts(name: str, counts: list[Count]) -> None:
    cores = TARGETS[name].cores
    heads = [f"{what}{of}" for what in ("instructions", *cores) for of in ("", ", peer", ", lead")]
    lines, leads = [], []
    for c in counts:
        ours = [total(c.twite), *(cycles(c.twite, core) for core in cores)]
        theirs = [total(c.peer), *(cycles(c.peer, core) for core in cores)] if c.peer else []
        lines.append([c.task.name + (f" (wrong: {c.fault})" if c.fault else "")])
        for i, own in enumerate(ours):
            beside = [number(theirs[i] / 1e6), times(theirs[i] / own)] if theirs else []
            lines[-1] += [number(own / 1e6), *beside]
        if theirs:
            leads.append([peer / own for peer, own in zip(theirs, ours, strict=True)])
    if leads:
        means = (statistics.geometric_mean(column) for column in zip(*leads, strict=True))
        lines.append(["geometric mean", *(cell for x in means for cell in ("", "", times(x)))])
    title = f"{name}: millions of instructions, and of modelled cycles"
    if not leads:
        heads = heads[::3]
    if TARGETS[name].precision == "f16":
        heads.append("error")
        for line, c in zip(lines, counts, strict=True):
            line.append(f"{c.error:.2%}")
    table(title, heads, lines)


def print_profile(name: str, count: Count) -> None:
    shares: Counter[str] = Counter()
    for block in count.twite:
        shares[block.function] += block.instructions
    lines = [[function, number(n / 1e6)] for function, n in shares.most_common(12)]
    table(f"{count.task.name} on {name}", ["millions of instructions"], lines, "function")
    if not (cores := TARGETS[name].cores):
        return
    hot = count.twite[:6]
    lines = []
    for block, listing, *each in zip(
        hot, listings(hot), *(cycles_each(hot, core) for core in cores), strict=True
    ):
        kinds = Counter(line.split()[0] for line in listing).most_common(4)
        lines.append([block.function, number(block.instructions / 1e6), str(block.length)])
        lines[-1] += [", ".join(f"{n} {kind}" for kind, n in kinds), *map(number, each)]
    heads = ["millions of instructions", "length", "most of it", *(f"{x}, cycles" for x in cores)]
    table("Its hottest loops", heads, lines, "function")


def main() -> int:
    parser = argparse.ArgumentParser(prog="make bench-arm ARGS=", description=__doc__)
    parser.add_argument("words", nargs="*", help="only the models whose names hold one of these")
    parser.add_argument("--on", action="append", choices=TARGETS, help="only these targets")
    parser.add_argument("--profile", action="store_true", help="list functions and hot loops")
    parser.add_argument("--alone", action="store_true", help="leave out the peers")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    paths: dict[str, Path] = {}
    for kind in models.FORMATS:
        paths |= models.generated(None, kind)
        for name, path in models.published(kind).items():
            if name.removeprefix("cases/") in PUBLISHED.split():
                paths[name] = path
    chosen = [name for name in paths if not args.words or any(w in name for w in args.words)]
    tasks = [models.task_for(name, paths[name]) for name in chosen]
    jobs = [(task, consult(task)) for task in tasks]
    runners.prepare()
    is_right = True
    for name in args.on or TARGETS:
        with ThreadPoolExecutor(args.jobs) as pool:
            suited = [job for job in jobs if suits(name, job[0])]
            counts = list(pool.map(partial(measure, TARGETS[name], not args.alone), suited))
        if counts:
            print_counts(name, counts)
        for count in counts if args.profile else []:
            print_profile(name, count)
        sys.stdout.flush()
        is_right &= not any(count.fault for count in counts)
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
