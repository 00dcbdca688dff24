"""Walks the installed onnx's and ONNX Runtime's schemas. Whatever they let a node or a message say
is used, listed here as harmless, or refused by name, and so is whatever they do not know."""

import collections
import copy
import functools
import itertools

import numpy as np
import onnx
import pytest
import twite
from harness.data import reseed
from onnx import AttributeProto, TensorProto, helper, numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema
from twite import onnx_backend

from tests.onnx import backend, classical, microsoft, retired, samples
from tests.onnx.nodes import MS
from tests.onnx.texts import floats, parse

pytestmark = pytest.mark.in_process
ML = "ai.onnx.ml."

# Attributes and inputs that change no answer, by their names in the schemas.
HARMLESS = {
    # Advice on how to compute, or a choice that is left open.
    "consumed_inputs": "every operator of the first opsets",
    "broadcast": "Gemm",
    "chunk_size": "LinearAttention",
    "softmax_precision": "Attention ai.onnx.preview.FlexAttention",
    "sorted": "TopK",
    "stash_type": "GroupNormalization LayerNormalization RMSNormalization Range "
    "SimplifiedLayerNormalization",
    # The weights, the outputs or the tables tell the same.
    "hidden_size": f"GRU LSTM RNN {MS}DynamicQuantizeLSTM",
    "kernel_shape": f"Conv ConvInteger ConvTranspose QLinearConv {MS}FusedConv "
    f"{MS}NhwcConv {MS}QLinearConv",
    "output_sequence": "GRU LSTM RNN",
    "output_qk": MS + "DecoderMaskedMultiHeadAttention",
    "beam_width": MS + "DecoderMaskedMultiHeadAttention",
    "training_mode": MS + "MatMulBnb4",
    "num_outputs": "Split",
    "rotary_embedding_dim": "RotaryEmbedding",
    # A softmax does not see a shift.
    "x_zero_point": MS + "QLinearSoftmax",
    # It can only fail a run, as test_classical.py shows.
    "zeros": ML + "OneHotEncoder",
    # They tell how the model was trained.
    "multi_class": ML + "LinearClassifier",
    "nodes_hitrates": f"{ML}TreeEnsemble {ML}TreeEnsembleClassifier {ML}TreeEnsembleRegressor",
    "nodes_hitrates_as_tensor": f"{ML}TreeEnsembleClassifier {ML}TreeEnsembleRegressor",
    # ONNX Runtime takes no notice of them.
    "post_transform": ML + "SVMRegressor",
    "mask_index_type": MS + "EmbedLayerNormalization",
    "scale": MS + "RotaryEmbedding",
    # They matter only together with something that is refused.
    "ratio": "Dropout",
    "seed": "Dropout",
    "round_mode": "Cast CastLike",
    "saturate": "Cast CastLike QuantizeLinear",
}
# Attributes that are refused with such a value.
REFUSED_VALUES = {
    "QuantizeLinear": {"precision": TensorProto.BFLOAT16},
    "BatchNormalization": {"is_test": 0},
    MS + "QAttention": {"past_present_share_buffer": 1},
    "Dropout": {"is_test": 0},
    MS + "MatMulBnb4": {"transB": 0},
    MS + "MatMulNBits": {"weight_prepacked": 1},
    MS + "RotaryEmbedding": {"is_packed_batching": 1},
}


def refusal(model):
    """Why it does not open; "" if it does."""
    try:
        twite.load(model if isinstance(model, bytes) else model.SerializeToString(), threads=1)
    except twite.Error as error:
        return str(error)
    return ""


def outcome(model, inputs):
    try:
        prepared = onnx_backend.prepare(model, threads=1)
        outputs = prepared.run(inputs)
    except twite.Error:
        return None
    types = [info.type for info in prepared._model.outputs]  # An empty sequence has one too.
    return types + [
        repr(y) if np.asarray(y).dtype.kind == "O" else (y.dtype, y.shape, y.tobytes())
        for y in backend.flattened(outputs)
    ]


def qualified(domain, name):
    return f"{domain}.{name}" if domain else name


@functools.cache
def schemas():
    """Each operator that Twite takes, with the versions of it that it takes."""
    found = collections.defaultdict(list)
    for schema in [*onnx.defs.get_all_schemas_with_history(), *get_all_operator_schema()]:
        node = helper.make_node(schema.name, [], ["y"], domain=schema.domain)
        graph = helper.make_graph([node], "g", [], [onnx.ValueInfoProto(name="y")])
        opsets = [helper.make_opsetid(schema.domain, schema.since_version)]
        if " of opset " not in refusal(helper.make_model(graph, opset_imports=opsets)):
            found[qualified(schema.domain, schema.name)].append(schema)
    assert len(found) > 200
    return found


