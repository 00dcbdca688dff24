"""Tiny seeded decoders, in each of the ways that exporters spell a cache."""

import json

import numpy as np
import onnx
import onnxruntime
from harness import Model, random, run_litert
from onnx import TensorProto, helper

from tests.onnx.nodes import MS, Net

VOCABULARY, HEADS, HEAD, WIDTH, LAYERS, CONTEXT = 100, 2, 8, 16, 2, 300
BINS, FRAMES = 4, 12
FLOAT, LONG, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
CACHES = [f"{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")]


def weights(*shape):
    return random("float32", shape, -0.5, 0.5)


def ints(*values):
    return np.array(values, np.int64)


def value(name, kind=FLOAT, shape=None):
    return helper.make_tensor_value_info(name, kind, shape)


def graph_of(net, inputs, results):
    """`results` gives each output's name, its tensor in the net, and its shape."""
    names = {tensor: name for name, tensor, _ in results}
    for node in net.nodes:
        for names_of_node in node.input, node.output:
            names_of_node[:] = [names.get(name, name) for name in names_of_node]
    outputs = [value(name, shape=shape) for name, _, shape in results]
    return helper.make_graph(net.nodes, "g", inputs, outputs, net.constants)


def save(path, graph):
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid(MS[:-1], 1)]
    path.parent.mkdir(exist_ok=True)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)


def write_json(path, **settings):
    path.write_text(json.dumps(settings))


def split(net, x):
    return net.op("Transpose", net.op("Reshape", x, ints(0, 0, HEADS, HEAD)), perm=[0, 2, 1, 3])


def written_attention(net, q, keys, values, mask=None):
    scores = net.op("MatMul", split(net, q), net.op("Transpose", keys, perm=[0, 1, 3, 2]))
    scores = net.op("Add", scores, mask) if mask else scores
    mixed = net.op("MatMul", net.op("Softmax", scores), values)
    return net.op("Reshape", net.op("Transpose", mixed, perm=[0, 2, 1, 3]), ints(0, 0, WIDTH))


def causal_mask(net, places):
    """For keys at these places, and queries at position_ids."""
    is_seen = net.op("LessOrEqual", places, net.op("Unsqueeze", "position_ids", ints(1, 3)))
    return net.op("Where", is_seen, np.float32(0), np.float32(-1e9))


def attend(net, style, x, pasts):
    """The result, the keys and the values."""
    q, k, v = (net.op("MatMul", x, weights(WIDTH, WIDTH)) for _ in range(3))
    if style == "grouped":
        count = net.op("ReduceSum", "attention_mask", ints(1), keepdims=0)
        last = net.op("Cast", net.op("Sub", count, ints(1)), to=TensorProto.INT32)
        total = net.op("Gather", net.op("Shape", "attention_mask"), np.int64(1))
        lengths = last, net.op("Cast", total, to=TensorProto.INT32)
        heads = {"num_heads": HEADS, "kv_num_heads": HEADS}
        net.op(MS + "GroupQueryAttention", q, k, v, *pasts, *lengths, outputs=3, **heads)
        return net.nodes[-1].output
    if style == "attention":
        heads = {"q_num_heads": HEADS, "kv_num_heads": HEADS}
        net.op("Attention", q, k, v, None, *pasts, outputs=3, is_causal=1, **heads)
        return net.nodes[-1].output
    both = [split(net, k), split(net, v)]
    if style != "uncached":
        both = [net.op("Concat", *pair, axis=2) for pair in zip(pasts, both, strict=True)]
    places = net.op("CumSum", "attention_mask", np.int64(1), exclusive=1)
    return written_attention(net, q, *both, causal_mask(net, places)), *both


