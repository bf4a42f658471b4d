"""The statement of an exported bound. Only this writes one, to export it or to have it checked."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, get_args

from ropeproof.theory import sign
from ropeproof.theory.discrepancy.base import Reading
from ropeproof.theory.exact.evaluation import evaluate
from ropeproof.theory.support.ranges import Ranges
from ropeproof.verify.coq.covering import Condition
from ropeproof.verify.coq.limits import listed
from ropeproof.verify.coq.tactics import Goal
from ropeproof.verify.coq.terms import PI, ZERO, Term, cos, formula_of

OMEGA = 2 * PI / Term("A")
_COUNTS = Term("n"), Term("m"), Term("A")
"""The statement already says that these are positive."""
_ANY_SIZE = {"index": "A", "retrieval": "m"}
"""The size on which each head's gaps do not depend."""
_POWERS = "a power needs a positive base in Coq, unless its exponent is a whole number"


class Token(NamedTuple):
    query: tuple[Term, ...]
    key: tuple[Term, ...]
    wants: int | frozenset[int] | None

    def __str__(self) -> str:
        if isinstance(self.wants, frozenset):
            target = f"(Match {listed(sorted(self.wants))}%nat)"
        else:
            target = "NoQuery" if self.wants is None else f"(Offset {self.wants})"
        return f"Token {_vector(self.query)} {_vector(self.key)} {target}"


class Comparison(NamedTuple):
    left: Term
    relation: str
    right: Term

    def __str__(self) -> str:
        return f"{self.left} {self.relation} {self.right}"

    @property
    def goal(self) -> Goal:
        sides = (self.left, self.right) if "<" in self.relation else (self.right, self.left)
        return Goal(*sides, "=" not in self.relation)


@dataclass(frozen=True)
class Statement:
    head: str
    cell: tuple[Term, ...]
    """The ends of θ's range, if it has one."""
    values: Mapping[str, Term]
    """Of the other parameters, by their names in Coq."""
    angles: tuple[Term, ...]
    tokens: tuple[Token, ...]
    """These two are empty unless the head is the user's own."""
    lengths: Ranges
    bound: Comparison
    is_refutation: bool
    """Then it says that the bound fails at its one length."""

    def __str__(self) -> str:
        bound, *domain = self.conditions
        lines = [line for line, _ in self.binders] + [f"{each.text} /\\" for each in domain]
        return "\n".join([*lines, bound.text])

    @property
    def readings(self) -> list[Reading]:
        return [name for name in get_args(Reading) if name in self.bound.goal.slack.names]

    @property
    def binders(self) -> Iterator[tuple[str, str]]:
        """Each line before the conclusion, and the names that it brings in."""
        if self.cell:
            yield "forall theta : R, {} <= theta <= {} ->".format(*self.cell), "theta ?"
        for name, term in self.values.items():
            yield f"let {name} := {term}{'%Z' * (Term(name) in _COUNTS)} in", name
        if size := _ANY_SIZE.get(self.head):
            yield f"forall {size} : Z, (1 <= {size})%Z ->", f"{size} ?"
        else:
            tokens = ";\n".join(f"  {token}" for token in self.tokens)
            yield f"let angles : list R := {_vector(self.angles)} in", "angles"
            yield f"let tokens := [\n{tokens}] in", "tokens"
        if self.is_refutation:
            yield f"let n := {self.lengths.first}%Z in", "n"
        else:
            spans = [f"{first} <= n <= {last}" for first, last in self.lengths.spans]
            if self.lengths.endless:
                spans[-1] = f"{self.lengths.spans[-1][0]} <= n"
            yield "forall n : Z, ({})%Z ->".format(" \\/ ".join(spans)), "n Lengths"
        arguments = "theta m A n" if size else "angles tokens n"
        for name in self.readings:
            yield f"let {name} := {self.head}_{name} {arguments} in", name

    @cached_property
    def conditions(self) -> list[Condition]:
        """The bound, and then that all is defined: Coq would take 1/0 and ln 0 for 0."""
        goal = self.bound.goal
        lesser, greater = goal.lesser, goal.greater
        bound = Condition(str(self.bound), (([], goal),))
        if self.is_refutation:
            contrary = ["contrary."], Goal(greater, lesser, not goal.strict)
            bound = Condition(f"~ ({self.bound})", (contrary,))
        queries = (entry for token in self.tokens for entry in token.query)
        keys = (entry for token in self.tokens for entry in token.key)
        terms = lesser, greater, *self.angles, *queries, *keys, *self.cell, *self.values.values()
        parts = (part for term in dict.fromkeys(terms) for part in term.walk())
        domain = {each.text: each for part in parts for each in _domain(part)}
        return [bound, *filter(_is_open, domain.values())]


def _vector(terms: Iterable[Term]) -> str:
    return listed([*map(str, terms)])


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


def _is_open(condition: Condition) -> bool:
    """Unless it is about plain numbers and is true, or says that a count is positive."""
    goals = [goal for _, goal in condition.ways]
    if goals[0].slack.names:
        return goals[0].greater not in _COUNTS
    return not any(sign(evaluate(formula_of(goal.slack))) >= goal.strict for goal in goals)
