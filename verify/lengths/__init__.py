"""Accuracy against length, and the forecast of where it falls."""

from ropeproof.verify.lengths.curve import (
    PREFIXES,
    SAMPLES,
    Curve,
    Point,
    TaskPoint,
    accuracy_curve,
    check_curve,
    check_samples,
    first_fall,
)
from ropeproof.verify.lengths.forecasts import HORIZON, Exposure, Forecast, forecast
from ropeproof.verify.lengths.plots import length_axis, plot_curve, plot_forecast
from ropeproof.verify.lengths.prefixes import check_length

__all__ = [
    "HORIZON",
    "PREFIXES",
    "SAMPLES",
    "Curve",
    "Exposure",
    "Forecast",
    "Point",
    "TaskPoint",
    "accuracy_curve",
    "check_curve",
    "check_length",
    "check_samples",
    "first_fall",
    "forecast",
    "length_axis",
    "plot_curve",
    "plot_forecast",
]
