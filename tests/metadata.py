"""Small TFLite models with metadata, and with files packed at their ends."""

import io
import zipfile

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from harness import Model
from harness.ms import write

# In the slots of TFLite's metadata schema.
NORMALIZATION = {0: np.uint8(1), 1: {0: np.float32([127.5]), 1: np.float32([1, 2, 4])}}
SOUND = {0: np.uint8(4), 1: {0: np.uint32(16000)}}
FILES = [{0: "notes", 2: np.uint8(1)}, {0: "é.txt", 2: np.uint8(2)}, {0: "fr", 2: np.uint8(2)}]
DESCRIBED = {
    0: "Négation",
    1: "It turns signs.",
    2: "v3",
    3: [{2: [{2: ["batch", ""], 3: SOUND, 4: [NORMALIZATION]}], 3: [{6: FILES}]}],
    4: "Someone",
    5: "Apache 2.0",
}


def flatbuffer(root):
    builder = flatbuffers.Builder()
    builder.Finish(write(builder, root), b"M001")
    return bytes(builder.Output())


def tflite(*entries, op="NEG", **kind):
    m = Model(**kind)
    x = m.input("float32", [1, 2])
    m.output(m.op(op, [x], m.tensor("float32", [1, 2])) if op == "NEG" else m.custom(op, [x]))
    m.file.description, m.file.metadata = "Écrit à la main", []
    for key, value in entries:
        m.file.metadata.append(schema.MetadataT(key, len(m.file.buffers)))
        m.file.buffers.append(schema.BufferT(np.frombuffer(value, np.uint8)))
    return m


def described(root=DESCRIBED, **kind):
    return bytes(tflite(("TFLITE_METADATA", flatbuffer(root)), **kind))


def appended(start, packed, method=zipfile.ZIP_STORED, comment=b""):
    stream = io.BytesIO(start)
    with zipfile.ZipFile(stream, "a", method) as archive:
        archive.comment = comment
        for name, content in packed.items():
            archive.writestr(name, content)
    return stream.getvalue()
