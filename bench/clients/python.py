"""The clients that import onnxruntime. Each is used as its own guide shows."""

import shutil
import sys
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from ..language.folders import ROOT, model
from ..runtimes import Twite
from . import speech
from .client import FOLDER, Answers, Client

SENTENCES = [
    "The ferry leaves the harbour at nine, unless the fog has not lifted.",
    "She planted tomatoes along the southern wall.",
    "A compiler turns the text of a program into instructions that a processor can follow.",
    "Rain is expected in the hills tomorrow, with snow on the highest passes by the evening.",
    "Nobody had told the orchestra that the conductor was stuck in a lift.",
    "How long does bread take to rise?",
]


def minilm() -> Path:
    from huggingface_hub import hf_hub_download

    folder = FOLDER / "minilm"
    if not (folder / "model.onnx").exists():
        folder.mkdir(parents=True, exist_ok=True)
        names = "config", "tokenizer", "tokenizer_config", "special_tokens_map"
        for name in [*(f"{name}.json" for name in names), "onnx/model.onnx"]:
            fetched = hf_hub_download("Xenova/all-MiniLM-L6-v2", name)
            shutil.copyfile(fetched, folder / Path(name).name)
    return folder


def recording() -> Path:
    """A wake word and then three sentences, over a faint hiss."""
    path = FOLDER / "recording.npy"
    if not path.exists():
        sound = speech.spoken([speech.WAKE_WORD, *speech.SENTENCES])
        hiss = np.random.default_rng(0).normal(0, 1e-3, len(sound))
        np.save(path, (sound + hiss).astype(np.float32))
    return path


