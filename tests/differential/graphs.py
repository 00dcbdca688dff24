"""A graph that is being drawn at random, and how each format writes it and runs it."""

from dataclasses import dataclass

import numpy as np
import onnx
from harness import Model, run_litert
from onnx import helper, numpy_helper

from tests.onnx.texts import peer_outputs

from .bounded import Bounded, exact, finite

# The kinds of data. Each row of a "level" input is one value; a "whole" graph has whole numbers.
CLIMATES = [*["plain"] * 3, "extreme", "empty", "special", "large", "level", "whole", "subnormal"]


@dataclass(eq=False)
class Value:
    real: Bounded
    handle: object  # The format's own.
    uses: int = 0
    scale: float = 0  # If it comes from DequantizeLinear.
    is_input: bool = False

    @property
    def shape(self):
        return self.real.shape

    @property
    def rank(self):
        return len(self.shape)


class Graph:
    """Each step gives a node in both formats' words, and its result in NumPy."""

    is_onnx = is_quantised = False
    kind = "float32"

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.values, self.inputs, self.outputs, self.story = [], [], [], []
        self.climate = self.pick(*CLIMATES)
        self.bytes = self.pick(np.int8, np.uint8)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def chance(self, share):
        return self.rng.random() < share

    def extent(self):
        if self.climate == "empty" and self.chance(0.25):
            return 0
        return self.pick(1, 1, 2, 3, 3, 4, 5, 7, 8, 9, 13, 16, 17, 33)

    def magnitude(self):
        if self.climate == "subnormal" and not self.is_quantised and self.chance(0.5):
            return 10 ** self.rng.uniform(-43, -37)
        return (
            10 ** self.rng.uniform(-18, 18) if self.climate == "extreme" and self.chance(0.5) else 1
        )

    def normal(self, shape, scale=1):
        if self.climate == "whole" and not self.is_quantised:
            return np.asarray(self.rng.choice([-1, 1, 1, 2], shape), np.float32)
        return np.asarray(self.rng.normal(size=shape) * scale, np.float32)

    def input(self, shape):
        values = self.normal(shape, self.magnitude())
        if self.climate == "level" and values.ndim and not self.is_quantised:
            values[...] = values[..., :1] * 1000
        if self.climate == "special" and values.size and not self.is_quantised:
            for _ in range(self.between(1, 3)):
                values.flat[self.rng.integers(values.size)] = self.pick(np.nan, np.inf, -np.inf, 0)
        return Value(exact(values), self.add_input(values), is_input=True)

    def const(self, values):
        values = np.asarray(values, np.float32)
        return Value(exact(values), self.add_const(values))

    def node(self, real, op, *inputs, kind="float32", like=None, **options):
        """`op` is ONNX's name and TFLite's. An input may be a list of integers. `like` is a value
        whose scale a quantised result must share, or a scale and an int8 zero point."""
        shown = [f"{x.shape}" if isinstance(x, Value) else x for x in inputs]
        self.story.append(f"{op[not self.is_onnx]}{shown} {options}")
        for x in inputs:
            if isinstance(x, Value):
                x.uses += 1
        handles = [x.handle if isinstance(x, Value) else x for x in inputs]
        several = isinstance(real, list)
        reals = real if several else [real]
        made = self.add_node(op[not self.is_onnx], handles, reals, kind, like, options)
        results = list(map(Value, reals, made))
        return results if several else results[0]


