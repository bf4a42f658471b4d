"""The mathematics of attention under RoPE. Nothing here imports torch."""

from ropeproof.theory.discrepancy.index import (
    IndexDiscrepancy,
    dirichlet_bound,
    ladder,
    ladder_gap,
    shifted_plane,
)
from ropeproof.theory.discrepancy.retrieval import RetrievalDiscrepancy
from ropeproof.theory.exact.signs import sign, to_float
from ropeproof.theory.functions import index, reflexive, retrieval
from ropeproof.theory.own.heads import OwnHead
from ropeproof.theory.rope import Planes, Rope
from ropeproof.theory.support.errors import InputError, InputWarning, RunError
from ropeproof.theory.tasks.custom import CustomTask
from ropeproof.theory.tasks.letter import LetterTask
from ropeproof.theory.tasks.multi_hop import Task
from ropeproof.theory.tasks.naming import task_named

__all__ = [
    "CustomTask",
    "IndexDiscrepancy",
    "InputError",
    "InputWarning",
    "LetterTask",
    "OwnHead",
    "Planes",
    "RetrievalDiscrepancy",
    "Rope",
    "RunError",
    "Task",
    "dirichlet_bound",
    "index",
    "ladder",
    "ladder_gap",
    "reflexive",
    "retrieval",
    "shifted_plane",
    "sign",
    "task_named",
    "to_float",
]
