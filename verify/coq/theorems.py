"""A decided bound as a `Statement`, and what the search for its proof starts from."""

import math
from dataclasses import dataclass
from functools import cached_property

import sympy

from ropeproof.theory import IndexDiscrepancy, RetrievalDiscrepancy, to_float
from ropeproof.theory.discrepancy.base import Cell, Discrepancy
from ropeproof.theory.discrepancy.spans import names_for
from ropeproof.theory.exact.expressions import parse_inequality
from ropeproof.theory.own.gaps import OwnDiscrepancy
from ropeproof.theory.support.ranges import Ranges
from ropeproof.verify.coq.covering import TAILS, Condition
from ropeproof.verify.coq.limits import Gaps, IndexGaps, RetrievalGaps
from ropeproof.verify.coq.own_limits import OwnGaps, parameter
from ropeproof.verify.coq.statements import OMEGA, Comparison, Statement, Token
from ropeproof.verify.coq.tactics import Script, TacticFinder
from ropeproof.verify.coq.terms import Intervals, Term, term_of

LEAST_BITS = 128
KERNEL_BITS = 16
"""The kernel gets so many more, and so can follow whatever was found here."""
GAPS: dict[type[Discrepancy], type[Gaps]] = {
    IndexDiscrepancy: IndexGaps,
    RetrievalDiscrepancy: RetrievalGaps,
    OwnDiscrepancy: OwnGaps,
}


@dataclass(frozen=True)
class Theorem:
    head: Discrepancy
    claim: str
    lengths: Ranges
    cell: Cell | None
    is_refutation: bool
    """Then it says that the claim fails at its one length."""

    @cached_property
    def statement(self) -> Statement:
        def terms(*formulas: sympy.Expr) -> tuple[Term, ...]:
            return tuple(term_of(formula, self._name) for formula in formulas)

        inequality = parse_inequality(self.claim, names_for(self.head))
        lesser, greater = terms(inequality.lesser, inequality.greater)
        or_equal = "" if inequality.strict else "="
        bound = Comparison(lesser, f"<{or_equal}", greater)
        if any(mark in self.claim for mark in ">≥⩾"):
            bound = Comparison(greater, f">{or_equal}", lesser)
        angles, tokens = terms(), []
        if isinstance(self.head, OwnDiscrepancy):
            typed, wants = self.head.head.typed, dict(self.head.head.wants)
            angles = terms(*typed.angles)
            tokens = [
                Token(terms(*query), terms(*key), wants.get(token))
                for token, (query, key) in enumerate(zip(typed.queries, typed.keys, strict=True))
            ]
        return Statement(
            self.head.name,
            terms(*self.cell or ()),
            {str(self._name(name)): term for name, term in self._written.items()},
            angles,
            tuple(tokens),
            self.lengths,
            bound,
            self.is_refutation,
        )

    @property
    def opening(self) -> Script:
        """It leaves n, its range as `Lengths`, and the gaps as names."""
        fixed = [*self.statement.values][::-1]
        steps = [
            f"intros {' '.join(names for _, names in self.statement.binders)}.",
            *[f"subst {' '.join(fixed)}."] * bool(fixed),
        ]
        if self.is_refutation:
            steps.append(f"assert (Lengths : n = {self.lengths.first}%Z) by easy; clearbody n.")
        return [*steps, "assert (Covered : (n > 1)%Z) by lia."]

    @property
    def kernel_bits(self) -> int:
        return self.finder.intervals.bits + KERNEL_BITS

    @cached_property
    def finder(self) -> TacticFinder:
        """A gap may be as small as 1/n² or θ², and dθ loses as many bits as it has."""
        longest = self.lengths.last
        if self.lengths.endless:
            longest = max(self.lengths.spans[-1][0], TAILS[-1])
        sizes = (*self.head.planes.angles, self.head.planes.scale)
        extreme = max(abs(math.frexp(to_float(size))[1]) for size in sizes)
        intervals = Intervals(LEAST_BITS + 2 * (longest.bit_length() + extreme))
        finder, ends = TacticFinder(intervals, {}), self.cell or ()
        return (
            finder.with_range("theta", *(intervals.of(term_of(x)) for x in ends))
            if ends
            else finder
        )

    @cached_property
    def gaps(self) -> Gaps:
        values = {"theta": Term("theta")} if self.cell else {}
        for name, term in self._written.items():
            values[name] = term.replaced({Term(known): x for known, x in values.items()})
        return GAPS[type(self.head)](self.head, self.finder.intervals, values)

    @cached_property
    def conditions(self) -> list[Condition]:
        """The statement's, with the parameters written out."""
        values = {self._name(name): value for name, value in self.gaps.values.items()}
        return [
            each._replace(ways=tuple((steps, goal.replaced(values)) for steps, goal in each.ways))
            for each in self.statement.conditions
        ]

    def _name(self, name: str) -> Term:
        return parameter(name) if isinstance(self.head, OwnDiscrepancy) else Term(name)

    @cached_property
    def _written(self) -> dict[str, Term]:
        """The parameters that have one value."""
        written = {name: term_of(value) for name, value in self.head.parameters.items()}
        if isinstance(self.head, RetrievalDiscrepancy):
            written["omega"] = OMEGA
        return {name: term for name, term in written.items() if not (self.cell and name == "theta")}
