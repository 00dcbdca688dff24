"""Streams a model's answer to each question in turn, or Whisper's words for each sound file."""

import argparse
import io
import os
import sys
import time
from collections.abc import Iterable

from .._errors import Error, printable
from . import Chat, Generator, Transcriber

HARMLESS = "\n\t\u00a0\u3000\u200c\u200d"  # Spaces and joiners, which Python calls unprintable.


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m twite.generate", description=__doc__)
    add = parser.add_argument
    add("folder", metavar="FOLDER", help="the exporter's folder, or its decoder's file")
    add("turns", metavar="QUESTION", nargs="+", help="a question or, for Whisper, a sound file")
    add("--system", metavar="TEXT", help="the system message")
    add("--language", metavar="CODE", help="the sound's, such as en (default: Whisper's guess)")
    add("--new-tokens", type=int, metavar="N", help="the most in an answer (default: no limit)")
    add("--temperature", type=float, metavar="X", help="(default: 0; 1 with --top-k or --top-p)")
    add("--top-k", type=int, metavar="N", help="draw from so many of the likeliest tokens")
    add("--top-p", type=float, metavar="X", help="draw from the likeliest, up to this probability")
    add("--seed", type=int, metavar="N", help="for the draws (default: a fresh one)")
    add("--quantize-activations", action="store_true", help="faster prompts on q4 files")
    add("--context", type=int, metavar="N", help="the most tokens in all (default: the model's)")
    add("--threads", type=int, metavar="N", help="(default: the CPUs available, up to 4)")
    args = parser.parse_intermixed_args(arguments)
    if args.new_tokens is not None and args.new_tokens < 1:
        parser.error("--new-tokens must be at least 1")
    return args


def show(pieces: Iterable[str]) -> None:
    """A model's text must not steer the terminal."""
    for index, piece in enumerate(pieces):
        text = "".join(c if c in HARMLESS else printable(c) for c in piece)
        print(text if index else text.lstrip(" "), end="", flush=True)
    print(flush=True)


def converse(generator: Generator, args: argparse.Namespace) -> None:
    chat = Chat(generator, system=args.system)
    for question in args.turns:
        began = time.perf_counter()
        answer = chat.ask(question, args.new_tokens)
        prompt_s, before = time.perf_counter() - began, generator.length
        show(answer)
        count, decode_s = generator.length - before, time.perf_counter() - began - prompt_s
        # The prompt's run gives the first token.
        rate = f", {(count - 1) / decode_s:.1f} tokens/s" if count > 1 else ""
        full = "; the context is full" * (generator.length == generator.context)
        print(
            f"prompt: {chat.fed} tokens, {chat.fed / prompt_s:.1f} tokens/s; "
            f"answer: {count} tokens{rate}{full}",
            file=sys.stderr,
        )


def listen(generator: Generator, args: argparse.Namespace) -> None:
    transcriber = Transcriber(generator)
    for path in args.turns:
        began, before = time.perf_counter(), transcriber.tokens
        show(transcriber.transcribe(path, args.language, args.new_tokens))
        count, seconds = transcriber.tokens - before, time.perf_counter() - began
        print(f"{count} tokens in {seconds:.3f} s, {count / seconds:.1f} tokens/s", file=sys.stderr)


def main(arguments: list[str] | None = None) -> int:
    args = parse(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    is_cut = args.top_k is not None or args.top_p is not None
    temperature = float(is_cut) if args.temperature is None else args.temperature
    try:
        generator = Generator(
            args.folder,
            threads=args.threads,
            context=args.context,
            quantize_activations=args.quantize_activations,
        )
        top_p = 1 if args.top_p is None else args.top_p
        generator.set_sampling(temperature, args.top_k, top_p, args.seed)
        (listen if generator.features else converse)(generator, args)
    except Error as error:
        print(f"twite.generate: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:  # Its reader has had enough. Python would flush again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
