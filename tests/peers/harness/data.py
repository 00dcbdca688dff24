"""Seeded random arrays."""

import zlib

import ml_dtypes
import numpy as np

rng = np.random.default_rng(0)


def reseed(name):
    rng.bit_generator.state = np.random.PCG64(zlib.crc32(name.encode())).state


def storage(kind):
    """The NumPy type that holds a tensor of this type; 4-bit values take a byte each."""
    special = {"int4": np.int8, "uint4": np.uint8, "bfloat16": ml_dtypes.bfloat16}
    return np.dtype(special.get(kind, kind))


def random(kind, shape, low=None, high=None):
    """Uniform in [low, high]. By default floats lie within 2 of zero, integers of up to 16 bits
    cover their type, and wider ones lie within 1000 of zero."""
    dtype, shape = storage(kind), tuple(shape)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        wide = (max(limits.min, -1000), 1000)
        usual = (limits.min, limits.max) if limits.bits <= 16 else wide
        usual = {"int4": (-8, 7), "uint4": (0, 15)}.get(kind, usual)
        low, high = usual[0] if low is None else low, usual[1] if high is None else high
        return np.asarray(rng.integers(low, high, shape, dtype, endpoint=True))
    low, high = -2 if low is None else low, 2 if high is None else high
    values = rng.uniform(low, high, shape)
    if dtype.kind == "c":
        values = values + 1j * rng.uniform(low, high, shape)
    return np.asarray(values).astype(dtype)
