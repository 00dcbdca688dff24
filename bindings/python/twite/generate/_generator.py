"""The C library's generator."""

import os
import secrets
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _native
from .._errors import InvalidError, positive

END_TOKEN, CONTEXT_FULL = 1, 2  # Of twite_stop.


class Generator:
    """A model and one sequence of tokens. `path` is a folder, or its decoder's file.

    `context` is the most tokens in the sequence, and `piece` the most of a prompt in one run.
    `quantize_activations` rounds float data to 8 bits where it meets weights in blocks.
    `cache` is a folder in which to keep the packed weights.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        threads: int | None = None,
        context: int | None = None,
        piece: int | None = None,
        quantize_activations: bool = False,
        cache: str | os.PathLike[str] | None = None,
    ) -> None:
        sizes = positive("threads", threads), positive("context", context), positive("piece", piece)
        kept = None if cache is None else os.fsencode(cache)
        self._native = _native.open_generator(os.fsencode(path), *sizes, quantize_activations, kept)
        folder, vocabulary, most, _, bins, frames = _native.describe_generator(self._native)
        self.folder = Path(os.fsdecode(folder))
        self.vocabulary, self.context = vocabulary, most
        self.features = (bins, frames) if bins else None  # The shape that its encoder takes.

    @property
    def length(self) -> int:
        """How many tokens have been fed and generated."""
        return _native.describe_generator(self._native)[3]

    def reset(self) -> None:
        """Starts a new sequence, on the same sound if there is one."""
        _native.reset_generator(self._native)

    def encode(self, features: ArrayLike) -> None:
        """Starts a new sequence on a sound's log-mel spectrogram."""
        array = np.asarray(features, np.float32)
        if self.features and array.shape not in (self.features, (1, *self.features)):
            raise InvalidError(
                f"the features must have the shape {self.features}, not {array.shape}"
            )
        _native.encode_features(self._native, array)

    def feed(self, tokens: ArrayLike) -> None:
        """Appends a prompt, or a further turn."""
        given = np.asarray(tokens)
        if given.ndim != 1 or (given.size and given.dtype.kind not in "iu"):
            raise InvalidError(f"tokens are a list of integers, not {given.dtype} {given.shape}")
        narrow = given.astype(np.int32)
        for token in given[narrow != given]:
            raise InvalidError(
                f"token {token} is out of range: the vocabulary has {self.vocabulary}"
            )
        _native.feed_tokens(self._native, narrow)

    def logits(self) -> NDArray[np.float32]:
        """The scores for the token after the sequence."""
        return _native.get_logits(self._native)

    def set_sampling(
        self,
        temperature: float = 0,
        top_k: int | None = None,
        top_p: float = 1,
        seed: int | None = None,
    ) -> None:
        """For the tokens from now on. At a temperature of 0 the likeliest is taken."""
        if not 0 < top_p <= 1:
            raise InvalidError(f"top_p must be above 0 and at most 1, not {top_p}")
        if seed is not None and not 0 <= seed < 2**64:
            raise InvalidError(f"the seed must be from 0 to 2**64 - 1, not {seed}")
        seed = secrets.randbits(64) if seed is None else seed
        _native.set_sampling(self._native, temperature, positive("top_k", top_k), top_p, seed)

    def generate(self, limit: int | None = None, *, ends: bool = True) -> Iterator[int]:
        """Appends and yields tokens: up to `limit`, the context's end, or an end token.

        The end token is yielded too. Without `ends`, it goes on after one.
        """
        for _ in range(self.context if limit is None else limit):
            token, stop = _native.next_token(self._native)
            if stop == CONTEXT_FULL:
                return
            yield token
            if ends and stop == END_TOKEN:
                return
