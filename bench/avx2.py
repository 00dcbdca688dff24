"""Holds the peers to AVX2. Only OpenVINO has a setting for it; avx2.c does it for any library."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

from .runtimes import ROOT, Twite

LIBRARY = Twite.build() / "bench-avx2.so"


def is_wanted() -> bool:
    return os.environ.get("TWITE_ISA") == "avx2"


def hold() -> bool:
    """For this process, before it imports a peer. Whether that holds every peer."""
    os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
    if not LIBRARY.exists():
        return False
    hide = ctypes.CDLL(str(LIBRARY)).hide_beyond_avx2
    hide.restype = ctypes.c_bool
    return bool(hide())


def prepare() -> str:
    """Builds the library, and says which peers will be held."""
    LIBRARY.unlink(missing_ok=True)
    source = Path(__file__).with_suffix(".c")
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", LIBRARY], check=False)
    trial = [sys.executable, "-c", f"import sys, {__name__} as m; sys.exit(not m.hold())"]
    if subprocess.run(trial, cwd=ROOT, check=False).returncode:
        return (
            "Only OpenVINO is held to AVX2. LiteRT, ONNX Runtime, ncnn and MNN have no such "
            "setting, and this machine cannot trap CPUID, so they use all that the CPU has."
        )
    return (
        "Every peer is held to AVX2 without VNNI, by trapping CPUID in its process. The traps "
        "delay a peer's first result a little, so take those from a run without TWITE_ISA."
    )
