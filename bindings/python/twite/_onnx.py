"""A model's metadata, inputs and outputs, in the forms that ONNX Runtime gives them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from . import _native
from ._errors import decode
from ._metadata import Metadata
from ._tensors import TensorInfo

TYPE_NAMES = {"float32": "float", "float64": "double"}
NO_VERSION = 2**63 - 1
# An output's position, and the further arguments of _native.rows_as_maps.
MapOutput: TypeAlias = tuple[int, tuple[Any, ...], dict[Any, None]]


@dataclass
class NodeArg:
    """An input or output. A free dimension is its name, or None if it has none."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass
class ModelMetadata:
    """What the file says of itself."""

    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def node_arg(info: TensorInfo, port: "_native.Port", is_output: bool = False) -> NodeArg:
    """With the name and the shape that the file declares, which `info` may have amended."""
    name, declared = port[0], port[-1][0]
    if info.keys is not None:
        key = "string" if info.keys and isinstance(info.keys[0], str) else "int64"
        kind = f"map({key},tensor({TYPE_NAMES.get(info.type, info.type)}))"
        return NodeArg(decode(name), f"seq({kind})" if is_output else kind, [])
    # What Twite has worked out fills the gaps in what the file declares.
    known = info.shape if len(info.shape) == len(declared) else [None] * len(declared)
    shape = [
        extent if extent >= 0 else decode(dim_name) or worked_out
        for (extent, dim_name, _), worked_out in zip(declared, known, strict=True)
    ]
    kind = f"tensor({TYPE_NAMES.get(info.type, info.type)})"
    kind = f"seq({kind})" if info.is_sequence else kind
    kind = f"optional({kind})" if info.is_optional else kind
    return NodeArg(decode(name), kind, shape or list(info.shape))


def denotations(port: "_native.Port") -> list[str]:
    """What each declared axis means, such as "DATA_BATCH", or ""."""
    return [decode(denotation) for _, _, denotation in port[-1][0]]


def map_outputs(outputs: Sequence[TensorInfo]) -> list[MapOutput]:
    """Those that ONNX Runtime gives as lists of dicts, which have their keys in order."""
    return [
        (i, info.keys, dict.fromkeys(sorted(info.keys)))
        for i, info in enumerate(outputs)
        if info.keys is not None
    ]


def model_metadata(metadata: Metadata) -> ModelMetadata:
    def text(key: str) -> str:
        return metadata.fields.get(key) or ""

    return ModelMetadata(
        producer_name=text("producer"),
        graph_name=text("graph_name"),
        domain=text("domain"),
        description=text("description"),
        graph_description=text("graph_description"),
        version=int(text("version") or NO_VERSION),
        custom_metadata_map={key: decode(value or b"") for key, value in metadata.custom.items()},
    )
