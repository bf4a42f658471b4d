"""The gap between logits: on one input, and for the hand-built heads at any length."""

from ropeproof.theory.discrepancy.angles import best_angle, cuts, middle
from ropeproof.theory.discrepancy.base import (
    THETA,
    Cell,
    Discrepancy,
    Reading,
    check_count,
    exact_lead,
    farthest,
    lead,
    spell,
    unspell,
)
from ropeproof.theory.discrepancy.index import (
    IndexDiscrepancy,
    ShiftedPlane,
    dirichlet_bound,
    ladder,
    ladder_gap,
    shifted_plane,
)
from ropeproof.theory.discrepancy.orbit import Key, Orbit
from ropeproof.theory.discrepancy.retrieval import ClosestCall, RetrievalDiscrepancy
from ropeproof.theory.discrepancy.returns import (
    closest_return,
    drop_floor,
    quadratic_form,
    why_no_floor,
)
from ropeproof.theory.discrepancy.scan import BLOCK, MAX_SCANNED, Waves, phase_tables
from ropeproof.theory.discrepancy.search import Search, Stop
from ropeproof.theory.discrepancy.spans import BITS, MAX_BETA_TERMS, QUANTITIES, names_for

__all__ = [
    "BITS",
    "BLOCK",
    "MAX_BETA_TERMS",
    "MAX_SCANNED",
    "QUANTITIES",
    "THETA",
    "Cell",
    "ClosestCall",
    "Discrepancy",
    "IndexDiscrepancy",
    "Key",
    "Orbit",
    "Reading",
    "RetrievalDiscrepancy",
    "Search",
    "ShiftedPlane",
    "Stop",
    "Waves",
    "best_angle",
    "check_count",
    "closest_return",
    "cuts",
    "dirichlet_bound",
    "drop_floor",
    "exact_lead",
    "farthest",
    "ladder",
    "ladder_gap",
    "lead",
    "middle",
    "names_for",
    "phase_tables",
    "quadratic_form",
    "shifted_plane",
    "spell",
    "unspell",
    "why_no_floor",
]
