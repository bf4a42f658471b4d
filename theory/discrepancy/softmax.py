"""The least β with which softmax decodes every input (Lemma F.1 says only that there is one).

A head errs when one rival token gets as much attention as the target. A contest gives the greatest
ratio of the two, less 1, as a function of β. It is written once, for doubles and for balls.
"""

import math
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
from flint import arb
from numpy.typing import NDArray

from ropeproof.theory.exact.balls import precision
from ropeproof.theory.support.errors import UnavailableError

Values = NDArray[Any]
"""Doubles, or balls as objects."""

_LEAST_GAP = 1e-290  # β is about 1/gap, and must fit in a double
_WIDTHS = (1e-13, 1e-11, 1e-8, 1e-5, 1e-2)  # relative half-widths tried for an enclosure


class Contest(ABC):
    @abstractmethod
    def excess(self, beta: Any) -> Values:
        """For each hardest input, the rival's attention over the target's, less 1."""

    @abstractmethod
    def in_balls(self) -> "Contest":
        """The same contest with balls in place of doubles."""

    @property
    @abstractmethod
    def gap(self) -> float:
        """Roughly the least gap, which sets the scale of β."""

    def root(self) -> float:
        """The β at which the greatest excess is 0.

        log(1 + excess) is convex and falls, so secants from the left rise to the root and never
        pass it. scipy's solvers would take longer to import than the whole command takes.
        """

        def height(beta: float) -> float:
            return math.log1p(max(float(self.excess(beta).max()), -0.5))

        if self.gap < _LEAST_GAP:
            raise UnavailableError("the least β is too large for a double")
        beta = 1 / self.gap
        while (now := height(beta)) <= 0:
            beta /= 8
        earlier, before = beta / 2, height(beta / 2)
        while 0 < now < before:
            earlier, beta = beta, beta + (beta - earlier) * now / (before - now)
            before, now = now, height(beta)
        return beta

    def enclose_root(self) -> arb:
        """A ball that holds the root: some input fails at its low end, and none at its high end."""
        with precision(128):
            estimate, contest = self.root(), self.in_balls()
            for width in _WIDTHS:
                low, high = arb(estimate * (1 - width)), arb(estimate * (1 + width))
                if any(x > 0 for x in contest.excess(low)) and contest.all_right(high):
                    return low.union(high)
        raise UnavailableError("the least β cannot be enclosed")

    def all_right(self, beta: arb) -> bool:
        return all(excess < 0 for excess in self.excess(beta))


def _balls(values: Values, error: float) -> Values:
    return np.array([arb(value, error) for value in values.tolist()], dtype=object)


def _sums_before(values: Values) -> Values:
    """0, v₀, v₀ + v₁, and so on to the total."""
    return np.concatenate([[0], np.cumsum(values)])


@dataclass(frozen=True, eq=False)
class OffsetContest(Contest):
    """Index: a query with offset s loses to Σ exp(−β·g(t)) over −s ≤ t ≤ most − s, t ≠ 0."""

    distances: Sequence[int]
    """The t > 0 that matter, ascending."""
    gaps: Values
    """g(t) for each, within `error` or else as `exact_gaps` says."""
    most: int
    offsets: Sequence[int]
    error: float = 0
    exact_gaps: Values | None = None
    others: arb | None = None
    """A lower bound on g(t) at the distances left out."""

    @property
    def gap(self) -> float:
        return float(self.gaps.min())

    @cached_property
    def _counts(self) -> tuple[Values, Values]:
        behind = [bisect_right(self.distances, s) for s in self.offsets]
        ahead = [bisect_right(self.distances, self.most - s) for s in self.offsets]
        return np.array(behind), np.array(ahead)

    @cached_property
    def _closest(self) -> int:
        return int(self.gaps.astype(float).argmin())

    def excess(self, beta: Any) -> Values:
        # The closest rival's term can be within a rounding of 1, so it is kept apart.
        behind, ahead = self._counts
        copies = (behind > self._closest).astype(int) + (ahead > self._closest)
        terms = np.exp(self.gaps * -beta)
        terms[self._closest] = 0
        sums = _sums_before(terms)
        closest = copies.astype(self.gaps.dtype) * np.expm1(self.gaps[[self._closest]] * -beta)
        excess: Values = sums[behind] + sums[ahead] + (closest + (copies - 1))
        return excess

    def all_right(self, beta: arb) -> bool:
        tail = 0 if self.others is None else self.most * (-beta * self.others).exp()
        return all(excess + tail < 0 for excess in self.excess(beta))

    def in_balls(self) -> Contest:
        exact = self.exact_gaps
        return replace(self, gaps=_balls(self.gaps, self.error) if exact is None else exact)


@dataclass(frozen=True, eq=False)
class LetterContest(Contest):
    """Retrieval: a match at distance e loses to one other token, repeated.

    That token fills every position but the query's and the match's, or else it is the query itself
    and fills every position after the match.
    """

    matches: Values
    """The logit of the match at each distance, within `error`."""
    rivals: Sequence[Values]
    """The same for each rival letter."""
    error: float
    least_gap: float

    @property
    def gap(self) -> float:
        return self.least_gap

    def excess(self, beta: Any) -> Values:
        return reduce(np.append, (self._ratios(logits, beta) for logits in self.rivals)) - 1

    def _ratios(self, logits: Values, beta: Any) -> Values:
        # Every exponent is kept at or below 0. For that, a match in the top rival's place is apart.
        top = int(logits.astype(float).argmax())
        terms = np.exp((logits - logits[top]) * beta)
        before = _sums_before(terms)[:-1]
        terms[0] = 0
        around = _sums_before(terms)[:-1] + _sums_before(terms[::-1])[-2::-1]
        factors = np.exp((np.delete(self.matches, top) - logits[top]) * -beta)
        apart = np.exp((np.delete(logits, top) - self.matches[top]) * beta)
        totals = [apart[:top].sum(), apart[min(top, 1) :].sum()]
        return np.concatenate([*(np.delete(s, top) * factors for s in (before, around)), totals])

    def in_balls(self) -> Contest:
        rivals = [_balls(logits, self.error) for logits in self.rivals]
        return replace(self, matches=_balls(self.matches, self.error), rivals=rivals)
