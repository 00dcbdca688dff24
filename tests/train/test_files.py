"""Tuned files in their own runtimes, new last layers, checkpoints, and Circle's settings."""

import functools
import hashlib
import io
import struct
import zipfile

import flatbuffers
import numpy as np
import onnx
import onnxruntime
import pytest
import twite
from ai_edge_litert import schema_py_generated as schema
from harness import ROOT, Model, rng, run_litert
from harness.ms import TAGS, MsModel, longs, quant, write
from onnxruntime import quantization
from twite.train import Trainer

from tests.onnx.nodes import Fed, Net
from tests.train.differences import real
from tests.train.test_trainer import (
    CLASSES,
    FEATURES,
    assert_equal_weights,
    close,
    examples,
    linear,
    weights_of,
)

pytestmark = pytest.mark.in_process
DEMO = ROOT / "demo/fashion.tflite"


def tflite_network(head="FULLY_CONNECTED", kind="float32", **details):
    m = Model(**details)

    def weights(*shape):
        values = m.const(real(*shape).astype(kind))
        return (
            values
            if kind == "float32"
            else m.op("DEQUANTIZE", [values], m.tensor("float32", shape))
        )

    window = {"stride_w": 1, "stride_h": 1, "padding": "VALID"}
    x = m.op(
        "CONV_2D", [m.input("float32", [1, 5, 5, 3]), weights(6, 3, 3, 3), weights(6)], **window
    )
    x.raw.shape = [1, 3, 3, 6]
    if head == "CONV_2D":
        x = m.op(
            "MEAN", [m.op(head, [x, weights(CLASSES, 1, 1, 6), weights(CLASSES)], **window), [1, 2]]
        )
    else:
        x = m.op(head, [x, weights(CLASSES, 54), weights(CLASSES)])
    scores = m.op("SOFTMAX", [m.op("RESHAPE", [x, [1, CLASSES]])], beta=1.0)
    return m.output(scores)


def onnx_network(head="Gemm"):
    net = Net()
    x = net.op("Relu", net.op("Conv", Fed(real(1, 3, 5, 5)), real(6, 3, 3, 3), real(6)))
    if head == "Conv":
        x = net.op(
            "Flatten", net.op("GlobalAveragePool", net.op("Conv", x, real(CLASSES, 6, 1, 1)))
        )
    else:
        x = net.op("Add", real(CLASSES), net.op("MatMul", net.op("Flatten", x), real(54, CLASSES)))
    net.op("Softmax", x)
    return onnx.shape_inference.infer_shapes(net.model())


def ms_network(is_quantised=False):
    m = MsModel()
    x = m.feed(real(1, FEATURES))
    if is_quantised:
        x = m.op(
            TAGS["QuantDTypeCast"],
            [x],
            {0: np.int64(43), 1: np.int64(32)},
            [m.tensor("int8", quants=[quant(0.01)])],
        )
        w = m.const(rng.integers(-127, 128, (CLASSES, FEATURES), np.int8), [quant(0.01)])
        m.op(TAGS["FullConnection"], [x, w], None, [m.tensor("int8", quants=[quant(0.05)])], 5)
    else:
        x = m.op(TAGS["FullConnection"], [x, real(7, FEATURES), real(7)], {0: np.bool_(True)})
        x = m.op(TAGS["FullConnection"], [x, real(CLASSES, 7), real(CLASSES)], {0: np.bool_(True)})
        m.op(TAGS["Softmax"], [x], {0: longs(1)})
    m.subgraph(*m.inputs)
    return m


def in_litert(path, x, kernels="optimised"):
    return np.concatenate([run_litert(path.read_bytes(), [one[None]], kernels)[0] for one in x])


def in_onnxruntime(path, x):
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    return np.concatenate(
        [session.run(None, {session.get_inputs()[0].name: one[None]})[0] for one in x]
    )


def in_twite(path, x):
    return np.concatenate([twite.load(path)(one[None]) for one in x])


