"""Generation on token numbers: caches against a peer's run of the whole sequence, and sampling."""

import json
import os
import re

import numpy as np
import onnx
import pytest
import twite
from harness import assert_same, random
from harness import twite as command
from twite.generate import Generator

from tests.python.decoders import (
    BINS,
    CONTEXT,
    FRAMES,
    HEAD,
    VOCABULARY,
    write_decoder,
    write_json,
    write_listener,
    write_table,
    write_tflite,
)

STYLES = ["grouped", "attention", "written", "uncached", "recurrent"]


def tokens(count):
    return random("int32", [count], 0, VOCABULARY - 1).tolist()


def converse(generator, logits_of, turns):
    """Each turn is the length of a prompt, and of the answer to it."""
    sequence = []
    for prompt, answer in turns:
        sequence += (added := tokens(prompt))
        generator.feed(added)
        for _ in range(answer):
            logits = generator.logits()
            assert_same(logits, logits_of(sequence)[-1], relative=2e-5, label=f"at {len(sequence)}")
            sequence += generator.generate(1)
            assert sequence[-1] == logits.argmax() and generator.length == len(sequence)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(("piece", "threads"), [(None, 1), (7, 3)])
def test_turns_and_pieces_follow_the_whole_sequence(tmp_path, style, piece, threads):
    logits_of = write_decoder(tmp_path, style)
    generator = Generator(tmp_path, piece=piece, threads=threads)
    assert (generator.vocabulary, generator.context, generator.features) == (100, CONTEXT, None)
    converse(generator, logits_of, [(20, 3), (1, 2), (227, 6), (38, 3)])
    generator.reset()
    converse(generator, logits_of, [(1, 3), (270, 2)])


@pytest.mark.parametrize("shares", [False, True])
def test_genais_settings(tmp_path, shares):
    logits_of = write_decoder(tmp_path, "grouped", "named.onnx")
    (tmp_path / "config.json").unlink()
    (tmp_path / "model.onnx").write_text("not the one")
    model = {"context_length": 40, "decoder": {"filename": "named.onnx", "head_size": HEAD}}
    search = {"past_present_share_buffer": shares}
    write_json(tmp_path / "genai_config.json", model=model, search=search)
    generator = Generator(tmp_path)
    assert generator.context == 40
    converse(generator, logits_of, [(30, 4), (2, 4)])


@pytest.mark.parametrize("has_mask", [False, True])
def test_tflites_signatures_share_a_fixed_cache(tmp_path, has_mask):
    logits_of = write_tflite(tmp_path, has_mask)
    generator = Generator(tmp_path)
    assert generator.context == 50
    for turns in [(14, 3), (1, 2), (4, 2), (21, 3)], [(49, 1)], [(1, 2), (35, 1), (10, 1)]:
        converse(generator, logits_of, turns)
        generator.reset()


def test_packed_weights_come_from_a_cache(tmp_path):
    logits_of = write_decoder(tmp_path, "grouped")
    written = []
    for _ in range(2):
        converse(Generator(tmp_path, cache=tmp_path / "cache"), logits_of, [(20, 3)])
        (file,) = tmp_path.glob("cache/*.weights")
        written.append(file.stat().st_ino)
    assert written[0] == written[1]


def test_an_encoder_and_a_merged_decoder(tmp_path):
    logits_of = write_listener(tmp_path)
    generator = Generator(tmp_path)
    assert (generator.features, generator.context) == ((BINS, FRAMES), 20)
    with pytest.raises(twite.InvalidError, match="encode a sound before"):
        generator.feed([1])
    with pytest.raises(twite.InvalidError, match=r"the shape \(4, 12\), not \(12, 4\)"):
        generator.encode(np.zeros((FRAMES, BINS)))
    for first in 4, 1:
        features = random("float32", [BINS, FRAMES])
        generator.encode(features)
        for _ in range(2):
            converse(generator, lambda x, f=features: logits_of(f, x), [(first, 3), (3, 2)])
            generator.reset()


@pytest.mark.parametrize("style", ["grouped", "written"])
def test_it_stops_at_the_contexts_end(tmp_path, style):
    logits_of = write_decoder(tmp_path, style)
    generator, sequence = Generator(tmp_path, context=12), tokens(9)
    generator.feed(sequence)
    sequence += generator.generate()
    assert len(sequence) == generator.length == 12 and not list(generator.generate())
    assert_same(generator.logits(), logits_of(sequence)[-1], relative=2e-5)


def test_end_tokens_and_suppressed_ones(tmp_path):
    """After token i, i + 1 is the likeliest, and then i + 2."""
    table = [np.roll([0, 2, 1, 0, 0, 0, 0, 0], i) for i in range(8)]
    write_table(
        tmp_path, table, eos_token_id=0, suppress_tokens=[3, 999], begin_suppress_tokens=[1]
    )
    write_json(tmp_path / "generation_config.json", eos_token_id=[7, 5])
    generator = Generator(tmp_path)
    generator.feed([0])
    assert list(generator.generate()) == [2, 4, 5]
    assert list(generator.generate(5, ends=False)) == [6, 7, 0, 1, 2]
    assert generator.logits().argmax() == 3


