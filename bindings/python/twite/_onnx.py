"""What an ONNX file records of itself and of its inputs and outputs."""

from dataclasses import dataclass

from ._tensors import TensorInfo
from ._wire import Message

PRODUCER, DOMAIN, VERSION, DESCRIPTION, GRAPH, METADATA = 2, 4, 5, 6, 7, 14
GRAPH_NAME, GRAPH_DESCRIPTION, GRAPH_INPUTS, GRAPH_OUTPUTS = 2, 10, 11, 12
NAME, TYPE, OF_TENSOR, SHAPE, DIMS, DIM_VALUE, DIM_NAME = 1, 2, 1, 2, 1, 1, 2
KEY, VALUE = 1, 2
TYPE_NAMES = {"float32": "float", "float64": "double"}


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


def extent_of(dim: Message, known: int | None) -> int | str | None:
    declared = dim.numbers.get(DIM_VALUE, -1)
    return declared if declared >= 0 else dim.text(DIM_NAME) or known


def node_arg(info: TensorInfo, declaration: Message) -> NodeArg:
    tensor = declaration.child(TYPE).child(OF_TENSOR)
    dims = list(tensor.child(SHAPE).children(DIMS))
    # What Twite has worked out fills the gaps in what the file declares.
    known = info.shape if len(info.shape) == len(dims) else [None] * len(dims)
    shape = list(map(extent_of, dims, known)) or list(info.shape)
    return NodeArg(declaration.text(NAME), f"tensor({TYPE_NAMES.get(info.type, info.type)})", shape)


class File:
    def __init__(self, content: memoryview) -> None:
        self._model = Message(content)
        self._graph = self._model.child(GRAPH)

    def inputs(self, infos: tuple[TensorInfo, ...]) -> list[NodeArg]:
        declared = {value.text(NAME): value for value in self._graph.children(GRAPH_INPUTS)}
        return [node_arg(info, declared[info.name]) for info in infos]

    def outputs(self, infos: tuple[TensorInfo, ...]) -> list[NodeArg]:
        return list(map(node_arg, infos, self._graph.children(GRAPH_OUTPUTS)))

    def metadata(self) -> ModelMetadata:
        model, graph = self._model, self._graph
        return ModelMetadata(
            model.text(PRODUCER),
            graph.text(GRAPH_NAME),
            model.text(DOMAIN),
            model.text(DESCRIPTION),
            graph.text(GRAPH_DESCRIPTION),
            model.numbers.get(VERSION, 2**63 - 1),  # ONNX Runtime's mark for none.
            {pair.text(KEY): pair.text(VALUE) for pair in model.children(METADATA)},
        )
