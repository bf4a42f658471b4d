"""Proving an inequality on a box, about quantities that are known only by floors and ceilings.

Each quantity is replaced by whichever of its limits works against the claim. The same is done to
min, max, abs, floor and ceil, until the formula is smooth and `is_positive` can judge it.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice, product
from typing import NamedTuple

import sympy
from flint import arb

from ropeproof.theory.exact.balls import UndecidedError, ball
from ropeproof.theory.exact.evaluation import evaluate, substituted
from ropeproof.theory.exact.regions import PIECEWISE, Box, N, balls_of, is_positive
from ropeproof.theory.exact.signs import sign
from ropeproof.theory.support.errors import InputError

BELOW, ABOVE = -1, 1
MOST_TRIED = 16
"""Of the ways to bound one formula."""
MOST_STEPS = 600
_EXTREMES = sympy.Min, sympy.Max
_EXP_POWER = 8

Rough = Callable[[sympy.Expr], bool]
"""Whether a formula holds something that is to be replaced."""


class Limits(NamedTuple):
    """Formulas that are defined on the whole box. They may mention later quantities."""

    floors: Sequence[sympy.Expr]
    ceilings: Sequence[sympy.Expr]


class Prover:
    """Work at a set `precision`. `steps` counts the formulas that were judged."""

    def __init__(self, box: Box, limits: Mapping[sympy.Symbol, Limits]) -> None:
        self.box, self.limits, self.steps = box, limits, 0
        self._known: dict[tuple[sympy.Expr, bool], bool] = {}
        self._balls = balls_of(box)
        for quantity in reversed(list(limits)):
            self._enclose(quantity)

    def proves(self, typed: sympy.Expr, strict: bool) -> bool:
        """Whether a formula, as typed, is certain to be defined and ≥ 0, or > 0 if `strict`."""
        whole = self._ball(typed)
        if whole.is_finite() and (whole > 0 or whole < 0):
            return bool(whole > 0)
        return (whole.is_finite() or self._is_defined(typed)) and self._holds(typed, strict)

    def _ball(self, formula: sympy.Expr) -> arb:
        known = formula.free_symbols <= self._balls.keys()
        return ball(formula, self._balls) if known else arb.nan()

    def _enclose(self, quantity: sympy.Symbol) -> None:
        lows, highs = (
            filter(arb.is_finite, map(self._ball, side)) for side in self.limits[quantity]
        )
        low = max((each.lower() for each in lows), default=None)
        high = min((each.upper() for each in highs), default=None)
        if low is not None and high is not None:
            self._balls[quantity] = low.union(high)

    def _is_defined(self, formula: sympy.Expr) -> bool:
        def is_not_zero(part: sympy.Expr) -> bool:
            return self._holds(part, True) or self._holds(_negated(part), True)

        if not formula.free_symbols:
            return bool(ball(formula).is_finite())
        if not all(map(self._is_defined, formula.args)):
            return False
        if formula.func is sympy.log:
            return self._holds(formula.args[0], True)
        if formula.func is sympy.tan:
            return is_not_zero(sympy.cos(formula.args[0], evaluate=False))
        if not formula.is_Pow:
            return True
        power = evaluate(formula.exp)
        if power.is_Integer:
            return bool(power > 0) or is_not_zero(formula.base)
        return self._holds(formula.base, not (power.is_Rational and power > 0))

    def _holds(self, formula: sympy.Expr, strict: bool = False) -> bool:
        """For a formula that is defined on the box."""
        if (formula, strict) not in self._known:
            self._known[formula, strict] = False  # so that no proof can rest on itself
            self.steps += 1
            try:
                found = self.steps <= MOST_STEPS and self._judge(evaluate(formula), strict)
            except (UndecidedError, InputError):
                found = False
            self._known[formula, strict] = found
        return self._known[formula, strict]

    def _judge(self, formula: sympy.Expr, strict: bool) -> bool:
        whole = self._ball(formula)
        if whole.is_finite() and (whole > 0 or whole < 0):
            return bool(whole > 0)
        if quantity := next((x for x in self.limits if x in formula.free_symbols), None):
            times = sympy.Add(*(term * quantity for term in sympy.Add.make_args(formula)))
            if not times.has(quantity) and self._holds(quantity, True):  # it divides every term
                return self._holds(times, strict)
            lower = self._bounds(formula, BELOW, lambda part: bool(part.has(quantity)))
        elif formula.has(*PIECEWISE):
            lower = self._bounds(formula, BELOW, lambda part: bool(part.has(*PIECEWISE)))
        elif is_positive(formula, self.box, strict):
            return True
        else:
            lower = self._bounds(formula, BELOW, _has_no_series)
        tried = (each for each in islice(lower, MOST_TRIED) if each != formula)
        if any(self._holds(each, strict) for each in tried):
            return True
        # At each point, a min or max is one of its arguments.
        branched = next((x for x in sympy.preorder_traversal(formula) if x.func in _EXTREMES), None)
        return branched is not None and all(
            self.proves(substituted(formula, {branched: branch}), strict)
            for branch in branched.args
        )

    def _bounds(self, formula: sympy.Expr, side: int, is_rough: Rough) -> Iterator[sympy.Expr]:
        """Formulas, defined on the box, that stay on one side of `formula`."""

        def of(part: sympy.Expr, side: int) -> list[sympy.Expr]:
            return [*islice(self._bounds(part, side, is_rough), MOST_TRIED)]

        kind, parts = formula.func, formula.args
        if not is_rough(formula):
            yield formula
        elif formula in self.limits:
            yield from self.limits[formula][side == ABOVE]
        elif kind is sympy.Add:
            yield from (sympy.Add(*terms) for terms in product(*(of(x, side) for x in parts)))
        elif kind is sympy.Mul:
            yield from self._of_product(parts, side, is_rough, of)
        elif kind is sympy.Pow and not parts[1].free_symbols:
            yield from self._of_power(parts[0], parts[1], side, of)
        elif kind is sympy.log:
            yield from (_node(kind, x) for x in of(parts[0], side) if self._holds(x, True))
        elif kind is sympy.Abs:
            yield _node(sympy.Max, parts[0], -parts[0])
        elif kind in _EXTREMES and (kind is sympy.Max) == (side == BELOW):
            yield from (bound for part in parts for bound in of(part, side))
        elif kind in _EXTREMES:
            yield from (_node(kind, *each) for each in product(*(of(x, side) for x in parts)))
        elif kind in (sympy.floor, sympy.ceiling):
            outwards = (kind is sympy.ceiling) == (side == ABOVE)
            yield from (x + side * outwards for x in of(parts[0], side))
            if side == BELOW and self._holds(parts[0]):
                yield sympy.S.Zero
        elif kind in (sympy.sin, sympy.cos):
            yield from (formula, sympy.Integer(side))
        elif kind is sympy.exp or (kind is sympy.Pow and self._holds(parts[0], True)):
            power = parts[0] if kind is sympy.exp else parts[1] * _node(sympy.log, parts[0])
            yield formula
            if side == BELOW:
                yield from (sympy.S.Zero, 1 + power)
            elif self._holds(-power, True):
                yield math.factorial(_EXP_POWER) / (-power) ** _EXP_POWER

    def _of_product(
        self,
        factors: Sequence[sympy.Expr],
        side: int,
        is_rough: Rough,
        of: Callable[[sympy.Expr, int], list[sympy.Expr]],
    ) -> Iterator[sympy.Expr]:
        rough, others = sympy.sift(factors, is_rough, binary=True)
        rest = sympy.Mul(*others)
        if not (self._holds(rest) or self._holds(-rest)):
            return
        side = side if self._holds(rest) else -side
        if len(rough) == 1:
            yield from (rest * x for x in of(rough[0], side))
        elif all(map(self._holds, rough)):
            choices = ([x for x in of(factor, side) if self._holds(x)] for factor in rough)
            yield from (rest * sympy.Mul(*each) for each in product(*choices))

    def _of_power(
        self,
        base: sympy.Expr,
        power: sympy.Expr,
        side: int,
        of: Callable[[sympy.Expr, int], list[sympy.Expr]],
    ) -> Iterator[sympy.Expr]:
        """A power is monotonic where its base is positive."""
        strict = sign(power) < 0
        if self._holds(base, strict):
            bases = of(base, -side if strict else side)
            yield from (_node(sympy.Pow, x, power) for x in bases if self._holds(x, strict))
        if side == BELOW and (power.is_even or self._holds(base)):
            yield sympy.S.Zero


def _has_no_series(formula: sympy.Expr) -> bool:
    """Whether it may swing for ever, or outrun every power of n."""
    wild = [x.args[0] for x in formula.atoms(sympy.sin, sympy.cos, sympy.exp)]
    return any(x.has(N) for x in [*wild, *(power.exp for power in formula.atoms(sympy.Pow))])


def _node(kind: type, *parts: sympy.Expr) -> sympy.Expr:
    """Left for `evaluate`, since sympy would compare numbers in floating point."""
    return kind(*parts, evaluate=False)


def _negated(formula: sympy.Expr) -> sympy.Expr:
    return _node(sympy.Mul, sympy.S.NegativeOne, formula)
