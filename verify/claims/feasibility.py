"""Theorem 3.1: the two heads compute their functions; and the angles at which Index's does."""

from dataclasses import replace

import sympy

from ropeproof.theory import sign, to_float
from ropeproof.theory.discrepancy.base import exact_lead
from ropeproof.theory.exact.angles import period
from ropeproof.theory.functions import wanted
from ropeproof.theory.strategies import Spelled
from ropeproof.verify.claims.formulas import (
    index_logit,
    index_scores,
    retrieval_logit,
    retrieval_scores,
)
from ropeproof.verify.claims.paper_heads import LONGEST, PaperHead, PaperIndex, PaperRetrieval
from ropeproof.verify.claims.running import (
    LONGEST_RUN,
    decoding,
    exact_logits,
    task_paths,
    try_inputs,
    wrong_answer,
)
from ropeproof.verify.claims.verdicts import (
    Claim,
    Evidence,
    Statement,
    Witness,
    conclude,
    in_coq,
    unsettled,
)
from ropeproof.verify.claims.wording import length
from ropeproof.verify.discrepancy.bounds import decide_bound

INDEX_FEASIBLE = Statement(
    "index-feasible",
    "Theorem 3.1 and F.2.1",
    "At a suitable angle, the Index head computes Index on every valid input.",
    "the Index head computes Index at this angle",
)
RETRIEVAL_FEASIBLE = Statement(
    "retrieval-feasible",
    "Theorem 3.1 and F.2.2",
    "If 0 < θ < ω/2n₀, the Retrieval head computes Retrieval on proper inputs of up to n₀ tokens.",
    "the Retrieval head computes Retrieval at this angle",
)
IRRATIONAL_ANGLE = Statement(
    "irrational-angle",
    "F.2.1",
    "If θ is irrational, the Index head's greatest logit is unique.",
    "an irrational angle gives a unique greatest logit",
)


def untied_length(index: PaperIndex) -> int:
    """The greatest n, up to `LONGEST`, with tθ ∉ 2πℤ for 1 ≤ t < n."""
    return min(period(index.theta) or LONGEST, LONGEST)


def index_feasible(index: PaperIndex) -> Claim:
    tie = _first_tied_answer(index)
    if tie is None:
        return _index_decodes(index, INDEX_FEASIBLE, "The Index head")
    mended = INDEX_FEASIBLE.mended(
        "The Index head computes Index if tθ ∉ 2πℤ for 1 ≤ t < n, as at θ = 1.",
        "the Index head computes Index at θ = 1",
    )
    turn = untied_length(index)
    return conclude(
        INDEX_FEASIBLE.stretched("The Index head computes Index at this angle, too."),
        f"{index.title}; hard attention; n > m",
        [
            index_logit(index),
            index_scores(index),
            Evidence("rigorous", f"{length(turn)}·θ is exactly a whole number of turns.", False),
            in_coq("index_decodes", "index_survives_one_tie", "index_fails_at_a_tie"),
        ],
        fails=f"At this angle positions {length(turn)} apart look the same, so the Index head "
        f"fails at {length(tie)} tokens; the theorem asks only for some angle that works.",
        witness=_tie_witness(index, tie),
        corrected=_index_decodes(replace(index, angle=1), mended, "At θ = 1 the Index head"),
    )


def _first_tied_answer(index: PaperIndex) -> int | None:
    """The first n > m at which a tie costs an answer."""
    if (turn := period(index.theta)) is None or turn >= LONGEST:
        return None
    return max(turn + (1 if turn <= index.integers else 2), index.integers + 1)


def _tie_witness(index: PaperIndex, n: int) -> Witness | None:
    if n <= LONGEST_RUN:
        if n > 3 and n >= untied_length(index) + 2:  # letters outweigh the integer pointed at
            return wrong_answer(index, ("a",) * (n - 2) + ("1", "1"))
        return wrong_answer(index, ("a",) + ("1",) * (n - 2) + (str(n - 1),))
    result = decide_bound(index.discrepancy, "worst > 0", [n], options=index.theta_option)
    as_built = index_logit(index).supports and index_scores(index).supports
    if not (result.witness and result.witness.command and as_built):
        return None
    summary = f"On `a*{n - 2} 1 1` the last token cannot tell its target from the first letter."
    return Witness(n, None, summary, result.witness.command, {"worst": 0.0})


def _index_decodes(index: PaperIndex, statement: Statement, opening: str) -> Claim:
    runs, failure = try_inputs(index, decoding(index), LONGEST)
    return conclude(
        statement,
        f"{index.title}; hard attention; every valid input of up to {length(LONGEST)} tokens",
        [
            index_logit(index),
            index_scores(index),
            positive_gap(index, LONGEST),
            in_coq("index_logit", "index_gaps", "index_decodes", "prefixes_are_inputs"),
            *runs,
            *task_paths(index, LONGEST),
        ],
        holds=f"{opening} is right on every valid input of up to {length(LONGEST)} tokens.",
        witness=wrong_answer(index, failure),
    )


def positive_gap(subject: PaperHead, n: int) -> Evidence:
    gap = subject.discrepancy.worst(n)
    summary = f"The worst gap, which never rises with n, is {to_float(gap):.6g} at n = {length(n)}."
    return Evidence("rigorous", summary, sign(gap) > 0)


