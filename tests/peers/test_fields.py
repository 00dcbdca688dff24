"""Every field of the installed LiteRT and Circle schemas is used, harmless, or refused by name.

The reader records which options a builder reads, and refuses any other that is present. So an
operator with all of its options written out shows whether the reader knows each of them.
"""

import inspect
import re
import struct
import sys
import traceback
from dataclasses import dataclass

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from circle_schema import circle
from harness import ROOT, Model, check, expect, random, refused
from harness.command import attempt
from harness.options import table_name

UNKNOWN = "that Twite does not know"


@dataclass(frozen=True)
class Field:
    name: str
    slot: int
    kind: str  # As in the builder's PrependInt32Slot.
    default: float


def tables_in(modules):
    """The fields of each table, from the generated functions that write them."""
    source = "".join(inspect.getsource(module) for module in modules)
    tables = {name: [] for name in re.findall(r"def (\w+)Start\(builder\)", source)}
    pattern = r"def (\w+?)Add(\w+)\(builder, \w+\):\s+builder\.Prepend(\w+)Slot\((\d+), .*, (.+)\)"
    for table, name, kind, slot, default in re.findall(pattern, source):
        tables[table].append(Field(name[0].lower() + name[1:], int(slot), kind, float(default)))
    return tables


def members(enum):
    return {name: value for name, value in vars(enum).items() if not name.startswith("_")}


@dataclass(frozen=True)
class Format:
    header: tuple
    tables: dict
    enums: dict

    def model(self):
        return Model(*self.header)


ENUMS = ("BuiltinOperator", "BuiltinOptions", "BuiltinOptions2", "TensorType")
CIRCLE_MODULES = [m for name, m in sys.modules.items() if name.startswith(circle.__name__ + ".")]
FORMATS = {
    "tflite": Format(
        (b"TFL3", 3), tables_in([schema]), {name: members(getattr(schema, name)) for name in ENUMS}
    ),
    "circle": Format(
        (b"CIR0", 0),
        tables_in(CIRCLE_MODULES),
        {name: members(getattr(getattr(circle, name), name)) for name in ENUMS},
    ),
}


class Extended:
    """A table of the schema's objects, with a 7 in one more slot."""

    def __init__(self, table, slot):
        self.table, self.slot = table, slot

    def Pack(self, builder):
        return self.table.Pack(ExtendingBuilder(builder, self.slot))


class ExtendingBuilder:
    """Stands in for a builder, and adds a field to the table that the outermost Pack writes."""

    def __init__(self, builder, slot):
        self.builder, self.slot, self.depth = builder, slot, self.packs()

    @staticmethod
    def packs():
        """How many calls of Pack are under way."""
        return sum(
            frame.f_code.co_name == "Pack"
            for frame, _ in traceback.walk_stack(inspect.currentframe())
        )

    def __getattr__(self, name):
        return getattr(self.builder, name)

    def StartObject(self, slots):
        is_outermost = self.packs() == self.depth + 1
        self.builder.StartObject(max(slots, self.slot + 1) if is_outermost else slots)
        if is_outermost:
            self.builder.PrependInt32Slot(self.slot, 7, 0)


class Written:
    """A table with every field present: a number at its default, and a list or string empty."""

    def __init__(self, fields, **values):
        self.fields, self.values = fields, values

    def Pack(self, builder):
        empty = builder.CreateString("")
        builder.StartObject(max((field.slot + 1 for field in self.fields), default=0))
        for field in self.fields:
            if field.kind == "UOffsetTRelative":
                builder.PrependUOffsetTRelativeSlot(field.slot, empty, 0)
                continue
            value = self.values.get(field.name, field.default)
            value = value if field.kind == "Float32" else int(value)
            getattr(builder, f"Prepend{field.kind}Slot")(field.slot, value, None)
        return builder.EndObject()


def mapped_operators():
    """(format, name) for each builtin operator that the manual lists."""
    section = (ROOT / "docs/operators.md").read_text().split("## ")[1]
    for name, formats in re.findall(r"^\| ([A-Z0-9_]+) \| (both|Circle) \|", section, re.MULTILINE):
        yield "circle", name
        if formats == "both":
            yield "tflite", name


