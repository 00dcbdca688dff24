"""`twite convert MODEL net.c`: state, recurrent layers, names and refusals."""

import re

import numpy as np
import pytest
from harness import ROOT, Model, interpreter, random, single, twite

from bench.micro.firmware import BOARDS, CLANG, GCC, STRICT, call, run
from bench.onnx_graph import OnnxGraph
from tests.micro.converting import TARGETS, assert_agree, check_as_c, convert, must_convert
from tests.onnx.texts import parse
from tests.peers import test_recurrent as cells


def check_over_runs(folder, m, targets=("host", "m4")):
    """Three runs beside LiteRT's, and the same again after a reset."""
    must_convert(folder, m)
    peer = interpreter(m)
    peer.allocate_tensors()
    ends = peer.get_input_details()
    runs = [[random(np.dtype(x["dtype"]).name, x["shape"]) for x in ends] for _ in range(3)]
    wanted = []
    for inputs in runs:
        for end, values in zip(ends, inputs, strict=True):
            peer.set_tensor(end["index"], values)
        peer.invoke()
        wanted.append([peer.get_tensor(end["index"]) for end in peer.get_output_details()])
    for target in targets:
        for got, theirs in zip(run(folder, target, runs).runs, wanted * 2, strict=True):
            assert_agree(got, theirs, target)


@pytest.mark.parametrize("form", ["float", "integer"])
@pytest.mark.parametrize("features", ["", "coupled peephole", "projection"])
def test_an_lstm_keeps_its_state(form, features, tmp_path):
    m = Model()
    common, width = cells.lstm_weights(m, form, features)
    options = {"time_major": not features, "fused_activation_function": "TANH"}
    options |= {"cell_clip": 0.6, "proj_clip": 0.6} if features else {}
    if form == "float":
        x, out = cells.sequence(m, not features), "float32"
        states = [cells.state(m, width), cells.state(m, cells.CELLS)]
    else:
        hidden = {"scale": 0.007, "zero": -5}
        result = {"scale": 0.011, "zero": 9} if width != cells.CELLS else hidden
        x = cells.sequence(m, not features, "int8", scale=0.02, zero=-11)
        out = m.tensor("int8", **result)
        memory = cells.state(m, cells.CELLS, "int16", scale=2.0**-11)
        states = [cells.state(m, width, "int8", **result), memory, *[None] * 4]
        inner = [m.tensor("int16", scale=2e-4) for _ in range(4)]
        options["intermediates"] = [*inner, m.tensor("int8", **hidden)]
    m.output(m.op("UNIDIRECTIONAL_SEQUENCE_LSTM", [x, *common, *states], out, **options))
    check_over_runs(tmp_path, m)


def test_an_rnn_and_svdfs_keep_their_state(tmp_path):
    m = Model()
    inputs = [cells.sequence(m, True), *cells.rnn_inputs(m, "float")]
    options = {"time_major": True, "fused_activation_function": "TANH"}
    m.output(m.op("UNIDIRECTIONAL_SEQUENCE_RNN", inputs, **options))
    filters = [cells.weights(m, "float", 8, 7), cells.weights(m, "float", 8, 3)]
    inputs = [m.input("float32", [2, 7]), *filters, cells.bias(m, "float", 4), cells.state(m, 24)]
    m.output(m.op("SVDF", inputs, rank=2, fused_activation_function="RELU"))
    inputs = [
        m.input("int8", [2, 7], scale=0.02, zero=3),
        cells.weights(m, "integer", 8, 7),
        m.const(random("int16", [8, 3], -3000, 3000), scale=1e-4),
        cells.bias(m, "integer", 4),
        cells.state(m, 24, "int16", scale=1e-3),
    ]
    out = m.tensor("int8", scale=0.01, zero=-7)
    m.output(m.op("SVDF", inputs, out, rank=2, fused_activation_function="RELU"))
    check_over_runs(tmp_path, m)


@pytest.mark.parametrize("linear_first", [0, 1])
def test_a_gru_in_both_directions(linear_first, tmp_path):
    g, x = OnnxGraph(), random("float32", [4, 2, 5])
    weights = [random("float32", shape) for shape in ([2, 18, 5], [2, 18, 6], [2, 36])]
    options = {"hidden_size": 6, "direction": "bidirectional", "linear_before_reset": linear_first}
    y = g.GRU(g.input(list(x.shape)), *weights, **options)
    check_as_c(tmp_path, g.finish(y).SerializeToString(), [x])


@pytest.mark.parametrize(("kind", "depth"), [("int8", 1283), ("uint8", 1100), ("int8", 70)])
def test_a_fully_connected_row(kind, depth, tmp_path):
    m, x, middle = Model(), random(kind, [1, depth]), 128 * (kind == "uint8")
    weights = m.const(random(kind, [37, depth]), scale=0.01, zero=middle and 120)
    bias = m.const(random("int32", [37], -9999, 9999), scale=1e-4)
    out = m.tensor(kind, scale=0.002 * depth**0.5 * 4, zero=middle - 9)
    operand = m.input(kind, x.shape, scale=0.01, zero=middle + 5)
    m.output(m.op("FULLY_CONNECTED", [operand, weights, bias], out))
    assert check_as_c(tmp_path, m, [x], TARGETS).arena < depth + 1000


