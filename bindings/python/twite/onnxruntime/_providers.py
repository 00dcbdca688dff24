"""Execution providers, which Twite's delegates stand for."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from .._delegates import Delegate, devices
from .._errors import Error, printable
from ._errors import Fail

CPU = "CPUExecutionProvider"
# For each provider, the delegate that reaches the same device, and its options by ONNX Runtime's
# names for them.
PROVIDERS = {
    "TensorrtExecutionProvider": ("tensorrt", {"device_id": "device"}),
    "CUDAExecutionProvider": ("cuda", {"device_id": "device"}),
    "OpenVINOExecutionProvider": (
        "openvino",
        {"device_type": "device", "precision": "precision", "num_of_threads": "threads"},
    ),
}
CACHE_KEYS = "cache_dir", "trt_engine_cache_path"
# How the options begin that tune ONNX Runtime's own memory, streams and kernels.
TUNING = "arena_", "cudnn_", "do_copy_in_default_stream", "gpu_mem_limit", "tunable_op_"
Provider = str | tuple[str, Mapping[str, Any]] | Delegate


def ignore(what: object, depth: int = 3) -> None:
    warnings.warn(f"Twite ignores {printable(what)}", stacklevel=depth)


def _has_device(delegate: str) -> bool:
    try:
        return bool(devices(delegate))
    except Error:
        return False


def get_all_providers() -> list[str]:
    """Those that Twite has a delegate for, and the CPU's."""
    return [*PROVIDERS, CPU]


def get_available_providers() -> list[str]:
    """Those whose delegate finds a device here, and the CPU's."""
    return [*(name for name, (delegate, _) in PROVIDERS.items() if _has_device(delegate)), CPU]


def get_device() -> str:
    """Gives "GPU" if CUDA has a device here, and otherwise "CPU"."""
    return "GPU" if _has_device("cuda") else "CPU"


def delegate_for(provider: str | Delegate, options: Mapping[str, Any]) -> Delegate:
    if isinstance(provider, Delegate):
        return provider
    if provider not in PROVIDERS:
        raise Fail(f"Twite has no delegate for {printable(provider)}")
    name, keys = PROVIDERS[provider]
    for key in options.keys() - keys.keys() - set(CACHE_KEYS):
        if not key.startswith(TUNING):
            ignore(f"the option {key} of {provider}", 5)
    chosen = {keys[key]: value for key, value in options.items() if key in keys}
    if "precision" in chosen:
        chosen["precision"] = str(chosen["precision"]).replace("FP", "f").replace("ACCURACY", "f32")
    return Delegate(name, chosen, cache=next(filter(None, map(options.get, CACHE_KEYS)), None))


def listed(
    providers: Sequence[Provider] | None, options: Sequence[Mapping[str, Any]] | None
) -> list[tuple[str | Delegate, Mapping[str, Any]]]:
    if isinstance(providers, str):
        raise ValueError("'providers' should be a sequence of names, not a name")
    providers = providers or []
    if options and len(options) != len(providers):
        raise ValueError("'providers' and 'provider_options' should be the same length")
    return [
        item if isinstance(item, tuple) else (item, options[i] if options else {})
        for i, item in enumerate(providers)
    ]
