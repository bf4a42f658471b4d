"""Signs, floors and floats of exact values: balls at rising precision, and exact zeros."""

from functools import cmp_to_key, lru_cache

import sympy
from flint import arb

from ropeproof.theory.balls import ball, midpoint, refine
from ropeproof.theory.zeros import is_zero

FLOAT_BITS = 60  # a few more than a double holds


@lru_cache(maxsize=1024)
def enclose(value: sympy.Expr, bits: int = FLOAT_BITS) -> arb:
    """A ball around `value` with `bits` of relative accuracy, or exactly 0.

    Raises `UndecidedError` if the value cannot be told from 0, nor proved to be 0.
    """
    may_be_zero = True

    def attempt() -> arb | None:
        nonlocal may_be_zero
        enclosure = ball(value)
        if not enclosure.is_finite():
            return None
        if enclosure.rel_accuracy_bits() >= bits:
            return enclosure
        if may_be_zero and enclosure.contains(0) and is_zero(value):
            return arb(0)
        may_be_zero = False
        return None

    return refine(attempt, "whether a value is zero")


def sign(value: sympy.Expr) -> int:
    """−1, 0 or 1, with certainty. Raises `UndecidedError` rather than guess."""
    enclosure = enclose(value, bits=4)
    return int(enclosure > 0) - int(enclosure < 0)


def _compare(left: sympy.Expr, right: sympy.Expr) -> int:
    return sign(left - right)


by_value = cmp_to_key(_compare)
"""A key for `min`, `max` and `sorted` that orders exact values with certainty."""


def to_float(value: sympy.Expr) -> float:
    """`value` to the last digit of a double, however much cancels within it."""
    return float(enclose(value))


def floor(value: sympy.Expr) -> int:
    """⌊value⌋, with certainty."""

    def nearest() -> int | None:
        enclosure = ball(value)
        return (
            round(midpoint(enclosure)) if enclosure.is_finite() and enclosure.rad() < 0.5 else None
        )

    whole = refine(nearest, "the whole part of a value")
    return whole - (sign(value - whole) < 0)
