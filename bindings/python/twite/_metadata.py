"""What a model's file says of itself."""

from dataclasses import dataclass

from . import _native
from ._errors import decode


@dataclass(frozen=True)
class Metadata:
    """A value of over 256 KiB is None, unless the model was loaded with `keep_metadata`.

    fields: the format's own, such as "producer" and "description".
    custom: the entries whose keys the author chose. Of two with one key, the last is here.
    is_damaged: some parts could not be read, and are missing.
    """

    fields: dict[str, str | None]
    custom: dict[str, bytes | None]
    is_damaged: bool


def metadata_of(weights: "_native.Weights") -> Metadata:
    entries, is_damaged = _native.metadata(weights)
    fields = {
        decode(key): None if value is None else decode(value)
        for key, value, is_custom in entries
        if not is_custom
    }
    custom = {decode(key): value for key, value, is_custom in entries if is_custom}
    return Metadata(fields, custom, is_damaged)
