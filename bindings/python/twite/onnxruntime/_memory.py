"""Descriptions of memory. All of Twite's values are in the CPU's, and it has its own arenas."""

import enum
from dataclasses import dataclass

from .._errors import printable
from .._stand_in import add_absent
from ._errors import Fail
from ._providers import get_device


class OrtAllocatorType(enum.IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(enum.IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


@dataclass
class OrtMemoryInfo:
    name: str
    allocator_type: OrtAllocatorType
    device_id: int
    mem_type: OrtMemType


class OrtArenaCfg:
    """It has no effect."""

    def __init__(self, *settings: object) -> None: ...


def check_device(device_type: str) -> None:
    """A value that is meant for a GPU is kept on the CPU, and the delegate copies it."""
    kind = device_type.lower()
    if kind != "cpu" and (kind != "cuda" or get_device() != "GPU"):
        raise Fail(f'there is no device "{printable(device_type)}" to hold a value')


add_absent(OrtMemoryInfo, "create_v2 device_mem_type device_vendor_id")
