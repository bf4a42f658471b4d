"""The tasks. Each owns its tokens, its instances, and what may be proved about it."""

from ropeproof.theory.tasks.base import (
    MAX_SAMPLED_TOKENS,
    NOWHERE,
    PAD,
    PREFIX_RUNS,
    BaseTask,
    Batch,
    Floats,
    Groups,
    Ids,
    Instances,
    Mask,
    Placement,
)
from ropeproof.theory.tasks.custom import CustomTask
from ropeproof.theory.tasks.letter import LetterTask
from ropeproof.theory.tasks.lookups import Choices, Lookups
from ropeproof.theory.tasks.multi_hop import Task, multi_hop
from ropeproof.theory.tasks.naming import TASKS, TaskLike, task_file, task_named
from ropeproof.theory.tasks.number import NumberTask

__all__ = [
    "MAX_SAMPLED_TOKENS",
    "NOWHERE",
    "PAD",
    "PREFIX_RUNS",
    "TASKS",
    "BaseTask",
    "Batch",
    "Choices",
    "CustomTask",
    "Floats",
    "Groups",
    "Ids",
    "Instances",
    "LetterTask",
    "Lookups",
    "Mask",
    "NumberTask",
    "Placement",
    "Task",
    "TaskLike",
    "multi_hop",
    "task_file",
    "task_named",
]
