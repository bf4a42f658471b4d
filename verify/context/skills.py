"""What a RoPE setting can gain or lose: accuracy on each test, and the prediction of prose."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ropeproof.theory.support.results import Result
from ropeproof.verify.context.marks import Marks
from ropeproof.verify.context.tests.base import ContextTest
from ropeproof.verify.context.tests.copying import PROSE


@dataclass(frozen=True)
class Loss(Result):
    """One skill at the length where a setting does it most harm."""

    skill: str
    """A test's name, or `perplexity`."""
    n: int
    before: float
    after: float


@dataclass(frozen=True)
class Scorecard:
    """The marks of some tests and of `PROSE`, at the same lengths."""

    lengths: Sequence[int]
    marks: dict[ContextTest, Marks]

    def figures(self, skill: ContextTest) -> NDArray[np.float64]:
        """Its accuracy at each length, or the perplexity of prose."""
        means = self._by_text(skill).mean(1)
        return np.asarray(np.exp(means) if skill is PROSE else means)

    def changes(self, before: "Scorecard", skill: ContextTest) -> NDArray[np.float64]:
        """(lengths, texts), each from −1 to 1, and positive where this is the better.

        Two perplexities differ by the share of the greater that the lesser saves. A test that has
        more texts than prose has them averaged into as many groups.
        """
        rise, count = self._by_text(skill) - before._by_text(skill), self._by_text(PROSE).shape[1]
        if skill is PROSE:
            return np.asarray(np.sign(rise) * np.expm1(-abs(rise)))
        return np.stack([rise[:, group::count].mean(1) for group in range(count)], 1)

    def losses(self, before: "Scorecard") -> tuple[Loss, ...]:
        """The worst of each skill that is worse at any length, be it only by chance."""
        found = []
        for skill in self.marks:
            old, new = before.figures(skill), self.figures(skill)
            harm = new / old - 1 if skill is PROSE else old - new
            if harm[worst := int(harm.argmax())] > 0:
                change = old[worst].item(), new[worst].item()
                found.append(Loss(skill.name, self.lengths[worst], *change))
        return tuple(found)

    def _by_text(self, skill: ContextTest) -> NDArray[np.float64]:
        """(lengths, texts) accuracy, or the log of the perplexity."""
        at = map(self.marks[skill].at, self.lengths)
        if skill is PROSE:
            return -np.array([np.mean(marks.log_probabilities, 1) for marks in at], np.float64)
        return np.array([marks.shares for marks in at])