def write_decoder(folder, style, name="model.onnx"):
    """Writes the model and its settings, and returns what gives the logits after each token of a
    sequence: ONNX Runtime, in one run, with empty caches."""
    net, results = Net(), []
    x = net.op("Gather", weights(VOCABULARY, WIDTH), "input_ids")
    x = net.op("Add", x, net.op("Gather", weights(CONTEXT, WIDTH), "position_ids"))
    inputs = [value(key, LONG, ["batch", "new"]) for key in ("input_ids", "position_ids")]
    inputs.append(value("attention_mask", LONG, ["batch", "total"]))
    shape = ["batch", HEADS, "past", "head" if style == "grouped" else HEAD]
    for layer in range(LAYERS):
        names = CACHES[2 * layer :][:2]
        y, *presents = attend(net, style, x, [f"past_key_values.{name}" for name in names])
        x = net.op("RMSNormalization", net.op("Add", x, y), weights(WIDTH) + 1)
        if style != "uncached":
            inputs += [value(f"past_key_values.{key}", FLOAT, shape) for key in names]
            results += [(f"present.{k}", p, None) for k, p in zip(names, presents, strict=True)]
    if style == "recurrent":  # A running sum, whose state has one size.
        x = net.op("Add", net.op("CumSum", x, np.int64(1)), "past.0.sum")
        inputs.append(value("past.0.sum", FLOAT, ["batch", 1, WIDTH]))
        last = net.op("Slice", x, ints(-1), ints(2**40), ints(1))
        results.append(("present.0.sum", last, None))
    logits = net.op("MatMul", x, weights(WIDTH, VOCABULARY))
    results.insert(0, ("logits", logits, ["batch", "new", VOCABULARY]))
    save(folder / name, graph_of(net, inputs, results))
    write_json(folder / "config.json", model_type="tiny", n_positions=CONTEXT, head_dim=HEAD)
    peer = onnxruntime.InferenceSession(folder / name)

    def logits_of(tokens):
        known = {
            "input_ids": ints(tokens),
            "position_ids": ints(range(len(tokens))),
            "attention_mask": ints([1] * len(tokens)),
            "past.0.sum": np.zeros((1, 1, WIDTH), "f"),
        }
        empty = np.zeros((1, HEADS, 0, HEAD), "f")
        return peer.run(["logits"], {x.name: known.get(x.name, empty) for x in inputs})[0][0]

    return logits_of


def write_table(folder, table, **settings):
    """A model whose logits are the row of the last token."""
    net = Net()
    results = [("logits", net.op("Gather", np.float32(table), "input_ids"), None)]
    save(folder / "model.onnx", graph_of(net, [value("input_ids", LONG, [1, "new"])], results))
    write_json(folder / "config.json", **{"vocab_size": np.shape(table)[1]} | settings)


def write_listener(folder, suffix=""):
    """An encoder and a merged decoder, as optimum writes Whisper's. As there, the branch for a
    cache is right for one token only. Returns what gives the logits for features and tokens."""
    net = Net()
    states = net.op("MatMul", net.op("Transpose", "f", perm=[0, 2, 1]), weights(BINS, WIDTH))
    encoder = graph_of(net, [value("f", FLOAT, ["batch", BINS, FRAMES])], [("s", states, None)])
    save(folder / f"encoder_model{suffix}.onnx", encoder)
    table, head = weights(VOCABULARY, WIDTH), weights(WIDTH, VOCABULARY)
    matrices = weights(5, WIDTH, WIDTH)
    names = [f"0.{side}.{part}" for side in ("decoder", "encoder") for part in ("key", "value")]
    pasts = [f"past_key_values.{name}" for name in names]

    def branch(has_past):
        net = Net()
        x = net.op("Gather", table, "input_ids")
        own = [split(net, net.op("MatMul", x, matrix)) for matrix in matrices[:2]]
        if has_past:
            own = [net.op("Concat", *pair, axis=2) for pair in zip(pasts[:2], own, strict=True)]
            mask, heard = None, pasts[2:]
            given = [net.op("Identity", np.zeros((0, HEADS, 1, HEAD), "f")) for _ in heard]
        else:
            square = net.op("Gather", net.op("Shape", "input_ids"), ints(1, 1))
            hidden = net.op("Expand", np.float32(-1e9), square)
            mask = net.op("Trilu", hidden, np.int64(1))
            products = [net.op("MatMul", "encoder_hidden_states", m) for m in matrices[2:4]]
            given = heard = [split(net, product) for product in products]
        x = net.op("Add", x, written_attention(net, x, *own, mask))
        x = net.op("Add", x, written_attention(net, net.op("MatMul", x, matrices[4]), *heard))
        ends = [net.op("MatMul", x, head), *own, *given]
        return graph_of(net, [], [(f"{has_past}{i}", end, None) for i, end in enumerate(ends)])

    outputs = ["logits", *(f"present.{name}" for name in names)]
    choice = helper.make_node(
        "If", ["use_cache_branch"], outputs, then_branch=branch(True), else_branch=branch(False)
    )
    inputs = [
        value("input_ids", LONG, ["batch", "new"]),
        value("encoder_hidden_states", FLOAT, ["batch", "frames", WIDTH]),
        *(value(name, FLOAT, ["batch", HEADS, name, HEAD]) for name in pasts),
        value("use_cache_branch", BOOL, [1]),
    ]
    path = folder / f"decoder_model_merged{suffix}.onnx"
    save(path, helper.make_graph([choice], "g", inputs, [value(name) for name in outputs]))
    write_json(folder / "config.json", max_target_positions=20, vocab_size=VOCABULARY)
    first, second = map(
        onnxruntime.InferenceSession, [folder / f"encoder_model{suffix}.onnx", path]
    )

    def logits_of(features, tokens):
        given = dict.fromkeys(pasts, np.zeros((1, HEADS, 0, HEAD), "f")) | {
            "input_ids": ints(tokens),
            "encoder_hidden_states": first.run(None, {"f": features[None]})[0],
            "use_cache_branch": np.array([False]),
        }
        return second.run(["logits"], given)[0][0]

    return logits_of