# ---- Sampling


def draws(generator, count):
    found = []
    for _ in range(count):
        generator.reset()
        generator.feed([0])
        found += generator.generate(1)
    return found


@pytest.mark.parametrize(
    ("temperature", "top_k", "top_p"),
    [(1, None, 1), (0.5, None, 1), (2, 7, 1), (1, None, 0.6), (1.5, 30, 0.8), (1, 999, 1e-9)],
)
def test_draws_have_the_distribution(tmp_path, temperature, top_k, top_p):
    logits, count = random("float32", [203], -4, 4), 20_000
    logits[[5, 70]] = -np.inf, np.nan
    write_table(tmp_path, [logits])
    chances = np.exp(np.nan_to_num(logits, nan=-np.inf, neginf=-np.inf).astype(float) / temperature)
    order = np.argsort(-chances)
    chances[order[top_k or len(order) :]] = 0
    chances[order[np.cumsum(chances[order]) - chances[order] >= top_p * chances.sum()]] = 0
    expected = chances / chances.sum() * count
    generator = Generator(tmp_path, threads=1)
    generator.set_sampling(temperature, top_k, top_p, seed=1)
    seen = np.bincount(draws(generator, count), minlength=len(logits))
    assert not seen[expected == 0].any()
    assert (abs(seen - expected) <= 4.5 * np.sqrt(expected) + 2).all()


def test_a_seed_repeats_the_draws(tmp_path):
    write_table(tmp_path, np.zeros((1, 1000)))
    generator, runs = Generator(tmp_path), []
    for seed in 5, 5, 6, None, None:
        generator.set_sampling(1, seed=seed)
        runs.append(tuple(draws(generator, 8)))
    assert runs[0] == runs[1] and len(set(runs)) == 4


@pytest.mark.parametrize("temperature", [0, 1e-38, 1])
def test_extreme_logits(tmp_path, temperature):
    table = np.full((4, 130), np.nan, "f")
    table[0, 129], table[1, 64:66], table[2, :2] = -3e38, (3e38, np.inf), (-3e38, 3e38)
    write_table(tmp_path, table)
    generator = Generator(tmp_path)
    generator.set_sampling(temperature, top_p=0.9)
    for row, best in enumerate([129, 65, 1]):
        generator.reset()
        generator.feed([row])
        assert list(generator.generate(1)) == [best]
    generator.feed([3])
    with pytest.raises(twite.InvalidError, match="each logit is NaN"):
        next(generator.generate())


def test_greedy_takes_the_first_of_equals(tmp_path):
    write_table(tmp_path, [np.arange(200) % 70])
    assert draws(Generator(tmp_path), 1) == [69]


# ---- Folders and bad input


def test_choosing_among_files(tmp_path, monkeypatch):
    def serves(path, logits_of):
        generator = Generator(path)
        assert generator.folder.resolve() == tmp_path and generator.context == CONTEXT
        converse(generator, logits_of, [(3, 1)])

    q4 = write_decoder(tmp_path, "written", "onnx/model_q4.onnx")
    serves(tmp_path, q4)
    write_decoder(tmp_path, "written", "onnx/model_int8.onnx")
    with pytest.raises(twite.InvalidError, match=r"several models, such as .*model_q4.onnx"):
        Generator(tmp_path)
    serves(tmp_path, write_decoder(tmp_path, "written", "onnx/model.onnx"))
    serves(tmp_path / "onnx/model_q4.onnx", q4)
    monkeypatch.chdir(tmp_path / "onnx")
    serves("model_q4.onnx", q4)


def test_a_decoder_takes_the_encoder_of_its_variant(tmp_path):
    write_listener(tmp_path)
    logits_of, features = write_listener(tmp_path, "_int8"), random("float32", [BINS, FRAMES])
    generator = Generator(tmp_path / "decoder_model_merged_int8.onnx")
    generator.encode(features)
    converse(generator, lambda sequence: logits_of(features, sequence), [(2, 1)])
    (tmp_path / "encoder_model.onnx").unlink()
    with pytest.raises(twite.InvalidError, match="it needs an encoder"):
        Generator(tmp_path)