@functools.cache
def examples():
    """For each operator, models of that one node with their inputs. Other tests hold that Twite's
    answers to these are right."""
    reseed("examples")
    nets = [*samples.with_a_peer(), *(net for net, _ in samples.with_answers())]
    nets += [net for net, _ in [*microsoft.with_answers(), *retired.with_answers()]]
    nets += [*retired.with_a_peer(), *samples.containers()]
    nets += [*samples.random_draws(), *(n for f in microsoft.FAMILIES.values() for n in f())]
    pairs = [(net.model(), list(net.inputs.values())) for net in nets]
    pairs += [pair for family in classical.FAMILIES for pair in family()]
    for case in backend.cases():
        pairs.append((case.model, [backend.as_array(x) for x in case.data_sets[0][0]]))
    found = collections.defaultdict(list)
    for model, inputs in pairs:
        if len(model.graph.node) == 1 and not refusal(model):
            found[qualified(node_of(model).domain, node_of(model).op_type)].append((model, inputs))
    return found


def node_of(model):
    return model.graph.node[0]


def names_in(model):
    return {attribute.name for attribute in node_of(model).attribute}


def with_attribute(model, name, value):
    """None takes it away."""
    changed = copy.deepcopy(model)
    others = [a for a in node_of(model).attribute if a.name != name]
    node_of(changed).ClearField("attribute")
    node_of(changed).attribute.extend(others)
    if isinstance(value, AttributeProto):
        node_of(changed).attribute.add().CopyFrom(value)
        node_of(changed).attribute[-1].name = name
    elif value is not None:
        node_of(changed).attribute.append(helper.make_attribute(name, value))
    return changed


def with_operand(model, side, index, name):
    changed = copy.deepcopy(model)
    names = getattr(node_of(changed), side)
    names.extend([""] * (index + 1 - len(names)))
    names[index] = name
    if side == "input" and name:
        changed.graph.initializer.append(numpy_helper.from_array(np.int32([1]), name))
    return changed


def version_of(model, operator):
    (opset,) = (o.version for o in model.opset_import if o.domain == node_of(model).domain)
    return max(
        (s for s in schemas()[operator] if s.since_version <= opset), key=lambda s: s.since_version
    )


def is_harmless(operator, name):
    return name == "consumed_inputs" or operator in HARMLESS.get(name, "").split()


def matters(operator, remove):
    """Whether some example fails, or gives another answer, once something is removed."""
    changes = ((remove(model), model, inputs) for model, inputs in examples()[operator])
    return any(
        less != model and outcome(less, x) != outcome(model, x) for less, model, x in changes
    )


def test_the_examples_beyond_the_suite_are_answered_rightly():
    for net in samples.with_a_peer():
        net.check(steps=int(node_of(net.model()).op_type == "QLinearConv"))
    for net, wanted in samples.with_answers():
        net.check(wanted)


def test_every_attribute_is_used_or_harmless_or_refused():
    unaccounted = []
    for operator, versions in schemas().items():
        for name in {name for schema in versions for name in schema.attributes}:
            if name in REFUSED_VALUES.get(operator, {}):
                changed = with_attribute(
                    examples()[operator][0][0], name, REFUSED_VALUES[operator][name]
                )
                is_settled = name in refusal(changed)
            else:
                is_settled = is_harmless(operator, name) or matters(
                    operator,
                    lambda m, name=name: (
                        with_attribute(m, name, None) if name in names_in(m) else m
                    ),
                )
            if not is_settled:
                unaccounted.append((operator, name))
    assert not unaccounted


def optional_places(versions, side):
    lists = [getattr(schema, side + "s") for schema in versions]
    return {(i, x.name) for one in lists for i, x in enumerate(one) if x.option.name == "Optional"}


def test_every_optional_input_is_used_or_harmless_or_refused():
    def without(model, index):
        is_there = any(node_of(model).input[index : index + 1])
        return with_operand(model, "input", index, "") if is_there else model

    unaccounted = [
        (operator, name)
        for operator, versions in schemas().items()
        for index, name in optional_places(versions, "input")
        if not is_harmless(operator, name)
        and not matters(operator, functools.partial(without, index=index))
        and name not in refusal(with_operand(examples()[operator][0][0], "input", index, "more"))
    ]
    assert not unaccounted


def test_every_optional_output_is_given_or_refused():
    unaccounted = [
        (operator, name)
        for operator, versions in schemas().items()
        for index, name in optional_places(versions, "output")
        if not any(
            any(node_of(model).output[index : index + 1]) for model, _ in examples()[operator]
        )
        and f"output {index}"
        not in refusal(with_operand(examples()[operator][0][0], "output", index, "more"))
    ]
    assert not unaccounted


