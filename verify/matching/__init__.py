"""Trained heads against the constructions: which one each head matches, and how well."""

from ropeproof.verify.matching.ablation import ablate
from ropeproof.verify.matching.checkpoints import checkpoint_gap, study_checkpoint
from ropeproof.verify.matching.flow import answer_flow, plot_flow
from ropeproof.verify.matching.gaps import GapCurve, head_gap, task_gaps
from ropeproof.verify.matching.geometry_plot import plot_geometry
from ropeproof.verify.matching.matches import match_head, match_task
from ropeproof.verify.matching.notable_heads import compare_head
from ropeproof.verify.matching.plots import plot_attention, plot_gap, plot_one_attention, plot_study
from ropeproof.verify.matching.studies import study_inputs, study_task

__all__ = [
    "GapCurve",
    "ablate",
    "answer_flow",
    "checkpoint_gap",
    "compare_head",
    "head_gap",
    "match_head",
    "match_task",
    "plot_attention",
    "plot_flow",
    "plot_gap",
    "plot_geometry",
    "plot_one_attention",
    "plot_study",
    "study_checkpoint",
    "study_inputs",
    "study_task",
    "task_gaps",
]
