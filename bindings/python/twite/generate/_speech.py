"""Speech to text with Whisper."""

import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._errors import InvalidError, printable
from ._generator import Generator
from ._text import needed, read_settings, read_tokenizer

Floats = NDArray[np.float32]
RATE, WINDOW, HOP = 16_000, 400, 160  # The same in every Whisper.
ENGLISH_VOCABULARY = 51_864  # A model of this size knows no other language, and is told none.


@functools.cache
def mel_filters(bins: int) -> Floats:
    """Triangles of equal area on Slaney's scale, which is logarithmic above 1 kHz."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / step, bins + 2)
    corners = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(step * (mels - 15)))
    hertz = np.fft.rfftfreq(WINDOW, 1 / RATE)
    rows = [
        np.interp(hertz, three, [0, 2 / (three[2] - three[0]), 0])
        for three in np.lib.stride_tricks.sliding_window_view(corners, 3)
    ]
    return np.array(rows, np.float32)


def log_mel(samples: Floats, bins: int, frames: int) -> Floats:
    """Whisper's features, with silence after the sound."""
    whole = np.pad(np.pad(samples, (0, frames * HOP - len(samples))), WINDOW // 2, "reflect")
    heard = min(frames, (len(samples) + WINDOW) // HOP + 1)
    pieces = np.lib.stride_tricks.sliding_window_view(whole, WINDOW)[::HOP][:heard]
    spectra = np.fft.rfft(pieces * np.hanning(WINDOW + 1)[:-1])
    power = np.zeros((bins, frames), np.float32)
    power[:, :heard] = mel_filters(bins) @ (spectra.real**2 + spectra.imag**2).astype(np.float32).T
    levels = np.log10(np.maximum(power, 1e-10))
    return np.asarray((np.maximum(levels, levels.max() - 8) + 4) / 4, np.float32)


def read_sound(path: str | os.PathLike[str]) -> Floats:
    """Mono, at Whisper's rate."""
    soundfile = needed("soundfile")
    try:
        with open(path, "rb") as file:
            channels, rate = soundfile.read(file, dtype="float32", always_2d=True)
    except (OSError, soundfile.SoundFileError) as error:
        cause = getattr(error, "strerror", None) or getattr(error, "error_string", error)
        raise InvalidError(printable(f"{os.fspath(path)} is no sound: {cause}")) from error
    samples = channels.mean(axis=1)
    return np.asarray(samples if rate == RATE else needed("soxr").resample(samples, rate, RATE))


def windows(samples: Floats, size: int) -> Iterator[Floats]:
    """A long sound is cut at the quietest moment of each window's last sixth to spare words."""
    moment = min(RATE // 5, size // 6)
    while len(samples) > size:
        first = size - size // 6
        energy = np.cumsum(np.square(samples[first - moment : size], dtype=np.float64))
        cut = first + int(np.argmin(energy[moment:] - energy[:-moment])) - moment // 2
        yield samples[:cut]
        samples = samples[cut:]
    if len(samples):
        yield samples


class Transcriber:
    """Whisper. `model` may be a path."""

    def __init__(self, model: "Generator | str | Path") -> None:
        self.generator = model if isinstance(model, Generator) else Generator(model)
        if not self.generator.features:
            raise InvalidError("the model has no encoder, so it takes no sound")
        self._shape = self.generator.features
        self.tokenizer: Any = read_tokenizer(self.generator.folder)
        settings = read_settings(self.generator.folder / "generation_config.json")
        added = self.tokenizer.get_added_tokens_decoder()
        self._languages = {
            found[1]: token
            for token in added
            if (found := re.fullmatch(r"<\|([a-z]{2,3})\|>", added[token].content))
            and token < self.generator.vocabulary
        }
        if not settings.get("is_multilingual", self.generator.vocabulary != ENGLISH_VOCABULARY):
            self._languages = {}
        self.tokens = 0  # How many it has written.

    def _token(self, name: str) -> int:
        token = self.tokenizer.token_to_id(f"<|{name}|>")
        if token is None:
            raise InvalidError(f"the tokeniser is not Whisper's: it has no <|{name}|>")
        return int(token)

    def _begin(self, language: str | None) -> str | None:
        """Feeds the prompt. The language is the likeliest token after the first, unless given."""
        prompt = [self._token("startoftranscript")]
        if self._languages and language is None:
            self.generator.feed([prompt.pop()])
            logits = self.generator.logits()
            language = max(self._languages, key=lambda name: logits[self._languages[name]])
        if self._languages and language:
            prompt += [self._languages[language], self._token("transcribe")]
        self.generator.feed([*prompt, self._token("notimestamps")])
        return language

    def transcribe(
        self,
        sound: "str | os.PathLike[str] | ArrayLike",
        language: str | None = None,
        limit: int | None = None,
    ) -> Iterator[str]:
        """Yields the words of each 30 s of a file, or of mono samples at 16 kHz.

        `language` is a code such as "en", and `limit` the most tokens for each of those windows.
        """
        known = self._languages or ["en"]
        if language is not None and language not in known:
            raise InvalidError(f"the model has no language {language!r}, only {', '.join(known)}")
        is_path = isinstance(sound, str | os.PathLike)
        samples = read_sound(sound) if is_path else np.asarray(sound, np.float32)  # type: ignore[arg-type]
        if samples.ndim != 1 or not np.isfinite(samples).all():
            raise InvalidError("a sound must be one row of finite samples")
        bins, frames = self._shape
        for window in windows(samples, frames * HOP):
            self.generator.encode(log_mel(window, bins, frames))
            language = self._begin(language)
            tokens = list(self.generator.generate(limit))
            self.tokens += len(tokens)
            yield self.tokenizer.decode(tokens)
