"""Writes small TFLite models, and compares the twite command with LiteRT on them.

    from harness import Model, check, random, refused

    def test_add():
        m = Model()
        x = m.input("int8", [2, 3], scale=0.5, zero=-3)
        y = m.const(random("int8", [3]), scale=0.25)
        out = m.tensor("int8", scale=0.7)
        m.output(m.op("ADD", [x, y], out, fused_activation_function="RELU"))
        check(m)  # On seeded inputs; or check(m, [array]).
        refused(m, [random("float32", [2, 3])], "int8")

    def test_abs():
        check(single("ABS", [random("float32", [5])]))  # One operator, in one line.

model.py describes tensors, operators, subgraphs and signatures; compare.py the comparison.
The command is $TWITE, or else twite in the folder $TWITE_BUILD, by default build. random() starts
afresh, from the test's name, in each test.
"""

from .command import BUILD, ROOT, library_path, run_twite, twite
from .compare import assert_same, check, expect, interpreter, refused, run_litert
from .data import random, rng
from .model import Const, Graph, Input, Model, Tensor, single

__all__ = [
    "BUILD",
    "ROOT",
    "Const",
    "Graph",
    "Input",
    "Model",
    "Tensor",
    "assert_same",
    "check",
    "expect",
    "interpreter",
    "library_path",
    "random",
    "refused",
    "rng",
    "run_litert",
    "run_twite",
    "single",
    "twite",
]
