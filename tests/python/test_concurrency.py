"""Threads, Ctrl-C and fork. Each case that could hang runs in a process of its own."""

import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import twite

from tests.peers.test_control import BODIES, loop
from tests.python import models

pytestmark = pytest.mark.in_process
START = """
import os, signal, sys, threading, time
import numpy as np, twite
content, one = sys.stdin.buffer.read(), np.ones(3, np.float32)
def interrupt_soon():
    threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
"""


def output_of(script, model):
    command = [sys.executable, "-c", START + textwrap.dedent(script)]
    done = subprocess.run(command, input=model, capture_output=True, timeout=60, check=False)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().split()


def test_threads_get_their_own_answers():
    model = twite.load(models.product().SerializeToString(), threads=2)

    def is_right(rows):
        x = np.full([rows % 50 * 40, 3], rows, np.float32)
        return np.array_equal(model(x), x @ models.WEIGHTS)

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(is_right, range(1000)))


def test_threads_take_turns_with_state():
    model, one = twite.load(bytes(models.accumulator())), np.ones(3, np.float32)
    with ThreadPoolExecutor(8) as pool:
        totals = pool.map(lambda _: model(one)[0][0], range(2000))
    assert sorted(totals) == list(range(1, 2001))


def test_a_long_call_holds_up_neither_python_nor_the_model():
    script = """
    model = twite.load(content)
    threading.Thread(target=model, args=[1, one, one], daemon=True).start()
    time.sleep(0.1)
    print(model(0, one, one)[0], flush=True)
    os._exit(0)
    """
    assert output_of(script, models.endless()) == ["0"]


def test_ctrl_c_ends_a_run():
    script = """
    model = twite.load(content)
    for _ in range(2):
        signal.signal(signal.SIGINT, signal.default_int_handler)
        interrupt_soon()
        time.sleep(0.001)
        try:
            model(1, one, one)
        except KeyboardInterrupt:
            print("interrupted", model(0, one, one)[0])
    """
    assert output_of(script, models.endless()) == ["interrupted", "0"] * 2


def test_a_handler_that_does_not_raise_loses_no_result():
    script = """
    model, seen = twite.load(content), []
    signal.signal(signal.SIGINT, lambda *_: seen.append(1))
    interrupt_soon()
    while not seen:
        count, first, _ = model(300001, one, 2 * one)
    print(count, first[0], len(seen))
    """
    assert output_of(script, models.countdown()) == ["0", "2.0", "1"]


FORK = """
def in_child(work):
    sys.stdout.flush()
    if not (child := os.fork()):
        signal.alarm(30)
        work()
        sys.stdout.flush()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
"""


def test_fork_with_a_live_pool():
    script = """
model, x = twite.load(content, threads=2), np.ones([4000, 3], np.float32)
idle = model.clone()
def work():
    global model, idle
    print(model(x).sum(), len(os.listdir("/proc/self/task")))
    del model, idle
threading.Thread(target=lambda: [model(x) for _ in iter(int, 1)], daemon=True).start()
for _ in range(5):
    model(x)
    in_child(work)
os._exit(0)
"""
    wanted = [str(4000 * models.WEIGHTS.sum()), "2"]
    assert output_of(FORK + script, models.product().SerializeToString()) == wanted * 5


def test_fork_keeps_the_state():
    script = """
model = twite.load(content, threads=2)
model(one)
in_child(lambda: print(model(one)[1][0], model(one)[1][0]))
print(model(one)[1][0])
"""
    assert output_of(FORK + script, bytes(models.accumulator())) == ["3.0", "4.0", "3.0"]


def test_a_state_that_a_fork_has_lost_is_not_passed_off():
    script = """
model = twite.load(content)
threading.Thread(target=model, args=[1, one, one], daemon=True).start()
time.sleep(0.2)
def work():
    try:
        model(0, one, one)
    except twite.Error as error:
        print("lost" in str(error))
    model.reset()
    print(model(0, one, one)[0])
in_child(work)
os._exit(0)
"""
    m = loop(BODIES["swap"][0], step=0)  # Endless, unless the count is 0.
    m.output(m.tensor("float32", [1], variable=True))
    assert output_of(FORK + script, bytes(m)) == ["True", "0"]
