"""A conversation in text, by the model's own tokeniser and chat template."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from .._errors import InvalidError, printable
from ._generator import Generator
from ._text import needed, read_settings, read_tokenizer


def refuse(message: str) -> NoReturn:
    raise ValueError(message)


class Template:
    """A template is a program from the model's folder, so it runs in Jinja's sandbox."""

    def __init__(self, folder: Path) -> None:
        settings = read_settings(folder / "tokenizer_config.json")
        self.tokens = {
            key: value.get("content") if isinstance(value, dict) else value
            for key, value in settings.items()
            if key.endswith("_token")
        }
        source = settings.get("chat_template")
        sandbox = needed("jinja2.sandbox").ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        sandbox.globals |= {"raise_exception": refuse, "strftime_now": time.strftime}
        sandbox.filters["tojson"] = lambda x, **how: json.dumps(x, **{"ensure_ascii": False} | how)
        try:
            if (folder / "chat_template.jinja").is_file():
                source = (folder / "chat_template.jinja").read_text("utf-8")
            if isinstance(source, list):
                source = {item["name"]: item["template"] for item in source}["default"]
            self.program = sandbox.from_string(source) if source else None
        except Exception as error:
            raise InvalidError(printable(f"{folder}: its chat template: {error}")) from error

    def render(self, messages: list[dict[str, str]]) -> str:
        """With no template, the model goes on with plain text."""
        if not self.program:
            return "".join(message["content"] for message in messages)
        try:
            settings = self.tokens | {"messages": messages, "add_generation_prompt": True}
            return str(self.program.render(settings))
        except Exception as error:  # A template can raise anything.
            raise InvalidError(printable(f"the chat template failed: {error}")) from error


class Chat:
    """Each question follows the earlier ones, whose cache is kept. `model` may be a path."""

    def __init__(self, model: "Generator | str | Path", *, system: str | None = None) -> None:
        self.generator = model if isinstance(model, Generator) else Generator(model)
        if self.generator.features:
            raise InvalidError("the model listens: it takes a sound, not a question")
        self.tokenizer: Any = read_tokenizer(self.generator.folder)
        self.messages = [] if system is None else [{"role": "system", "content": system}]
        self.fed = 0  # How many tokens the last question added.
        self._template = Template(self.generator.folder)
        # The generator's sequence as text, and its length when that was noted.
        self._text, self._length = "", 0

    def _feed(self, text: str) -> None:
        """Feeds only what is new, unless the template has rewritten an earlier turn."""
        is_same = self._length == self.generator.length and text.startswith(self._text)
        if not is_same or text == self._text:
            self.generator.reset()
            self._text, self._length = "", 0
        is_bare = not self._template.program and not self._text  # A template writes its own.
        tokens = self.tokenizer.encode(text[len(self._text) :], add_special_tokens=is_bare).ids
        if not tokens:
            raise InvalidError("the prompt is empty")
        self.generator.feed(tokens)
        self.fed = len(tokens)
        self._text, self._length = text, self.generator.length

    def ask(self, question: str, limit: int | None = None) -> Iterator[str]:
        """Reads the question now. The result yields the answer, of up to `limit` tokens."""
        # Bytes of a command line that are not UTF-8 cannot be tokenised.
        turn = {"role": "user", "content": question.encode(errors="replace").decode()}
        self._feed(self._template.render([*self.messages, turn]))
        answer = {"role": "assistant", "content": ""}
        self.messages += [turn, answer]
        return self._answer(answer, limit)

    def _answer(self, answer: dict[str, str], limit: int | None) -> Iterator[str]:
        stream = needed("tokenizers.decoders").DecodeStream(skip_special_tokens=True)
        end, prompt = self._template.tokens.get("eos_token"), self._text
        tokens: list[int] = []
        for token in self.generator.generate(limit):
            tokens.append(token)
            if self.tokenizer.id_to_token(token) == end:
                break
            if text := stream.step(self.tokenizer, token):
                answer["content"] += text
                yield text
        self._text = prompt + self.tokenizer.decode(tokens, skip_special_tokens=False)
        self._length += len(tokens)
