"""Each runtime's way to read a prompt and write tokens greedily, behind one interface."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..binding import Array


class Decoder(ABC):
    """The constructor opens the model. `context` is as many tokens as will be needed."""

    name: str
    module: str  # To import before the opening is timed.
    last: Array

    @abstractmethod
    def __init__(self, folder: Path, threads: int, context: int) -> None: ...

    @abstractmethod
    def reset(self) -> None: ...

    @abstractmethod
    def feed(self, tokens: Sequence[int]) -> Array:
        """The logits after the last."""

    def read(self, prompt: Sequence[int]) -> None:
        self.last = self.feed(prompt)

    def write(self, count: int) -> list[int]:
        """Runs the model once for each token."""
        tokens = []
        for _ in range(count):
            tokens.append(int(self.last.argmax()))
            self.last = self.feed(tokens[-1:])
        return tokens


class Twite(Decoder):
    name, module = "Twite", "twite.generate"

    def __init__(self, folder: Path, threads: int, context: int) -> None:
        from twite.generate import Generator

        self.generator = Generator(folder, threads=threads)

    def reset(self) -> None:
        self.generator.reset()

    def encode(self, features: Array) -> None:
        self.generator.encode(features)

    def feed(self, tokens: Sequence[int]) -> Array:
        self.generator.feed(tokens)
        return self.generator.logits()


class GenAI(Decoder):
    name, module = "GenAI", "onnxruntime_genai"

    def __init__(self, folder: Path, threads: int, context: int) -> None:
        import onnxruntime_genai as api

        config = api.Config(str(folder))
        options = {"session_options": {"intra_op_num_threads": threads}}
        config.overlay(json.dumps({"model": {"decoder": options}}))
        self.model = api.Model(config)
        settings = api.GeneratorParams(self.model)
        settings.set_search_options(max_length=context + 2, min_length=context + 2, do_sample=False)
        self.generator = api.Generator(self.model, settings)

    def reset(self) -> None:
        self.generator.rewind_to(0)

    def feed(self, tokens: Sequence[int]) -> Array:
        self.generator.append_tokens(np.array(tokens, np.int32))
        return np.asarray(self.generator.get_logits()[0, -1])

    def read(self, prompt: Sequence[int]) -> None:
        self.generator.append_tokens(np.array(prompt, np.int32))
        self.generator.generate_next_token()  # This one only chooses.

    def write(self, count: int) -> list[int]:
        for _ in range(count):
            self.generator.generate_next_token()
        return list(self.generator.get_sequence(0)[-count - 1 : -1])


class LlamaCpp(Decoder):
    """Through its C API, with its defaults: a float16 cache, and batches of 512."""

    name, module = "llama.cpp", "llama_cpp"
    flash_attention = 0

    def __init__(self, folder: Path, threads: int, context: int) -> None:
        import llama_cpp

        api = self.api = llama_cpp
        api.llama_backend_init()
        path = os.fsencode(folder / "model.gguf")
        model = api.llama_model_load_from_file(path, api.llama_model_default_params())
        settings = api.llama_context_default_params()
        settings.n_ctx, settings.flash_attn_type = context, self.flash_attention
        settings.n_threads = settings.n_threads_batch = threads
        self.context: Any = model and api.llama_init_from_model(model, settings)
        if not model or not self.context:
            raise RuntimeError(f"llama.cpp cannot open {folder}")
        self.vocabulary = api.llama_vocab_n_tokens(api.llama_model_get_vocab(model))

    def reset(self) -> None:
        self.api.llama_memory_clear(self.api.llama_get_memory(self.context), False)

    def feed(self, tokens: Sequence[int]) -> Array:
        given: Any = (self.api.llama_token * len(tokens))(*tokens)
        if self.api.llama_decode(self.context, self.api.llama_batch_get_one(given, len(tokens))):
            raise RuntimeError("llama_decode failed")
        logits = self.api.llama_get_logits_ith(self.context, -1)
        return np.ctypeslib.as_array(logits, (self.vocabulary,))


class LlamaCppFlash(LlamaCpp):
    name, flash_attention = "llama.cpp, flash", 1


class OnnxRuntime(Decoder):
    """Hands each run's caches to the next, which copies nothing."""

    name, module = "ONNX Runtime", "onnxruntime"

    def __init__(self, folder: Path, threads: int, context: int) -> None:
        import onnxruntime as api

        options = api.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 3
        listens = (folder / "encoder_model.onnx").exists()
        name = "decoder_model_merged.onnx" if listens else "model.onnx"
        self.session = api.InferenceSession(folder / name, options)
        if listens:
            self.encoder = api.InferenceSession(folder / "encoder_model.onnx", options)
        self.shapes = {slot.name: slot.shape for slot in self.session.get_inputs()}
        self.outputs = [slot.name for slot in self.session.get_outputs()]
        self.head_size = 0  # Where the file leaves it open.
        if (folder / "genai_config.json").exists():
            settings = json.loads((folder / "genai_config.json").read_text())
            self.head_size = settings["model"]["decoder"]["head_size"]
        self.inputs: dict[str, Array] = {}
        self.reset()

    def reset(self) -> None:
        self.length = 0
        for name, shape in self.shapes.items():
            if name.startswith("past"):
                self.inputs[name] = np.zeros((1, shape[1], 0, self.head_size or shape[3]), "f")

    def encode(self, features: Array) -> None:
        self.reset()
        (states,) = self.encoder.run(None, {"input_features": features[None]})
        self.inputs["encoder_hidden_states"] = states

    def feed_for_all(self, tokens: Sequence[int]) -> Array:
        """The logits after each token."""
        first, self.length = self.length, self.length + len(tokens)
        known = self.inputs | {
            "input_ids": np.array([tokens], np.int64),
            "attention_mask": np.ones((1, self.length), np.int64),
            "position_ids": np.arange(first, self.length)[None],
            "use_cache_branch": np.array([first > 0]),
        }
        logits, *caches = self.session.run(None, {name: known[name] for name in self.shapes})
        for name, cache in zip(self.outputs[1:], caches, strict=True):
            if not first or ".encoder." not in name:
                self.inputs[name.replace("present", "past_key_values")] = cache
        return np.asarray(logits[0])

    def feed(self, tokens: Sequence[int]) -> Array:
        return np.asarray(self.feed_for_all(tokens)[-1])


