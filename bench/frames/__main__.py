"""Times a frame's way into an input, from C and Python, beside Pillow and OpenCV on one thread.
Fails if a value is wrong, or if a 1080p frame misses its aim."""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import PIL
import twite
from numpy.typing import NDArray
from PIL import Image
from twite._picture import FILTERS, FITS, FORMATS

from ..onnx_graph import OnnxGraph
from .formats import Bytes, encode, rgb_of

DRIVER = Path(os.environ.get("TWITE_BUILD", "build"), "bench/frames/time_frame")
AIMS = {"average": 5, "bilinear": 1}
MEAN = STD = 127.5
ROUNDS = 3


@dataclass(frozen=True)
class Case:
    format: str
    size: tuple[int, int]
    side: int  # Of the input.
    dtype: str = "float32"
    planar: bool = False
    rotation: int = 0
    fit: str = "stretch"
    crop: tuple[int, int, int, int, int] | None = None

    def __str__(self) -> str:
        words = [f"{self.size[0]}×{self.size[1]} {self.format.upper()} to {self.side}²"]
        words += [self.dtype] * (self.dtype != "float32") + ["channels first"] * self.planar
        words += [f"turned {self.rotation}°"] * bool(self.rotation)
        words += [self.fit] * (self.fit != "stretch")
        return ", ".join(words + ([f"{self.crop[2]}² at {self.crop[4]}°"] if self.crop else []))

    @property
    def inner(self) -> tuple[int, int]:
        """The size without bars."""
        is_boxed = self.fit == "letterbox"
        return self.side, round(self.side * self.size[1] / self.size[0]) if is_boxed else self.side


AIMED = [Case(format, (1920, 1080), side) for format in ("rgba", "nv12") for side in (128, 224)]
CASES = [
    *AIMED,
    Case("bgr", (3840, 2160), 224, planar=True),
    Case("bgr", (1280, 720), 640, planar=True, fit="letterbox"),
    Case("nv21", (1280, 720), 256, "uint8", rotation=90),
    Case("i420", (640, 480), 320, "float16", planar=True),
    Case("bgra", (640, 480), 192, "uint8"),
    Case("rgba", (1920, 1080), 192, crop=(700, 300, 400, 400, 20)),
    Case("nv12", (640, 480), 256, crop=(200, 150, 160, 160, -35)),
    Case("rgb", (224, 224), 224, planar=True),
    Case("rgb", (160, 120), 512),
    Case("rgb", (64, 48), 32),
]


def scene(width: int, height: int) -> Bytes:
    """Patches of colour with some grain."""
    random = np.random.default_rng(0)
    patches = cv2.resize(random.uniform(20, 235, [12, 16, 3]), (width, height))
    return np.asarray(patches + random.uniform(-20, 20, patches.shape), np.uint8)


def crop_matrix(case: Case, side: int) -> NDArray[np.float64]:
    """From a square of this side to the frame, with pixels' corners at whole numbers."""
    assert case.crop
    left, top, length, _, angle = case.crop
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    turn = np.array([[cos, -sin], [sin, cos]])
    origin = np.array([left, top]) + length / 2 - turn.sum(1) * length / 2
    return np.column_stack([turn * length / side, origin])


