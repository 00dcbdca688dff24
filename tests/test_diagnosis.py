"""Finding out why a model is refused, wrong or slow: inspect, compare, --keep and bench's files."""

import itertools
import json
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import ROOT, Model, assert_same, random, run_litert, run_twite, twite

from tests.onnx.texts import floats, parse, peer_outputs

DEMO = ROOT / "demo/fashion.tflite"
NAME = "=1+1\"'><script>&amp;</title>\x1b[2J\u202e"
SHOWN = "=1+1\"'><script>&amp;</title>\\x1b[2J\\xe2\\x80\\xae"

pytestmark = pytest.mark.usefixtures("in_scratch")


def save(model, name="model"):
    is_onnx = isinstance(model, onnx.ModelProto)
    Path(name).write_bytes(model.SerializeToString() if is_onnx else bytes(model))
    return name


def answer(*arguments, status=0):
    done = twite(*arguments, "--json")
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def dense_chain(weights, scales=None):
    """Dense layers, in float or, with a scale for the input and each result, in int8."""

    def form(index):
        return {"kind": "int8", "scale": scales[index]} if scales else {"kind": "float32"}

    m = Model()
    x = m.input(shape=[1, 16], name="x", **form(0))
    for index, (name, w) in enumerate(zip(["first", NAME, "last"], weights, strict=True)):
        held = m.const(np.int8(w * 256), scale=1 / 256) if scales else m.const(w)
        x = m.op(
            "FULLY_CONNECTED",
            [x, held, None],
            m.tensor(shape=[1, 16], name=name, **form(index + 1)),
        )
    return m.output(x)


def some_weights():
    return [np.float32(random("int8", [16, 16], -127) / 256) for _ in range(3)]


def test_inspect_counts_work_and_weights():
    m = Model()
    x, w = m.input("float32", [2, 16]), m.const(random("float32", [16, 16]))
    twin = m.tensor("float32", [16, 16])
    twin.raw.buffer = w.raw.buffer
    m.output(m.op("FULLY_CONNECTED", [m.op("FULLY_CONNECTED", [x, w, None]), twin, None]))
    m.signature("main", {}, {})
    other = m.subgraph()
    row = other.const(random("float32", [1, 8]))
    other.output(other.op("FULLY_CONNECTED", [other.input("float32", [1, 8]), row, None]))
    other.signature("other", {}, {})
    facts = answer("inspect", save(m))
    assert (facts["multiplies"], facts["weight_bytes"], facts["unsupported"]) == (1024, 1056, [])
    assert answer("inspect", "model", "--signature", "other")["multiplies"] == 8
    assert "multiply-adds: 1024 (1.02 kMAC)" in twite("inspect", "model").stdout


def test_inspect_describes_a_tflite_model_that_cannot_run():
    m = Model()
    x = m.input("int8", [1, 4], scale=0.5, zero=3, name="x")
    for index in range(300):  # More than a message has room for.
        x = m.custom(f"{NAME}{index // 2}", [x, m.const(np.int8([1, 2, 3]))])
    m.output(m.op("ABS", [x], m.like(x, [1, 4])), m.input("string", [1]))
    facts = answer("inspect", save(m), status=1)
    assert [(kind["name"], kind["nodes"]) for kind in facts["unsupported"]] == [
        (f"{NAME}{i}", 2) for i in range(150)
    ]
    assert facts["outputs"][0]["quantization"] == {"scales": [0.5], "zero_points": [3]}
    assert (facts["weight_bytes"], len(facts["operators"])) == (900, 151)
    done = twite("inspect", "model")
    assert done.returncode == 1 and "150 operators are not supported" in done.stderr
    assert f"2 {SHOWN}149: " in done.stdout and "\x1b" not in done.stdout + done.stderr


def test_inspect_describes_an_onnx_model_that_cannot_run():
    model = parse("""(float[n, 3] x) => (int64[n] y) <float[3] w = {1, 2, 3}>
        { a = Add (x, w)  b = local.Guess (a)  y = ArgMax <axis = 1, keepdims = 0> (b) }""")
    facts = answer("inspect", save(model), status=1)
    assert facts["inputs"] == [
        {"name": "x", "type": "float32", "shape": [1, 3], "free_axes": [0], "dim_names": ["n", ""]}
    ]
    assert facts["outputs"] == [
        {"name": "y", "type": "int64", "shape": [1], "free_axes": [0], "dim_names": ["n"]}
    ]
    assert [kind["name"] for kind in facts["unsupported"]] == ["local.Guess of opset 1"]
    assert facts["weight_bytes"] == 12 and "local.Guess" in facts["error"]


def test_every_onnx_value_can_be_kept_in_the_file_s_layout():
    model = parse("""(float[1, 2, 5, 4] x, float[3, 2, 3, 3] w, float[1, 8, 6] u, float[1, 8, 2] r)
        => (float[] y) {
        conv = Conv (x, w)  relu = Relu (conv)  same = Identity (relu)  cast = Cast <to = 1> (same)
        pool, where = MaxPool <kernel_shape = [1, 1]> (cast)  dims = Shape (pool)
        flat = Constant <value_ints = [3, 1, 6]> ()  rows = Reshape (pool, flat)
        all, h, c = LSTM <hidden_size = 2> (rows, u, r)  y = Add (h, c) }""")
    inputs = [floats(1, 2, 5, 4), floats(3, 2, 3, 3), floats(1, 8, 6), floats(1, 8, 2)]
    names = [name for node in model.graph.node for name in node.output if name != "y"]
    content = model.SerializeToString()
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    wanted = peer_outputs(model, inputs)
    together = run_twite(content, inputs, *(f"--keep={name}" for name in names))
    for index, name in enumerate(names, 1):
        assert_same(together[index], wanted[index], label=name)
        assert_same(run_twite(content, inputs, "--keep", name)[1], wanted[index], label=name)