class LiteRT(Decoder):
    """Through CompiledModel, with one buffer for each cache's input and output."""

    name, module = "LiteRT", "ai_edge_litert.compiled_model"
    kernels = "XNNPACK"

    def __init__(self, folder: Path, threads: int, context: int) -> None:
        from ai_edge_litert.compiled_model import CompiledModel
        from ai_edge_litert.cpu_kernel_mode import CpuKernelMode
        from ai_edge_litert.options import CpuOptions, Options

        (path,) = folder.glob("*.tflite")
        options = Options(cpu_options=CpuOptions(threads, CpuKernelMode[self.kernels]))
        model = self.model = CompiledModel.from_file(str(path), options=options)
        signatures = model.get_signature_list()
        (self.prefill,) = set(signatures) - {"decode"}
        self.width = int(self.prefill.removeprefix("prefill_"))
        self.caches = {
            name: model.create_input_buffer_by_name("decode", name)
            for name in signatures["decode"]["inputs"]
            if name.startswith("kv_cache")
        }
        for cache in self.caches.values():
            cache.write(np.zeros(cache.get_tensor_details()["shape"], np.float32))
        self.inputs = {
            key: {n: model.create_input_buffer_by_name(key, n) for n in ("tokens", "input_pos")}
            for key in signatures
        }
        self.logits = model.create_output_buffer_by_name("decode", "logits")
        self.vocabulary = self.logits.get_tensor_details()["shape"][-1]
        self.reset()

    def reset(self) -> None:
        self.length = 0

    def run(self, signature: str, tokens: Sequence[int], width: int, **outputs: object) -> None:
        inputs = self.inputs[signature]
        inputs["tokens"].write(np.array([*tokens] + [0] * (width - len(tokens)), np.int32))
        inputs["input_pos"].write(np.arange(self.length, self.length + width, dtype=np.int32))
        self.model.run_by_name(signature, inputs | self.caches, outputs | self.caches)
        self.length += len(tokens)

    def feed(self, tokens: Sequence[int]) -> Array:
        for start in range(0, len(tokens) - 1, self.width):
            self.run(self.prefill, tokens[:-1][start : start + self.width], self.width)
        self.run("decode", tokens[-1:], 1, logits=self.logits)
        return np.asarray(self.logits.read(self.vocabulary, np.float32))


class LiteRTPlain(LiteRT):
    """It quantises activations as the file says. XNNPACK gives them a zero point regardless."""

    kernels = "BUILTIN"


BY_NAME: dict[str, type[Decoder]] = {
    kind.name: kind for kind in (Twite, GenAI, LlamaCpp, LlamaCppFlash, OnnxRuntime, LiteRT)
}
