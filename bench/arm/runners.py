"""Builds the programs that run a model under qemu, and counts one run of each."""

import os
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np

from ..binding import Array
from ..runtimes import ROOT, Task
from .cycles import Block, read_blocks

HERE = Path(__file__).parent
FOLDER = ROOT / "build/counts"
PLUGIN = FOLDER / "count_blocks.so"


@dataclass(frozen=True)
class Target:
    cpu: str  # As qemu names it.
    part: str  # As Linux does. The peers choose their kernels by this.
    cores: tuple[str, ...]  # As llvm-mca does: a little core and a big one.
    build: str = "build/arm"
    qemu: str = "qemu-aarch64"
    precision: str = "f32"

    @property
    def has_peer(self) -> bool:
        return self.qemu == "qemu-aarch64" and self.precision == "f32"


# llvm-mca's Neoverse N1 and V2 are its models of the Cortex-A76 and X3.
TARGETS = {
    "neon": Target("cortex-a53", "0xd03", ("cortex-a55", "neoverse-n1")),
    "neondot": Target("cortex-a76", "0xd0b", ("cortex-a55", "neoverse-n1")),
    "neoni8mm": Target("max,sve=off,sme=off,pauth=off", "0xd4e", ("cortex-a510", "neoverse-v2")),
    "f16": Target("cortex-a76", "0xd0b", ("cortex-a55", "neoverse-n1"), precision="f16"),
    "arm32": Target("cortex-a7", "0xc07", (), "build/arm32", "qemu-arm"),
}


@dataclass(frozen=True)
class Peer:
    name: str
    package: str
    library: str  # The start of its path in the wheel.
    soname: str
    program: str

    @property
    def folder(self) -> Path:
        return FOLDER / f"{self.package}-{version(self.package)}"


PEERS = {
    ".tflite": Peer(
        "LiteRT", "ai-edge-litert", "ai_edge_litert/libLiteRt.so", "libLiteRt.so", "run_litert"
    ),
    ".onnx": Peer(
        "ONNX Runtime",
        "onnxruntime",
        "onnxruntime/capi/libonnxruntime.so",
        "libonnxruntime.so.1",
        "run_onnxruntime",
    ),
}


def build_peer(peer: Peer) -> None:
    """From the AArch64 wheel of the release that the other benchmarks use."""
    library, program = peer.folder / peer.soname, peer.folder / peer.program
    if not library.exists():
        platforms = [f"--platform=manylinux_2_{minor}_aarch64" for minor in (27, 28)]
        flags = ["--quiet", "--no-deps", "--only-binary=:all:", f"--dest={peer.folder}"]
        wanted = f"{peer.package}=={version(peer.package)}"
        subprocess.run(
            [sys.executable, "-m", "pip", "download", *flags, *platforms, wanted], check=True
        )
        with zipfile.ZipFile(next(peer.folder.glob("*.whl"))) as wheel:
            member = next(name for name in wheel.namelist() if name.startswith(peer.library))
            library.write_bytes(wheel.read(member))
    drivers = ROOT / "tests/embedding"
    sources = [HERE / f"{peer.program}.c", drivers / "driver.c", library]
    flags = ["-O2", f"-I{drivers}", f"-I{ROOT / 'compat'}", "-Wl,-rpath,$ORIGIN"]
    subprocess.run(["aarch64-linux-gnu-gcc", *flags, *sources, "-o", program], check=True)


def root_for(target: Target) -> Path:
    """Files that the emulated program sees in place of the host's: libraries, and one core."""
    root = FOLDER / f"root-{target.part}"
    if not root.exists():
        files = {f"sys/devices/system/cpu/{name}": "0\n" for name in ("possible", "present")}
        files["proc/cpuinfo"] = (
            "processor\t: 0\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
            f"CPU variant\t: 0x1\nCPU part\t: {target.part}\nCPU revision\t: 0\n\n"
        )
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        (root / "lib").symlink_to("/usr/aarch64-linux-gnu/lib")
    return root


def prepare() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    subprocess.run(
        ["cc", "-O2", "-shared", "-fPIC", HERE / "count_blocks.c", "-o", PLUGIN], check=True
    )
    for peer in PEERS.values():
        build_peer(peer)
    for target in TARGETS.values():
        root_for(target)


def count(target: Target, command: list[str | Path], out: Path) -> list[Block]:
    qemu = [target.qemu, "-cpu", target.cpu, "-L", str(root_for(target))]
    quiet = {**os.environ, "TWITE_ISA": "", "ORT_DISABLE_TELEMETRY": "1"}
    done = subprocess.run(
        [*qemu, "-plugin", f"{PLUGIN},out={out}", *command],
        capture_output=True,
        text=True,
        env=quiet,
        check=False,
    )
    if done.returncode or not out.stat().st_size:
        raise RuntimeError(f"{command[0]} failed on {target.cpu}: {done.stderr[-2000:]}")
    return read_blocks(out, target.qemu == "qemu-aarch64")


def save_inputs(task: Task, folder: Path) -> list[Path]:
    paths = [folder / f"in{i}.npy" for i in range(len(task.inputs))]
    for path, values in zip(paths, task.inputs, strict=True):
        np.save(path, values)
    return paths


def count_twite(target: Target, task: Task) -> tuple[list[Block], list[Array]]:
    """With its outputs."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command: list[str | Path] = [ROOT / target.build / "tests/embedding/run_arrays", "run"]
        command += [task.path, "--out-dir", folder, "--threads", "1", "--marked"]
        command += ["--precision", target.precision]
        command += [word for path in save_inputs(task, folder) for word in ("-i", path)]
        blocks = count(target, command, folder / "blocks")
        return blocks, [np.load(folder / f"out{i}.npy") for i in range(len(task.output_names))]


def count_peer(target: Target, task: Task) -> list[Block]:
    """A release's count does not change, so it is kept."""
    peer = PEERS[task.path.suffix]
    kept = peer.folder / f"{target.part}-{task.name.replace('/', '-')}-{task.path.stat().st_size}"
    if not kept.exists():
        with tempfile.TemporaryDirectory(dir=peer.folder) as name:
            inputs, out = save_inputs(task, Path(name)), Path(name, "blocks")
            count(target, [peer.folder / peer.program, task.path, *inputs], out)
            out.rename(kept)
    return read_blocks(kept)
