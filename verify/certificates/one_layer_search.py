"""Guiding the one-layer checker to its longest length, and finding the shortest failure.

Everything here is an estimate. A poor one can lose a proof, but not make one.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from ropeproof.theory.tasks.base import Floats, Ids
from ropeproof.verify.certificate_checker.family import ABSENT, Family
from ropeproof.verify.certificate_checker.one_layer import Goal, OneLayerProof

TERMS_PER_CHUNK = 400_000  # stays in the processor's cache
DESCENT_STEPS = (1, 5)
"""Most cases are settled after one step. The rest get a second, longer descent."""
CANDIDATES = 4
"""How many of a chunk's worst instances are polished, and tried on the stock model."""
WORK = 25 * 10**8
"""The budget, in terms of a sum. Counting work and not time keeps the result reproducible."""
WORK_PER_STEP = 4 * 10**5
"""What one linear program costs."""
WORK_PER_POSITION = 5000
"""What polishing costs."""
STEPS_PER_CASE = 1500
MOST_OPEN = 500
"""A length is given up if so many cases of one query stay open."""
MOST_WEIGHTS = 10**7
"""A family's heads × tokens × length, which bounds the memory used."""
POLISHING_SWEEPS = 2
REMEMBERED = 64
"""How many of the latest instances the linear program sees."""


class _OutOfWork(Exception):
    pass


class Unsettled(Exception):
    """The case cannot be settled at this length, or not within the steps allowed."""


class _Open(NamedTuple):
    """A case that the heads' separate bounds do not settle, with its worst instance so far."""

    margin: float
    goal: Goal
    case: int
    row: Ids