def test_what_no_schema_knows_is_refused_by_name():
    accepted = []
    for operator, versions in schemas().items():
        model = examples()[operator][0][0]
        if "frobnicate" not in refusal(with_attribute(model, "frobnicate", 0)):
            accepted.append((operator, "attribute"))
        for side in "input", "output":
            lists = [getattr(schema, side + "s") for schema in versions]
            if any(x.option.name == "Variadic" for one in lists for x in one):
                continue
            if '"surplus"' not in refusal(
                with_operand(model, side, max(map(len, lists)), "surplus")
            ):
                accepted.append((operator, side))
    assert not accepted


def default_of(attribute):
    if hasattr(attribute, "default_value"):
        return attribute.default_value
    return AttributeProto.FromString(attribute._default_value)  # As ONNX Runtime keeps it.


def few(operator):
    """An example for each set of attributes, inputs and opset."""
    forms = {}
    for model, inputs in examples()[operator]:
        key = (
            frozenset(names_in(model)),
            tuple(map(bool, node_of(model).input)),
            str(model.opset_import),
        )
        forms.setdefault(key, (model, inputs))
    return forms.values()


def test_writing_out_a_default_changes_nothing():
    changed = []
    for operator in schemas():
        for model, inputs in few(operator):
            spelt_out = model
            for name, attribute in version_of(model, operator).attributes.items():
                if default_of(attribute).type and name not in names_in(model):
                    spelt_out = with_attribute(spelt_out, name, default_of(attribute))
            is_random = "seed" in version_of(model, operator).attributes
            if refusal(spelt_out) or not (
                is_random or outcome(spelt_out, inputs) == outcome(model, inputs)
            ):
                changed.append((operator, refusal(spelt_out)))
    assert not changed


def test_harmless_attributes_are_accepted():
    """But for those that must fit a shape, with a value that may well be wrong."""
    values = {"INT": 1, "FLOAT": 0.5, "STRING": "up", "FLOATS": [0.5]}
    values["TENSOR"] = numpy_helper.from_array(floats(1))
    for name, operators in HARMLESS.items():
        for operator in set(operators.split()) & set(schemas()):
            kinds = {
                s.attributes[name].type.name for s in schemas()[operator] if name in s.attributes
            }
            model, inputs = examples()[operator][0]
            if kinds and name not in ("kernel_shape", "num_outputs", "rotary_embedding_dim"):
                value = "SOFTMAX" if name == "post_transform" else values[kinds.pop()]
                changed = with_attribute(model, name, value)
                assert outcome(changed, inputs) == outcome(model, inputs), (operator, name)
    old = parse("(float[2] x) => (float[2] y) { y = Neg <consumed_inputs = [0]> (x) }", opset=1)
    assert not refusal(old) and not refusal(with_attribute(old, "__note_of_a_tool", "a"))


def test_an_attribute_of_another_type_is_refused_by_name():
    accepted = []
    for operator in schemas():
        for model, _ in few(operator):
            for name, attribute in version_of(model, operator).attributes.items():
                other = {"INT": 1.0, "FLOAT": 1, "INTS": [1.0]}.get(attribute.type.name, [1])
                if name not in refusal(with_attribute(model, name, other)):
                    accepted.append((operator, name))
    assert not set(accepted)


def test_a_word_or_a_flag_that_is_not_known_is_refused_by_name():
    # Integers that start at 0 or 1 and are no flags, or count as set whenever they are not 0.
    numbers = """axis batch_axis batch_dims block_size k rotary_embedding_dim sampling_ratio start
        time_axis v_num_heads dilation group offset_group output_height output_width sample_size
        transA transB linear_before_reset gather_axis quantize_axis n_supports multi_class
        max_map replaced_value_int64 targets"""
    accepted = []
    for operator in schemas():
        model = examples()[operator][0][0]
        for name, attribute in version_of(model, operator).attributes.items():
            default = default_of(attribute)
            is_flag = (
                default.type == AttributeProto.INT
                and default.i in (0, 1)
                and name not in numbers.split()
            )
            texts = "equation", "round_mode", "default_string"
            is_word = attribute.type.name == "STRING" and name not in texts
            if (is_flag or is_word) and name not in refusal(
                with_attribute(model, name, "new" if is_word else 77)
            ):
                accepted.append((operator, name))
    assert not accepted


