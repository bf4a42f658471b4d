"""Proofs for Coq's kernel: a decided bound is exported, and it or the whole theory is checked."""

from ropeproof.verify.coq.checking import check_proof, check_theory
from ropeproof.verify.coq.export import export_proof

__all__ = ["check_proof", "check_theory", "export_proof"]
