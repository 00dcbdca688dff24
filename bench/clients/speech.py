"""A Piper voice, and speech that it has made, for the clients that speak or listen."""

import json
from pathlib import Path

import numpy as np

from ..binding import Array
from .client import FOLDER

RATE = 16000
# Three sentences, in the phonemes that eSpeak gives and Piper takes.
SENTENCES = [
    "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ.",  # noqa: RUF001
    "ɪt wʌzɐ bɹˈaɪt mˈɔːɹnɪŋ, ænd ðə tɹˈeɪn lˈɛft ˌɔn tˈaɪm.",  # noqa: RUF001
    "plˈiːz tˈɜːn ˈɔf ðə lˈaɪt bᵻfˌɔːɹ juː ɡˌoʊ hˈoʊm.",  # noqa: RUF001
]
WAKE_WORD = "ɐlˈɛksə."  # noqa: RUF001


def piper_voice() -> Path:
    """The model. Its settings are in a file of the same name, with .json added."""
    from huggingface_hub import hf_hub_download

    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    for file in name, f"{name}.json":
        if not (FOLDER / "piper" / file).exists():
            hf_hub_download("rhasspy/piper-voices", file, local_dir=FOLDER / "piper")
    return FOLDER / "piper" / name


def spoken(sentences: list[str] = SENTENCES) -> Array:
    """The sentences at 16 kHz, with a second's pause around each, from ONNX Runtime."""
    import onnxruntime

    voice = piper_voice()
    settings = json.loads(Path(f"{voice}.json").read_text())
    session = onnxruntime.InferenceSession(voice)
    parts = [np.zeros(RATE)]
    for sentence in sentences:
        ids = [number for c in f"^{sentence}$" for number in (*settings["phoneme_id_map"][c], 0)]
        scales = np.array([0, 1, 0], np.float32)  # No noise in the sound or the timing.
        feed = {"input": [ids], "input_lengths": [len(ids)], "scales": scales}
        sound = session.run(None, feed)[0].ravel()
        times = np.arange(0, len(sound), settings["audio"]["sample_rate"] / RATE)
        parts += [np.interp(times, np.arange(len(sound)), sound), np.zeros(RATE)]
    return np.concatenate(parts).astype(np.float32)
