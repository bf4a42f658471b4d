"""Lemma F.1: softmax decodes whatever hard attention does, once β is large enough."""

from collections.abc import Iterator
from dataclasses import dataclass

import sympy

from ropeproof.theory import sign
from ropeproof.theory.strategies import Spelled
from ropeproof.verify.claims.feasibility import untied_length
from ropeproof.verify.claims.formulas import (
    index_logit,
    index_scores,
    retrieval_logit,
    retrieval_scores,
)
from ropeproof.verify.claims.paper_heads import TASK_LENGTH, PaperHead, PaperIndex, PaperRetrieval
from ropeproof.verify.claims.running import decoding, try_inputs, wrong_answer
from ropeproof.verify.claims.verdicts import (
    Claim,
    Evidence,
    Statement,
    Witness,
    conclude,
    in_coq,
    unsettled,
)

SOFTMAX_SUFFICES = Statement(
    "softmax-suffices",
    "Lemma F.1",
    "If hard attention decodes every input of up to n₀ tokens, so does softmax for some β.",
    "softmax decodes what hard attention does",
)
JUST_ABOVE = 1.001
"""β over the least β: near enough to test that too, and far enough for doubles to see the lead."""


@dataclass(frozen=True)
class Hardest:
    """An input that decodes if Σ exp(−β·gap) < 1."""

    tokens: Spelled
    gaps: list[sympy.Expr]
    attained: bool = True
    """Whether it fails otherwise. With one letter, Index has no wrong one to fill it with."""

    def decodes(self, beta: float) -> bool:
        exact = sympy.Rational(beta)
        terms = (sympy.exp(-exact * gap, evaluate=False) for gap in self.gaps)
        return sign(sympy.Add(*terms) - 1) < 0


def softmax_suffices(
    index: PaperIndex, retrieval: PaperRetrieval, ratio: float = JUST_ABOVE
) -> Claim:
    """The lemma, with an explicit β of `ratio` times the least for each head that it applies to."""
    settings: list[tuple[PaperHead, int, float]] = []
    thresholds = "index_least_beta", "retrieval_least_beta", "odds_fall_through_one"
    evidence = [in_coq("softmax_suffices", *thresholds)]
    if (n := min(TASK_LENGTH, untied_length(index))) > 1:
        settings.append((index, n, index.discrepancy.least_beta(n)))
        evidence += [index_logit(index), index_scores(index)]
    if sign(retrieval.theta) > 0 and (n := min(TASK_LENGTH, retrieval.context)) > 1:
        settings.append((retrieval, n, retrieval.discrepancy.least_beta_all(n)))
        evidence += [retrieval_logit(retrieval), retrieval_scores(retrieval)]
    if not settings:
        reason = "neither angle meets the paper's conditions for hard attention"
        return unsettled(SOFTMAX_SUFFICES, f"{index.title}; {retrieval.title}", reason)
    witness = None
    for subject, n, least in settings:
        steps, found = _decodes(subject, n, least, ratio)
        evidence += steps
        witness = witness or found
    heads = "; ".join(f"{subject.title}, n ≤ {n}" for subject, n, _ in settings)
    return conclude(
        SOFTMAX_SUFFICES,
        f"any logits and any n₀, by the theorem; run on valid or proper inputs with β at {ratio:g} "
        f"times β* for {heads}",
        evidence,
        holds=_finding(settings),
        fails=f"Softmax fails at the chosen β. {witness.summary}" if witness else None,
        witness=witness,
    )


def _finding(settings: list[tuple[PaperHead, int, float]]) -> str:
    lengths = {n for _, n, _ in settings}
    thresholds = []
    for subject, n, least in settings:
        text = f"{least:,.6g} for {subject.name.capitalize()}"
        text += f" on up to {n} tokens" if len(lengths) > 1 else ""
        if subject.discrepancy.beta_note:
            lookups = subject.discrepancy.least_beta(n)
            text += ", letter-integer queries included"
            text += f" ({lookups:,.6g} without them)" if lookups < least else ""
        thresholds.append(text)
    opening = "Softmax" if len(lengths) > 1 else f"On up to {min(lengths)} tokens, softmax"
    return (
        f"{opening} is as good as hard attention once β exceeds about {' and '.join(thresholds)}."
    )


def _decodes(
    subject: PaperHead, n: int, least: float, ratio: float
) -> tuple[list[Evidence], Witness | None]:
    beta, name = ratio * least or 1.0, subject.name.capitalize()
    hardest = list(_HARDEST[subject.name](subject, n))
    enough = all(case.decodes(beta) for case in hardest)
    summary = (
        f"At β = {beta:.6g}, Σ exp(−β·gap) is below 1 on {'all' if enough else 'not all'} "
        f"{len(hardest)} of {name}'s hardest inputs of {n} tokens."
    )
    evidence = [Evidence("rigorous", summary, enough)]
    if not enough:
        shortest_first = (
            case for k in range(2, n + 1) for case in _HARDEST[subject.name](subject, k)
        )
        failing = next(case for case in shortest_first if not case.decodes(beta))
        return evidence, wrong_answer(subject, failing.tokens, beta)
    if least and all(case.attained for case in hardest):
        evidence.append(_too_little(subject, hardest, least / JUST_ABOVE))
    runs, failure = try_inputs(subject, decoding(subject, beta), n)
    return evidence + runs, wrong_answer(subject, failure, beta)


def _too_little(subject: PaperHead, hardest: list[Hardest], beta: float) -> Evidence:
    failing = next((case.tokens for case in hardest if not case.decodes(beta)), None)
    if witness := wrong_answer(subject, failing, beta):
        return Evidence("rigorous", f"β = {beta:.6g} is too little. {witness.summary}", True)
    return Evidence("rigorous", f"β = {beta:.6g} is below β*, yet no failure was found.", False)


def _hardest_for_index(index: PaperHead, n: int) -> Iterator[Hardest]:
    planes, other = index.discrepancy.planes, index.alphabet[-1]
    for s in range(1, min(index.integers, n - 1) + 1):
        tokens = (other,) * (n - 1 - s) + ("a",) + (other,) * (s - 1) + (str(s),)
        gaps = [planes.drop(t) for t in range(-s, n - s) if t]
        yield Hardest(tokens, gaps, attained=index.letters > 1)


def _hardest_for_retrieval(subject: PaperHead, n: int) -> Iterator[Hardest]:
    planes, other = subject.discrepancy.planes, subject.alphabet[-1]
    yield Hardest(("aa",) * (n - 1) + ("a1",), [planes.drop(d) for d in range(1, n)])
    if subject.letters == 1:
        return
    rivals = [planes.logit(d, -2 * sympy.pi / subject.letters) for d in range(n)]
    for e in range(n):
        first = e == n - 1
        filler, query = other + ("a" if first else "1"), (other if e else "a") + "a"
        tokens = (*("a1" if d == e else filler for d in range(n - 1, 0, -1)), query)
        filled = [d for d in range(0 if first else 1, n) if d != e]
        yield Hardest(tokens, [planes.logit(e) - rivals[d] for d in filled])


_HARDEST = {"index": _hardest_for_index, "retrieval": _hardest_for_retrieval}
"""The inputs of "The least β" in docs/theory/theory.md: one wrong token fills all that it can."""
