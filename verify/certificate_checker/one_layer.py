"""The checker for a model of one layer on one hop. A search guides it, but only bounds move it.

A case is a query, an answer and a rival. It is settled once no instance lets the rival catch up.
By `Readout.gains`, it is enough that Σ_heads R ≥ 0, where a head's R is the mean of its gains under
its attention. Three bounds can show that: `screen`, `least_means` and `covers`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ropeproof.theory import Task
from ropeproof.theory.tasks.base import Floats, Ids, Mask
from ropeproof.verify.certificate_checker.family import Family, leak_at_any_distance
from ropeproof.verify.certificate_checker.intervals import Interval, down, up
from ropeproof.verify.certificate_checker.logits import FirstLayerLogits
from ropeproof.verify.certificate_checker.readout import Readout
from ropeproof.verify.certificate_checker.weights import Weights

NEWTON_STEPS = 6
SHORT_OF_ROOT = 5e-4
"""Newton aims this share of the gains' range too low. There the sum is positive, and the bound
does not suffer from total weights that differ by many orders of magnitude."""
FINEST = 2.0**-40
"""Corners stay multiples of this, so that midpoints are exact and two halves cover their cell."""

Adviser = Callable[[Floats, Ids | None], Floats | None]
"""Proposes a μ for a cell's corners, given the rows that beat its last; None to halve the cell."""


class OneLayerProof:
    """How far each query is proved. That grows only when none of its cases is left open."""

    def __init__(self, weights: Weights, task: Task, token_ids: Ids) -> None:
        self.weights, self.task, self.token_ids = weights, task, token_ids
        self._lengths = dict.fromkeys(task.pointer_ids, task.length - 1)

    @property
    def length(self) -> int:
        """The model is right on every instance of up to this many tokens."""
        return min(self._lengths.values())

    def goals(self, horizon: int) -> "Callable[[int, int], Goal | None] | None":
        """The goal for a query and a length up to `horizon`. None if float32 could overflow."""
        if (bounds := self._bounds(horizon := int(horizon))) is None:
            return None
        table, readout = bounds

        def goal(query: int, length: int) -> Goal | None:
            """None if there is no such instance, and so nothing to prove."""
            query, length = int(query), min(int(length), horizon)

            def reached() -> None:
                self._lengths[query] = max(self._lengths[query], length)

            if family := Family.of(table, self.task, query, length):
                return Goal(family, readout, reached)
            reached()
            return None

        return goal

    def settle_at_any_distance(self, length: int) -> None:
        """Prove the queries whose heads need no distances, without a table of them."""
        if (length := int(length)) < self.task.length or (bounds := self._bounds(length)) is None:
            return
        table, readout = bounds
        for query in self.task.pointer_ids:
            if (choices := self.task.one_hop_choices(query)) is not None:
                leak = leak_at_any_distance(table.envelopes[:, query], query, choices, length)
                others = np.r_[query, choices.pointers, choices.fillers]
                if screen(readout, query, choices.answers, others, leak):
                    continue
            self._lengths[query] = max(self._lengths[query], length)

    def open_queries(self, length: int) -> list[int]:
        return [query for query, proved in self._lengths.items() if proved < length]

    def _bounds(self, length: int) -> tuple[FirstLayerLogits, Readout] | None:
        table = FirstLayerLogits.of(self.weights, self.token_ids, length)
        readout = Readout.of(self.weights, self.token_ids, length)
        logits = (table.logits(query, 1).high for query in self.task.pointer_ids)
        is_finite = all(np.isfinite(part).all() for part in (readout.slack, *logits))
        return (table, readout) if is_finite else None


class Goal:
    """That every instance of a family is answered rightly. Cases are known by their index."""

    def __init__(self, family: Family, readout: Readout, reached: Callable[[], None]) -> None:
        self.family, self.readout, self._reached = family, readout, reached
        others = np.flatnonzero(family.allowed(family.longest).any(1))
        self.cases = screen(readout, family.query, family.choices.answers, others, family.leak)
        self._bounds: dict[int, tuple[Floats, Floats]] = {}
        """For a case that `settle_alone` left open: its gains, and each head's least R."""
        self._open = np.ones(len(self.cases), dtype=bool)
        self._close([])  # the screen may have left nothing open

    def gains(self, index: int) -> Floats:
        """Of a case that `settle_alone` left open."""
        return self._bounds[index][0].copy()

    def settle_alone(self, indices: Ids, rows: Ids) -> Mask:
        """Bound each head apart, most tightly near `rows`. Returns which cases that settles."""
        indices = np.arange(len(self.cases))[indices].ravel()
        family, cases = self.family, self.cases[indices]
        pivots = self.readout.stream(family.query, family.attention(rows)[0])
        gains = self.readout.gains(family.query, cases.answers, cases.rivals, pivots, family.leak)
        least = least_means(family, cases.answers, gains, rows)
        done = settled(least)
        self._bounds |= {indices[i]: (gains[i].copy(), least[i]) for i in np.flatnonzero(~done)}
        self._close(indices[done])
        return done

    def settle_jointly(self, index: int, advise: Adviser) -> bool:
        """Bound the heads together, for a case that `settle_alone` left open."""
        if done := covers(self.family, self.cases.answers[index], *self._bounds[index], advise):
            self._close([index])
        return done

    def _close(self, indices: Ids | list[int]) -> None:
        self._open[indices] = False
        if not self._open.any():
            self._reached()


