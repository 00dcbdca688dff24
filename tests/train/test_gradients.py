"""Each operator's gradient, against finite differences of ONNX Runtime's results."""

import numpy as np
import pytest
from harness import rng
from onnx import helper

from tests.differential.trial import instruction_sets
from tests.onnx.nodes import MS, Fed, Net
from tests.train.differences import check_net, check_op, real, spaced

pytestmark = pytest.mark.in_process


@pytest.fixture(params=instruction_sets())
def isa(request, monkeypatch):
    monkeypatch.setenv("TWITE_ISA", request.param)


def ints(*values):
    return np.array(values, np.int64)


def pick(*choices):
    return choices[rng.integers(len(choices))]


SMOOTH = "Asinh Atan Cos Cosh Erf Exp Gelu Mish Neg Sigmoid Sin Sinh Softplus Tanh Identity"
WITHIN_ONE = "Acos Asin Atanh Tan"
KINKED = "Abs Celu Elu HardSigmoid HardSwish LeakyRelu Relu Selu Softsign ThresholdedRelu"


@pytest.mark.parametrize("kind", [*SMOOTH.split(), *WITHIN_ONE.split(), *KINKED.split()])
def test_activations(kind):
    check_op(
        kind,
        spaced(3, 21)
        if kind in KINKED.split()
        else real(3, 7) * (0.8 if kind in WITHIN_ONE else 2),
    )


@pytest.mark.parametrize("kind", ["Acosh", "Log", "Reciprocal", "Sqrt"])
def test_functions_of_positive_numbers(kind):
    check_op(kind, real(2, 9, low=1.5, high=3))


def test_other_activations(isa):
    check_op("Gelu", real(3, 13) * 3, approximate="tanh")
    check_op("Clip", spaced(5, 9), np.float32(-1), np.float32(2))
    check_op("PRelu", spaced(2, 3, 5), real(3, 1))
    net = Net()
    x = net.value(real(4, 11) * 4)
    check_net(net, net.op("Mul", x, net.op("Sigmoid", x)))


@pytest.mark.parametrize("kind", ["Add", "Sub", "Mul", "Div", "Pow", "Sum", "Mean"])
@pytest.mark.parametrize(
    "shapes", [((2, 3), (2, 3)), ((2, 1, 4), (3, 1)), ((5,), (2, 3, 5)), ((1,), (4,))]
)
def test_arithmetic(kind, shapes):
    check_op(kind, *(real(*shape, low=0.5, high=2) for shape in shapes))


def test_choices():
    values = spaced(2, 4, 5)
    check_op("Max", values[0], values[1, 0])
    check_op("Min", values[0, :, :1], values[1])
    check_op("Where", Fed(real(4, 1) > 0), real(4, 5), real(5))
    check_op("Mod", spaced(3, 4), np.full(4, 4, np.float32), fmod=1)
    check_op("Pow", real(3, 4), ints(3))


@pytest.mark.parametrize(
    "shapes",
    [
        ((5, 7), (7, 3)),
        ((1, 40), (40, 70)),
        ((2, 3, 7), (7, 20)),
        ((700, 5), (5, 9)),
        ((300, 110), (110, 210)),
        ((2, 3, 4, 5), (3, 5, 6)),
        ((4, 5), (2, 5, 6)),
        ((5,), (2, 5, 6)),
        ((5,), (5, 6)),
        ((2, 4, 5), (5,)),
    ],
)
def test_matrix_products(shapes, isa):
    check_op("MatMul", *(real(*shape) / 3 for shape in shapes))


@pytest.mark.parametrize("turn_a", [0, 1])
@pytest.mark.parametrize("turn_b", [0, 1])
def test_gemm(turn_a, turn_b):
    a, b = real(4, 6), real(6, 5)
    a, b = a.T.copy() if turn_a else a, b.T.copy() if turn_b else b
    check_op("Gemm", a, b, real(5), transA=turn_a, transB=turn_b)
    check_op("Gemm", a, b, real(4, 1), transA=turn_a, transB=turn_b, alpha=0.5, beta=2.0)


