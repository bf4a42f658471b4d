"""The needle test on many texts: measured in real runs, or forecast from short ones."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ropeproof.theory import InputError
from ropeproof.theory.support.ranges import Lengths, listed_lengths
from ropeproof.verify.context.filler import Filler
from ropeproof.verify.context.long_model import MAX_LENGTH, Feeding, LongModel
from ropeproof.verify.context.needles import SCORED, SHORTEST, Ending, Haystack, depths_at
from ropeproof.verify.context.passes import SHORT_RUN, Answers, Watch
from ropeproof.verify.lengths.breaks import Point
from ropeproof.verify.lengths.curve import SAMPLES, check_samples
from ropeproof.verify.support.progress import Progress, meter, silent

SHORT = 256
"""The length against which a break is judged."""
HORIZON = 2**17
MAX_POINTS = 100
MAX_TEXTS = 10_000

Ask = Callable[[Haystack, int], Sequence[Ending]]
"""The endings for a text, given its number."""


@dataclass(frozen=True)
class DepthPoint(Point):
    depth: float
    """The needles lie about this share of the way into the text."""


@dataclass(frozen=True, eq=False)
class NeedleTest:
    """Which texts are drawn. Every model and setting that takes the test meets the same ones."""

    filler: Filler
    texts: int = SAMPLES // SCORED
    seed: int = 0
    progress: Progress = silent
    skipped: int = 0
    """How many of the seed's first texts are left out."""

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

    def run(
        self,
        model: LongModel,
        ask: Ask,
        longest: int,
        feeding: Feeding = "whole",
        watch: Watch | None = None,
    ) -> list[Answers]:
        """The results of each ending that `ask` gives. None is longer than `longest`."""
        forecast = feeding == "forecast"
        length = min(longest, SHORT_RUN) if forecast else longest
        self.check_text(length)
        advance = meter(self.progress, "Forecasting" if forecast else "Measuring", self.texts)
        rows = []
        for index in range(self.skipped, self.skipped + self.texts):
            text = Haystack.draw(self.filler, length, self.seed, index, deep=not forecast)
            rows.append(model.answers(text.ids, ask(text, index), feeding, watch))
            advance(1)
        return [
            Answers(np.stack([a.right for a in each]), np.stack([a.log_probability for a in each]))
            for each in zip(*rows, strict=True)
        ]

    def measure(
        self,
        model: LongModel,
        lengths: Lengths,
        feeding: Feeding = "whole",
        watch: Watch | None = None,
    ) -> tuple[Point, ...]:
        """Accuracy on the far needles at each length, with its 95% interval."""
        chosen = checked_lengths(lengths)
        results = self.run(model, far_endings(chosen), chosen[-1], feeding, watch)
        return tuple(Point.of(n, each.right) for n, each in zip(chosen, results, strict=True))

    def forecast(self, model: LongModel, lengths: Lengths) -> dict[int, float]:
        """The accuracy that `measure` would find, from passes of 512 tokens."""
        return {row.n: row.accuracy for row in self.measure(model, lengths, "forecast")}


def text_count(samples: int, prefixes: int) -> int:
    """Enough texts for `samples` scored tokens a length, and `prefixes` at least."""
    check_samples(samples)
    return max(min(prefixes, samples), math.ceil(samples / SCORED))


def far_endings(lengths: Sequence[int]) -> Ask:
    return lambda text, _: [text.far_ending(n) for n in lengths]


def depth_points(n: int, results: Answers) -> list[DepthPoint]:
    """From the results of `Haystack.deep_ending`."""
    depths = depths_at(n)
    by_depth = results.right.reshape(len(results.right), 2, len(depths), -1).transpose(2, 0, 1, 3)
    points = (Point.of(n, right.reshape(len(right), -1)) for right in by_depth)
    return [DepthPoint(**vars(point), depth=d) for d, point in zip(depths, points, strict=True)]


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
