"""nnpackage folders and zips, through the command."""

import json
import zipfile

import numpy as np
import pytest
from harness import Input, random, single, twite

X, Y = np.arange(6, dtype=np.float32).reshape(2, 3), np.ones([2, 3], np.float32)
ONE = {"major-version": "1", "models": ["./sum.tflite", "unused.tflite"]}
# Listed against their running order, with one output that feeds two models.
THREE = {
    "models": ["in/negate.tflite", "square.tflite", "sum.tflite"],
    "model-types": ["tflite"] * 3,
    "pkg-inputs": ["2:0:0", "2:0:1"],
    "pkg-outputs": ["1:0:0", "0:0:0"],
    "model-connect": [{"from": "2:0:0", "to": ["0:0:0", "1:0:0"]}],
}


def files(manifest):
    small = random("float32", [1, 3])
    return {
        "metadata/MANIFEST": manifest
        if isinstance(manifest, bytes)
        else json.dumps(manifest).encode(),
        "sum.tflite": bytes(single("ADD", [X, Y])),
        "in/negate.tflite": bytes(single("NEG", [small])),
        "square.tflite": bytes(single("SQUARE", [small])),
    }


def folder(place, content):
    for name, data in content.items():
        (place / "p" / name).parent.mkdir(parents=True, exist_ok=True)
        (place / "p" / name).write_bytes(data)
    return place / "p"


def zipped(place, content, top=""):
    with zipfile.ZipFile(place / "p.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in content.items():
            archive.writestr(top + name, data)
    return place / "p.zip"


def zipped_on_a_mac(place, content):
    litter = {"__MACOSX/p/metadata/._MANIFEST": b"\0\5", "p/.DS_Store": b"\0"}
    return zipped(place, litter | {f"p/{name}": data for name, data in content.items()})


def outputs_of(path):
    place = path.parent
    np.save(place / "x.npy", X)
    np.save(place / "y.npy", Y)
    done = twite("run", path, "-i", place / "x.npy", "-i", place / "y.npy", "--out-dir", place)
    assert done.returncode == 0, done.stderr
    return [np.load(file) for file in sorted(place.glob("out*.npy"))]


def assert_refused(path, words):
    done = twite("inspect", path)
    assert done.returncode == 1, done.stderr
    assert words in done.stderr


@pytest.mark.parametrize("pack", [folder, zipped, zipped_on_a_mac])
@pytest.mark.parametrize(
    ("manifest", "wanted"),
    [
        (ONE, [X + Y]),
        (b"\xef\xbb\xbf" + json.dumps(ONE, indent=1).replace("\n", "\r\n").encode(), [X + Y]),
        (THREE, [(X + Y) ** 2, -(X + Y)]),
    ],
    ids=["one", "windows", "three"],
)
def test_runs(tmp_path, pack, manifest, wanted):
    np.testing.assert_array_equal(outputs_of(pack(tmp_path, files(manifest))), wanted)


def test_inspect_and_bench_cover_every_model(tmp_path):
    path = zipped(tmp_path, files(THREE))
    told = twite("inspect", path).stdout
    assert all(word in told for word in ("nnpackage", "ADD", "NEG", "SQUARE"))
    assert json.loads(twite("bench", path, "--json").stdout)["arena_bytes"] > 0


def links(*pairs):
    return {"model-connect": [{"from": source, "to": [target]} for source, target in pairs]}


def test_a_connection_between_other_scales_keeps_the_real_values(tmp_path):
    stored = np.int8([-20, -3, 0, 31])
    first = single("RESHAPE", [Input(stored, scale=0.5, zero=1), [4]])
    second = single("DEQUANTIZE", [Input(stored, scale=0.25, zero=-7)], ["float32"])
    manifest = {"models": ["a", "b"], "pkg-inputs": ["0:0:0"], "pkg-outputs": ["1:0:0"]}
    content = files(manifest | links(("0:0:0", "1:0:0"))) | {"a": bytes(first), "b": bytes(second)}
    np.save(tmp_path / "x.npy", stored)
    done = twite("run", folder(tmp_path, content), "-i", tmp_path / "x.npy", "--json")
    assert json.loads(done.stdout)["outputs"][0]["values"] == list(0.5 * (stored - 1))


@pytest.mark.parametrize("pack", [folder, zipped])
@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        (b"{", "JSON"),
        ({"models": []}, 'no "models"'),
        ({"models": [3]}, "strings"),
        ({"models": ["lost.tflite"]}, "lost.tflite"),
        ({"models": ["in/../../sum.tflite"]}, "leaves the package"),
        ({"models": ["/sum.tflite"]}, "leaves the package"),
        (ONE | {"model-types": ["tvn"]}, "tvn"),
        (THREE | {"pkg-outputs": ["1:0:1"]}, "no output"),
        (THREE | {"pkg-outputs": ["1:0"]}, "model:subgraph:position"),
        (THREE | links(("2:0:0", "0:0:0")), "fed 0 times"),
        (THREE | links(("1:0:0", "0:0:0"), ("0:0:0", "1:0:0")), "cycle"),
    ],
)
def test_bad_manifests(tmp_path, pack, manifest, words):
    assert_refused(pack(tmp_path, files(manifest)), words)


def test_links_must_stay_inside(tmp_path):
    path = folder(tmp_path, files({"models": ["link"]}))
    (path / "link").symlink_to("sum.tflite")
    np.testing.assert_array_equal(outputs_of(path), [X + Y])
    (path / "sum.tflite").rename(tmp_path / "p-sum.tflite")
    (path / "sum.tflite").symlink_to(tmp_path / "p-sum.tflite")
    assert_refused(path, "leaves the package")


def test_bad_zips(tmp_path):
    assert_refused(zipped(tmp_path, {"a": b"b"}), "not an nnpackage")
    assert_refused(zipped(tmp_path, files(ONE) | {"sum.tflite": bytes(90 << 20)}), "limit")
    path = zipped(tmp_path, files(ONE))
    path.write_bytes(path.read_bytes()[:-30])
    assert_refused(path, "sound zip")
