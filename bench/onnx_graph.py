"""Builds ONNX models from expressions, for the benchmark and the tests."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, ValueInfoProto, helper, numpy_helper


class OnnxGraph:
    """An operator is a method, which gives its result's name: g.Mul(g.Relu(x), 0.5).

    An operand that is not a name becomes a constant, of float32 unless it is whole or boolean.
    """

    def __init__(self, opset: int = 18) -> None:
        self.model = helper.make_model(
            helper.make_graph([], "graph", [], []),
            opset_imports=[helper.make_opsetid("", opset)],
            ir_version=10,
        )
        self.graph = self.model.graph

    def input(self, shape: Sequence[int | str], dtype: str = "float32") -> str:
        name, kind = f"in{len(self.graph.input)}", helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.graph.input.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def named(self, operand: object) -> str:
        if isinstance(operand, str):
            return operand
        name, array = f"constant{len(self.graph.initializer)}", np.asarray(operand)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def __getattr__(self, kind: str) -> Callable[..., Any]:
        def add(*operands: object, results: int = 1, **attributes: Any) -> Any:
            names = [f"{kind}{len(self.graph.node)}.{i}" for i in range(results)]
            inputs = [self.named(operand) for operand in operands]
            self.graph.node.append(helper.make_node(kind, inputs, names, **attributes))
            return names if results > 1 else names[0]

        return add

    def finish(self, *outputs: str) -> ModelProto:
        self.graph.output.extend(ValueInfoProto(name=name) for name in outputs)
        return self.model
