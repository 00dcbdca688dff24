"""The operators of classical machine learning, against ONNX Runtime."""

import numpy as np
import pytest
import twite
from harness.command import keep_seed
from onnx.reference import ReferenceEvaluator
from twite import onnx_backend

from bench.classical import assert_agree
from tests.onnx.classical import FAMILIES, WORDS, X, case, chains, trees
from tests.onnx.texts import peer_outputs

pytestmark = pytest.mark.in_process


@pytest.mark.parametrize("family", FAMILIES)
def test_each_node_agrees(family):
    for model, inputs in family():
        wanted = peer_outputs(model, inputs)
        keep_seed(model.SerializeToString())
        for reference in False, True:
            assert_agree(onnx_backend.run_model(model, inputs, reference=reference), wanted)


def test_chains_of_equalities():
    for model, (rows,) in chains():
        keep_seed(model.SerializeToString())
        wanted = ReferenceEvaluator(model).run(None, {"x0": rows})
        assert_agree(onnx_backend.run_model(model, [rows]), wanted)


def refused(words, kind, *inputs, **attributes):
    with pytest.raises(twite.Error, match=words):
        onnx_backend.run_model(*case(kind, *inputs, **attributes))


@pytest.mark.parametrize(
    ("name", "place", "value", "words"),
    [
        ("nodes_truenodeids", 1, 0, "cycle"),
        ("nodes_truenodeids", 1, 15, "no node 15"),
        ("nodes_nodeids", 1, 0, "twice"),
        ("nodes_featureids", 0, 3, "need 4 columns"),
        ("nodes_featureids", 0, -1, "not there"),
        ("target_ids", 0, 1, "target 1 is out of range"),
        ("nodes_modes", 0, "BRANCH_NEW", "BRANCH_NEW"),
    ],
)
def test_unsound_trees_are_refused(name, place, value, words):
    lists = trees(np.random.default_rng(0), "target", [0], modes=["LEQ"])
    lists[name][place] = value
    refused(words, "TreeEnsembleRegressor", X, n_targets=1, **lists)


def test_an_unknown_category_can_fail_the_run():
    refused("every category must be known", "OneHotEncoder", WORDS, cats_strings=["red"], zeros=0)
