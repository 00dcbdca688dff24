"""`twite train`, as a user runs it. Tuned files are scored in LiteRT and ONNX Runtime."""

import json
import os
import pty
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import flatbuffers
import numpy as np
import onnx
import onnxruntime
import pytest
import soundfile
from ai_edge_litert import schema_py_generated as schema
from harness import ROOT, Model, rng, run_litert
from harness.command import COMMAND, ENVIRONMENT, twite
from harness.ms import write
from PIL import Image

from demo import digits

pytestmark = pytest.mark.usefixtures("in_scratch")
DEMO = ROOT / "demo/fashion.tflite"
COLOURS = {"blue": (40, 60, 200), "green": (50, 190, 60), "red": (210, 50, 40)}
SIDE, EACH = 6, 10


def real(*shape):
    return rng.normal(0, shape[-1] ** -0.5, shape).astype(np.float32)


def network(shape=(1, SIDE, SIDE, 3), classes=4, **details):
    m, depth = Model(**details), int(np.prod(shape))
    x = m.op("RESHAPE", [m.input("float32", list(shape)), [1, depth]])
    x = m.op("FULLY_CONNECTED", [x, m.const(real(12, depth)), m.const(real(12))])
    x = m.op("LEAKY_RELU", [x], alpha=0.5)
    x = m.op("FULLY_CONNECTED", [x, m.const(real(classes, 12)), m.const(real(classes))])
    x.raw.shape = [1, classes]
    return m.output(x)


def paint(path, colour, side=SIDE):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pixels = np.clip(rng.normal(colour, 40, (side, side, 3)), 0, 255).astype(np.uint8)
    Image.fromarray(pixels).save(path)


@pytest.fixture
def data(in_scratch):
    Path("model.tflite").write_bytes(bytes(network()))
    for name, colour in COLOURS.items():
        for i in range(EACH):
            paint(f"data/{name}/{i}.{('png', 'bmp')[i % 2]}", colour)


def arguments(*flags, model="model.tflite", folder="data", out="tuned.tflite"):
    return ["train", model, folder, "--out", out, *flags]


def train(*flags, **paths):
    done = twite(*arguments("--json", *flags, **paths))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def tuned(*flags, **paths):
    train(*flags, **paths)
    return Path("tuned.tflite").read_bytes()


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refusal(*flags, status=1, **paths):
    """The message of a command that must fail before it trains, and change no file."""
    before = snapshot()
    done = twite(*arguments(*flags, **paths))
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    assert snapshot() == before
    return done.stderr


def pixels_of(path):
    return np.asarray(Image.open(path), np.float32)[None] / np.float32(255)


def score(logits, answers):
    logits = np.array(logits, np.float64)
    losses = np.logaddexp.reduce(logits, axis=1) - logits[np.arange(len(answers)), answers]
    return {"loss": losses.mean(), "accuracy": np.mean(logits.argmax(axis=1) == answers)}


def score_in_litert(model, labels, prepare=pixels_of):
    files = sorted(Path("data").glob("*/*"))
    logits = [run_litert(Path(model).read_bytes(), [prepare(f)], "optimised")[0][0] for f in files]
    return score(logits, [labels.index(file.parent.name) for file in files])


def over_all(report, epoch):
    """The mean over both parts of the data, of an epoch that was only scored."""
    counts = {part: sum(c[part] for c in report["classes"]) for part in ("training", "held_out")}
    return {
        key: sum(epoch[part][key] * n for part, n in counts.items()) / sum(counts.values())
        for key in ("loss", "accuracy")
    }