def write_tflite(folder, has_mask, context=50):
    """A fixed cache, with two prefill signatures that give no logits. Returns what gives the logits
    after each token: LiteRT, on one signature that takes the whole context at once."""
    table, places, head = (
        weights(VOCABULARY, WIDTH),
        weights(context, WIDTH),
        weights(VOCABULARY, WIDTH),
    )
    matrices, shape = weights(3, WIDTH, WIDTH), [1, context, 1, WIDTH]
    causal = np.triu(np.full((context, context), -1e9, "f"), 1)

    def build(g, key, width):
        inputs = {"tokens": g.input("int32", [1, width]), "input_pos": g.input("int32", [width])}
        at = inputs["input_pos"]
        parts = [
            g.op("GATHER", pair, "float32") for pair in ([table, inputs["tokens"]], [places, at])
        ]
        x = g.op("ADD", parts)
        q, *new = (g.op("FULLY_CONNECTED", [x, m, None], keep_num_dims=True) for m in matrices)
        start = g.op("CONCATENATION", [[0], g.op("SLICE", [at, [0], [1]]), [0, 0]], "int32")
        outputs = {}
        for name, rows in zip(["kv_cache_k_0", "kv_cache_v_0"], new, strict=True):
            inputs[name] = g.input("float32", shape)
            rows = g.op("RESHAPE", [rows, [1, width, 1, WIDTH]])
            outputs[name] = g.op("DYNAMIC_UPDATE_SLICE", [inputs[name], rows, start])
        if has_mask:
            inputs["mask"] = g.input("float32", [1, 1, width, context])
        if not key.startswith("prefill"):
            mask = inputs["mask"] if has_mask else g.op("GATHER", [causal, at], "float32")
            keys, values = (g.op("RESHAPE", [c, [1, context, WIDTH]]) for c in outputs.values())
            scores = g.op("ADD", [g.op("BATCH_MATMUL", [q, keys], adj_y=True), mask])
            mixed = g.op("BATCH_MATMUL", [g.op("SOFTMAX", [scores], beta=1), values])
            x = g.op("ADD", [x, g.op("RESHAPE", [mixed, [1, width, WIDTH]])])
            outputs["logits"] = g.op("FULLY_CONNECTED", [x, head, None], keep_num_dims=True)
        g.output(list(outputs.values()))
        g.signature(key, inputs, outputs)

    model, whole = Model(), Model()
    build(model, "prefill_16", 16)
    build(model.subgraph(), "prefill_4", 4)
    build(model.subgraph(), "decode", 1)
    (folder / "tiny.tflite").write_bytes(bytes(model))
    build(whole, "whole", context)

    def logits_of(tokens):
        padded = np.int32([[*tokens] + [0] * (context - len(tokens))])
        inputs = [padded, np.arange(context, dtype=np.int32), *np.zeros((2, *shape), "f")]
        return run_litert(whole, inputs + [causal[None, None]] * has_mask)[-1][0, : len(tokens)]

    return logits_of
