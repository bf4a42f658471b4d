"""Accuracy against length, and the forecast of where it falls."""

from ropeproof.verify.lengths.curve import Curve, Point, accuracy_curve
from ropeproof.verify.lengths.forecasts import Exposure, Forecast, forecast
from ropeproof.verify.lengths.plots import plot_curve, plot_forecast

__all__ = [
    "Curve",
    "Exposure",
    "Forecast",
    "Point",
    "accuracy_curve",
    "forecast",
    "plot_curve",
    "plot_forecast",
]
