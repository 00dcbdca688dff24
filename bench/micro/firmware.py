"""Builds a folder's net.c into a program for the host or a board, and runs it."""

import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
HERE = Path(__file__).resolve().parent
BOARD = HERE.parent.parent / "examples/micro"
STRICT = "-std=c99 -Wall -Wextra -Wpedantic -Wshadow -Wvla -Wmissing-prototypes -Werror"
GCC = "arm-none-eabi-gcc"
# Debian's GCC 12 fails on Helium.
CLANG = "clang-22 --target=arm-none-eabi -fshort-enums -isystem /usr/include/newlib"


@dataclass(frozen=True)
class Board:
    compiler: str
    cpu: str
    machine: str
    flash: int  # Where it has room for a large model.
    ram: int


ROOMY = "-global nrf51-soc.flash-size=0x2000000 -global nrf51-soc.sram-size=0x2000000"
HARD = "-mfloat-abi=hard"
BOARDS = {
    "m0": Board(GCC, "-mcpu=cortex-m0", f"microbit {ROOMY}", 0x40, 0x20000000),
    "m4": Board(GCC, f"-mcpu=cortex-m4 {HARD}", "mps2-an386", 0x21000000, 0x21800000),
    "m55": Board(CLANG, f"-mcpu=cortex-m55 {HARD}", "mps3-an547", 0x60000000, 0x62000000),
}


@dataclass
class Result:
    runs: list[list[Array]]  # Each run's outputs. With state, all again after a reset.
    arena: int
    stack: int = 0
    flash: int = 0  # Of the whole firmware.
    instructions: int = 0


def call(command: str, folder: Path, *more: object) -> str:
    words = [*command.split(), *map(str, more)]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, timeout=900)
    if done.returncode:
        raise RuntimeError(f"{' '.join(words)}: {done.returncode}\n{done.stdout}{done.stderr}")
    return done.stdout + done.stderr


def on_board(
    board: Board, folder: Path, driver: list[object], result: Result, level: str, counts: bool
) -> None:
    call(f"{board.compiler} {board.cpu} -mthumb {level} {STRICT} -c net.c", folder)
    places = f"-Wl,--defsym=FLASH={board.flash},--defsym=RAM={board.ram},-z,noexecstack"
    link = f"{GCC} {board.cpu} -mthumb -Os -DON_BOARD -nostartfiles {places} -o firmware"
    parts = ["-I", BOARD, "-T", BOARD / "board.ld", BOARD / "board.c", "net.o", "-lm"]
    call(link, folder, *driver, *parts)
    emulator = "qemu-system-arm -display none -semihosting -kernel firmware"
    said = call(f"{emulator} -M {board.machine} {'-icount shift=0' * counts}", folder)
    instructions, result.stack = map(int, said.split()[-2:])
    result.instructions = instructions * counts
    result.flash = sum(map(int, call("arm-none-eabi-size firmware", folder).split()[6:8]))


def run(
    folder: Path,
    target: str,
    runs: Sequence[Sequence[Array]],
    level: str = "-O2",
    counts: bool = False,
) -> Result:
    """`target` is one of BOARDS, or "host", which is sanitised. Counting is slower."""
    header = (folder / "net.h").read_text()
    facts = dict(re.findall(r"#define NET_(\w+) (.*)", header))
    (folder / "inputs.bin").write_bytes(b"".join(x.tobytes() for given in runs for x in given))
    passes = 2 if int(facts["STATE_BYTES"]) else 1
    driver: list[object] = [HERE / "driver.c", "-I.", f"-DRUNS={len(runs)}", f"-DPASSES={passes}"]
    for end in ("INPUT", "OUTPUT"):
        sizes = [facts[f"{end}_{i}_BYTES"] for i in range(int(facts[f"{end}S"]))]
        driver.append(f"-D{end}_BYTES={','.join([*sizes, '0'])}")
    result = Result([], int(facts["ARENA_BYTES"]))
    if target == "host":
        sanitised = "gcc -fsanitize=address,undefined -fno-sanitize-recover=all"
        call(f"{sanitised} -Og {STRICT} -c net.c", folder)
        call(f"{sanitised} -o program net.o", folder, *driver, "-lm")
        call("./program", folder)
    else:
        on_board(BOARDS[target], folder, driver, result, level, counts)
    types = re.findall(r"typedef (\w+?)(?:_t)? NET_OUTPUT_", header.replace("float ", "float32 "))
    with (folder / "outputs.bin").open("rb") as file:
        for _ in range(passes * len(runs)):
            result.runs.append([])
            for i, kind in enumerate(types):
                shape = list(map(int, re.findall(r"\d+", facts[f"OUTPUT_{i}_SHAPE"])))
                values = np.frombuffer(file.read(int(facts[f"OUTPUT_{i}_BYTES"])), kind)
                result.runs[-1].append(values.reshape(shape[: int(facts[f"OUTPUT_{i}_RANK"])]))
    return result
