"""Converts published models with MindSpore Lite's converter, and runs each .ms file in Twite beside
MindSpore Lite and beside its source model, on one thread. Fails if an answer differs."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from . import models
from .binding import Array
from .measure import FailedError, Trial, median_ms
from .measure import worker as worker_for
from .oracle import distance, rms
from .runtimes import ROOT, Task, Twite

FOLDER = ROOT / "build/networks/ms"
MIXED = -1
# A case, and how many bits to quantise its weights to, or 0. MIXED gives FSE compression.
MODELS = [
    *[
        (f"onnx/{name}-f32", 0)
        for name in ("dtln-mask", "mnist", "super-resolution", "ultraface-rfb", "yunet")
    ],
    *[(f"tflite/{name}-f16", 0) for name in ("blazeface", "face-mesh", "hand-landmark")],
    *[(f"tflite/{name}-f32", 0) for name in ("deeplab-v3", "mobilenet-v1-025", "resnet8", "vww")],
    *[(f"tflite/{name}-int8", 0) for name in ("kws", "resnet8", "vww", "wakeword")],
    ("tflite/mobilenet-v2-uint8", 0),
    ("tflite/movie-review-f32", 8),
    ("tflite/movie-review-f32", 4),
    ("tflite/movie-review-f32", MIXED),
]
BOUND = 1e-4  # Of the peer's RMS.
LEAST_PAIRS = 7


def worker(python: Path, *arguments: object) -> None:
    command = [str(python), str(ROOT / "bench/mindspore_worker.py"), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise FailedError(done.stderr.strip().rpartition("\n")[2])


def convert(python: Path, source: Path, name: str, bits: int) -> Path:
    FOLDER.mkdir(parents=True, exist_ok=True)
    path, config = FOLDER / f"{name}.ms", FOLDER / f"{name}.cfg"
    # Only large tensors: this release of the runtime cannot pack quantised weights for a product.
    config.write_text(
        f"[common_quant_param]\nquant_type=WEIGHT_QUANT\nbit_num={max(bits, 0)}\n"
        "min_quant_weight_size=5000\nmin_quant_weight_channel=4\n"
    )
    if not path.exists():
        worker(python, "convert", source, FOLDER / name, *([config] if bits else []))
    return path


def describe_inputs(path: Path) -> list[dict[str, object]]:
    command = [str(Twite.build() / "twite"), "inspect", str(path), "--json"]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return list(report["signatures"][0]["inputs"])


def adapt(array: Array, source: Task, place: int) -> Array:
    """The converter makes images channels-last, and quantised inputs float."""
    if source.path.suffix == ".onnx" and array.ndim == 4:
        return np.ascontiguousarray(array.transpose(0, 2, 3, 1))
    quantization = describe_inputs(source.path)[place].get("quantization")
    if not isinstance(quantization, dict):
        return array
    steps = array.astype(np.float32) - quantization["zero_points"][0]
    return np.asarray(steps * quantization["scales"][0], np.float32)


def ask_peer(python: Path, task: Task, seconds: float) -> tuple[list[Array], float]:
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/in.npz", *task.inputs)
        worker(python, "run", task.path, f"{folder}/in.npz", f"{folder}/out.npz", seconds)
        result = dict(np.load(f"{folder}/out.npz"))
    ms = float(result.pop("ms"))
    return list(result.values()), ms


def paired_cost(source: Task, task: Task, seconds: float) -> float:
    """The two files take turns in one process, so that the machine's drift cancels."""
    runtimes = Twite(), Twite()
    calls = runtimes[0].open(source, 1), runtimes[1].open(task, 1)
    ratios: list[float] = []
    end = time.perf_counter() + seconds
    while len(ratios) < LEAST_PAIRS or time.perf_counter() < end:
        before, after = (median_ms(call, 0, 3) for call in calls)
        ratios.append(after / before)
    return statistics.median(ratios)


def main() -> int:
    parser = argparse.ArgumentParser("make bench-mindspore ARGS=", description=__doc__)
    parser.add_argument("python", type=Path, help="an interpreter that has mindspore-lite")
    parser.add_argument("--rounds", type=int, default=3, help="the best median of this many counts")
    parser.add_argument("--seconds", type=float, default=0.2, help="for each measurement")
    args = parser.parse_args()
    print("| model | Twite | MindSpore Lite | .ms ÷ source | speed-up | error |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    ratios, wrong = [], 0
    for case, bits in MODELS:
        name = case.replace("/", "-") + {0: "", MIXED: "-fse"}.get(bits, f"-w{bits}")
        source = models.task_for(name, next((models.CASES / case).glob("model.*")))
        inputs = [adapt(array, source, place) for place, array in enumerate(source.inputs)]
        task = replace(source, path=convert(args.python, source.path, name, bits), inputs=inputs)
        times = []
        for _ in range(args.rounds):
            with worker_for(Twite) as one:
                ours = one.ask(Trial.start, task, 1)
                our_ms = one.ask(Trial.turn, args.seconds)
            theirs, peer_ms = ask_peer(args.python, task, args.seconds)
            times.append((our_ms, peer_ms))
        after, peer = np.min(times, axis=0)
        cost = paired_cost(source, task, args.seconds * args.rounds)
        error = max(
            distance(a, b) / (rms(b) or 1) for a, b in zip(ours.outputs, theirs, strict=True)
        )
        wrong += not error <= BOUND
        ratios.append((cost, peer / after))
        print(
            f"| {name} | {after:.3g} | {peer:.3g} "
            f"| {cost:.2f} | {peer / after:.2f}× | {error:.0e} |",
            flush=True,
        )
    cost, gain = (statistics.geometric_mean(column) for column in zip(*ratios, strict=True))
    print(f"| **geometric mean** | | | **{cost:.2f}** | **{gain:.2f}×** | |")
    print(f"\n{len(MODELS) - wrong} passed, {wrong} failed")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
