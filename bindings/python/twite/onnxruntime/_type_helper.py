"""What packages take from onnxruntime.transformers.io_binding_helper in order to run a model."""

from typing import Any

from ._values import ELEMENTS, NUMBERS


class TypeHelper:
    """Converts a type's name, such as "tensor(float)"."""

    @staticmethod
    def ort_type_to_onnx_type(ort_type: str) -> int:
        number = NUMBERS.get(ort_type.removeprefix("tensor(").removesuffix(")"))
        if number is None:
            raise ValueError(f"{ort_type} is not the type of a tensor")
        return number

    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> Any:
        dtype = ELEMENTS[TypeHelper.ort_type_to_onnx_type(ort_type)][1]
        if dtype.kind == "V":
            raise ValueError(f"NumPy has no type for {ort_type}")
        return dtype.type

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        import torch

        name, dtype = ELEMENTS[TypeHelper.ort_type_to_onnx_type(ort_type)]
        return getattr(torch, name.replace("8e", "8_e") if dtype.kind == "V" else dtype.name)