class Onnx(Graph):
    is_onnx = True

    def __init__(self, seed):
        super().__init__(seed)
        self.graph, self.is_symbolic, self.names = onnx.GraphProto(name="g"), self.chance(0.4), 0

    def name(self):
        self.names += 1
        return f"t{self.names}"

    def add_input(self, values):
        name = self.name()
        shape = [
            f"{name}_{axis}" if self.is_symbolic and self.chance(0.5) else n
            for axis, n in enumerate(values.shape)
        ]
        self.graph.input.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
        self.inputs.append(values)
        return name

    def add_const(self, values):
        self.graph.initializer.append(numpy_helper.from_array(values, self.name()))
        return self.graph.initializer[-1].name

    def add_node(self, op, inputs, reals, kind, like, options):
        arrays = [np.array(x, np.int64) if isinstance(x, list | int) else x for x in inputs]
        names = [self.add_const(x) if isinstance(x, np.ndarray) else x or "" for x in arrays]
        made = [self.name() for _ in reals]
        self.graph.node.append(helper.make_node(op, names, made, **options))
        return made

    def finish(self):
        self.graph.output.extend(onnx.ValueInfoProto(name=x.handle) for x in self.outputs)
        self.model = helper.make_model(
            self.graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)]
        )
        return self.model.SerializeToString()

    def run_peer(self):
        return peer_outputs(self.model, self.inputs)


class Tflite(Graph):
    def __init__(self, seed):
        super().__init__(seed)
        self.model = Model()

    def add_input(self, values):
        self.inputs.append(values)
        return self.model.input("float32", values.shape)

    def add_const(self, values):
        # A buffer of no bytes would make it a computed tensor.
        return self.model.const(values) if values.size else self.add_input(values)

    def result(self, real, kind, like):
        return self.model.tensor(kind, real.shape)

    def add_node(self, op, inputs, reals, kind, like, options):
        return self.model.op(
            op, inputs, [self.result(real, kind, like) for real in reals], **options
        )

    def finish(self):
        return bytes(self.model.output([x.handle for x in self.outputs]))

    def run_peer(self):
        return run_litert(self.model, self.inputs)


def scale_of(tensor):
    return tensor.raw.quantization.scale[0]


def is_beyond_litert(op, inputs, out):
    """Whether its integer kernel would refuse these scales, abort, or shift too far."""
    if op in ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED"):
        step = inputs[-1].raw.quantization.scale.max()  # The bias's.
        return out.kind == "int16" and step / scale_of(out) >= 2**14
    if op == "MUL":
        return scale_of(inputs[0]) * scale_of(inputs[1]) / scale_of(out) >= 2**14
    if op not in ("HARD_SWISH", "ADD", "SUB"):
        return False
    ratio = max(map(scale_of, inputs)) / scale_of(out)
    if op == "HARD_SWISH":
        return not 2**-16 <= ratio / 128 < 1
    return 2 * ratio >= 2 ** (15 if out.kind == "int16" else 20)


