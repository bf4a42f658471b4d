"""Every angle of an interval: whether a bound holds on all of them, and which is the best."""

import heapq
import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from functools import cache
from itertools import count, pairwise

import sympy
from flint import arb

from ropeproof.theory.discrepancy.base import THETA, Cell, Discrepancy
from ropeproof.theory.discrepancy.rules import gap_on_cell, holds_by_rules
from ropeproof.theory.discrepancy.spans import BITS, SYMBOLIC_WORK, SpanChecker
from ropeproof.theory.exact.angles import parse_angle, simplest_between, turn_between
from ropeproof.theory.exact.balls import UndecidedError, ends, midpoint, precision
from ropeproof.theory.exact.evaluation import evaluate
from ropeproof.theory.exact.expressions import Inequality
from ropeproof.theory.exact.regions import N, highest
from ropeproof.theory.exact.signs import by_value, enclose, sign, to_float
from ropeproof.theory.support.errors import InputError, UnavailableError

CELLS_A_SPAN, CELLS_A_TAIL = 48, 8
"""After so many cells that do not yield, the lengths are cut instead."""
FINEST = Fraction(1, 10**40)
"""The narrowest cell, as a share of its angles."""
SIMPLE = 10**4
"""The greatest denominator of an angle that is tried for its own sake."""
CLOSE_ENOUGH = 1e-9


class AngleChecker:
    """One inequality on a head at every angle of `cell`. It answers as a `SpanChecker` does."""

    def __init__(
        self, claim: Inequality, head: Discrepancy, cell: Cell, spend: Callable[[int], None]
    ) -> None:
        self.claim, self.head, self.cell, self.spend = claim, head, cell, spend
        self.failing: Discrepancy | None = None
        """The head at an angle at which `holds_at` found the bound to fail."""
        self._at = cache(lambda theta: SpanChecker(claim, head.at_angle(theta), spend))
        self._named = [
            root
            for root in _roots(claim.slack, head)
            if sign(root - cell[0]) > 0 < sign(cell[1] - root)
        ]

    def holds_throughout(self, first: int, last: int | None) -> bool:
        pending = deque([self.cell])
        try:
            for _ in range(CELLS_A_TAIL if last is None else CELLS_A_SPAN):
                while pending and self._yields(pending[0], first, last):
                    pending.popleft()
                if not pending:
                    return True
                pieces = self._pieces(pending.popleft(), last or first)
                if not all(self._yields((end, end), first, last) for end, _ in pieces[1:]):
                    return False  # no cut of the angles can help
                pending += pieces
        except (UnavailableError, UndecidedError, InputError):
            return False
        return False

    def holds_at(self, n: int) -> bool:
        """The truth at one length. Raises an error that says why, if that cannot be had."""
        if self._yields(self.cell, n, n):
            return True
        pending, tried = deque([self.cell]), set[sympy.Expr]()
        angles = [
            *self.cell,
            *self._named,
            *_likely(self.head, self.cell, n),
        ]
        while True:
            for theta in (theta for theta in angles if theta not in tried):
                tried.add(theta)
                if not self._at(theta).holds_at(n):
                    self.failing = self._at(theta).head
                    return False
            while pending and (pending[0][0] == pending[0][1] or self._yields(pending[0], n, n)):
                pending.popleft()
            if not pending:
                return True
            pending += (pieces := self._pieces(pending.popleft(), n))
            angles = [low for low, _ in pieces]

    def cuts(self, last: int) -> set[int]:
        return set()

    def _yields(self, cell: Cell, first: int, last: int | None) -> bool:
        self.spend(SYMBOLIC_WORK)
        return holds_by_rules(
            self.claim, self._at(middle(cell)).head, (first, last), self.spend, cell
        )

    def _pieces(self, cell: Cell, n: int) -> list[Cell]:
        named = [x for x in self._named if sign(x - cell[0]) > 0 < sign(cell[1] - x)]
        return [*pairwise([cell[0], *(named[:1] or cuts(cell, n)), cell[1]])]


def middle(cell: Cell) -> sympy.Expr:
    """A short fraction near the middle of the cell."""
    if sign(cell[1] - cell[0]) == 0:
        return cell[0]
    return sympy.Rational(_simplest(cell, sympy.S.One, Fraction(2, 5)))


