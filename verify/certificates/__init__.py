"""Certificates: up to which length a model is right on every instance, and where it first fails."""

from ropeproof.verify.certificates.certifying import certify, certify_checkpoint
from ropeproof.verify.certificates.comparison import SideBySide, plot_side_by_side, side_by_side
from ropeproof.verify.certificates.results import Certificate, Witness
from ropeproof.verify.certificates.search import Guided
from ropeproof.verify.proof import ASSUMPTIONS, Attention

__all__ = [
    "ASSUMPTIONS",
    "Attention",
    "Certificate",
    "Guided",
    "SideBySide",
    "Witness",
    "certify",
    "certify_checkpoint",
    "plot_side_by_side",
    "side_by_side",
]
