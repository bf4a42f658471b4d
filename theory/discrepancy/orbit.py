"""The extreme keys of a one-plane head, in O(log n) steps of whole-number arithmetic.

docs/theory/gaps.md has the argument for why a few candidates hold the extremes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from typing import NamedTuple

import sympy
from flint import arb

from ropeproof.theory.exact.angles import neighbours, period, stand_in, to_whole, turns
from ropeproof.theory.exact.balls import ball, midpoint
from ropeproof.theory.support.ranges import MAX_LENGTH


class Key(NamedTuple):
    """A key at `distance`, whose left letter is `letter` places after the wanted one."""

    distance: int
    letter: int


@dataclass(frozen=True)
class Orbit:
    """The multiples of one angle."""

    theta: sympy.Expr

    def longest(self, letters: int) -> int:
        """The greatest length that can be searched."""
        return MAX_LENGTH

    def rivals(self, letters: int, most: int) -> list[Key]:
        """The two highest logits of other letters, at different distances from 0 to `most`."""
        step = self._step(letters, most)

        def miss(key: Key) -> tuple[Fraction, int]:
            return to_whole((key.distance * step + key.letter) / letters), key.distance

        def nearest(distance: int) -> Key:
            below = -distance * step // 1
            others = {(below + shift) % letters for shift in (-1, 0, 1, 2)} - {0}
            return min((Key(distance, letter) for letter in sorted(others)), key=miss)

        return sorted(map(nearest, _candidates(step, most)), key=miss)[:2]

    def runner_up(self, letters: int, most: int) -> Key:
        """The highest logit at distances 1 to `most`, when each holds its lowest letter."""
        step = self._step(letters, most)
        if letters % 2:
            distance = neighbours(step, most)[0]
        else:
            distance = max(_candidates(2 * step, most)[1:], key=lambda d: to_whole(d * step))
        return Key(distance, _opposite(distance * step, letters))

    def lowest(self, letters: int, most: int) -> list[int]:
        """The letter with the lowest logit at each distance from 1 to `most`."""
        step = self._step(letters, most)
        return [_opposite(distance * step, letters) for distance in range(1, most + 1)]

    def around_zero(self, count: int, most: int) -> tuple[list[int], list[int]]:
        """The next `count` multiples on each side of 0, in order, among 1 to `most` distinct ones.

        By the three-gap theorem, neighbours on the circle differ by one of three steps.
        """

        one, other = neighbours(self._step(1, most), most)
        return _walk(0, one, other, count, most), _walk(0, other, one, count, most)

    def around(self, turn: arb, count: int, most: int) -> set[int] | None:
        """Among the distances 1 to `most`, the `count` nearest on each side of a point, and a few.

        The point is in turns. None if it, or the working precision, is too rough to place it.
        """
        part = turns(self.theta)
        distinct, enclosure = min(most, period(self.theta) or most), ball(part)
        step = Fraction(part.p, part.q) if part.is_Rational else midpoint(enclosure)
        nearest: Sequence[int] = range(distinct)
        if distinct > 2 * count + 3:
            one, other = neighbours(step, distinct - 1)
            spacing = ball(sympy.Rational(to_whole(one * step)))
            if not 4 * (turn.rad() + distinct * enclosure.rad()) < spacing:
                return None
            stride, size = step.as_integer_ratio()
            shift = (stride - round(midpoint(turn) * size)) % size
            least = _least_residue(stride % size, shift, size, distinct)
            start = (least - shift) * pow(stride, -1, size) % size
            sides = (
                _walk(start, *steps, count + 1, distinct - 1)
                for steps in ((one, other), (other, one))
            )
            nearest = [start, *chain(*sides)]
        return {d for first in nearest for d in range(first + 1, most + 1, distinct)[:count]}

    def _step(self, letters: int, most: int) -> Fraction:
        """θ/ω. Every comparison above sets θ/2π against a fraction of the order given here."""
        return letters * stand_in(self.theta, 8 * letters * most)


def _walk(start: int, forward: int, back: int, count: int, most: int) -> list[int]:
    visited = [start]
    for _ in range(min(count, most)):
        t = visited[-1]
        visited.append(
            next(u for u in (t + forward, t - back, t + forward - back) if 0 <= u <= most)
        )
    return visited[1:]


def _least_residue(step: int, start: int, size: int, count: int) -> int:
    """The least (start + x·step) mod size over 0 ≤ x < count, by a descent like Euclid's."""
    least = start
    while count > 1 and step:
        if 2 * step > size:  # from the other end, it rises
            start, step = (start + step * (count - 1)) % size, size - step
        elif wraps := (start + step * (count - 1)) // size:  # it is low only just after a wrap
            count, size, step, start = wraps, step, -size % step, (start - size) % step
        else:
            break
        least = min(least, start)
    return least


def _opposite(drift: Fraction, letters: int) -> int:
    """The letter that a drift, in units of ω, brings closest to half a turn."""
    return round(Fraction(letters, 2) - drift) % letters


def _candidates(step: Fraction, most: int) -> list[int]:
    one, other = neighbours(step, most)
    distances = {0, 1, 2, abs(one - other), *(k * q for k in (1, 2, 3) for q in (one, other))}
    return sorted(distance for distance in distances if distance <= most)