# How many inputs each operator takes at most, by LiteRT's and onert's kernels; otherwise one.
INPUTS = {
    0: "CALL_ONCE HASHTABLE VAR_HANDLE",
    2: """ADD ADD_N ARG_MAX ARG_MIN ASSIGN_VARIABLE ATAN2 BATCH_MATMUL BITWISE_XOR BROADCAST_ARGS
        BROADCAST_TO CUMSUM DIV EMBEDDING_LOOKUP EQUAL EXPAND_DIMS FILL FLOOR_DIV FLOOR_MOD GATHER
        GATHER_ND GREATER GREATER_EQUAL LESS LESS_EQUAL LOGICAL_AND LOGICAL_OR MATRIX_SET_DIAG
        MAXIMUM MEAN MINIMUM MIRROR_PAD MUL MULTINOMIAL NOT_EQUAL POW PRELU REDUCE_ALL REDUCE_ANY
        REDUCE_MAX REDUCE_MIN REDUCE_PROD RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR
        REVERSE_SEQUENCE REVERSE_V2 RFFT2D RIGHT_SHIFT SEGMENT_SUM SPLIT SQUARED_DIFFERENCE
        STABLEHLO_ADD STABLEHLO_AND STABLEHLO_GATHER STABLEHLO_MAXIMUM STABLEHLO_MINIMUM
        STABLEHLO_MULTIPLY STABLEHLO_PAD STABLEHLO_REDUCE_WINDOW STABLEHLO_SHIFT_LEFT SUB SUM TILE
        TOPK_V2 TRANSPOSE STABLEHLO_COMPOSITE""",
    3: """BATCH_TO_SPACE_ND CONV_2D CONV_3D DEPTHWISE_CONV_2D DILATE DYNAMIC_UPDATE_SLICE
        FULLY_CONNECTED INSTANCE_NORM PAD PADV2 RANGE RMS_NORM ROPE SCATTER_ND SELECT SELECT_V2
        HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_LOOKUP
        SLICE SPACE_TO_BATCH_ND SPLIT_V STABLEHLO_SCATTER UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN
        UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM""",
    4: "CONV_3D_TRANSPOSE ONE_HOT SPARSE_TO_DENSE STRIDED_SLICE TRANSPOSE_CONV",
    5: "EMBEDDING_LOOKUP_SPARSE NON_MAX_SUPPRESSION_V4 RNN SVDF UNIDIRECTIONAL_SEQUENCE_RNN",
    6: "GRU NON_MAX_SUPPRESSION_V5",
    11: "ATTENTION",
    12: "BIDIRECTIONAL_SEQUENCE_RNN",
    24: "LSTM UNIDIRECTIONAL_SEQUENCE_LSTM",
    48: "BIDIRECTIONAL_SEQUENCE_LSTM",
}
ANY_INPUTS = [
    "ADD_N",
    "CONCATENATION",
    "IF",
    "PACK",
    "STABLEHLO_COMPOSITE",
    "STABLEHLO_WHILE",
    "WHILE",
]
OUTPUTS = {"NON_MAX_SUPPRESSION_V5": 3, "BIDIRECTIONAL_SEQUENCE_RNN": 2, "HASHTABLE_IMPORT": 0}
OUTPUTS["BIDIRECTIONAL_SEQUENCE_LSTM"] = OUTPUTS["HASHTABLE_LOOKUP"] = 2


