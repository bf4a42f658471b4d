"""What a RoPE setting can gain or lose: copying from three distances, and predicting prose."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ropeproof.theory.support.results import Result
from ropeproof.verify.context.needles import Ending, Haystack
from ropeproof.verify.context.passes import Answers

COPYING = ("near", "middle", "far")
SKILLS = (*COPYING, "perplexity")


@dataclass(frozen=True)
class SkillPoint(Result):
    n: int
    near: float
    """Accuracy on a passage from 300 tokens back."""
    middle: float
    """On needles a quarter, half and three quarters of the way in."""
    far: float
    """On needles at the start."""
    perplexity: float
    """Of the filler's last tokens: a setting might copy well, and spoil all else."""


@dataclass(frozen=True)
class Loss(Result):
    """One skill at the length where a setting does it most harm."""

    skill: str
    n: int
    before: float
    after: float


def skill_endings(text: Haystack, lengths: Sequence[int]) -> list[Ending]:
    endings = text.near_ending, text.middle_ending, text.far_ending, text.prose_ending
    return [ending(n) for n in lengths for ending in endings]


@dataclass(frozen=True)
class Scorecard:
    """The results of `skill_endings`."""

    lengths: Sequence[int]
    results: Sequence[Answers]

    def of(self, skill: str) -> Sequence[Answers]:
        """One for each length."""
        return self.results[SKILLS.index(skill) :: len(SKILLS)]

    def points(self) -> tuple[SkillPoint, ...]:
        accuracies = ([each.accuracy for each in self.of(skill)] for skill in COPYING)
        perplexities = np.exp(self._surprise().mean(1)).tolist()
        return tuple(map(SkillPoint, self.lengths, *accuracies, perplexities))

    def changes(self, before: "Scorecard") -> NDArray[np.float64]:
        """(skills, lengths, texts), each from −1 to 1, and positive where this is the better.

        Two perplexities differ by the share of the greater that the lesser saves.
        """
        saved = before._surprise() - self._surprise()
        return np.array(
            [*self._shares() - before._shares(), -np.sign(saved) * np.expm1(-abs(saved))]
        )

    def losses(self, before: "Scorecard") -> tuple[Loss, ...]:
        """The worst of each skill that is worse at any length, be it only by chance."""
        found = []
        for skill in SKILLS:
            old, new = (
                np.array([vars(p)[skill] for p in card.points()]) for card in (before, self)
            )
            harm = old - new if skill in COPYING else new / old - 1
            if harm[worst := harm.argmax()] > 0:
                found.append(Loss(skill, self.lengths[worst], old[worst].item(), new[worst].item()))
        return tuple(found)

    def _shares(self) -> NDArray[np.float64]:
        return np.array([[each.shares for each in self.of(skill)] for skill in COPYING])

    def _surprise(self) -> NDArray[np.float64]:
        """(lengths, texts) log of the perplexity."""
        return -np.array([each.log_probability.mean(1) for each in self.of("perplexity")], float)
