"""Judging an edited model at every length without a long run, behind phantom prefixes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ropeproof.verify.heads.self_check import Layout
from ropeproof.verify.lengths.phantoms import draw_groups, draw_phantoms, phantom_logits
from ropeproof.verify.models.task_model import TaskModel

GLANCE_SAMPLES, CHECK_SAMPLES = 256, 2048
CHECK_PHANTOMS = 1024
GOAL = 0.998
"""Far enough above 99% to allow for sampling, and for phantoms not being a real prefix."""
GLANCE_GOAL = 0.98
"""A model at the goal falls below this in fewer than one glance in 10,000."""


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """A model on short inputs as it would fare on inputs of up to `longest` tokens."""

    model: TaskModel
    layouts: Sequence[Layout]
    longest: int
    by_distance: Tensor | None = None
    """(layers, heads, longest) logits of windows that are not yet written into the weights."""

    def run(
        self, length: int, samples: int, most: int, rng: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        """The last logits of fresh endings behind at most `most` phantoms, and their answers."""
        task = self.model.task
        groups, phantoms = draw_groups(task, samples, rng), draw_phantoms(task, length, most, rng)
        logits = phantom_logits(self.model, self.layouts, groups, phantoms, None, self.by_distance)
        return logits.flatten(0, 1), self.model.encode(groups.answers).flatten()

    @torch.no_grad()
    def accuracy(self, length: int, samples: int, seed: Sequence[int]) -> float:
        logits, answers = self.run(length, samples, CHECK_PHANTOMS, np.random.default_rng(seed))
        return float((logits.argmax(-1) == answers).double().mean())


@dataclass(frozen=True)
class Standard:
    """When the work may stop. Every rehearsal is judged on the same endings."""

    seed: int
    original: float
    """The accuracy of the unedited model at the training length."""

    def glance(self, rehearsal: Rehearsal) -> float:
        """A rough accuracy at the longest length."""
        return rehearsal.accuracy(rehearsal.longest, GLANCE_SAMPLES, [self.seed, 0, 1])

    def is_met(self, rehearsal: Rehearsal) -> bool:
        """The goal at the longest length, and nothing lost at the training length."""
        goals = {rehearsal.longest: GOAL, rehearsal.model.task.length: self.original}
        return self.glance(rehearsal) >= GLANCE_GOAL and all(
            rehearsal.accuracy(length, CHECK_SAMPLES, [self.seed, 0, 1]) >= goal
            for length, goal in goals.items()
        )
