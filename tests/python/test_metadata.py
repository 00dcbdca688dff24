"""What a file says of itself, against the formats' own libraries, from Python and the command."""

import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import twite
import twite.litert
import twite.onnxruntime
from ai_edge_litert import interpreter as litert
from ai_edge_litert import schema_py_generated as schema
from harness import twite as command
from harness.ms import TAGS, MsModel
from numpy.testing import assert_array_equal

from tests.metadata import DESCRIBED, FILES, appended, described, flatbuffer, tflite
from tests.onnx.texts import parse
from tests.peers import test_package as packages
from tests.python import models
from tests.python import test_files as files

pytestmark = [pytest.mark.in_process, pytest.mark.usefixtures("in_scratch")]
SMALL = 256 << 10
X = np.float32([[1, 2]])
PROPERTIES = [
    ("thé", "日本語 🙂"),
    ("", "no key"),
    ("no value", ""),
    ("twice", "first"),
    ("producer", "not the field"),
    ("zero\0inside", "a\0b"),
    ("twice", "second"),
]


def save(content):
    Path("model").write_bytes(content)
    return Path("model")


def inspect(*flags):
    return json.loads(command("inspect", "model", "--json", *flags).stdout)


def onnx_model(properties=PROPERTIES, graph="(float[n, 2] x) => (float[n, 2] y) { y = Neg(x) }"):
    model = parse(graph)
    for key, value in properties:
        model.metadata_props.add(key=key, value=value)
    return model


# ---- ONNX


@pytest.mark.parametrize("version", [None, 0, -5, 2**62])
def test_onnx_fields_and_properties(version):
    source = onnx_model()
    source.producer_name, source.producer_version, source.domain = "maker", "1.2", "org.example"
    source.doc_string, source.graph.doc_string = "of the\nmodel", "of the graph"
    if version is not None:
        source.model_version = version
    path = save(source.SerializeToString())
    theirs = onnxruntime.InferenceSession(path).get_modelmeta()
    ours = twite.onnxruntime.InferenceSession(path).get_modelmeta()
    assert vars(ours) == {name: getattr(theirs, name) for name in vars(ours)}

    metadata = twite.load(path).metadata
    assert {k: v.decode() for k, v in metadata.custom.items()} == theirs.custom_metadata_map
    assert not metadata.is_damaged
    assert metadata.fields == {
        "description": source.doc_string,
        "domain": source.domain,
        "producer": source.producer_name,
        "producer_version": source.producer_version,
        "ir_version": str(source.ir_version),
        "graph_name": source.graph.name,
        "graph_description": source.graph.doc_string,
        "opset": "17",
        "opset:local": "1",
    } | ({} if version is None else {"version": str(version)})

    shown = [entry for entry in inspect()["metadata"] if entry["custom"]]
    assert [(e["key"], e["bytes"], e.get("text")) for e in shown] == [
        (key.replace("\0", "\ufffd"), len(value.encode()), None if "\0" in value else value)
        for key, value in PROPERTIES
    ]


def test_onnx_dimension_names():
    source = onnx_model(
        graph="""(float[4] w, float[batch, ?, 4] x, float scalar) => (float[batch, t, 4] y, z)
                 <float[4] w = {1, 2, 3, 4}> { y = Mul(x, w) z = Neg(scalar) }"""
    )
    source.graph.output[0].type.tensor_type.shape.dim[1].dim_param = "durée"
    source.graph.output[1].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    path = save(source.SerializeToString())
    ours, theirs = (ort.InferenceSession(path) for ort in (twite.onnxruntime, onnxruntime))
    shapes = [a.shape for a in theirs.get_inputs() + theirs.get_outputs()]
    assert [a.shape for a in ours.get_inputs() + ours.get_outputs()] == shapes
    names = [tuple(dim if isinstance(dim, str) else None for dim in shape) for shape in shapes]
    assert names[2] == ("batch", "durée", None)
    model = twite.load(path, keep=["x"])
    assert [info.dim_names for info in model.inputs + model.outputs] == [*names, (None,) * 3]
    shown = inspect()
    assert [end.get("dim_names") for end in shown["inputs"] + shown["outputs"]] == [
        [name or "" for name in each] or None for each in names
    ]
    assert 'float32[?,?,4], axis 0 "batch", axis 1 "durée"' in command("inspect", path).stdout


def test_names_of_another_rank_are_not_given_to_the_axes():
    source = onnx_model(graph="(float[1, 2] x) => (float[stale] y) { y = Neg(x) }")
    (output,) = twite.load(save(source.SerializeToString())).outputs
    assert (output.shape, output.dim_names) == ((1, 2), (None, None))
    assert "stale" not in command("inspect", "model").stdout


