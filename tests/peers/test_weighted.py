"""Convolutions and matrix products, over their options and every quantisation scheme."""

import numpy as np
import pytest
from harness import Model, check, expect, random, refused, run_litert, single

ACTIVATIONS = {
    "float32": ("float32", {}),
    "float16-weights": ("float32", {}),
    "int8-per-channel": ("int8", {"scale": 1 / 64, "zero": -5}),
    "int8-per-tensor": ("int8", {"scale": 1 / 64, "zero": 9}),
    "int8-int4-weights": ("int8", {"scale": 1 / 64, "zero": 2}),
    "uint8": ("uint8", {"scale": 1 / 64, "zero": 120}),
    "16x8": ("int16", {"scale": 2**-14}),
    "dynamic-per-channel": ("float32", {}),
    "dynamic-per-tensor": ("float32", {}),
    "dynamic-int4": ("float32", {}),
}


def schemes(*without):
    chosen = [name for name in ACTIVATIONS if not any(part in name for part in without)]
    return pytest.mark.parametrize("scheme", chosen)


class Net(Model):
    """A model in one quantisation scheme, whose sums fill their output's range."""

    def __init__(self, scheme, shape):
        super().__init__()
        self.scheme, (self.kind, self.quant) = scheme, ACTIVATIONS[scheme]
        self.x = self.input(self.kind, shape, **self.quant)

    def result(self, spread=1.37):
        return self.tensor(self.kind, **self.quant and self.quant | {"scale": self.step * spread})

    @property
    def step(self):
        return self.quant["scale"]

    def weights(self, shape, axis=0):
        """A filter whose output channels run along `axis`, and its bias."""
        channels = shape[axis]
        reach = 1 / np.sqrt(np.prod(shape) / channels)
        real_bias = self.const(random("float32", [channels]))
        if self.scheme == "float32":
            return self.const(random("float32", shape, -reach, reach)), real_bias
        if self.scheme == "float16-weights":
            narrow = self.const(random("float16", shape, -reach, reach))
            return self.op("DEQUANTIZE", [narrow], self.tensor("float32", shape)), real_bias
        kind, top = ("int4", 7) if "int4" in self.scheme else ("int8", 127)
        count = 1 if "per-tensor" in self.scheme or self.scheme == "uint8" else channels
        scales = random("float32", [count], 0.5, 1.5) * np.float32(reach / top)
        if self.scheme == "uint8":
            weights = self.const(random("uint8", shape), scale=scales, zero=131)
        else:
            weights = self.const(random(kind, shape, -top, top), kind, scale=scales, axis=axis)
        if not self.quant:
            return weights, real_bias
        bias = random("int64" if self.scheme == "16x8" else "int32", [channels], -300, 300)
        return weights, self.const(bias, scale=scales * np.float32(self.step))

    def conv(self, x, shape, op="CONV_2D", **options):
        weights = self.weights(shape, 3 if op == "DEPTHWISE_CONV_2D" else 0)
        return self.op(op, [x, *weights], self.result(), **window(**options))


def window(stride=(1, 1), dilation=None, activation="NONE", **options):
    options |= {"stride_h": stride[0], "stride_w": stride[1]}
    if dilation:
        options |= {"dilation_h_factor": dilation[0], "dilation_w_factor": dilation[1]}
    return options | {"fused_activation_function": activation}


WINDOWS = [
    ((1, 1), {}),
    ((3, 3), {"padding": "SAME", "activation": "RELU6"}),
    ((3, 3), {"padding": "SAME", "stride": (2, 2), "activation": "RELU"}),
    ((2, 5), {"padding": "VALID", "stride": (3, 1), "activation": "RELU_N1_TO_1"}),
    ((3, 2), {"padding": "SAME", "dilation": (2, 3)}),
    ((1, 1), {"padding": "VALID", "stride": (2, 3)}),
    ((11, 1), {"padding": "SAME"}),
]


