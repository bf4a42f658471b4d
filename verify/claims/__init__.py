"""The paper's claims, each with a derived verdict. Importing this does not import torch."""

from ropeproof.verify.claims.checking import check_claims
from ropeproof.verify.claims.claim import Claim, Evidence, Witness
from ropeproof.verify.claims.settings import ClaimSettings

__all__ = ["Claim", "ClaimSettings", "Evidence", "Witness", "check_claims"]
