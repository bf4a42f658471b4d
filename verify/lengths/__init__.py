"""Accuracy against length, and the forecast of where it falls."""

from ropeproof.verify.lengths.curve import accuracy_curve
from ropeproof.verify.lengths.forecasts import forecast
from ropeproof.verify.lengths.plots import plot_curve
from ropeproof.verify.lengths.study import study_lengths

__all__ = ["accuracy_curve", "forecast", "plot_curve", "study_lengths"]
