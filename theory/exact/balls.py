"""Exact values as Arb balls, which are sure to contain them.

A comparison of balls is true only when it is certain: `not x > 0` does not mean `x <= 0`.
"""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from fractions import Fraction
from functools import reduce
from math import prod
from typing import TypeVar

import sympy
from flint import arb, ctx, fmpq

from ropeproof.theory.support.errors import RunError

T = TypeVar("T")

PRECISIONS = (256, 1024, 4096, 16384)
"""Bits, tried in turn. The last resolves differences of the largest numbers that can be typed."""


_PRECISION = threading.RLock()


@contextmanager
def precision(bits: int) -> Iterator[None]:
    """Work at `bits`. Arb's precision belongs to the process, so threads take turns."""
    with _PRECISION, ctx.workprec(bits):
        yield


class UndecidedError(RunError):
    """Neither the highest precision nor an exact argument settles a question."""


class Sealed(sympy.Function):  # type: ignore[misc]
    """A constant that sympy may not look into, because its own floating point gets it wrong.

    sympy takes log(cos(1e-80)) for 0, and would then simplify the root of its square wrongly.
    """

    is_real = True

    def _eval_evalf(self, bits: int) -> sympy.Expr | None:
        with precision(PRECISIONS[-1]):
            enclosure = ball(self)
        if enclosure.rel_accuracy_bits() < bits:
            return None
        return sympy.Float(sympy.Rational(midpoint(enclosure)), precision=bits)

    def _sympystr(self, printer: object) -> str:
        return f"({self.args[0]})"


def _power(base: arb, exponent: arb) -> arb:
    if exponent.is_exact() and exponent.is_integer():
        if exponent > 0 and base.contains(0):  # Arb's power gives up on a ball centred on 0
            top = base.abs_upper() ** exponent
            return top.union(arb(0) if (exponent / 2).is_integer() else -top)
        return base**exponent
    if base > 0 or (base.is_zero() and exponent > 0):
        return base**exponent
    return arb.nan()


def _cos(angle: arb) -> arb:
    """Arb's own cosine of a wide ball is too loose for 1 − cos x, when x is small."""
    return angle.cos().intersection(1 - 2 * _power((angle / 2).sin(), arb(2)))


_OPERATIONS: dict[type, Callable[..., arb]] = {
    sympy.Add: lambda *terms: sum(terms),
    sympy.Mul: lambda *factors: prod(factors),
    sympy.Pow: _power,
    sympy.Min: lambda *values: reduce(arb.min, values),
    sympy.Max: lambda *values: reduce(arb.max, values),
    Sealed: lambda value: value,
    sympy.Abs: abs,
    sympy.floor: arb.floor,
    sympy.ceiling: arb.ceil,
    sympy.exp: arb.exp,
    sympy.log: arb.log,
    sympy.sin: arb.sin,
    sympy.cos: _cos,
    sympy.tan: arb.tan,
    sympy.cot: arb.cot,
    type(sympy.pi): arb.pi,
    type(sympy.E): arb.const_e,
}


def ball(value: sympy.Expr, symbols: Mapping[sympy.Symbol, arb] | None = None) -> arb:
    """A ball around `value` at the working precision; not finite where it may be undefined.

    Set the precision with `with precision(bits):`, or let `refine` raise it.
    """
    if value.is_Rational:
        return arb(fmpq(value.p, value.q))
    if symbols and value in symbols:
        return symbols[value]
    if type(value) not in _OPERATIONS:
        raise UndecidedError(f"{value} is not an exact real number that balls can enclose.")
    arguments = [ball(argument, symbols) for argument in value.args]
    if not all(argument.is_finite() for argument in arguments):
        return arb.nan()
    return _OPERATIONS[type(value)](*arguments)


def refine(attempt: Callable[[], T | None], question: str) -> T:
    """The first answer of `attempt` at rising precision. The caller's precision is restored."""
    for bits in PRECISIONS:
        with precision(bits):
            if (answer := attempt()) is not None:
                return answer
    raise UndecidedError(f"Cannot decide {question} with {PRECISIONS[-1]} bits.")


def ends(enclosure: arb) -> tuple[sympy.Rational, sympy.Rational]:
    """The exact ends of a ball."""
    if not enclosure.is_finite():
        raise UndecidedError("A value may be undefined or infinite.")
    middle, radius = midpoint(enclosure), midpoint(enclosure.rad())
    return sympy.Rational(middle - radius), sympy.Rational(middle + radius)


def midpoint(enclosure: arb) -> Fraction:
    mantissa, exponent = enclosure.mid().man_exp()
    return int(mantissa) * Fraction(2) ** int(exponent)
