"""What testing a bound gives: a pass, or a counterexample."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ropeproof.theory import OwnHead
from ropeproof.theory.exact.expressions import sides_in_words
from ropeproof.theory.support.results import Result
from ropeproof.verify import Verdict


@dataclass(frozen=True)
class Counterexample(Result):
    parameters: Mapping[str, Any]
    n: int
    tokens: tuple[Any, ...] | None
    """None if the input is too long to list, or the bound is on the least β."""
    lesser: float
    """The side of the bound that should have been the lesser."""
    greater: float
    replay: str | None = None
    """A shell command that shows it, where there is one."""
    bound: str = field(kw_only=True, repr=False)

    def __str__(self) -> str:
        values = [f"{name} = {value}" for name, value in {**self.parameters, "n": self.n}.items()]
        lines = [f"at {', '.join(values)}: {sides_in_words(self.bound, self.lesser, self.greater)}"]
        lines += [f"input: {' '.join(map(str, self.tokens))}"] if self.tokens else []
        return "\n".join(lines + ([f"replay: {self.replay}"] if self.replay else []))


class BoundError(AssertionError):
    """A bound is refuted by `witness`, or is undecided, and then `witness` is None."""

    def __init__(self, message: str, witness: Counterexample | None = None) -> None:
        super().__init__(message)
        self.witness = witness
        self.verdict = Verdict.UNDECIDED if witness is None else Verdict.REFUTED


@dataclass(frozen=True)
class Checked(Result):
    """No counterexample was found. That is a proof only if `verdict` says so."""

    bound: str
    cases: int
    close_calls: int
    """Always 0: a case that rounding leaves open makes the bound undecided."""
    verdict: Verdict = Verdict.CHECKED
    scope: str | None = None
    """Of a proof."""
    head: OwnHead | None = field(default=None, repr=False)
    """The matrices that a proof is about, if they are the user's."""

    def __bool__(self) -> bool:
        return bool(self.verdict)

    def __str__(self) -> str:
        if self.scope:
            return f"{self.verdict}: {self.bound}, for {self.scope}."
        cases = "1 case" if self.cases == 1 else f"{self.cases:,} cases"
        return f"{self.verdict}, not proved: {self.bound} held in {cases}."


@dataclass(frozen=True)
class Trial:
    """The result of one case."""

    witness: Callable[[], Counterexample] | None = None
    """Called for the shrunk failure alone, as its exact sides are slow to find."""
    undecided: str | None = None
    """Why a case that needs an exact answer has none."""
    scope: str | None = None
    """What was decided, if it was every length, a range of angles, or a head of the user's own."""
    head: OwnHead | None = None
