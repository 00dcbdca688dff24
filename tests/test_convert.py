"""`twite convert`: its files pass ONNX's checker, and give a peer's answers in ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from harness import Model, assert_same, random, run_litert, single, twite

from tests.networks import FORMS, PEER, small_network
from tests.onnx import nodes
from tests.onnx.attention import written_out


@pytest.fixture
def convert(tmp_path):
    def converted(model):
        (tmp_path / "model").write_bytes(bytes(model))
        done = twite("convert", tmp_path / "model", tmp_path / "out.onnx")
        assert done.returncode == 0, done.stderr
        result = onnx.load(tmp_path / "out.onnx")
        onnx.checker.check_model(result, full_check=True)
        return result

    return converted


def run(model, inputs):
    options = onnxruntime.SessionOptions()
    # Its own integer kernels saturate on some CPUs.
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(
        None, {end.name: x for end, x in zip(model.graph.input, inputs, strict=True)}
    )


def kinds(model):
    return [node.op_type for node in model.graph.node]


@pytest.mark.parametrize("is_free", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_operators(convert, form, is_free):
    m = FORMS[form](is_free)
    inputs = [random("float32", [3, 9, 12, 4])] if is_free else m.default_inputs()
    for got, want in zip(run(convert(m), inputs), run_litert(m, inputs, PEER), strict=True):
        assert_same(got, want, relative=1e-5)


def test_a_network_is_transposed_only_at_its_ends(convert):
    assert kinds(convert(small_network("float32"))).count("Transpose") == 2
    net = nodes.Net()
    y = net.op("Conv", nodes.Fed(random("float32", [1, 3, 8, 8])), random("float32", [4, 3, 3, 3]))
    net.op("MaxPool", net.op("Sigmoid", y), kernel_shape=[2, 2])
    assert "Transpose" not in kinds(convert(net.model().SerializeToString()))


@pytest.mark.parametrize("scheme", ["int8-per-channel", "int8-int4-weights", "uint8", "16x8"])
def test_quantised_tensors_become_q_and_dq(convert, scheme):
    m = small_network(scheme)
    m.output(first := m.conv(m.x, [5, 3, 3, 8], activation="RELU"))
    inputs, result = m.default_inputs(), convert(m)
    assert {"QuantizeLinear", "DequantizeLinear"} <= set(kinds(result))
    index = m.outputs.index(first)
    assert_same(run(result, inputs)[index], run_litert(m, inputs)[index], steps=1)


def fed(*shape):
    return nodes.Fed(random("float32", shape))


@pytest.mark.parametrize("is_open", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        lambda: nodes.single(
            "LSTM",
            fed(3, 2, 4),
            *(random("float32", s) for s in ([2, 20, 4], [2, 20, 5], [2, 40])),
            hidden_size=5,
            direction="bidirectional",
            outputs=3,
        ),
        lambda: nodes.single(
            "GRU",
            fed(3, 2, 4),
            *(random("float32", s) for s in ([1, 15, 4], [1, 15, 5], [1, 30])),
            hidden_size=5,
            outputs=2,
        ),
        lambda: nodes.single(
            "Attention", fed(2, 4, 3, 8), fed(2, 2, 3, 8), fed(2, 2, 3, 6), is_causal=1, opset=23
        ),
        lambda: nodes.single(
            "ConvTranspose",
            fed(1, 4, 3, 5),
            random("float32", [4, 3, 3, 2]),
            strides=[2, 3],
            pads=[1, 0, 0, 1],
            output_padding=[1, 2],
            group=2,
        ),
        lambda: nodes.single(
            "AveragePool",
            fed(1, 2, 6, 7),
            kernel_shape=[3, 3],
            strides=[2, 3],
            pads=[1, 0, 1, 0],
            ceil_mode=1,
            count_include_pad=1,
        ),
        lambda: nodes.single(
            "Resize", fed(1, 2, 5, 4), None, np.float32([1, 1, 1.6, 2]), mode="cubic"
        ),
        lambda: nodes.single("LayerNormalization", fed(2, 3, 4), random("float32", [3, 4]), axis=1),
        lambda: nodes.single("TopK", fed(3, 6), np.int64([2]), largest=0, outputs=2),
        lambda: nodes.single("Gather", fed(3, 6), nodes.Fed(np.int64([-1, 2])), axis=1),
    ],
)
def test_onnx_comes_back_the_same(convert, make, is_open):
    net = make()
    outputs = run(convert(net.model(is_open).SerializeToString()), net.inputs.values())
    for got, want in zip(outputs, net.peer_outputs(), strict=True):
        assert_same(got, want, relative=1e-5)


def test_fused_attention_still_hides_nan(convert):
    operands = [random("float32", s) for s in ([1, 2, 4, 8], [1, 2, 8, 5], [1, 2, 5, 3])]
    keeps = np.tile([True, False, True, True, False], (4, 1))
    operands[1][..., 1] = operands[1][..., 4] = np.nan
    keeps[0, 4] = True  # The guard gives this query zeros.
    net = written_out(*operands, keeps, -np.inf, "guarded")
    (got,) = run(convert(net.model().SerializeToString()), list(net.inputs.values()))
    assert_same(got, net.peer_outputs()[0])


def test_names_are_kept_where_onnx_allows(convert):
    m = Model()
    a, b, c = (m.input("float32", [2], name=name) for name in ("t1", b"\xff", "größe"))
    total = m.op("ADD", [m.op("MUL", [a, b]), c], m.tensor("float32", [2], name="sum"))
    m.output(total, total, a)
    result, inputs = convert(m), m.default_inputs()
    names = [end.name for end in [*result.graph.input, *result.graph.output]]
    assert names == ["t1", "input_1", "größe", "sum", "output_1", "output_2"]
    assert_same(run(result, inputs)[1], inputs[0] * inputs[1] + inputs[2])


def test_what_cannot_be_written_is_listed_and_nothing_is_lost(tmp_path):
    m = Model()
    x = m.op("MATRIX_DIAG", [m.input("float32", [4])])
    m.output(m.op("COMPLEX_ABS", [m.op("RFFT2D", [x, [4, 4]], "complex64")], "float32"))
    source, target = tmp_path / "model", tmp_path / "out.onnx"
    source.write_bytes(bytes(m))
    target.write_text("earlier")
    done = twite("convert", source, target)
    assert done.returncode == 1
    assert "3 operators cannot be written as ONNX: Diagonal, Rfft2d, Magnitude" in done.stderr
    assert target.read_text() == "earlier"

    source.write_bytes(bytes(single("ABS", [random("float32", [2])])))
    assert "does not end in .onnx" in twite("convert", source, tmp_path / "out").stderr
    assert "cannot write" in twite("convert", source, tmp_path / "no/out.onnx").stderr
    assert twite("convert", source).returncode == 2