def check_tuning(model, x, run, path, classes=None, has_softmax=True, relative=1e-4):
    """It learns, and the saved file has the trainer's loss in `run`, and Twite's outputs."""
    y = rng.integers(classes or CLASSES, size=len(x))
    trainer = Trainer(model, optimizer="adam", learning_rate=0.003, classes=classes)
    losses = [trainer.step(x, y) for _ in range(20)]
    assert losses[-1] < 0.98 * losses[0]
    trainer.save(path)
    scores = run(path, x)
    assert scores.shape == (len(x), classes or CLASSES)
    close(in_twite(path, x), scores, 1e-4)
    p = scores if has_softmax else np.exp(scores) / np.exp(scores).sum(1, keepdims=True)
    close(-np.log(p[range(len(x)), y]).mean(), trainer.evaluate(x, y).loss, relative)
    return trainer


@pytest.mark.parametrize("classes", [None, 3])
@pytest.mark.parametrize("head", ["FULLY_CONNECTED", "CONV_2D"])
@pytest.mark.parametrize("outside", [False, True])
def test_tflite(head, classes, outside, tmp_path):
    model, path = bytes(tflite_network(head, outside=outside)), tmp_path / "tuned.tflite"
    check_tuning(model, real(6, 5, 5, 3), in_litert, path, classes)
    assert classes or len(path.read_bytes()) == len(model)


def test_float16_weights_stay_float16(tmp_path):
    model, path = bytes(tflite_network(kind="float16")), tmp_path / "tuned.tflite"
    trainer = check_tuning(model, real(6, 5, 5, 3), in_litert, path, relative=5e-3)
    assert_equal_weights(
        weights_of(Trainer(path)), [w.astype(np.float16) for w in weights_of(trainer)]
    )
    name, values = next(iter(trainer.weights.items()))
    trainer.weights[name] = values + 1e5
    with pytest.raises(twite.InvalidError, match="has grown past what the file's float16 can hold"):
        trainer.save(path)


@pytest.mark.parametrize("classes", [None, 3])
def test_circle(classes, tmp_path):
    def as_tflite(path, x):
        file = schema.ModelT.InitFromPackedBuf(path.read_bytes())
        file.version, builder = 3, flatbuffers.Builder()
        builder.Finish(file.Pack(builder), b"TFL3")
        path.with_suffix(".tflite").write_bytes(builder.Output())
        return in_litert(path.with_suffix(".tflite"), x)

    model, path = bytes(tflite_network(identifier=b"CIR0", version=0)), tmp_path / "tuned.circle"
    check_tuning(model, real(6, 5, 5, 3), as_tflite, path, classes)
    assert twite.load(path).format == "circle"


def test_a_quantised_model_gets_a_float_layer(tmp_path):
    x = rng.integers(256, size=(6, 28, 28, 1), dtype=np.uint8)
    with pytest.raises(twite.UnsupportedError, match="no float weights"):
        Trainer(DEMO)
    exact = functools.partial(in_litert, kernels="reference")
    trainer = check_tuning(DEMO, x, exact, tmp_path / "tuned.tflite", 3)
    assert list(trainer.weights) == ["new_layer/weights", "new_layer/bias"]
    assert trainer.outputs[0].name == twite.load(DEMO).outputs[0].name


@pytest.mark.parametrize("classes", [None, 3])
@pytest.mark.parametrize("head", ["Gemm", "Conv"])
def test_onnx(head, classes, tmp_path):
    path = tmp_path / "tuned.onnx"
    check_tuning(
        onnx_network(head).SerializeToString(), real(6, 3, 5, 5), in_onnxruntime, path, classes
    )
    if classes:  # And again, from a file that has such a layer already.
        check_tuning(path, real(6, 3, 5, 5), in_onnxruntime, path, 2)
        assert len(onnx.load(path).graph.initializer) == 4


@pytest.mark.parametrize("form", ["dynamic", "QDQ", "QOperator"])
def test_quantised_onnx_gets_a_float_layer(form, tmp_path):
    x, path = real(6, 3, 5, 5), tmp_path / "model.onnx"
    if form == "dynamic":
        quantization.quantize_dynamic(onnx_network(), path, op_types_to_quantize=["MatMul"])
    else:
        feeds = iter({"v0": one[None]} for one in x)
        reader = type("Reader", (), {"get_next": lambda _: next(feeds, None)})()
        # With weights of 8 bits, ONNX Runtime's sums saturate on x86 without VNNI.
        quantization.quantize_static(
            onnx_network(), path, reader, quantization.QuantFormat[form], reduce_range=True
        )
    check_tuning(path, x, in_onnxruntime, tmp_path / "tuned.onnx", 3)