def cuts(cell: Cell, n: int) -> list[sympy.Expr]:
    """Angles inside the cell, ascending. Bounds are tight at simple ones, so those come first."""
    low, high = cell
    if sign(high - low - sympy.Rational(FINEST) * (sign(low) * low + sign(high) * high)) <= 0:
        raise UnavailableError(
            f"near θ = {to_float(low):.15g}, the sides are too close to be told apart"
        )
    turn = _simplest(cell, 2 * sympy.pi, FINEST)
    fraction = _simplest(cell, sympy.S.One, FINEST)
    simple = 2 * sympy.pi * sympy.Rational(turn)
    if turn.denominator > max(4 * n, SIMPLE**0.5):
        simple = sympy.Rational(fraction) if fraction.denominator <= SIMPLE else middle(cell)
    is_central = 0.1 < to_float((simple - low) / (high - low)) < 0.9
    return [simple] if is_central else sorted([simple, middle(cell)], key=by_value)


def _simplest(cell: Cell, unit: sympy.Expr, margin: Fraction) -> Fraction:
    """The simplest multiple of `unit` that keeps a share `margin` of the cell from both ends."""
    low, high = (midpoint(enclose(end / unit, 1000)) for end in cell)
    if not high - low > max(abs(low), abs(high)) / 2**800:
        raise UnavailableError("the range of angles is too narrow")
    room = margin * (high - low)
    return simplest_between(low + room, high - room)


def _likely(head: Discrepancy, cell: Cell, n: int) -> list[sympy.Expr]:
    """Angles that spread the positions evenly round the circle, as the best ones often do."""
    counts = {head.seen(n), head.seen(n) - head.shortest + 1}
    return [theta for count in sorted(counts) for theta in turn_between(*cell, count)]


def _roots(formula: sympy.Expr, head: Discrepancy) -> list[sympy.Expr]:
    """The angles that a bound singles out, as |θ − 1/√2| does."""
    values = head.by_symbol
    values.pop(THETA, None)
    found = []
    for part in sympy.preorder_traversal(formula):
        if part.is_Add and part.free_symbols - values.keys() == {THETA}:
            with suppress(InputError, UndecidedError):
                rest, linear = evaluate(part, values).as_independent(THETA, as_Add=True)
                if not (linear / THETA).has(THETA):
                    found.append(parse_angle(evaluate(sympy.Mul(-rest, THETA / linear))))
    return found


def best_angle(head: Discrepancy, cell: Cell, n: int, most_cells: int) -> tuple[sympy.Expr, float]:
    """The angle with the greatest `worst` at n, and a ceiling on `worst` over the whole cell.

    It is named by the head, or found by branch and bound.
    """
    at = cache(head.at_angle)
    gap = cache(lambda theta: enclose(at(theta).worst(n), 128))
    order = count()

    def entry(part: Cell) -> tuple[float, int, Cell]:
        ceilings = gap_on_cell(at(middle(part)), "worst", part, n, n).ceilings
        at_n = (evaluate(x, {N: sympy.Integer(n)}) for x in ceilings)
        tops = filter(arb.is_finite, (highest(x, THETA, *part) for x in at_n))
        return -min(map(_rounded_up, tops), default=math.inf), next(order), part

    if named := head.best_angles(cell, n) or (cell[:1] if sign(cell[1] - cell[0]) == 0 else ()):
        best = max(named, key=lambda theta: by_value(at(theta).worst(n)))
        return best, _rounded_up(gap(best))
    with precision(2 * BITS):
        best = max([*cell, *_likely(head, cell, n)], key=lambda theta: float(gap(theta)))
        pending = [entry(cell)]
        for _ in range(most_cells):
            level = float(gap(best))
            if -pending[0][0] <= level + CLOSE_ENOUGH * abs(level):
                break
            try:
                inner = cuts(part := pending[0][2], n)
            except UnavailableError:
                break
            heapq.heappop(pending)
            best = max([best, *inner], key=lambda theta: float(gap(theta)))
            for piece in pairwise([part[0], *inner, part[1]]):
                heapq.heappush(pending, entry(piece))
    return best, -pending[0][0]


def _rounded_up(value: arb) -> float:
    return 0.0 if value.is_zero() else math.nextafter(float(ends(value)[1]), math.inf)
