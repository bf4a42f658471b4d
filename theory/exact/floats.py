"""What a float means, wherever one is given.

One that is short, as people type them, is exact: 0.3 is 3/10. Any other is a rounded number, which
stands for an unknown one near it. Numbers that are not floats are always exact.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real
from typing import Any

import mpmath
import numpy as np
import sympy

SINGLE_BITS, _DOUBLE_BITS = 24, 53
_MOST_DIGITS, _MOST_BITS = 12, 16
_SPARE_DIGITS = 3  # a short float leaves so many unused, which a computed one seldom does
_LEAST_BINARY = 2.0**-32  # what is left when doubles cancel has few bits too, but is smaller


class Stored(float):
    """A float of a model's own, which is exactly its binary value."""


@dataclass(frozen=True)
class Rounding:
    """The relative spacing of the rounded floats that a head was made of. 0 if there were none."""

    sizes: float = 0.0
    """In its entries, weights and gain."""
    angles: float = 0.0
    names: frozenset[str] = frozenset()
    """The parameters whose values are rounded."""

    def __bool__(self) -> bool:
        return bool(self.sizes or self.angles)

    def __or__(self, other: "Rounding") -> "Rounding":
        sizes, angles = max(self.sizes, other.sizes), max(self.angles, other.angles)
        return Rounding(sizes, angles, self.names | other.names)


EXACT = Rounding()


def has_floats(value: Any) -> bool:
    if isinstance(value := _unwrapped(value), sympy.Expr):
        return bool(value.has(sympy.Float))
    return isinstance(value, float | np.floating)


def without_floats(value: Any) -> Any:
    """A finite float, or a formula with floats in it, made exact. Anything else stays as it is."""
    if isinstance(value := _unwrapped(value), sympy.Expr):
        return value.xreplace({x: _meaning(x) for x in value.atoms(sympy.Float)})
    return _meaning(value) if has_floats(value) and math.isfinite(value) else value


def rounding_of(values: Iterable[Any]) -> float:
    """The widest relative spacing of the rounded floats in these values, or 0 if there are none."""
    return max((2.0 ** (1 - _bits(x)) for x in _floats(values) if _typed(x) is None), default=0.0)


def is_widened(values: Iterable[Any]) -> bool:
    """Whether one is a float32 such as 0.3, which as a double is not nearest to what it means."""
    return any(_bits(x) == SINGLE_BITS and float(_typed(x) or x) != x for x in _floats(values))


def _unwrapped(value: Any) -> Any:
    """The float in an array with no axes, or mpmath's as sympy's. Their text would seem exact."""
    if isinstance(value, sympy.Expr | float | int | str):
        return value
    if isinstance(value, Real) and hasattr(value, "_mpf_"):
        return sympy.sympify(mpmath.mpf(value))
    return value.item() if getattr(value, "ndim", None) == 0 else value


def _floats(values: Iterable[Any]) -> Iterator[Any]:
    for value in map(_unwrapped, values):
        if isinstance(value, sympy.Expr):
            yield from () if value.is_Rational else map(_plain, value.atoms(sympy.Float))
        elif has_floats(value) and math.isfinite(value):
            yield _plain(value)


def _plain(number: Any) -> Any:
    """As Python's float, if it is one in all but type. So widening it changes no meaning."""
    if isinstance(number, sympy.Float):
        is_double = number._prec == _DOUBLE_BITS and 1e-300 < abs(number) < 1e300
        return float(number) if is_double or not number else number
    return number if isinstance(number, Stored) else float(number)


def _bits(number: Any) -> int:
    """The precision in which it was made."""
    if isinstance(number, sympy.Float):
        return int(number._prec)
    with np.errstate(over="ignore"):
        return SINGLE_BITS if float(np.float32(number)) == number else _DOUBLE_BITS


def _typed(number: Any) -> Fraction | None:
    """What was typed, if it is short in decimal or, as 2⁻³⁰ is, in binary."""
    if isinstance(number, Stored):
        return Fraction(number)
    is_sympy = isinstance(number, sympy.Float)
    bits = _bits(number) if is_sympy else _DOUBLE_BITS
    text = format(number, f".{_digits(bits)}g")
    if (sympy.Float(text, precision=bits) if is_sympy else float(text)) == number:
        return Fraction(text)
    if is_sympy:
        return None
    if abs(number) >= _LEAST_BINARY and math.ldexp(math.frexp(number)[0], _MOST_BITS) % 1 == 0:
        return Fraction(number)
    text = format(number, f".{_digits(SINGLE_BITS)}g")
    return Fraction(text) if _bits(number) == SINGLE_BITS and np.float32(text) == number else None


def _digits(bits: int) -> int:
    return max(1, min(_MOST_DIGITS, int(bits * math.log10(2)) - _SPARE_DIGITS))


def _meaning(given: Any) -> sympy.Rational:
    """A rounded double is the decimal that it prints as, and any other rounded float is itself."""
    if (typed := _typed(number := _plain(given))) is not None:
        return sympy.Rational(typed)
    is_double = isinstance(number, float) and _bits(number) == _DOUBLE_BITS
    return sympy.Rational(Fraction(repr(number)) if is_double else number)
