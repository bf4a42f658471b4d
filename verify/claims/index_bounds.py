"""Theorem 3.2 for Index, in both readings of the discrepancy."""

import sympy

from ropeproof.theory import IndexDiscrepancy, Planes, sign
from ropeproof.theory.exact.signs import is_zero
from ropeproof.verify.claims.bounds import UpperBound, check_upper_bound
from ropeproof.verify.claims.formulas import X, index_logit
from ropeproof.verify.claims.paper_heads import LONGEST, PaperIndex
from ropeproof.verify.claims.verdicts import Claim, Evidence, Statement, in_coq

INDEX_BOUND = Statement(
    "index-bound",
    "Theorem 3.2, with Definition 3.1",
    "Index's discrepancy, the greatest gap over inputs, is at most min{1 − cos θ, 2π²/n²}.",
    "Index's greatest gap obeys the printed bound",
)
INDEX_BOUND_WORST = Statement(
    "index-bound-worst",
    "Theorem 3.2, read for the least gap",
    "Index's least gap over inputs is at most min{1 − cos θ, 2π²/n²}.",
    "Index's least gap obeys the printed bound",
    printed=False,
)
PRINTED = "min(1-cos(theta), 2*pi^2/n^2)"
_GAPS = "index_logit", "index_gaps", "closest_return"
_SHARP_LENGTHS = range(2, 18)


def index_bound(index: PaperIndex) -> Claim:
    bound = UpperBound(index, "best", PRINTED, _lengths(index))
    return check_upper_bound(
        INDEX_BOUND,
        bound,
        [index_logit(index), in_coq(*_GAPS, "gaps_never_rise")],
        holds=f"At these parameters Index's printed bound holds at every length {bound.span}.",
        fails="Index's bound is false as printed",
        erratum="index_bound_fails",
        corrected=lambda: _best_by_pigeonhole(index),
    )


def _best_by_pigeonhole(index: PaperIndex) -> Claim:
    formula = "min(1-cos(theta), 2*pi^2/(max(floor(n/2), n-1-m)+1)^2)"
    return check_upper_bound(
        INDEX_BOUND.mended(
            "Index's greatest gap is at most min{1 − cos θ, 2π²/(M+1)²}, "
            "where M = max(⌊n/2⌋, n−1−m).",
            "Index's greatest gap obeys the corrected bound",
        ),
        UpperBound(index, "best", formula, _lengths(index)),
        [index_logit(index), _half_angle(), in_coq(*_GAPS, "index_bound_corrected")],
        holds="Index's greatest gap does fall at least as fast as 1/n², with a constant up to "
        "four times the printed one.",
    )


def index_bound_worst(index: PaperIndex) -> Claim:
    bound = UpperBound(index, "worst", PRINTED, _lengths(index))
    return check_upper_bound(
        INDEX_BOUND_WORST,
        bound,
        [
            index_logit(index),
            _half_angle(),
            _sharp(),
            in_coq(*_GAPS, "pigeonhole", "index_bound_for_worst"),
        ],
        holds=f"Read for the least gap, Index's bound is true at every length {bound.span}: "
        "the gap falls at least as fast as 1/n².",
    )


def _lengths(index: PaperIndex) -> range:
    """Definition F.1 assumes n > m."""
    return range(index.integers + 1, LONGEST + 1)


def _half_angle() -> Evidence:
    identity = is_zero(1 - sympy.cos(X) - 2 * sympy.sin(X / 2) ** 2)
    return Evidence("symbolic", "1 − cos x = 2 sin²(x/2), which is at most x²/2.", identity)


def _sharp() -> Evidence:
    heads = {n: IndexDiscrepancy(Planes.one(2 * sympy.pi / n)) for n in _SHARP_LENGTHS}
    attained = all(sign(head.worst(n) - head.sharp_bound(n)) == 0 for n, head in heads.items())
    summary = (
        "The sharper bound 1 − cos(2π/n) is met exactly at θ = 2π/n, for each n from "
        f"{_SHARP_LENGTHS[0]} to {_SHARP_LENGTHS[-1]}."
    )
    return Evidence("rigorous", summary, attained)
