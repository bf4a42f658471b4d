"""Accuracy against length, and the forecast of where it falls."""

from ropeproof.verify.lengths.bands import TELLING_PREFIXES, Band, band_sentence, fall_band
from ropeproof.verify.lengths.curve import (
    PREFIXES,
    SAMPLES,
    Curve,
    Point,
    TaskPoint,
    accuracy_curve,
    check_curve,
    check_samples,
    fall_of,
    first_fall,
)
from ropeproof.verify.lengths.forecasts import HORIZON, Exposure, Forecast, forecast
from ropeproof.verify.lengths.plots import length_axis, plot_curve, plot_forecast, plot_lengths
from ropeproof.verify.lengths.prefixes import check_length
from ropeproof.verify.lengths.study import LengthStudy, study_lengths, usual_longest

__all__ = [
    "HORIZON",
    "PREFIXES",
    "SAMPLES",
    "TELLING_PREFIXES",
    "Band",
    "Curve",
    "Exposure",
    "Forecast",
    "LengthStudy",
    "Point",
    "TaskPoint",
    "accuracy_curve",
    "band_sentence",
    "check_curve",
    "check_length",
    "check_samples",
    "fall_band",
    "fall_of",
    "first_fall",
    "forecast",
    "length_axis",
    "plot_curve",
    "plot_forecast",
    "plot_lengths",
    "study_lengths",
    "usual_longest",
]