def test_a_damaged_property_does_not_stop_a_run():
    cut_short = b"\x72\x03\x0a\x7fk"  # Its key claims 127 bytes.
    after = onnx.ModelProto(metadata_props=[{"key": "after", "value": "2"}])
    content = onnx_model([("before", "1")]).SerializeToString() + cut_short
    model = twite.load(save(content + after.SerializeToString()))
    assert_array_equal(model(X), -X)
    assert model.metadata.is_damaged and model.metadata.custom == {"before": b"1", "after": b"2"}
    assert "damaged" in inspect()["metadata_error"]
    for ort in onnxruntime, twite.onnxruntime:
        with pytest.raises(Exception) as caught:
            ort.InferenceSession("model")
        assert type(caught.value).__name__ == "InvalidProtobuf"


def test_large_values_take_memory_only_when_asked_for():
    values = {"fits": "a" * SMALL, "over": "b" * (SMALL + 1), "huge": "c" * (8 << 20)}
    path = save(onnx_model(values.items()).SerializeToString())
    lean, whole = twite.load(path, memory_limit=1 << 20), twite.load(path, keep_metadata=True)
    session = twite.onnxruntime.InferenceSession(path)
    sizes = [(e["bytes"], "text" in e) for e in inspect("--memory-limit", "1M")["metadata"][-3:]]
    assert sizes == [(SMALL, True), (SMALL + 1, False), (8 << 20, False)]
    assert inspect()["metadata"][-1]["text"] == values["huge"]
    files.overwrite()
    assert lean.metadata.custom == {"fits": values["fits"].encode(), "over": None, "huge": None}
    assert whole.metadata.custom == {key: value.encode() for key, value in values.items()}
    assert session.get_modelmeta().custom_metadata_map == values


def test_the_command_keeps_text_as_text():
    source = onnx_model([("\x1b[2J", "line\nbreak\u202e"), ("long", "x" + "é" * 500)])
    source.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "\x07"
    source.opset_import.add(domain="\r", version=2)
    text = command("inspect", save(source.SerializeToString())).stdout
    assert text.replace("\n", "").isprintable()
    assert r'"\x1b[2J": "line\x0abreak\xe2\x80\xae"' in text
    assert f'"long": "x{"é" * 99}"... (1001 bytes)' in text
    assert r'axis 0 "\x07"' in text and r'opset:\x0d: "2"' in text


# ---- TFLite, Circle, MindSpore Lite and packages


@pytest.mark.parametrize("kind", [{}, {"outside": True}, {"identifier": b"CIR0", "version": 0}])
def test_tflite_entries(kind):
    entries = [("version", b"1.5\0\0"), ("clé", b"\xff\1"), ("", b""), ("2", b"a"), ("2", b"b")]
    metadata = twite.load(save(bytes(tflite(*entries, **kind)))).metadata
    theirs = schema.ModelT.InitFromPackedBuf(bytes(tflite(*entries)))
    assert metadata.fields == {"description": theirs.description.decode()}
    assert metadata.custom == {
        entry.name.decode(): bytes(theirs.buffers[entry.buffer].data) for entry in theirs.metadata
    }
    shown = [(entry["key"], entry.get("text")) for entry in inspect()["metadata"][1:]]
    assert shown == [("version", "1.5"), ("clé", None), ("", ""), ("2", "a"), ("2", "b")]
    assert '"clé": 2 bytes' in command("inspect", "model").stdout


@pytest.mark.parametrize("harm", [files.overwrite, files.truncate])
def test_tflite_s_own_metadata_outlives_the_file(harm):
    loaded = twite.load(save(appended(described(), {"notes": "", "é.txt": "no\nyes\n"})))
    harm()
    for model in loaded, pickle.loads(pickle.dumps(loaded)):
        assert model.metadata.fields == {
            "description": "Écrit à la main",
            "name": "Négation",
            "long_description": "It turns signs.",
            "version": "v3",
            "author": "Someone",
            "license": "Apache 2.0",
        }
        (x,), (y,) = model.inputs, model.outputs
        assert (x.mean, x.std, x.sample_rate) == ((127.5,), (1, 2, 4), 16000)
        assert (x.dim_names, x.labels_file) == (("batch", None), None)
        assert (y.mean, y.sample_rate, y.labels_file) == (None, None, "é.txt")
        assert (model.packed_file(y.labels_file), model.packed_file("notes")) == (b"no\nyes\n", b"")
        with pytest.raises(twite.InvalidError, match="fr: the model does not hold"):
            model.packed_file("fr")


def test_a_model_that_cannot_run_is_described():
    content = described(op="Mine")
    archive_bytes = len(save(appended(content, {"é.txt": "a"})).read_bytes()) - len(content)
    shown, text = inspect(), command("inspect", "model").stdout
    assert shown["unsupported"] and shown["archive_bytes"] == archive_bytes
    assert (shown["inputs"][0]["std"], shown["outputs"][0]["labels_file"]) == ([1, 2, 4], "é.txt")
    assert 'axis 0 "batch", mean [127.5], std [1, 2, 4], 16000 Hz' in text
    assert 'author: "Someone"' in text and 'labels in "é.txt"' in text


