"""Rewrites keep the answer that ONNX Runtime gives, and leave the steps that they should."""

import json
from collections import Counter
from math import pi, sqrt

import numpy as np
import onnxruntime
import pytest
from harness import Model, check, expect, random, rng, twite
from onnx import numpy_helper

from bench.onnx_graph import OnnxGraph

LOWEST = np.finfo("float32").min


class Graph(OnnxGraph):
    def __init__(self, opset=18):
        super().__init__(opset)
        self.values = {}

    def given(self, value, free=False):
        """An input with this value or shape. Free dimensions leave the passes no true extent."""
        value = random("float32", value) if isinstance(value, list) else value
        shape = [f"free{len(self.values)}.{i}" for i in range(value.ndim)] if free else value.shape
        name = self.input(shape, value.dtype.name)
        self.values[name] = value
        return name

    def agrees(self, *outputs):
        model = self.finish(*outputs).SerializeToString()
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        wanted = onnxruntime.InferenceSession(model, options).run(None, self.values)
        expect(model, list(self.values.values()), wanted, relative=1e-5)
        return model


@pytest.fixture
def steps(tmp_path):
    """Counts the steps of a model that do work, by operator."""

    def count(model):
        (tmp_path / "model").write_bytes(bytes(model))
        done = twite("bench", tmp_path / "model", "--profile", "--json", "--threads", 1)
        assert done.returncode == 0, done.stderr
        found = [step for step in json.loads(done.stdout)["steps"] if step["kernel"] != "view"]
        return Counter(step["op"] for step in found for _ in range(step["nodes"]))

    return count


def floats(*shape, low=-1, high=1):
    return random("float32", shape, low, high)