def test_an_attribute_that_is_given_twice_or_beside_its_input_is_refused():
    graph = "(float[2, 3] x) => (float[] y) <int64[1] a = {{0}}> {{ y = ReduceSum {} }}"
    assert "keepdims" in refusal(parse(graph.format("<keepdims = 0, keepdims = 1> (x)")))
    assert "axes" in refusal(parse(graph.format("<axes = [1]> (x, a)")))
    assert "keepdims" in refusal(parse(graph.format("<keepdims: int = @outer> (x)")))


def calling(call):
    function = """<domain: "local", opset_import: ["" : 17]>
        F <idle, slope: float = 0.5> (a) => (b) { b = LeakyRelu <alpha: float = @slope> (a) }"""
    return parse(f"(float[2] x) => (float[2] y) {{ {call} }}", functions=function)


def test_a_function_takes_only_what_it_declares():
    assert not refusal(calling("y = local.F <idle = 1, slope = 0.1> (x)"))
    assert "frobnicate" in refusal(calling("y = local.F <frobnicate = 1> (x)"))
    assert "alpha" in refusal(calling("y = local.F <slope = 1> (x)"))
    assert "input 1" in refusal(calling("y = local.F (x, x)"))
    assert "output 1" in refusal(calling("y, z = local.F (x)"))
    model = calling("y = Relu (x)")
    node_of(model).overload = "other"
    assert "Relu:other" in refusal(model)


# ---- The fields of the messages

USED_FIELDS = {
    "ModelProto": "graph opset_import functions",
    "OperatorSetIdProto": "domain version",
    "GraphProto": "node initializer sparse_initializer input output value_info",
    "FunctionProto": "name input output attribute attribute_proto node opset_import domain "
    "overload",
    "NodeProto": "input output op_type domain overload attribute",
    "AttributeProto": "name ref_attr_name type f i s t g sparse_tensor tp floats ints strings "
    "tensors graphs sparse_tensors type_protos",
    "TensorProto": "dims data_type float_data int32_data string_data int64_data name raw_data "
    "external_data data_location double_data uint64_data",
    "SparseTensorProto": "values indices dims",
    "ValueInfoProto": "name type",
    "TypeProto": "tensor_type sequence_type map_type optional_type sparse_tensor_type opaque_type",
    "Tensor": "elem_type shape",
    "TensorShapeProto": "dim",
    "Dimension": "dim_value",
}
HARMLESS_FIELDS = """name doc_string metadata_props denotation dim_param ir_version producer_name
    producer_version domain model_version training_info configuration device_configurations
    quantization_annotation value_info"""


def whole_model():
    """It has each kind of message."""
    model = calling("s = local.F <slope = 0.1> (x)  t = Add (s, v)  y = Add (t, w)")
    values, places = numpy_helper.from_array(floats(1), "w"), numpy_helper.from_array(np.int64([1]))
    model.graph.initializer.append(numpy_helper.from_array(floats(2), "v"))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [2]))
    return model


def messages_in(message):
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for item in [value] if hasattr(value, "ListFields") else value:
                yield from messages_in(item)


def with_field(index, number, is_number):
    """The model, with a field of that number added to one of its messages."""
    model = whole_model()
    key = number << 3 | (0 if is_number else 2)
    message = next(itertools.islice(messages_in(model), index, None))
    message.MergeFromString(bytes([key & 127 | 128, key >> 7, int(is_number)]))
    return model


def test_every_field_is_used_or_harmless_or_refused():
    x, met = [floats(2)], set()
    wanted = outcome(whole_model(), x)
    assert wanted
    for index, message in enumerate(messages_in(whole_model())):
        kind = message.DESCRIPTOR.name
        met.add(kind)
        for field in message.DESCRIPTOR.fields:
            if field.name in USED_FIELDS[kind].split() or field.name == "dim_param":
                continue
            model = with_field(index, field.number, field.type == field.TYPE_INT64)
            if field.name in HARMLESS_FIELDS.split():
                assert outcome(model, x) == wanted, (kind, field.name)
            else:
                assert field.name in refusal(model), (kind, field.name)
        for number in set(range(1, 40)) - set(message.DESCRIPTOR.fields_by_number):
            assert f"field {number} of" in refusal(with_field(index, number, True)), (kind, number)
    assert met == set(USED_FIELDS)


def test_a_place_for_data_that_is_not_known_is_refused():
    model = whole_model()
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "weights", checksum="0")
    model.graph.initializer[0].external_data.add(key="compression", value="zstd")
    assert '"compression"' in refusal(model)
    model = whole_model()
    model.graph.initializer[0].MergeFromString(bytes([14 << 3, 2]))
    assert "data_location" in refusal(model)


def test_a_graph_in_two_parts_is_refused():
    second = onnx.ModelProto(graph=whole_model().graph).SerializeToString()
    assert "given twice" in refusal(whole_model().SerializeToString() + second)