def retrieval_feasible(retrieval: PaperRetrieval) -> Claim:
    if reason := retrieval.why_vacuous:
        return unsettled(RETRIEVAL_FEASIBLE, retrieval.title, reason, *_safe_length(retrieval))
    longest, turning = retrieval.context, sign(retrieval.theta) > 0
    runs, failure = try_inputs(retrieval, decoding(retrieval), longest)
    summary = f"θ {'>' if turning else '='} 0, and only θ > 0 sets a token apart from its letter."
    at_zero = "The Retrieval head computes Retrieval on proper inputs at θ = 0, too."
    return conclude(
        RETRIEVAL_FEASIBLE if turning else RETRIEVAL_FEASIBLE.stretched(at_zero),
        f"{retrieval.title}, m = {retrieval.integers}; hard attention; every proper input, and "
        f"the path of every task instance, of up to n₀ = {length(longest)} tokens",
        [
            *_matches_win(retrieval),
            Evidence("rigorous", summary, turning),
            *_safe_length(retrieval),
            *runs,
            *([] if turning else _outvoted(retrieval, failure)),
            *task_paths(retrieval, longest),
        ],
        holds=f"The Retrieval head is right on every proper input of up to {length(longest)} "
        "tokens" + ("." if longest == LONGEST else ", the most that the paper's condition allows."),
        fails=None
        if turning
        else "At θ = 0, which Remark 3.2 uses but the proof in F.2.2 excludes, the Retrieval head "
        "cannot tell a letter-integer token from others with its letter.",
        witness=wrong_answer(retrieval, failure),
        corrected=None if turning else _lookups_decode(retrieval),
    )


def _outvoted(retrieval: PaperRetrieval, tie: Spelled | None) -> list[Evidence]:
    """One more copy of the rival turns the shortest failure, a tie, into a wrong answer."""
    witness = wrong_answer(retrieval, (tie[0], *tie)) if tie else None
    outvoted = [Evidence("rigorous", witness.summary, False)] if witness else []
    return [*outvoted, in_coq("retrieval_needs_rotation")] if tie else []


def _matches_win(retrieval: PaperRetrieval) -> list[Evidence]:
    lead = [positive_gap(retrieval, retrieval.context)] if retrieval.letters > 1 else []
    tables = [retrieval_logit(retrieval), retrieval_scores(retrieval)]
    theorems = "retrieval_decodes", "retrieval_decodes_any_defined_query", "last_safe_length"
    return [*tables, *lead, in_coq("retrieval_logit", *theorems, "prefixes_are_inputs")]


def _safe_length(retrieval: PaperRetrieval) -> list[Evidence]:
    if retrieval.letters == 1 or (safe := retrieval.discrepancy.last_safe_length) is None:
        return []
    summary = f"A match beats every other letter up to n = {length(safe)}, and no further."
    return [Evidence("rigorous", summary, True)]


def _lookups_decode(retrieval: PaperRetrieval) -> Claim:
    lookups = decoding(retrieval, asked=lambda tokens: wanted(tokens[-1]) is not None)
    lookups = replace(lookups, text=f"{lookups.text} to each letter-letter query")
    runs, failure = try_inputs(retrieval, lookups, LONGEST)
    return conclude(
        RETRIEVAL_FEASIBLE.mended(
            "At θ = 0 the Retrieval head is right on every letter-letter query.",
            "the Retrieval head answers letter-letter queries at θ = 0",
        ),
        f"{retrieval.title}; hard attention; proper inputs of any length that end in two letters",
        [*_matches_win(retrieval), *runs, *task_paths(retrieval, LONGEST)],
        holds="At θ = 0 the Retrieval head still finds every match, at any length.",
        witness=wrong_answer(retrieval, failure),
    )


def irrational_angle(index: PaperIndex) -> Claim:
    """The claim is about every irrational angle, so the user's enters only the corrected form."""
    half_turn, tokens = replace(index, angle="pi", integers=2, letters=2), ("a", "b", "2")
    gap = exact_lead(exact_logits(half_turn, tokens), None)
    tied = bool(sympy.pi.is_irrational) and sign(gap) == 0
    summary = (
        f"π is irrational, and at θ = π the top two logits of `a b 2` differ by exactly {gap}."
    )
    witness = Witness(3, tokens, summary, half_turn.replay(tokens), {"gap": to_float(gap)})
    return conclude(
        IRRATIONAL_ANGLE,
        "θ = π, m = 2, n = 3: the shortest case among angles that are not whole turns",
        [
            Evidence("rigorous", summary, False if tied else None),
            in_coq("an_irrational_angle_can_tie"),
        ],
        fails="An irrational angle is not enough to single out one position: θ = π ties two of "
        "three, and it is θ/π that must be irrational.",
        witness=witness if tied else None,
        corrected=_unique_maximum(index),
    )


def _unique_maximum(index: PaperIndex) -> Claim:
    untied = untied_length(index)
    evidence = [index_logit(index), in_coq("index_logit", "unique_maximum", "index_gaps")]
    if untied > 1:
        evidence.append(positive_gap(index, untied))
    if untied < LONGEST:
        tied = sign(index.discrepancy.worst(untied + 1)) == 0
        summary = f"At n = {length(untied + 1)} the worst gap is {'exactly' if tied else 'not'} 0."
        evidence.append(Evidence("rigorous", summary, tied))
    return conclude(
        IRRATIONAL_ANGLE.mended(
            "The greatest logit is unique on every input if and only if tθ ∉ 2πℤ for 1 ≤ t < n.",
            "the greatest logit is unique exactly when no multiple of θ is a whole turn",
        ),
        f"every θ and n; evaluated for {index.title}",
        evidence,
        holds="The greatest logit is unique unless a multiple of θ is a whole turn, which at this "
        + (
            f"angle first happens at n = {length(untied + 1)}."
            if untied < LONGEST
            else f"angle does not happen up to n = {length(LONGEST)}."
        ),
    )
