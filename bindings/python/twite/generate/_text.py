"""A folder's tokeniser and its settings."""

import importlib
import json
from pathlib import Path
from typing import Any

from .._errors import Error, InvalidError, printable


def needed(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise Error(f"{error}: pip install 'twite[text]'") from error


def read_settings(path: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    try:
        settings = json.loads(path.read_bytes()) if path.is_file() else {}
    except (OSError, ValueError, RecursionError) as error:
        raise InvalidError(printable(f"{path}: {error}")) from error
    if not isinstance(settings, dict):
        raise InvalidError(printable(f"{path}: it is not a JSON object"))
    return settings


def read_tokenizer(folder: Path) -> Any:
    path, kind = folder / "tokenizer.json", needed("tokenizers").Tokenizer
    if not path.is_file():
        raise InvalidError(printable(f"{folder} holds no tokeniser: tokenizer.json is missing"))
    try:
        tokenizer = kind.from_buffer(path.read_bytes())
    except Exception as error:  # It has no kinds of its own.
        raise InvalidError(printable(f"{path}: {error}")) from error
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer
