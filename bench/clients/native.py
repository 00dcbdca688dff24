"""The clients that reach ONNX Runtime through its C library."""

import ctypes
import importlib.util
import json
import shutil
from pathlib import Path

import numpy as np

from ..language.folders import model
from ..runtimes import Twite
from . import speech
from .client import FOLDER, Answers, Client

LIBRARY = Twite.build() / "onnxruntime/libonnxruntime.so"


def need_only_our_library() -> None:
    lines = Path("/proc/self/maps").read_text().splitlines()
    loaded = {Path(line.split(maxsplit=5)[-1]) for line in lines if "/libonnxruntime.so" in line}
    if loaded != {LIBRARY.resolve()}:
        raise RuntimeError(f"the client has loaded {loaded}, not {LIBRARY}")


class GenAI(Client):
    """Answers a question, greedily."""

    name, tokens = "onnxruntime-genai, float", 48
    question = (
        "Paris lies on the Seine, and has been a centre of trade, fashion and science for many"
        " centuries. Which country is it the capital of, and what should a visitor see there?"
    )

    @staticmethod
    def fetch() -> Path:
        return model("smollm2-fp32")

    @staticmethod
    def environment() -> dict[str, str]:
        return {"ORT_LIB_PATH": str(LIBRARY)}

    @staticmethod
    def use_twite() -> None:
        """The Python package overwrites ORT_LIB_PATH, so its library has to read that first."""
        package = importlib.util.find_spec("onnxruntime_genai")
        assert package and package.origin
        ctypes.CDLL(str(Path(package.origin).with_name("libonnxruntime-genai.so")))
        need_only_our_library()

    def __init__(self, path: Path, threads: int) -> None:
        import onnxruntime_genai as api

        config = api.Config(str(path))
        options = {"session_options": {"intra_op_num_threads": threads}}
        config.overlay(json.dumps({"model": {"decoder": options}}))
        self.api, self.model = api, api.Model(config)
        self.tokenizer = api.Tokenizer(self.model)

    def run(self) -> Answers:
        turn = f"<|im_start|>user\n{self.question}<|im_end|>\n<|im_start|>assistant\n"
        prompt = self.tokenizer.encode(turn)
        length = len(prompt) + self.tokens
        settings = self.api.GeneratorParams(self.model)
        settings.set_search_options(max_length=length, min_length=length, do_sample=False)
        generator = self.api.Generator(self.model, settings)
        generator.append_tokens(prompt)
        logits = np.array(generator.get_logits()[0, -1])
        while not generator.is_done():
            generator.generate_next_token()
        return {"logits": logits, "tokens": np.array(generator.get_sequence(0)[len(prompt) :])}


class GenAIInt4(GenAI):
    """The file has each runtime round its activations to 8 bits, in its own way. So the logits are
    only close, and the texts may part after a while."""

    name, tolerance = "onnxruntime-genai, int4", 0.03

    @staticmethod
    def environment() -> dict[str, str]:
        return {"PYTHONPATH": str(Twite.build() / "python")}

    @staticmethod
    def use_twite() -> None:
        """This is the other way to reach it."""
        import twite.onnxruntime

        twite.onnxruntime.install()
        importlib.import_module("onnxruntime_genai")
        need_only_our_library()

    @staticmethod
    def fetch() -> Path:
        return model("smollm2-int4")

    def run(self) -> Answers:
        answers = super().run()
        return answers | {"tokens": answers["tokens"][:4]}


class Sherpa(Client):
    @staticmethod
    def environment() -> dict[str, str]:
        """A library that is loaded under this name comes before the package's own."""
        return {"LD_PRELOAD": LIBRARY.name, "LD_LIBRARY_PATH": str(LIBRARY.parent)}

    @staticmethod
    def use_twite() -> None:
        importlib.import_module("sherpa_onnx")
        need_only_our_library()


class SherpaVoiceDetection(Sherpa):
    """Finds the sentences in a minute of sound."""

    name = "sherpa-onnx, voice detection"

    @staticmethod
    def fetch() -> Path:
        from ..packaged import in_wheel

        folder = FOLDER / "sherpa-detection"
        if not (folder / "sound.npy").exists():
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(in_wheel("silero-vad==6.3", "silero_vad/data/silero_vad.onnx")(), folder)
            np.save(folder / "sound.npy", np.resize(speech.spoken(), 60 * speech.RATE))
        return folder

    def __init__(self, path: Path, threads: int) -> None:
        import sherpa_onnx as api

        config = api.VadModelConfig(sample_rate=speech.RATE, num_threads=threads)
        config.silero_vad.model = str(path / "silero_vad.onnx")
        self.detector = api.VoiceActivityDetector(config, buffer_size_in_seconds=100)
        self.sound = np.load(path / "sound.npy")

    def run(self) -> Answers:
        self.detector.reset()
        for start in range(0, len(self.sound), 512):
            self.detector.accept_waveform(self.sound[start : start + 512])
        self.detector.flush()
        found = []
        while not self.detector.empty():
            found.append((self.detector.front.start, len(self.detector.front.samples)))
            self.detector.pop()
        return {"segments": np.array(found)}


class SherpaSynthesis(Sherpa):
    """Speaks three sentences in a Piper voice, with its noise turned off."""

    name = "sherpa-onnx, speech synthesis"

    @staticmethod
    def fetch() -> Path:
        """sherpa-onnx wants a voice's settings in its metadata, and its phonemes in a list."""
        import onnx

        folder = FOLDER / "sherpa-synthesis"
        if not (folder / "tokens.txt").exists():
            folder.mkdir(parents=True, exist_ok=True)
            source = speech.piper_voice()
            voice, settings = onnx.load(source), json.loads(Path(f"{source}.json").read_text())
            metadata = {"model_type": "vits", "comment": "piper", "language": "English"}
            metadata |= {"voice": "en-us", "has_espeak": "1", "n_speakers": "1"}
            metadata["sample_rate"] = str(settings["audio"]["sample_rate"])
            onnx.helper.set_model_props(voice, metadata)
            onnx.save(voice, folder / "model.onnx")
            lines = (f"{c} {ids[0]}\n" for c, ids in settings["phoneme_id_map"].items())
            (folder / "tokens.txt").write_text("".join(lines))
        return folder

    def __init__(self, path: Path, threads: int) -> None:
        import sherpa_onnx as api

        files = {"model": str(path / "model.onnx"), "tokens": str(path / "tokens.txt")}
        voice = api.OfflineTtsVitsModelConfig(**files, noise_scale=0, noise_scale_w=0)
        models = api.OfflineTtsModelConfig(vits=voice, num_threads=threads)
        self.speaker = api.OfflineTts(api.OfflineTtsConfig(model=models))
        self.request = api.GenerationConfig()
        self.request.phoneme_codepoints = [list(map(ord, text)) for text in speech.SENTENCES]
        self.request.silence_scale = 1  # Shortening pauses would turn rounding into whole samples.

    def run(self) -> Answers:
        return {"sound": np.array(self.speaker.generate("", self.request).samples, np.float32)}


CLIENTS: list[type[Client]] = [GenAI, GenAIInt4, SherpaVoiceDetection, SherpaSynthesis]
