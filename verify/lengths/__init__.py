"""Accuracy against length, and the forecast of where it falls."""

from ropeproof.verify.lengths.curve import Curve, Point, accuracy_curve
from ropeproof.verify.lengths.plots import plot_curve

__all__ = ["Curve", "Point", "accuracy_curve", "plot_curve"]
