"""Twite as `make install` leaves it, from the last commit. It is compiled the quickest way."""

import shutil

import pytest
from harness import ROOT

from tests.install.tools import QUICKLY, sh


def install(source, flags):
    """The prefix is then moved and the sources removed, so that nothing can lean on either."""
    staged, prefix = source.parent / "staged", source.parent / "moved"
    sh("make", "-C", source, "install", f"PREFIX={staged}", f"CMAKE_FLAGS={QUICKLY} {flags}")
    shutil.rmtree(source)
    return staged.rename(prefix)


@pytest.fixture(scope="session")
def whole(tmp_path_factory):
    """From a source archive, with the debugging data that abidw reads."""
    place = tmp_path_factory.mktemp("archive")
    sh("git", "-C", ROOT, "archive", "--prefix=twite/", "-o", place / "twite.tar.gz", "HEAD")
    sh("tar", "-C", place, "-xf", place / "twite.tar.gz")
    return install(place / "twite", "-DCMAKE_C_FLAGS=-g")


@pytest.fixture(scope="session")
def trimmed(tmp_path_factory):
    """From a git clone, with one reader and no command."""
    source = tmp_path_factory.mktemp("clone") / "twite"
    sh("git", "clone", "--quiet", ROOT, source)
    return install(source, "-DTWITE_ONNX=OFF -DTWITE_MS=OFF -DTWITE_CLI=OFF")


@pytest.fixture(params=["whole", "trimmed"], ids=["archive", "clone"])
def prefix(request):
    return request.getfixturevalue(request.param)
