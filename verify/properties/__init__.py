"""Property-test bounds of your own. Importing this does not import torch."""

from ropeproof.verify.properties.bounds import check_bound
from ropeproof.verify.properties.outcomes import BoundError, Checked, Counterexample
from ropeproof.verify.properties.strategies import (
    angles,
    index_inputs,
    retrieval_inputs,
    token_sequences,
)

__all__ = [
    "BoundError",
    "Checked",
    "Counterexample",
    "angles",
    "check_bound",
    "index_inputs",
    "retrieval_inputs",
    "token_sequences",
]
