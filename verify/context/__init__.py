"""How long a context a language model can use: measured, forecast, explained and extended."""

from ropeproof.verify.context.copying_heads import CopyingHead, HeadPoint, PlaneShare, Shielding
from ropeproof.verify.context.curves import ContextCurve, ForecastPoint
from ropeproof.verify.context.extension import LEAST_HELP, Extension, Finalist, extend
from ropeproof.verify.context.filler import Filler, filler_for
from ropeproof.verify.context.findings import DOUBT, blame_sentence, break_sentences
from ropeproof.verify.context.long_model import LongModel
from ropeproof.verify.context.passes import Answers
from ropeproof.verify.context.plots import (
    plot_context,
    plot_copying_heads,
    plot_depths,
    plot_settings,
)
from ropeproof.verify.context.settings import stated_length
from ropeproof.verify.context.study import ContextStudy, study_context
from ropeproof.verify.context.trials import DepthPoint, NeedleTest, Results

__all__ = [
    "DOUBT",
    "LEAST_HELP",
    "Answers",
    "ContextCurve",
    "ContextStudy",
    "CopyingHead",
    "DepthPoint",
    "Extension",
    "Filler",
    "Finalist",
    "ForecastPoint",
    "HeadPoint",
    "LongModel",
    "NeedleTest",
    "PlaneShare",
    "Results",
    "Shielding",
    "blame_sentence",
    "break_sentences",
    "extend",
    "filler_for",
    "plot_context",
    "plot_copying_heads",
    "plot_depths",
    "plot_settings",
    "stated_length",
    "study_context",
]
