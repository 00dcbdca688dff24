"""Compares twite's outputs, on fast and on reference kernels, with LiteRT's."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from .command import attempt, run_twite

MODES = ((), ("--reference",))
KERNELS = {
    "reference": OpResolverType.BUILTIN_REF,
    "optimised": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "xnnpack": OpResolverType.AUTO,
}
# Of the largest magnitude in a tensor: one rounding of a 16-bit float, a few dozen of the others.
RELATIVE = {"float16": 2**-10, "bfloat16": 2**-7, "float64": 1e-14}


def interpreter(model, kernels="reference"):
    return Interpreter(
        model_content=bytes(model), experimental_op_resolver_type=KERNELS[kernels], num_threads=1
    )


def run_litert(model, inputs, kernels="reference"):
    """The first subgraph's outputs. `model` may also be an interpreter, which keeps its state."""
    peer = model if isinstance(model, Interpreter) else interpreter(model, kernels)
    slots = list(zip(peer.get_input_details(), inputs, strict=True))
    for slot, array in slots:
        if tuple(slot["shape"]) != array.shape:
            peer.resize_tensor_input(slot["index"], array.shape)
    peer.allocate_tensors()
    for slot, array in slots:
        if array.size:
            peer.set_tensor(slot["index"], array)
    peer.invoke()
    return [
        np.zeros(slot["shape"], slot["dtype"])
        if 0 in slot["shape"]
        else np.asarray(peer.get_tensor(slot["index"]))
        for slot in peer.get_output_details()
    ]


def assert_same(got, want, *, steps=0, relative=None, label=""):
    """The same type and shape; integers within `steps`; floats within `relative` (by default 4e-6
    for float32) of the largest finite magnitude in `want`, with the same NaNs and infinities."""
    want = np.asarray(want)
    if want.dtype.kind == "O":  # Strings, which the command writes in NumPy's own form.
        assert got.tolist() == want.tolist(), label
        return
    assert (got.dtype, got.shape) == (want.dtype, want.shape), (
        f"{label} is {got.dtype}{list(got.shape)}, expected {want.dtype}{list(want.shape)}"
    )
    if want.dtype.kind in "iub" and not steps:
        np.testing.assert_array_equal(got, want, err_msg=label)
        return
    bound = steps
    if want.dtype.kind not in "iub":
        relative = RELATIVE.get(want.dtype.name, 4e-6) if relative is None else relative
        bound = relative * float(np.abs(want[np.isfinite(want)]).max(initial=0))
    wide = np.complex128 if want.dtype.kind == "c" else np.float64
    np.testing.assert_allclose(got.astype(wide), want.astype(wide), 0, bound, err_msg=label)


def expect(model, inputs, wanted, *, flags=(), **bounds):
    """Both of twite's modes give `wanted`, which comes from arithmetic or from another model.
    `inputs` may be None for the model's own. Takes assert_same's bounds."""
    inputs = model.default_inputs() if inputs is None else inputs
    for mode in MODES:
        outputs = run_twite(model, inputs, *mode, *flags)
        assert len(outputs) == len(wanted), f"{len(outputs)} outputs, expected {len(wanted)}"
        for i, (got, want) in enumerate(zip(outputs, wanted, strict=True)):
            assert_same(got, want, label=" ".join([f"output {i}", *mode]), **bounds)


def check(model, inputs=None, *, kernels="reference", **more):
    """Both of twite's modes agree with LiteRT's `kernels`. Returns LiteRT's outputs."""
    inputs = model.default_inputs() if inputs is None else inputs
    wanted = run_litert(model, inputs, kernels)
    expect(model, inputs, wanted, **more)
    return wanted


def refused(model, inputs, *words):
    """Both of twite's modes exit with 1 and say all of the words. `inputs` may be None."""
    inputs = model.default_inputs() if inputs is None else inputs
    for mode in MODES:
        done, _ = attempt(model, inputs, *mode)
        assert done.returncode == 1, f"exit {done.returncode} with {list(mode)}: {done.stderr}"
        for word in words:
            assert word in done.stderr, f"{word!r} is not in {done.stderr!r}"
