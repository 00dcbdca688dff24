"""Every field of a .ms file is used, harmless, or refused by name."""

import numpy as np
import pytest
from harness import expect, refused
from harness.command import attempt
from harness.ms import OPTION_KINDS, TAGS, longs, quant
from harness.ms_cases import CASES, case_model, ints

UNKNOWN = "that Twite does not know"
ZEROS = {
    "b": np.bool_(False),
    "e": np.int8(0),
    "i": np.int32(0),
    "l": np.int64(0),
    "f": np.float32(0),
    "v": "",
    "t": {},
}
ANY_INPUTS = ("AddN", "Concat", "Depend", "Eltwise", "Stack")


def first_case(primitive):
    model, _ = case_model(next(name for name in CASES if name.split()[0] == primitive))
    return model, model.nodes[0][2][1]


def complaint(model):
    done, _ = attempt(model, model.default_inputs())
    assert done.returncode in (0, 1), done.stderr
    return done.stderr


@pytest.mark.parametrize("primitive", TAGS)
def test_all_options_are_known_and_no_others(primitive):
    model, options = first_case(primitive)
    kinds = OPTION_KINDS[primitive]
    for slot, kind in enumerate(kinds):
        options.setdefault(slot, ZEROS[kind])
    options[len(kinds)] = np.int32(7)
    # The lowest unknown slot is the one named.
    assert f"the options table has a field in slot {len(kinds)} {UNKNOWN}" in complaint(model)


@pytest.mark.parametrize("primitive", [name for name in TAGS if name not in ANY_INPUTS])
def test_inputs_beyond_the_last(primitive):
    model, _ = first_case(primitive)
    inputs = model.nodes[0][3]
    model.nodes[0][3] = np.append(inputs, [inputs[-1]] * 4).astype(np.uint32)
    assert ("one tensor" if primitive == "LSTM" else UNKNOWN) in complaint(model)


@pytest.mark.parametrize(
    ("primitive", "slot"),
    [
        (primitive, slot)
        for primitive, kinds in OPTION_KINDS.items()
        for slot, kind in enumerate(kinds)
        if kind == "e" and (primitive, slot) != ("Resize", 9)  # The runtime ignores nearest_mode.
    ],
)
def test_value_beyond_an_enumeration(primitive, slot):
    model, options = first_case(primitive)
    options[slot] = np.int8(99)
    assert "is number 99" in complaint(model)


@pytest.mark.parametrize(
    ("primitive", "more", "words"),
    [
        ("Resize", {4: np.bool_(True)}, "preserve_aspect_ratio"),
        ("LRN", {4: "WITHIN_CHANNEL"}, "norm_region"),
        ("LSTM", {4: np.int64(2)}, "num_layers"),
        ("DepthToSpace", {2: "RCD"}, "RCD"),
        ("Softmax", {0: longs(1, 2)}, "more than one axis"),
        ("DynamicQuant", {1: np.int64(33)}, "dst_type"),
        ("ConstantOfShape", {1: np.float32([1, 2])}, "several values"),
        ("Conv2DFusion", {2: longs(1, 1, 2, 2)}, "a height and a width"),
        ("Conv2dTransposeFusion", {3: longs(2, 2), 4: np.int8(2)}, "VALID"),
        ("PadFusion", {0: {0: [{0: longs(1, 2), 1: np.int32(7)}]}}, "Vec table"),
        ("PadFusion", {0: {0: [], 1: np.int32(7)}}, "Vec2D table"),
    ],
)
def test_refused_options(primitive, more, words):
    model, options = first_case(primitive)
    options.update(more)
    refused(model, None, words)


def tables_of(model):
    """Gives the model each table that is not options. By name: the table, and its count of fields
    in MindSpore Lite's model.fbs."""
    weights = model.tensors[model.nodes[0][3][1]]
    weights[7] = [quant(1)]
    model.subgraphs.append({3: ints(0)})
    return {
        "MetaGraph": (model.more, 11),
        "SubGraph": (model.subgraphs[0], 5),
        "CNode": (model.nodes[0], 7),
        "Primitive": (model.nodes[0][2], 2),
        "Tensor": (weights, 13),
        "QuantParam": (weights[7][0], 12),
    }


@pytest.mark.parametrize(
    "name", ["MetaGraph", "SubGraph", "CNode", "Primitive", "Tensor", "QuantParam"]
)
def test_field_newer_than_the_schema(name):
    model, _ = case_model("Conv2DFusion")
    table, slot = tables_of(model)[name]
    table[slot] = np.int32(7)
    refused(model, None, f"the {name} table has a field in slot {slot} {UNKNOWN}")


def test_harmless_fields():
    model, results = case_model("Conv2DFusion")
    tables, two, yes = tables_of(model), np.int32(2), np.bool_(True)
    harmless = {
        "MetaGraph": {0: "name", 2: two, 5: two, 10: np.uint8([1])},
        "SubGraph": {0: "name", 2: ints(0), 4: ints(0)},
        "CNode": {1: two, 6: two},
        "Tensor": {0: two, 4: two, 5: two},
        "QuantParam": {
            2: np.float64(-1),
            3: np.float64(1),
            4: yes,
            6: yes,
            9: two,
            10: two,
            11: two,
        },
    }
    for name, fields in harmless.items():
        tables[name][0].update(fields)
    expect(model, None, results)


@pytest.mark.parametrize(
    ("name", "slot", "value", "words"),
    [
        ("CNode", 5, 7, "quantType is number 7"),
        ("Tensor", 3, 5, "filter's format is number 5"),
        ("Tensor", 3, 13, "format is number 13"),
        ("Tensor", 11, 7, "weightQuantCompressType is number 7"),
    ],
)
def test_refused_fields(name, slot, value, words):
    model, _ = case_model("Conv2DFusion")
    tables_of(model)[name][0][slot] = np.int32(value)
    refused(model, None, words)
