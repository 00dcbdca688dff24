"""Decides whether a runtime's outputs are right."""

from dataclasses import dataclass, replace

import numpy as np

from .binding import Array
from .measure import FailedError, outputs_of
from .runtimes import LiteRTPlain, LiteRTReference, OnnxRuntime, OnnxRuntimePlain, Task

FLOAT_BOUND, NOISE_FACTOR = 1e-3, 3
RULE = (
    "An output is right if its root-mean-square error is within 0.1% of the oracle's own RMS. The "
    "oracle is LiteRT without delegates, and for quantised models its reference kernels; for ONNX "
    "it is ONNX Runtime with no optimisation. Quantised "
    "models may also differ by what rounding explains: one step of an integer output, plus three "
    "times the change in the oracle's output when it is run on its other kernels, or on inputs "
    "moved by at most one 8-bit step, whichever is larger."
)


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.abs(values) ** 2))) if values.size else 0.0


def distance(a: Array, b: Array) -> float:
    same = (a == b) | ((a != a) & (b != b))
    return rms(np.where(same, 0, a.astype(complex) - b.astype(complex)))


def nudged(values: Array) -> Array:
    """Moved by -1, 0 or 1 steps. Wide integers are indices, and stay."""
    steps = np.random.default_rng(2).integers(-1, 2, values.shape)
    if values.dtype.kind == "f" and values.size:
        return np.asarray(values + steps * np.ptp(values) / 255, values.dtype)
    if values.dtype.kind in "iu" and values.itemsize <= 2:
        limits = np.iinfo(values.dtype)
        return np.asarray(np.clip(values + steps, limits.min, limits.max), values.dtype)
    return values


@dataclass
class Oracle:
    outputs: list[Array]
    bounds: list[float]

    def fault(self, outputs: list[Array]) -> str | None:
        if len(outputs) != len(self.outputs):
            return f"{len(outputs)} outputs instead of {len(self.outputs)}"
        for i, (got, want) in enumerate(zip(outputs, self.outputs, strict=True)):
            if got.size != want.size:
                return f"output {i} has shape {got.shape} instead of {want.shape}"
            error = distance(got.reshape(want.shape), want)
            if not error <= self.bounds[i]:
                return f"output {i} has an RMS error of {error:.3g}, over {self.bounds[i]:.3g}"
        return None


def consult(task: Task) -> Oracle:
    is_onnx = task.path.suffix == ".onnx"
    kind = OnnxRuntimePlain if is_onnx else LiteRTPlain
    plain = outputs_of(kind, task)
    bounds = [FLOAT_BOUND * rms(x[np.isfinite(x)].astype(complex)) for x in plain]
    if not task.integer:
        return Oracle(plain, bounds)
    try:
        second = outputs_of(OnnxRuntime if is_onnx else LiteRTReference, task)
    except FailedError:  # That set lacks a few operators.
        second = plain
    moved = outputs_of(kind, replace(task, inputs=[nudged(x) for x in task.inputs]))
    for i, output in enumerate(plain):
        others = (x for x in (second[i], moved[i]) if x.shape == output.shape)
        noise = max((distance(output, other) for other in others), default=0.0)
        bounds[i] += NOISE_FACTOR * noise + (output.dtype.kind in "iu")
    return Oracle(plain if is_onnx else second, bounds)
