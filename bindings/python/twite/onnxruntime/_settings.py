"""The module's own functions. Twite has no log or telemetry, and no libraries to load early."""

import operator

from .. import _native

# The release whose interface this follows, so that programs' checks of it pass.
VERSION = "1.32.0"
seed: int | None = None


def set_seed(value: int, /) -> None:
    """Fixes the seed of later sessions' random operators that have none in the file."""
    global seed
    seed = operator.index(value) % 2**64


def get_version_string() -> str:
    return VERSION


def get_build_info() -> str:
    return f"Twite {_native.version}, standing in for ONNX Runtime {VERSION}"


def print_debug_info() -> None:
    print(get_build_info())


def has_collective_ops() -> bool:
    return False


def no_effect(*arguments: object, **named: object) -> None:
    """It only tunes ONNX Runtime itself."""
