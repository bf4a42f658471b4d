"""Real runs of a language model before and after its repair, on text that the fit has not seen."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ropeproof.theory import InputError
from ropeproof.theory.support.results import Result
from ropeproof.verify.context.extension import LEAST_HELP
from ropeproof.verify.context.filler import Filler
from ropeproof.verify.context.long_model import LongModel
from ropeproof.verify.context.marks import DepthPoint, Marks
from ropeproof.verify.context.needles import Haystack
from ropeproof.verify.context.scores import Standard
from ropeproof.verify.context.sheets import FAR, SHORT, Sheet
from ropeproof.verify.context.tests import TESTS
from ropeproof.verify.context.tests.base import ContextTest, Lot
from ropeproof.verify.context.tests.copying import CopyingTest
from ropeproof.verify.context.trials import NeedleTest
from ropeproof.verify.lengths.breaks import Point
from ropeproof.verify.repair.language.angles import trained_context
from ropeproof.verify.support.confidence import exceeds

NEAR = TESTS["near"]
SCORED, STEPS = 256, 8
"""Perplexity is of so many tokens before each of so many lengths, inside the context and beyond."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Prose(ContextTest):
    """The text of the copying tests, whose pass it shares."""

    name: str = "perplexity"
    asks: str = "the text's own next tokens"
    window: int | None = None
    """The input is cut to its last so many tokens."""

    def sheets(
        self, filler: Filler, lengths: Sequence[int], lot: Lot, forecast: bool
    ) -> Iterator[Sheet]:
        text, first = Haystack.draw(filler, max(lengths), lot.rng()), len(filler.first)
        endings = [text.last_tokens(n, min(SCORED, n - FAR)) for n in lengths]
        if self.window is None:
            yield Sheet(text.ids, endings)
            return
        for n, ending in zip(lengths, endings, strict=True):
            cut = np.append(text.ids[:first], text.ids[n - self.window + first : n])
            yield Sheet(cut, [replace(ending, start=ending.start - n + self.window)])


PROSE = Prose()
Card = Mapping[ContextTest, Marks]


@dataclass(frozen=True)
class Comparison(Result):
    """One test, on the same texts before and after."""

    test: str
    guess: float
    before: tuple[Point, ...]
    """The first is at 256 tokens, and is the model's own accuracy."""
    after: tuple[Point, ...]
    depths: tuple[DepthPoint, ...]
    """Of the repaired model, at its full length."""
    losses: tuple[str, ...]
    """`inside`, `beyond` or both, where it lost more than the limit, and not by chance."""


@dataclass(frozen=True)
class Perplexity(Result):
    """All are of the same tokens. The baseline is the original on a cut input."""

    where: str
    before: float
    baseline: float
    after: float
    rise: float
    """From `baseline` to `after`, as a share."""
    error: float
    """The standard error of that, over the texts."""


@dataclass(frozen=True)
class Judge:
    giving: NeedleTest
    standards: Sequence[Standard]
    """Of the tests that the original passes on short inputs."""
    context: int
    longest: int

    @classmethod
    def of(
        cls, original: LongModel, giving: NeedleTest, tests: Sequence[ContextTest], longest: int
    ) -> "Judge":
        marks = giving.run(original, [giving.ask(test, [SHORT]) for test in tests])
        guesses = (giving.guess(original, test, SHORT) for test in tests)
        passed = [each for each in map(Standard, tests, marks, guesses) if each.is_passed]
        if all(each.test is NEAR for each in passed):
            raise InputError(
                f"This model retrieves nothing even at {SHORT} tokens, so there is no skill to "
                "carry further. `lengths` shows what it does on each test."
            )
        return cls(giving, passed, trained_context(original), longest)

    @property
    def spans(self) -> dict[str, list[int]]:
        inside = np.linspace(0, self.context, STEPS + 1).clip(min=SHORT)
        beyond = np.linspace(self.context, self.longest, STEPS + 1)[1:]
        both = {"inside": inside, "beyond": beyond}
        return {where: sorted({*map(math.ceil, lengths)}) for where, lengths in both.items()}

    def card(self, model: LongModel) -> Card:
        """A test in words costs a pass at each length, so it is given at three."""
        every = [n for lengths in self.spans.values() for n in lengths]
        tests, ends = [each.test for each in self.standards], [SHORT, self.context, self.longest]
        asks = [self.giving.ask(t, every if isinstance(t, CopyingTest) else ends) for t in tests]
        asks += [self.giving.ask(PROSE, every)]
        return dict(zip([*tests, PROSE], self.giving.run(model, asks), strict=True))

    def cut(self, original: LongModel) -> Marks:
        cutting = Prose(name="the perplexity of a cut input", window=self.context)
        return self.giving.run(original, [self.giving.ask(cutting, self.spans["beyond"])])[0]

    def perplexities(self, before: Card, cut: Marks, after: Card) -> tuple[Perplexity, ...]:
        found = []
        for where, lengths in self.spans.items():
            old, new = (_losses(card[PROSE].at(*lengths)) for card in (before, after))
            baseline = old if where == "inside" else _losses(cut)
            whole, least, now = (math.exp(each.mean()) for each in (old, baseline, new))
            error = now / least * float((new - baseline).std()) / math.sqrt(len(new) - 1)
            found.append(Perplexity(where, whole, least, now, now / least - 1, error))
        return (*found,)

    def comparisons(self, before: Card, after: Card, limit: float) -> tuple[Comparison, ...]:
        """`near` is held to its accuracy inside the context, which cutting the input would keep."""

        def is_lost(test: ContextTest, where: str) -> bool:
            old = before[test].at(*self.spans["inside" if test is NEAR else where])
            return exceeds(old.shares - limit, after[test].at(*self.spans[where]).shares)

        return tuple(
            Comparison(
                (test := standard.test).name,
                standard.guess,
                before[test].points(),
                after[test].points(),
                after[test].at(self.longest).depth_points(),
                tuple(where for where in self.spans if is_lost(test, where)),
            )
            for standard in self.standards
        )

    def gains(self, before: Card, after: Card) -> bool:
        """At the full length, on average over the tests whose evidence is far."""
        tests = [each.test for each in self.standards if each.test is not NEAR]
        old, new = (
            np.mean([card[test].at(self.longest).shares for test in tests], 0)
            for card in (before, after)
        )
        return bool((new - old).mean() >= LEAST_HELP) and exceeds(new, old)


def _losses(marks: Marks) -> NDArray[np.float64]:
    """Each text's mean."""
    return -np.array([each.mean(dtype=np.float64) for each in marks.log_probabilities])
