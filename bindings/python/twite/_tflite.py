"""The tensors and signatures of a TFLite or Circle file, under the file's own numbers."""

from collections import Counter
from typing import Any

import numpy as np

from . import _native
from ._errors import decode
from ._source import Source
from ._tensors import Array

# By the file's code. A 4-bit value takes a byte, and bfloat16 is two raw bytes.
DTYPES = "f4 f2 i4 u1 i8 S ? i2 c8 i1 f8 c16 u8 O O u4 u2 i1 V2 i1 u1"
PACKED = {17, 19, 20}


class Tensor:
    def __init__(self, source: Source, index: int, described: "_native.FileTensor") -> None:
        self._source, self.index = source, index
        name, self._code, shape, shape_signature = described[:4]
        self._scales, self._zero_points, self._axis = described[4:7]
        self.is_variable, self.is_computed, self._offset, self._bytes = described[7:]
        self.name, names = decode(name), DTYPES.split()
        self.dtype = np.dtype(names[self._code] if 0 <= self._code < len(names) else "O")
        self.shape, self.shape_signature = tuple(shape), tuple(shape_signature)

    def details(self, shape: tuple[int, ...]) -> dict[str, Any]:
        scales = np.frombuffer(self._scales, np.float32).copy()
        zeros = np.resize(np.frombuffer(self._zero_points, np.int32), scales.shape).copy()
        return {
            "name": self.name,
            "index": self.index,
            "shape": np.array(shape, np.int32),
            "shape_signature": np.array(self.shape_signature or shape, np.int32),
            "dtype": self.dtype.type,
            "quantization": (float(scales[0]), int(zeros[0])) if scales.size == 1 else (0.0, 0),
            "quantization_parameters": {
                "scales": scales,
                "zero_points": zeros,
                "quantized_dimension": self._axis,
                "block_size": 0,
            },
            "sparsity_parameters": {},
        }

    def constant(self) -> Array | None:
        """Its values, if the file holds them as a plain array."""
        if not self._bytes or self._code in PACKED or self.dtype.kind in "OS":
            return None
        data = self._source.part(self._offset, self._bytes)
        return np.frombuffer(data, self.dtype).reshape(self.shape)


class Graph:
    def __init__(self, file: "File", index: int) -> None:
        tensors, self.inputs, self.outputs = _native.tflite_subgraph(file.weights, index)
        self.tensors = [Tensor(file.source, i, tensor) for i, tensor in enumerate(tensors)]

    def inner_tensors(self) -> list[Tensor]:
        """What its operators compute, but for the outputs and tensors that share a name."""
        uses, outputs = Counter(tensor.name for tensor in self.tensors), set(self.outputs)
        inner = (t for t in self.tensors if t.is_computed and t.index not in outputs)
        return [t for t in inner if uses[t.name] == 1 and t.name and t.dtype.kind not in "OS"]


class Signature:
    def __init__(self, described: "_native.FileSignature") -> None:
        key, self.subgraph, inputs, outputs = described
        self.key = decode(key)
        self.inputs, self.outputs = (
            dict(sorted((decode(name), tensor) for name, tensor in aliases))
            for aliases in (inputs, outputs)
        )


class File:
    """Of a model that was opened with `keep_tables`."""

    def __init__(self, source: Source, weights: "_native.Weights") -> None:
        self.source, self.weights = source, weights
        self.subgraph_count, signatures = _native.tflite_outline(weights)
        self.signatures = {s.key: s for s in map(Signature, signatures)}
