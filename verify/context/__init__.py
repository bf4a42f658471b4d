"""How long a context a language model can use: measured, forecast, explained and extended."""

from ropeproof.verify.context.advice import advice_sentences, loading_code
from ropeproof.verify.context.copying_heads import CopyingHead, HeadPoint, PlaneShare, Shielding
from ropeproof.verify.context.curves import ContextCurve
from ropeproof.verify.context.extension import Finalist
from ropeproof.verify.context.filler import Filler, filler_for
from ropeproof.verify.context.findings import blame_sentence, break_sentences
from ropeproof.verify.context.long_model import LongModel
from ropeproof.verify.context.passes import Answers
from ropeproof.verify.context.plots import (
    plot_context,
    plot_copying_heads,
    plot_depths,
    plot_settings,
)
from ropeproof.verify.context.settings import stated_length
from ropeproof.verify.context.skills import Loss, SkillPoint
from ropeproof.verify.context.study import ContextStudy, study_context
from ropeproof.verify.context.trials import DepthPoint, NeedleTest, Results

__all__ = [
    "Answers",
    "ContextCurve",
    "ContextStudy",
    "CopyingHead",
    "DepthPoint",
    "Filler",
    "Finalist",
    "HeadPoint",
    "LongModel",
    "Loss",
    "NeedleTest",
    "PlaneShare",
    "Results",
    "Shielding",
    "SkillPoint",
    "advice_sentences",
    "blame_sentence",
    "break_sentences",
    "filler_for",
    "loading_code",
    "plot_context",
    "plot_copying_heads",
    "plot_depths",
    "plot_settings",
    "stated_length",
    "study_context",
]
