"""The exceptions, and the way that a model's own text is shown in them."""

import logging
import operator
import sys
import warnings
from typing import NoReturn

OWN = "twite", "twite.onnxruntime"


class Error(RuntimeError):
    """Twite could not open or run a model."""

    __module__ = "twite"


class InvalidError(Error, ValueError):
    """A damaged model, or an input whose shape or values do not fit."""

    __module__ = "twite"


class UnsupportedError(Error):
    """A sound model that needs something Twite lacks."""

    __module__ = "twite"


def positive(name: str, value: int | None) -> int:
    """0 stands for None in C."""
    if value is not None and not 0 < operator.index(value) < 2**31:
        raise InvalidError(f"{name} must be from 1 to 2**31 - 1, not {value}")
    return value or 0


def decode(name: bytes) -> str:
    """A name from a file, which can hold any bytes."""
    return name.decode(errors="backslashreplace")


def printable(text: object) -> str:
    """One line that cannot steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def tell(messages: list[tuple[int, bytes]]) -> None:
    """Passes on delegates' warnings and notes, which the extension gives the newest first."""
    depth, frame = 2, sys._getframe().f_back
    while frame and frame.f_globals.get("__package__") in OWN:  # Out to the caller's own line.
        depth, frame = depth + 1, frame.f_back
    for level, message in reversed(messages):
        if level == 1:
            warnings.warn(printable(decode(message)), RuntimeWarning, stacklevel=depth)
        else:
            logging.getLogger("twite").info("%s", printable(decode(message)))


def fail(status: int, message: bytes) -> NoReturn:
    """Raises a twite_error. The extension calls this."""
    raise {1: InvalidError, 2: UnsupportedError}.get(status, Error)(printable(decode(message)))
