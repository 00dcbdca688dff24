"""Other people's packages, unchanged, give the same answers on Twite as on ONNX Runtime."""

import pytest

from bench.clients.client import PEER, TWITE, difference, measure
from bench.clients.roster import CLIENTS


@pytest.mark.parametrize("name", CLIENTS)
def test_a_package_gives_the_same_answers_with_no_new_warning(name):
    theirs, ours = (measure(CLIENTS[name], runtime, threads=2) for runtime in (PEER, TWITE))
    assert difference(CLIENTS[name], ours.answers, theirs.answers) is None
    assert set(ours.stderr.splitlines()) <= set(theirs.stderr.splitlines())
