"""Mending a trained model's weights, so that it stays right on long inputs."""

from ropeproof.verify.repair.mending import Change
from ropeproof.verify.repair.plots import plot_repair
from ropeproof.verify.repair.repairs import Repair, repair

__all__ = ["Change", "Repair", "plot_repair", "repair"]
