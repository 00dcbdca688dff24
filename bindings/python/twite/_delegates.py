"""Other devices than the CPU. docs/delegates.md lists the delegates and their options."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field

from . import _native
from ._errors import Error, decode


@dataclass(frozen=True)
class Delegate:
    """A plug-in, by its name or its path, and how to use it.

    cache: a folder in which to keep compiled programs.
    fallback: when the device is missing or fails, warn and use the CPU rather than raise.
    all_partitions: keep even those whose copies cost more than their work.
    """

    name: str
    options: Mapping[str, object] = field(default_factory=dict)
    _: KW_ONLY
    cache: str | os.PathLike[str] | None = None
    fallback: bool = False
    all_partitions: bool = False

    def _arguments(self) -> "_native.Delegation":
        options = tuple(os.fsencode(f"{key}={value}") for key, value in self.options.items())
        cache = None if self.cache is None else os.fsencode(os.path.abspath(self.cache))
        return os.fsencode(self.name), options, cache, self.fallback, self.all_partitions

    def _request(self) -> "_native.Delegation | None":
        """None if the plug-in cannot be loaded, and the CPU may stand in."""
        try:
            _native.find_delegate(self._arguments())
        except Error as error:
            if not self.fallback:
                raise
            warnings.warn(f"{error}; the CPU runs the model", RuntimeWarning, stacklevel=4)
            return None
        return self._arguments()


@dataclass(frozen=True)
class Device:
    """`kind` is gpu, npu, cpu or other."""

    name: str
    kind: str
    driver: str


@dataclass(frozen=True)
class Placement:
    """Where a node runs: in a delegate's partition, counted from 1, or in 0, the CPU, and why."""

    op: str
    name: str
    partition: int
    reason: str
    from_cache: bool


def as_delegate(given: object) -> Delegate:
    if isinstance(given, str | Delegate):
        return Delegate(given) if isinstance(given, str) else given
    raise TypeError(f"a delegate is a name or a twite.Delegate, not {type(given).__name__}")


def devices(delegate: str | Delegate) -> list[Device]:
    """Those that a delegate can use here."""
    found = _native.list_devices(as_delegate(delegate)._arguments())
    return [Device(*map(decode, device)) for device in found]
