"""Times a GPU delegate beside ONNX Runtime's CUDA provider and PyTorch, where those are installed.

Every time is for one input in the host's memory, and ends with the output there. In float32 the
peers have TF32 off. Each result is first checked against ONNX Runtime's CPU provider.
"""

import argparse
import importlib.util
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from statistics import median

import numpy as np
import onnx
import onnxruntime as ort

from . import onnx_networks
from .binding import Array

Run = Callable[[], Array]
Result = tuple[str, float, Array]
TOLERANCES = {"f32": 1e-4, "f16": 2e-2}  # Of the largest output.
TORCH_MODES = {"eager": None, "compiled": "default", "autotuned": "max-autotune-no-cudagraphs"}


def timed(name: str, run: Run) -> Result:
    output, times = run(), []
    for _ in range(300):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return name, median(times[100:]) * 1e3, output


def on_onnxruntime(path: Path, x: Array, provider: object) -> Run:
    session = ort.InferenceSession(path, providers=[provider])
    feed = {session.get_inputs()[0].name: x}
    return lambda: np.asarray(session.run(None, feed)[0])


def peers(path: Path, x: Array, torch_modes: list[str]) -> Iterator[Result]:
    if "CUDAExecutionProvider" in ort.get_available_providers():
        run = on_onnxruntime(path, x, ("CUDAExecutionProvider", {"use_tf32": 0}))
        yield timed("ONNX Runtime CUDA", run)
    if importlib.util.find_spec("torch"):
        from . import torch_peer

        for precision, mode in product(TOLERANCES, torch_modes if torch_peer.has_gpu() else []):
            run = torch_peer.prepare(onnx.load(path), x, precision, TORCH_MODES[mode])
            yield timed(f"PyTorch {mode} {precision}", run)


def on_twite(command: list[str], path: Path, x: Array, scratch: Path) -> tuple[float, Array]:
    twite, *flags = command
    np.save(scratch / "in.npy", x)
    flags += [str(path), "-i", str(scratch / "in.npy"), "--cache", str(scratch / "cache")]
    subprocess.run([twite, "run", *flags, "--out-dir", scratch], check=True)
    report = json.loads(subprocess.check_output([twite, "bench", *flags, "--json"]))
    return report["median_ms"], np.load(scratch / "out0.npy")


def results(args: argparse.Namespace, path: Path, x: Array) -> Iterator[Result]:
    for delegate in args.delegates:
        for precision in TOLERANCES:
            command = [args.twite, "--delegate", delegate, "-D", f"precision={precision}"]
            yield f"Twite {delegate} {precision}", *on_twite(command, path, x, path.parent)
    yield from peers(path, x, args.torch)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("twite", help="the command")
    parser.add_argument("delegates", nargs="+")
    parser.add_argument("--batch", type=int, action="append", help="for images; by default 1, 32")
    parser.add_argument(
        "--torch",
        nargs="+",
        choices=TORCH_MODES,
        default=["eager", "compiled"],
        help="PyTorch's modes; by default all but autotuned, which takes minutes for each network",
    )
    args = parser.parse_args()
    faults = 0
    print("| network | batch | runtime | ms | error |\n|---|--:|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        onnx_networks.write_all(Path(folder))
        for path in sorted(Path(folder).glob("*.onnx")):
            model = onnx.load(path)
            shape = [d.dim_value for d in model.graph.input[0].type.tensor_type.shape.dim]
            del model.graph.value_info[:]
            for batch in (args.batch or [1, 32]) if len(shape) == 4 else [1]:
                for end in (*model.graph.input, *model.graph.output):
                    end.type.tensor_type.shape.dim[0].dim_value = batch
                onnx.save(model, path)
                x = np.random.default_rng(1).uniform(-1, 1, [batch, *shape[1:]]).astype(np.float32)
                want = on_onnxruntime(path, x, "CPUExecutionProvider")()
                for name, ms, got in results(args, path, x):
                    error = np.abs(got - want).max() / np.abs(want).max()
                    right = error <= TOLERANCES["f16" if name.endswith("f16") else "f32"]
                    faults += not right
                    row = path.stem, batch, name, f"{ms:.3f}" if right else "wrong", f"{error:.0e}"
                    print("|", " | ".join(map(str, row)), "|", flush=True)
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
