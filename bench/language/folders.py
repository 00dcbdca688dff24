"""Where the models are kept, and how a missing one is made."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "build/language"


def python_with(requirements: str) -> Path:
    """The exporters need different releases of one package, so there are several environments."""
    environment = ROOT / f"build/venv-{requirements}"
    needs = ROOT / f"requirements/{requirements}.txt"
    subprocess.run([ROOT / "scripts/need-python", environment, needs], stdout=2, check=True)
    return environment / "bin/python"


def model(name: str) -> Path:
    if not (FOLDER / name).exists():
        python = python_with("language-exports")
        subprocess.run([python, "-m", "bench.language.make", name], cwd=ROOT, check=True)
    return FOLDER / name
