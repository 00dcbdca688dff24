"""Runs clang-tidy on every compilation of a build, or on those whose path holds one of the words.

Usage: clang_tidy.py BUILD_FOLDER [WORD...]

A kernel's source is compiled once for each instruction set. Each compilation is checked with its
own flags, as a job of its own, so that they spread over the cores.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

GCC_ONLY = ("-falign-", "-freorder-", "--param", "-mmem", "-Wa,")
# By default the analyser spends most of its time on the few functions that it never finishes.
EXTRA = ["-Wno-unknown-warning-option", "-Xclang", "-analyzer-config", "-Xclang", "max-nodes=50000"]


def findings(entry: dict[str, str]) -> str:
    # A cross compiler's name tells its target. Flags for LLVM itself are for one version of it.
    command = re.sub(r"^\S*/(\S+-mingw32)-\S+", r"cc --target=\1", entry["command"])
    command = re.sub(r"-mllvm \S+", "", command).replace("-wasip1", "-wasi")
    flags = [
        flag
        for flag in shlex.split(command)[1:]
        if flag != entry["file"] and not flag.startswith(GCC_ONLY)
    ]
    done = subprocess.run(
        ["clang-tidy", "--quiet", entry["file"], "--", *flags, *EXTRA],
        cwd=entry["directory"],
        capture_output=True,
        text=True,
        check=False,
    )
    return (done.stdout or done.stderr or f"{entry['file']}: failed\n") if done.returncode else ""


def main() -> int:
    build, *words = sys.argv[1:]
    entries = json.loads(Path(build, "compile_commands.json").read_text())
    chosen = [e for e in entries if not words or any(word in e["file"] for word in words)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        reports = dict.fromkeys(filter(None, pool.map(findings, chosen)))
    print("".join(reports), end="")
    return 1 if reports or not chosen else 0


if __name__ == "__main__":
    sys.exit(main())
