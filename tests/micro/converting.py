"""What the tests of generated C share."""

import numpy as np
from harness import run_twite, twite

from bench.micro.firmware import BOARDS, run

TARGETS = ["host", *BOARDS]


def convert(folder, content, name="net.c"):
    (folder / "model").write_bytes(bytes(content))
    return twite("convert", folder / "model", folder / name)


def must_convert(folder, content):
    done = convert(folder, content)
    assert done.returncode == 0, done.stderr


def assert_agree(got, wanted, label):
    """Integers must be the same, and floats must be so to their last few places."""
    for i, (ours, theirs) in enumerate(zip(got, wanted, strict=True)):
        where = f"output {i} on {label}"
        if theirs.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, 1e-4, 1e-4, err_msg=where, strict=True)
        else:
            np.testing.assert_array_equal(ours, theirs, where, strict=True)


def check_as_c(folder, content, inputs, targets=("host", "m4")):
    """Beside the runtime's reference kernels. Gives the last target's result."""
    must_convert(folder, content)
    wanted = run_twite(content, inputs, "--reference")
    for target in targets:
        result = run(folder, target, [inputs])
        for outputs in result.runs:
            assert_agree(outputs, wanted, target)
    return result
