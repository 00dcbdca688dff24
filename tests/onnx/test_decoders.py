"""What makes a language model fast must not change its answers: shared heads, a plan that is kept,
weights that are narrowed, a tied table, and keys that a mask hides."""

from contextlib import closing

import ml_dtypes
import numpy as np
import onnxruntime
import pytest
from harness import assert_same, library_path, random
from onnx import TensorProto, helper

from bench import binding
from tests.onnx.nodes import MS, Fed, Net, single

pytestmark = pytest.mark.in_process
each = pytest.mark.parametrize
SHARED, GROUP, SIZE = 2, 3, 8


def floats(*shape):
    return random("float32", shape)


def ints(*values):
    return np.array(values, np.int64)


def session_of(model, **options):
    return closing(
        binding.Session(binding.load(library_path()), model.SerializeToString(), **options)
    )


def repeated(net, cache):
    """As transformers' repeat_kv is exported."""
    shape = net.op("Shape", cache)
    front, back = (net.op("Slice", shape, ints(at), ints(at + 2)) for at in (0, 2))
    wide = net.op("Concat", front, ints(GROUP), back, axis=0)
    x = net.op("Expand", net.op("Unsqueeze", cache, ints(2)), wide)
    return net.op("Reshape", x, net.op("Concat", ints(0, SHARED * GROUP), back, axis=0))


def written_decoder():
    net = Net()
    query, mask = net.value(Fed(floats(1, SHARED * GROUP, 1, SIZE))), Fed(floats(1, 1, 1, 2))
    caches = [
        net.op("Concat", *(Fed(floats(1, SHARED, 1, SIZE)) for _ in range(2)), axis=2)
        for _ in range(2)
    ]
    keys, values = (repeated(net, cache) for cache in caches)
    length = net.op("Slice", net.op("Shape", keys), ints(2), ints(3))
    mask = net.op("Slice", mask, ints(0), length, ints(3))
    mask = net.op("Mul", net.op("Tanh", net.op("Neg", mask)), np.float32(3))
    scores = net.op("MatMul", query, net.op("Transpose", keys, perm=[0, 1, 3, 2]))
    net.op("MatMul", net.op("Softmax", net.op("Add", scores, mask)), values)
    model = net.model()
    for given in model.graph.input:
        for axis in 2, 3:
            if given.type.tensor_type.shape.dim[axis].dim_value != SIZE:
                given.type.tensor_type.shape.dim[axis].dim_param = f"{given.name}_{axis}"
    model.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in caches)
    return model


def test_a_written_out_cache_of_any_length_in_turn():
    model, draw = written_decoder(), np.random.default_rng(1)
    peer = onnxruntime.InferenceSession(model.SerializeToString())
    names, past = [x.name for x in model.graph.input], 0
    with session_of(model) as session:
        for _ in range(400):
            tokens = int(draw.choice([1] * 12 + [2, 3, 17]))
            room = past + tokens + int(draw.choice([0] * 9 + [5]))
            caches = [floats(1, SHARED, count, SIZE) for count in (past, tokens) * 2]
            inputs = [floats(1, SHARED * GROUP, tokens, SIZE), *caches, floats(1, 1, tokens, room)]
            session.set_inputs(inputs)
            session.run()
            wanted = peer.run(None, dict(zip(names, inputs, strict=True)))
            for got, want in zip(session.outputs(), wanted, strict=True):
                assert_same(got, want, relative=1e-5)
            past = past + tokens if draw.random() < 0.98 else int(draw.integers(0, past + 1))
        kinds = [step.op.decode() for step in session.steps()]
        assert kinds.count("Append") == 2 and not {"BroadcastTo", "Concat"} & set(kinds)


def test_a_branch_gets_an_input_of_which_it_reads_only_the_shape():
    def branch(name):
        nodes = [helper.make_node("Shape", ["n0_0"], [name])]
        result = helper.make_tensor_value_info(name, TensorProto.INT64, [2])
        return helper.make_graph(nodes, name, [], [result])

    net = Net()
    net.op("Relu", Fed(floats(3, 5)))
    net.op("If", Fed(np.array([True])), then_branch=branch("a"), else_branch=branch("b"))
    net.check_in_process([ints(3, 5)])


