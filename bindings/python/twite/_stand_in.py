"""Makes another runtime's modules and version resolve to Twite's."""

import importlib
import importlib.metadata
import os
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from ._errors import UnsupportedError


class Absent(type):
    """A name that can be imported and used in annotations, but raises if it is put to work."""

    def __call__(cls, *arguments: object, **named: object) -> NoReturn:
        raise UnsupportedError(f"Twite does not provide {cls.__name__}")

    def __getattr__(cls, name: str) -> NoReturn:
        raise AttributeError(f"Twite does not provide {cls.__name__}, and so not its {name}")


def absent(owner: str, names: str) -> dict[str, Any]:
    """Placeholders, for names that are separated by white space."""
    return {name: Absent(f"{owner}.{name}", (), {}) for name in names.split()}


def add_absent(owner: type, names: str) -> None:
    for name, placeholder in absent(owner.__name__, names).items():
        setattr(owner, name, placeholder)


@dataclass
class Alias(Loader):
    """Gives one of Twite's modules, or without a target a package that has only a version."""

    target: str
    version: str

    def exec_module(self, module: ModuleType) -> None:
        if self.target:
            sys.modules[module.__name__] = importlib.import_module(self.target)
        else:
            vars(module)["__version__"] = self.version


@dataclass
class Refusal(Loader):
    advice: str

    def exec_module(self, module: ModuleType) -> NoReturn:
        name = module.__name__
        raise ModuleNotFoundError(f"Twite does not provide {name}{self.advice}", name=name)


class Distribution(importlib.metadata.Distribution):
    def __init__(self, package: str, version: str) -> None:
        name = package.replace("_", "-")
        self._texts = {
            "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
            "top_level.txt": package + "\n",
        }

    def read_text(self, filename: str) -> str | None:
        return self._texts.get(filename)

    def locate_file(self, path: str | os.PathLike[str]) -> Path:
        return Path(__file__).parents[1] / path


@dataclass
class StandIn:
    """A finder for one package. Its modules are named here without the package's own name.

    aliases: Twite's module for each, as Alias takes it.
    tools: those that run no model themselves, which come from the real package if that is there.
    spares: aliases for when it is not.
    """

    package: str
    version: str
    aliases: Mapping[str, str]
    tools: Sequence[str] = ()
    spares: Mapping[str, str] = field(default_factory=dict)

    def install(self) -> None:
        if self in sys.meta_path:
            return
        imported = [name for name in sys.modules if name.partition(".")[0] == self.package]
        if imported:
            message = f"{self.package} was imported before install(): what has imported it keeps it"
            warnings.warn(message, stacklevel=3)
        for name in imported:
            del sys.modules[name]
        sys.meta_path.insert(0, self)

    def _real_folders(self) -> list[str]:
        real = PathFinder.find_spec(self.package)
        return list(real.submodule_search_locations or []) if real and real.origin else []

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, inner = name.partition(".")
        if package != self.package:
            return None
        folders, first = self._real_folders(), inner.partition(".")[0]
        aliases = self.aliases if folders else {**self.spares, **self.aliases}
        if inner in aliases:
            spec = ModuleSpec(name, Alias(aliases[inner], self.version), is_package=True)
            if not inner:  # Some programs look for a file in the package without importing it.
                spec.submodule_search_locations = [str(Path(__file__).with_name(self.package))]
            return spec
        within = [os.path.join(folder, *inner.split(".")[:-1]) for folder in folders]
        real = PathFinder.find_spec(name, within)
        if first not in self.tools:
            return ModuleSpec(name, Refusal("")) if real else None
        advice = f": that tool works if the real {package} is installed too"
        return real if folders else ModuleSpec(name, Refusal(advice))

    def find_distributions(self, context: Any = None) -> Iterator[Distribution]:
        """A list of all distributions shows the real one, if that is installed."""
        name = getattr(context, "name", None)
        if name.lower().replace("-", "_") == self.package if name else not self._real_folders():
            yield Distribution(self.package, self.version)
