"""How long a context a language model can use: measured, forecast, explained and extended."""

from ropeproof.verify.context.filler import filler_for
from ropeproof.verify.context.long_model import LongModel
from ropeproof.verify.context.plots import plot_context
from ropeproof.verify.context.study import study_context
from ropeproof.verify.context.trials import NeedleTest

__all__ = ["LongModel", "NeedleTest", "filler_for", "plot_context", "study_context"]
