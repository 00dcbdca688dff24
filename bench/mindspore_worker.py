"""Calls MindSpore Lite. Its package needs Python 3.7, so this runs in an environment of its own.

convert SOURCE OUT [CONFIG]      writes OUT.ms
run MODEL INPUTS RESULT SECONDS  from .npz to .npz, with the median time as "ms"
"""

from __future__ import annotations

import statistics
import sys
import time

import mindspore_lite as lite
import numpy as np


def convert(source: str, out: str, config: str = "") -> None:
    converter = lite.Converter()
    converter.save_type = lite.ModelType.MINDIR_LITE
    kind = lite.FmkType.ONNX if source.endswith(".onnx") else lite.FmkType.TFLITE
    converter.convert(kind, source, out, config_file=config)


def run(path: str, inputs: str, result: str, seconds: str) -> None:
    context = lite.Context()
    context.target = ["cpu"]
    context.cpu.thread_num = 1
    model = lite.Model()
    model.build_from_file(path, lite.ModelType.MINDIR_LITE, context)
    slots, arrays = model.get_inputs(), list(np.load(inputs).values())
    shapes = [list(array.shape) for array in arrays]
    if shapes != [list(slot.shape) for slot in slots]:
        model.resize(slots, shapes)
    for i, slot in enumerate(slots):
        slot.set_data_from_numpy(arrays[i])
    outputs = [output.get_data_to_numpy().copy() for output in model.predict(slots)]
    times: list[float] = []
    end = time.perf_counter() + float(seconds)
    while time.perf_counter() < end or not times:
        start = time.perf_counter()
        model.predict(slots)
        times.append(time.perf_counter() - start)
    np.savez(result, *outputs, ms=statistics.median(times) * 1e3)


if __name__ == "__main__":
    if sys.argv[1] == "convert":
        convert(*sys.argv[2:])
    else:
        run(*sys.argv[2:])
