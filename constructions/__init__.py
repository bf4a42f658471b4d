"""Hand-built heads as explicit matrices. Importing this does not import torch."""

from ropeproof.constructions.catalogue import CONSTRUCTIONS
from ropeproof.constructions.head import Head, rotate
from ropeproof.constructions.paper_heads import (
    index_head,
    positional_retrieval_head,
    reflexive_head,
    retrieval_head,
)
from ropeproof.constructions.token_head import TIED, TokenHead, run_stack, stack_answers

__all__ = [
    "CONSTRUCTIONS",
    "TIED",
    "Head",
    "TokenHead",
    "index_head",
    "positional_retrieval_head",
    "reflexive_head",
    "retrieval_head",
    "rotate",
    "run_stack",
    "stack_answers",
]