@pytest.mark.parametrize("form", ["deflated", "commented", "concatenated", "zip64"])
def test_forms_of_archive(form, monkeypatch):
    packed = {"first": b"1" * 999, "second": bytes(range(256))}
    if form == "zip64":
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 0)
    content = (
        described() + appended(b"", packed)
        if form == "concatenated"
        else appended(
            described(),
            packed,
            zipfile.ZIP_DEFLATED if form == "deflated" else zipfile.ZIP_STORED,
            b"-" * 65535 if form == "commented" else b"",
        )
    )
    assert (b"PK\6\6" in content) == (form == "zip64")
    model = twite.load(save(content))
    assert {name: model.packed_file(name) for name in packed} == packed


def test_a_large_archive_takes_memory_only_when_asked_for():
    path = save(appended(described(), {"vocabulary": bytes(8 << 20), "é.txt": "no\nyes\n"}))
    np.save("x.npy", -X)
    done = command("run", path, "-i", "x.npy", "--top", "1", "--memory-limit", "1M")
    assert done.stdout.split()[-1] == "yes"
    lean, whole = twite.load(path, memory_limit=1 << 20), twite.load(path, keep_metadata=True)
    files.truncate()
    assert whole.packed_file("vocabulary") == bytes(8 << 20)
    with pytest.raises(twite.InvalidError, match="keep_metadata"):
        lean.packed_file("é.txt")


def test_any_byte_of_the_metadata_or_the_archive_may_be_damaged():
    sound, inner = appended(described(), {"é.txt": "no\nyes\n"}), flatbuffer(DESCRIBED)
    start, told, refused = sound.index(inner), 0, 0
    for at in [*range(start, start + len(inner)), *range(len(described()), len(sound))]:
        model = twite.load(sound[:at] + bytes([sound[at] ^ 0xC1]) + sound[at + 1 :], threads=1)
        assert_array_equal(model(X), -X)
        told += model.metadata.is_damaged
        try:
            assert model.packed_file("é.txt") == b"no\nyes\n"
        except twite.Error:
            refused += 1
    assert told > 50 and refused > 20


def test_one_damaged_part_does_not_hide_the_others():
    no_std = {0: np.uint8(1), 1: {0: np.float32([1])}}
    root = {0: "kept", 3: [{2: [{4: [no_std]}], 3: [{6: FILES}]}]}
    m = tflite(("lost", b"1"), ("TFLITE_METADATA", flatbuffer(root)))
    m.file.metadata[0].buffer = 99
    model = twite.load(save(bytes(m)))
    assert model.metadata.is_damaged and list(model.metadata.custom) == ["TFLITE_METADATA"]
    assert (model.metadata.fields["name"], model.inputs[0].mean) == ("kept", None)
    assert model.outputs[0].labels_file == "é.txt"
    np.save("x.npy", X)
    done = command("run", "model", "-i", "x.npy")
    assert done.returncode == 0 and done.stderr.count("metadata is damaged") == 1


def test_entries_that_share_a_buffer_cannot_multiply_the_memory():
    m = tflite(("shared", bytes(SMALL)))
    m.file.metadata *= 2000
    model = twite.load(bytes(m), memory_limit=8 << 20)
    assert model.metadata.custom == {"shared": bytes(SMALL)}
    assert_array_equal(model(X), -X)


def test_mindspore_fields():
    m = MsModel()
    m.op(TAGS["Neg"], [m.feed(X)])
    m.more = {0: "réseau"}
    assert twite.load(bytes(m)).metadata.fields == {
        "name": "réseau",
        "version": "MindSpore Lite 2.0.0",
    }


@pytest.mark.parametrize("names", ["a", "ab"])
def test_a_package_has_the_metadata_of_its_only_model(names):
    manifest = {"models": list(names)}
    if names == "ab":
        manifest |= {"pkg-inputs": ["0:0:0"], "pkg-outputs": ["1:0:0"]}
        manifest |= packages.links(("0:0:0", "1:0:0"))
    members = dict.fromkeys(names, described())
    model = twite.load(packages.folder(Path(), packages.files(manifest) | members))
    assert model.metadata.fields.get("name") == ("Négation" if names == "a" else None)
    assert (model.inputs[0].mean, model.outputs[0].labels_file) == ((127.5,), "é.txt")


# ---- The file's own tables


def test_every_subgraph_is_numbered_as_litert_numbers_it():
    ours, theirs = (
        lite.Interpreter(model_content=models.two_signatures()) for lite in (twite.litert, litert)
    )
    assert ours.num_subgraphs() == theirs.num_subgraphs() == 2
    for index in range(2):
        assert repr(ours.get_tensor_details(index)) == repr(theirs.get_tensor_details(index))


def test_damage_in_a_subgraph_that_never_runs_stops_only_its_listing():
    m = tflite()
    m.subgraph().tensor("float32", [3], name="unused")
    content = bytes(m).replace(b"\6\0\0\0unused", b"\6\0\0\7unused")
    it = twite.litert.Interpreter(model_content=content)
    assert [detail["shape"].tolist() for detail in it.get_tensor_details()] == [[1, 2]] * 2
    with pytest.raises(twite.InvalidError, match="damaged"):
        it.get_tensor_details(1)