def best_label(line):
    done = twite(*shlex.split(line)[1:], "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["outputs"][0]["classes"][0]["label"]


# ---- Results


def test_the_demo_learns_digits_and_litert_agrees():
    digits.write(Path("digits"))
    Path("unseen").mkdir()
    unseen = [
        (file.rename(f"unseen/{file.name}"), file.parent.name)
        for file in sorted(Path("digits").glob("*/*0.png"))
    ]
    epochs = train("--epochs", 3, model=DEMO, folder="digits")["epochs"]
    assert epochs[0]["held_out"]["accuracy"] < 0.25 < 0.9 < epochs[3]["held_out"]["accuracy"]
    labels, right = Path("tuned.tflite.labels.txt").read_text().split(), 0
    for file, name in unseen:
        picture = np.asarray(Image.open(file).resize((28, 28), Image.Resampling.BILINEAR))
        inputs = [picture.reshape(1, 28, 28, 1)]
        scores = run_litert(Path("tuned.tflite").read_bytes(), inputs, "optimised")[0]
        right += labels[scores.argmax()] == name
    assert right / len(unseen) > 0.9


def test_the_table_ends_with_a_line_that_runs_the_tuned_model(data):
    before = snapshot()
    flags = ["--mean", "0.5,0.4,0.3", "--std", "0.224", "--bgr", "--learning-rate", 0.02]
    flags += ["--fit", "centre-crop"]
    done = twite(*arguments(*flags, "--batch-size", 4, out="it's tuned.tflite"))
    assert done.returncode == 0 and "\r" not in done.stderr and "\033" not in done.stderr
    rows = [line.split() for line in done.stdout.splitlines() if line[:5].strip().isdigit()]
    assert [int(row[0]) for row in rows] == list(range(11)) and rows[-1][4] == "100.0%"
    line = done.stdout.splitlines()[-1]
    assert "--mean 127.5,102,76.5 --std 57.12" in line and "--fit centre-crop --bgr" in line
    assert best_label(line) == "blue"
    assert best_label(line.replace("data/blue", "data/red")) == "red"
    new = {str(path) for path in snapshot().keys() - before.keys()}
    assert new == {"it's tuned.tflite", "it's tuned.tflite.labels.txt"}


def test_examples_are_prepared_by_the_flags_and_epoch_0_is_the_model_as_it_was(data):
    labels = ["red", "unused", "blue", "green"]
    Path("labels.txt").write_text("\n".join(labels))
    flags = ["--same-classes", "--labels", "labels.txt", "--mean", 100, "--std", 50, "--bgr"]
    report = train(*flags, "--epochs", 1)
    expected = score_in_litert(
        "model.tflite", labels, lambda file: (pixels_of(file)[..., ::-1] * 255 - 100) / 50
    )
    assert over_all(report, report["epochs"][0]) == pytest.approx(expected, rel=1e-4)
    assert [c["index"] for c in report["classes"]] == [2, 3, 0]
    assert Path("tuned.tflite.labels.txt").read_text().split() == labels


@pytest.mark.parametrize("shape", [(1, SIDE, SIDE, 3), (SIDE, SIDE, 3)])
def test_steps_are_those_of_gradient_descent_in_numpy(data, shape):
    """With a batch axis, and without, where the examples go one at a time."""
    m, (rate, momentum, decay, clip) = Model(), (0.1, 0.5, 0.01, 0.8)
    weights = [real(3, SIDE * SIDE * 3), real(3)]
    x = m.op("RESHAPE", [m.input("float32", list(shape)), [1, SIDE * SIDE * 3]])
    x = m.op("FULLY_CONNECTED", [x, *map(m.const, weights)])
    x.raw.shape = [1, 3]
    Path("model.tflite").write_bytes(bytes(m.output(x)))
    for number, name in enumerate(COLOURS):
        Path("data", name).rename(f"data/{number}")
    flags = f"--optimizer sgd --learning-rate {rate} --momentum {momentum} --weight-decay {decay}"
    flags += f" --clip-norm {clip} --same-classes --held-out 0 --batch-size 1000 --epochs 3"
    report = train(*flags.split())

    files = sorted(Path("data").glob("*/*"))
    x = np.array([[*pixels_of(file).ravel(), 1] for file in files])
    answers = [int(file.parent.name) for file in files]
    w, velocity = np.column_stack(weights).astype(np.float64), 0
    for epoch in report["epochs"][1:]:
        assert epoch["training"] == pytest.approx(score(x @ w.T, answers), rel=1e-4)
        assert "held_out" not in epoch
        shares = np.exp(x @ w.T) / np.exp(x @ w.T).sum(axis=1, keepdims=True)
        gradient = (shares - np.eye(3)[answers]).T @ x / len(x)
        gradient *= min(1, clip / np.linalg.norm(gradient))
        velocity = momentum * velocity + gradient + decay * w
        w -= rate * velocity
    after = score_in_litert("tuned.tflite", list("012"), lambda f: pixels_of(f).reshape(shape))
    assert after == pytest.approx(score(x @ w.T, answers), rel=1e-4)


def test_each_class_gives_its_share_and_held_out_examples_are_not_trained_on(data):
    for name, count in {"one": 1, "two": 2, "many": 30}.items():
        for i in range(count):
            paint(f"data/{name}/{i}.png", (9, 9, 9))
    counts = {c["label"]: (c["training"], c["held_out"]) for c in train("--epochs", 1)["classes"]}
    assert counts == {"one": (1, 0), "two": (1, 1), "many": (24, 6)} | dict.fromkeys(
        COLOURS, (8, 2)
    )
    first, changes = tuned("--epochs", 1), []
    for i in range(2):
        kept = Path(f"data/two/{i}.png").read_bytes()
        paint(f"data/two/{i}.png", (99, 99, 99))
        changes.append(tuned("--epochs", 1) != first)
        Path(f"data/two/{i}.png").write_bytes(kept)
    assert sorted(changes) == [False, True]


def test_the_result_depends_on_the_seed_and_not_on_threads_the_cache_or_litter(data):
    first = tuned("--layers", "all", "--threads", 1)
    assert tuned("--layers", "all", "--seed", 1) != first
    for litter in [
        ".DS_Store",
        "red/.DS_Store",
        "red/._0.png",
        "red/Thumbs.db",
        "__MACOSX/._red",
        "README",
    ]:
        Path("data", litter).parent.mkdir(exist_ok=True)
        Path("data", litter).write_text("no picture")
    for cache in 0, "5K", "1G":
        assert tuned("--layers", "all", "--threads", 3, "--example-cache", cache) == first


def test_layers_choose_the_weights_and_the_default_rate(data):
    last, whole = train("--epochs", 1), train("--epochs", 1, "--layers", 2)
    assert (last["trained_weights"], whole["trained_weights"]) == (13 * 3, 13 * 3 + 109 * 12)
    assert (last["settings"]["learning_rate"], whole["settings"]["learning_rate"]) == (1e-2, 1e-4)
    slower = train("--epochs", 1, "--batch-size", 1, "--held-out", 0)
    assert slower["settings"]["learning_rate"] == pytest.approx(0.25 / 30)
    done = twite(*arguments("--layers", "all", "--epochs", 1, model=DEMO))
    assert "only the new layer is trained" in done.stderr and "adam at 0.01," in done.stdout
    assert tuned("--optimizer", "AdamW", "--weight-decay", 0) == tuned()
    assert tuned("--optimizer", "adamw") != tuned()


def test_a_circle_file_gives_the_defaults(data):
    m, builder = network(identifier=b"CIR0", version=0), flatbuffers.Builder()
    sgd = {2: np.uint8(1), 3: {0: np.float32(0.125)}, 7: np.int32(2), 8: np.int32(4)}
    builder.Finish(write(builder, sgd), b"CTR0")
    m.file.metadata = [schema.MetadataT("CIRCLE_TRAINING", len(m.file.buffers))]
    m.file.buffers.append(schema.BufferT(np.frombuffer(builder.Output(), np.uint8)))
    Path("model.circle").write_bytes(bytes(m))
    report = train(model="model.circle", out="tuned.circle")
    settings = [report["settings"][key] for key in ("optimizer", "learning_rate", "batch_size")]
    assert (settings, len(report["epochs"])) == (["sgd", 0.125, 4], 3)
    report = train("--batch-size", 5, "--epochs", 1, model="model.circle", out="tuned.circle")
    assert (report["settings"]["batch_size"], len(report["epochs"])) == (5, 2)


def test_sounds_of_any_format_and_rate():
    Path("model.tflite").write_bytes(bytes(network([400])))
    for name, hertz in {"high": 900, "low": 200}.items():
        Path("data", name).mkdir(parents=True)
        for i, rate in enumerate([8000, 16000, 44100] * 2):
            wave = rng.uniform(0.4, 0.8) * np.sin(2 * np.pi * hertz * np.arange(rate // 4) / rate)
            soundfile.write(f"data/{name}/{i}.{('wav', 'flac')[i % 2]}", wave, rate)
    report = train("--sample-rate", 8000, "--learning-rate", 0.1)
    assert report["epochs"][-1]["held_out"]["accuracy"] == 1
    assert best_label(report["run"].replace("high/0.wav", "low/5.flac")) == "low"


def test_an_onnx_model_with_free_sides_and_external_data(data):
    graph = onnx.parser.parse_model(
        """<ir_version: 9, opset_import: ["": 18]> g (float[n, 3, h, w] x) => (float[n, 5] y) {
            pooled = GlobalAveragePool(x)  flat = Flatten(pooled)
            inner = MatMul(flat, first)  y = MatMul(inner, last) }"""
    )
    for name, shape in {"first": (3, 9), "last": (9, 5)}.items():
        graph.graph.initializer.append(onnx.numpy_helper.from_array(real(*shape), name))
    external = {"save_as_external_data": True, "location": "old.onnx.data", "size_threshold": 0}
    onnx.save(graph, "model.onnx", **external)
    assert "is the input old.onnx.data" in refusal(model="model.onnx", out="old.onnx")
    paint("data/red/large.png", COLOURS["red"], 2 * SIDE)
    paths = {"model": "model.onnx", "out": "tuned.onnx"}
    assert "data/red/large.png gives float32[1,3,12,12]" in refusal(**paths)
    report = train("--shape", "1,3,6,6", "--learning-rate", 0.1, "--epochs", 20, **paths)
    assert best_label(report["run"].replace("blue/0.png", "red/large.png")) == "red"
    session = onnxruntime.InferenceSession("tuned.onnx")
    for index, name in enumerate(COLOURS):
        x = pixels_of(f"data/{name}/0.png").transpose(0, 3, 1, 2)
        assert session.run(None, {"x": x})[0].argmax() == index


@pytest.mark.parametrize(
    "names", [["1 star", "2 stars", "3 stars"], ["007", "1e3", 'x"\033[31m%sé']], ids=str
)
def test_class_names_stay_text(data, names):
    for old, new in zip(COLOURS, names, strict=True):
        Path("data", old).rename(Path("data", new))
    report = train("--learning-rate", 0.1, "--epochs", 20)
    assert [c["label"] for c in report["classes"]] == names
    for name in names:
        line = f"twite run tuned.tflite --labels {report['labels']} -i "
        assert best_label(line + shlex.quote(f"data/{name}/0.png")) == name


def test_a_terminal_shows_progress(data):
    ours, theirs = pty.openpty()
    command = [*COMMAND, *arguments("--epochs", "1", "--threads", "1")]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=theirs, check=True)
    os.close(theirs)
    shown = b""
    while b"epoch 1 of 1 [" + b"#" * 30 + b"] 2 of 2" not in shown:
        shown += os.read(ours, 1 << 16)  # At the end of the text this fails.
    os.close(ours)
    assert b"reading [" in shown


# ---- Stopping


def interrupt(number=signal.SIGINT, *flags):
    """Stops a run that would never end, once it has trained for an epoch."""
    command = [*COMMAND, *map(str, arguments("--epochs", 10**9, *flags))]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=ENVIRONMENT | os.environ,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        rows = (line for line in process.stdout if line[:5].strip().isdigit())
        last = next(row for row in rows if int(row[:5]) > 0)
        process.send_signal(number)
        last = [last, *rows][-1]
        message = process.stderr.read()
    assert process.returncode == -number, message
    assert number == signal.SIGKILL or "--resume" in message
    assert not Path("tuned.tflite").exists()
    return int(last.split()[0])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_resumed_run_gives_the_bytes_of_an_unbroken_one(data, number):
    for i in range(300):  # So that a signal comes within an epoch.
        shutil.copy(f"data/red/{i % 5 * 2}.png", f"data/red/copy{i}.png")
    flags = ["--layers", "all", "--batch-size", 7, "--example-cache", 0]
    interrupt(number, *flags)
    epochs = interrupt(number, *flags, "--resume") + 2
    Path("data").rename("moved")
    resumed = tuned(*flags, "--epochs", epochs, "--resume", folder="moved")
    assert not list(Path().glob("*checkpoint*"))
    assert resumed == tuned(*flags, "--epochs", epochs, folder="moved")


def test_only_the_same_run_is_resumed(data):
    assert "no tuned.tflite.checkpoint to resume" in refusal("--resume")
    interrupt()
    assert "add --resume, or remove it" in refusal()
    assert "--batch-size was 16, and is now 8" in refusal("--resume", "--batch-size", 8)
    changes = {"--seed": 1, "--layers": 2, "--learning-rate": 0.5, "--optimizer": "sgd"}
    changes |= {"--held-out": 0.5, "--weight-decay": 0.1, "--clip-norm": 1, "--std": 100}
    for flag, value in changes.items():
        assert flag in refusal("--resume", flag, value).splitlines()[-1]
    Path("other.tflite").write_bytes(bytes(network()))
    message = refusal("--resume", model="other.tflite")
    assert "tuned.tflite.checkpoint: it is the checkpoint of another model" in message
    paint("data/yellow/0.png", (200, 200, 0))
    assert 'have changed, at "yellow"' in refusal("--resume")
    Path("data/yellow/0.png").rename("data/red/new.png")
    Path("data/yellow").rmdir()
    assert '"red" had 10 files, and now has 11' in refusal("--resume")
    Path("data/red/new.png").rename("data/red/0.png")
    assert 'the files of the class "red" have changed' in refusal("--resume")
    Path("tuned.tflite.checkpoint.json").write_text("{")
    assert "tuned.tflite.checkpoint.json is damaged" in refusal("--resume")


@pytest.mark.parametrize("held_out", [0, 0.2])
def test_a_run_that_diverges_keeps_the_last_finished_epoch(data, held_out):
    flags = ["--optimizer", "sgd", "--layers", "all", "--held-out", held_out, "--learning-rate"]
    done = twite(*arguments(*flags, 1000, "--epochs", 100, "--json"))
    report, kept = json.loads(done.stdout), Path("tuned.tflite").read_bytes()
    last = report["epochs"][-1]["epoch"]
    assert (done.returncode, report["status"]) == (1, "diverged") and last > 0
    assert f"epoch {last + 1}: " in done.stderr
    assert f"last good weights, from the end of epoch {last};" in done.stderr
    assert kept == tuned(*flags, 1000, "--epochs", last)
    before = snapshot()
    done = twite(*arguments(*flags, 1e30))
    assert done.returncode == 1 and "first epoch, so nothing is saved" in done.stderr
    assert snapshot() == before


# ---- Bad input


def test_bad_folders_are_named(data):
    Path("tuned.tflite").write_text("an earlier result")
    assert "cannot list missing" in refusal(folder="missing")
    assert "data/red has no subfolders" in refusal(folder="data/red")
    paint("lone/only/0.png", (0, 0, 0))
    assert "lone/only is the only class" in refusal(folder="lone")
    shutil.copytree("data", "above/train")
    assert "above/train is empty but for folders" in refusal(folder="above")
    Path("data/white").mkdir()
    Path("data/white/.DS_Store").touch()
    assert "the class data/white is empty" in refusal()
    paint("data/white/0.png", (255, 255, 255))
    Path("data/white").rename("data/two\nlines")
    assert r'"two\x0alines" cannot be a label' in refusal()


def test_bad_files_are_all_named(data):
    Path("data/blue/notes.txt").write_text("no picture")
    Path("data/red/cut.png").write_bytes(Path("data/red/0.png").read_bytes()[:60])
    Path("data/red/gone.png").symlink_to("nowhere")
    message = refusal("--threads", 3)
    assert message == refusal("--threads", 1)
    assert all(f"data/{name}" in message for name in ["blue/notes.txt", "red/cut.png", "red/gone"])
    assert "3 files cannot be used" in message
    os.mkfifo("data/green/pipe")
    assert "data/green/pipe is no plain file" in refusal()


def test_an_example_that_gives_nan_is_named(data):
    np.save("data/red/nan.npy", np.full((1, SIDE, SIDE, 3), np.nan, np.float32))
    before, done = snapshot(), twite(*arguments())
    assert done.returncode == 1 and "data/red/nan.npy" in done.stderr and "NaN" in done.stderr
    assert snapshot() == before


def test_classes_that_do_not_fit_the_model_are_named(data):
    flags = ["--same-classes", "--labels", "labels.txt"]
    for labels, message in {
        "red blue x y": "data/green has the name of none",
        "red blue red green": "data/red has the name of several",
        "red blue green": "3 labels, and the model's output is float32[1,4]",
    }.items():
        Path("labels.txt").write_text("\n".join(labels.split()))
        assert message in refusal(*flags)


def test_outputs_are_checked_first(data):
    Path("link.tflite").symlink_to("model.tflite")
    Path("data/red").rename("elsewhere")
    Path("data/red").symlink_to("../elsewhere")
    for out, message in {
        "model.tflite": "is the input model.tflite",
        "link.tflite": "is the input model.tflite",
        "data/tuned.tflite": "among the examples",
        "elsewhere/tuned.tflite": "among the examples",
        "missing/tuned.tflite": "cannot write missing/tuned.tflite",
        "elsewhere": "no plain file",
        "tuned.onnx": "should end in .tflite",
        "x" * 245: "too long",
    }.items():
        assert message in refusal(out=out)


@pytest.mark.parametrize(
    "flags",
    [
        "--epochs=0",
        "--epochs=1.5",
        "--batch-size=-1",
        "--layers=some",
        "--held-out=1",
        "--held-out=20%",
        "--optimizer=lion",
        "--learning-rate=0",
        "--learning-rate=nan",
        "--momentum=0.9",
        "--weight-decay=-1",
        "--clip-norm=0",
        "--example-cache=much",
        "--labels=labels.txt",
    ],
)
def test_a_bad_flag_is_named(flags):
    assert flags.split("=")[0] in refusal(flags, status=2)
