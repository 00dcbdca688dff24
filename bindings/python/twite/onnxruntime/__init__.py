"""Stands in for ONNX Runtime's module.

    import twite.onnxruntime as ort

For packages that import onnxruntime themselves, call install() first.
"""

import importlib
import sys
from typing import Any

from .._onnx import ModelMetadata, NodeArg
from .._stand_in import StandIn, absent
from ._binding import IOBinding
from ._errors import Fail, InvalidArgument, InvalidProtobuf, NoSuchFile
from ._memory import OrtAllocatorType, OrtArenaCfg, OrtMemoryInfo, OrtMemType
from ._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from ._providers import get_all_providers, get_available_providers, get_device
from ._session import InferenceSession
from ._settings import (
    VERSION,
    get_build_info,
    get_version_string,
    has_collective_ops,
    no_effect,
    print_debug_info,
    set_seed,
)
from ._values import OrtValue

__version__ = version = VERSION
package_name, cuda_version = "onnxruntime", ""
SessionIOBinding = IOBinding
create_and_register_allocator = create_and_register_allocator_v2 = no_effect
disable_telemetry_events = enable_telemetry_events = preload_dlls = no_effect
set_default_logger_callback = set_default_logger_severity = no_effect
set_default_logger_verbosity = set_global_thread_pool_sizes = no_effect

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "Fail",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InvalidArgument",
    "InvalidProtobuf",
    "ModelMetadata",
    "NoSuchFile",
    "NodeArg",
    "OrtAllocatorType",
    "OrtArenaCfg",
    "OrtMemType",
    "OrtMemoryInfo",
    "OrtValue",
    "RunOptions",
    "SessionIOBinding",
    "SessionOptions",
    "create_and_register_allocator",
    "create_and_register_allocator_v2",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "has_collective_ops",
    "install",
    "preload_dlls",
    "print_debug_info",
    "set_default_logger_callback",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_seed",
]

_ABSENT = absent(
    "onnxruntime",
    """AdapterFormat LoraAdapter ModelCompiler ModelPackage ModelPackageComponentContext
    ModelPackageContext ModelPackageOptions ModelPackageWriteMode OrtCompileApiFlags OrtDevice
    OrtDeviceMemoryType OrtDeviceVendorId OrtEpAssignedNode OrtEpAssignedSubgraph OrtEpContextData
    OrtEpContextDataBuffer OrtEpDevice OrtExecutionProviderDevicePolicy OrtExternalInitializerInfo
    OrtHardwareDevice OrtHardwareDeviceType OrtMemoryInfoDeviceType OrtSparseFormat OrtSyncStream
    SparseTensor copy_tensors get_ep_devices register_execution_provider_library
    unregister_execution_provider_library""",
)
globals().update(_ABSENT)

_CAPI = "onnxruntime_pybind11_state", "_pybind_state", "onnxruntime_inference_collection"
_STAND_IN = StandIn(
    "onnxruntime",
    VERSION,
    aliases={"": __name__, "capi": f"{__name__}.capi"}
    | {f"capi.{name}": f"{__name__}.capi.{name}" for name in _CAPI},
    tools=("backend", "datasets", "quantization", "tools", "transformers"),
    spares={"transformers": "", "transformers.io_binding_helper": f"{__name__}._type_helper"},
)


def install() -> None:
    """Makes `import onnxruntime` give this module, in this process from now on."""
    _STAND_IN.install()


def __getattr__(name: str) -> Any:
    if name in _STAND_IN.tools and _STAND_IN in sys.meta_path:
        try:
            return importlib.import_module(f"onnxruntime.{name}")
        except ModuleNotFoundError as error:
            raise AttributeError(*error.args) from error
    raise AttributeError(f"Twite does not provide onnxruntime.{name}")


from . import capi as capi  # noqa: E402, as it takes the names above.