def operator_model(form, name, *, new_field=False, more_inputs=0, **values):
    """The operator with all its options, on operands that are good enough for the reader, though
    not to run. Gives the model and the first slot that its options lack."""
    m = form.model()
    body = m.subgraph()
    if name != "CALL_ONCE":
        body.output([body.input("int32", [1]), body.input("int32", [1])][1])
    count = next((n for n, names in INPUTS.items() if name in names.split()), 1) + more_inputs
    has_state = re.search("RNN|LSTM|SVDF", name)
    inputs = [
        m.tensor("float32", [1], variable=True) if has_state else m.const([0]) for _ in range(count)
    ]
    if name.startswith("HASHTABLE_"):
        inputs[0] = m.op("HASHTABLE", [], "resource", key_dtype="int32", value_dtype="int32")
        m.op("HASHTABLE_IMPORT", [inputs[0], [0], [0]], [])
    code = form.enums["BuiltinOperator"][name]
    m.output(m.op(code, inputs, ["int32"] * OUTPUTS.get(name, 1)))
    operator, slot = m.raw.operators[-1], 0
    for union in ("BuiltinOptions", "BuiltinOptions2"):
        table = table_name(name, form.enums[union])
        if not table:
            continue
        fields = form.tables[table]
        slot = max((field.slot + 1 for field in fields), default=0)
        values |= {field.name: body.index for field in fields if "SubgraphIndex" in field.name}
        options = Written(fields, **{"max": 1, "numBits": 8, **values})
        setattr(operator, f"b{union[1:]}Type", form.enums[union][table])
        setattr(operator, f"b{union[1:]}", Extended(options, slot) if new_field else options)
    if new_field and not (operator.builtinOptions or operator.builtinOptions2):
        operator.builtinOptions = Extended(Written([]), slot)
    return m, slot


def complaint(model):
    done, _ = attempt(model, [])
    assert done.returncode in (0, 1), done.stderr
    return done.stderr


@pytest.mark.parametrize(("form", "name"), list(mapped_operators()))
def test_all_options_and_inputs_are_known_and_no_others(form, name):
    form = FORMATS[form]
    assert UNKNOWN not in complaint(operator_model(form, name)[0])
    # The lowest unknown slot is the one named, so this also shows that the check was reached.
    model, slot = operator_model(form, name, new_field=True)
    assert f"{name}: the options table has a field in slot {slot} {UNKNOWN}" in complaint(model)
    if name not in ANY_INPUTS:
        model, _ = operator_model(form, name, more_inputs=1)
        last = len(model.raw.operators[-1].inputs) - 1
        assert f"{name}: it has an input {last} {UNKNOWN}" in complaint(model)


def enumerations():
    """Each option of a mapped operator that is a byte, and so an enumeration."""
    for key, name in mapped_operators():
        form = FORMATS[key]
        table = table_name(name, form.enums["BuiltinOptions"])
        for field in form.tables[table] if table and name != "CAST" else ():
            if field.kind == "Int8" and (
                key == "tflite" or form.enums["BuiltinOperator"][name] < 0
            ):
                yield key, name, field.name


@pytest.mark.parametrize(("form", "name", "option"), list(enumerations()))
def test_value_beyond_an_enumeration(form, name, option):
    message = complaint(operator_model(FORMATS[form], name, **{option: 99})[0])
    is_type = option in ("outType", "outputType", "idxOutType")
    assert ("different types" if is_type else re.sub("([A-Z])", r"_\1", option).lower()) in message


# The tables that are not options: the fields that other tests show to be used, those that
# test_harmless_fields sets, and those of test_refused_fields.
STRUCTURE = {
    "Model": (
        "version operatorCodes subgraphs buffers signatureDefs metadata",
        "description metadataBuffer externalBufferGroups externalBuffers",
        "",
    ),
    "Metadata": ("name", "buffer", ""),
    "SignatureDef": ("inputs outputs signatureKey subgraphIndex", "", ""),
    "TensorMap": ("name tensorIndex", "", ""),
    "OperatorCode": ("deprecatedBuiltinCode customCode builtinCode", "version", ""),
    "SubGraph": ("tensors inputs outputs operators", "name debugMetadataIndex", ""),
    "Operator": (
        """opcodeIndex inputs outputs builtinOptionsType builtinOptions customOptions intermediates
        largeCustomOptionsOffset largeCustomOptionsSize builtinOptions2Type builtinOptions2""",
        "mutatingVariableInputs debugMetadataIndex",
        "customOptionsFormat",
    ),
    "Buffer": ("data offset size", "", ""),
    "Tensor": (
        "shape type buffer name quantization isVariable sparsity shapeSignature hasRank",
        "variantTensors",
        "externalBuffer compressionType",
    ),
    "QuantizationParameters": (
        "scale zeroPoint detailsType details quantizedDimension",
        "min max",
        "",
    ),
    "BlockwiseQuantization": ("scales zeroPoints blockSize blockShape", "", ""),
    "SparsityParameters": ("traversalOrder blockMap dimMetadata", "", ""),
    "DimensionMetadata": (
        "format denseSize arraySegmentsType arraySegments arrayIndicesType arrayIndices",
        "",
        "",
    ),
    **dict.fromkeys(("Int32Vector", "Uint16Vector", "Uint8Vector"), ("values", "", "")),
}
# These serve only what is refused.
UNREACHED = [
    "CustomQuantization",
    "MultiAxisQuantization",
    "MXQuantization",
    "VariantSubType",
    "ExternalBuffer",
    "ExternalBufferGroup",
]


