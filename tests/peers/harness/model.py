"""A TFLite model writer. Types go by NumPy's names, and "int4", "resource" and so on."""

from dataclasses import dataclass

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from .data import random
from .options import RawTable, set_options


@dataclass(eq=False)
class Tensor:
    index: int
    kind: str | int
    shape: list
    raw: schema.TensorT  # For what the writer has no argument for.
    value: np.ndarray | None = None  # What an input is fed by default.


def packed(array, kind):
    """An array's bytes as a file holds them."""
    data = np.frombuffer(np.ascontiguousarray(array).tobytes(), np.uint8)
    if kind not in ("int4", "uint4"):
        return data
    nibbles = np.pad(data & 15, (0, data.size % 2))
    return nibbles[0::2] | nibbles[1::2] << 4


def as_list(tensors):
    return list(tensors) if isinstance(tensors, list | tuple) else [tensors]


def indices(tensors):
    return [-1 if tensor is None else tensor.index for tensor in as_list(tensors)]


class Graph:
    """A subgraph. `index` is what an operator's options call it by."""

    def __init__(self, model):
        self.model, self.index, self.inputs, self.outputs = model, len(model.file.subgraphs), [], []
        self.raw = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        model.file.subgraphs.append(self.raw)

    def tensor(self, kind, shape=(), *, scale=None, zero=0, axis=0, name=None, **more):
        """`kind` may be a raw code. A list of scales runs along `axis`. `more` may hold `variable`,
        `signature` (the shape with -1 for free dimensions) and `sparsity` (the schema's object)."""
        index, kind = len(self.raw.tensors), kind if isinstance(kind, int) else str(kind)
        raw = schema.TensorT(
            shape=[int(extent) for extent in shape],
            type=kind if isinstance(kind, int) else getattr(schema.TensorType, kind.upper()),
            name=f"t{index}" if name is None else name,
            isVariable=more.pop("variable", False),
            shapeSignature=more.pop("signature", None),
            sparsity=more.pop("sparsity", None),
        )
        assert not more, f"unknown arguments {list(more)}"
        if scale is not None:
            scales = np.atleast_1d(scale).astype(np.float32)
            zeros = np.broadcast_to(zero, scales.shape).astype(np.int64)
            raw.quantization = schema.QuantizationParametersT(
                scale=scales, zeroPoint=zeros, quantizedDimension=axis
            )
        self.raw.tensors.append(raw)
        return Tensor(index, kind, list(shape), raw)

    def input(self, kind, shape=(), **details):
        tensor = self.tensor(kind, shape, **details)
        self.inputs.append(tensor)
        self.raw.inputs.append(tensor.index)
        return tensor

    def feed(self, array, **details):
        """An input that is fed this array unless the test passes its own inputs."""
        tensor = self.input(array.dtype, array.shape, **details)
        tensor.value = array
        return tensor

    def const(self, values, kind=None, shape=None, **details):
        """Python numbers and lists become int32, float32 or bool. `kind` and `shape` change what
        the file says of the bytes; "int4" and "uint4" also pack them."""
        array = np.asarray(values)
        if not isinstance(values, np.ndarray | np.generic) and array.dtype.kind in "if":
            is_float = array.dtype.kind == "f" and array.size
            array = array.astype(np.float32 if is_float else np.int32)
        kind = array.dtype if kind is None else kind
        tensor = self.tensor(kind, array.shape if shape is None else shape, **details)
        tensor.raw.buffer = len(self.model.file.buffers)
        self.model.file.buffers.append(schema.BufferT(data=packed(array, tensor.kind)))
        return tensor

    def like(self, tensor, shape=()):
        """A new tensor with another's type and quantisation."""
        twin = self.tensor(tensor.kind, shape)
        twin.raw.quantization = tensor.raw.quantization
        return twin

    def output(self, *tensors):
        for tensor in (tensor for group in tensors for tensor in as_list(group)):
            self.outputs.append(tensor)
            self.raw.outputs.append(tensor.index)
        return self.model

    def op(self, op, inputs, outputs=None, /, *, intermediates=(), raw_options=None, **options):
        """Adds a builtin operator, by name or code, and returns `outputs`.

        An input is a Tensor, None (omitted) or values for a constant. `outputs` is a Tensor, a type
        or a list of those; by default one tensor like the first input. Options go by the schema's
        names, and enumerations by theirs: padding="SAME", out_data_type="int8". For a table that
        LiteRT lacks, `raw_options` is (tag, NumPy scalar for slot 0, for slot 1, ...).
        """
        code = op if isinstance(op, int) else getattr(schema.BuiltinOperator, op)
        operator, outputs = self._add(self.model.opcode(code), inputs, outputs)
        operator.intermediates = indices(intermediates) or None
        if raw_options:
            operator.builtinOptions = RawTable(*raw_options)
            operator.builtinOptionsType = operator.builtinOptions.tag
        elif isinstance(op, str):
            set_options(operator, op, options)
        return outputs

    def custom(self, name, inputs, outputs=None, options=b""):
        """Adds a custom operator. `options` is bytes, or a dict to write as FlexBuffers."""
        opcode = self.model.opcode(schema.BuiltinOperator.CUSTOM, name)
        operator, outputs = self._add(opcode, inputs, outputs)
        data = flexbuffers.Dumps(options) if isinstance(options, dict) else options
        operator.customOptions = np.frombuffer(bytes(data), np.uint8)
        return outputs

    def _add(self, opcode, inputs, outputs):
        inputs = [x if x is None or isinstance(x, Tensor) else self.const(x) for x in inputs]
        if outputs is None:
            outputs = self.like(inputs[0])
        made = [x if isinstance(x, Tensor) else self.tensor(x) for x in as_list(outputs)]
        operator = schema.OperatorT(opcode, indices(inputs), indices(made))
        self.raw.operators.append(operator)
        return operator, made if isinstance(outputs, list | tuple) else made[0]

    def signature(self, key, inputs, outputs):
        """Names this graph, and its inputs and outputs by two dicts from name to Tensor."""
        ins, outs = (
            [schema.TensorMapT(name, tensor.index) for name, tensor in names.items()]
            for names in (inputs, outputs)
        )
        self.model.file.signatureDefs.append(schema.SignatureDefT(ins, outs, key, self.index))

    def default_inputs(self):
        return [random(x.kind, x.shape) if x.value is None else x.value for x in self.inputs]


