"""The tensors and signatures of a TFLite or Circle file, under the file's own numbers."""

from collections import Counter
from typing import Any

import numpy as np

from ._source import Source
from ._tensors import Array
from ._wire import Table

MODEL_SUBGRAPHS, MODEL_BUFFERS, MODEL_SIGNATURES = 2, 4, 7
GRAPH_TENSORS, GRAPH_INPUTS, GRAPH_OUTPUTS, GRAPH_OPERATORS = range(4)
OPERATOR_OUTPUTS = 2
SHAPE, TYPE, BUFFER, NAME, QUANTIZATION, IS_VARIABLE, SPARSITY, SHAPE_SIGNATURE = range(8)
SCALES, ZERO_POINTS, AXIS = 2, 3, 6
BUFFER_DATA, BUFFER_OFFSET, BUFFER_SIZE = range(3)
SIGNATURE_INPUTS, SIGNATURE_OUTPUTS, SIGNATURE_KEY, SIGNATURE_SUBGRAPH = 0, 1, 2, 4
ALIAS_NAME, ALIAS_TENSOR = range(2)
# By the file's code. A 4-bit value takes a byte, and bfloat16 is two raw bytes.
DTYPES = "f4 f2 i4 u1 i8 S ? i2 c8 i1 f8 c16 u8 O O u4 u2 i1 V2 i1 u1"
PACKED = {17, 19, 20}


class Tensor:
    def __init__(self, file: "File", table: Table, index: int) -> None:
        self._file, self._table, self.index = file, table, index
        self._code, names = table.number(TYPE, "u1"), DTYPES.split()
        self.dtype = np.dtype(names[self._code] if self._code < len(names) else "O")
        self.name = table.text(NAME)
        self.shape = tuple(table.numbers(SHAPE, "<i4").tolist())
        self.shape_signature = tuple(table.numbers(SHAPE_SIGNATURE, "<i4").tolist())
        self.is_variable = bool(table.number(IS_VARIABLE, "u1"))

    def details(self, shape: tuple[int, ...]) -> dict[str, Any]:
        table = self._table.table(QUANTIZATION)
        scales = np.array(table.numbers(SCALES, "<f4") if table else [], np.float32)
        zeros = np.array(table.numbers(ZERO_POINTS, "<i8") if table else [], np.int32)
        zeros = np.resize(zeros, scales.shape)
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
                "quantized_dimension": table.number(AXIS, "<i4") if table and scales.size else 0,
                "block_size": 0,
            },
            "sparsity_parameters": {},
        }

    def constant(self) -> Array | None:
        """Its values, if the file holds them as a plain array."""
        buffers, index = self._file.root.tables(MODEL_BUFFERS), self._table.number(BUFFER, "<u4")
        is_plain = self._code not in PACKED and self.dtype.kind not in "OS"
        if not is_plain or self._table.table(SPARSITY) or index >= len(buffers):
            return None
        start, size = (buffers[index].number(slot, "<u8") for slot in (BUFFER_OFFSET, BUFFER_SIZE))
        inside = buffers[index].span(BUFFER_DATA)
        start, size = inside if inside[1] else (start, size)
        if not size:
            return None
        data = np.frombuffer(self._file.source.part(start, size), np.uint8)
        return data.view(self.dtype).reshape(self.shape) if data.size else None


class Graph:
    def __init__(self, file: "File", table: Table) -> None:
        self.tensors = [Tensor(file, t, i) for i, t in enumerate(table.tables(GRAPH_TENSORS))]
        self.inputs: list[int] = table.numbers(GRAPH_INPUTS, "<i4").tolist()
        self.outputs: list[int] = table.numbers(GRAPH_OUTPUTS, "<i4").tolist()
        self._table = table

    def inner_tensors(self) -> list[Tensor]:
        """What its operators compute, but for the outputs and tensors that share a name."""
        uses = Counter(tensor.name for tensor in self.tensors)
        operators = self._table.tables(GRAPH_OPERATORS)
        made = {int(i) for table in operators for i in table.numbers(OPERATOR_OUTPUTS, "<i4")}
        made -= set(self.outputs)
        inner = (tensor for tensor in self.tensors if tensor.index in made)
        return [t for t in inner if uses[t.name] == 1 and t.name and t.dtype.kind not in "OS"]


class Signature:
    def __init__(self, table: Table) -> None:
        self.key = table.text(SIGNATURE_KEY)
        self.subgraph = table.number(SIGNATURE_SUBGRAPH, "<u4")
        self.inputs, self.outputs = (
            dict(sorted((a.text(ALIAS_NAME), a.number(ALIAS_TENSOR, "<u4")) for a in aliases))
            for aliases in map(table.tables, (SIGNATURE_INPUTS, SIGNATURE_OUTPUTS))
        )


class File:
    def __init__(self, source: Source) -> None:
        self.source, self.root = source, Table(source.tables())
        self.subgraphs = self.root.tables(MODEL_SUBGRAPHS)
        self.signatures = {s.key: s for s in map(Signature, self.root.tables(MODEL_SIGNATURES))}
