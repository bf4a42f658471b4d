"""The paper's claims, each with a derived verdict. Importing this does not import torch."""

from ropeproof.verify.claims.checking import ClaimSettings, check_claims

__all__ = ["ClaimSettings", "check_claims"]