@dataclass(frozen=True, eq=False)
class Cases:
    """Cases of one query."""

    answers: Ids
    """The task's ids."""
    rivals: Ids
    """The model's ids."""

    def __len__(self) -> int:
        return len(self.answers)

    def __getitem__(self, index: slice | Mask | Ids) -> "Cases":
        return Cases(self.answers[index], self.rivals[index])


def screen(readout: Readout, query: int, answers: Ids, others: Ids, leak: Floats) -> Cases:
    """The cases that a rough bound leaves open, the most doubtful first.

    The bound sends all the attention that can miss the answer, `leak`, to the token with the
    least gain among `others`, the tokens that can stand off the answer's place.
    """
    rivals = np.arange(len(readout.biases))
    bounds = np.empty((len(answers), len(rivals)))
    for row, answer in enumerate(answers):
        gains = readout.rough_gains(query, answers[[row]], rivals)
        own = Interval.of(gains[..., answer])
        drop = np.maximum((own - gains[..., others].min(-1)).high, 0)
        bounds[row] = (own - up(leak[answer] * drop)).sum().low
        bounds[row, readout.token_ids[answer]] = np.inf
    rows, columns = np.nonzero(~(bounds > 0))
    return Cases(answers[rows], columns)[bounds[rows, columns].argsort()]


def least_means(family: Family, answers: Ids, gains: Floats, rows: Ids) -> Floats:
    """(cases, heads) a lower bound on each head's R, as if the head chose the instance alone.

    For any λ, R = λ + Σ weight × (gain − λ) / Σ weight, and `Family.least` bounds that sum.
    Newton's method on λ (Dinkelbach's) makes the bound tight. It starts from levels that sum to
    zero, which decides a case of one head at once. A case is left once it is settled.
    """
    levels = (family.attention(rows)[0] * gains).sum(-1)
    levels -= levels.mean(1, keepdims=True)
    bounds, short = down(gains.min(-1)), SHORT_OF_ROOT * np.ptp(gains, axis=-1)
    for _ in range(NEWTON_STEPS):
        if not (open_ := np.flatnonzero(~settled(bounds))).size:
            break
        for head, alone in enumerate(family.alone):
            level = levels[open_, head]
            costs = down(gains[open_, head] - level[:, None])
            least, found = alone.least(answers[open_], costs[:, None])
            bound = (Interval.of(least) / family.totals[answers[open_], head] + level).low
            bounds[open_, head] = np.fmax(bounds[open_, head], bound)
            levels[open_, head] += least / alone.attention(found)[1][:, 0] - short[open_, head]
    return bounds


def settled(bounds: Floats) -> Mask:
    return Interval.of(bounds).sum().low > 0


def covers(family: Family, answer: int, gains: Floats, least: Floats, advise: Adviser) -> bool:
    """Whether Σ R ≥ 0 on every instance, since the heads cannot all be at their worst on one.

    If Σ R < 0, then R ≤ λ, head by head, for some λ in the simplex where Σ λ = 0 and λ ≥ `least`.
    Then Σ_heads μ Σ_positions weight × (gain − λ) ≤ 0 for all μ ≥ 0. That sum is linear in λ. So a
    cell of it holds no such λ if one μ makes the sum positive at every corner, on every instance.
    """
    side, cells = -Interval.of(least).sum().low, [np.eye(family.heads)]
    while cells:
        cell, against = cells.pop(), None
        if (cell % FINEST).any():
            return False
        corners = (Interval.of(cell) * side + least).high
        while (advice := advise(corners.copy(), against)) is not None:
            mu = np.maximum(np.array(advice, np.float64).reshape(family.heads, 1), 0)
            costs = (Interval.of(gains) - corners[..., None]) * (mu / mu.max())
            bounds, rows = family.least(np.full(len(cell), answer), down(costs.low))
            if (bounds > 0).all():
                break
            against = rows[~(bounds > 0)]
        else:
            if family.heads == 1:  # a point cannot be halved
                return False
            cells += _halves(cell)
    return True


def _halves(cell: Floats) -> list[Floats]:
    """The cell, cut through the middle of its longest edge."""
    lengths = np.linalg.norm(cell[:, None] - cell, axis=-1)
    ends = np.unravel_index(lengths.argmax(), lengths.shape)
    halves = [cell.copy(), cell.copy()]
    for half, end in zip(halves, ends, strict=True):
        half[end] = cell[list(ends)].mean(0)
    return halves
