"""Running the hand-built heads step by step, and building whole models from them."""

from ropeproof.verify.building.build import build_model
from ropeproof.verify.building.plots import plot_matrices
from ropeproof.verify.building.trace import trace_head

__all__ = ["build_model", "plot_matrices", "trace_head"]
