"""Published language models and Whisper give their own runtimes' answers: `make test-language`."""

import inspect
import json
import pydoc_data.topics
import re
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import torch
import transformers
from harness import ROOT, assert_same
from twite.generate import Chat, Generator, Transcriber
from twite.generate._speech import log_mel

from bench.language import runtimes
from bench.language.folders import model
from bench.language.make import SMOLLM2, WHISPER, published
from bench.language.worker import WHISPER_PROMPT

SPEECH = ROOT.parent / "shared/media/speech.wav"
QUESTION = [{"role": "user", "content": "Tell me a long story about a lighthouse keeper."}]
THREADS = 2


@pytest.fixture(scope="module")
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained(published(SMOLLM2))


@pytest.fixture(scope="module")
def prompt(tokenizer):
    return tokenizer.apply_chat_template(QUESTION, add_generation_prompt=True)["input_ids"]


@pytest.fixture(scope="module")
def text(tokenizer):
    """Real prose that every Python has: its reference manual on special methods."""
    tokens = tokenizer.encode(inspect.cleandoc(pydoc_data.topics.topics["specialnames"])[:20_000])
    assert len(tokens) > 2000
    return tokens[:2001]


@pytest.fixture(scope="module")
def story(prompt):
    original = transformers.AutoModelForCausalLM.from_pretrained(
        published(SMOLLM2), dtype="float32"
    )
    tokens = original.generate(torch.tensor([prompt]), max_new_tokens=64, do_sample=False)
    assert tokens.shape[1] == len(prompt) + 64
    return tokens[0, len(prompt) :].tolist()


@pytest.mark.parametrize("name", ["smollm2-fp32", "smollm2-optimum"])
def test_a_float_export_writes_the_originals_tokens(name, tokenizer, prompt, story):
    generator = Generator(model(name), threads=THREADS)
    generator.feed(prompt)
    assert list(generator.generate(64)) == story
    assert "".join(Chat(generator).ask(QUESTION[0]["content"], 64)) == tokenizer.decode(story)


def logits_along(runtime, tokens, prompt_length):
    """After the prompt, and after each further token."""
    rows = [runtime.feed(tokens[:prompt_length]).copy()]
    return np.array(rows + [runtime.feed([token]).copy() for token in tokens[prompt_length:]])


def perplexity(logits, tokens):
    entropy = torch.nn.functional.cross_entropy(torch.from_numpy(logits), torch.tensor(tokens))
    return float(entropy.exp())


def test_the_4_bit_exports_perplexity(text):
    folder = model("smollm2-int4")
    ours = perplexity(logits_along(runtimes.Twite(folder, THREADS, 0), text[:-1], 1), text[1:])
    theirs = perplexity(runtimes.OnnxRuntime(folder, THREADS, 0).feed_for_all(text[:-1]), text[1:])
    print(f"Over {len(text) - 1} tokens: Twite {ours:.4f}, ONNX Runtime {theirs:.4f}")
    assert ours == pytest.approx(theirs, rel=0.01)


def both(name, peer, tokens, prompt_length):
    kinds = runtimes.Twite, peer
    return [logits_along(kind(model(name), THREADS, 0), tokens, prompt_length) for kind in kinds]


@pytest.mark.parametrize("name", ["smollm2-fp32", "smollm2-optimum", "smollm2-optimum-q4"])
def test_float_arithmetic_gives_onnx_runtimes_logits(name, text):
    assert_same(*both(name, runtimes.OnnxRuntime, text[:340], 300), relative=1e-4)


def test_a_float_tflite_decoder_gives_literts_logits(text):
    assert_same(*both("smollm2-tflite-fp32", runtimes.LiteRT, text[:340], 300), relative=1e-4)


def divergence(first, second):
    """Kullback and Leibler's, in nats for each token."""
    p, q = (torch.from_numpy(logits).log_softmax(-1) for logits in (first, second))
    return float((p.exp() * (p - q)).sum(-1).mean())


@pytest.mark.parametrize(
    ("name", "peer", "prompt_length"),
    [
        ("smollm2-int4", runtimes.OnnxRuntime, 300),
        ("smollm2-optimum-int8", runtimes.OnnxRuntime, 200),
        ("smollm2-tflite", runtimes.LiteRTPlain, 100),
    ],
)
def test_quantised_activations_are_as_near_the_float_model_as_the_peers(
    name, peer, prompt_length, text
):
    """A last place can move an activation by a step, and each later layer spreads that, until two
    runtimes' roundings are independent: LiteRT's own kernels' are. Their losses then add."""
    tokens = text[: prompt_length + 200]
    ours, theirs = both(name, peer, tokens, prompt_length)
    exact = runtimes.OnnxRuntime(model("smollm2-fp32"), THREADS, 0).feed_for_all(tokens)
    exact = exact[prompt_length - 1 :]
    apart, our_loss, their_loss = (
        divergence(*pair) for pair in [(theirs, ours), (exact, ours), (exact, theirs)]
    )
    print(f"{name}: apart {apart:.4f}; from float, Twite {our_loss:.4f}, peer {their_loss:.4f}")
    assert apart < 2 * their_loss and our_loss < 1.1 * their_loss


@pytest.fixture(scope="module")
def speech():
    if not SPEECH.exists():
        pytest.skip(f"{SPEECH} is missing")
    return soundfile.read(SPEECH, dtype="float32")[0]


@pytest.fixture(scope="module")
def processor():
    return transformers.WhisperProcessor.from_pretrained(published(WHISPER))


def features_of(processor, samples):
    return processor.feature_extractor(samples, sampling_rate=16_000)["input_features"][0]


def test_the_spectrogram_is_transformers(processor, speech):
    for samples in speech, np.tile(speech, 10)[:480_000]:
        assert_same(log_mel(samples, 80, 3000), features_of(processor, samples), relative=1e-4)


@pytest.mark.parametrize("name", ["whisper", "whisper-int8"])
def test_whisper_hears_onnx_runtimes_words(name, processor, speech):
    settings = json.loads((model(name) / "generation_config.json").read_text())
    peer, tokens = runtimes.OnnxRuntime(model(name), THREADS, 0), []
    peer.encode(features_of(processor, speech))
    logits = peer.feed(WHISPER_PROMPT)
    logits[settings["begin_suppress_tokens"]] = -np.inf
    while settings["eos_token_id"] not in tokens:
        logits[settings["suppress_tokens"]] = -np.inf
        tokens.append(int(logits.argmax()))
        logits = peer.feed(tokens[-1:])
    words = processor.decode(tokens, skip_special_tokens=True).strip()
    command = [sys.executable, "-m", "twite.generate", model(name), SPEECH]
    print(words)
    assert len(words.split()) > 5
    assert subprocess.check_output(command, text=True).strip() == words


def test_a_long_sound_loses_no_words(speech):
    transcriber = Transcriber(model("whisper"))
    (once,) = transcriber.transcribe(speech)
    pause = np.zeros(16_000 * 25, np.float32)  # The second time would straddle 30 s.
    windows = transcriber.transcribe(np.concatenate([speech, pause, speech]))
    heard = [re.findall(r"\w+", words.lower()) for words in [once, *windows]]
    ends = [words[:2] + words[-2:] for words in heard]  # A cut would take words from these.
    assert ends == ends[:1] * 3
