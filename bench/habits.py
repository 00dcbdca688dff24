"""How the runtimes behave away from the usual case: larger inputs, idle time, odd weights."""

import os
import subprocess
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx

from . import binding, models
from .measure import Trial, in_turns, worker
from .onnx_graph import OnnxGraph
from .onnx_networks import Layers
from .report import number, table, times
from .runtimes import CONTENDERS, Runtime, Task, Twite, TwiteWithoutSpin

RATE = 30
NODES = 50_000


def race(entries: list[tuple[type[Runtime], Task]], seconds: float) -> list[float]:
    with ExitStack() as stack:
        workers = [stack.enter_context(worker(kind)) for kind, _ in entries]
        for each, (_, task) in zip(workers, entries, strict=True):
            each.ask(Trial.start, task, 1)
        return in_turns(workers, seconds)


def arena_bytes(task: Task) -> int:
    library = binding.load(Twite.build() / "libtwite.so")
    session = binding.Session(library, task.path)
    session.set_inputs(task.inputs)
    session.call("session_prepare", session.session)
    held = int(library.twite_session_arena_bytes(session.session))
    session.close()
    return held


def growth(tasks: list[Task], seconds: float) -> None:
    """For models that take one channels-last picture of any size."""
    lines = []
    for task in tasks:
        repeats = ((1, 1, 1, 1), (10, 1, 1, 1), (1, 2, 5, 1))
        sized = [replace(task, inputs=[np.tile(task.inputs[0], each)]) for each in repeats]
        ms, held = race([(Twite, each) for each in sized], seconds), list(map(arena_bytes, sized))
        lines.append([task.name, *(times(of[i] / of[0]) for i in (1, 2) for of in (ms, held))])
    heads = ["time, 10× batch", "arena", "time, 10× pixels", "arena"]
    table("Ten times the input, in Twite", heads, lines)


def idling(task: Task, threads: int) -> None:
    lines = []
    kinds: list[type[Runtime]] = [TwiteWithoutSpin, *CONTENDERS]
    for kind in kinds:
        if task.path.suffix in kind.suffixes:
            with worker(kind) as one:
                one.ask(Trial.start, task, threads)
                lines.append([kind.name, *map(number, one.ask(Trial.paced, RATE, 3))])
    title = f"{task.name} at {RATE} runs a second, on {threads} threads"
    table(title, ["ms for a run", "CPU ms for each run"], lines, "runtime")


def crowding(task: Task, cores: int) -> None:
    lines = []
    for kind in CONTENDERS:
        if task.path.suffix in kind.suffixes:
            spent = []
            for threads in (cores, 4 * cores):
                with worker(kind) as one:
                    one.ask(Trial.start, task, threads)
                    spent.append(one.ask(Trial.paced, 1e4, 0.01)[1])
            lines.append([kind.name, *map(number, spent), times(spent[1] / spent[0])])
    heads = [f"CPU ms, {cores} threads", f"CPU ms, {4 * cores} threads", "more by"]
    table(f"{task.name} on more threads than cores", heads, lines, "runtime")


def saved(model: onnx.ModelProto, path: Path) -> Task:
    onnx.save(onnx.shape_inference.infer_shapes(model), path)
    return models.task_for(path.name, path)


def branches(power: float) -> onnx.ModelProto:
    """Convolutions side by side, so that each one's data is of ordinary size."""
    net = Layers([1, 64, 40, 40], 64)
    return net.g.finish(net.g.Sum(*(net.conv(net.start, 64, 1, power=power) for _ in range(8))))


def subnormals(folder: Path, seconds: float) -> None:
    tasks = [saved(branches(power), folder / f"{power}.onnx") for power in (1, 1e-78)]
    kinds = [kind for kind in CONTENDERS if ".onnx" in kind.suffixes]
    ms = race([(kind, task) for kind in kinds for task in tasks], seconds)
    lines = [
        [kind.name, number(usual), number(tiny), times(tiny / usual)]
        for kind, usual, tiny in zip(kinds, ms[::2], ms[1::2], strict=True)
    ]
    table("Subnormal weights", ["ms, ordinary", "ms, subnormal", "slower by"], lines, "runtime")


def one_row(stored: str) -> onnx.ModelProto:
    g = OnnxGraph()
    weights = np.random.default_rng(0).standard_normal((4096, 8192), np.float32).astype(stored)
    g.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    widened = g.Cast("weights", to=onnx.TensorProto.FLOAT)
    return g.finish(g.MatMul(g.input([1, 4096]), widened))


def narrow_weights(folder: Path, seconds: float) -> None:
    types = ["float32", "float16", "bfloat16"]
    tasks = [saved(one_row(stored), folder / f"{stored}.onnx") for stored in types]
    kinds = [kind for kind in CONTENDERS if ".onnx" in kind.suffixes]
    lines = [[k.name, *map(number, race([(k, task) for task in tasks], seconds))] for k in kinds]
    table("One row times 4096×8192 weights, in ms", types, lines, "runtime")


def chain_of_products(nodes: int) -> onnx.ModelProto:
    """Each product is a step of its own, and next to no work."""
    g = OnnxGraph()
    x, weights = g.input([1, 4]), g.named(np.eye(4))
    for _ in range(nodes):
        x = g.MatMul(x, weights)
    return g.finish(x)


def long_graph(folder: Path, seconds: float) -> None:
    long, short = (saved(chain_of_products(n), folder / f"{n}.onnx") for n in (NODES, 100))
    with worker(Twite) as one:
        first_ms = one.ask(Trial.start, long, 1).first_ms
    (ms,) = race([(Twite, short)], seconds)
    print(
        f"\nA graph of {NODES:,} nodes gives its first result in {number(first_ms)} ms. "
        f"In a graph of 100, a step that multiplies by a 4×4 matrix takes {ms * 1e4:.0f} ns."
    )


def library_size(folder: Path) -> None:
    subprocess.run(["strip", "-o", folder / "stripped", Twite.build() / "libtwite.so"], check=True)
    print(f"\nThe stripped core library is {(folder / 'stripped').stat().st_size:,} bytes.")


def report(found: dict[str, Path], threads: int, seconds: float) -> None:
    def tasks(*names: str) -> list[Task]:
        return [models.task_for(name, found[name]) for name in names if name in found]

    print("\n## Away from the usual case")
    networks = ("mobilenet-v2-f32", "mobilenet-v2-int8", "resnet-50-f32")
    growth(tasks(*(f"{name}.tflite" for name in networks)), seconds)
    for task in tasks("mobilenet-v2-f32.tflite", "mobilenet-v2-f32.onnx"):
        idling(task, threads)
        crowding(task, len(os.sched_getaffinity(0)))
    with tempfile.TemporaryDirectory() as folder:
        subnormals(Path(folder), seconds)
        narrow_weights(Path(folder), seconds)
        long_graph(Path(folder), seconds)
        library_size(Path(folder))