class Model(Graph):
    """A file, and its first subgraph. `file` is the schema's object. For Circle, pass
    identifier=b"CIR0" and version=0. `outside` stores the buffers past the flatbuffer."""

    def __init__(self, identifier=b"TFL3", version=3, outside=False):
        self.identifier, self.outside = identifier, outside
        self.file = schema.ModelT(version, [], [], buffers=[schema.BufferT()], signatureDefs=[])
        super().__init__(self)

    def subgraph(self):
        return Graph(self)

    def opcode(self, code, custom=None):
        codes = self.file.operatorCodes
        known = [(entry.builtinCode, entry.customCode) for entry in codes]
        if (code, custom) in known:
            return known.index((code, custom))
        codes.append(schema.OperatorCodeT(min(code, 127), custom, 1, code))
        return len(codes) - 1

    def _flatbuffer(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.file.Pack(builder), self.identifier)
        return bytes(builder.Output())

    def __bytes__(self):
        if not self.outside:
            return self._flatbuffer()
        inside = self.file.buffers
        sizes = [0 if buffer.data is None else buffer.data.size for buffer in inside]
        self.file.buffers = [schema.BufferT(None, size and 1, size) for size in sizes]
        head, tail = len(self._flatbuffer()), b""
        for source, buffer in zip(inside, self.file.buffers, strict=True):
            if buffer.size:
                tail += bytes(-(head + len(tail)) % 16)
                buffer.offset = head + len(tail)
                tail += source.data.tobytes()
        data, self.file.buffers = self._flatbuffer() + tail, inside
        return data


class Input:
    """For single(): an input array with Graph.tensor's details, such as `scale`."""

    def __init__(self, values, **details):
        self.values, self.details = values, details

    def add_to(self, graph):
        return graph.feed(self.values, **self.details)


class Const(Input):
    """For single(): a constant with Graph.const's details."""

    def add_to(self, graph):
        return graph.const(self.values, **self.details)


def single(op, inputs, outputs=None, /, **options):
    """A model of one operator. Arrays and Inputs become inputs that are fed those values; lists,
    numbers and Consts become constants. An output is a type, or a dict of Graph.tensor's arguments;
    by default there is one, like the first input."""
    model = Model()
    inputs = [Input(x) if isinstance(x, np.ndarray) else x for x in inputs]
    inputs = [x.add_to(model) if isinstance(x, Input) else x for x in inputs]
    if outputs is not None:
        outputs = [model.tensor(**x) if isinstance(x, dict) else x for x in as_list(outputs)]
    return model.output(model.op(op, inputs, outputs, **options))
