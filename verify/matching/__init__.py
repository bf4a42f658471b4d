"""Trained heads against the constructions: which one each head matches, and how well."""

from ropeproof.verify.matching.ablation import Ablated, Ablation, Prediction, ablate
from ropeproof.verify.matching.attention import Attention, input_attention
from ropeproof.verify.matching.checkpoints import (
    MatchedGap,
    checkpoint_gap,
    study_checkpoint,
    task_if_recorded,
)
from ropeproof.verify.matching.comparison import Comparison, Geometry, LogitTable, Values
from ropeproof.verify.matching.findings import (
    attends_to,
    few_inputs_warning,
    heads_by_kind,
    heads_headline,
    matches_by_label,
)
from ropeproof.verify.matching.flow import Flow, answer_flow, flow_panels, plot_flow
from ropeproof.verify.matching.gaps import GAP_SAMPLES, GapCurve, GapRow, head_gap, task_gaps
from ropeproof.verify.matching.geometry_plot import geometry_panels, plot_geometry
from ropeproof.verify.matching.matches import (
    LEAST_LEAD,
    LEAST_QUERIES,
    Address,
    Match,
    find,
    match_head,
    match_task,
)
from ropeproof.verify.matching.notable_heads import Closeup, closeups, compare_head, notable
from ropeproof.verify.matching.plots import (
    attention_panels,
    plot_attention,
    plot_detail,
    plot_gap,
    plot_matches,
    plot_one_attention,
    plot_study,
    task_attention_panels,
)
from ropeproof.verify.matching.studies import (
    InputStudy,
    Study,
    TaskStudy,
    study_inputs,
    study_task,
    with_ablation,
)
from ropeproof.verify.matching.swaps import NO_SWAP, Swap
from ropeproof.verify.matching.token_patterns import DUPLICATE_TOKEN, INDUCTION, default_probes

__all__ = [
    "DUPLICATE_TOKEN",
    "GAP_SAMPLES",
    "INDUCTION",
    "LEAST_LEAD",
    "LEAST_QUERIES",
    "NO_SWAP",
    "Ablated",
    "Ablation",
    "Address",
    "Attention",
    "Closeup",
    "Comparison",
    "Flow",
    "GapCurve",
    "GapRow",
    "Geometry",
    "InputStudy",
    "LogitTable",
    "Match",
    "MatchedGap",
    "Prediction",
    "Study",
    "Swap",
    "TaskStudy",
    "Values",
    "ablate",
    "answer_flow",
    "attends_to",
    "attention_panels",
    "checkpoint_gap",
    "closeups",
    "compare_head",
    "default_probes",
    "few_inputs_warning",
    "find",
    "flow_panels",
    "geometry_panels",
    "head_gap",
    "heads_by_kind",
    "heads_headline",
    "input_attention",
    "match_head",
    "match_task",
    "matches_by_label",
    "notable",
    "plot_attention",
    "plot_detail",
    "plot_flow",
    "plot_gap",
    "plot_geometry",
    "plot_matches",
    "plot_one_attention",
    "plot_study",
    "study_checkpoint",
    "study_inputs",
    "study_task",
    "task_attention_panels",
    "task_gaps",
    "task_if_recorded",
    "with_ablation",
]
