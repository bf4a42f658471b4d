"""One test: what the unchanged model does on it, and all the marks of one setting."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ropeproof.verify.context.copying_heads import Ranking, is_traced, rank_heads, shielding
from ropeproof.verify.context.long_model import LongModel
from ropeproof.verify.context.marks import Marks
from ropeproof.verify.context.needles import SHORTEST
from ropeproof.verify.context.scores import Score, Standard
from ropeproof.verify.context.sheets import NEAR
from ropeproof.verify.context.tests import TESTS
from ropeproof.verify.context.tests.base import ContextTest
from ropeproof.verify.context.trials import Ask, NeedleTest
from ropeproof.verify.lengths.breaks import Break

COPY = TESTS["copy"]
LEAST_ACCURACY = 0.1
"""A model that has less at 256 tokens does not copy, and so has no break."""
PAST_THE_BREAK = 1.1


@dataclass(frozen=True)
class Plan:
    measured: Sequence[int]
    forecast: Sequence[int]
    further: Sequence[int] = ()
    """These are forecast too for a test that has not broken by then."""
    sparing: bool = False
    """Whether a test that costs a pass a length may leave out those that would tell little."""
    failed_too: bool = False
    """Whether a test that the model fails is measured all the same."""


@dataclass(eq=False)
class Subject:
    """One test, and what the unchanged model does on it at its short length."""

    standard: Standard
    ranking: Ranking
    share: float
    forecast_standard: Standard | None = None
    """The same on the forecast's texts, once those have been run."""

    @classmethod
    def of(
        cls, test: ContextTest, length: int, model: LongModel, giving: NeedleTest, share: float
    ) -> "Subject":
        short, ranking = rank_heads(model, giving, giving.ask(test, [length]))
        return cls(Standard(test, short, giving.guess(model, test, length)), ranking, share)

    @property
    def traced(self) -> Marks:
        """Of the short endings on which heads are read. For `copy`, those are the far needles."""
        return self.standard.short.where(is_traced)

    @property
    def break_level(self) -> float | None:
        accuracy = self.traced.accuracy if self.traced.each else 0
        return self.share * accuracy if accuracy >= LEAST_ACCURACY else None

    def fall(self, marks: Marks) -> Break:
        return Break(marks.where(is_traced).points(), self.break_level)

    def lost(self, marks: Marks, standard: Standard | None) -> int | None:
        """Where heads are to be blamed: at the far needles' break, or the effective length."""
        if self.standard.test is COPY or not (standard and marks.each):
            return self.fall(marks).length
        reach = standard.reach(marks)
        return None if reach.is_open else reach.below or reach.length

    def ask(self, giving: NeedleTest, lengths: Sequence[int], others: bool = False) -> Ask:
        ask = giving.ask(self.standard.test, lengths, others)
        return ask._replace(vary=lambda ending, _: [self.ranking.following(ending)])

    def with_short(self, lengths: Sequence[int]) -> list[int]:
        return sorted({self.standard.length, *lengths})


@dataclass(eq=False)
class Sitting:
    """All the marks of one setting on one test."""

    subject: Subject
    no_forecast_reason: str | None
    forecast: Marks = field(default_factory=Marks)
    whole: Marks = field(default_factory=Marks)
    cached: Marks = field(default_factory=Marks)
    shielded: Sequence[Marks] = ()

    def further(self, plan: Plan) -> Sequence[int]:
        """With no real run, the needles' forecast goes on past their break, at each doubling."""
        subject, standard = self.subject, self.subject.forecast_standard
        assert standard
        is_unbroken = subject.break_level and not subject.lost(self.forecast, standard)
        if is_unbroken or standard.reach(self.forecast).is_open:
            return plan.further
        goes_on = subject.standard.test is COPY and not plan.measured
        return [n for n in plan.further if goes_on and n.bit_count() == 1]

    def next_length(self, lengths: Sequence[int], stated: int, plan: Plan) -> int | None:
        """A sparing plan doubles within the stated context, and goes back to place a fall."""
        done = self.whole.lengths
        left = [n for n in lengths if n not in done]
        if plan.sparing and done:
            reach = self.subject.standard.reach(self.whole)
            passed_over = [n for n in left if (reach.length or 0) < n < (reach.below or 0)]
            needed = lengths[-1], self._shielded_length(plan)
            ahead = (n for n in left if n > done[-1] and (reach.is_open or not reach.length))
            telling = [n for n in ahead if n.bit_count() == 1 or n > stated or n in needed]
            left = passed_over or telling
        return min(left, default=None)

    def asks(self, giving: NeedleTest, lengths: Sequence[int], plan: Plan) -> list[Ask]:
        """The test, and its shields if they fall on one of these lengths."""
        subject, standard, broken = self.subject, self.subject.standard, self._shielded_length(plan)
        is_able = subject.break_level if standard.test is COPY else standard.is_passed
        has_room = broken in lengths and broken > SHORTEST + NEAR
        if not (is_able and subject.ranking.named and has_room):
            return [subject.ask(giving, lengths)]
        shields = subject.ranking.shields(giving.ask(standard.test, lengths), broken)
        return [subject.ask(giving, lengths), *shields]

    def _shielded_length(self, plan: Plan) -> int:
        """Heads are shielded in the measuring pass, so the forecast says at which length."""
        lost = self.subject.lost(self.forecast, self.subject.forecast_standard) or math.inf
        return next((n for n in plan.measured if n >= PAST_THE_BREAK * lost), plan.measured[-1])

    def score(self, plan: Plan) -> Score:
        subject, standard = self.subject, self.subject.standard
        short = (self.whole if self.whole.each else standard.short).at(standard.length)
        score = replace(standard.score(short), no_forecast_reason=self.no_forecast_reason)
        shown = self.forecast.at(*plan.forecast, *plan.further)
        if subject.forecast_standard and shown.each:
            score = score.forecasting(shown, subject.forecast_standard.reach(self.forecast))
        if (measured := self.whole.at(*plan.measured)).each:
            reaches = (standard.reach(each) for each in (self.whole, self.cached) if each.each)
            score = score.measuring(measured, min(reaches, key=lambda reach: reach.length or 0))
            score, shown = replace(score, cached=self.cached.at(*plan.measured).points()), measured
        if self.shielded and subject.lost(self.whole, standard):
            (n,) = self.shielded[0].lengths
            unshielded = self.whole.at(n).where(is_traced)
            score = replace(score, shielding=shielding(n, unshielded, self.shielded))
        heads = subject.ranking.followed(shown, subject.share) if shown.each else ()
        return replace(score, heads=heads)