def finish(case: Case, rgb: NDArray[Any]) -> NDArray[Any]:
    """Turns, pads, lays out and normalises a resized picture, by OpenCV's quickest calls."""
    if case.rotation:
        rgb = cv2.rotate(rgb, case.rotation // 90 - 1)
    if bars := case.side - rgb.shape[0]:
        rgb = cv2.copyMakeBorder(rgb, bars // 2, bars - bars // 2, 0, 0, cv2.BORDER_CONSTANT)
    if case.planar:
        rgb = np.concatenate(cv2.split(rgb))
    if case.dtype == "uint8":
        return rgb
    depth = cv2.CV_32F if case.dtype == "float32" else cv2.CV_16F
    return cv2.addWeighted(rgb, 1 / STD, rgb, 0, -MEAN / STD, dtype=depth)


def by_opencv(case: Case, frame: Bytes) -> Callable[[], NDArray[Any]]:
    """Only YUV is converted before it is resized."""
    name, is_yuv = case.format.upper(), frame.ndim == 2
    code = getattr(cv2, f"COLOR_YUV2RGB_{name}" if is_yuv else f"COLOR_{name}2RGB", None)
    if case.crop:
        matrix = crop_matrix(case, case.side)
        matrix[:, 2] += matrix[:, :2].sum(1) / 2 - 0.5  # OpenCV has centres at whole numbers.

    def prepare() -> NDArray[Any]:
        x: NDArray[Any] = cv2.cvtColor(frame, code) if code and is_yuv else frame
        if case.crop:
            x = cv2.warpAffine(x, matrix, case.inner, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        elif case.size != case.inner:
            x = cv2.resize(x, case.inner)
        return finish(case, cv2.cvtColor(x, code) if code and not is_yuv else x)

    return prepare


def by_pillow(case: Case, rgb: Bytes) -> Callable[[], Image.Image]:
    """Only the resizing of an RGB image, as Pillow has no NV12 and does not normalise."""
    image = Image.fromarray(rgb)
    if not case.crop:
        return lambda: image.resize(case.inner, Image.Resampling.BILINEAR)
    side, bilinear = max(case.crop[2], case.side), Image.Resampling.BILINEAR
    matrix, affine = crop_matrix(case, side).ravel().tolist(), Image.Transform.AFFINE
    return lambda: image.transform((side, side), affine, matrix, bilinear).resize(
        case.inner, bilinear
    )


def least_ms(call: Callable[[], object], seconds: float) -> float:
    least, now = math.inf, time.perf_counter()
    end = now + seconds
    while now <= end:
        start = now
        call()
        now = time.perf_counter()
        least = min(least, now - start)
    return least * 1e3


def race(case: Case, filter: str, seconds: float, folder: Path) -> tuple[list[float], int]:
    """The times of C, Python and the peer, and the most steps that a value is from the peer's."""
    g, frame = OnnxGraph(), encode(scene(*case.size), case.format)
    shape = [1, 3, case.side, case.side] if case.planar else [1, case.side, case.side, 3]
    (folder / "model").write_bytes(
        g.finish(g.Identity(g.input(shape, case.dtype))).SerializeToString()
    )
    (folder / "frame").write_bytes(frame.tobytes())
    model, is_real = twite.load(folder / "model"), case.dtype != "uint8"
    options: dict[str, Any] = {"mean": MEAN, "std": STD} if is_real else {}
    options |= {"filter": filter, "fit": case.fit, "rotation": case.rotation, "crop": case.crop}
    numbers = [seconds, FORMATS.index(case.format) + 1, *case.size, FILTERS.index(filter)]
    numbers += [FITS.index(case.fit), case.rotation, MEAN * is_real, STD * is_real]
    command = [DRIVER, folder / "model", folder / "frame", *numbers, *(case.crop or [0] * 5)]

    def ours() -> NDArray[Any]:
        return twite.Picture(frame, case.format, **options).array(model)

    rgb = rgb_of(frame, case.format)
    peer: Callable[[], Any] = (
        by_pillow(case, rgb) if filter == "average" else by_opencv(case, frame)
    )
    # OpenCV's own conversion of YUV is up to a step from the exact one.
    expected = (
        finish(case, np.asarray(peer()))
        if filter == "average"
        else by_opencv(replace(case, format="rgb"), rgb)()
    )
    steps = np.abs(ours().ravel().astype(float) - expected.ravel()).max() * (STD if is_real else 1)
    rounds = [
        [
            float(subprocess.check_output(list(map(str, command)))),
            least_ms(ours, seconds),
            least_ms(peer, seconds),
        ]
        for _ in range(ROUNDS)
    ]
    return np.min(rounds, 0).tolist(), round(steps)


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("make bench-frames ARGS=", description=__doc__)
    parser.add_argument("--seconds", type=float, default=0.1, help="for each measurement")
    seconds, is_met = parser.parse_args(arguments).seconds, True
    cv2.setNumThreads(1)
    peers = {"average": f"Pillow {PIL.__version__}", "bilinear": f"OpenCV {cv2.__version__}"}
    for filter, peer in peers.items():
        print(f"\n### Frames, with the {filter} filter\n")
        print(
            f"| frame and input | C, ms | Python, ms | {peer}, ms | C's lead | Python's | steps |"
        )
        print("|---" + "|---:" * 6 + "|")
        for case in CASES:
            with tempfile.TemporaryDirectory() as folder:
                (c, python, theirs), steps = race(case, filter, seconds, Path(folder))
            times = f"{c:.3f} | {python:.3f} | {theirs:.3f}"
            print(
                f"| {case} | {times} | {theirs / c:.1f}× | {theirs / python:.1f}× | {steps} |",
                flush=True,
            )
            # Pillow's transform rounds down, which costs it a step of its own.
            is_met &= steps <= (2 if case.crop and filter == "average" else 1)
            is_met &= case not in AIMED or theirs / max(c, python) >= AIMS[filter]
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
