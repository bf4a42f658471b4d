"""Every one-hop instance that ends in a given query, and the least of a sum over all of them.

Positions are counted as distances back from the query. A *row* lists an instance's tokens by
distance, and is filled up with `ABSENT`.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ropeproof.theory import Task
from ropeproof.theory.tasks.base import Floats, Ids, Mask
from ropeproof.theory.tasks.lookups import Choices
from ropeproof.verify.certificate_checker.intervals import STEP, Interval, down, up
from ropeproof.verify.certificate_checker.logits import FirstLayerLogits

ABSENT = 0
"""The padding id, which is in no instance."""


def leak_at_any_distance(logits: Interval, query: int, choices: Choices, longest: int) -> Floats:
    """`Family.leak`, from (heads, tokens) logits that hold at every distance.

    Every place off the answer's gets the heaviest token that may stand there.
    """
    weights = (logits - logits.high.max(1, keepdims=True)).exp()
    pointers = choices.fits_from.shape[1]
    places = [([query], 1), (choices.pointers, pointers), (choices.fillers, longest - pointers - 2)]
    heaviest = [count * weights.high[:, tokens].max(1, initial=0) for tokens, count in places]
    rest = up(np.sum(heaviest, 0), 3)[:, None]
    return np.asarray(np.minimum(up(rest / (rest + weights.low), 2), 1).T)


@dataclass(frozen=True, eq=False)
class Family:
    """The instances of `shortest` to `longest` tokens that end in `query`."""

    query: int
    choices: Choices
    shortest: int
    weights: Interval
    """(heads, tokens, distances) exp(logit), up to a factor for each head."""

    @classmethod
    def of(cls, table: FirstLayerLogits, task: Task, query: int, longest: int) -> "Family | None":
        """None if there are no such instances."""
        if (allowed := task.one_hop_choices(query)) is None:
            return None
        shortest = max(task.length, (allowed.answer_distance or 0) + 1)
        if shortest > longest:
            return None
        logits = table.logits(query, longest)
        weights = (logits - logits.high.max((1, 2), keepdims=True)).exp()
        return cls(query, allowed, shortest, weights)

    @property
    def heads(self) -> int:
        return self.weights.shape[0]

    @property
    def longest(self) -> int:
        return self.weights.shape[2]

    @property
    def nearest_target(self) -> int:
        return int(self.choices.fits_from.shape[1]) + 1

    @cached_property
    def alone(self) -> "tuple[Family, ...]":
        """The same instances, as each head alone weighs them."""
        return tuple(replace(self, weights=self.weights[[head]]) for head in range(self.heads))

    @cached_property
    def answer_places(self) -> Mask:
        """(distances,) where the answer can stand."""
        distances, fixed = np.arange(self.longest), self.choices.answer_distance
        return distances >= self.nearest_target if fixed is None else distances == fixed

    def allowed(self, length: int) -> Mask:
        """(tokens, distances) what can stand off the answer's place, at this length."""
        mask = np.zeros(self.weights.shape[1:], dtype=bool)
        mask[self.query, 0] = True
        mask[self.choices.pointers, 1 : self.nearest_target] = self.choices.fits_from <= length
        mask[self.choices.fillers, self.nearest_target : length] = True
        return mask

    @cached_property
    def typical(self) -> Floats:
        """The weights' midpoints, for estimates. Absent tokens weigh nothing."""
        middle = self.weights.middle
        middle[:, ABSENT] = 0
        return middle

    @cached_property
    def _answer_and_rest(self) -> tuple[Interval, Floats]:
        """(heads, tokens, places) the answer's weight; (heads, 1, places) the most of the rest."""
        heaviest = np.where(self.allowed(self.longest), self.weights.high, 0).max(1, keepdims=True)
        ends = [(0, 0), (0, 0), (1, 1)]
        padded = np.pad(heaviest, ends)
        rest = padded.cumsum(-1)[..., :-2] + padded[..., ::-1].cumsum(-1)[..., -3::-1]
        places = self.answer_places
        return self.weights[..., places], up(rest[..., places], self.longest)

    @cached_property
    def leak(self) -> Floats:
        """(answer tokens, heads) the most attention that can fall off the answer's place."""
        answer, rest = self._answer_and_rest
        return np.asarray(np.minimum(up(rest / (rest + answer.low), 2).max(-1), 1).T)

    @cached_property
    def totals(self) -> Interval:
        """(answer tokens, heads) the sum of an instance's weights."""
        answer, rest = self._answer_and_rest
        least = answer.low.min(-1) + self.weights.low[:, [self.query], 0]
        return Interval(np.maximum(down(least), 0), up((answer.high + rest).max(-1))).swapaxes(0, 1)

    @cached_property
    def _ends(self) -> Floats:
        """(tokens, 2 × heads, distances) the low ends of the weights, then the high ends.

        They are widened by the roundings that the answer's term meets in `least`. That term can
        be larger than all others by more than float64's precision, so its error must be relative.
        """
        roundings = 2 * self.heads + 4
        ends = [down(self.weights.low, roundings), up(self.weights.high, roundings)]
        return np.concatenate(ends).swapaxes(0, 1).copy()

    @cached_property
    def _heaviest(self) -> Floats:
        """(heads,) the most that all positions can weigh, with no answer among them."""
        return np.asarray(np.where(self.allowed(self.longest), self.weights.high, 0).max(1).sum(-1))

    def least(self, answers: Ids, costs: Floats) -> tuple[Floats, Ids]:
        """Minimise Σ_heads Σ_positions weight × cost[head, token] over the family.

        `costs` is (cases, heads, tokens), with one answer a case. Returns a lower bound for each
        case, and a row that attains it but for rounding. Takes cases × heads × tokens × length.
        """
        cases, near, ends = np.arange(len(answers)), self.nearest_target, self._ends
        signed = np.concatenate([np.maximum(costs, 0), np.minimum(costs, 0)], 1).transpose(2, 0, 1)
        fillers, pointers = self.choices.fillers, self.choices.pointers
        lengths = np.arange(self.shortest, self.longest + 1)

        terms = signed[fillers] @ ends[fillers, :, near:]  # (fillers, cases, target places)
        filled = terms.min(0)
        answered = np.einsum("ch,chd->cd", signed[answers, cases], ends[answers, :, near:])
        change = np.where(self.answer_places[near:], answered - filled, np.inf)
        sums = (filled.cumsum(1) + np.minimum.accumulate(change, 1))[:, lengths - near - 1]

        all_fit = np.clip(self.choices.fits_from.max(initial=0), self.shortest, self.longest)
        fits = self.choices.fits_from <= np.arange(self.shortest, all_fit + 1)[:, None, None]
        stage = np.minimum(lengths, all_fit) - self.shortest
        pointed = np.where(fits[:, :, None], signed[pointers] @ ends[pointers, :, 1:near], np.inf)
        sums += pointed.min(1).sum(-1)[stage].T + (signed[self.query] @ ends[self.query, :, :1])

        best = sums.argmin(1)
        rows = np.full((len(answers), self.longest), self.query)
        rows[:, 1:near] = pointers[pointed[stage[best], :, cases].argmin(1)]
        rows[:, near:] = fillers[(terms == filled).argmax(0)]
        present = np.arange(self.longest) < lengths[best, None]
        rows[cases, near + np.where(present[:, near:], change, np.inf).argmin(1)] = answers

        # The other terms: one for each position, and the filler that the answer replaces.
        size = 3 * np.abs(costs).max(-1) @ self._heaviest
        error = up(size * (self.longest + 2 * self.heads + 8) * STEP)
        return down(sums[cases, best] - error), np.where(present, rows, ABSENT)

    def attention(self, rows: Ids) -> tuple[Floats, Floats]:
        """Estimates of (cases, heads, tokens) attention, and of (cases, heads) total weights."""
        heads, tokens, _ = self.weights.shape
        placed = self.typical[:, rows, np.arange(self.longest)].swapaxes(0, 1)
        bins = np.arange(len(rows) * heads).reshape(-1, heads, 1) * tokens + rows[:, None]
        summed = np.bincount(bins.ravel(), placed.ravel(), len(rows) * heads * tokens)
        totals = placed.sum(-1)
        return summed.reshape(-1, heads, tokens) / totals[..., None], totals
