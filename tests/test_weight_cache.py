"""Packed weights in a cache folder: they are used when they may be, and never change an answer."""

import mmap
import os
import pickle
import re
import resource
import shutil
import subprocess
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
import pytest
import twite as package
from harness import random, twite
from harness.command import BUILD, COMMAND, library_path

from bench import binding
from tests.networks import small_network
from tests.onnx.nodes import Fed, Net, single

pytestmark = pytest.mark.usefixtures("in_scratch")
UNUSED, READ, WRITTEN, UNWRITABLE = range(4)
SIDE = 384
# Row i of this model's result is row i of its weights, so every weight shows.
EYE = np.eye(SIDE, dtype=np.float32)


def run(source, inputs, folder=b"cache", library=None, **options):
    """What became of the cache, and the outputs."""
    library = binding.load(library or library_path())
    with closing(binding.Session(library, source, cache_folder=folder, **options)) as session:
        session.set_inputs(inputs)
        session.run()
        return library.twite_model_cache_use(session.model), session.outputs()


def expect(use, weights, source="model", **options):
    got, (result,) = run(source, [EYE], **options)
    np.testing.assert_array_equal(result, weights)
    assert got == use


def content(weights):
    return single("MatMul", Fed(EYE), weights).model().SerializeToString()


def settle():
    """A file's identity is trusted only once the clock has moved on from its last change."""
    time.sleep(0.08)


def cached(suffix="weights"):
    (path,) = Path("cache").glob(f"*.{suffix}")
    return path


@pytest.fixture
def weights():
    values = random("float32", [SIDE, SIDE])
    Path("model").write_bytes(content(values))
    settle()
    expect(WRITTEN, values)
    expect(READ, values)
    return values


def floats(*shape):
    return random("float32", list(shape))


def table_and_layers():
    net = Net()
    rows = net.op("Gather", floats(500, 64), Fed(np.arange(0, 500, 7)))
    shared = net.value(floats(64, 64))
    net.op("MatMul", net.op("Relu", net.op("MatMul", rows, shared)), shared)
    return net


