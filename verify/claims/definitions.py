"""The gaps from their definitions in mpmath: no closed form, no continued fraction and no Arb."""

import heapq
import math
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, Literal

import mpmath
import sympy

from ropeproof.theory import to_float
from ropeproof.theory.exact.balls import precision
from ropeproof.theory.exact.expressions import Inequality
from ropeproof.verify.claims.paper_heads import PaperHead
from ropeproof.verify.claims.verdicts import Evidence

Reading = Literal["worst", "best", "proof"]
"""`proof` is the greatest gap as F.2.2 computes it, against any other letter at any distance."""

_LENGTHS = 150  # from the start of the range; the work grows as their square
_LONGEST = 5000
_SPARE_DIGITS = 20


def recompute(
    subject: PaperHead,
    reading: Reading,
    bound: Inequality,
    lengths: range,
    first_failure: int | None,
) -> list[Evidence]:
    """Whether `bound` holds on the first of `lengths`, and fails where the balls found it to."""
    before = range(lengths.start, first_failure or lengths.stop)[:_LENGTHS]
    failures = [first_failure] if first_failure and first_failure <= _LONGEST else []
    # A gap can be as small as θ², and reducing a large θ costs as many digits as it has.
    digits = 50 + 3 * round(abs(math.log10(abs(to_float(subject.theta)) or 1)))
    parameters = subject.discrepancy.parameters
    symbols = {symbol.name: symbol for symbol in bound.slack.free_symbols}
    names = [reading, "n", *parameters]
    slack = sympy.lambdify(
        [symbols.get(name, sympy.Dummy()) for name in names], bound.slack, "mpmath"
    )
    with precision(53), mpmath.workdps(digits):  # mpmath's precision is the process's too
        values = [mpmath.mpf(value.evalf(digits)) for value in parameters.values()]
        gap = _GAPS[subject.name](subject, reading, values[0], max([*before, *failures]))
        noise = mpmath.mpf(10) ** (_SPARE_DIGITS - digits) * max(1, abs(values[0]))
        agrees = all(slack(gap(n), mpmath.mpf(n), *values) > -noise for n in before) and all(
            slack(gap(n), mpmath.mpf(n), *values) < noise for n in failures
        )
    parts = [f"holds for n = {before[0]} to {before[-1]}"] if before else []
    parts += [f"fails at n = {n}" for n in failures]
    summary = (
        f"From the definitions, at {digits} digits, mpmath {'agrees' if agrees else 'disagrees'} "
        f"that the bound {' and '.join(parts)}."
    )
    return [Evidence("numerical", summary, agrees)]


def _index_gaps(
    head: PaperHead, reading: Reading, theta: Any, longest: int
) -> Callable[[int], Any]:
    drops = (1 - mpmath.cos(t * theta) for t in range(1, longest))
    least, extreme = [mpmath.inf, *accumulate(drops, min)], min if reading == "worst" else max
    return lambda n: extreme(
        min(least[s], least[n - 1 - s]) for s in range(min(head.integers, n - 1) + 1)
    )


def _retrieval_gaps(
    head: PaperHead, reading: Reading, theta: Any, longest: int
) -> Callable[[int], Any]:
    phases = [2 * mpmath.pi * k / head.letters for k in range(head.letters)]
    logits = [[mpmath.cos(phase + d * theta) for phase in phases] for d in range(longest)]
    if reading == "best":
        highest, lowest = [max(row) for row in logits], [min(row) for row in logits]
        return lambda n: max(_leads(highest[:n], lowest[:n]))
    matches, rivals = [row[0] for row in logits], [max(row[1:]) for row in logits]
    if reading == "worst":
        return lambda n: min(_leads(matches[:n], rivals[:n]))
    return lambda n: max(matches[:n]) - max(rivals[:n])


_GAPS = {"index": _index_gaps, "retrieval": _retrieval_gaps}


def _leads(logits: Sequence[Any], others: Sequence[Any]) -> list[Any]:
    """Each of `logits` less the greatest of `others` at another distance."""
    first, second = heapq.nlargest(2, range(len(others)), key=others.__getitem__)
    return [logit - others[second if d == first else first] for d, logit in enumerate(logits)]
