"""Proofs for Coq's kernel: a decided bound is exported, and it or the whole theory is checked."""

from ropeproof.verify.coq.checking import (
    TIMEOUT,
    ProofCheck,
    check_proof,
    check_theory,
    theory_statements,
)
from ropeproof.verify.coq.export import export_proof
from ropeproof.verify.coq.kernel import AXIOMS

__all__ = [
    "AXIOMS",
    "TIMEOUT",
    "ProofCheck",
    "check_proof",
    "check_theory",
    "export_proof",
    "theory_statements",
]
