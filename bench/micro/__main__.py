"""Flash, RAM and instructions of MLPerf Tiny's models as generated C, under qemu."""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np

from .firmware import BOARDS, call, run

TINY = ["kws-int8", "resnet8-int8", "vww-int8", "anomaly-int8"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=TINY, help="folders with model.* and data.npz")
    parser.add_argument("--cases", type=Path, default=Path("../shared/cases/tflite"))
    parser.add_argument("--cpu", action="append", choices=BOARDS, help="default: m4 and m55")
    asked = parser.parse_args()
    twite = Path(os.environ.get("TWITE_BUILD", "build"), "twite").resolve()
    print("Instructions under emulation, not cycles on a board. Flash is the whole firmware's.\n")
    print("| model | CPU | flash | arena | stack | RAM | instructions |\n|---|---|" + "---:|" * 5)
    for name in asked.names:
        case = (asked.cases / name).resolve()
        if not (case / "data.npz").exists():
            parser.error(f"{case} has no data.npz; --cases names the folder of the models")
        data = np.load(case / "data.npz")
        inputs = [data[f"in{i}"] for i in range(sum(key.startswith("in") for key in data))]
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            call("", folder, twite, "convert", next(case.glob("model.*")), "net.c")
            for cpu in asked.cpu or ["m4", "m55"]:
                got = run(folder, cpu, [inputs], counts=True)
                for i, output in enumerate(got.runs[0]):
                    slack = 1e-3 if output.dtype.kind == "f" else 0
                    np.testing.assert_allclose(output, data[f"out{i}"], slack, slack)
                figures = [got.flash, got.arena, got.stack, got.arena + got.stack, got.instructions]
                print(f"| {name} | {cpu} | " + " | ".join(f"{n:,}" for n in figures) + " |")


if __name__ == "__main__":
    main()