@dataclass(eq=False)
class OneLayerSearch:
    fails: Callable[[Ids], bool]
    """Whether the stock model gets an instance wrong."""
    work: float = WORK
    failure: Ids | None = None
    proof: OneLayerProof = field(init=False)
    goal: Callable[[int, int], Goal | None] = field(init=False)
    ceiling: int = field(init=False)
    """No longer length is worth trying."""

    def guide(self, proof: OneLayerProof, max_length: int) -> str | None:
        """Take `proof` towards `max_length`. Returns what stopped it, if anything did."""
        self.proof = proof
        proof.settle_at_any_distance(max_length)
        if proof.length >= max_length:
            return None
        longest = min(max_length, MOST_WEIGHTS // (proof.weights.heads * len(proof.token_ids)))
        horizon = min(proof.task.length, longest)
        try:
            while (obstacle := self._reach(horizon)) is None and horizon < longest:
                horizon = min(2 * horizon, longest)
        except _OutOfWork:
            obstacle = "the work allowed for the proof ran out"
        if obstacle and self.failure is None and horizon < longest:
            with suppress(_OutOfWork):  # a near miss at the horizon has its failure just past it
                self._look(min(2 * horizon, longest))
        if obstacle is None and longest < max_length:
            return "a longer proof would take too much memory"
        return obstacle

    def _look(self, horizon: int) -> list[int] | None:
        """Find the shortest failure up to `horizon`, and the queries with open cases below it."""
        if (goal := self.proof.goals(horizon)) is None:
            return None
        self.goal, self.ceiling = goal, horizon
        return [query for query in self.proof.open_queries(horizon) if self._hunt(query)]

    def _reach(self, horizon: int) -> str | None:
        if (doubtful := self._look(horizon)) is None:
            return "float32 could overflow or divide by zero in this model"
        while self.proof.length < self.ceiling:  # shorter lengths are cheaper, so bisect from below
            length = (self.proof.length + self.ceiling + 1) // 2
            self._settle(doubtful, length)
            if self.proof.length < length:
                self.ceiling = min(self.ceiling, length - 1)
        if (proved := self.proof.length) >= horizon:
            return None
        if self.failure is not None and len(self.failure) == proved + 1:
            return f"the model fails at {len(self.failure):,} tokens"
        return f"at {proved + 1:,} tokens the bounds allow a rival to catch up with the answer"

    def _hunt(self, query: int) -> bool:
        """Bisect for this query's shortest failure. Returns whether cases stay open below it."""
        safe, length, doubtful = self.proof.length, self.ceiling, False
        while safe < length:
            if (found := self._open_cases(query, length)) is not None:
                safe, doubtful = length, bool(found)
            length = (safe + self.ceiling + 1) // 2
        return doubtful

    def _settle(self, queries: list[int], length: int) -> None:
        remaining: list[_Open] = []
        for query in queries:
            if (found := self._open_cases(query, length)) is None:
                return
            remaining += found
        for _, goal, case, row in sorted(remaining, key=lambda each: each.margin):
            adviser = LinearProgram(goal.family, goal.gains(case), row, self._spend)
            with suppress(Unsettled):
                if goal.settle_jointly(case, adviser.advise):
                    continue
            self._polished(goal, case, adviser.row)
            return

    def _open_cases(self, query: int, length: int) -> list[_Open] | None:
        """The cases that stay open up to `length`, or None if `ceiling` fell below it."""
        if (goal := self.goal(query, length)) is None:
            return []
        heads, tokens, _ = goal.family.weights.shape
        screened = len(goal.family.choices.answers) * len(goal.readout.biases)
        self._spend(heads * tokens * (screened + 8 * length))
        found, size = list[_Open](), max(1, TERMS_PER_CHUNK // (tokens * max(length, heads)))
        for start in range(0, len(goal.cases), size):
            cases = np.arange(start, min(start + size, len(goal.cases)))
            for steps in DESCENT_STEPS:
                self._spend(len(cases) * tokens * (steps * (length + 8 * heads) + heads * length))
                rows, margins = descend(goal, cases, steps)
                if self._holds_failure(rows, margins):
                    return None
                left = np.flatnonzero(~goal.settle_alone(cases, rows))
                left = left[margins[left].argsort()]
                if not (cases := cases[left]).size:
                    break
            for rank, (case, i) in enumerate(zip(cases.tolist(), left, strict=True)):
                self._spend(length * WORK_PER_POSITION * (rank < CANDIDATES))
                row = self._polished(goal, case, rows[i]) if rank < CANDIDATES else rows[i]
                if self.ceiling < length:
                    return None
                found.append(_Open(margins[i], goal, case, row))
            if len(found) > MOST_OPEN:
                self.ceiling = length - 1
                return None
        return found

    def _polished(self, goal: Goal, case: int, row: Ids) -> Ids:
        row = polish(goal.family, goal.cases.answers[case], goal.gains(case), row)
        z = goal.readout.stream(goal.family.query, goal.family.attention(row[None])[0])
        self._holds_failure(row[None], _margins(goal, np.array([case]), z))
        return row

    def _holds_failure(self, rows: Ids, margins: Floats) -> bool:
        """Try the most promising instances on the stock model, and keep the first that fails."""
        for i in margins.argsort()[:CANDIDATES]:
            if margins[i] <= 0 and self.fails(ids := instance(rows[i])):
                self.failure, self.ceiling = ids, len(ids) - 1
                return True
        return False

    def _spend(self, work: float) -> None:
        self.work -= work
        if self.work < 0:
            raise _OutOfWork


def instance(row: Ids) -> Ids:
    return np.asarray(row[row != ABSENT][::-1])


def _margins(goal: Goal, indices: Ids, z: Floats) -> Floats:
    """Each case's answer's logit less its rival's, at the residual stream `z`."""
    readout, cases = goal.readout, goal.cases[indices]
    own, rivals = readout.token_ids[cases.answers], cases.rivals
    along = ((readout.directions[own] - readout.directions[rivals]) * z).sum(-1)
    return np.asarray(
        along / np.linalg.norm(z, axis=-1) + readout.biases[own] - readout.biases[rivals]
    )


def descend(goal: Goal, indices: Ids, steps: int) -> tuple[Ids, Floats]:
    """Each case's worst row and margin, from minimising Σ R, linearised at the last row."""
    family, readout, cases = goal.family, goal.readout, goal.cases[indices]
    costs = readout.rough_gains(family.query, cases.answers, cases.rivals)
    tried = []
    for step in range(1, steps + 1):
        rows = family.least(cases.answers, costs)[1]
        attention, totals = family.attention(rows)
        z = readout.stream(family.query, attention)
        tried.append((rows, _margins(goal, indices, z)))
        if step < steps:
            gains = readout.gains(family.query, cases.answers, cases.rivals, z, family.leak)
            costs = (gains - (attention * gains).sum(-1)[..., None]) / totals[..., None]
    rows, margins = map(np.array, zip(*tried, strict=True))
    worst = margins.argmin(0), np.arange(len(cases))
    return rows[worst], margins[worst]


def polish(family: Family, answer: int, gains: Floats, row: Ids) -> Ids:
    """Lower Σ R by changing one token at a time.

    With several heads, the worst instance often mixes tokens, which `descend` steps over.
    """
    row, length = row.copy(), int(np.count_nonzero(row != ABSENT))
    allowed, weights, heads = family.allowed(length), family.typical, np.arange(family.heads)
    place = family.choices.answer_distance or np.flatnonzero(row == answer)[0]
    placed = weights[:, row, np.arange(family.longest)]
    sums, totals = (placed * gains[:, row]).sum(1), placed.sum(1)
    for distance in [d for d in range(1, length) if d != place] * POLISHING_SWEEPS:
        here = weights[..., distance]
        new_totals = (totals - here[heads, row[distance]])[:, None] + here
        new_sums = (sums - (here * gains)[heads, row[distance]])[:, None] + here * gains
        options = np.flatnonzero(allowed[:, distance])
        row[distance] = options[(new_sums / new_totals).sum(0)[options].argmin()]
        sums, totals = new_sums[:, row[distance]], new_totals[:, row[distance]]
    return row


class LinearProgram:
    """Proposes the μ that does best on the instances seen so far. `row` is the worst of those."""

    def __init__(
        self, family: Family, gains: Floats, row: Ids, spend: Callable[[float], None]
    ) -> None:
        self.family, self.gains, self.row, self.spend = family, gains, row, spend
        attention, self.totals = family.attention(row[None])
        self.means, self.scale = (attention * gains).sum(-1), self.totals[0]
        self.lowest, self.steps = self.means.sum(), 0

    def advise(self, corners: Floats, against: Ids | None) -> Floats | None:
        if against is not None and not self._learns(against):
            return None
        self.spend(WORK_PER_STEP + self.family.weights.low.size)
        self.steps += 1
        # With one head the simplex is a point, which the separate bound has already tried.
        if self.family.heads == 1 or not self.lowest > 0 or self.steps > STEPS_PER_CASE:
            raise Unsettled
        shares = _propose(self.means[-REMEMBERED:], self.totals[-REMEMBERED:] / self.scale, corners)
        return None if shares is None else shares / self.scale

    def _learns(self, rows: Ids) -> bool:
        """Take in these instances, and say whether any is new."""
        attention, totals = self.family.attention(rows)
        means = (attention * self.gains).sum(-1)
        if means.sum(1).min() < self.lowest:
            self.lowest, self.row = means.sum(1).min(), rows[means.sum(1).argmin()]
        new = ~(totals[:, None] == self.totals[-REMEMBERED:]).all(-1).any(-1)
        self.means, self.totals = np.r_[self.means, means[new]], np.r_[self.totals, totals[new]]
        return bool(new.any())


def _propose(means: Floats, totals: Floats, corners: Floats) -> Floats | None:
    """The μ that does best at the corners on the instances known, or None if none is positive."""
    heads = len(corners)
    sums = (totals * (means - corners[:, None])).reshape(-1, heads)
    sums /= np.tile(totals.mean(1), heads)[:, None]
    if not np.isfinite(sums).all():
        raise Unsettled
    best = linprog(
        np.r_[np.zeros(heads), -1],
        A_ub=np.c_[-sums, np.ones(len(sums))],
        b_ub=np.zeros(len(sums)),
        A_eq=[np.r_[np.ones(heads), 0]],
        b_eq=[1],
        bounds=[(0, None)] * heads + [(None, None)],
    )
    return np.maximum(best.x[:heads], 0) if best.success and best.x[heads] > 0 else None
