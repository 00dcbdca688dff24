"""Times Twite under Wine, from Java and in WebAssembly, each beside native C on Linux."""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import onnx
from onnx import helper

from ..models import networks
from ..runtimes import ROOT

HERE = Path(__file__).resolve().parent
BUILD = ROOT / os.environ.get("TWITE_BUILD", "build")
NATIVE = BUILD / "bench/platforms/time_model"
WINDOWS = ROOT / "build/windows/bench/platforms/time_model.exe"
Command = Sequence[str | Path]


def least_times(commands: Sequence[Command], rounds: int, seconds: float) -> list[float]:
    """The commands take turns, so that a slow spell of the machine falls on all alike."""
    turns = [
        [float(subprocess.check_output([*command, str(seconds)])) for command in commands]
        for _ in range(rounds)
    ]
    return [min(times) for times in zip(*turns, strict=True)]


def network(name: str) -> Path:
    return networks("tflite") / f"{name}.tflite"


def windows(rounds: int) -> None:
    print("| model | threads | Linux, ms | Wine, ms | Wine ÷ Linux |\n|---|---:|---:|---:|---:|")
    for name in ("mobilenet-v2-f32", "mobilenet-v2-int8", "resnet-50-f32"):
        for threads in "12":
            task = network(name), threads
            linux, wine = least_times([(NATIVE, *task), ("wine", WINDOWS, *task)], rounds, 0.3)
            print(f"| {name} | {threads} | {linux:.2f} | {wine:.2f} | {wine / linux:.2f} |")


def java(rounds: int) -> None:
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [16]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "call", [x], [y])
    jvm = "java", f"-Djava.library.path={BUILD}", "-cp", BUILD / "java/twite.jar"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "call.onnx")
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
        calls = [(*jvm, HERE / "TimeCall.java", path, how) for how in ("bound", "arrays")]
        times = least_times([(NATIVE, path, "1"), *calls], rounds, 0.7)
    print("| a Relu of 16 floats | µs |\n|---|---:|")
    for name, time in zip(("C", "Java, bound buffers", "Java, arrays"), times, strict=True):
        print(f"| {name} | {1000 * time:.2f} |")


def web(rounds: int) -> None:
    print("| model | WebAssembly, ms | native 128-bit, ms | ratio |\n|---|---:|---:|---:|")
    for name in ("mobilenet-v2-f32", "mobilenet-v2-int8"):
        commands: list[Command] = [
            ("node", HERE / "time_model.js", network(name)),
            ("env", "TWITE_ISA=portable", NATIVE, network(name), "1"),
        ]
        wasm, native = least_times(commands, rounds, 1.5)
        print(f"| {name} | {wasm:.1f} | {native:.1f} | {wasm / native:.2f} |")


def main() -> None:
    parts = {part.__name__: part for part in (windows, java, web)}
    parser = argparse.ArgumentParser("make bench-platforms ARGS=", description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--rounds", type=int, default=3, help="the least time of this many counts")
    args = parser.parse_args()
    for name in [args.only] if args.only else parts:
        parts[name](args.rounds)
        print()


if __name__ == "__main__":
    main()
