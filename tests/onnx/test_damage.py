"""Models of the backend suite with one fault each, as an exporter or a disk might leave them."""

import random

import onnx
from harness.command import attempt
from onnx import numpy_helper

from tests.onnx import suite

NUMBERS = [0, 1, -1, 2, 3, -3, 9, 64, -(2**31), 2**31, 2**63 - 1, -(2**63)]


def nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes(attribute.g)


def damage_node(node, chance):
    names = chance.choice([node.input, node.output])
    kind = chance.randrange(7)
    if kind == 0 and names:
        del names[chance.randrange(len(names)) :]
    elif kind == 1 and names:
        names[chance.randrange(len(names))] = chance.choice(["", *node.input])
    elif kind == 2:
        names.append(chance.choice(["", *names]))
    elif kind == 3 and node.attribute:
        del node.attribute[chance.randrange(len(node.attribute))]
    elif node.attribute:
        attribute = chance.choice(node.attribute)
        attribute.i = chance.choice(NUMBERS)
        attribute.s = bytes(chance.sample(attribute.s, len(attribute.s)))
        if attribute.ints and chance.random() < 0.7:
            attribute.ints[chance.randrange(len(attribute.ints))] = chance.choice(NUMBERS)
        else:
            del attribute.ints[-1:]


def damage_input(declared, array, chance):
    """Gives the array under another shape, type or value, and declares it so."""
    kind = chance.randrange(5)
    if kind == 0:
        array = array[None] if array.ndim < 8 else array
    elif kind == 1:
        array = array.ravel()[: chance.randrange(3)]
    elif kind == 2 and array.size:
        array = array[0, ...] if array.ndim else array
    elif kind == 3 and array.dtype.kind in "fiub":
        array = array.astype(chance.choice(["f4", "f8", "i1", "u1", "i8", "?"]))
    elif array.size and array.dtype == "i8":
        array = array.copy()
        array.flat[chance.randrange(array.size)] = chance.choice(NUMBERS)
    if array.dtype.kind in "fiub":
        code = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        shape = chance.choice([array.shape, ["n"] * array.ndim, None])
        declared.CopyFrom(onnx.helper.make_tensor_value_info(declared.name, code, shape))
    return array


def run_damaged(case, seed):
    chance = random.Random(f"{case.name} {seed}")
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    graph, arrays = model.graph, [suite.as_array(x) for x in case.data_sets[0][0]]
    kind = chance.randrange(5)
    if kind < 2:
        damage_node(chance.choice(list(nodes(graph))), chance)
    elif kind < 4 and arrays:
        i = chance.randrange(len(arrays))
        arrays[i] = damage_input(graph.input[i], arrays[i], chance)
    inputs = []
    for declared, array in zip(graph.input, arrays, strict=True):
        if chance.random() < 0.5:
            graph.initializer.append(numpy_helper.from_array(array, declared.name))
        else:
            inputs.append(array)
    data = bytearray(model.SerializeToString())
    if kind == 4:
        data[chance.randrange(min(len(data), 400))] = chance.randrange(256)
    return attempt(data, inputs)[0]


def test_a_damaged_model_runs_or_gives_a_message():
    cases = {
        case.model.graph.node[-1].op_type: case for case in suite.cases() if suite.is_plain(case)
    }
    codes = []
    for case in cases.values():
        for seed in range(2):
            done = run_damaged(case, seed)
            assert done.returncode == 0 or (done.returncode == 1 and done.stderr), (case.name, seed)
            codes.append(done.returncode)
    assert min(codes.count(0), codes.count(1)) > 50
