"""The command's JSON keys and their types, which scripts rely on: they may only be added to."""

import json
from pathlib import Path

import numpy as np
import pytest
from harness import BUILD, ROOT, Model, random, twite

from tests.metadata import FILES, NORMALIZATION, SOUND, appended, described, tflite

DEMO, PICTURE = ROOT / "demo/fashion.tflite", ROOT / "demo/picture.png"
LABELS = "--labels", ROOT / "demo/labels.txt"
DELEGATE = "--delegate", BUILD / "delegates/twite-opencl.so"

pytestmark = pytest.mark.usefixtures("in_scratch")


def numbers(keys):
    return dict.fromkeys(keys.split(), float)


def texts(keys):
    return dict.fromkeys(keys.split(), str)


TENSOR = texts("name type") | {"shape": [float]}
END = TENSOR | {
    "free_axes": [float],
    "quantization": {"scales": [float], "zero_points": [float], "axis": float},
    "dim_names": [str],
    "mean": [float],
    "std": [float],
    "sample_rate": float,
    "labels_file": str,
}
ENDS = {"inputs": [END], "outputs": [END]}
CLASS = numbers("index score") | texts("label")
DEVICE = texts("name kind driver")
PLACEMENT = (
    texts("name")
    | {"device": DEVICE}
    | numbers("partitions cached_partitions delegated_nodes cpu_nodes")
)
DIFFERENCE = TENSOR | {"departs": bool} | numbers("error largest_difference largest_value nans")
STEP = (
    texts("op kernel") | {"output": TENSOR} | numbers("nodes ms share multiplies gmac_per_s bytes")
)

INSPECT = {
    **texts("format isa arena_error error metadata_error"),
    **numbers("variables arena_bytes weight_bytes multiplies archive_bytes"),
    "metadata": [texts("key text") | numbers("bytes") | {"custom": bool}],
    **ENDS,
    "signatures": [texts("name") | ENDS],
    "operators": [texts("name") | numbers("nodes")],
    "unsupported": [texts("name reason") | numbers("nodes")],
    "delegate": PLACEMENT | {"nodes": [texts("op name reason") | numbers("partition")]},
}
RUN = {
    **texts("file error"),
    "outputs": [TENSOR | {"classes": [CLASS], "values": [float]}],
    "detections": [CLASS | numbers("left top right bottom")],
}
BENCH = {
    **numbers("median_ms min_ms first_result_ms peak_rss_bytes arena_bytes threads runs"),
    **texts("isa"),
    "delegate": PLACEMENT,
    "limits": numbers("float_gmac_per_s integer_gmac_per_s gb_per_s"),
    "steps": [STEP],
}
COMPARE = {
    "outputs": [DIFFERENCE],
    "tensors": [DIFFERENCE],
    "first_departure": str,
    "first_nan": TENSOR | numbers("element"),
    "delegate": PLACEMENT,
}
DEVICES = {"delegates": [texts("name error") | {"devices": [DEVICE]}]}

SCORE = numbers("loss accuracy")
TRAIN = texts("status model labels run") | {
    "classes": [numbers("index training held_out") | texts("label")],
    "settings": numbers("layers held_out batch_size learning_rate momentum weight_decay clip_norm")
    | texts("optimizer seed")
    | {"same_classes": bool},
    "trained_weights": float,
    "epochs": [numbers("epoch seconds") | {"training": SCORE, "held_out": SCORE}],
}


def paths(value, path=""):
    """Each leaf's place and type, of a document or of its outline."""
    if isinstance(value, dict):
        return {leaf for key, item in value.items() for leaf in paths(item, f"{path}.{key}")}
    if isinstance(value, list):
        return {leaf for item in value for leaf in paths(item, f"{path}[]")}
    return {(path, value if isinstance(value, type) else type(value))}


def pinned(outline, *commands):
    """Between them, the commands print exactly the outline's keys."""
    printed = [twite(*command, "--json").stdout for command in commands]
    lines = [
        part for text in printed for part in ([text] if text[1] == "\n" else text.splitlines())
    ]
    assert set().union(*(paths(json.loads(line, parse_int=float)) for line in lines)) == paths(
        outline
    )


def save(name, model):
    with open(name, "wb") as file:
        file.write(bytes(model))
    return name


def curve(op):
    m = Model()
    return save(op, m.output(m.op(op, [m.input("float32", [64], signature=[-1])])))


def test_inspect():
    scaled, odd, custom = Model(), Model(), Model()
    for kind in {"scale": [1, 2], "axis": 1}, {"scale": 1}:
        scaled.output(scaled.input("int8", [1, 2], signature=[-1, 2], **kind))
    odd.output(odd.op("RESHAPE", [odd.input("float32", [1], signature=[-1]), [2, 2]]))
    custom.output(custom.custom("Mine", [custom.input("float32", [1])]))
    port = {2: ["batch", ""], 3: SOUND, 4: [NORMALIZATION], 6: FILES}
    labelled = appended(described({3: [{2: [port], 3: [port]}]}), {"labels": ""})
    damaged = tflite(("TFLITE_METADATA", b"?"))
    models = {"scaled": scaled, "odd": odd, "custom": custom, "full": labelled, "bad": damaged}
    pinned(
        INSPECT,
        *(["inspect", save(*item)] for item in models.items()),
        ["inspect", DEMO, *DELEGATE],
    )


def test_run():
    detector = Model()
    detector.input("uint8", [1, 28, 28, 1])
    for values in [[[0, 0, 1, 1]]], [[0]], [[1]], [1]:
        detector.output(detector.op("ABS", [detector.const(np.float32(values))]))
    pinned(
        RUN,
        ["run", DEMO, "-i", PICTURE],
        ["run", DEMO, "--each", PICTURE, "absent", *LABELS],
        ["run", save("detector", detector), "-i", PICTURE, *LABELS],
    )


def test_bench():
    pinned(BENCH, ["bench", DEMO, "--profile", "--report", "page.html", *DELEGATE])


def test_compare():
    np.save("x.npy", np.append(random("float32", [7]), np.float32("nan")))
    pinned(
        COMPARE,
        ["compare", curve("ABS"), curve("NEG"), "-i", "x.npy"],
        ["compare", DEMO, *DELEGATE],
    )


def test_devices():
    pinned(DEVICES, ["devices", *DELEGATE], ["devices", "--delegate", "absent"])


def test_train():
    for name in "ab":
        Path("data", name).mkdir(parents=True)
        for number in "12":
            Path("data", name, number).symlink_to(PICTURE)
    pinned(TRAIN, ["train", DEMO, "data", "--out", "tuned.tflite", "--epochs", 1])
