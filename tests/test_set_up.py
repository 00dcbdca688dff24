"""Which of the Makefile's targets may install packages, against stand-ins for Debian's tools."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import ROOT


@pytest.mark.usefixtures("in_scratch")
@pytest.mark.parametrize("target", ["all", "install", "packages", "demo", "test", "bench"])
def test_a_missing_package(target):
    here = Path.cwd()
    for name, script in {
        "dpkg-query": 'case "$*" in *libpopt-dev) exit 1;; esac; echo "install ok installed"',
        "apt-get": f'echo "$*" >>"{here}/asked"; exit 1',
        "id": "echo 0",
    }.items():
        Path(name).write_text(f"#!/bin/sh\n{script}\n")
        Path(name).chmod(0o755)
    path = {"PATH": f"{here}:{os.environ['PATH']}"}
    done = subprocess.run(["make", "-C", ROOT, target], env=path, capture_output=True, check=False)
    assert done.returncode
    if target in ("all", "install"):
        assert b"sudo apt-get install libpopt-dev\n" in done.stderr
        assert not Path("asked").exists()
    else:
        assert Path("asked").read_text().endswith(" libpopt-dev\n")