@pytest.mark.parametrize("form", FORMATS)
def test_all_other_fields_are_accounted_for(form):
    form = FORMATS[form]
    options = {*form.enums["BuiltinOptions"], *form.enums["BuiltinOptions2"]}
    assert set(form.tables) - options - set(UNREACHED) == set(STRUCTURE)
    for table, groups in STRUCTURE.items():
        assert {field.name for field in form.tables[table]} <= set(" ".join(groups).split()), table


def layered_model(form=FORMATS["tflite"]):
    """A model that has each table of STRUCTURE, and where to find each: a list and an index, or an
    object and an attribute."""
    m = form.model()
    blocks = m.const(random("int4", [2, 4]), "int4")
    details = schema.BlockwiseQuantizationT(m.const(np.ones([2, 1], np.float16)).index, -1, 4)
    kind = 2 if form is FORMATS["tflite"] else 3
    blocks.raw.quantization = schema.QuantizationParametersT(detailsType=kind, details=details)
    x = m.feed(np.int32([1, 0]))
    rows = m.op("EMBEDDING_LOOKUP", [x, blocks], m.tensor("float32", [2, 4]))
    places = {}
    for tag, name in enumerate(("Int32Vector", "Uint16Vector", "Uint8Vector"), 1):
        vector = getattr(schema, name + "T")
        level = schema.DimensionMetadataT(1, 0, tag, vector([0, 1]), tag, vector([tag]))
        sparsity = schema.SparsityParametersT([0], [], [level])
        sparse = m.const([0.5], shape=[4], sparsity=sparsity)
        rows = m.op("ADD", [rows, m.op("DENSIFY", [sparse], m.like(sparse, [4]))])
        places[name] = (level, "arrayIndices")
    m.output(rows).signature("main", {"x": x}, {"y": rows})
    m.file.metadata = [schema.MetadataT("note", 0)]
    return m, places | {
        "Model": (m, "file"),
        "Metadata": (m.file.metadata, 0),
        "SignatureDef": (m.file.signatureDefs, 0),
        "TensorMap": (m.file.signatureDefs[0].outputs, 0),
        "OperatorCode": (m.file.operatorCodes, 0),
        "SubGraph": (m.file.subgraphs, 0),
        "Operator": (m.raw.operators, 0),
        "Buffer": (m.file.buffers, 1),
        "Tensor": (m.raw.tensors, blocks.index),
        "QuantizationParameters": (blocks.raw, "quantization"),
        "BlockwiseQuantization": (blocks.raw.quantization, "details"),
        "SparsityParameters": (sparse.raw, "sparsity"),
        "DimensionMetadata": (sparsity.dimMetadata, 0),
    }


def holder_of(place):
    holder, key = place
    return holder if isinstance(key, int) else vars(holder), key


def table_at(place):
    holder, key = holder_of(place)
    return holder[key]


@pytest.mark.parametrize("table", STRUCTURE)
@pytest.mark.parametrize("form", FORMATS)
def test_field_newer_than_the_schema(form, table):
    m, places = layered_model(FORMATS[form])
    slot = max(field.slot for field in FORMATS[form].tables[table]) + 1
    holder, key = holder_of(places[table])
    holder[key] = Extended(holder[key], slot)
    name = "SparseIndexVector" if table.endswith("Vector") else table
    refused(m, None, f"the {name} table has a field in slot {slot} {UNKNOWN}")