class QuantisedTflite(Tflite):
    """NumPy's floats only calibrate the scales. The results must be LiteRT's, bit for bit."""

    is_quantised = True

    def __init__(self, seed, for_peer=False):
        super().__init__(seed)
        self.kind, self.for_peer = self.pick("int8", "int8", "int8", "uint8", "int16"), for_peer

    def calibrate(self, values):
        limits = np.iinfo(self.kind)
        reach = np.clip(np.abs(finite(values)).max(initial=0) or 1, 1e-12, 1e12)
        reach *= 2 ** self.rng.uniform(*((-7, 7) if self.climate == "extreme" else (-1, 0.5)))
        middle = (limits.min + limits.max + 1) // 2
        zero = self.pick(
            middle,
            middle + self.between(-40, 40),
            middle + self.between(-40, 40),
            limits.min,
            limits.max,
        )
        return {
            "scale": 2 * reach / (limits.max - limits.min),
            "zero": 0 if self.kind == "int16" else zero,
        }

    def magnitude(self):
        return super().magnitude() ** 0.25

    def quantised(self, values, kind, scale, zero=0):
        limits = np.iinfo(kind)
        return np.asarray(
            np.clip(
                np.round(values / scale) + zero, max(limits.min, -(2**30)), min(limits.max, 2**30)
            ),
            kind,
        )

    def add_input(self, values):
        form = self.calibrate(values)
        self.inputs.append(self.quantised(values, self.kind, **form))
        return self.model.input(self.kind, values.shape, **form)

    def add_const(self, values):
        if not values.size:
            return self.add_input(values)
        form = self.calibrate(values)
        return self.model.const(self.quantised(values, self.kind, **form), **form)

    def weights(self, x, values, bias, axis):
        """A product's filter and bias, with a scale for each channel or one for all."""
        others = tuple(a for a in range(values.ndim) if a != axis)
        is_split = self.kind != "uint8" and self.chance(0.7)
        scale = np.float32(np.abs(values).max(others if is_split else None, keepdims=True) / 127)
        kind, zero = ("uint8", 128 + self.between(-9, 9)) if self.kind == "uint8" else ("int8", 0)
        held = self.model.const(
            self.quantised(values, kind, scale, zero), scale=scale.ravel(), zero=zero, axis=axis
        )
        step = scale.ravel() * scale_of(x.handle)
        whole = self.quantised(
            np.clip(bias, -step * 1e6, step * 1e6),
            "int64" if self.kind == "int16" else "int32",
            step,
        )
        return Value(exact(values), held), Value(exact(bias), self.model.const(whole, scale=step))

    def result(self, real, kind, like):
        if kind != "float32":
            return self.model.tensor(kind, real.shape)
        if isinstance(like, Value):
            return self.model.like(like.handle, real.shape)
        if not like:
            return self.model.tensor(self.kind, real.shape, **self.calibrate(real.value))
        scale, zero = (
            (2**-15, 0)
            if self.kind == "int16"
            else (like[0], like[1] + 128 * (self.kind == "uint8"))
        )
        return self.model.tensor(self.kind, real.shape, scale=scale, zero=zero)

    def add_node(self, op, inputs, reals, kind, like, options):
        made = [self.result(real, kind, like) for real in reals]
        stand_in = self.for_peer and self.stand_in(op, inputs, made, options)
        return stand_in or self.model.op(op, inputs, made, **options)

    def dequantised(self, tensor):
        if not tensor.raw.buffer:
            return self.model.op("DEQUANTIZE", [tensor], "float32")
        form, stored = tensor.raw.quantization, self.model.file.buffers[tensor.raw.buffer].data
        along = [-1] + [1] * (len(tensor.shape) - 1 - form.quantizedDimension)
        steps = stored.view(tensor.kind).reshape(tensor.shape) - form.zeroPoint[0]
        return self.model.const(np.float32(steps * form.scale.reshape(along)).reshape(tensor.shape))

    def stand_in(self, op, inputs, made, options):
        """Writes in other words a node that LiteRT cannot be asked, or else gives None."""
        m, x, out = self.model, inputs[0], made[0]
        if 0 in out.shape or (op in ("SUM", "MEAN") and 0 in x.shape):
            # It crashes on some empty results, and leaves the sum of nothing unwritten.
            for tensor in made:
                m.inputs.append(tensor)
                m.raw.inputs.append(tensor.index)
                self.inputs.append(
                    np.full(tensor.shape, tensor.raw.quantization.zeroPoint[0], self.kind)
                )
            return made
        if is_beyond_litert(op, inputs, out):
            reals = [
                tensor if isinstance(tensor, list) else self.dequantised(tensor)
                for tensor in inputs
            ]
            return m.op("QUANTIZE", [m.op(op, reals, "float32", **options)], made)
        if "fused_activation_function" in options and 6 / scale_of(out) >= 2**31:
            # It refuses a limit that no int32 reaches, and which therefore does nothing.
            fused = options["fused_activation_function"]
            options["fused_activation_function"] = {"RELU6": "RELU", "RELU_N1_TO_1": "NONE"}.get(
                fused, fused
            )
        if op != "FULLY_CONNECTED":
            return None
        # Its rounding has changed, and Twite keeps the convolution's (docs/formats.md).
        _, weights, bias = inputs
        (columns, depth), rows = weights.shape, int(np.prod(x.shape[:-1]))
        weights.raw.shape = [columns, 1, 1, depth]
        image = m.op("RESHAPE", [x, [1, 1, rows, depth]], m.like(x, [1, 1, rows, depth]))
        window = {
            "stride_h": 1,
            "stride_w": 1,
            "fused_activation_function": options["fused_activation_function"],
        }
        y = m.op("CONV_2D", [image, weights, bias], m.like(out, [1, 1, rows, columns]), **window)
        return m.op("RESHAPE", [y, list(out.shape)], made)
