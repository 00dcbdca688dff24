"""Published models give ONNX Runtime's answers. `make test-models` runs this."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from harness import BUILD, assert_same, library_path, random
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError

from bench import binding

CACHE = BUILD / "models"
EXPORTERS = ["dynamo", "torchscript"]
BOUND = 1e-4  # Of the largest value.


def downloaded(repository, name):
    return hf_hub_download(repository, name, cache_dir=CACHE / "hub")


def exported(name, exporter):
    folder = CACHE / f"{name}-{exporter}"
    if not folder.exists():
        command = [sys.executable, Path(__file__).with_name("exports.py"), folder, name, exporter]
        subprocess.run(command, check=True, env=os.environ | {"HF_HUB_CACHE": str(CACHE / "hub")})
    return folder / "model.onnx"


def twite_on(path):
    return closing(binding.Session(binding.load(library_path()), path, threads=2))


def peer_on(path, optimisation="ORT_DISABLE_ALL"):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, optimisation)
    peer = onnxruntime.InferenceSession(path, options)
    names = [slot.name for slot in peer.get_inputs()]
    return lambda inputs: peer.run(None, dict(zip(names, inputs, strict=True)))


def answer(session, inputs):
    session.set_inputs(inputs)
    session.run()
    return session.outputs()


def compare(path, feeds):
    """One session takes each set of inputs in turn."""
    peer = peer_on(path)
    with twite_on(path) as session:
        for inputs in feeds:
            for got, want in zip(answer(session, inputs), peer(inputs), strict=True):
                assert_same(got, want, relative=BOUND, label=str([x.shape for x in inputs]))


def sentences():
    for batch, length in [(1, 128), (1, 1), (3, 17), (8, 64), (2, 300), (1, 5)]:
        tokens = random("int64", [batch, length], 1000, 20000)
        mask = np.arange(length) < length - 2 * np.arange(batch)[:, None]
        yield [tokens, mask.astype("int64"), np.zeros_like(tokens)]


def test_minilm():
    compare(downloaded("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), sentences())


@pytest.mark.parametrize("kind", ["quantized", "fp16", "q4"])
def test_smaller_minilm(kind):
    """A last-place difference can change how a value rounds, and that spreads. So the distance from
    the peer is held against what the smaller numbers themselves cost the peer."""
    try:
        path = downloaded("Xenova/all-MiniLM-L6-v2", f"onnx/model_{kind}.onnx")
    except EntryNotFoundError:
        pytest.skip("the hub does not serve this file")
    peer, exact = peer_on(path), peer_on(downloaded("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    with twite_on(path) as session:
        for inputs in sentences():
            got, want, ideal = answer(session, inputs)[0], peer(inputs)[0], exact(inputs)[0]
            assert got.shape == want.shape
            assert np.linalg.norm(got - want) < np.linalg.norm(want - ideal)


@pytest.mark.parametrize("exporter", EXPORTERS)
@pytest.mark.parametrize("name", ["resnet", "vit"])
def test_classifier(name, exporter):
    compare(exported(name, exporter), ([random("float32", [n, 3, 224, 224])] for n in (1, 2)))


def test_whisper():
    """The older exporter lacks an operator that this model uses."""
    prompt = np.array([[50258, 50259, 50359, 50363, 400, 370, 452, 7177, 6280]])
    spectrum = random("float32", [1, 80, 3000], -1, 1)
    compare(exported("whisper", "dynamo"), ([spectrum, prompt[:, :n]] for n in (4, 9)))


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_gpt2_with_its_cache(exporter):
    path = exported("gpt2", exporter)
    peer, past = peer_on(path), [np.zeros((1, 12, 0, 64), "float32")] * 12
    tokens, seen = np.array([[464, 2106, 286, 262, 1748, 6140]]), 0
    with twite_on(path) as session:
        session.set_inputs([tokens, tokens, tokens, *past])
        for _ in range(20):
            positions = np.arange(seen, seen := seen + tokens.size)[None]
            inputs = [tokens, np.ones((1, seen), "int64"), positions]
            want, *past = peer(inputs + past)
            got = answer(session, inputs)[0]
            assert_same(got, want, relative=BOUND)
            tokens = got[:, -1:].argmax(-1)
            assert tokens == want[:, -1:].argmax(-1)
            for i in range(len(past)):
                session.feed_back(1 + i, len(inputs) + i)


def test_piper():
    path = downloaded("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
    no_noise = np.array([0, 1, 0], "float32")  # Of the sound, then the pace, then of the timing.
    phonemes = [1, 0, 20, 0, 59, 0, 24, 0, 120, 0, 27, 0, 100, 0, 3, 0, 35, 0, 120, 0, 62, 0, 24, 0]
    feeds = ([np.array([[*phonemes[:n], 2]]), np.array([n + 1]), no_noise] for n in (24, 14))
    compare(path, feeds)