def test_a_fused_tflite_tensor_can_be_kept():
    weights, x = some_weights(), random("float32", [1, 16])
    assert_same(
        run_twite(dense_chain(weights), [x], "--keep", NAME)[1], x @ weights[0].T @ weights[1].T
    )
    np.save("x.npy", x)
    command = "run", save(dense_chain(weights)), "-i", "x.npy", "--keep"
    assert f"{SHOWN}: float32[1,16]" in twite(*command, NAME).stdout
    assert 'no tensor named "absent"' in twite(*command, "absent").stderr


def test_compare_finds_the_layer_whose_scale_is_too_small():
    weights, x = some_weights(), np.float32(random("int8", [1, 16]) / 128)
    np.save("x.npy", x)
    save(dense_chain(weights), "float")
    good = [1 / 128, 1 / 48, 1 / 32, 1 / 24]
    assert twite("compare", save(dense_chain(weights, good)), "float").returncode == 0

    clipped = dense_chain(weights, [*good[:2], 1 / 512, good[3]])
    command = "compare", save(clipped), "float", "-i", "x.npy"
    found = answer(*command, status=1)
    errors = [tensor["error"] for tensor in found["tensors"]]
    assert errors == sorted(errors, reverse=True) and found["tensors"][2]["name"] == "first"
    assert found["first_departure"] == NAME and "first_nan" not in found
    got = run_litert(clipped, [np.int8(x * 128)])[0] * good[3]
    exact = x @ weights[0].T @ weights[1].T @ weights[2].T
    assert found["outputs"][0]["error"] == pytest.approx(
        np.linalg.norm(got - exact) / np.linalg.norm(exact), 0.02
    )
    text = twite(*command, "--top", 2).stdout
    assert f'after 1 that agree: "{SHOWN}"' in text and text.count("(departs)") == 2
    assert "\x1b" not in text and "first\n" not in text


def test_compare_locates_the_first_nan():
    m = Model()
    root = m.op(
        "SQRT", [m.op("NEG", [m.input("float32", [4], name="x")])], m.tensor("float32", name=NAME)
    )
    save(m.output(m.op("EXP", [root])))
    np.save("x.npy", np.float32([-1, -4, 9, 1]))
    found = answer("compare", "model", "-i", "x.npy")
    assert (found["first_nan"]["name"], found["first_nan"]["element"]) == (NAME, 2)
    assert (
        f'first NaN: "{SHOWN}", float32[4], at element 2; it has 2'
        in twite("compare", "model", "-i", "x.npy").stdout
    )
    np.save("x.npy", np.float32([1, np.nan, 1, 1]))
    assert answer("compare", "model", "-i", "x.npy")["first_nan"]["name"] == "x"


def test_compare_refuses_models_that_do_not_match():
    m = Model()
    save(m.output(m.op("ADD", [m.input("float32", [1]), m.input("float32", [1])])))
    done = twite("compare", "model", DEMO)
    assert done.returncode == 1 and "model has 2 inputs" in done.stderr


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data)


def test_report_and_trace():
    path = save(dense_chain(some_weights()), "<b>'model")
    facts = answer("bench", path, "--profile", "--report", "page.html", "--trace", "trace.json")
    assert min(facts["limits"].values()) > 0
    page = Page(Path("page.html").read_text())
    assert not {"script", "link", "img"} & {tag for tag, _ in page.tags}
    rows = [attrs["id"] for tag, attrs in page.tags if tag == "tr" and "id" in attrs]
    assert rows == ["step0", "step1", "step2"]
    assert {attrs["href"] for tag, attrs in page.tags if tag == "a"} == {f"#{row}" for row in rows}
    assert page.texts.count(SHOWN) == 1 and page.texts.count(path) == 2
    assert ("td", {"class": "name", "title": SHOWN}) in page.tags
    assert sum(attrs.get("class", "").endswith("block") for _, attrs in page.tags) == 3

    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert (events[0]["ph"], events[0]["args"]["name"]) == ("M", path)
    assert all((event["ph"], event["pid"], event["tid"]) == ("X", 1, 1) for event in events[1:])
    spans = [(round(e["ts"] * 1e3), round((e["ts"] + e["dur"]) * 1e3)) for e in events[1:]]
    assert [e["args"]["output"]["name"] for e in events[2:5]] == ["first", NAME, "last"]
    times = []
    for first in range(0, len(spans), 4):  # A run, and inside it three steps.
        times += [spans[first][0], *itertools.chain(*spans[first + 1 : first + 4]), spans[first][1]]
    assert times == sorted(times) and times[0] == 0 and len(times) > 8


def test_a_trace_that_cannot_be_written_loses_no_result():
    done = twite("bench", DEMO, "--trace", "absent/trace.json")
    assert done.returncode == 1 and "cannot write absent" in done.stderr and "median" in done.stdout


def test_help_has_examples_and_the_manuals_have_every_flag():
    manual = (ROOT / "cli/twite.1").read_text().replace("\\-", "-")
    flags = set()
    for command in re.findall(r"^  (\w+)  ", twite("--help").stdout, re.M):
        text = twite(command, "--help").stdout
        assert f"Examples:\n  twite {command} " in text
        flags |= set(re.findall(r"--[a-z-]+", text))
    assert flags - {"--usage"} == set(re.findall(r"--[a-z-]+", manual)) - {"--version"}
    page = (ROOT / "docs/cli.md").read_text()
    assert not {flag for flag in flags - {"--usage", "--help"} if flag not in page}
