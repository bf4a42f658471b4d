"""The causal test of a match: the construction's attention in place of the head's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ropeproof.theory import Task
from ropeproof.theory.support.results import Result
from ropeproof.theory.tasks.base import BaseTask, Instances, Mask
from ropeproof.verify.heads.reader import HeadReader, intervene
from ropeproof.verify.matching.matches import Address, Match, in_batches
from ropeproof.verify.matching.patterns import SELF, Pattern, hard_attention, shuffled
from ropeproof.verify.matching.task_patterns import hop_pattern, task_patterns, wanted_by
from ropeproof.verify.models.task_model import TaskModel


@dataclass(frozen=True)
class Swap(Result):
    heads: tuple[Address, ...]
    accuracy: float | None
    """With the construction's attention in these heads. None if there are none."""
    control: float | None
    """With every pointer sent to a wrong position instead."""


def as_in_the_paper(task: BaseTask, matches: Sequence[Match]) -> list[Match]:
    """The same heads as section 3.2 has them: each follows one pointer, or attends to itself."""
    if not isinstance(task, Task):
        return []
    return [replace(m, pattern=(hop_pattern(task) if m.hops else SELF).name) for m in matches]


def straight_to_the_answer(task: BaseTask, matches: Sequence[Match]) -> list[Match]:
    """The same heads, each following every pointer at once. That takes no mechanism at all."""
    return [replace(match, pattern=hop_pattern(task, task.hops).name) for match in matches]


def swap_in(
    model: TaskModel, groups: Sequence[Sequence[Match]], instances: Instances, seed: int = 0
) -> list[Swap]:
    """Swap each group of matched heads together. Values and MLPs stay."""
    rng, reader = np.random.default_rng([seed, 1]), HeadReader.of(model)
    patterns = {pattern.name: pattern for pattern in task_patterns(model.task)}
    chosen = [
        {m.address: patterns[str(m.pattern)] for m in group if m.construction} for group in groups
    ]
    right = np.zeros((len(groups), 2))
    for batch in in_batches(instances):
        masks = {p: _right_and_wrong(p, model.task, batch, rng) for p in patterns.values()}
        for totals, heads in zip(right, chosen, strict=True):
            for side in range(2 if heads else 0):
                wanted = {address: masks[pattern][side] for address, pattern in heads.items()}
                totals[side] += _count_right(model, reader, batch, wanted)
    return [
        Swap(tuple(heads), *((totals / len(instances)).tolist() if heads else (None, None)))
        for heads, totals in zip(chosen, right, strict=True)
    ]


def _right_and_wrong(
    pattern: Pattern, task: BaseTask, instances: Instances, rng: np.random.Generator
) -> tuple[Mask, Mask]:
    """(count, n, n) the construction at every query, and the same with its pointers shuffled."""
    queries = np.indices(instances.ids.shape)[1]
    wanted = wanted_by(pattern, task, instances, queries)
    if not isinstance(task, Task):
        return wanted, shuffled(wanted, queries, rng)
    pointers = task.is_pointer(instances.ids)[..., None]
    return wanted, np.where(pointers, shuffled(wanted & pointers, queries, rng), wanted)


def _count_right(
    model: TaskModel, reader: HeadReader, instances: Instances, wanted: Mapping[Address, Mask]
) -> int:
    edits = {address: partial(_where_defined, mask) for address, mask in wanted.items()}
    with intervene(reader, edits):
        return int(model.correct(instances).sum())


def _where_defined(wanted: Mask, own: Tensor) -> Tensor:
    built = torch.as_tensor(hard_attention(wanted)).to(own)
    return torch.where(built.any(-1, keepdim=True), built, own)