@schemes("dynamic-int4", "dynamic-per-tensor")
@pytest.mark.parametrize(("channels", "groups", "outputs"), [(3, 1, 8), (17, 1, 21), (12, 3, 6)])
def test_convolution(scheme, channels, groups, outputs):
    m = Net(scheme, [2, 9, 10, channels])
    for size, options in WINDOWS:
        m.output(m.conv(m.x, [outputs, *size, channels // groups], **options))
    check(m)


@schemes("dynamic-int4", "dynamic-per-tensor")
@pytest.mark.parametrize(("channels", "multiplier"), [(19, 1), (1, 8), (5, 3)])
def test_depthwise(scheme, channels, multiplier):
    m = Net(scheme, [2, 9, 10, channels])
    for size, options in WINDOWS:
        shape = [1, *size, channels * multiplier]
        m.output(m.conv(m.x, shape, "DEPTHWISE_CONV_2D", depth_multiplier=multiplier, **options))
    check(m)


@schemes("dynamic", "int4")
def test_neighbours_that_may_be_fused(scheme):
    m = Net(scheme, [1, 8, 7, 6])
    padded = m.op("PAD", [m.x, [[0, 0], [0, 2], [1, 1], [0, 0]]])
    y = m.op("RELU", [m.conv(padded, [6, 3, 3, 6], padding="VALID")], m.result(0.8))
    z = m.op("ADD", [m.conv(y, [6, 1, 1, 6]), m.x], m.result(2), pot_scale_int16=False)
    shared = m.conv(z, [1, 3, 3, 6], "DEPTHWISE_CONV_2D", depth_multiplier=1)
    wider = m.op("PAD", [m.x, [[1, 0], [1, 1], [0, 0], [1, 1]]])
    m.output(z, shared, m.op("RELU6", [shared]), m.conv(wider, [4, 3, 3, 8], stride=(2, 2)))
    check(m)


@schemes("int8-int4")
@pytest.mark.parametrize(("shape", "keep"), [([1, 64], False), ([2, 7, 38], True)])
@pytest.mark.parametrize("asymmetric", [False, True])
def test_fully_connected(scheme, shape, keep, asymmetric):
    m = Net(scheme, shape)
    options = {"keep_num_dims": keep, "asymmetric_quantize_inputs": asymmetric}
    for outputs, has_bias, activation in [(19, True, "NONE"), (8, False, "RELU")]:
        weights, bias = m.weights([outputs, shape[-1]])
        inputs = [m.x, weights, bias if has_bias else None]
        options["fused_activation_function"] = activation
        m.output(m.op("FULLY_CONNECTED", inputs, m.result(), **options))
    check(m, steps=1)  # LiteRT rounds this operator once, in double; the next test is exact.


@schemes("float", "dynamic", "int4")
def test_fully_connected_is_exactly_a_convolution(scheme):
    m = Net(scheme, [300, 1, 1, 40])
    weights, bias = m.weights([33, 1, 1, 40])
    m.output(m.op("CONV_2D", [m.x, weights, bias], m.result(), **window()))
    inputs = m.default_inputs()
    (wanted,) = run_litert(m, inputs)
    m.raw.operators.clear()
    weights.raw.shape = [33, 40]
    m.op("FULLY_CONNECTED", [m.x, weights, bias], m.outputs[0])
    expect(m, inputs, [wanted.reshape(300, 33)])


@schemes("int4", "dynamic-per-tensor")
def test_transposed_convolution(scheme):
    m = Net(scheme, [2, 4, 5, 6])
    for size, output, options in [
        ((3, 3), (8, 10), {"stride": (2, 2), "activation": "RELU"}),
        ((4, 3), (7, 13), {"stride": (2, 3)}),
        ((2, 2), (8, 10), {"stride": (2, 2), "padding": "VALID"}),
        ((3, 1), (6, 9), {"stride": (1, 2), "padding": "VALID"}),
    ]:
        weights, bias = m.weights([7, *size, 6])
        inputs = [[2, *output, 7], weights, m.x, bias][: 3 if size == (2, 2) else 4]
        m.output(m.op("TRANSPOSE_CONV", inputs, m.result(), **window(**options)))
    check(m)


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize("dilation", [1, 2])
def test_three_dimensions_and_back(padding, dilation):
    m = Net("float32", [2, 5, 7, 6, 3])
    options = window((2, 1), (1, dilation), "RELU6", padding=padding, stride_d=2)
    weights = random("float32", [3, 2, 3, 3, 5], -0.3, 0.3)
    y = m.op("CONV_3D", [m.x, weights, random("float32", [5])], **options)
    back = [[2, 5, 7, 6, 3], weights, y, random("float32", [3])]
    check(m.output(y, m.op("CONV_3D_TRANSPOSE", back, "float32", **options)))


@pytest.mark.parametrize("scheme", ["float32", "int8-per-tensor", "16x8", "dynamic-per-tensor"])
@pytest.mark.parametrize("adj_x", [False, True])
@pytest.mark.parametrize("adj_y", [False, True])
def test_batch_matmul(scheme, adj_x, adj_y):
    m = Net(scheme, [2, 1, *([12, 5] if adj_x else [5, 12])])
    kind, quant = ("int8", {"scale": 0.01}) if "dynamic" in scheme else (m.kind, m.quant)
    for batch, make in [([], m.const), ([3], m.feed), ([2, 3], m.const)]:
        y = make(random(kind, [*batch, *([9, 12] if adj_y else [12, 9])]), **quant)
        m.output(m.op("BATCH_MATMUL", [m.x, y], m.result(5), adj_x=adj_x, adj_y=adj_y))
    check(m)


def test_weights_that_arrive_at_run_time():
    x, weights, bias = (random("float32", s) for s in ([1, 5, 5, 4], [9, 3, 3, 4], [9]))
    check(single("CONV_2D", [x, weights, bias], **window()))
    check(single("FULLY_CONNECTED", [x, weights.reshape(81, 4)]))


@schemes("dynamic", "int4")
def test_resized_input(scheme):
    m = Net(scheme, [1, 4, 4, 5])
    m.output(m.conv(m.x, [6, 3, 3, 5], stride=(2, 2)))
    check(m, [random(m.kind, [3, 11, 6, 5])])
    expect(m, [random(m.kind, [0, 4, 4, 5])], [np.zeros([0, 2, 2, 6], m.kind)])
    refused(m, [random(m.kind, [1, 4, 4, 7])], "CONV_2D")


@pytest.mark.parametrize(
    ("op", "shapes", "options"),
    [
        ("CONV_2D", [[1, 4, 4, 3], [2, 3, 3, 3], [5]], window()),
        ("CONV_2D", [[1, 4, 4, 3], [2, 3, 3, 3], [2]], window((0, 1))),
        ("CONV_2D", [[1, 4, 4, 3], [2, 3, 3], [2]], window()),
        ("DEPTHWISE_CONV_2D", [[1, 4, 4, 3], [1, 3, 3, 4], [4]], window()),
        ("FULLY_CONNECTED", [[2, 5], [3, 4]], {}),
        ("BATCH_MATMUL", [[2, 3, 4], [2, 5, 3]], {}),
        ("BATCH_MATMUL", [[2, 3, 4], [3, 4, 3]], {}),
    ],
)
def test_shapes_that_do_not_fit(op, shapes, options):
    refused(single(op, [random("float32", shape) for shape in shapes], **options), None, op)
