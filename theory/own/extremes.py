"""The distances at which a query's highest or lowest logit is most extreme.

One plane takes O(log n) steps around each summit of the logits. Several planes are scanned.
"""

import math
from functools import cache, cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import sympy
from flint import arb, ctx

from ropeproof.theory.discrepancy.orbit import Orbit
from ropeproof.theory.discrepancy.scan import BLOCK, MAX_SCANNED, Waves, phase_tables
from ropeproof.theory.exact.angles import period
from ropeproof.theory.exact.balls import precision, refine
from ropeproof.theory.exact.signs import sign
from ropeproof.theory.own.logits import BITS, HIGH, Keys, Logits, Placed
from ropeproof.theory.support.errors import UnavailableError
from ropeproof.theory.tasks.base import Floats, Ids

KEPT = 36
"""The most distances that may be asked for."""
MOST_TIES = 256


class Envelope(NamedTuple):
    """At each distance, the `HIGH`est or `LOW`est logit that a query gives any of these keys."""

    query: int
    keys: Keys
    pick: int
    sought: int
    """Whether its `HIGH` or its `LOW` points are of interest."""


class Extremes:
    def __init__(self, logits: Logits) -> None:
        self.logits, self.angles = logits, logits.matrices.angles
        self.top, self._summits = cache(self._top), cache(self._find_summits)
        self._leaders = cache(self._find_leaders)

    def _top(self, envelope: Envelope, most: int, count: int) -> list[Placed]:
        """The `count` most extreme points at distances 1 to `most`, in order, the nearer first."""
        found = sorted(self.leading(envelope, most, count), key=lambda each: each.distance)
        return sorted(found, key=lambda each: each.logit, reverse=envelope.sought == HIGH)[:count]

    def leading(self, envelope: Envelope, most: int, count: int) -> list[Placed]:
        """Those points and a few more, in no order. None that is left out is more extreme."""
        query, keys, pick, sought = envelope
        found = [
            self.logits.at(query, keys, d, pick) for d in self._candidates(envelope, most, count)
        ]
        with precision(BITS):
            heights = [sought * each.logit.ball for each in found]
            level = min(sorted(height.lower() for height in heights)[-count:])
        return [each for each, height in zip(found, heights, strict=True) if not height < level]

    def scanned(self, envelope: Envelope, most: int) -> Floats:
        """The envelope at distances 0 to `most`, in doubles."""
        blocks = [self._block(envelope, block) for block in range(most // BLOCK + 1)]
        return np.concatenate(blocks)[: most + 1]

    def _candidates(self, envelope: Envelope, most: int, count: int) -> set[int]:
        """A key with a constant logit cannot reverse two distances, so it is left out."""
        turning = self.logits.turning(envelope.query, envelope.keys)
        keys = tuple(key for key, row in zip(envelope.keys, turning, strict=True) if row.any())
        angles = {self.angles[plane] for plane in np.flatnonzero(turning.any(0))}
        nearest, envelope = set(range(1, min(count, most) + 1)), envelope._replace(keys=keys)
        if most <= count or not angles:
            return nearest
        if len(angles) == 1:
            [angle] = angles
            found = refine(
                lambda: self._on_orbit(envelope, angle, most, count), "where logits peak"
            )
            return nearest | found
        if all(periods := [period(angle) or 0 for angle in angles]):
            most = min(most, count * math.lcm(*periods))
        if most >= MAX_SCANNED:
            raise UnavailableError(f"several planes are searched only up to n = {MAX_SCANNED:,}")
        ends = [(block, min(BLOCK, most + 1 - block * BLOCK)) for block in range(most // BLOCK + 1)]
        leaders = [self._leaders(envelope, *end) for end in ends]
        distances, heights = map(np.concatenate, zip(*leaders, strict=True))
        return nearest | set(distances[self._near_top(envelope, heights, count)].tolist())

    def _on_orbit(
        self, envelope: Envelope, angle: sympy.Expr, most: int, count: int
    ) -> set[int] | None:
        """From any distance, the envelope climbs to a summit, past distances that are no lower."""
        if (summits := self._summits(envelope, angle, ctx.prec)) is None:
            return None
        query, keys, pick, sought = envelope
        levels: dict[int, arb] = {}
        for height, turn in summits:
            if len(levels) >= count and height < sorted(levels.values())[-count]:
                continue
            if (near := Orbit(angle).around(turn, count, most)) is None:
                return None
            levels |= {
                d: (sought * self.logits.at(query, keys, d, pick).logit.ball).lower() for d in near
            }
        return set(levels)

    def _find_summits(
        self, envelope: Envelope, angle: sympy.Expr, bits: int
    ) -> list[tuple[arb, arb]] | None:
        """The height and the turn of every local extreme, and of some other points.

        Each is the peak of one key's wave, or a point where two waves cross. None if the working
        precision cannot place one.
        """
        query, keys, pick, sought = envelope
        waves = {key: self._wave(self.logits.in_balls(query, key), angle, sought) for key in keys}
        is_lower = (
            pick != sought
        )  # the envelope is then the least of the waves, and not the greatest

        def is_flat(*pair: int) -> bool:
            """Whether one wave, or the difference of two, is constant."""
            exact = [
                self._wave(self.logits.matrices.coefficients(query, key), angle, 1) for key in pair
            ]
            one, other = [*exact, (0, 0, 0)][:2]
            return all(sign(sympy.S(x - y)) == 0 for x, y in zip(one[1:], other[1:], strict=True))

        points = []  # the height, and the cosine and sine
        for key, (c, a, b) in waves.items():
            if (size := (a * a + b * b).sqrt()) > 0:
                points.append((c + size, a / size, b / size))
            elif not is_flat(key):
                return None
        for one, other in combinations(keys, 2) if is_lower else ():
            c, a, b = (x - y for x, y in zip(waves[one], waves[other], strict=True))
            if (rest := (square := a * a + b * b) - c * c) < 0:
                continue
            if not square > 0:
                if is_flat(one, other):
                    continue
                return None
            for side in (1, -1):
                root = side * rest.nonnegative_part().sqrt()
                cos, sin = (-a * c - b * root) / square, (a * root - b * c) / square
                points.append((_height(waves[one], cos, sin), cos, sin))
        summits = [
            (height, _turn(cos, sin))
            for height, cos, sin in points
            if not (is_lower and any(_height(wave, cos, sin) < height for wave in waves.values()))
        ]
        if not all(height.is_finite() and turn.is_finite() for height, turn in summits):
            return None
        return sorted(summits, key=lambda summit: summit[0].mid(), reverse=True)

    def _wave(
        self, coefficients: tuple[Any, list[tuple[Any, ...]]], angle: sympy.Expr, side: int
    ) -> list[Any]:
        """c, a and b, where no plane turns but those of this angle."""
        c, planes = coefficients
        pairs = [*zip(self.angles, planes, strict=True)]
        c = sum((a for other, (a, _) in pairs if other != angle), c)
        a, b = map(sum, zip(*(plane for other, plane in pairs if other == angle), strict=True))
        return [side * c, side * a, side * b]

    def _find_leaders(self, envelope: Envelope, block: int, size: int) -> tuple[Ids, Floats]:
        first = int(block == 0)
        heights = envelope.sought * self._block(envelope, block)[first:size]
        kept = self._near_top(envelope, heights, KEPT)
        return block * BLOCK + first + kept, heights[kept]

    def _near_top(self, envelope: Envelope, heights: Floats, count: int) -> Ids:
        level = np.partition(heights, -min(count, len(heights)))[-min(count, len(heights))]
        kept = np.flatnonzero(heights >= level - 2 * self.logits.errors[envelope.query])
        if len(kept) > count + MOST_TIES:
            raise UnavailableError("too many distances tie to within double precision")
        return kept

    def _block(self, envelope: Envelope, block: int) -> Floats:
        starts, within = self._tables
        still, turned = self.logits.waves(envelope.query, envelope.keys)
        turned = turned * starts[block]
        logits = np.column_stack([still, turned.real, -turned.imag]) @ within
        return np.asarray(logits.max(0) if envelope.pick == HIGH else logits.min(0))

    @cached_property
    def _tables(self) -> tuple[Waves, Floats]:
        starts, within = phase_tables(self.angles)
        return starts, np.vstack([np.ones(BLOCK), within.real.T, within.imag.T])


def _height(wave: list[arb], cos: arb, sin: arb) -> arb:
    return wave[0] + wave[1] * cos + wave[2] * sin


def _turn(cos: arb, sin: arb) -> arb:
    """The angle in turns. On the left half of the circle, atan2 would jump."""
    flip = -1 if cos.mid() < 0 else 1
    return arb.atan2(flip * sin, flip * cos) / (2 * arb.pi()) + (1 - flip) / 4
