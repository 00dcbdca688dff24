"""Writes small .ms files, from the schema's slots and tags."""

import struct

import flatbuffers
import numpy as np

TYPES = {
    "list": 17,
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
        self.more = {}  # Further fields of the root table, by slot.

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

    def subgraph(self, *inputs):
        """Makes a subgraph of the nodes that were added since the last one."""
        first = self.subgraphs[-1][3][-1] + 1 if self.subgraphs else 0
        nodes = np.arange(first, len(self.nodes), dtype=np.uint32)
        self.subgraphs.append({1: np.array(inputs, np.uint32), 3: nodes})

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
        builder.Finish(write(builder, root | self.more), self.identifier)
        return bytes(builder.Output())


ENCRYPTED = struct.pack("<I", 0x7F3A5ED8) + bytes(60)
MINDIR = b"\x0a\x050.1.1\x12\x09MindSpore" + bytes(20)

# Each primitive that Twite maps, its tag, and a letter for each of its options in MindSpore Lite's
# ops.fbs: bool, enumeration (a byte), int32, long, float, vector or string, and table.
PRIMITIVES = """
Abs:1 Activation:2:efffb AddFusion:5:e AddN:8 ArgMaxFusion:11:llbb ArgMinFusion:12:llbb
AvgPoolFusion:17:vvveeibe BatchNorm:19:fib BatchToSpace:21:vt BatchToSpaceND:22:vt BiasAdd:23:i
BroadcastTo:27:v Cast:28 Ceil:29 Clip:30:ff Concat:31:l ConstantOfShape:38:lv
Conv2DFusion:35:ivvvevlllle Conv2dTransposeFusion:36:ivvvevvllllev Cos:37 Crop:39:lv CumSum:192:bb
Depend:44 DepthToSpace:45:liv DetectionPostProcess:46:ilvffllllbb DivFusion:47:e Dropout:49:f
DynamicQuant:203:blblbv Eltwise:52:e Elu:51:f Equal:53 Erf:178 ExpFusion:55:fff ExpandDims:56
Fill:66 Flatten:61:l FlattenGrad:62 Floor:63 FloorDiv:64 FloorMod:65 FullConnection:67:bble
FusedBatchNorm:68:ffl Gather:69 GatherNd:70 Greater:71 GreaterEqual:72 InstanceNorm:74:f
L2NormalizeFusion:88:vfe LRN:85:lfffv LSTM:87:bbllllfffl LayerNormFusion:75:lfbl LeakyRelu:76:f
Less:77 LessEqual:78 Log:79 Log1p:212 LogSoftmax:189:l LogicalAnd:81 LogicalNot:82 LogicalOr:83
MatMulFusion:89:bbe MaxPoolFusion:92:vvveeibe Maximum:90 Minimum:96 MulFusion:99:e Neg:101
NonZero:173 NotEqual:103 OneHot:105:l OnesLike:106 PReLUFusion:112:b PadFusion:107:tef
PowFusion:110:ff QuantDTypeCast:113:lll Range:115:llll Rank:114 RealDiv:117 Reciprocal:116
ReduceFusion:118:bebf Reshape:119 Resize:120:iellbeflfe ReverseSequence:121:ll ReverseV2:122:v
Round:125 Rsqrt:126 ScaleFusion:127:le ScatterNd:128 ScatterNdUpdate:171 Select:170 Shape:130
Sin:133 Size:175 SliceFusion:135:v Softmax:138:v SpaceToBatch:140:vt SpaceToBatchND:141:vt
SpaceToDepth:142:li Split:145:lvl Sqrt:146 Square:148 SquaredDifference:149 Squeeze:147:v
Stack:150:l StridedSlice:151:lllll SubFusion:152:e TileFusion:160:v TopKFusion:161:bll Transpose:162
Unsqueeze:165:v Unstack:166:l Where:168 ZerosLike:169 GRU:172:b TensorListFromTensor:155:ll
TensorListGetItem:156:l TensorListReserve:157:ll TensorListSetItem:158:l TensorListStack:159:ll
"""
TAGS = {entry.split(":")[0]: int(entry.split(":")[1]) for entry in PRIMITIVES.split()}
OPTION_KINDS = {entry.split(":")[0]: "".join(entry.split(":")[2:]) for entry in PRIMITIVES.split()}
