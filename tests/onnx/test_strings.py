"""Strings through moves, Python and the command."""

import json

import numpy as np
import pytest
import twite
from harness.command import keep_seed, run_twite
from harness.command import twite as command

from tests.onnx.nodes import Fed, Net, single
from tests.onnx.texts import ints

pytestmark = pytest.mark.in_process
WORDS = np.array([["red", "", "grün"], ["日本語", "red", "a\0b 🙂"]], object)


@pytest.mark.parametrize(
    ("kind", "operands", "attributes"),
    [
        ("Transpose", [], {}),
        ("Reshape", [ints(3, 2)], {}),
        ("Concat", [WORDS[::-1], Fed(WORDS + "s")], {"axis": 1}),
        ("Gather", [ints(2, 0)], {"axis": 1}),
        ("GatherElements", [ints(1, 0, 1)[None]], {}),
        ("ScatterND", [ints(1, 1)[None], np.array(["new"], object)], {}),
        ("Slice", [ints(2), ints(-9), ints(1), ints(-1)], {}),
        ("Split", [ints(1, 2)], {"axis": 1, "outputs": 2}),
        ("Tile", [ints(2, 2)], {}),
        ("Expand", [ints(2, 1, 1)], {}),
        ("Compress", [np.array([True, False, True])], {"axis": 1}),
        ("Equal", [WORDS[0]], {}),
        ("Equal", [Fed(WORDS[1])], {}),
        ("Cast", [], {"to": 8}),
    ],
)
def test_moves_and_equality(kind, operands, attributes):
    net = single(kind, Fed(WORDS), *operands, **attributes)
    content, inputs = net.model().SerializeToString(), list(net.inputs.values())
    wanted = [x.tolist() for x in net.peer_outputs()]
    for reference in False, True:
        got = twite.load(content, reference=reference).run(*inputs).values()
        assert [x.tolist() for x in got] == wanted
    saved = [np.asfortranarray(x.astype(">U9")) for x in inputs]
    assert [x.tolist() for x in run_twite(content, saved)] == wanted


@pytest.mark.parametrize("kind", ["Add", "Less", "Max"])
def test_arithmetic_is_refused(kind):
    with pytest.raises(twite.UnsupportedError, match="string"):
        twite.load(single(kind, Fed(WORDS), WORDS).model().SerializeToString())


def test_each_form_of_text_is_taken():
    model = twite.load(single("Identity", Fed(WORDS[0, :1])).model().SerializeToString())
    for given in ["é"], np.array(["é"]), np.array(["é".encode()]), np.array(["é"], "T"):
        assert model(given).tolist() == ["é"]
    assert model([b"\xff"]).tolist() == model(["\udcff"]).tolist() == ["\udcff"]
    with pytest.raises(TypeError, match="float32"):
        model(np.float32([1]))


def test_a_session_forgets_old_strings_and_keeps_those_in_use():
    net = Net()
    net.op("Concat", Fed(WORDS), Fed(WORDS), WORDS[:1], axis=0)
    content = net.model(is_open=True).SerializeToString()
    keep_seed(content)
    model = twite.load(content, memory_limit=8 << 20, threads=1)
    for turn in range(100):  # With all of these kept, it would pass its limit.
        a, b = ([[f"{turn} {side} {i} {'.' * 99}", "red", ""] for i in range(500)] for side in "ab")
        assert model(a, b).tolist() == [*a, *b, WORDS[0].tolist()]


def test_the_command_shows_strings_as_text(tmp_path):
    texts = ['"quoted"', "\x1b[2J", "grün"]
    (tmp_path / "m").write_bytes(single("Identity", Fed(WORDS[0])).model().SerializeToString())
    np.save(tmp_path / "x.npy", texts)
    arguments = tmp_path / "m", "-i", tmp_path / "x.npy"
    assert json.loads(command("run", *arguments, "--json").stdout)["outputs"][0]["values"] == texts
    assert '"\\x1B[2J" "grün"'.lower() in command("run", *arguments).stdout.lower()
    for name in "bench", "inspect", "compare":
        assert command(name, tmp_path / "m").returncode == 0
