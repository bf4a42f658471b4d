"""The sign of a smooth formula on a box of lengths and angles."""

from collections.abc import Mapping
from functools import lru_cache
from typing import TypeAlias

import sympy
from flint import arb

from ropeproof.theory.exact.balls import ball
from ropeproof.theory.exact.evaluation import evaluate
from ropeproof.theory.exact.signs import is_zero, sign
from ropeproof.theory.exact.tails import Tail

Box: TypeAlias = Mapping[sympy.Symbol, tuple[sympy.Expr, sympy.Expr]]
"""The exact ends of each symbol's interval. That of `N` may be `oo`."""

N = sympy.Symbol("n", positive=True, integer=True)
DERIVATIVES = 4
PIECEWISE = sympy.Min, sympy.Max, sympy.Abs, sympy.floor, sympy.ceiling
_REAL_N = sympy.Dummy("n", positive=True)


def balls_of(box: Box) -> dict[sympy.Symbol, arb]:
    """A ball for each interval that ends."""
    return {x: ball(low).union(ball(high)) for x, (low, high) in box.items() if high != sympy.oo}


def is_positive(formula: sympy.Expr, box: Box, strict: bool) -> bool:
    """Whether a smooth formula is certain to be above 0 on the box, or at least 0 if not `strict`.

    The formula must be defined there.
    """
    formula = evaluate(formula, {x: low for x, (low, high) in box.items() if low == high})
    if N not in formula.free_symbols:
        return _on_finite(formula, box, strict, DERIVATIVES)
    others = {x: ends for x, ends in box.items() if x != N}
    if box[N][1] != sympy.oo:  # between whole numbers, sympy must not take sin(πn) for 0
        real = evaluate(formula, {N: _REAL_N})
        if _on_finite(real, {**others, _REAL_N: box[N]}, strict, DERIVATIVES):
            return True
    tail = Tail(N, int(box[N][0]), balls_of(others))
    return (not strict and vanishes(formula)) or tail.is_positive(formula)


def highest(formula: sympy.Expr, x: sympy.Symbol, low: sympy.Expr, high: sympy.Expr) -> arb:
    """A number that a formula of `x` never exceeds on the interval; NaN if none is found."""
    whole = ball(formula, balls := balls_of({x: (low, high)}))
    slope = arb.nan() if formula.has(*PIECEWISE) else ball(derivative(formula, x), balls)
    if not (whole.is_finite() and slope.is_finite()):
        return whole.upper()
    if not slope.contains(0):
        return ball(formula, {x: ball(high if slope > 0 else low)}).upper()
    middle = balls[x].mid()
    return whole.upper().min((ball(formula, {x: middle}) + slope * (balls[x] - middle)).upper())


def _on_finite(formula: sympy.Expr, box: Box, strict: bool, derivatives: int) -> bool:
    """By balls, by the mean value theorem, or from one end if the slope keeps its sign."""
    if not (box := {x: ends for x, ends in box.items() if x in formula.free_symbols}):
        return sign(formula) >= int(strict)
    whole = ball(formula, balls := balls_of(box))
    if whole > 0 or not whole.is_finite():
        return bool(whole.is_finite())
    middle = {x: each.mid() for x, each in balls.items()}
    if not (centre := ball(formula, middle)) > 0:
        return not strict and centre.contains(0) and vanishes(formula)
    slopes = {x: derivative(formula, x) for x in box}
    if centre + sum(ball(slopes[x], balls) * (balls[x] - middle[x]) for x in box) > 0:
        return True
    for x, (low, high) in box.items() if derivatives else ():
        rises = not ball(slopes[x], middle) < 0
        at_end = evaluate(formula, {x: low if rises else high})
        if _on_finite(at_end, box, strict, derivatives - 1) and _on_finite(
            slopes[x] if rises else -slopes[x], box, False, derivatives - 1
        ):
            return True
    return False


vanishes = lru_cache(maxsize=256)(is_zero)


@lru_cache(maxsize=2**14)
def derivative(formula: sympy.Expr, x: sympy.Symbol) -> sympy.Expr:
    return formula.diff(x)
