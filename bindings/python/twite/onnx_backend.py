"""Twite as an ONNX backend. It needs the onnx package: pip install twite[onnx].

globals().update(onnx.backend.test.BackendTest(twite.onnx_backend).test_cases)
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from . import _native, _onnx
from ._errors import Error, UnsupportedError
from ._model import Model, load
from ._tensors import TensorInfo

__all__ = ["Backend", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]


def _typed(result: Any, info: TensorInfo) -> Any:
    if not isinstance(result, np.ndarray):
        return result and [_typed(item, info) for item in result]
    if info.dtype.kind == "V":
        return result.view(info.type)
    return result.astype(object if info.type == "string" else info.type, copy=False)


def _as_array(value: Any) -> Any:
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


class Prepared(base.BackendRep):
    """A model that is ready to run."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def run(self, inputs: Any, **_: Any) -> tuple[Any, ...]:
        """Takes a list or a dict of arrays, or one array. The outputs answer to their names too,
        and have ONNX's own dtypes for the types that NumPy lacks."""
        if isinstance(inputs, Mapping):
            results = self._model._run(**{name: _as_array(x) for name, x in inputs.items()})
        else:
            listed = inputs if isinstance(inputs, list | tuple) else [inputs]
            results = self._model._run(*map(_as_array, listed))
        typed = list(map(_typed, results, self._model.outputs))
        for i, keys, empty in _onnx.map_outputs(self._model.outputs):
            typed[i] = _native.rows_as_maps(typed[i], keys, empty)
        names = [info.name for info in self._model.outputs]
        return base.namedtupledict("Outputs", names)(*typed)


class Backend(base.Backend):
    """Its methods are also this module's functions. Keywords go to twite.load."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """Only the CPU; pass `delegate` for another."""
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **options: Any) -> bool:
        """Whether Twite has all that the model needs."""
        try:
            cls.prepare(model, device, **options)
        except UnsupportedError:
            return False
        except Error:
            pass  # A fault, which must not pass for a test that was skipped.
        return True

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **options: Any) -> Prepared:
        """Opens the model."""
        if not cls.supports_device(device):
            raise UnsupportedError(f"there is no device {device!r}: use CPU, with a delegate")
        # The suite passes each test's tolerances along.
        options = {key: value for key, value in options.items() if key not in ("rtol", "atol")}
        return Prepared(load(model.SerializeToString(), **options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **options: Any,
    ) -> tuple[Any, ...]:
        """Runs one node, at `opset_version` or else at the onnx package's newest."""
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(filter(None, node.input), inputs, strict=True))
        arrays = {name: np.asarray(_as_array(value)) for name, value in inputs.items()}
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in arrays.items()
        ]
        results = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        version = options.pop("opset_version", 1 if node.domain else onnx.defs.onnx_opset_version())
        model = helper.make_model(
            helper.make_graph([node], "node", declared, results),
            opset_imports=[helper.make_opsetid(node.domain, version)],
        )
        return cls.prepare(model, device, **options).run(arrays)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
