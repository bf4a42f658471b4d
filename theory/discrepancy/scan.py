"""The extreme keys of a head with several planes, by scanning every distance.

With z(d) = Σ wₖ exp(i·d·θₖ), the logit of letter j at distance d is Re(exp(i·j·ω) · z(d)). Doubles
with a proved error find the few keys that may be extreme, and exact comparisons choose among them.
"""

import heapq
import math
from collections.abc import Callable, Sequence
from functools import cache, cached_property, reduce
from typing import Any

import numpy as np
import sympy
from flint import acb, arb
from numpy.typing import NDArray

from ropeproof.theory.discrepancy.orbit import Key
from ropeproof.theory.exact.angles import period, turns
from ropeproof.theory.exact.balls import precision
from ropeproof.theory.exact.signs import by_value, enclose, to_float
from ropeproof.theory.rope import Planes
from ropeproof.theory.support.errors import UnavailableError
from ropeproof.theory.support.ranges import MAX_LENGTH
from ropeproof.theory.tasks.base import Floats

Waves = NDArray[np.complex128]

BLOCK_BITS = 12
BLOCK = 2**BLOCK_BITS
MAX_SCANNED = BLOCK**2
MAX_WORK = 2**31  # distances × (planes + 8 · letters): a few seconds
MAX_SCANNED_LETTERS = 1024
MAX_NEAR_TIES = 4096  # keys × planes that are compared exactly
_BLOCKS_AT_ONCE = 16  # a megabyte, which stays in cache


def unit(turn: arb) -> complex:
    """exp(2πi · turn), with each part correct to a rounding."""
    with precision(256):
        return complex(acb(2 * turn).exp_pi_i())


@cache
def letter_phase(letter: int, letters: int) -> complex:
    return unit(enclose(sympy.Rational(letter, letters)))


class Scan:
    """The waves z(d) of some planes, scaled so that z(0) = 1, and each block's highest score."""

    def __init__(self, planes: Planes) -> None:
        self.planes = planes
        # A wave multiplies 24 rounded phases (4 roundings each), a weight and a letter's phase,
        # and adds 2 products a plane in each of its two parts. All have size at most 1.
        self.error = (128 + 4 * len(planes)) * 2.0**-53
        self._peaks: dict[tuple[int, bool], Floats] = {}
        periods = [period(angle) or MAX_LENGTH for angle in planes.angles]
        self._repeats_by = 2 * math.lcm(*periods)  # two periods show every key twice

    def waves(self, count: int) -> Waves:
        """z(0) to z(count − 1)."""
        return self._blocks(np.arange(-(-count // BLOCK))).ravel()[:count]

    def longest(self, letters: int) -> int:
        """The greatest length that can be searched."""
        most = min(MAX_SCANNED, MAX_WORK // (len(self.planes) + 8 * letters))
        return MAX_LENGTH if self._repeats_by < most else most

    def rivals(self, letters: int, most: int) -> list[Key]:
        """The two highest logits of other letters, at different distances from 0 to `most`."""
        return self._highest(letters, most, rival=True)

    def runner_up(self, letters: int, most: int) -> Key:
        """The highest logit at distances 1 to `most`, when each holds its lowest letter."""
        return self._highest(letters, most, rival=False)[0]

    def lowest(self, letters: int, most: int) -> list[int]:
        """The letter with the lowest logit, to within the error, at each distance 1 to `most`."""
        phases = [letter_phase(letter, letters) for letter in range(letters)]
        return [int(j) for j in np.outer(self.waves(most + 1)[1:], phases).real.argmin(axis=1)]

    def _highest(self, letters: int, most: int, rival: bool) -> list[Key]:
        if most >= (limit := self.longest(letters)):
            raise UnavailableError(f"several planes are searched only up to n = {limit:,}")
        most = min(most, self._repeats_by)
        first, count, choose = (0, 2, max) if rival else (1, 1, min)
        phases = {j: letter_phase(j, letters) for j in range(int(rival), letters)}

        def score(waves: Waves) -> Floats:
            x, y = waves.real.copy(), waves.imag.copy()
            logits = (x * phase.real - y * phase.imag for phase in phases.values())
            return reduce(np.maximum if rival else np.minimum, logits)

        @cache
        def exact(key: Key) -> Any:
            phase = 2 * sympy.pi * sympy.Rational(key.letter, letters)
            return by_value(self.planes.logit(key.distance, phase))

        def key_at(distance: int, wave: complex) -> Key:
            logits = {Key(distance, j): (phase * wave).real for j, phase in phases.items()}
            extreme = choose(logits.values())
            close = [key for key, logit in logits.items() if abs(logit - extreme) <= 2 * self.error]
            return close[0] if len(close) == 1 else choose(close, key=exact)

        peaks = self._block_peaks((letters, rival), score, most // BLOCK)
        inner = 1 + self._leading(peaks[1:], count)  # the first and last blocks may be cut short
        blocks = np.unique([0, *inner, most // BLOCK])
        distances = (blocks[:, None] * BLOCK + np.arange(BLOCK)).ravel()
        inside = (first <= distances) & (distances <= most)
        distances, waves = distances[inside], self._blocks(blocks).ravel()[inside]
        scores = score(waves)
        leading = sorted(self._leading(scores, count), key=lambda i: -scores[i])
        keys = [key_at(int(distances[i]), waves[i]) for i in leading]
        if len(keys) == count and scores[leading[0]] - scores[leading[-1]] > 2 * self.error:
            return keys
        return keys if len(keys) == 1 else heapq.nlargest(count, sorted(keys), key=exact)

    def _leading(self, scores: Floats, count: int) -> NDArray[np.intp]:
        """The indices that may hold one of the `count` highest, given the error."""
        if len(scores) <= count:
            return np.arange(len(scores))
        leading = np.flatnonzero(scores >= np.partition(scores, -count)[-count] - 2 * self.error)
        if len(leading) > max(8, MAX_NEAR_TIES // len(self.planes)):
            raise UnavailableError("too many distances tie to within double precision")
        return leading

    def _block_peaks(
        self, name: tuple[int, bool], score: Callable[[Waves], Floats], blocks: int
    ) -> Floats:
        known = [self._peaks.get(name, np.empty(0))]
        for start in range(len(known[0]), blocks, _BLOCKS_AT_ONCE):
            batch = np.arange(start, min(start + _BLOCKS_AT_ONCE, blocks))
            known.append(score(self._blocks(batch)).max(axis=1))
        self._peaks[name] = np.concatenate(known)
        return self._peaks[name][:blocks]

    def _blocks(self, blocks: NDArray[np.intp]) -> Waves:
        """z(a · BLOCK + b) for each a in `blocks` and every b: one matrix product."""
        starts, within = self._tables
        return starts[blocks] @ within.T

    @cached_property
    def _tables(self) -> tuple[Waves, Waves]:
        starts, within = phase_tables(self.planes.angles)
        shares = [to_float(weight / self.planes.scale) for weight in self.planes.weights]
        return starts * np.array(shares), within


def phase_tables(angles: Sequence[sympy.Expr]) -> tuple[Waves, Waves]:
    """exp(i·d·θₖ) at the start of each block, and within a block. Each is (BLOCK, planes)."""
    parts = [enclose(turns(angle), bits=128) for angle in angles]

    def powers(first_bit: int) -> Waves:
        table = np.ones((1, len(parts)), dtype=np.complex128)
        for bit in range(first_bit, first_bit + BLOCK_BITS):
            with precision(256):
                step = np.array([unit(part * 2**bit) for part in parts])
            table = np.concatenate([table, table * step])
        return table

    return powers(BLOCK_BITS), powers(0)
