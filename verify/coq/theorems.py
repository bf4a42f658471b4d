"""The statement of an exported bound, as the user wrote it, and what its proof must show."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import sympy

from ropeproof.theory import (
    Discrepancy,
    IndexDiscrepancy,
    OwnDiscrepancy,
    Ranges,
    RetrievalDiscrepancy,
    to_float,
)
from ropeproof.theory.discrepancy import Cell, Reading, names_for
from ropeproof.theory.exact import parse_inequality
from ropeproof.verify.coq.covering import TAILS, Condition
from ropeproof.verify.coq.limits import Gaps, IndexGaps, RetrievalGaps
from ropeproof.verify.coq.own_limits import OwnGaps, parameter
from ropeproof.verify.coq.tactics import Goal, Script, TacticFinder
from ropeproof.verify.coq.terms import PI, ZERO, Intervals, Term, cos, term_of

LEAST_BITS = 128
KERNEL_BITS = 16
"""The kernel gets so many more, and so can follow whatever was found here."""
_COUNTS = Term("n"), Term("m"), Term("A")
"""The statement already says that these are positive."""
_POWERS = "a power needs a positive base in Coq, unless its exponent is a whole number"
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

    @property
    def lines(self) -> list[str]:
        bound, *domain = self.conditions
        conclusion = [f"{each.text} /\\" for each in domain] + [f"{bound.text}."]
        return [line for line, _ in self._binders] + conclusion

    @property
    def opening(self) -> Script:
        """It leaves n, its range as `Lengths`, and the gaps as names."""
        fixed = [str(self._name(name)) for name in self._written][::-1]
        steps = [
            f"intros {' '.join(names for _, names in self._binders)}.",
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
        """The bound, and then that it is defined: Coq would take 1/0 and ln 0 for 0."""
        inequality = parse_inequality(self.claim, names_for(self.head))
        lesser, greater = (term_of(x, self._name) for x in (inequality.lesser, inequality.greater))
        sign = "<" if inequality.strict else "<="
        is_reversed = any(mark in self.claim for mark in ">≥⩾")
        text = (
            f"{greater} {sign.replace('<', '>')} {lesser}"
            if is_reversed
            else f"{lesser} {sign} {greater}"
        )
        bound = Condition(text, (([], Goal(lesser, greater, inequality.strict)),))
        if self.is_refutation:
            bound = Condition(
                f"~ ({text})", ((["contrary."], Goal(greater, lesser, not inequality.strict)),)
            )
        sides = [lesser, greater, *self.gaps.entries]
        domain = {
            each.text: each
            for side in sides
            for part in side.walk()
            for each in _domain(part)
            if self._is_open(each)
        }
        values = {self._name(name): value for name, value in self.gaps.values.items()}
        return [
            each._replace(ways=tuple((steps, goal.replaced(values)) for steps, goal in each.ways))
            for each in (bound, *domain.values())
        ]

    def _is_open(self, condition: Condition) -> bool:
        """Unless it is about plain numbers and is true, or says that a count is positive."""
        goals = [goal for _, goal in condition.ways]
        if goals[0].slack.names:
            return goals[0].greater not in _COUNTS
        return not any(map(self.finder.prove, goals))

    def _name(self, name: str) -> Term:
        return parameter(name) if isinstance(self.head, OwnDiscrepancy) else Term(name)

    @cached_property
    def _written(self) -> dict[str, Term]:
        """The parameters that have one value."""
        written = {name: term_of(value) for name, value in self.head.parameters.items()}
        if isinstance(self.head, RetrievalDiscrepancy):
            written["omega"] = 2 * PI / Term("A")
        return {name: term for name, term in written.items() if not (self.cell and name == "theta")}

    @cached_property
    def _readings(self) -> list[Reading]:
        bound = parse_inequality(self.claim, names_for(self.head)).slack
        return [name for name in get_args(Reading) if bound.has(sympy.Symbol(name))]

    @cached_property
    def _binders(self) -> list[tuple[str, str]]:
        """Each line, and the names that it brings in."""
        binders = []
        if self.cell:
            low, high = map(term_of, self.cell)
            binders.append((f"forall theta : R, {low} <= theta <= {high} ->", "theta ?"))
        for name, term in self._written.items():
            is_size = not isinstance(self.head, OwnDiscrepancy) and name == self.head.alphabet[1]
            binders.append(
                (f"let {self._name(name)} := {term}{'%Z' * is_size} in", str(self._name(name)))
            )
        spans = [f"{first} <= n <= {last}" for first, last in self.lengths.spans]
        if self.lengths.endless:
            spans[-1] = f"{self.lengths.spans[-1][0]} <= n"
        either = " \\/ ".join(spans)
        length = f"forall n : Z, ({either})%Z ->", "n Lengths"
        if self.is_refutation:
            length = f"let n := {self.lengths.first}%Z in", "n"
        gaps = [(f"let {name} := {self.gaps.gap(name)} in", name) for name in self._readings]
        return [*binders, *self.gaps.binders, length, *gaps]


def _domain(part: Term) -> Iterator[Condition]:
    if part.head in ("/", "tan"):
        divisor = part.parts[1] if part.head == "/" else cos(part.parts[0])
        above = ["apply Rgt_not_eq."], Goal(ZERO, divisor, True)
        below = ["apply Rlt_not_eq."], Goal(divisor, ZERO, True)
        yield Condition(f"{divisor} <> 0", (above, below))
    if part.head in ("sqrt", "ln", "Rpower"):  # Rpower is exp (y * ln x)
        base, strict = part.parts[0], part.head != "sqrt"
        yield Condition(
            f"0 {'<' if strict else '<='} {base}",
            (([], Goal(ZERO, base, strict)),),
            _POWERS if part.head == "Rpower" else None,
        )
