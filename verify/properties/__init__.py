"""Property-test bounds of your own. Importing this does not import torch."""

from ropeproof.theory.strategies import index_inputs, retrieval_inputs, token_sequences
from ropeproof.verify.properties.bounds import check_bound
from ropeproof.verify.properties.outcomes import BoundError
from ropeproof.verify.properties.search import angles

__all__ = [
    "BoundError",
    "angles",
    "check_bound",
    "index_inputs",
    "retrieval_inputs",
    "token_sequences",
]
