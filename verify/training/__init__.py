"""Training stock models on a task, and how their heads form."""

from ropeproof.verify.dynamics.history import Snapshot
from ropeproof.verify.dynamics.plots import (
    plot_accuracy,
    plot_dynamics,
    plot_pure_heads,
    plot_scores,
    plot_series,
)
from ropeproof.verify.dynamics.series import Series, study_series
from ropeproof.verify.training.recipes import Recipe, recipe_for
from ropeproof.verify.training.results import Run, read_run
from ropeproof.verify.training.runs import train
from ropeproof.verify.training.sweeps import Sweep, read_sweep, sweep

__all__ = [
    "Recipe",
    "Run",
    "Series",
    "Snapshot",
    "Sweep",
    "plot_accuracy",
    "plot_dynamics",
    "plot_pure_heads",
    "plot_scores",
    "plot_series",
    "read_run",
    "read_sweep",
    "recipe_for",
    "study_series",
    "sweep",
    "train",
]
