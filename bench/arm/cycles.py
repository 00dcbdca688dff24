"""Blocks of counted code, and the cycles that llvm-mca's model of a core gives them."""

import re
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

COVERED = 0.99  # Of the instructions. The others are taken to run at the same rate.
ITERATIONS = 24
TARGET = ["-mattr=+v8.6a,+fullfp16,+dotprod,+i8mm,+bf16"]


@dataclass(frozen=True)
class Block:
    runs: int
    length: int
    function: str
    code: bytes

    @property
    def instructions(self) -> int:
        return self.runs * self.length


def ends_in_branch(block: Block) -> bool:
    return block.code[-1] >> 2 & 7 == 0b101


def read_blocks(path: Path, is_aarch64: bool = True) -> list[Block]:
    """What count_blocks.c wrote, the busiest first. Blocks that qemu cut are joined."""
    found: dict[int, Block] = {}
    for start, runs, length, function, code in map(str.split, path.read_text().splitlines()):
        earlier = found[int(start)].runs if int(start) in found else 0
        found[int(start)] = Block(int(runs) + earlier, int(length), function, bytes.fromhex(code))
    for address in sorted(found) if is_aarch64 else []:
        while not ends_in_branch(block := found[address]):
            rest = found.get(address + len(block.code))
            if not rest or rest.runs < block.runs:
                break
            found[address + len(block.code)] = replace(rest, runs=rest.runs - block.runs)
            found[address] = replace(
                block, length=block.length + rest.length, code=block.code + rest.code
            )
    return sorted(found.values(), key=lambda block: -block.instructions)


def total(blocks: list[Block]) -> int:
    return sum(block.instructions for block in blocks)


def through(command: list[str], text: str) -> str:
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def listings(blocks: list[Block]) -> list[list[str]]:
    """Each block's AArch64 instructions."""
    text = through(
        ["llvm-mc-19", "--disassemble", "-triple=aarch64", *TARGET],
        " ".join(hex(byte) for block in blocks for byte in block.code),
    )
    lines = iter(line for line in text.splitlines() if not line.lstrip().startswith((".", "//")))
    return [[next(lines) for _ in range(block.length)] for block in blocks]


def cycles_each(blocks: list[Block], core: str) -> list[float]:
    """For one pass through each block, as a loop whose loads all hit the first cache."""
    # The model has no timing for a call.
    regions = ("\n".join(["# LLVM-MCA-BEGIN", *x, "# LLVM-MCA-END"]) for x in listings(blocks))
    source = re.sub(r"^\s*(bl|blr|svc)\s.*$", "nop", "\n".join(regions), flags=re.MULTILINE)
    flags = [f"-mcpu={core}", f"-iterations={ITERATIONS}", "-all-views=0", "-summary-view"]
    report = through(["llvm-mca-19", "-mtriple=aarch64", *TARGET, *flags], source)
    return [int(found) / ITERATIONS for found in re.findall(r"Total Cycles: +(\d+)", report)]


def cycles(blocks: list[Block], core: str) -> float:
    """For the whole run."""
    busiest, left = [], COVERED * total(blocks)
    for block in blocks:
        if left > 0:
            busiest.append(block)
            left -= block.instructions
    each = zip(busiest, cycles_each(busiest, core), strict=True)
    return sum(block.runs * one for block, one in each) * total(blocks) / total(busiest)
