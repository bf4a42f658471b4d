"""Trained heads against the constructions: which one each head matches, and how well."""

from ropeproof.verify.matching.ablation import Ablation, ablate
from ropeproof.verify.matching.comparison import Comparison, compare
from ropeproof.verify.matching.flow import Flow, answer_flow
from ropeproof.verify.matching.flow_plot import plot_flow
from ropeproof.verify.matching.gaps import GapCurve, head_gap, input_gaps, probe_gaps, task_gaps
from ropeproof.verify.matching.geometry_plot import plot_geometry
from ropeproof.verify.matching.matches import Match, match_head, match_inputs, match_task
from ropeproof.verify.matching.plots import plot_attention, plot_gap, plot_matches, plot_study
from ropeproof.verify.matching.probes import probe_ids
from ropeproof.verify.matching.studies import InputStudy, TaskStudy, study_inputs, study_task
from ropeproof.verify.matching.swaps import Swap, swap_in

__all__ = [
    "Ablation",
    "Comparison",
    "Flow",
    "GapCurve",
    "InputStudy",
    "Match",
    "Swap",
    "TaskStudy",
    "ablate",
    "answer_flow",
    "compare",
    "head_gap",
    "input_gaps",
    "match_head",
    "match_inputs",
    "match_task",
    "plot_attention",
    "plot_flow",
    "plot_gap",
    "plot_geometry",
    "plot_matches",
    "plot_study",
    "probe_gaps",
    "probe_ids",
    "study_inputs",
    "study_task",
    "swap_in",
    "task_gaps",
]
