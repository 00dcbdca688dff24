"""Delegates from Python, on the stand-in for NNRt."""

import os
import pickle

import numpy as np
import pytest
import twite
import twite.litert
import twite.onnxruntime
from numpy.testing import assert_array_equal

from tests.nnrt.test_nnrt_command import LIBRARY
from tests.python import models

pytestmark = pytest.mark.in_process
CONTENT, X = models.product().SerializeToString(), np.ones([2, 3], np.float32)


def nnrt(device="NPU_plain", **more):
    return twite.Delegate(
        "nnrt", {"library": LIBRARY, "device": device}, all_partitions=True, **more
    )


def test_a_delegate_is_used_reported_and_pickled(tmp_path):
    assert twite.devices(nnrt())[1].name == "NPU_plain"
    model = twite.load(CONTENT, delegate=nnrt(cache=tmp_path))
    for copy, is_cached in (
        (lambda: model, False),
        (lambda: pickle.loads(pickle.dumps(model)), True),
    ):
        opened = copy()
        assert_array_equal(opened(X), X @ models.WEIGHTS)
        assert (opened.device.name, opened.device.kind) == ("NPU_plain", "npu")
        assert [(n.op, n.partition, n.from_cache) for n in opened.placement()] == [
            ("MatMul", 1, is_cached)
        ]


def test_the_cpu_stands_in_only_on_request():
    with pytest.raises(twite.UnsupportedError, match='no delegate "absent"'):
        twite.load(CONTENT, delegate="absent")
    with pytest.raises(twite.Error, match="no device named absent"):
        twite.load(CONTENT, delegate=nnrt("absent"))
    for delegate in nnrt("absent", fallback=True), twite.Delegate("absent", fallback=True):
        with pytest.warns(RuntimeWarning, match="absent"):
            model = twite.load(CONTENT, delegate=delegate)
        assert model.device is None
        assert_array_equal(model(X), X @ models.WEIGHTS)


def test_a_forked_child_is_told_that_the_device_is_not_its_own():
    model = twite.load(CONTENT, delegate=nnrt())
    if not (child := os.fork()):
        try:
            model(X)
        except twite.UnsupportedError:
            os._exit(7)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def test_the_drop_ins_take_one():
    with pytest.warns(UserWarning, match="nnrt is not available.*absent"):
        session = twite.onnxruntime.InferenceSession(CONTENT, providers=[nnrt("absent"), nnrt()])
    assert session.get_providers() == ["nnrt", "CPUExecutionProvider"]
    assert_array_equal(session.run(None, {"in0": X})[0], X @ models.WEIGHTS)
    delegate = twite.litert.load_delegate("nnrt", {"library": LIBRARY, "device": "absent"})
    with pytest.raises(twite.Error, match="no device named absent"):
        twite.litert.Interpreter(
            model_content=models.countdown(), experimental_delegates=[delegate]
        )
