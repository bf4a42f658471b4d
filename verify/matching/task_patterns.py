"""What the constructions attend to on instances of a task."""

import numpy as np

from ropeproof.theory import Task
from ropeproof.theory.tasks.base import NOWHERE, BaseTask, Ids, Instances, Mask
from ropeproof.verify.matching.patterns import SELF, Examples, Pattern, one_position, visible
from ropeproof.verify.matching.token_patterns import TARGET, TOKEN_PATTERNS, token_wanted

SAME_ANSWER = Pattern("same-answer", "reflexive", first_layer=1)
"""Reflexive by symbolic means: the query, and every earlier token that leads to the same one."""


def hop_pattern(task: BaseTask, hops: int = 1) -> Pattern:
    """Index or Retrieval. Past one hop, the query holds a pointer that earlier layers fetched.

    Each layer can at most double the hops that a position sees ahead.
    Of a task without pointers, one pattern is known: from the last token to the answer.
    """
    if not isinstance(task, Task):
        return TARGET
    return Pattern(f"{hops}-hop", task.construction, hops, first_layer=(hops - 1).bit_length())


def task_patterns(task: BaseTask) -> list[Pattern]:
    if not isinstance(task, Task):
        return [TARGET, *TOKEN_PATTERNS]
    return [*(hop_pattern(task, hops) for hops in range(1, task.hops + 1)), SELF, SAME_ANSWER]


def followed(task: Task, instances: Instances, hops: int) -> Ids:
    """(count, n) where `hops` pointers lead from each position. A target leads to itself."""
    steps = task.steps(instances)
    here: Ids = np.indices(steps.shape)[1]
    for _ in range(hops):
        here = np.where(here < 0, NOWHERE, np.take_along_axis(steps, here, 1))
    return here


def resolved(task: Task, instances: Instances) -> Ids:
    """(count, n) the id of the target that each position leads to, or `NOWHERE`."""
    ends = followed(task, instances, task.pointers + 1)
    return np.where(ends < 0, NOWHERE, np.take_along_axis(instances.ids, ends, 1))


def wanted_by(pattern: Pattern, task: BaseTask, instances: Instances, queries: Ids) -> Mask:
    """(count, queries, n) the positions that the pattern attends to."""
    length = instances.ids.shape[1]
    if pattern == TARGET:
        return one_position(
            np.where(queries == length - 1, instances.paths[:, -1:], NOWHERE), length
        )
    if not isinstance(task, Task):
        return token_wanted(instances.ids, queries)[pattern]
    if pattern != SAME_ANSWER:
        ends = followed(task, instances, pattern.hops)
        return one_position(np.take_along_axis(ends, queries, 1), length)
    answers = resolved(task, instances)
    own = np.take_along_axis(answers, queries, 1)[..., None]
    same: Mask = (answers[:, None] == own) & (own != NOWHERE) & visible(queries, length)
    return same


def task_examples(task: BaseTask, instances: Instances) -> Examples:
    """Heads are judged at the pointers on the path, the only ones that the answer depends on."""
    queries = instances.paths[:, :-1]
    judged = np.arange(queries.shape[1]) < instances.hops[:, None]
    wanted = {
        pattern: wanted_by(pattern, task, instances, queries) & judged[..., None]
        for pattern in task_patterns(task)
    }
    return Examples(instances.ids, queries, wanted)
