"""Programs outside the tree, built against an installed Twite or with its sources."""

import re
import shlex
import shutil

import pytest
from harness import ROOT

from tests.install.tools import QUICKLY, sh, symbols

APP, PARENT = ROOT / "tests/install/app", ROOT / "tests/install/parent"
MODEL, PICTURE = ROOT / "demo/fashion.tflite", ROOT / "demo/picture.png"
STRICT = ["-pedantic-errors", "-Wall", "-Wextra", "-Werror"]


@pytest.fixture
def examples(tmp_path):
    return shutil.copytree(ROOT / "examples", tmp_path / "examples")


def pkg_config(prefix, *arguments):
    path = prefix / "lib/pkgconfig"
    return shlex.split(sh("pkg-config", "--cflags", "--libs", *arguments, PKG_CONFIG_PATH=path))


def cmake(source, build, *flags):
    sh("cmake", "-S", source, "-B", build, "-G", "Ninja", *flags)
    sh("cmake", "--build", build)


def assert_classifies(program, **environment):
    assert sh(program, MODEL, PICTURE, **environment).startswith("ankle boot")


def needed(program):
    return re.findall(r"NEEDED.*\[(.*)\]", sh("readelf", "--dynamic", program))


def test_the_example_builds_by_pkg_config(prefix, examples):
    program = examples / "classify"
    sh("cc", examples / "classify.c", "-o", program, *pkg_config(prefix, "twite", "lept"))
    assert "libtwite.so.0" in needed(program)
    assert_classifies(program, LD_LIBRARY_PATH=prefix / "lib")
    static = ["-static", *pkg_config(prefix, "--static", "twite")]
    sh("cc", PARENT / "main.c", "-o", program, *static)
    assert not needed(program)
    assert sh(program, MODEL).startswith("ran on")


def test_the_example_builds_by_find_package(prefix, examples):
    cmake(examples, examples / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert_classifies(examples / "build/classify")


def test_every_object_of_the_static_core_needs_only_libm_and_pthreads(whole, examples):
    core = ["-Wl,--whole-archive", whole / "lib/libtwite.a", "-Wl,--no-whole-archive"]
    line = [f"-I{whole}/include", "-lleptonica", *core, "-lm", "-lpthread"]
    sh("cc", examples / "classify.c", "-o", examples / "classify", *line)
    assert_classifies(examples / "classify")


def test_each_library_links_by_pkg_config(whole, tmp_path):
    for name, function in (
        ("generate", "twite_generator_open"),
        ("media", "twite_session_set_picture"),
        ("package", "twite_package_open"),
        ("plugin", "twite_find_delegate"),
        ("tflite", "TfLiteVersion"),
        ("train", "twite_trainer_open"),
    ):
        source = f"void {function}(void); int main(int n) {{ if (n > 1) {function}(); }}"
        (tmp_path / "main.c").write_text(source)
        flags = pkg_config(whole, f"twite-{name}")
        sh("cc", tmp_path / "main.c", "-o", tmp_path / "main", *flags)
        sh(tmp_path / "main", LD_LIBRARY_PATH=whole / "lib")


def test_a_cpp_program_uses_each_library_by_find_package(whole, tmp_path):
    cmake(APP, tmp_path, f"-DCMAKE_PREFIX_PATH={whole}")
    for core in "twite", "shared":
        assert ("libtwite.so.0" in needed(tmp_path / f"with_{core}")) == (core == "shared")
        assert "opencl" in sh(
            tmp_path / f"with_{core}", MODEL, TWITE_DELEGATE_PATH=whole / "lib/twite"
        )
    assert sh(tmp_path / "train", MODEL, tmp_path / "tuned.tflite").strip() == "accuracy 1"
    assert sh(tmp_path / "with_twite", tmp_path / "tuned.tflite")


@pytest.mark.parametrize("language", ["c99", "c++11", "c++20"])
def test_each_header_compiles_alone(whole, language):
    kind = language.rstrip("0123456789")
    for header in (whole / "include/twite").iterdir():
        sh(
            "cc",
            "-x",
            kind,
            f"-std={language}",
            *STRICT,
            f"-I{whole}/include",
            "-fsyntax-only",
            header,
        )


def test_shared_libraries_export_only_their_own_names(whole):
    for library, start in (
        (whole / "lib/libtwite.so", "twite_"),
        (whole / "lib/libtwite_tflite.so", "TfLite"),
        (whole / "lib/twite-onnxruntime/libonnxruntime.so", ("Ort", "VERS_1.")),
        *((plugin, "twite_delegate_entry") for plugin in (whole / "lib/twite").iterdir()),
    ):
        names = symbols("--dynamic", "--defined-only", library)
        assert names and all(name.startswith(start) for name in names), library


def test_all_that_is_loaded_suits_16_kb_pages(whole):
    for file in [whole / "bin/twite", *whole.glob("lib/**/*.so")]:
        alignments = re.findall(r"LOAD .* (0x\w+)\n", sh("readelf", "-lW", file))
        assert min(int(alignment, 16) for alignment in alignments) >= 16384, file


def test_the_moved_command_runs_and_finds_its_plug_ins(whole):
    assert "portable" in sh(whole / "bin/twite", "inspect", MODEL, "--json")
    assert sh(whole / "bin/twite", "run", MODEL, "-i", PICTURE, "--top", "1").split()[-1] == "9"
    assert "opencl" in sh(whole / "bin/twite", "inspect", MODEL, "--delegate", "?", fails=True)


def test_a_trimmed_build_names_what_it_lacks(trimmed, examples):
    cmake(examples, examples / "build", f"-DCMAKE_PREFIX_PATH={trimmed}")
    (examples / "model.onnx").write_bytes(b"\x08\x0a")
    refusal = sh(examples / "build/classify", examples / "model.onnx", PICTURE, fails=True)
    assert "TWITE_ONNX=OFF" in refusal


def test_a_parent_with_no_build_type_gets_only_the_core_and_gets_it_optimised(tmp_path):
    sh("cmake", "-S", PARENT, "-B", tmp_path, "-G", "Ninja")
    commands = sh("ninja", "-C", tmp_path, "-t", "commands").splitlines()
    flags = {line.split()[-1]: line.split() for line in commands if " -c " in line}
    own = flags.pop(str(PARENT / "main.c"))
    assert not [flag for flag in own if flag.startswith(("-O", "-W", "-f", "-D", "-std"))]
    core = f"{ROOT}/src/", f"{tmp_path}/twite/src/build_id.c"
    assert all(file.startswith(core) and "-O2" in flags[file] for file in flags)
    assert not (tmp_path / "compile_commands.json").exists()
    sh("cmake", "--install", tmp_path, "--prefix", tmp_path / "prefix")
    assert not (tmp_path / "prefix").exists()


def test_a_build_without_threads_or_files(tmp_path):
    left_out = [f"-DTWITE_{part}=OFF" for part in ("THREADS", "FILES", "ONNX", "MS")]
    cmake(PARENT, tmp_path, *shlex.split(QUICKLY), *left_out)
    printed = sh(tmp_path / "main", MODEL)
    assert "TWITE_FILES=OFF" in printed and "ran on 1 thread" in printed
    used = symbols("--undefined-only", tmp_path / "twite/libtwite.a")
    forbidden = re.compile("pthread_|sched_|f?open|f?stat|read|write|close|m(un)?map|mk|realpath")
    assert "memcpy" in used and not [name for name in used if forbidden.match(name)]