def test_harmless_fields():
    m, places = layered_model()
    wanted = check(m)
    values = {
        "description": "text",
        "name": "text",
        "metadataBuffer": [1],
        "externalBufferGroups": [schema.ExternalBufferGroupT("file")],
        "externalBuffers": [schema.ExternalBufferT(5)],
        "mutatingVariableInputs": [False, False],
        "variantTensors": [schema.VariantSubTypeT([1])],
        "min": [-3.0],
        "max": [3.0],
    }
    for table, (_, harmless, _) in STRUCTURE.items():
        for field in harmless.split():
            setattr(table_at(places[table]), field, values.get(field, 2))
    expect(m, None, wanted)


@pytest.mark.parametrize(
    ("form", "table", "field", "value", "words"),
    [
        ("tflite", "Operator", "customOptionsFormat", 1, "custom_options_format"),
        ("tflite", "Operator", "customOptions", [1], "custom_options"),
        ("tflite", "Operator", "intermediates", [0], "intermediates"),
        ("tflite", "Tensor", "externalBuffer", 1, "external_buffer"),
        ("circle", "Tensor", "externalBuffer", 1, "compression_type"),  # The same slot.
        ("tflite", "Tensor", "isVariable", True, "values in a buffer"),
        ("tflite", "Tensor", "type", -1, "type is number -1"),
        ("tflite", "Tensor", "type", 99, "type is number 99"),
        ("tflite", "Metadata", "name", "COMPRESSION_METADATA", "COMPRESSION_METADATA"),
        ("tflite", "QuantizationParameters", "detailsType", 1, "CustomQuantization"),
        ("tflite", "QuantizationParameters", "detailsType", 3, "MultiAxisQuantization"),
        ("circle", "QuantizationParameters", "detailsType", 2, "MXQuantization"),
        ("tflite", "QuantizationParameters", "detailsType", 9, "kind 9"),
        ("tflite", "BlockwiseQuantization", "zeroPoints", 2, "zero_points"),
        ("tflite", "DimensionMetadata", "format", 2, "format is number 2"),
        ("tflite", "DimensionMetadata", "arrayIndicesType", 4, "kind 4"),
        ("circle", "SubGraph", "debugMetadataIndex", 1, "CHANNELS_FIRST"),  # The same slot.
        ("circle", "Model", "version", 4, "version is 4"),
    ],
)
def test_refused_fields(form, table, field, value, words):
    m, places = layered_model(FORMATS[form])
    setattr(table_at(places[table]), field, value)
    refused(m, None, words)


@pytest.mark.parametrize("form", FORMATS)
def test_every_type_is_read_or_refused_by_name(form):
    for name, code in FORMATS[form].enums["TensorType"].items():
        m = FORMATS[form].model()
        m.output(m.op("RANK", [m.const(np.zeros(512, np.uint8), code, [32])], "int32"))
        message = complaint(m)
        assert not message or name in message or name in ("STRING", "VARIANT"), name


def test_quant_spec():
    m = Model()
    x, weights = m.input("float32", [1, 4]), random("float32", [2, 4])
    m.output(m.op("FULLY_CONNECTED", [x, weights, None], quant_spec=[1, 2]))
    refused(m, None, "quant_spec")


def test_options_of_another_operator():
    m = Model()
    x = m.input("float32", [4])
    m.output(m.op("MAXIMUM", [x, x], raw_options=(schema.BuiltinOptions.MulOptions, np.int8(1))))
    refused(m, None, "MAXIMUM", "slot 0")


def test_custom_options():
    m = Model()
    boxes, scores = m.input("float32", [1, 2, 4]), m.input("float32", [1, 2, 2])
    for options in ({"use_soft_nms": 1}, {"max_detections": "2"}):
        m.raw.operators.clear()
        inputs = [boxes, scores, random("float32", [2, 4])]
        m.custom("TFLite_Detection_PostProcess", inputs, ["float32"] * 4, options)
        refused(m, None, *options)
    m = Model()
    inputs = [m.input("float32", [1, 2, 2, 1]), random("float32", [1, 2, 2, 1]), [0.5]]
    m.output(m.custom("Convolution2DTransposeBias", inputs, None, struct.pack("4i", 1, 2, 2, 1)))
    refused(m, None, "byte 12")
