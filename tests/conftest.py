import os
import sys

import pytest
from harness.command import BUILD
from harness.data import reseed

# The package that CMake leaves in the build folder, for the tests and the processes they start.
sys.path.insert(0, str(BUILD / "python"))
os.environ["PYTHONPATH"] = str(BUILD / "python")


@pytest.fixture(autouse=True)
def seeded(request):
    """A test's random values depend on its name alone, not on which tests ran before it."""
    reseed(request.node.name)


@pytest.fixture
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