KINDS = {
    "table and shared weights": table_and_layers,
    "winograd": lambda: single("Conv", Fed(floats(1, 32, 40, 40)), floats(48, 32, 3, 3)),
    "line": lambda: single("Conv", Fed(floats(1, 128, 600)), floats(128, 128, 7)),
    "halves": lambda: single("MatMul", Fed(floats(2, 512)), np.float32(np.half(floats(512, 512)))),
    "lstm": lambda: single(
        "LSTM", Fed(floats(5, 1, 24)), floats(1, 96, 24), floats(1, 96, 24), hidden_size=24
    ),
    "bytes": lambda: single(
        "MatMulInteger", Fed(random("uint8", [9, 70])), random("uint8", [70, 90]), None, np.uint8(9)
    ),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("in_memory", [False, True])
def test_each_kind_of_packing_comes_back(kind, in_memory):
    net = KINDS[kind]()
    data, inputs = net.model().SerializeToString(), list(net.inputs.values())
    Path("model").write_bytes(data)
    source = data if in_memory else "model"
    use, plain = run(source, inputs, folder=None)
    assert use == UNUSED
    wanted = net.peer_outputs()[0]
    np.testing.assert_allclose(plain[0], wanted, atol=1e-4 * np.abs(wanted).max())
    for threads, wanted_use in (2, WRITTEN), (1, READ), (2, READ):
        use, outputs = run(source, inputs, threads=threads)
        assert use == wanted_use and outputs[0].tobytes() == plain[0].tobytes()


def test_a_quantised_network_comes_back():
    Path("model").write_bytes(bytes(small_network("int8-per-channel")))
    inputs = [random("int8", [1, 16, 16, 8])]
    results = [run("model", inputs, folder) for folder in (None, b"a/b/c", b"a/b/c")]
    assert [use for use, _ in results] == [UNUSED, WRITTEN, READ]
    assert len({outputs[0].tobytes() for _, outputs in results}) == 1


def place_of(weights, path="model"):
    """Of a weight in the middle, far from anything that a sample of the file would take."""
    return Path(path).read_bytes().index(weights.tobytes()) + (201 * SIDE + 77) * 4


def overwrite(weights, path="model"):
    """Changes one weight, and leaves the file its size, its inode and its time."""
    before, at = os.stat(path), place_of(weights, path)
    weights[201, 77] += 1
    with open(path, "r+b") as file:
        file.seek(at)
        file.write(weights[201, 77].tobytes())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("waits", [False, True])
def test_a_model_that_is_changed_in_place_replaces_its_file(weights, waits):
    for _ in range(4):
        overwrite(weights)
        if waits:
            settle()
        expect(WRITTEN, weights)
        expect(READ, weights)
    assert cached()


def test_a_write_through_a_mapping_that_was_dirty_already_is_seen(weights):
    at = place_of(weights)
    with open("model", "r+b") as file, mmap.mmap(file.fileno(), 0) as pages:
        for _ in range(3):
            weights[201, 77] += 1
            pages[at : at + 4] = weights[201, 77].tobytes()
            settle()
            expect(WRITTEN, weights)
            expect(READ, weights)


def test_external_data_that_changes_is_seen():
    weights = floats(SIDE, SIDE)
    model = onnx.load_from_string(content(weights))
    onnx.save(model, "model", "protobuf", save_as_external_data=True, location="data")
    for _ in range(2):
        settle()
        expect(WRITTEN, weights)
        expect(READ, weights)
        overwrite(weights, "data")


def test_models_in_memory_that_differ_in_one_weight_are_told_apart():
    weights = floats(SIDE, SIDE)
    for _ in range(2):
        expect(WRITTEN, weights, content(weights))
        expect(READ, weights, content(weights))
        weights[201, 77] += 1


def test_a_model_that_is_replaced_by_its_like_keeps_its_file(weights):
    shutil.copyfile("model", "copy")
    Path("copy").rename("model")
    expect(READ, weights)


def test_other_options_and_instruction_sets_have_their_own_files(weights, monkeypatch):
    for option in "resizable", "keep_mapped", "quantize_activations", "any_rank":
        expect(WRITTEN, weights, **{option: True})
    assert run("model", [EYE], precision=2)[0] == WRITTEN  # Float16.
    expect(READ, weights)
    with closing(binding.Session(binding.load(library_path()), "model")) as session:
        is_plain = session.library.twite_model_isa(session.model) == b"portable"
    monkeypatch.setenv("TWITE_ISA", "portable")
    expect(READ if is_plain else WRITTEN, weights)


def test_another_build_has_its_own_file(weights):
    digest = re.search(rb'"(\w+)"', (BUILD / "src/build_id.c").read_bytes())[1]
    other = Path("other.so").absolute()
    other.write_bytes(Path(library_path()).read_bytes().replace(digest, digest[::-1]))
    expect(WRITTEN, weights, library=other)
    expect(READ, weights)


def damages(sound):
    size = len(sound)
    yield from (sound[:length] for length in (0, 1, 32, size // 2, size - 64, size - 1))
    yield from (sound + b"\0", bytes(size))
    for at in 0, size // 3, max(size - 150, 5), size - 90, size - 40, size - 1:
        yield sound[:at] + bytes([sound[at] ^ 4]) + sound[at + 1 :]
    yield sound[8192:16384] + sound[:8192] + sound[16384:] if size > 16384 else b"?"


def test_a_damaged_file_is_made_again(weights):
    for damaged in damages(cached().read_bytes()):
        cached().write_bytes(damaged)
        expect(WRITTEN, weights)
    expect(READ, weights)


def test_a_damaged_or_old_stamp_vouches_for_nothing(weights):
    if not list(Path("cache").glob("*.stamp")):
        pytest.skip("this file system gives files no identity")
    stamp, old = cached("stamp").read_bytes(), cached().read_bytes()
    for damaged in damages(stamp):
        cached("stamp").write_bytes(damaged)
        expect(READ, weights)
    overwrite(weights)
    settle()
    expect(WRITTEN, weights)
    cached().write_bytes(old)  # Sound, but for the old model, and beside the new one's stamp.
    expect(WRITTEN, weights)


def test_another_models_file_under_this_name_is_not_used(weights):
    other = floats(SIDE, SIDE)
    Path("other").write_bytes(content(other))
    expect(WRITTEN, other, "other", folder=b"elsewhere")
    for path in Path("elsewhere").iterdir():
        shutil.copyfile(path, cached().with_suffix(path.suffix))
    expect(WRITTEN, weights)


def test_an_open_model_outlives_its_cache_and_its_file(weights):
    model = package.load("model", cache="cache")
    assert str(cached().absolute()) in Path("/proc/self/maps").read_text()
    copy = pickle.loads(pickle.dumps(model))
    changed = weights.copy()
    overwrite(changed)
    expect(WRITTEN, changed)
    shutil.rmtree("cache")
    for each in model, copy:
        np.testing.assert_array_equal(each(EYE), weights)


def test_processes_may_fill_one_folder_at_once():
    weights = floats(SIDE, SIDE)
    Path("model").write_bytes(content(weights))
    np.save("eye.npy", EYE)
    command = [*COMMAND, "run", "model", "-i", "eye.npy", "--cache", "cache", "--out-dir"]
    for _ in range(3):
        shutil.rmtree("cache", ignore_errors=True)
        started = [subprocess.Popen([*command, str(i)], stderr=subprocess.PIPE) for i in range(6)]
        for i, process in enumerate(started):
            assert process.communicate()[1] == b"" and process.returncode == 0
            np.testing.assert_array_equal(np.load(f"{i}/out0.npy"), weights)
        assert {path.suffix for path in Path("cache").iterdir()} <= {".weights", ".stamp"}
        expect(READ, weights)


def test_a_full_folder_costs_only_the_cache(weights):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    overwrite(weights)
    before = sorted(Path("cache").iterdir())
    resource.setrlimit(resource.RLIMIT_FSIZE, (weights.nbytes // 2, limits[1]))
    try:
        expect(UNWRITABLE, weights)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert sorted(Path("cache").iterdir()) == before
    expect(WRITTEN, weights)


def test_too_little_memory_to_write_it_costs_only_the_cache(weights):
    Path("row").write_bytes(single("MatMul", Fed(EYE[:1]), weights).model().SerializeToString())
    for share, files in (1.5, 0), (4, 1):
        model = package.load("row", cache="new", threads=1, memory_limit=int(share * EYE.nbytes))
        assert len(list(Path("new").glob("*.weights"))) == files
        np.testing.assert_array_equal(model(EYE[:1]), weights[:1])


def test_a_read_only_folder_is_read_and_not_written(weights):
    Path("cache").chmod(0o500)
    try:
        expect(READ, weights)
        overwrite(weights)
        expect(WRITTEN if os.access("cache", os.W_OK) else UNWRITABLE, weights)  # Root may.
    finally:
        Path("cache").chmod(0o700)


def test_a_folder_that_cannot_be_made_gets_a_warning(weights):
    expect(UNWRITABLE, weights, folder=b"model/cache")
    done = twite("inspect", "model", "--cache", "model/cache")
    assert done.returncode == 0 and "cannot be written to model/cache" in done.stderr


@pytest.mark.parametrize(("folder", "words"), [(b"", "empty"), (b"a" * 5000, "too long")])
def test_a_bad_name_is_refused(weights, folder, words):
    with pytest.raises(binding.TwiteError, match=f"cache folder's name is {words}"):
        run("model", [EYE], folder)


def test_the_files_are_private(weights):
    assert not any(path.stat().st_mode & 0o077 for path in Path("cache").iterdir())


def test_data_from_the_program_is_not_cached(weights):
    expect(UNUSED, weights, external_data=binding.EXTERNAL_DATA(lambda *_: 1))
