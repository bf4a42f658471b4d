"""Searching RoPE settings with the forecast: the standard ones, then a factor for each plane."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ropeproof.theory import InputError
from ropeproof.verify.context.long_model import LongModel
from ropeproof.verify.context.needles import SHORTEST, Ending, Haystack
from ropeproof.verify.context.settings import (
    ORIGINAL,
    Parameters,
    Setting,
    far_base,
    trained_length,
)
from ropeproof.verify.context.trials import NeedleTest
from ropeproof.verify.progress import meter, silent

SEARCH_TEXTS = 6
FIRST_TEXTS, HOPELESS = 2, 0.9
"""A setting that has under this share of the best score on the first texts is dropped."""
MOST_KNOTS = 8
STEPS = (0.5, 0.25, 0.12)
"""In the log of a factor."""
GAIN_STEP = 1 / 3
"""The gain multiplies queries and keys both, so it moves in smaller steps."""
MOST_MOVES = 3
USUAL_RUNS = 400
"""About how many texts a search forecasts in all."""
LEAST_GAIN = 0.003


@dataclass(frozen=True)
class Search:
    """The best settings for inputs of `target` tokens."""

    model: LongModel
    test: NeedleTest
    target: int

    def scores(self, model: LongModel, texts: range) -> NDArray[np.float64]:
        """A text's is the root of the right tokens' mean probability, which still ranks settings
        where few are right. Two thirds count the target, and a third a length in its upper half.
        """

        def ask(text: Haystack, index: int) -> list[Ending]:
            shorter = round(self.target * (1 - (index + 1) / (2 * SEARCH_TEXTS + 1)))
            return [text.far_ending(self.target), text.far_ending(max(shorter, SHORTEST))]

        test = replace(self.test, texts=len(texts), skipped=texts.start, progress=silent)
        results = test.run(model, ask, self.target, forecast=True)
        at_target, shorter = (np.exp(each.log_probability).mean(1) ** 0.5 for each in results)
        return np.asarray((2 * at_target + shorter) / 3, np.float64)

    def best_standard(self) -> str | None:
        """None if the model takes none of them."""
        settings, race = [*self._standard_settings()], _Race(self)
        advance, best = meter(self.test.progress, "Trying standard settings", len(settings)), None
        for setting in settings:
            best = setting if race.is_won_by(setting) else best
            advance(1)
        return best

    def best_factors(self, start: LongModel) -> Parameters | None:
        """From the angles of `start`, move one knot of the factors, or the gain, at a time.

        The result is LongRoPE, which keeps the model's own angles on short inputs.
        """
        plain = self.model.under({"rope_type": "default"}).far_angles(1)
        planes, trained = len(plain), trained_length(self.model.model.config)
        knots = np.linspace(0, planes - 1, min(planes, MOST_KNOTS))
        first, own = plain / start.far_angles(self.target), plain / self.model.far_angles(1)

        def setting(moves: NDArray[np.float64]) -> Parameters:
            factors = first * np.exp(np.interp(np.arange(planes), knots, moves[:-1]))
            return {
                "rope_type": "longrope",
                "factor": max(1.0, self.target / trained),
                ORIGINAL: trained if self.target > trained else self.target // 2,
                "short_factor": own.round(3).tolist(),
                "long_factor": factors.round(3).tolist(),
                "attention_factor": round(float(np.exp(GAIN_STEP * moves[-1])), 3),
            }

        race, moves = _Race(self), np.zeros(len(knots) + 1)
        if not race.is_won_by(setting(moves)):
            return None
        advance = meter(self.test.progress, "Tuning the planes", len(STEPS) * len(moves))
        for step in STEPS:
            for direction in np.eye(len(moves))[::-1]:  # the gain, then the slowest planes
                moves = _climb(lambda x: race.is_won_by(setting(x)), moves, step * direction)
                advance(1)
        return setting(moves)

    def _standard_settings(self) -> Iterator[str]:
        config = self.model.model.config
        stretch = max(1.0, self.target / trained_length(config))
        for power in range(8):
            yield f"base={far_base(config) * stretch * 2 ** (power / 2):.0f}"
        for kind in ("yarn", "llama3", "linear"):
            yield from (f"{kind}={stretch * more:.3g}" for more in (1, 1.25, 1.5, 2))


class _Race:
    """Holds the scores of the best setting so far."""

    def __init__(self, search: Search) -> None:
        self.search, self.best = search, np.full(SEARCH_TEXTS, -np.inf)

    def is_won_by(self, setting: Setting) -> bool:
        try:
            model = self.search.model.under(setting)
        except InputError:  # some families take one kind of scaling only
            return False
        first = self.search.scores(model, range(FIRST_TEXTS))
        if first.mean() < HOPELESS * self.best[:FIRST_TEXTS].mean():
            return False
        scores = np.append(first, self.search.scores(model, range(FIRST_TEXTS, SEARCH_TEXTS)))
        if is_better := bool(scores.mean() > self.best.mean() + LEAST_GAIN):
            self.best = scores
        return is_better


def _climb(
    is_better: Callable[[NDArray[np.float64]], bool],
    start: NDArray[np.float64],
    step: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Step forward while that helps, or else back."""
    for move in (step, -step):
        taken = 0
        while taken < MOST_MOVES and is_better(start + (taken + 1) * move):
            taken += 1
        if taken:
            return start + taken * move
    return start
