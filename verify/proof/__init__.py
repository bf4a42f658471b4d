"""All that a certificate's `proved` trusts. It searches for nothing, and runs no model.

Start at `proving.py`. docs/theory/certificates.md has the arguments, and a reading order.
"""

from ropeproof.verify.proof.coverage import unsupported
from ropeproof.verify.proof.family import ABSENT, Family
from ropeproof.verify.proof.first_layer import Attention
from ropeproof.verify.proof.float32 import ASSUMPTIONS
from ropeproof.verify.proof.intervals import Interval
from ropeproof.verify.proof.one_layer import Goal, OneLayerProof
from ropeproof.verify.proof.proving import MAX_CERTIFIED_LENGTH, Proof, prove

__all__ = [
    "ABSENT",
    "ASSUMPTIONS",
    "MAX_CERTIFIED_LENGTH",
    "Attention",
    "Family",
    "Goal",
    "Interval",
    "OneLayerProof",
    "Proof",
    "prove",
    "unsupported",
]