@pytest.mark.parametrize("in_one_file", [True, False])
@pytest.mark.parametrize("name", ["tuned.onnx", "model.onnx"])
def test_external_data(in_one_file, name, tmp_path):
    path = tmp_path / "model.onnx"
    details = {
        "location": "model.onnx.data",
        "all_tensors_to_one_file": in_one_file,
        "size_threshold": 0,
    }
    onnx.save(onnx_network(), path, save_as_external_data=True, **details)
    x = real(6, 3, 5, 5)
    before = in_onnxruntime(path, x)
    check_tuning(path, x, in_onnxruntime, tmp_path / name)
    assert (name == "model.onnx") != np.array_equal(in_onnxruntime(path, x), before)


@pytest.mark.parametrize("is_quantised, classes", [(False, None), (False, 3), (True, 3)])
def test_mindspore_lite(is_quantised, classes, tmp_path):
    model, path = bytes(ms_network(is_quantised)), tmp_path / "tuned.ms"
    trainer = check_tuning(model, real(6, FEATURES), in_twite, path, classes, not is_quantised)
    assert_equal_weights(weights_of(Trainer(path)), weights_of(trainer))


def test_a_model_without_classes_gets_no_new_layer():
    net = Net()
    net.op("Conv", Fed(real(1, 3, 5, 5)), real(2, 3, 1, 1))
    with pytest.raises(
        twite.UnsupportedError, match="is not one score of its last layer for each example"
    ):
        Trainer(net.model().SerializeToString(), classes=3)


def test_a_new_layer_drops_the_old_labels_and_keeps_the_rest(tmp_path):
    m, builder = tflite_network(), flatbuffers.Builder()
    normalisation = {0: np.uint8(1), 1: {0: np.float32([1]), 1: np.float32([2])}}
    ports = {2: [{4: [normalisation]}], 3: [{6: [{0: "labels.txt", 2: np.int8(2)}]}]}
    builder.Finish(write(builder, {3: [ports]}), b"M001")
    m.file.metadata = [schema.MetadataT("TFLITE_METADATA", len(m.file.buffers))]
    m.file.buffers.append(schema.BufferT(np.frombuffer(builder.Output(), np.uint8)))
    file = io.BytesIO(bytes(m))
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("labels.txt", "a\nb\nc\nd\n")
    assert twite.load(file.getvalue()).outputs[0].labels_file == "labels.txt"
    Trainer(file.getvalue(), classes=CLASSES).save(tmp_path / "tuned.tflite")
    tuned = twite.load(tmp_path / "tuned.tflite")
    assert (tuned.inputs[0].std, tuned.outputs[0].labels_file) == ((2,), None)
    assert tuned.packed_file("labels.txt") == b"a\nb\nc\nd\n"


# ---- Checkpoints


@pytest.mark.parametrize("options", [{}, {"momentum": 0.9}, {"optimizer": "adamw", "classes": 5}])
def test_a_resumed_run_equals_an_unbroken_one(options, tmp_path):
    model, path = onnx_network().SerializeToString(), tmp_path / "run.checkpoint"
    batches = [(real(3, 3, 5, 5), rng.integers(CLASSES, size=3)) for _ in range(6)]
    unbroken = Trainer(model, **options)
    for batch in batches[:3]:
        unbroken.learning_rate *= 0.9
        unbroken.step(*batch)
    unbroken.save_checkpoint(path)
    resumed = Trainer(model, **options, threads=1, seed=7)
    resumed.load_checkpoint(path)
    assert [resumed.step(*b) for b in batches[3:]] == [unbroken.step(*b) for b in batches[3:]]
    assert resumed.steps == 6
    assert_equal_weights(weights_of(resumed), weights_of(unbroken))


def version_1(model, optimizer, steps, rate, tensors):
    """A checkpoint as docs/training.md describes it. This must never change."""
    moments = len(next(iter(tensors.values()))) - 1
    data = b"TWITECKP" + struct.pack("<4IQd", 1, optimizer, moments, len(tensors), steps, rate)
    data += hashlib.blake2b(model, digest_size=32).digest()
    for name, arrays in tensors.items():
        data += struct.pack("<2Q", len(name) + 1, arrays[0].size) + name.encode() + b"\0"
        data += b"".join(array.astype("<f4").tobytes() for array in arrays)
    return data + hashlib.blake2b(data, digest_size=32).digest()


