"""Questions and sounds, through tokenisers and models that are small enough to follow by hand."""

import subprocess
import sys

import numpy as np
import pytest
import soundfile
import twite
from harness import assert_same, random
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from twite.generate import Chat, Generator, Transcriber
from twite.generate._speech import HOP, RATE, log_mel, read_sound, windows

from tests.python.decoders import (
    BINS,
    FRAMES,
    VOCABULARY,
    write_decoder,
    write_json,
    write_listener,
    write_table,
)

TEMPLATE = """{{ bos_token }}{% for m in messages %}
{{ m.role[0] }}:{{ m.content }}{{ eos_token }}{% endfor %}
{% if add_generation_prompt %}a:{% endif %}"""


def write_tokenizer(folder, letters, specials):
    """A token for each byte that `letters` stands for, and then the special ones."""
    tokenizer = Tokenizer(models.BPE({c: i for i, c in enumerate(letters)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(specials)
    tokenizer.save(str(folder / "tokenizer.json"))
    return tokenizer


def write_parrot(folder, answer):
    """After a colon it says `answer`, whose bytes must all differ, and ends."""
    tokenizer = write_tokenizer(
        folder, sorted(pre_tokenizers.ByteLevel.alphabet()), ["<s>", "</s>"]
    )
    chain, table = tokenizer.encode(f":{answer}</s>").ids, np.zeros((258, 258))
    table[chain[:-1], chain[1:]] = 50
    write_table(folder, table)
    settings = {"bos_token": {"content": "<s>"}, "eos_token": "</s>", "chat_template": TEMPLATE}
    write_json(folder / "tokenizer_config.json", **settings)


def generate(*arguments):
    command = [sys.executable, "-m", "twite.generate", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False)


def test_an_answer_comes_in_whole_characters(tmp_path):
    write_parrot(tmp_path, "né€")
    chat = Chat(tmp_path, system="S")
    assert list(chat.ask("hi")) == ["n", "é", "€"]
    assert chat.fed == len("<s:S>u:hi>a:")
    assert "".join(chat.ask("again", limit=1)) == "n"
    assert chat.fed == len("u:again>a:")
    assert [message["content"] for message in chat.messages] == ["S", "hi", "né€", "again", "n"]


@pytest.mark.parametrize("template", [TEMPLATE, TEMPLATE.replace("m.content", "m.content[-2:]")])
@pytest.mark.parametrize("is_abandoned", [False, True])
def test_a_further_turn_leaves_the_templates_sequence(tmp_path, template, is_abandoned):
    """Also if the template rewrites an earlier turn, or the last answer was not read to its end."""
    logits_of = write_decoder(tmp_path, "grouped")
    letters = [chr(code) for code in range(33, 127)] + list("ĠĊĉč")
    tokenizer = write_tokenizer(tmp_path, letters, ["<s>", "</s>"])
    write_json(tmp_path / "tokenizer_config.json", bos_token="<s>", eos_token="</s>")
    (tmp_path / "chat_template.jinja").write_text(template)
    chat = Chat(tmp_path)
    pieces = chat.ask("hi", 4)
    answer = next(pieces) if is_abandoned else "".join(pieces)
    chat.ask("so")
    kept = answer if template == TEMPLATE else answer[-2:]
    sequence = tokenizer.encode(f"<s>u:hi</s>a:{kept}</s>u:so</s>a:").ids
    assert_same(chat.generator.logits(), logits_of(sequence)[-1], relative=2e-5)


def test_the_command_streams_and_gives_rates(tmp_path):
    write_parrot(tmp_path, "ok\x1b\n€")
    done = generate(tmp_path, "one", "--top-k=5", "two\udcff", "--seed=1")
    assert (done.returncode, done.stdout) == (0, "ok\\x1b\n€\n" * 2)
    assert done.stderr.count("answer: 8 tokens") == 2 and "tokens/s" in done.stderr
    done = generate(tmp_path, "one", "--context=11")
    assert (done.returncode, done.stdout) == (0, "ok\n") and "the context is full" in done.stderr
    (tmp_path / "tokenizer_config.json").unlink()  # Then it goes on with the text.
    assert generate(tmp_path, "o", "--new-tokens=1").stdout == "k\n"


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("tokenizer.json", None, "holds no tokeniser"),
        ("tokenizer.json", "{", "tokenizer.json: "),
        ("tokenizer_config.json", "[]", "not a JSON object"),
        ("model.onnx", None, "holds no model"),
        ("chat_template.jinja", "{% if", "its chat template"),
        ("chat_template.jinja", "{{ raise_exception('no!') }}", "the chat template failed: no!"),
        ("chat_template.jinja", "{{ messages.__class__.__name__ }}", "unsafe"),
        ("chat_template.jinja", "{{ '' }}", "the prompt is empty"),
        ("chat_template.jinja", "{{ 'a' * 3000 }}", "3000 tokens is beyond the context"),
    ],
)
def test_a_bad_folder(tmp_path, name, text, words):
    write_parrot(tmp_path, "x")
    (tmp_path / name).unlink() if text is None else (tmp_path / name).write_text(text)
    done = generate(tmp_path, "hi")
    assert done.returncode == 1 and words in done.stderr and done.stderr.count("\n") == 1


def test_whispers_prompt_and_windows(tmp_path):
    logits_of = write_listener(tmp_path)
    names = ["startoftranscript", "en", "fr", "transcribe", "notimestamps"]
    letters = [chr(code) for code in range(33, 127)] + ["Ġ"]
    tokenizer = write_tokenizer(tmp_path, letters, [f"<|{name}|>" for name in names])
    start, english, french, *rest = range(len(letters), VOCABULARY)
    samples = random("float32", [FRAMES * HOP * 3 // 2], -1, 1)
    soundfile.write(tmp_path / "a.wav", samples, RATE, "FLOAT")
    parts = [log_mel(part, BINS, FRAMES) for part in windows(samples, FRAMES * HOP)]
    guess = english + logits_of(parts[0], [start])[0, [english, french]].argmax()
    for language, token in (None, guess), ("en", english), ("fr", french):
        wanted = []
        for features in parts:
            sequence = [start, token, *rest]
            while len(sequence) < 20:
                sequence.append(logits_of(features, sequence)[-1].argmax())
            wanted.append(tokenizer.decode(sequence))
        assert list(Transcriber(tmp_path).transcribe(samples, language)) == wanted
    done = generate(tmp_path, tmp_path / "a.wav", "--language=fr")
    assert len(wanted) == 2 and done.stdout == "".join(wanted).lstrip(" ") + "\n"
    assert "is no sound: No such file" in generate(tmp_path, "a question").stderr
    assert "is no sound: Format not" in generate(tmp_path, tmp_path / "config.json").stderr
    assert "no language 'xx'" in generate(tmp_path, tmp_path / "a.wav", "--language=xx").stderr
    with pytest.raises(twite.InvalidError, match="it takes a sound"):
        Chat(Generator(tmp_path))


def test_a_long_sound_is_cut_in_a_pause():
    samples = random("float32", [RATE * 70], -1, 1)
    samples[RATE * 27 : RATE * 27 + RATE // 4] = 0
    parts = list(windows(samples, RATE * 30))
    assert 27 < len(parts[0]) / RATE < 27.25 and max(map(len, parts)) <= RATE * 30
    np.testing.assert_array_equal(np.concatenate(parts), samples)


def test_a_sound_is_mixed_and_resampled(tmp_path):
    def tone(rate):
        return np.sin(2 * np.pi * 1000 * np.arange(rate) / rate).astype("f")

    soundfile.write(tmp_path / "a.flac", np.stack([tone(44_100) / 2, np.zeros(44_100)], 1), 44_100)
    samples = read_sound(tmp_path / "a.flac")
    assert_same(samples[500:-500], tone(RATE)[500:-500] / 4, relative=1e-3)
    assert log_mel(samples, 80, 3000)[:, 50].argmax() == 26  # 1 kHz is 15 of 45.2 mels.
