"""Certificates: up to which length a model is right on every instance, and where it first fails."""

from ropeproof.verify.certificate_checker.float32 import ASSUMPTIONS
from ropeproof.verify.certificates.certifying import certify, certify_checkpoint
from ropeproof.verify.certificates.comparison import plot_side_by_side, side_by_side

__all__ = ["ASSUMPTIONS", "certify", "certify_checkpoint", "plot_side_by_side", "side_by_side"]
