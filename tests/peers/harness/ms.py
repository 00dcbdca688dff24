"""Writes small .ms files, from the schema's slots and tags."""

import struct

import flatbuffers
import numpy as np

TYPES = {
    "bool": 30,
    "int8": 32,
    "int16": 33,
    "int32": 34,
    "int64": 35,
    "uint8": 37,
    "float16": 42,
    "float32": 43,
}


def write(builder, value):
    """A dict by slot is a table, and a list holds tables. Returns the offset."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        items = [write(builder, item) for item in value]
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            builder.PrependUOffsetTRelative(item)
        return builder.EndVector()
    children = {
        slot: write(builder, x) for slot, x in value.items() if not isinstance(x, np.generic)
    }
    builder.StartObject(max(value, default=0) + 1)
    for slot, field in value.items():
        if slot in children:
            builder.PrependUOffsetTRelativeSlot(slot, children[slot], 0)
        else:
            getattr(builder, f"Prepend{field.dtype.name.capitalize()}Slot")(
                slot, field.item(), None
            )
    return builder.EndObject()


def longs(*values):
    return np.array(values, np.int64)


def quant(scale, zero=0, bits=8, variance=1, mean=0):
    return {
        0: np.float64(scale),
        1: np.int32(zero),
        5: np.int32(bits),
        7: np.float32(variance),
        8: np.float32(mean),
    }


class MsModel:
    def __init__(self, identifier=b"MSL2"):
        self.identifier, self.tensors, self.nodes, self.subgraphs = identifier, [], [], []
        self.inputs, self.values, self.outputs = [], [], []

    def tensor(self, kind="float32", shape=(), quants=(), data=None, compression=0):
        table = {
            0: np.int32(0 if data is not None else 2),
            1: np.int32(TYPES[str(kind)]),
            2: np.array(shape, np.int32),
            7: list(quants),
            9: f"t{len(self.tensors)}",
            11: np.int32(compression),
        }
        if data is not None:
            table[6] = np.frombuffer(data, np.uint8)
        self.tensors.append(table)
        return len(self.tensors) - 1

    def const(self, array, quants=()):
        return self.tensor(array.dtype, array.shape, quants, array.tobytes())

    def feed(self, array, quants=()):
        self.inputs.append(self.tensor(array.dtype, array.shape, quants))
        self.values.append(array)
        return self.inputs[-1]

    def op(self, tag, inputs, options=None, outputs=None, quant_kind=0):
        """An input is a tensor's index or an array for a constant. Gives the first output."""
        inputs = [self.const(x) if isinstance(x, np.ndarray) else x for x in inputs]
        outputs = [self.tensor()] if outputs is None else outputs
        self.nodes.append(
            {
                0: f"n{len(self.nodes)}",
                2: {0: np.uint8(tag), 1: options or {}},
                3: np.array(inputs, np.uint32),
                4: np.array(outputs, np.uint32),
                5: np.int32(quant_kind),
            }
        )
        self.outputs = outputs
        return outputs[0]

    def default_inputs(self):
        return self.values

    def __bytes__(self):
        builder = flatbuffers.Builder()
        root = {
            1: "MindSpore Lite 2.0.0",
            3: np.array(self.inputs, np.uint32),
            4: np.array(self.outputs, np.uint32),
            6: self.nodes,
            7: self.tensors,
            8: self.subgraphs,
        }
        builder.Finish(write(builder, root), self.identifier)
        return bytes(builder.Output())


ENCRYPTED = struct.pack("<I", 0x7F3A5ED8) + bytes(60)
MINDIR = b"\x0a\x050.1.1\x12\x09MindSpore" + bytes(20)
