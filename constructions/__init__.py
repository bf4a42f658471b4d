"""Hand-built heads as explicit matrices. Importing this does not import torch."""

from ropeproof.constructions.arrays import (
    Array,
    Backend,
    convert,
    is_greatest,
    is_symbolic,
    sparse_product,
)
from ropeproof.constructions.catalogue import (
    CONSTRUCTIONS,
    INDEX,
    POSITIONAL_RETRIEVAL,
    RETRIEVAL,
    Construction,
    construction_named,
)
from ropeproof.constructions.design import (
    Design,
    design_one_plane,
    design_stack,
    predicted_break,
    too_long,
)
from ropeproof.constructions.gptj import build_gptj, dimension_names
from ropeproof.constructions.head import Head, Pairing, interleave, rotate, scaled_logits
from ropeproof.constructions.paper_heads import (
    index_head,
    positional_retrieval_head,
    reflexive_head,
    retrieval_head,
)
from ropeproof.constructions.token_head import TIED, Run, TokenHead, run_stack, stack_answers
from ropeproof.constructions.windows import Window, design_window

__all__ = [
    "CONSTRUCTIONS",
    "INDEX",
    "POSITIONAL_RETRIEVAL",
    "RETRIEVAL",
    "TIED",
    "Array",
    "Backend",
    "Construction",
    "Design",
    "Head",
    "Pairing",
    "Run",
    "TokenHead",
    "Window",
    "build_gptj",
    "construction_named",
    "convert",
    "design_one_plane",
    "design_stack",
    "design_window",
    "dimension_names",
    "index_head",
    "interleave",
    "is_greatest",
    "is_symbolic",
    "positional_retrieval_head",
    "predicted_break",
    "reflexive_head",
    "retrieval_head",
    "rotate",
    "run_stack",
    "scaled_logits",
    "sparse_product",
    "stack_answers",
    "too_long",
]
