"""A BERT, a CNN and a decoder through ONNX Runtime's converters and quantisers, alone and chained.
Twite must agree with ONNX Runtime on every file that it runs."""

import itertools
import logging
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import twite

from tests.onnx.small_networks import NETWORKS
from tests.onnx.tools import HALVERS, QUANTISERS, TOOLS, session, typed_for

pytestmark = [pytest.mark.in_process, pytest.mark.filterwarnings("ignore")]

CHAINS = [
    *((tool,) for tool in TOOLS),
    *(pair for pair in itertools.permutations(TOOLS, 2) if not set(pair) <= QUANTISERS.keys()),
    *(("fuse", tool, "optimise") for tool in HALVERS | QUANTISERS),
    *(("preprocess", tool, "optimise") for tool in QUANTISERS),
    *(("preprocess", "fuse", tool) for tool in QUANTISERS),
    *(("preprocess", "fuse", "dynamic", tool) for tool in ("optimise", *HALVERS)),
    *(("fuse", tool, "halve") for tool in QUANTISERS),
]
# These round activations. Float noise tips a value here and there to the next step, and that
# spreads, so the runtimes may differ by such a share of the error that the tools have brought in.
ROUNDING = dict.fromkeys(["dynamic", "static", "operators", "for_qnn"], 0.5)
ROUNDING |= dict.fromkeys(HALVERS, 1.0)
# What the files must hold between them, so that the tools are known to have done their work.
WRITTEN = {
    "bert": "Attention QAttention EmbedLayerNormalization QEmbedLayerNormalization MatMulBnb4",
    "cnn": "FusedConv FusedGemm QLinearConv ConvInteger QLinearAveragePool QGemm",
    "decoder": "SkipSimplifiedLayerNormalization MatMulNBits DynamicQuantizeMatMul QuickGelu",
}


def distance(outputs, wanted):
    """The root mean square of the differences, as a share of the values', in the worst output."""
    pairs = zip(outputs, map(np.float64, wanted), strict=True)
    return max(np.linalg.norm(x - y) / np.linalg.norm(y) for x, y in pairs)


@pytest.fixture
def quiet():
    logging.disable()
    yield
    logging.disable(logging.NOTSET)


@pytest.mark.parametrize("name", NETWORKS)
def test_every_file_that_onnx_runtime_runs(name, tmp_path, monkeypatch, quiet):
    def path(chain):
        return str(tmp_path / ("+".join([name, *chain]) + ".onnx"))

    monkeypatch.chdir(tmp_path)  # A tool that fails leaves a file there.
    model, inputs = NETWORKS[name]()
    network, arrays = SimpleNamespace(name=name, inputs=inputs), inputs(np.random.default_rng(0))
    onnx.save(model, path([]))
    original, written, ran = session(path([])).run(None, arrays), set(), 0
    for chain in CHAINS:
        try:
            TOOLS[chain[-1]](path(chain[:-1]), path(chain), network)
            given = typed_for(path(chain), arrays)
            wanted = session(path(chain)).run(None, given)
        except Exception:  # Not every tool takes every other's files, but each takes the original.
            if len(chain) == 1:
                raise
            continue
        outputs = list(twite.load(path(chain), threads=1).run(given).values())
        assert [(y.dtype, y.shape) for y in outputs] == [(y.dtype, y.shape) for y in wanted], chain
        share = max(ROUNDING.get(tool, 0) for tool in chain)
        brought_in = distance(wanted, original)
        if set(chain) & HALVERS.keys() and not set(chain) & ROUNDING.keys() - HALVERS.keys():
            brought_in = min(brought_in, 2e-3)  # Weights in blocks are the same to both.
        assert distance(outputs, wanted) <= 1e-5 + share * brought_in, chain
        written |= {node.op_type for node in onnx.load(path(chain)).graph.node}
        ran += 1
    assert ran > len(CHAINS) / 2 and written >= set(WRITTEN[name].split())
