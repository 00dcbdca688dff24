"""The benchmark's arithmetic, and its hold on the peers' instruction set."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness.command import IS_SANITISED, ROOT

from bench import avx2
from bench.report import summary_table
from bench.runtimes import Task
from bench.scores import Row, Score, run_ms


def row(name, **turns):
    scores = {runtime: Score(turns={1: times}) for runtime, times in turns.items()}
    return Row(Task(name, Path(name), [], [], [], integer=False), scores)


def test_a_summary_goes_by_the_best_turn_of_the_fastest_peer_that_is_right(capsys):
    rows = [
        row("a", Twite=[2, 1], LiteRT=[8, 8], OpenVINO=[9, 9], MNN=[1, 1]),
        row("b", Twite=[4, 4], LiteRT=[4, 2]),
        row("cases/c", Twite=[1, 1], ncnn=[3, 3]),
    ]
    rows[0].scores["MNN"].wrong = "by far"
    summary_table("Speed", rows, run_ms(1))
    printed = capsys.readouterr().out
    assert "| 2 networks | **2.00×** | 2.00 to 2.00 | 0.50×, b | 1 | 1 |" in printed
    assert "| 1 published | **3.00×** |" in printed


@pytest.mark.skipif(IS_SANITISED, reason="a sanitiser wants SIGSEGV for itself")
def test_a_library_that_is_held_finds_no_more_than_avx2():
    if not avx2.prepare().startswith("Every"):
        pytest.skip("this machine cannot trap CPUID")
    script = (
        "from bench import avx2, binding, runtimes; avx2.hold(); twite = runtimes.Twite().library;"
        "print(twite.twite_model_isa(binding.Session(twite, 'demo/fashion.tflite').model))"
    )
    plain = {name: value for name, value in os.environ.items() if name != "TWITE_ISA"}
    found = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=plain)
    assert found.strip() == b"b'avx2'"
