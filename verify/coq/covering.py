"""Cutting the lengths into pieces, on each of which a limit on the gap settles the goal."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, get_args

from ropeproof.theory.discrepancy.base import Reading
from ropeproof.theory.support.ranges import Ranges
from ropeproof.verify.coq.limits import Gaps, Limit, Piece
from ropeproof.verify.coq.tactics import Goal, Script, TacticFinder, joined
from ropeproof.verify.coq.terms import ZERO, N, NotExportedError, Term

MOST_WORK = 400
"""In pieces. The kernel takes a minute or two for so many."""
TAILS = 2, 4, 32, 2**10, 2**20, 2**60
"""The lengths from which one argument for all the rest is tried."""
SHORTFALL = 8
"""A piece may stop short of the longest possible by one part in so many."""


class Condition(NamedTuple):
    text: str
    ways: tuple[tuple[Script, Goal], ...]
    """Any one will do: tactics, and the goal that they leave."""
    purpose: str | None = None
    """Why it is asked for, if the user did not ask."""


class Step(NamedTuple):
    script: Script
    work: float


@dataclass
class Cover:
    gaps: Gaps
    finder: TacticFinder
    lengths: Ranges
    work: float = 0

    def script(self, condition: Condition) -> Script:
        spans, tail = [*self.lengths.spans], []
        if self.lengths.endless:
            start, _ = spans.pop()
            first, step = self._tail(condition, start)
            spans.append((start, first - 1))
            tail = [f"lengths_from n {first}%Z.", *(f"  {tactic}" for tactic in step.script)]
        script = []
        for first, last in spans:
            while first <= last:
                end, step = self._longest(condition, first, last)
                self._spend(step.work, end)
                script += [
                    f"lengths n Covered {first}%Z {end}%Z.",
                    *(f"  {x}" for x in step.script),
                ]
                first = end + 1
        return [*script, *(tail or ["exfalso; lia."])]

    def _tail(self, condition: Condition, start: int) -> tuple[int, Step]:
        for first in sorted({max(start, tail) for tail in TAILS}):
            if step := self._prove(condition, Piece(first, None)):
                return first, step
        raise self._stuck(condition, "for lengths without end", "a finite range may have one")

    def _longest(self, condition: Condition, first: int, last: int) -> tuple[int, Step]:
        if step := self._prove(condition, Piece(first, last)):
            return last, step
        if not (step := self._prove(condition, Piece(first, first))):
            raise self._stuck(condition, f"at n = {first}", "its sides may be equal, or too close")
        held, failed = 1, last - first + 1  # widths, which are bisected on a log scale
        while failed - held > max(1, held // SHORTFALL):
            width = max(math.isqrt(held * failed), held + 1)
            if wider := self._prove(condition, Piece(first, first + width - 1)):
                held, step = width, wider
            else:
                failed = width
        return first + held - 1, step

    def _spend(self, work: float, reached: int) -> None:
        self.work += work
        if self.work > MOST_WORK:
            raise NotExportedError(
                f"its proof grows too long by n = {reached}. Shorten the range, or loosen the bound"
            )

    def _stuck(self, condition: Condition, where: str, otherwise: str) -> NotExportedError:
        angles = not self.gaps.is_fixed and "a range of angles is covered only by general theorems"
        cause = condition.purpose or self.gaps.obstacle or angles or otherwise
        return NotExportedError(f"no proof of {condition.text} was found {where}; {cause}")

    def _prove(self, condition: Condition, piece: Piece) -> Step | None:
        finder = self.finder.with_range(N.head, *piece)
        for opening, goal in condition.ways:
            readings = [name for name in get_args(Reading) if name in goal.slack.names]
            if goal == Goal(ZERO, Term(readings[0] if readings else ""), True) and (
                proof := self.gaps.positivity()
            ):
                return Step([*opening, f"unfold {goal.greater}.", *proof], 1)
            if step := self._without_gaps(goal, readings, piece, finder):
                return Step(opening + step.script, step.work)
        return None

    def _without_gaps(
        self, goal: Goal, readings: list[Reading], piece: Piece, finder: TacticFinder
    ) -> Step | None:
        """Each gap gives way to a limit and the room beyond it, or to a value between two."""
        if not readings:
            script = finder.prove(goal)
            return Step(script, len(script) / 2) if script else None
        gap = Term(readings[0])
        for limits, opening, value, wider in self._stand_ins(readings[0], piece, finder):
            if rest := self._without_gaps(goal.replaced({gap: value}), readings[1:], piece, wider):
                terms = " ".join(limit.term.argument for limit in limits)
                side = limits[0].side if len(limits) == 1 else "between"
                proofs = (limit.proof(finder) for limit in limits)
                if script := joined([f"gap_{side} {gap} {terms}."], *proofs, opening, rest.script):
                    return Step(script, rest.work + sum(limit.work for limit in limits) + 0.5)
        return None

    def _stand_ins(
        self, reading: Reading, piece: Piece, finder: TacticFinder
    ) -> Iterator[tuple[tuple[Limit, ...], Script, Term, TacticFinder]]:
        free, constant = Term(f"{reading}_room"), []
        opening = [f"intros {free} ?."]
        for limit in self.gaps.limits(reading, piece):
            if limit.side == "equal":
                yield (limit,), [], limit.term, finder
                continue
            value = limit.term + free if limit.side == "above" else limit.term - free
            yield (limit,), opening, value, finder.with_range(free.head, 0, None)
            constant += [limit] * (not limit.term.names)
        for floor, ceiling in product(constant, repeat=2):
            if (floor.side, ceiling.side) == ("above", "below"):
                ends = (finder.intervals.of(limit.term) for limit in (floor, ceiling))
                yield (floor, ceiling), opening, free, finder.with_range(free.head, *ends)