def test_a_checkpoint_of_version_1_opens(tmp_path):
    model, path = onnx_network().SerializeToString(), tmp_path / "old.checkpoint"
    tensors = {"v1": [real(6, 3, 3, 3), real(6, 3, 3, 3)], "v2": [real(6), real(6)]}
    path.write_bytes(version_1(model, 1, 41, 0.25, tensors))
    trainer = Trainer(model, momentum=0.5, trainable=tensors)
    trainer.load_checkpoint(path)
    assert (trainer.steps, trainer.learning_rate) == (41, 0.25)
    trainer.save_checkpoint(tmp_path / "again.checkpoint")
    assert (tmp_path / "again.checkpoint").read_bytes() == path.read_bytes()
    for name, (weights, _) in tensors.items():
        trainer.gradients[name] = np.zeros_like(weights)
    trainer.apply()
    for name, (weights, velocity) in tensors.items():
        close(trainer.weights[name], weights - 0.25 * 0.5 * velocity)


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 2]) + data[at + 1 :]


@pytest.mark.parametrize(
    "options, change, message",
    [
        ({}, lambda data: b"", "it is not a checkpoint|empty"),
        ({}, lambda data: data[:40], "it is truncated"),
        ({}, lambda data: data[:-1], "damaged or truncated"),
        ({}, lambda data: flipped(data, 120), "damaged or truncated"),
        ({}, lambda data: flipped(data, 8), "of version 3"),
        ({"model": None}, bytes, "the checkpoint of another model"),
        ({"optimizer": "adam"}, bytes, "made with SGD without momentum"),
        ({"trainable": "v1"}, bytes, 'it trains "v2", and this trainer does not'),
    ],
)
def test_a_checkpoint_that_does_not_fit_changes_nothing(options, change, message, tmp_path):
    model, path = linear()[0], tmp_path / "run.checkpoint"
    first = Trainer(model)
    first.step(*examples(2))
    first.save_checkpoint(path)
    path.write_bytes(change(path.read_bytes()))
    options = {**options, "model": linear()[0] if "model" in options else model}
    trainer = Trainer(**options)
    with pytest.raises(twite.Error, match=rf"run.checkpoint.*({message})"):
        trainer.load_checkpoint(path)
    assert_equal_weights(weights_of(trainer), weights_of(Trainer(**options)))


# ---- Circle's settings


def with_settings(settings):
    m, builder = tflite_network(identifier=b"CIR0", version=0), flatbuffers.Builder()
    builder.Finish(write(builder, settings), b"CTR0")
    m.file.metadata = [schema.MetadataT("CIRCLE_TRAINING", len(m.file.buffers))]
    m.file.buffers.append(schema.BufferT(np.frombuffer(builder.Output(), np.uint8)))
    return bytes(m)


def test_circle_settings_are_the_defaults():
    adam = {1: np.int8(1), 2: np.uint8(2), 3: {0: np.float32(0.125), 1: np.float32(0.5)}}
    model = with_settings({**adam, 4: np.int8(2), 10: np.int32([0])})
    trainer = Trainer(model)
    assert (trainer.loss, trainer.optimizer, trainer.learning_rate) == ("mse", "adam", 0.125)
    assert [w.shape for w in weights_of(trainer)] == [(6, 3, 3, 3), (6,)]
    trainer = Trainer(model, "cross_entropy", "sgd", trainable=1)
    assert (trainer.loss, trainer.optimizer, trainer.learning_rate) == (
        "cross_entropy",
        "sgd",
        0.01,
    )
    assert [w.shape for w in weights_of(trainer)] == [(CLASSES, 54), (CLASSES,)]
    summed = {2: np.uint8(1), 3: {0: np.float32(0.125)}, 8: np.int32(4), 9: np.int8(1)}
    assert Trainer(with_settings(summed)).learning_rate == 0.5
    with pytest.raises(twite.InvalidError, match="CIRCLE_TRAINING is damaged"):
        Trainer(with_settings({10: np.int32([99])}))
