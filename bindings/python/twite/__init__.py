"""Twite runs .tflite, .onnx, .circle and .ms models, and nnpackages.

    model = twite.load("model.onnx")
    scores = model(picture)

twite.litert and twite.onnxruntime stand in for those runtimes' modules. twite.dask and
`python -m twite.batch` run a data set on a cluster. twite.generate runs language models, and
twite.train fine-tunes.
"""

from . import _native, train
from ._delegates import Delegate, Device, Placement, devices
from ._errors import Error, InvalidError, UnsupportedError
from ._metadata import Metadata
from ._model import Model, load
from ._picture import Picture
from ._tensors import Quantization, TensorInfo

__version__ = _native.version
__all__ = [
    "Delegate",
    "Device",
    "Error",
    "InvalidError",
    "Metadata",
    "Model",
    "Picture",
    "Placement",
    "Quantization",
    "TensorInfo",
    "UnsupportedError",
    "devices",
    "load",
    "train",
]
