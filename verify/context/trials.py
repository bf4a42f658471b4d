"""Giving tests on many texts: in real runs, or in the short ones of a forecast."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from ropeproof.theory import InputError
from ropeproof.theory.support.ranges import Lengths, listed_lengths
from ropeproof.verify.context.filler import Filler
from ropeproof.verify.context.journal import Journal
from ropeproof.verify.context.long_model import MAX_LENGTH, Feeding, LongModel
from ropeproof.verify.context.marks import Mark, Marks
from ropeproof.verify.context.needles import SCORED, SHORTEST
from ropeproof.verify.context.passes import Watch
from ropeproof.verify.context.sheets import SHORT, SHORT_RUN, Answers, Ending, Sheet
from ropeproof.verify.context.tests.base import ContextTest, Lot
from ropeproof.verify.context.tests.copying import FAR_NEEDLES
from ropeproof.verify.lengths.breaks import Point
from ropeproof.verify.lengths.curve import SAMPLES, check_samples
from ropeproof.verify.support.progress import Progress, meter, silent

HORIZON = 2**17
MAX_POINTS = 100
MAX_TEXTS = 10_000


class Ask(NamedTuple):
    test: ContextTest
    lengths: Sequence[int]
    texts: range
    """Their numbers."""
    vary: Callable[[Ending, Lot], Sequence[Ending]] = lambda ending, _: [ending]
    """What is run in place of each ending."""


@dataclass(frozen=True, eq=False)
class NeedleTest:
    """Which texts are drawn. Every model and setting that takes a test meets the same ones."""

    filler: Filler
    texts: int = SAMPLES // SCORED
    seed: int = 0
    progress: Progress = silent
    journal: Journal | None = None

    def __post_init__(self) -> None:
        if not 0 < self.texts <= MAX_TEXTS:
            raise InputError(f"Ask for 1 to {MAX_TEXTS:,} texts, not {self.texts:,}.")
        if self.seed < 0:
            raise InputError(f"A seed is 0 or more, not {self.seed}.")

    def check_text(self, length: int, option: str = "`lengths=`") -> None:
        if len(self.filler.ids) < length:
            raise InputError(
                f"There is too little text: {len(self.filler.ids):,} tokens, where this needs "
                f"{length:,}.\nGive more with `inputs=`, or lower {option}."
            )

    def ask(self, test: ContextTest, lengths: Sequence[int], others: bool = False) -> Ask:
        """On the test's first texts, or on as many `others`."""
        count = test.texts(self.texts)
        return Ask(test, lengths, range(others * count, (others + 1) * count))

    def run(
        self,
        model: LongModel,
        asks: Sequence[Ask],
        feeding: Feeding = "whole",
        watch: Watch | None = None,
    ) -> list[Marks]:
        """The marks of each. Tests that draw the same text share its pass."""
        forecast = feeding == "forecast"
        longest = max((n for ask in asks for n in ask.lengths), default=0)
        self.check_text(min(longest, SHORT_RUN) if forecast else longest)
        numbers = sorted({number for ask in asks for number in ask.texts})
        names = ", ".join(dict.fromkeys(ask.test.name for ask in asks if ask.lengths))
        doing = f"{'Forecasting' if forecast else 'Measuring'} {names} to {longest:,} tokens"
        advance = meter(self.progress, doing, len(numbers))
        marks: list[list[Mark]] = [[] for _ in asks]
        for number in numbers:
            lot, texts = Lot(self.seed, number), {}
            asked: dict[bytes, list[tuple[list[Mark], Ending]]] = defaultdict(list)
            for own, (test, lengths, its_texts, vary) in zip(marks, asks, strict=True):
                if number in its_texts and lengths:
                    for text, endings in test.sheets(self.filler, lengths, lot, forecast):
                        texts[key := text.tobytes()] = text
                        asked[key] += ((own, new) for old in endings for new in vary(old, lot))
            for key, pairs in asked.items():
                sheet = Sheet(texts[key], [ending for _, ending in pairs])
                found = self._answers(model, sheet, feeding, watch) if pairs else []
                for (own, ending), answers in zip(pairs, found, strict=True):
                    own.append(Mark(number, sheet.text, ending, answers))
            advance(1)
        return [Marks((*own,)) for own in marks]

    def guess(self, model: LongModel, test: ContextTest, length: int) -> float:
        if test.control is None:
            return test.chance(self.filler)
        return self.run(model, [self.ask(test.control, [length])])[0].accuracy

    def measure(
        self, model: LongModel, lengths: Lengths, feeding: Feeding = "whole"
    ) -> tuple[Point, ...]:
        """Accuracy on the far needles at each length, with its 95% interval."""
        (marks,) = self.run(model, [self.ask(FAR_NEEDLES, checked_lengths(lengths))], feeding)
        return marks.points()

    def forecast(self, model: LongModel, lengths: Lengths) -> dict[int, float]:
        """The accuracy that `measure` would find, from passes of 512 tokens."""
        return {row.n: row.accuracy for row in self.measure(model, lengths, "forecast")}

    def _answers(
        self, model: LongModel, sheet: Sheet, feeding: Feeding, watch: Watch | None
    ) -> list[Answers]:
        run = partial(model.answers, *sheet, feeding, watch)
        if watch or not self.journal:  # what a watch sees is not kept
            return run()
        return self.journal.answers((model.description, feeding), sheet, run)


def text_count(samples: int, prefixes: int) -> int:
    """Enough texts for `samples` scored tokens of needles a length, and `prefixes` at least."""
    check_samples(samples)
    return max(min(prefixes, samples), math.ceil(samples / SCORED))


def usual_lengths(longest: int) -> list[int]:
    """Three lengths in each doubling from 1,024, and `longest` itself."""
    doublings = (steps * 2**power for power in range(8, 19) for steps in (4, 5, 6))
    return [n for n in (SHORT, 512, 768, *doublings) if n < longest] + [longest]


def checked_lengths(lengths: Lengths) -> list[int]:
    chosen = listed_lengths(lengths)
    if not 0 < len(chosen) <= MAX_POINTS:
        raise InputError(f"Give 1 to {MAX_POINTS} lengths, not {len(chosen):,}.")
    for n in (chosen[0], chosen[-1]):
        if not SHORTEST <= n <= MAX_LENGTH:
            raise InputError(
                f"A language model's lengths run from {SHORTEST} to {MAX_LENGTH:,}, not {n:,}."
            )
    return chosen
