"""Races Twite against each file's own runtime, and against llama.cpp at Q4_0.

Each measurement has a process of its own. The runtimes take turns, and keep their best round.
"""

import argparse
import json
import re
import subprocess
import sys
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from ..limits import peaks
from ..report import number, table, times
from ..runtimes import Twite
from .folders import ROOT, model

# The lengths of a prompt and of what follows it. Whisper writes a sentence, or 30 s of talk.
SHORT, BOTH, SOUNDS = [(128, 32)], [(128, 32), (1024, 32)], [(0, 15), (0, 100)]
RATES = "prompt_tokens_per_s", "decode_tokens_per_s"  # For the other figures, less is better.
Figures = dict[str, float]


def with_llama_cpp(stem: str) -> dict[str, str]:
    return {"GenAI": f"{stem}-int4"} | dict.fromkeys(
        ["llama.cpp", "llama.cpp, flash"], f"{stem}-gguf"
    )


# For each model, the peers and their own copies of it; and the lengths.
RACES = {
    **{f"{stem}-int4": (with_llama_cpp(stem), BOTH) for stem in ("smollm2", "llama1b")},
    **{
        name: ({peer: name}, lengths)
        for name, peer, lengths in [
            ("smollm2-fp32", "GenAI", SHORT),
            ("smollm2-optimum", "ONNX Runtime", BOTH),
            ("smollm2-optimum-int8", "ONNX Runtime", BOTH),
            ("smollm2-optimum-q4", "ONNX Runtime", BOTH),
            ("smollm2-tflite", "LiteRT", BOTH),
            ("whisper", "ONNX Runtime", SOUNDS),
            ("whisper-int8", "ONNX Runtime", SOUNDS),
        ]
    },
}


@dataclass
class Race:
    model: str
    threads: int
    prompt: int  # 0 for a sound.
    count: int
    best: dict[str, Figures] = field(default_factory=dict)

    @property
    def name(self) -> str:
        prompt = f", prompt {self.prompt}" if self.prompt else f", {self.count} tokens"
        return f"{self.model}{prompt}, {self.threads} thread{'s' * (self.threads > 1)}"

    def run(self, runtime: str, folder: Path) -> None:
        command: list[object] = [sys.executable, "-m", "bench.language.worker", runtime, folder]
        command += [self.threads, self.prompt, self.count]
        if runtime == Twite.name and self.prompt:  # With no Python, so that all its memory counts.
            command = [Twite.build() / "twite", "bench", folder, f"--threads={self.threads}"]
            command += [f"--prompt-tokens={self.prompt}", f"--new-tokens={self.count}", "--json"]
        done = subprocess.run(list(map(str, command)), cwd=ROOT, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{runtime} failed on {self.name}:\n{done.stderr[-2000:]}")
        best = self.best.setdefault(runtime, {})
        for key, value in json.loads(done.stdout).items():
            best[key] = (max if key in RATES else min)(value, best.get(key, value))

    def cells(self, key: str, runtimes: list[str], unit: float = 1) -> list[str]:
        return [
            number(self.best[name][key] / unit) if name in self.best else "" for name in runtimes
        ]

    def lead(self, key: str) -> str:
        ours, *theirs = (figures[key] for figures in self.best.values())
        if key == "open_ms":  # Against the runtime that opens the same file.
            theirs = theirs[:1]
        return times(ours / max(theirs) if key in RATES else min(theirs) / ours)

    def bytes_held(self, tokens: int) -> float:
        """The weights as the files hold them, and a float32 cache of so many tokens."""
        folder = model(self.model)
        files = [*folder.glob("*.onnx*"), *folder.glob("*.tflite")]
        if (folder / "genai_config.json").exists():
            shape = json.loads((folder / "genai_config.json").read_text())["model"]["decoder"]
        else:
            shape = json.loads((folder / "config.json").read_text())
        head = shape.get("head_size") or shape["hidden_size"] / shape["num_attention_heads"]
        each = 2 * 4 * shape["num_hidden_layers"] * shape["num_key_value_heads"] * head
        return float(sum(path.stat().st_size for path in files) + each * tokens)


def show(title: str, races: list[Race], key: str, unit: float = 1, **more: list[str]) -> None:
    runtimes = list(dict.fromkeys(name for race in races for name in race.best))
    lines = [
        [race.name, *race.cells(key, runtimes, unit), race.lead(key)]
        + [c[i] for c in more.values()]
        for i, race in enumerate(races)
    ]
    if lines:
        table(title, [*runtimes, "Twite's lead", *(head.replace("_", " ") for head in more)], lines)


def report(races: list[Race]) -> None:
    bandwidth = {threads: peaks(threads)["gb_per_s"] for threads in {r.threads for r in races}}
    print("Memory gives", " and ".join(f"{bandwidth[n]} GB/s on {n}" for n in sorted(bandwidth)))
    texts = [race for race in races if race.prompt]
    shares, allowed = [], []
    for race in texts:
        rate = race.best[Twite.name]["decode_tokens_per_s"]
        moved = race.bytes_held(race.prompt + race.count // 2) * rate / 1e9
        # A file with a table that is not shared holds far more than a token reads.
        is_all_read = race.model != "smollm2-optimum-q4"
        shares.append(f"{moved / bandwidth[race.threads]:.0%}" * is_all_read)
        allowed.append(number(race.bytes_held(race.prompt + race.count) * 1.15 / 1e6 + 30))
    show("Prompts, tokens a second", texts, RATES[0])
    show("Decoding, tokens a second", texts, RATES[1], of_the_bandwidth=shares)
    show("Peak memory, MB", texts, "peak_rss_bytes", 1e6, weights_and_cache_with_slack=allowed)
    if texts:
        print(
            "\nThe share counts the file's bytes and the cache's, once for each token. The slack is"
            " 15% and 30 MB.\nTwite's memory is its whole process, and a peer's is what it adds to"
            " Python."
        )
    sounds = [race for race in races if not race.prompt]
    show("Whisper's encoder and decoder, ms", sounds, "whole_ms")
    show("Opening, ms, with the lead over the file's own runtime", races, "open_ms")


def main() -> None:
    parser = argparse.ArgumentParser("make bench-language ARGS=", description=__doc__)
    add = parser.add_argument
    add(
        "--only",
        metavar="REGEX",
        default="",
        help='of names like "smollm2-int4, prompt 128, 1 thread"',
    )
    add("--rounds", type=int, default=3, help="(default: %(default)s)")
    args = parser.parse_args()
    races = [
        race
        for name, (_, lengths) in RACES.items()
        for threads, length in product([1, 2], lengths)
        if re.search(args.only, (race := Race(name, threads, *length)).name)
    ]
    if not races or args.rounds < 1:
        parser.error("that leaves nothing to run")
    entries = [
        (race, runtime, model(name))
        for race in races
        for runtime, name in ({Twite.name: race.model} | RACES[race.model][0]).items()
    ]
    for turn, (race, runtime, folder) in product(range(args.rounds), entries):
        print(f"Round {turn + 1}: {race.name}: {runtime}", file=sys.stderr)
        race.run(runtime, folder)
    report(races)


if __name__ == "__main__":
    main()