def test_einsum_and_shared_weights():
    check_op("Einsum", real(2, 3, 4), real(2, 5, 4), equation="bik,bjk->bij")
    net = Net()
    x, w = net.value(real(3, 6)), net.value(real(6, 6))
    for _ in range(4):
        x = net.op("Tanh", net.op("MatMul", x, w))
    check_net(net, net.op("MatMul", x, net.op("Transpose", w)))


def random_window(rank):
    size = [pick(1, 2, 3, 3, 5) for _ in range(rank)]
    dilations = [pick(1, 1, 1, 2) for _ in range(rank)]
    reach = [(k - 1) * d + 1 for k, d in zip(size, dilations, strict=True)]
    window = {
        "kernel_shape": size,
        "strides": [pick(1, 1, 2, 3) for _ in range(rank)],
        "dilations": dilations,
        "pads": [int(rng.integers(k)) for k in size * 2],
    }
    return window, [r + int(rng.integers(7 - rank)) for r in reach]


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("kind", ["Conv", "ConvTranspose"])
def test_convolutions(kind, seed):
    window, extents = random_window(pick(1, 2, 2, 2, 3))
    groups, ins, outs = pick((1, 3, 8), (1, 17, 5), (2, 3, 2), (19, 1, 1), (4, 1, 2), (1, 1, 1))
    channels = (groups * outs, ins) if kind == "Conv" else (groups * ins, outs)
    if kind == "Conv" and seed % 4 == 0:
        window["pads"] = [pad + 2 for pad in window["pads"]]
    if kind == "ConvTranspose":
        extents = [extent + 3 for extent in extents]
        window["output_padding"] = [int(rng.integers(s)) for s in window["strides"]]
    x, w = real(pick(1, 2), groups * ins, *extents), real(*channels, *window["kernel_shape"]) / 3
    check_op(kind, x, w, real(groups * outs), group=groups, **window)