def grow(g, pool):
    """A random operator on values of the pool: its results, and their shapes."""
    x, shape = pool[-1] if rng.random() < 0.6 else pool[rng.integers(len(pool))]
    rank = len(shape)
    axis, order = int(rng.integers(-rank, rank)), rng.permutation(rank).tolist()

    def along(extent):
        return [extent if i == axis % rank else d for i, d in enumerate(shape)]

    def alike():
        """Another value of this shape, often by way of a transpose."""
        for name, other in (pool[i] for i in rng.permutation(len(pool))):
            if name != x and other == shape:
                return name
        turned = g.given([shape[i] for i in order], free=True)
        return g.Transpose(turned, perm=np.argsort(order).tolist())

    narrow = [d if rng.random() < 0.5 else 1 for d in shape[rng.integers(rank + 1) :]]
    match rng.integers(16):
        case 0 | 1 | 2:
            return [(g.Transpose(x, perm=order), [shape[i] for i in order])]
        case 3:
            return [(g.Identity(g.Tanh(x)), shape)]
        case 4:
            return [(g.Add(alike(), x), shape)]
        case 5:
            return [(g.Mul(x, floats(*narrow)), shape)]
        case 6:
            return [(g.Where(g.Less(x, 0.0), g.given(narrow, free=True), x), shape)]
        case 7:
            return [(g.Concat(x, alike(), axis=axis), along(2 * shape[axis]))]
        case 8 if shape[axis] > 1:
            sizes = [1, shape[axis] - 1]
            return list(
                zip(g.Split(x, sizes, axis=axis, results=2), map(along, sizes), strict=True)
            )
        case 9:
            pads = rng.integers(0, 2, (2, rank))
            return [(g.Pad(x, pads.ravel()), (shape + pads.sum(0)).tolist())]
        case 10:
            return [(g.Slice(x, [-1], [-99], [axis], [-2]), along((shape[axis] + 1) // 2))]
        case 11:
            return [(g.ReduceMax(x, [axis]), along(1))]
        case 12 if rank > 2:
            return [(g.ReduceMean(x, [axis], keepdims=0), [d for d in along(0) if d])]
        case 13 if rank < 5:
            return [(g.Unsqueeze(x, [axis % rank]), np.insert(shape, axis % rank, 1).tolist())]
        case 14:
            return [(g.Reshape(g.Softmax(x, axis=axis), g.Shape(x)), shape)]
    return [(g.MatMul(x, floats(shape[-1], 3)), [*shape[:-1], 3])]


@pytest.mark.parametrize("seed", range(100))
def test_random_graphs(seed):
    g, shape = Graph(), rng.integers(1, 4, 4).tolist()
    pool = [(g.given(shape, free=seed % 2), shape)]
    for _ in range(16):
        pool += grow(g, pool)
    g.agrees(*dict.fromkeys([pool[-1][0], *(pool[i][0] for i in rng.integers(1, len(pool), 2))]))


def test_a_network_runs_channels_last(steps):
    g = Graph()

    def block(x, ins, outs, **window):
        x = g.Conv(x, floats(outs, ins, 3, 3) / 4, **window)
        return g.BatchNormalization(x, *(floats(outs, low=0.5) for _ in range(4)))

    x = g.Relu(block(g.given([1, 3, 12, 10]), 3, 8, pads=[1] * 4))
    y = block(g.Pad(x, [0, 0, 1, 1, 0, 0, 1, 1]), 1, 8, group=8)
    y = g.Mul(y, g.Sigmoid(g.Conv(g.GlobalAveragePool(y), floats(8, 8, 1, 1))))
    x = g.MaxPool(g.Concat(g.Add(x, y), x, axis=1), kernel_shape=[2, 2])
    x = g.Resize(g.Slice(x, [4], [16], [1]), "", [1.0, 1, 2, 2])
    x = g.ConvTranspose(x, floats(12, 3, 2, 2), group=2, strides=[2, 2])
    x = g.Sub(g.Div(x, floats(6, 1, 1, low=0.5)), floats(1, 6, 1, 1))
    found = steps(g.agrees(g.Flatten(g.GlobalAveragePool(x)), x))
    assert found["Transpose"] == 2
    assert not found.keys() & {"Pad", "Clamp", "Div", "Sub"}
    assert found["Add"] + found["Mul"] == 2


def test_a_branch_between_a_product_and_its_reader_does_not_part_them(tmp_path):
    g = Graph()
    x = g.given([6, 8])
    product = g.MatMul(x, floats(8, 8))
    first = g.Softmax(x)
    bent = g.Tanh(product)
    second = g.Softmax(first, axis=0)
    (tmp_path / "model").write_bytes(g.agrees(g.Mul(bent, second)))
    done = twite("bench", tmp_path / "model", "--profile", "--json")
    found = [(step["op"], step["nodes"]) for step in json.loads(done.stdout)["steps"]]
    assert found == [("Softmax", 1), ("Softmax", 1), ("MatMul", 3)]


def test_transposes_that_cost_nothing(steps):
    g = Graph()
    product = g.MatMul(g.Transpose(g.given([5, 3])), g.Transpose(g.given([4, 5])))
    there = g.Transpose(g.given([2, 3, 4]), perm=[1, 2, 0])
    back = g.Transpose(g.Neg(there), perm=[2, 0, 1])
    unit = g.Transpose(g.given([3, 1, 4]), perm=[1, 0, 2])
    assert steps(g.agrees(product, back, unit)) == {"MatMul": 1, "Neg": 1}


def test_only_channel_constants_fold():
    g = Graph()
    x, shared = g.given([4, 4]), g.named(floats(4, 4))
    g.agrees(
        g.Mul(g.MatMul(x, shared), floats(4)),
        g.Add(g.MatMul(x, shared), floats(4, 1)),
        g.Mul(g.Relu(g.MatMul(x, floats(4, 4))), -2.0),
        g.Sub(floats(4), g.MatMul(x, floats(4, 4))),
        g.Add(g.MatMul(x, floats(4, 4)), floats(1, 1, 4)),
        g.Add(g.MatMul(x, floats(4, 1)), floats(4)),
        g.Mul(g.Gemm(x, floats(3, 4), floats(3), transB=1), floats(3)),
    )


def gates(g, x, half=0.5, cubic=0.044715):
    def by_erf():
        return g.Add(g.Erf(g.Div(x, sqrt(2))), 1.0)

    def by_tanh(cube):
        return g.Add(1.0, g.Tanh(g.Mul(sqrt(2 / pi), g.Add(x, g.Mul(cube, cubic)))))

    factored = g.Mul(g.Mul(x, sqrt(2 / pi)), g.Add(1.0, g.Mul(g.Mul(x, cubic), x)))
    return [
        g.Mul(g.Mul(x, by_erf()), half),
        g.Mul(x, g.Mul(half, by_erf())),
        g.Mul(g.Mul(x, 0.5), by_tanh(g.Pow(x, 3.0))),
        g.Mul(0.5, g.Mul(x, by_tanh(g.Mul(x, g.Mul(x, x))))),
        g.Mul(g.Mul(0.5, x), g.Add(g.Tanh(factored), 1.0)),
        g.Div(g.Mul(x, g.Clip(g.Add(x, 6 * half), 0.0, 6.0)), 6.0),
        g.Mul(x, g.HardSigmoid(x, alpha=1 / 6, beta=half)),
        g.Mul(x, g.Sigmoid(x)),
    ]


def test_gates(steps):
    g = Graph()
    model = g.agrees(*gates(g, g.given(floats(3, 37, low=-5, high=5))))
    assert steps(model) == {"Gelu": 5, "HardSwish": 2, "Silu": 1}


def test_gates_in_float16(steps):
    """Their constants are rounded, and the result is within the last place of the function's."""
    g = Graph()
    x = g.given(floats(3, 37, low=-5, high=5).astype("float16"))

    def narrow(number):
        return g.Constant(value=numpy_helper.from_array(np.array(number, "float16")))

    half, one = narrow(0.5), narrow(1)
    cubic = g.Add(x, g.Mul(g.Pow(x, narrow(3)), narrow(0.044715)))
    curves = [
        g.Erf(g.Div(x, narrow(sqrt(2)))),
        g.Erf(g.Mul(x, narrow(sqrt(0.5)))),
        g.Tanh(g.Mul(cubic, narrow(sqrt(2 / pi)))),
    ]
    model = g.finish(*(g.Mul(g.Mul(x, half), g.Add(y, one)) for y in curves)).SerializeToString()
    wanted = onnxruntime.InferenceSession(model).run(None, g.values)
    expect(model, list(g.values.values()), wanted, relative=1e-3)
    assert steps(model) == {"Cast": 1, "Gelu": 6}  # Each result is cast back in the same step.


def test_a_cast_to_float16_is_done_once(steps):
    g = Graph()
    assert steps(g.agrees(g.Cast(g.given([3, 37]), to=10))) == {"Cast": 1}


def test_other_constants_make_no_gate():
    g = Graph()
    g.agrees(*gates(g, g.given(floats(3, 37, low=-5, high=5)), half=0.501, cubic=0.05))


def norms(g, x, axes, shape):
    def root(y):
        return g.Sqrt(g.Add(g.ReduceMean(y, axes), 1e-3))

    centred = g.Sub(x, g.ReduceMean(x, axes))
    layer = g.Div(centred, root(g.Pow(centred, 2.0)))
    rms = g.Mul(x, g.Reciprocal(root(g.Mul(x, x))))
    return g.Add(g.Mul(layer, floats(*shape)), floats(*shape)), g.Mul(floats(*shape), rms)


def test_norms(steps):
    g = Graph()
    x = g.given([2, 5, 37])
    model = g.agrees(*norms(g, x, [-1], [37]), *norms(g, x, [2, 1], [5, 37]))
    assert steps(model) == {"LayerNorm": 2, "RmsNorm": 2}


def test_norms_along_other_axes():
    g = Graph()
    x, image = g.given([2, 5, 5]), g.Conv(g.given([2, 3, 30, 21]), floats(19, 3, 1, 1))
    g.agrees(
        *norms(g, x, [1], [5]),
        *norms(g, x, [2], [5, 1]),
        *norms(g, image, [1], [19, 1, 1]),
        g.InstanceNormalization(image, floats(19), floats(19)),
        g.InstanceNormalization(x, floats(5), floats(5)),
    )


def written_out_attention(g, queries, keys, size, free=False):
    q, k, v = (g.given([2, tokens, 3, size], free) for tokens in (queries, keys, keys))
    allowed = random("bool", [2, 1, queries, keys])
    allowed[0, 0, 0] = False
    allowed[1, 0, -1, :-1] = False
    padding = g.given(np.where(allowed[:, :, :1], 0, LOWEST).astype("float32"), free)
    added = g.given(np.where(allowed, floats(keys), -np.inf).astype("float32"), free)

    def heads(x):
        return g.Transpose(x, perm=[0, 2, 1, 3])

    def mixed(weights):
        return heads(g.MatMul(weights, heads(v)))

    def scores():
        return g.Div(g.MatMul(heads(q), g.Transpose(k, perm=[0, 2, 3, 1])), 1.7)

    # PyTorch's newer exporter transposes the key with its heads and batch taken together.
    key = heads(k)
    last, middle, first = (g.Slice(g.Shape(key), [a], [b]) for a, b in [(-1, 9), (-2, -1), (0, -2)])
    key = g.Transpose(g.Reshape(key, g.Concat([-1], middle, last, axis=0)), perm=[0, 2, 1])
    key = g.Reshape(key, g.Concat(first, last, middle, axis=0))
    raw = g.Softmax(g.Add(g.MatMul(g.Mul(heads(q), 0.6), g.Mul(key, 0.6)), added))
    flat = [g.given([3, tokens, size], free) for tokens in (queries, keys, keys)]
    return [
        mixed(g.Softmax(g.Add(padding, scores()))),
        mixed(g.Softmax(g.Where(g.given(allowed, free), scores(), LOWEST))),
        mixed(g.Where(g.IsNaN(raw), 0.0, raw)),
        g.MatMul(g.Softmax(g.MatMul(flat[0], g.Transpose(flat[1], perm=[0, 2, 1]))), flat[2]),
    ]


@pytest.mark.parametrize("free", [False, True])
def test_attention_is_recognised(steps, free):
    g = Graph()
    found = steps(g.agrees(*written_out_attention(g, 5, 7, 4, free)))
    assert found["Attention"] == 4
    assert not found.keys() & {"MatMul", "Softmax", "Mul", "Div"}
    assert found["Transpose"] == 0


@pytest.mark.parametrize("sizes", [(1, 1, 1), (1, 70, 67), (3, 17, 8), (9, 130, 5), (70, 65, 33)])
def test_attention_at_any_size(sizes):
    g = Graph()
    g.agrees(*written_out_attention(g, *sizes, free=True))


@pytest.mark.parametrize("queries", [1, 3, 75])
def test_causal_grouped_capped_attention(queries):
    g = Graph(23)
    q, k, v = g.given([2, 4, queries, 9]), g.given([2, 2, queries, 9]), g.given([2, 2, queries, 20])
    past = g.given([2, 2, 60, 9]), g.given([2, 2, 60, 20])
    mask = g.given(random("bool", [queries, queries]) | np.eye(queries, dtype=bool))
    g.agrees(
        g.Attention(q, k, v, is_causal=1),
        g.Attention(q, k, v, "", *past, is_causal=1, results=3)[0],
        g.Attention(q, k, v, mask, scale=0.3),
        g.Attention(q, k, v, softcap=1.5),
    )


def test_a_dilated_convolution_is_restored(steps):
    m = Model()
    block = m.const(np.array([2, 3], "int32"))

    def margins(*pairs):
        return m.const(np.array(pairs, "int32"))

    x = m.input("float32", [2, 7, 8, 3])
    x = m.op("SPACE_TO_BATCH_ND", [x, block, margins([2, 3], [3, 4])], m.tensor("float32"))
    operands = [x, m.const(floats(4, 3, 3, 3)), m.const(floats(4))]
    x = m.op("CONV_2D", operands, m.tensor("float32"), padding="VALID", stride_h=1, stride_w=1)
    m.output(m.op("BATCH_TO_SPACE_ND", [x, block, margins([0, 1], [1, 1])], m.tensor("float32")))
    check(m)
    assert steps(m) == {"Conv": 1}