def test_refused_tokens_change_nothing(tmp_path):
    logits_of = write_decoder(tmp_path, "grouped")
    generator = Generator(tmp_path, context=10)
    for call in generator.logits, lambda: next(generator.generate()):
        with pytest.raises(twite.InvalidError, match="feed a prompt first"):
            call()
    generator.feed([1, 2])
    for given, words in [
        ([3, 100], "token 100, at place 1, is out of range: the vocabulary has 100"),
        ([-1], "token -1, at place 0"),
        ([2**32 + 1], "token 4294967297 is out of range"),
        ([1.5], "a list of integers"),
        ([0] * 9, "a prompt of 9 tokens is beyond the context: 8 of its 10 are left"),
    ]:
        with pytest.raises(twite.Error, match=words):
            generator.feed(given)
    with pytest.raises(twite.InvalidError, match="no encoder"):
        generator.encode([0])
    for settings in [-1], [np.nan], [1, 0], [1, 1, 0], [1, 1, 2], [1, 1, 1, -1]:
        with pytest.raises(twite.InvalidError, match="must be"):
            generator.set_sampling(*settings)
    generator.feed([])
    generator.feed([3])
    assert_same(generator.logits(), logits_of([1, 2, 3])[-1], relative=2e-5)


def test_a_run_that_fails_empties_the_sequence(tmp_path):
    logits_of = write_decoder(tmp_path, "written")
    write_json(tmp_path / "config.json", max_position_embeddings=CONTEXT + 50)  # It is untrue.
    generator = Generator(tmp_path)
    with pytest.raises(twite.InvalidError, match="index 300"):
        generator.feed(tokens(CONTEXT + 1))
    assert generator.length == 0
    converse(generator, logits_of, [(5, 2)])


def edited(change):
    def spoil(folder):
        model = onnx.load(folder / "model.onnx")
        change(model.graph)
        onnx.save(model, folder / "model.onnx")

    return spoil


def written(name, text):
    return lambda folder: (folder / name).write_text(text)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda folder: (folder / "model.onnx").unlink(), "holds no model"),
        (written("model.onnx", "text"), "model.onnx: "),
        (written("config.json", "{"), "config.json: it is not a JSON object"),
        (written("config.json", "{}"), 'give the shape of "past_key_values.0.key"'),
        (written("config.json", '{"n_positions": 1e30}'), '"n_positions" must hold whole numbers'),
        (written("generation_config.json", '{"eos_token_id": ["2"]}'), '"eos_token_id" must hold'),
        (
            written("genai_config.json", '{"model": {"decoder": {"filename": "../model.onnx"}}}'),
            "outside its folder",
        ),
        (edited(lambda graph: setattr(graph.node[2], "op_type", "Mamba")), "not supported: Mamba"),
        (edited(lambda graph: setattr(graph.node[2], "op_type", "X")), '"tiny" model cannot run'),
        (edited(lambda graph: graph.output.pop(0)), 'no output is named "logits"'),
        (edited(lambda graph: graph.output.pop()), 'give its input "past_key_values.1.value"'),
    ],
)
def test_a_bad_folder(tmp_path, spoil, words):
    write_decoder(tmp_path, "grouped")
    spoil(tmp_path)
    with pytest.raises(twite.Error, match=re.escape(words)):
        Generator(tmp_path)
    done = command("bench", tmp_path, "--new-tokens", 1)
    assert done.returncode == 1 and words in done.stderr


def test_bad_options(tmp_path):
    write_decoder(tmp_path, "grouped")
    with pytest.raises(twite.Error, match="absent: No such file"):
        Generator(tmp_path / "absent")
    with pytest.raises(twite.InvalidError, match="301 tokens is beyond the model's, 300"):
        Generator(tmp_path, context=301)
    for status, words, *flags in [
        (1, "are beyond its context, 300", "--prompt-tokens=299", "--new-tokens=2"),
        (2, "must be at least 1", "--prompt-tokens=0"),
        (2, "without -i", "--new-tokens=1", "--trace=x"),
    ]:
        done = command("bench", tmp_path, *flags)
        assert done.returncode == status and words in done.stderr


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_is_told_that_the_threads_are_gone(tmp_path):
    write_table(tmp_path, [[0, 1]])
    generator = Generator(tmp_path, threads=2)
    if not (child := os.fork()):
        try:
            generator.feed([0])
        except twite.UnsupportedError:
            os._exit(7)
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def test_the_command_times_each_phase(tmp_path):
    write_listener(tmp_path)
    flags = "--prompt-tokens=3", "--new-tokens=17", "--threads=1", "--profile"
    facts = json.loads(command("bench", tmp_path, *flags, "--json").stdout)
    assert " ".join(facts) == (
        "prompt_tokens_per_s decode_tokens_per_s prompt_tokens new_tokens encode_ms open_ms "
        "peak_rss_bytes isa threads runs kernels"
    )
    assert (facts["prompt_tokens"], facts["new_tokens"], facts["threads"]) == (3, 17, 1)
    assert {" ".join(kernel) for kernel in facts["kernels"]} == {"phase op kernel ms"}
    assert {kernel["phase"] for kernel in facts["kernels"]} == {"encode", "prompt", "decode"}
    assert "tokens/s, for 17 more" in command("bench", tmp_path, *flags).stdout
    assert "128 tokens and 64 new ones are beyond" in command("bench", tmp_path).stderr
