"""Editing a trained model's weights, so that it stays right on long inputs."""

from ropeproof.verify.repair.planning import repaired_copy
from ropeproof.verify.repair.repairs import plot_repair, repair

__all__ = ["plot_repair", "repair", "repaired_copy"]