def test_an_index_out_of_range_fails_the_run(tmp_path):
    m = Model()
    m.output(m.op("GATHER", [m.const(random("float32", [5, 3])), m.input("int32", [2])]))
    check_as_c(tmp_path, m, [np.int32([4, 0])])
    with pytest.raises(RuntimeError, match="program: 3"):
        run(tmp_path, "host", [[np.int32([1, 5])]])


def test_all_that_is_refused_is_named_at_once(tmp_path):
    model = parse("""(float[1, time, 4] sound, float[3, 3] x, float[3, 3] y)
        => (float[] a, float[] b) {
        d = Det (x)  p = MatMul (x, y)  a = Add (d, p)  t = Tan (sound)  b = Relu (t) }""")
    done = convert(tmp_path, model.SerializeToString())
    assert done.returncode == 1
    for words in ['"sound": it is left free along axis 1', "Det", "Tan", "MatMul: its weights"]:
        assert words in done.stderr
    assert not list(tmp_path.glob("net.*"))


def test_the_header_does_not_replace_the_model(tmp_path):
    content = bytes(single("ABS", [random("float32", [5])]))
    (tmp_path / "net.h").write_bytes(content)
    assert twite("convert", tmp_path / "net.h", tmp_path / "net.c").returncode == 1
    assert (tmp_path / "net.h").read_bytes() == content


def test_models_share_a_program_and_their_names_stay_text(tmp_path):
    model = parse("(float[2] x) => (float[2] y) { y = Neg (x) }")
    graph, odd = model.graph, '*/ "\n#error ??/\\'
    graph.input[0].name = graph.node[0].input[0] = odd + "\\"
    graph.output[0].name = graph.node[0].output[0] = graph.node[0].name = "\r\u202e" + odd
    assert convert(tmp_path, model.SerializeToString(), "2 \"w\u00e9'.c").returncode == 0
    (tmp_path / "2 \"w\u00e9'.h").rename(tmp_path / "odd.h")
    for name in ("mc.c", "tw.c"):
        done = twite("convert", ROOT / "demo/fashion.tflite", tmp_path / name)
        assert re.match(r"flash: \d+ .*\nRAM: \d+ .*\npeak: layer", done.stdout)
    (tmp_path / "main.c").write_text("""#include "mc.h"\n#include "odd.h"\n#include "tw.h"
        #include <string.h>
        static uint8_t arena[MC_ARENA_BYTES] __attribute__((aligned(16))), first[10];
        int main(void) {
          memset(mc_input(arena, 0), 9, MC_INPUT_0_BYTES);
          if (mc_run(arena)) return 1;
          memcpy(first, mc_output(arena, 0), MC_OUTPUT_0_BYTES);
          memcpy(model_2__w____input(arena, 0), (float[]){1, 2}, 8);
          if (model_2__w____run(arena)) return 2;
          if (memcmp(model_2__w____output(arena, 0), (float[]){-1, -2}, 8)) return 3;
          memset(tw_input(arena, 0), 9, TW_INPUT_0_BYTES);
          return tw_run(arena) || memcmp(first, tw_output(arena, 0), 10);
        }\n""")
    for compiler in ("gcc", "clang-22"):
        call(f"{compiler} {STRICT} -o program", tmp_path, *tmp_path.glob("*.c"))
        call("./program", tmp_path)


@pytest.mark.parametrize("level", ["-O0", "-Os", "-O3 -ffreestanding"])
def test_an_integer_model_needs_only_memcpy_s_kin(level, tmp_path):
    content, x = (ROOT / "demo/fashion.tflite").read_bytes(), random("uint8", [1, 28, 28, 1])
    wanted = check_as_c(tmp_path, content, [x], ["host"]).runs[0]
    assert "mc_pool" not in (tmp_path / "net.c").read_text()
    for target in ("m55", "m4"):
        assert_agree(run(tmp_path, target, [[x]], level).runs[0], wanted, target)
        needed = call("arm-none-eabi-nm -uj net.o", tmp_path).split()
        assert all(name.startswith(("mem", "__aeabi_")) for name in needed), needed
        assert call("arm-none-eabi-size net.o", tmp_path).split()[7:9] == ["0", "0"]  # No RAM.


@pytest.mark.parametrize("cpu", BOARDS)
def test_no_kernel_draws_a_warning(cpu):
    """Even those that no other test's model uses."""
    flags = f"{BOARDS[cpu].cpu} -Wall -Wextra -Wshadow -Werror -Iinclude -Isrc -fsyntax-only"
    for compiler in (GCC, CLANG):
        call(f"{compiler} {flags} libs/codegen/kernels/all.c", ROOT)
