"""Running the hand-built heads step by step, and building whole models from them."""

from ropeproof.verify.building.build import Built, Role, angle_limit, build_model
from ropeproof.verify.building.plots import plot_attention, plot_matrices
from ropeproof.verify.building.trace import MAX_TRACED, Step, Trace, trace_head

__all__ = [
    "MAX_TRACED",
    "Built",
    "Role",
    "Step",
    "Trace",
    "angle_limit",
    "build_model",
    "plot_attention",
    "plot_matrices",
    "trace_head",
]