@pytest.mark.parametrize(
    "channels, groups, size, stride, side",
    [
        ((3, 32), 1, 3, 2, 49),
        ((32, 40), 1, 3, 1, 20),
        ((16, 100), 1, 1, 1, 30),
        ((70, 20), 1, 1, 2, 9),
        ((72, 72), 72, 3, 1, 12),
        ((72, 72), 72, 5, 2, 13),
    ],
)
def test_convolutions_of_real_networks(channels, groups, size, stride, side, isa):
    ins, outs = channels
    x, w = real(2, ins, side, side), real(outs, ins // groups, size, size) / 4
    check_op("Conv", x, w, real(outs), group=groups, strides=[stride] * 2, auto_pad="SAME_UPPER")


def test_activations_that_are_computed_again():
    net = Net()
    x = net.op("Conv", real(1, 4, 48, 48), real(8, 4, 1, 1))
    x = net.op("Mul", x, net.op("Sigmoid", x))
    x = net.op("Mul", x, net.op("Sigmoid", net.op("GlobalAveragePool", x)))
    x = net.op("Gelu", net.op("Conv", x, real(8, 8, 3, 3) / 3, pads=[1] * 4))
    check_net(net, net.op("MatMul", x, real(48, 5) / 3))


@pytest.mark.parametrize("pads", [[1, 1, 1, 1], [0, 2, 1, 0]])
def test_a_filter_that_is_larger_than_its_images(pads):
    check_op("Conv", real(1, 24, 4, 5), real(20, 24, 3, 3) / 4, pads=pads)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("kind", ["MaxPool", "AveragePool", "LpPool"])
def test_pools(kind, seed):
    window, extents = random_window(pick(1, 2, 2, 3))
    window["dilations"] = [1] * len(extents)
    if kind == "AveragePool":
        window["count_include_pad"] = seed % 2
    x = spaced(pick(1, 2), pick(1, 3, 35), *extents)
    if kind != "MaxPool":
        x = real(*x.shape, low=0.5)
    check_op(kind, x, ceil_mode=int(seed % 3 == 0 and kind != "LpPool"), **window)


@pytest.mark.parametrize("kind", ["GlobalAveragePool", "GlobalMaxPool"])
def test_global_pools(kind):
    check_op(kind, spaced(2, 5, 3, 4))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("grid", ["half_pixel", "align_corners", "asymmetric"])
def test_resize(mode, grid):
    x = real(2, 3, 5, 6)
    check_op(
        "Resize", x, None, None, ints(2, 3, 11, 4), mode=mode, coordinate_transformation_mode=grid
    )


@pytest.mark.parametrize(
    "kind", ["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "LogSumExp", "SumSquare"]
)
@pytest.mark.parametrize("axes, keeps", [((1,), 1), ((0, -1), 0)])
def test_reductions(kind, axes, keeps):
    x = spaced(2, 3, 4)
    if kind == "Prod":
        x[0, 0, 0] = x[1, 1, :2] = 0
    check_op(f"Reduce{kind}", x, ints(*axes), keepdims=keeps)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_along_an_axis(axis):
    check_op("Softmax", real(3, 4, 5) * 2, axis=axis)
    check_op("LogSoftmax", real(3, 4, 5) * 2, axis=axis)
    check_op("CumSum", real(3, 4, 5), np.int64(axis), exclusive=axis % 2)
    check_op("LpNormalization", spaced(3, 4, 5), axis=axis, p=1 + axis % 2)
    check_op("TopK", spaced(3, 4, 5), ints(2), axis=axis, outputs=2)


def test_norms():
    x = real(2, 6, 3, 4) * 2
    check_op("LayerNormalization", x, real(4), real(4))
    check_op("LayerNormalization", x, real(3, 4), axis=2)
    check_op("RMSNormalization", x, real(4), opset=23)
    check_op("InstanceNormalization", x, real(6), real(6))
    check_op("GroupNormalization", x, real(6), real(6), num_groups=2)
    check_op("BatchNormalization", x, real(6), real(6), real(6), real(6, low=0.5))
    check_op("MeanVarianceNormalization", x)
    check_op("LRN", x, size=3, alpha=0.5)


MOVES = {
    "transpose": lambda x: ("Transpose", [x], {"perm": [2, 0, 3, 1]}),
    "reshape": lambda x: ("Reshape", [x, ints(0, -1, 2)], {}),
    "slice": lambda x: ("Slice", [x, ints(1, -1), ints(4, -9), ints(1, 3), ints(2, -2)], {}),
    "concat": lambda x: ("Concat", [x, real(2, 1, 4, 6), x + 1], {"axis": 1}),
    "split": lambda x: ("Split", [x, ints(1, 5)], {"axis": -1, "outputs": 2}),
    "pad": lambda x: ("Pad", [x, ints(0, 1, -1, 2, 0, 0, 2, -3)], {}),
    "reflect": lambda x: ("Pad", [x, ints(0, 0, 2, 1, 0, 0, 1, 3)], {"mode": "reflect"}),
    "tile": lambda x: ("Tile", [x, ints(1, 2, 1, 3)], {}),
    "expand": lambda x: ("Expand", [x[:, :1], ints(3, 2, 5, 1, 6)], {}),
    "to depth": lambda x: ("SpaceToDepth", [x], {"blocksize": 2}),
    "to space": lambda x: ("DepthToSpace", [x], {"blocksize": 2, "mode": "CRD"}),
    "triangle": lambda x: ("Trilu", [x, np.int64(1)], {}),
    "sequences": lambda x: (
        "ReverseSequence",
        [x, Fed(ints(3, 2))],
        {"batch_axis": 0, "time_axis": 1},
    ),
    "embedding": lambda x: (
        "Gather",
        [x.reshape(16, -1), Fed(ints(3, -1, 3, 0).reshape(2, 2))],
        {},
    ),
    "gather": lambda x: ("Gather", [x, Fed(ints(3, -1, 1, 1))], {"axis": 2}),
    "entry": lambda x: ("Gather", [x, np.int64(-2)], {"axis": 1}),
    "gather nd": lambda x: ("GatherND", [x, Fed(ints(1, 2, 0, 3, 1, 2).reshape(3, 2))], {}),
    "elements": lambda x: (
        "GatherElements",
        [x, Fed(rng.integers(6, size=(2, 4, 4, 3)))],
        {"axis": 3},
    ),
    "scatter": lambda x: ("ScatterND", [x, Fed(ints(1, 2, 0, 3).reshape(2, 2)), real(2, 4, 6)], {}),
    "scatter sum": lambda x: (
        "ScatterElements",
        [x, Fed(rng.integers(6, size=(2, 4, 4, 3))), real(2, 4, 4, 3)],
        {"axis": 3, "reduction": "add"},
    ),
}


@pytest.mark.parametrize("name", MOVES)
def test_moves(name):
    kind, operands, attributes = MOVES[name](real(2, 4, 4, 6))
    check_op(kind, *operands, **attributes)


@pytest.mark.parametrize(
    "heads, causal, mask", [(4, 0, None), (2, 1, None), (1, 0, "bool"), (4, 0, "float")]
)
def test_attention(heads, causal, mask):
    given = {
        None: None,
        "float": real(5, 5),
        "bool": Fed((real(5, 5) > 0) | np.eye(5, dtype=bool)),
    }[mask]
    keys, values = real(2, heads, 5, 6), real(2, heads, 5, 3)
    check_op(
        "Attention",
        real(2, 4, 5, 6),
        keys,
        values,
        given,
        opset=23,
        is_causal=causal,
        softcap=2.0 * causal,
    )


def test_attention_as_optimisers_fuse_it():
    x, padding = real(2, 5, 8), Fed(np.array([5, 3], np.int32))
    check_op(MS + "Attention", x, real(8, 24) / 2, real(24), padding, num_heads=2)
    check_op(MS + "SkipLayerNormalization", x, real(2, 5, 8), real(8), real(8))
    check_op(MS + "BiasGelu", x, real(8))


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary(interleaved):
    tables = real(2, 5, 3), real(2, 5, 3)
    check_op("RotaryEmbedding", real(2, 2, 5, 6), *tables, opset=23, interleaved=interleaved)


@pytest.mark.parametrize("output", [0, 1])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    "kind, gates, attributes",
    [
        ("LSTM", 4, {}),
        ("LSTM", 4, {"input_forget": 1}),
        ("GRU", 3, {}),
        ("GRU", 3, {"linear_before_reset": 1}),
        ("RNN", 1, {}),
    ],
)
def test_recurrent_layers(kind, gates, attributes, direction, output):
    ways, size = 1 + (direction == "bidirectional"), 5
    lengths = Fed(np.array([4, 2, 3], np.int32)) if output else None
    operands = [real(4, 3, 6), real(ways, gates * size, 6), real(ways, gates * size, size)]
    operands += [real(ways, 2 * gates * size), lengths, real(ways, 3, size)]
    if kind == "LSTM":
        operands += [real(ways, 3, size), real(ways, 3 * size) if output else None]
    net = Net()
    net.op(kind, *operands, outputs=2, hidden_size=size, direction=direction, **attributes)
    check_net(net, net.nodes[-1].output[output])


def test_a_loop_of_a_constant_count():
    net = Net()
    w, first = net.value(real(4, 4)), net.value(real(2, 4))
    ends = [
        helper.make_tensor_value_info(*end)
        for end in (("i", 7, []), ("on", 9, []), ("h", 1, [2, 4]))
    ]
    results = [helper.make_tensor_value_info(name, 1, [2, 4]) for name in ("next", "seen")]
    nodes = [
        ("MatMul", ["h", w], ["sums"]),
        ("Tanh", ["sums"], ["next"]),
        ("Neg", ["next"], ["seen"]),
    ]
    body = helper.make_graph(
        [helper.make_node(*node) for node in nodes], "body", ends, [ends[1], *results]
    )
    net.op("Loop", np.int64(3), np.bool_(True), first, outputs=2, body=body)
    check_net(net, net.nodes[-1].output[1])


def test_a_move_of_more_elements_than_are_traced_while_building():
    check_op("Pad", real(1, 2, 3000), ints(0, 0, 5, 0, 0, 7), mode="reflect")
