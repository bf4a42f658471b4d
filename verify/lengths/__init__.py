"""Accuracy against length, and the forecast of where it falls."""

from ropeproof.verify.lengths.curve import (
    PREFIXES,
    SAMPLES,
    Curve,
    Point,
    accuracy_curve,
    check_curve,
    check_samples,
    first_fall,
)
from ropeproof.verify.lengths.forecasts import HORIZON, Exposure, Forecast, forecast
from ropeproof.verify.lengths.phantoms import Phantoms, draw_phantoms, phantom_logits
from ropeproof.verify.lengths.plots import length_axis, plot_curve, plot_forecast

__all__ = [
    "HORIZON",
    "PREFIXES",
    "SAMPLES",
    "Curve",
    "Exposure",
    "Forecast",
    "Phantoms",
    "Point",
    "accuracy_curve",
    "check_curve",
    "check_samples",
    "draw_phantoms",
    "first_fall",
    "forecast",
    "length_axis",
    "phantom_logits",
    "plot_curve",
    "plot_forecast",
]
