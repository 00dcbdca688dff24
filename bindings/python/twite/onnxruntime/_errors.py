"""ONNX Runtime's exceptions. Each is also one of Twite's."""

from .._errors import Error, InvalidError, UnsupportedError


class Fail(Error):
    """The model could not be opened or run."""


class InvalidArgument(InvalidError):
    """An input or an output's name does not fit the model."""


class InvalidProtobuf(InvalidError):
    """The file is not a sound ONNX model."""


class NoSuchFile(Error, FileNotFoundError):
    """There is no model at the path."""


class NotImplemented(UnsupportedError):
    """A sound model that needs something Twite lacks."""


# Programs name these in `except`. Twite raises those above in their place.
class DeviceReset(Error): ...


class EngineError(Error): ...


class EPFail(Error): ...


class InvalidGraph(Error): ...


class ModelLoadCanceled(Error): ...


class ModelLoaded(Error): ...


class ModelRequiresCompilation(Error): ...


class NoModel(Error): ...


class NotFound(Error): ...


class RuntimeException(Error): ...
