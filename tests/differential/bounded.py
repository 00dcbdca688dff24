"""NumPy's answer for each tensor, with a bound on how far honest float32 arithmetic may stray.

A fixed tolerance cannot serve random graphs, which cancel, saturate and overflow. So each element
carries its own bound through the graph. An infinite bound means that rounding decides the element,
as it does the sign of 1 / (x - y) where x is y to the last place.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

ROUNDING = 2.0**-20  # Eight units in the last place, for one operator.
TINY = 2.0**-126  # Where no later node magnifies it, a product may flush what is smaller.
LEAST = 2.0**-147  # A few steps between subnormals, for graphs that do magnify them.
HUGE = float(np.finfo(np.float32).max)


@dataclass
class Bounded:
    value: np.ndarray
    bound: np.ndarray

    @property
    def shape(self):
        return self.value.shape


def exact(values):
    value = np.asarray(values, np.float64)
    return Bounded(value, np.zeros(value.shape))


def finite(values):
    return np.where(np.isfinite(values), values, 0)


def rounded(value, bound, size):
    """After one operator, whose rounding is relative to `size`."""
    value, size = np.asarray(value, np.float64), finite(size)
    bound = bound + ROUNDING * size + TINY * ((size > 0) | (bound > 0))
    overflows = np.abs(value) - bound > HUGE
    doubtful = ~np.isfinite(bound) | (
        ~overflows & (np.maximum(size, np.abs(finite(value))) + bound > HUGE)
    )
    value = np.where(overflows, value * np.inf, value)
    return Bounded(value, np.where(doubtful, np.inf, np.where(np.isfinite(value), bound, 0)))


def is_whole(x):
    return not x.bound.any() and bool((x.value == np.rint(finite(x.value))).all())


def kept_whole(result, size, *operands):
    """Sums and products of whole numbers are exact, for as long as a float32 holds them."""
    if all(map(is_whole, operands)) and np.max(size, initial=0) < 2**24:
        return exact(result.value)
    return result


def distance(a, b):
    same = (a == b) | (np.isnan(a) & np.isnan(b))
    return np.where(same, 0, np.nan_to_num(np.abs(a - b), nan=np.inf, posinf=np.inf))


def pointwise(function, *operands, slope=None, floor=0, rounds=True):
    """`function` is monotonic near its operands, or else no steeper than `slope`. Its rounding is
    relative to its result, or to `floor` if that is more."""
    value = np.asarray(function(*(x.value for x in operands)), np.float64)
    bound = sum(np.where(np.isinf(x.bound), np.inf, x.bound * (slope or 0)) for x in operands)
    for signs in [] if slope else product((-1, 1), repeat=len(operands)):
        corner = (x.value + sign * x.bound for x, sign in zip(operands, signs, strict=True))
        bound = np.maximum(bound, distance(np.asarray(function(*corner), np.float64), value))
    return (
        rounded(value, bound, np.maximum(np.abs(value), floor)) if rounds else Bounded(value, bound)
    )


def divide(a, b):
    result = pointwise(np.divide, a, b)
    return Bounded(
        result.value, np.where((np.abs(b.value) <= b.bound) & (b.bound > 0), np.inf, result.bound)
    )


def moved(function, *operands):
    """`function` moves elements about, or picks the largest of some."""
    return Bounded(function(*(x.value for x in operands)), function(*(x.bound for x in operands)))


def summed(function, a, b=None, spread=0, has_fractions=False):
    """`function` is a sum of products of `a` and `b`, or of `a` alone. With `spread`, each result
    is also rounded by that many times the rounding of the largest."""
    f = function if b else lambda x, _: function(x)
    b = b or exact(1)
    (size_a, bound_a), (size_b, bound_b) = (
        (np.abs(finite(x.value)), finite(x.bound)) for x in (a, b)
    )
    size = f(size_a, size_b)
    bound = (
        f(bound_a, size_b + bound_b) + f(size_a, bound_b) + spread * ROUNDING * size.max(initial=0)
    )
    for x, y, g in (a, b, f), (b, a, lambda p, q: f(q, p)):
        either_sign = (np.abs(y.value) <= y.bound) & (y.bound > 0)
        for these, those in (np.isinf(x.bound), np.ones(y.shape)), (np.isinf(x.value), either_sign):
            if these.any():
                bound = np.where(g(these * 1.0, those * 1.0) > 0, np.inf, bound)
    result = rounded(f(a.value, b.value), bound, size)
    result = result if has_fractions else kept_whole(result, size, a, b)
    return Bounded(result.value, np.where(size > HUGE, np.inf, result.bound))  # The order decides.


def within(got, wanted, bound):
    """For each element, whether it is `wanted` as nearly as the bound allows."""
    return distance(np.asarray(got, np.float64), np.asarray(wanted, np.float64)) <= bound
