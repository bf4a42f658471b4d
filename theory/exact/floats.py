"""What a float means, wherever one is given: 0.3 is 3/10."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
import sympy

_DOUBLE_BITS = 53


def has_floats(value: Any) -> bool:
    if isinstance(value, sympy.Expr):
        return bool(value.has(sympy.Float))
    return isinstance(value, float | np.floating)


def without_floats(value: Any) -> Any:
    """A finite float, or a formula with floats in it, made exact. Anything else stays as it is."""
    if isinstance(value, sympy.Expr):
        return value.xreplace({x: _meaning(x) for x in value.atoms(sympy.Float)})
    return _meaning(value) if has_floats(value) and math.isfinite(value) else value


def _meaning(number: Any) -> sympy.Rational:
    """The decimal that it prints as, unless it is a double that a single holds exactly.

    Such a double, as 2⁻³⁰ and a model's weights are, is no rounded decimal, and means itself.
    """
    if (
        isinstance(number, sympy.Float)
        and number._prec <= _DOUBLE_BITS
        and 1e-300 < abs(number) < 1e300
    ):
        number = float(number)  # sympy prints 15 digits, and two doubles may differ in the 17th
    with np.errstate(over="ignore"):
        is_single = isinstance(number, float) and float(np.float32(number)) == number
    return sympy.Rational(Fraction(number if is_single else str(number)))
