"""Searching RoPE settings with the forecast: the standard ones, then a factor for each plane.

Only angles that are the same at every length are tried. Any others turn a query by other angles
than the keys that a cache holds.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ropeproof.theory import InputError
from ropeproof.verify.context.long_model import LongModel
from ropeproof.verify.context.needles import Ending, Haystack
from ropeproof.verify.context.passes import SHORT_RUN
from ropeproof.verify.context.settings import (
    ORIGINAL,
    Parameters,
    Setting,
    far_base,
    far_factor,
    trained_length,
)
from ropeproof.verify.context.skills import SKILLS, skill_endings
from ropeproof.verify.context.trials import NeedleTest
from ropeproof.verify.support.progress import meter, silent

SEARCH_TEXTS = 6
FIRST_TEXTS, HOPELESS = 2, 0.98
"""A setting that has under this share of the best score on the first texts is dropped."""
MOST_KNOTS = 8
STEPS = (0.4, 0.15)
"""In the log of a factor."""
GAIN_STEP = 1 / 3
"""The gain multiplies queries and keys both, so it moves in smaller steps."""
MOST_MOVES = 3
LEAST_GAIN = 0.002


@dataclass(frozen=True)
class SettingSearch:
    """The best settings for inputs of up to `target` tokens."""

    model: LongModel
    test: NeedleTest
    target: int

    def best_settings(self) -> dict[str, LongModel]:
        """By name: the best standard setting, and the factors for each plane that improve on it."""
        found = {}
        if standard := self._best_standard():
            found[standard] = self.model.under(standard)
        everywhere = range(SEARCH_TEXTS)
        start = max(self.model, *found.values(), key=lambda m: self.scores(m, everywhere).mean())
        if factors := self._best_factors(start):
            found["per-plane"] = self.model.under(factors)
        return found

    def scores(self, model: LongModel, texts: range) -> NDArray[np.float64]:
        """A text's is the mean of every skill, at the target and at one shorter length.

        Copying counts by the root of the right tokens' mean probability, which still ranks settings
        where few are right. Prose counts by the unchanged model's short perplexity over its own.
        """

        def ask(text: Haystack, index: int) -> list[Ending]:
            shorter = SHORT_RUN * (self.target / SHORT_RUN) ** (index / SEARCH_TEXTS)
            return skill_endings(text, [self.target, round(shorter)])

        results = self._on(texts).run(model, ask, self.target, "forecast")
        scores = [
            np.exp(each.log_probability.mean(1) - self._short_prose[texts])
            if skill == "perplexity"
            else np.exp(each.log_probability).mean(1) ** 0.5
            for skill, each in zip(2 * SKILLS, results, strict=True)
        ]
        return np.asarray(np.mean(scores, 0), np.float64)

    @cached_property
    def _short_prose(self) -> NDArray[np.float32]:
        """Each text's mean log-probability. A forecast ends on these tokens at every length."""
        test = self._on(range(SEARCH_TEXTS))
        (prose,) = test.run(
            self.model, lambda text, _: [text.prose_ending(SHORT_RUN)], SHORT_RUN, "forecast"
        )
        return np.asarray(prose.log_probability.mean(1))

    def _on(self, texts: range) -> NeedleTest:
        return replace(self.test, texts=len(texts), skipped=texts.start, progress=silent)

    def _best_standard(self) -> str | None:
        """None if the model takes none of them."""
        settings, race = [*self._standard_settings()], _Race(self)
        advance, best = meter(self.test.progress, "Trying standard settings", len(settings)), None
        for setting in settings:
            best = setting if race.is_won_by(setting) else best
            advance(1)
        return best

    def _best_factors(self, start: LongModel) -> Parameters | None:
        """From the angles of `start`, move one knot of the factors, or the gain, at a time.

        LongRoPE has a factor for each plane. With the same for short and long, it never switches.
        """
        plain = self.model.under({"rope_type": "default"}).far_angles(1)
        planes, trained = len(plain), trained_length(self.model.model.config)
        knots = np.linspace(0, planes - 1, min(planes, MOST_KNOTS))
        first = plain / start.far_angles(self.target)

        def setting(moves: NDArray[np.float64]) -> Parameters:
            factors = first * np.exp(np.interp(np.arange(planes), knots, moves[:-1]))
            return {
                "rope_type": "longrope",
                "factor": max(1.0, self.target / trained),
                ORIGINAL: trained,
                "short_factor": factors.round(3).tolist(),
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
        """A base keeps the model's own scaling. A factor replaces it, so may have to exceed it."""
        config = self.model.model.config
        stretch = max(1.0, self.target / self.model.stated_length)
        for power in range(8):
            yield f"base={far_base(config) * stretch * 2 ** (power / 2):.0f}"
        needed = max(1.0, self.target / trained_length(config))
        starts = needed, max(needed, far_factor(config))
        factors = sorted({start * more for start in starts for more in (1, 1.25, 1.5, 2)})
        for kind in ("yarn", "llama3", "linear"):
            yield from (f"{kind}={factor:.3g}" for factor in factors)


class _Race:
    """Holds the scores of the best setting so far."""

    def __init__(self, search: SettingSearch) -> None:
        self.search, self.best = search, np.full(SEARCH_TEXTS, -np.inf)

    def is_won_by(self, setting: Setting) -> bool:
        try:
            model = self.search.model.under(setting)
        except InputError:  # some families take one kind of scaling only
            return False
        if not model.is_static:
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