def narrow(kind, *shape):
    """Floats that the type holds, with subnormal ones and its largest among them."""
    values = floats(*shape) * 2.0 ** random("int8", shape, -26, 0)
    values.flat[:2] = 60000, -0.0
    return values.astype(kind).astype(np.float32)


@each("kind", [np.float16, ml_dtypes.bfloat16, np.float32])
@each("is_turned", [False, True])
def test_a_tied_table_of_floats_keeps_every_bit(kind, is_turned):
    table = narrow(kind, 1100, 70)
    if kind == np.float32:  # Only its last value needs all 32 bits.
        table = narrow(np.float16, 1100, 70)
        table[-1, -1] = 1 + 2**-20
    places = ints([0, 1099, -5], [63, 64, 1088])
    net = Net()
    stored = net.value(table.T.copy() if is_turned else table)
    turned = net.op("Transpose", stored)
    rows = net.op("Gather", turned if is_turned else stored, Fed(places))
    picks = net.op("MatMul", Fed(np.eye(70, dtype="f")), stored if is_turned else turned)
    model = net.model()
    model.graph.output.append(helper.make_empty_tensor_value_info(rows))
    assert model.graph.output[0].name == picks
    with session_of(model) as session:
        session.set_inputs(list(net.inputs.values()))
        session.run()
        product, gathered = session.outputs()
        assert np.array_equal(product, table.T) and gathered.tobytes() == table[places].tobytes()
        assert "packed table" in session.kernels()


@each("rows", [1, 7])
@each("is_asked", [False, True])
def test_activations_are_rounded_where_the_file_or_the_caller_asks(rows, is_asked):
    x, packed, scales = floats(rows, 2, 32), random("uint8", (5, 2, 16)), floats(5, 2)
    weights = (np.stack([packed & 15, packed >> 4], -1).reshape(5, 2, 32) - 8.0) * scales[..., None]
    reach = abs(x).max(-1, keepdims=True)
    rounded = np.rint(x * (127 / reach)) * np.float64(reach / 127)
    for level in 0, 4:
        sizes = {"K": 64, "N": 5, "block_size": 32, "accuracy_level": level}
        net = single(MS + "MatMulNBits", Fed(x.reshape(rows, 64)), packed, scales, **sizes)
        with session_of(net.model(), quantize_activations=is_asked) as session:
            session.set_inputs(list(net.inputs.values()))
            session.run()
            wanted = np.einsum("rbk,cbk->rc", rounded if level or is_asked else x, weights)
            assert_same(session.outputs()[0], np.float32(wanted), relative=1e-5)


def test_a_transposed_table_of_bytes_stays_bytes():
    net, x, table = Net(), floats(3, 40), random("uint8", (90, 40))
    turned = net.op("Transpose", table)
    real = net.op("DequantizeLinear", turned, np.float32(0.01), np.uint8(120))
    net.op("MatMul", Fed(x), real)
    net.check([np.float32(x @ ((table.T - 120.0) * np.float32(0.01)))])
    with session_of(net.model()) as session:
        assert [step.integer_weights for step in session.steps()] == [True]


@each("hidden", [-np.inf, np.finfo("f").min])
@each("spoilt", [None, "keys", "values"])
def test_keys_behind_a_causal_mask_count_only_if_they_are_not_finite(hidden, spoilt):
    operands = {name: floats(1, 2, 200, SIZE) for name in ("query", "keys", "values")}
    if spoilt:
        operands[spoilt][0, 1, 190, 3] = np.nan
    query, keys, values = operands.values()
    mask = np.triu(np.full((200, 200), hidden, "f"), 1)
    mask[70] = np.finfo("f").min  # This query weighs all keys alike.
    net = Net()
    scores = net.op("MatMul", Fed(query), net.op("Transpose", Fed(keys), perm=[0, 1, 3, 2]))
    net.op("MatMul", net.op("Softmax", net.op("Add", scores, Fed(mask))), Fed(values))
    scores = query @ keys.swapaxes(2, 3) + mask
    weights = np.exp(np.float64(scores) - scores.max(-1, keepdims=True))
    net.check_in_process([np.float32(weights / weights.sum(-1, keepdims=True) @ values)])