def session_options(threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return options


class Package(Client):
    requirements = "python-clients"
    tolerance = 1e-4

    @staticmethod
    def environment() -> dict[str, str]:
        return {"PYTHONPATH": str(Twite.build() / "python")}

    @staticmethod
    def use_twite() -> None:
        import twite.litert
        import twite.onnxruntime

        twite.onnxruntime.install()
        twite.litert.install()
        import onnxruntime

        assert onnxruntime is twite.onnxruntime


class FastEmbed(Package):
    """Embeds 32 short documents."""

    name, fetch = "fastembed", staticmethod(minilm)

    def __init__(self, path: Path, threads: int) -> None:
        from fastembed import TextEmbedding

        name = "sentence-transformers/all-MiniLM-L6-v2"
        self.model = TextEmbedding(name, str(FOLDER), threads, specific_model_path=str(path))

    def run(self) -> Answers:
        documents = [" ".join(SENTENCES[i % 6 : i % 6 + 1 + i // 8]) for i in range(32)]
        return {"embeddings": np.stack(list(self.model.embed(documents)))}


class OnnxAsr(Package):
    """Transcribes the recording with Whisper."""

    name = "onnx-asr"

    @staticmethod
    def fetch() -> Path:
        recording()
        return model("whisper")

    def __init__(self, path: Path, threads: int) -> None:
        import onnx_asr

        self.model = onnx_asr.load_model("whisper", path, sess_options=session_options(threads))
        self.sound = np.load(recording())

    def run(self) -> Answers:
        text = self.model.recognize(self.sound)
        assert "bright morning" in text, text
        return {"text": np.array(text)}


class Optimum(Package):
    kind: str
    binds = False

    def __init__(self, path: Path, threads: int) -> None:
        import optimum.onnxruntime
        import torch
        from transformers import AutoTokenizer

        torch.set_num_threads(1)  # Its idle threads would spin against the runtime's.
        options = {"session_options": session_options(threads), "use_io_binding": self.binds}
        self.model = getattr(optimum.onnxruntime, self.kind).from_pretrained(path, **options)
        self.tokenizer = AutoTokenizer.from_pretrained(path)


class OptimumEncoder(Optimum):
    """Encodes a batch of sentences."""

    name, kind = "optimum-onnx, encoder", "ORTModelForFeatureExtraction"
    fetch = staticmethod(minilm)

    def run(self) -> Answers:
        inputs = self.tokenizer(SENTENCES, padding=True, return_tensors="pt")
        return {"states": self.model(**inputs).last_hidden_state.numpy()}


class OptimumDecoder(Optimum):
    """Continues a text by 24 tokens, with its cache."""

    name, kind = "optimum-onnx, decoder", "ORTModelForCausalLM"

    @staticmethod
    def fetch() -> Path:
        return model("smollm2-optimum")

    def run(self) -> Answers:
        result = self.model.generate(
            **self.tokenizer(" ".join(SENTENCES[:4]), return_tensors="pt"),
            min_new_tokens=24,
            max_new_tokens=24,
            do_sample=False,
            output_logits=True,
            return_dict_in_generate=True,
        )
        return {"tokens": result.sequences.numpy(), "logits": result.logits[-1].numpy()}


class OptimumBoundEncoder(OptimumEncoder):
    name, binds, is_timed = "optimum-onnx, encoder with I/O binding", True, False


class OptimumBoundDecoder(OptimumDecoder):
    name, binds, is_timed = "optimum-onnx, decoder with I/O binding", True, False


class Bundled(Package):
    """Its models come in its wheel. One that listens gets the recording."""

    fetch = staticmethod(recording)


class RapidOcr(Bundled):
    """Finds and reads six lines of print."""

    name = "rapidocr"

    def __init__(self, path: Path, threads: int) -> None:
        from PIL import Image, ImageDraw, ImageFont
        from rapidocr import RapidOCR

        threading = {"EngineConfig.onnxruntime.intra_op_num_threads": threads}
        self.engine = RapidOCR(params={"Global.log_level": "warning", **threading})
        page = Image.new("RGB", (960, 400), "white")
        for i, line in enumerate(SENTENCES):
            ImageDraw.Draw(page).text((20, 30 + 60 * i), line, "black", ImageFont.load_default(22))
        self.page = np.asarray(page)

    def run(self) -> Answers:
        found = self.engine(self.page)
        assert SENTENCES[1] in found.txts, found.txts
        return {
            "text": np.array(found.txts),
            "boxes": found.boxes,
            "scores": np.array(found.scores),
        }


class Piper(Package):
    """Speaks two sentences, with the voice's noise turned off."""

    name, fetch, tolerance = "piper-tts", staticmethod(speech.piper_voice), 1e-3
    takes_threads = False

    def __init__(self, path: Path, threads: int) -> None:
        from piper import PiperVoice, SynthesisConfig

        self.voice = PiperVoice.load(path)
        self.config = SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0)

    def run(self) -> Answers:
        chunks = self.voice.synthesize(" ".join(SENTENCES[:2]), self.config)
        return {"sound": np.concatenate([chunk.audio_float_array for chunk in chunks])}


class SileroVad(Bundled):
    """Finds the speech in the recording."""

    name, takes_threads = "silero-vad", False

    def __init__(self, path: Path, threads: int) -> None:
        import silero_vad
        import torch

        self.api, self.model = silero_vad, silero_vad.load_silero_vad(onnx=True)
        self.sound = torch.from_numpy(np.load(path))

    def run(self) -> Answers:
        spans = self.api.get_speech_timestamps(self.sound, self.model)
        chances = self.model.audio_forward(self.sound, speech.RATE).numpy()
        return {"spans": np.array([[*span.values()] for span in spans]), "chances": chances}


class OpenWakeWord(Package):
    """Listens to the recording for three words, 80 ms at a time."""

    name, framework = "openwakeword", "onnx"

    @staticmethod
    def fetch() -> Path:
        """From the last release whose wheel holds the models, which later ones download."""
        from ..packaged import in_wheel

        recording()
        release, folder = "openwakeword==0.5.1", "openwakeword/resources/models"
        first = in_wheel(release, f"{folder}/alexa_v0.1.onnx")()
        with zipfile.ZipFile(next(first.parents[3].glob("*.whl"))) as wheel:
            wheel.extractall(first.parents[3], [x for x in wheel.namelist() if folder in x])
        return first.parent

    def __init__(self, path: Path, threads: int) -> None:
        from openwakeword.model import Model

        names = "melspectrogram", "embedding_model", "alexa_v0.1", "hey_jarvis_v0.1", "timer_v0.1"
        spectra, embedding, *words = (str(path / f"{name}.{self.framework}") for name in names)
        self.model = Model(
            words,
            inference_framework=self.framework,
            melspec_model_path=spectra,
            embedding_model_path=embedding,
            ncpu=threads,
        )
        self.sound = (np.load(recording()) * 32767).astype(np.int16)

    def run(self) -> Answers:
        np.random.seed(0)  # noqa: NPY002, as a reset fills the model's history with noise.
        self.model.reset()
        scores = np.array([[*frame.values()] for frame in self.model.predict_clip(self.sound)])
        assert scores[:, 0].max() > 0.5, "it has not heard its word"
        return {"scores": scores}


class OpenWakeWordOnLiteRT(OpenWakeWord):
    name, framework, is_timed = "openwakeword, on LiteRT", "tflite", False

    def __init__(self, path: Path, threads: int) -> None:
        if "twite" not in sys.modules:  # The last tflite_runtime is too old for NumPy 2.
            import ai_edge_litert.interpreter

            sys.modules["tflite_runtime"] = ai_edge_litert
            sys.modules["tflite_runtime.interpreter"] = ai_edge_litert.interpreter
        super().__init__(path, threads)


class Magika(Bundled):
    """Tells the types of some files."""

    name, is_timed = "magika", False

    def __init__(self, path: Path, threads: int) -> None:
        import magika

        self.model = magika.Magika()

    def run(self) -> Answers:
        names = (
            "Makefile",
            "README.md",
            "pyproject.toml",
            "include/twite/twite.h",
            "demo/picture.png",
        )
        found = self.model.identify_paths([ROOT / name for name in names])
        labels, scores = [str(x.output.label) for x in found], [x.score for x in found]
        return {"labels": np.array(labels), "scores": np.array(scores)}


class FasterWhisper(Bundled):
    """Finds the speech in the recording."""

    name, is_timed = "faster-whisper, voice detection", False

    def __init__(self, path: Path, threads: int) -> None:
        self.sound = np.load(path)

    def run(self) -> Answers:
        from faster_whisper.vad import VadOptions, get_speech_timestamps

        spans = get_speech_timestamps(self.sound, VadOptions(min_silence_duration_ms=300))
        return {"spans": np.array([[*span.values()] for span in spans])}


CLIENTS: list[type[Client]] = [
    *(FastEmbed, OnnxAsr, OptimumEncoder, OptimumDecoder, RapidOcr, Piper, SileroVad, OpenWakeWord),
    *(OptimumBoundEncoder, OptimumBoundDecoder, OpenWakeWordOnLiteRT, Magika, FasterWhisper),
]
