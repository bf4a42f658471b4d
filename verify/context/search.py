"""Searching RoPE settings with the forecast: the standard ones, then a factor for each plane.

Only angles that are the same at every length are tried. Any others turn a query by other angles
than the keys that a cache holds.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from ropeproof.theory import InputError
from ropeproof.verify.context.long_model import LongModel
from ropeproof.verify.context.marks import Marks
from ropeproof.verify.context.settings import (
    Setting,
    far_base,
    far_factor,
    label,
    trained_length,
)
from ropeproof.verify.context.sheets import SHORT_RUN
from ropeproof.verify.context.tests.base import ContextTest
from ropeproof.verify.context.tests.copying import PROSE
from ropeproof.verify.context.trials import Ask, NeedleTest
from ropeproof.verify.serving.configs import ORIGINAL, Parameters
from ropeproof.verify.support.progress import meter, silent

STAGES = (1, 2, 4)
"""After so many texts, a setting is dropped if it lags the best by over `LAG`."""
LAG = 0.02
AT_TARGET = 2 / 3
"""The share of a score that is at the target, and not at shorter lengths."""
KNOTS = 4
STEP, GAIN_STEP = 0.25, 0.06
"""In the log of a factor. The gain multiplies queries and keys both, so its steps are smaller."""
MOST_MOVES = 4


@dataclass(frozen=True)
class SettingSearch:
    """The best settings for some tests, on inputs of up to `target` tokens."""

    model: LongModel
    giving: NeedleTest
    tests: Sequence[ContextTest]
    target: int
    tried: dict[str, tuple[LongModel, list[float]]] = field(default_factory=dict)
    """By its label, each setting's model and its score on each text so far."""

    def standard_settings(self) -> dict[str, LongModel]:
        """Those that were tried, best first. Each kind is scaled up or down while that helps."""
        kinds = [*self._kinds()]
        advance = meter(self.giving.progress, "Trying standard settings", len(kinds))
        for kind in kinds:
            if self._is_best(kind(np.zeros(1))):
                _climb(lambda x: self._is_best(kind(x)), np.zeros(1), np.array([STEP]))  # noqa: B023
            advance(1)
        return {name: self.tried[name][0] for name in self._ranked()}

    def per_plane(self) -> LongModel | None:
        """From the best angles so far, move one knot of the factors, or the gain, at a time.

        LongRoPE has a factor for each plane. With the same for short and long, it never switches.
        """
        start = next((self.tried[name][0] for name in self._ranked()), self.model)
        plain = self.model.under({"rope_type": "default"}).far_rope.radians
        planes, trained = len(plain), trained_length(self.model.model.config)
        knots = np.linspace(0, planes - 1, min(planes, KNOTS))
        first, gain = plain / start.far_rope.radians, start.far_rope.gain

        def setting(moves: NDArray[np.float64]) -> Parameters:
            factors = first * np.exp(np.interp(np.arange(planes), knots, moves[:-1]))
            return {
                "rope_type": "longrope",
                "factor": max(1.0, self.target / trained),
                ORIGINAL: trained,
                "short_factor": factors.round(3).tolist(),
                "long_factor": factors.round(3).tolist(),
                "attention_factor": round(gain * float(np.exp(moves[-1])), 3),
            }

        steps, moves = np.diag([*[STEP] * len(knots), GAIN_STEP]), np.zeros(len(knots) + 1)
        advance = meter(self.giving.progress, "Tuning the planes", len(steps))
        for step in steps[::-1]:  # the gain, then the slowest planes
            moves = _climb(lambda x: self._is_best(setting(x)), moves, step)
            advance(1)
        return self.tried[label(setting(moves))][0] if moves.any() else None

    def _kinds(self) -> Iterator[Callable[[NDArray[np.float64]], str]]:
        """Each gives a setting from the log of how much more it scales than the target needs.

        A base keeps the model's own scaling. It slows most planes by less than it grows, so it
        starts higher and moves faster. A factor replaces that scaling, so may have to exceed it.
        """
        config = self.model.model.config
        stretch = max(1.0, self.target / self.model.stated_length)
        yield lambda more: f"base={far_base(config) * stretch**1.3 * np.exp(1.4 * more[0]):.0f}"
        needed = max(1.0, self.target / trained_length(config), far_factor(config))
        for kind in ("yarn", "llama3", "linear"):
            yield partial(_scaled, kind, needed)

    def _ranked(self) -> list[str]:
        def rank(name: str) -> tuple[int, float]:
            return len(scores := self.tried[name][1]), float(np.mean(scores))

        return sorted(self.tried, key=rank, reverse=True)

    def _is_best(self, setting: Setting) -> bool:
        """Whether it beats all that were tried before it."""
        best = next((self.tried[name][1] for name in self._ranked()), None)
        try:
            model = self.model.under(setting)
        except InputError:  # some families take one kind of scaling only
            return False
        if not model.is_static or label(setting) in self.tried:
            return False
        scores: list[float] = []
        self.tried[label(setting)] = model, scores
        for count in STAGES:
            scores += (self._score(model, text) for text in range(len(scores), count))
            if best and np.mean(scores) < np.mean(best[:count]) - LAG:
                return False
        return not best or bool(np.mean(scores) > np.mean(best))

    def _score(self, model: LongModel, text: int) -> float:
        """The mean over the tests and prose, at the target and at one shorter length.

        Each counts by its `_strength`, over what the unchanged model has in a short text.
        """
        shorter = round(SHORT_RUN * (self.target / SHORT_RUN) ** ((text + 0.5) / STAGES[-1]))
        found = self._forecast(model, sorted({shorter, self.target}), range(text, text + 1))
        score = 0.0
        for (test, marks), short in zip(found.items(), self._short, strict=True):
            far, near = (_strength(test, marks.at(n)).item() for n in (self.target, shorter))
            usual = short[text] if test is PROSE else short.mean()
            score += (AT_TARGET * far + (1 - AT_TARGET) * near) / usual / len(found)
        return score

    @cached_property
    def _short(self) -> list[NDArray[np.float64]]:
        marks = self._forecast(self.model, [SHORT_RUN], range(STAGES[-1]))
        return [_strength(test, each) for test, each in marks.items()]

    def _forecast(
        self, model: LongModel, lengths: Sequence[int], texts: range
    ) -> dict[ContextTest, Marks]:
        """On later texts than the confirmation gets, so on other keys and records."""
        tests, asks = [*self.tests, PROSE], []
        for test in tests:
            skipped = test.texts(self.giving.texts)
            asks.append(Ask(test, lengths, range(skipped + texts.start, skipped + texts.stop)))
        found = replace(self.giving, progress=silent).run(model, asks, "forecast")
        return dict(zip(tests, found, strict=True))


def _scaled(kind: str, needed: float, more: NDArray[np.float64]) -> str:
    """Rounded up, since an engine may serve no more than the factor allows."""
    return f"{kind}={np.ceil(100 * max(1, needed * np.exp(more[0]))) / 100:g}"


def _strength(test: ContextTest, marks: Marks) -> NDArray[np.float64]:
    """For each text, the root of the answers' mean probability, which still ranks settings where
    few are right. For prose, one over the perplexity.
    """
    chances = marks.log_probabilities
    if test is PROSE:
        return np.exp(np.mean(chances, 1, dtype=np.float64))
    return np.sqrt([np.exp(each, dtype=np.float64).mean() for each in chances])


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
