"""A head of the user's own: explicit queries and keys, and its gaps over all inputs."""

from ropeproof.theory.own.gaps import Call, OwnDiscrepancy
from ropeproof.theory.own.heads import HEAD_FORMAT, LogitFormula, OwnHead, Query
from ropeproof.theory.own.logits import Lazy, Matrices, Placed, coefficients_of

__all__ = [
    "HEAD_FORMAT",
    "Call",
    "Lazy",
    "LogitFormula",
    "Matrices",
    "OwnDiscrepancy",
    "OwnHead",
    "Placed",
    "Query",
    "coefficients_of",
]
