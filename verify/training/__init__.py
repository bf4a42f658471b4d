"""Training stock GPT-J models on a task, and how their heads form."""

from ropeproof.verify.training.lean import answer_logits
from ropeproof.verify.training.learner import split_weights, take_step
from ropeproof.verify.training.muon import Muon
from ropeproof.verify.training.plots import (
    plot_accuracy,
    plot_dynamics,
    plot_pure_heads,
    plot_scores,
)
from ropeproof.verify.training.recipes import Recipe, recipe_for
from ropeproof.verify.training.results import Run, Snapshot, read_run
from ropeproof.verify.training.runs import train
from ropeproof.verify.training.series import Checkpoint, Series, UnfinishedError, study_series
from ropeproof.verify.training.series_plot import plot_series
from ropeproof.verify.training.sweeps import Spread, Sweep, read_sweep, sweep

__all__ = [
    "Checkpoint",
    "Muon",
    "Recipe",
    "Run",
    "Series",
    "Snapshot",
    "Spread",
    "Sweep",
    "UnfinishedError",
    "answer_logits",
    "plot_accuracy",
    "plot_dynamics",
    "plot_pure_heads",
    "plot_scores",
    "plot_series",
    "read_run",
    "read_sweep",
    "recipe_for",
    "split_weights",
    "study_series",
    "sweep",
    "take_step",
    "train",
]
