"""Finds an operator's options table in LiteRT's generated schema, and fills it."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

# The tables that are not named after their operator.
SHARED_TABLES = {
    "Pool2D": "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D",
    "L2Norm": "L2_NORMALIZATION",
    "Reducer": "MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN REDUCE_ANY REDUCE_ALL",
    "SequenceRNN": "UNIDIRECTIONAL_SEQUENCE_RNN",
    "MaximumMinimum": "MAXIMUM MINIMUM",
    "Random": "RANDOM_STANDARD_NORMAL RANDOM_UNIFORM MULTINOMIAL",
    "Conv3D": "CONV_3D_TRANSPOSE",
}
ENUMS = (
    schema.Padding,
    schema.ActivationFunctionType,
    schema.TensorType,
    schema.MirrorPadMode,
    schema.LSTMKernelType,
    schema.FullyConnectedOptionsWeightsFormat,
    schema.CombinerType,
    schema.LSHProjectionType,
    schema.ReduceWindowFunction,
)
TEXT_FIELDS = ("name", "container", "sharedName")


def plain(name):
    return name.replace("_", "").lower()


def enum_value(name):
    return next(getattr(enum, name.upper()) for enum in ENUMS if hasattr(enum, name.upper()))


def fill(table, values):
    fields = {plain(field): field for field in vars(table)}
    for key, value in values.items():
        assert plain(key) in fields, f"{type(table).__name__} has only {list(fields.values())}"
        field = fields[plain(key)]
        is_enum = isinstance(value, str) and field not in TEXT_FIELDS
        setattr(table, field, enum_value(value) if is_enum else value)
    return table


def table_name(operator, tables):
    """Which of these names of tables is that of an operator's options, if any."""
    shared = (table for table, users in SHARED_TABLES.items() if operator in users.split())
    wanted = plain(next(shared, operator)) + "options"
    return next((table for table in tables if plain(table) == wanted), None)


def set_options(operator, name, values):
    """Gives the operator its own table, if there is one, in whichever union holds that."""
    for union in ("BuiltinOptions", "BuiltinOptions2"):
        tags = vars(getattr(schema, union))
        if table := table_name(name, tags):
            slot = "b" + union[1:]
            setattr(operator, slot + "Type", tags[table])
            setattr(operator, slot, fill(getattr(schema, table + "T")(), values))
            return
    assert not values, f"{name} takes no options"


class RawTable:
    """A table that LiteRT's schema lacks: its tag in the first union, and a NumPy scalar (or None)
    for each slot."""

    def __init__(self, tag, *slots):
        self.tag, self.slots = tag, slots

    def Pack(self, builder):
        builder.StartObject(len(self.slots))
        for slot, value in enumerate(self.slots):
            if value is not None:
                kind = np.asarray(value).dtype.name.capitalize()
                getattr(builder, f"Prepend{kind}Slot")(slot, value.item(), None)
        return builder.EndObject()
