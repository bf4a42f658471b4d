"""A claim, its evidence, and the step from one to a verdict. No verdict is set anywhere else."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from ropeproof.theory.support.results import Result
from ropeproof.verify import Verdict

_METHODS = {
    "symbolic": "sympy identities",
    "rigorous": "exact or outward-rounded (Arb) arithmetic",
    "numerical": "samples or floating point, as a cross-check",
}


@dataclass(frozen=True)
class Evidence(Result):
    """One check that was run and what it found, or a citation."""

    kind: Literal["symbolic", "rigorous", "numerical", "theorem"]
    """sympy; Arb or exact arithmetic; samples or floats; theorems in Coq."""
    summary: str
    supports: bool | None
    """False if it tells against the statement or a step of its proof; None if it cannot tell."""
    theorems: tuple[str, ...] = ()
    """Names in theory/coq/Statements.v. They are cited, and the kernel is not run."""


@dataclass(frozen=True)
class Witness(Result):
    """The shortest input on which a statement fails."""

    n: int
    tokens: tuple[str, ...] | None
    """None if the input is too long to list."""
    summary: str
    """What goes wrong, in one sentence."""
    replay: str
    """A shell command that shows it."""
    numbers: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Claim(Result):
    """A claim of the paper, or a mended form of one, at the given parameters."""

    id: str
    statement: str
    source: str
    """Where the paper says it."""
    finding: str
    """The result in one sentence of plain words."""
    verdict: Verdict
    scope: str
    """The parameters and lengths that the verdict covers."""
    method: str
    """How the verdict was reached, with the theorems that it rests on."""
    evidence: tuple[Evidence, ...] = ()
    witness: Witness | None = None
    corrected: "Claim | None" = None
    readings: "tuple[Claim, ...]" = ()
    """The same claim under other readings of the paper's words."""
    vacuous: bool = False
    """No input meets the hypotheses at these parameters. The verdict is then `undecided`."""
    printed: bool = True
    """Whether the paper prints it. Our corrections and other readings are not the paper's."""
    strict: bool = False
    """Whether it is the strictest reading of words that the paper also uses more loosely."""

    def __bool__(self) -> bool:
        return bool(self.verdict)

    @property
    def with_variants(self) -> "list[Claim]":
        """Itself, its other readings, and the correction of each."""
        inner = [*self.readings, *([] if self.corrected is None else [self.corrected])]
        return [self, *(variant for claim in inner for variant in claim.with_variants)]

    @property
    def theorems(self) -> tuple[str, ...]:
        """The Coq theorems that it cites."""
        return _cited(self.evidence)


@dataclass(frozen=True)
class Statement:
    id: str
    source: str
    text: str
    subject: str
    """What it is about, to follow "whether" in a sentence."""
    printed: bool = True
    strict: bool = False

    def stretched(self, text: str) -> "Statement":
        """The claim at parameters that the paper leaves out. A failure there is not the paper's."""
        return replace(self, source=f"{self.source}, past its hypotheses", text=text, printed=False)

    def mended(self, text: str, subject: str) -> "Statement":
        return Statement(f"{self.id}-corrected", f"{self.source}, corrected", text, subject, False)


def in_coq(*theorems: str) -> Evidence:
    names = ", ".join(f"`{name}`" for name in theorems)
    summary = (
        f"Cites {names}, in Coq. The kernel did not run here; `ropeproof check-proof` runs it."
    )
    return Evidence("theorem", summary, True, theorems)


def conclude(
    statement: Statement,
    scope: str,
    evidence: Iterable[Evidence],
    *,
    holds: str | None = None,
    fails: str | None = None,
    witness: Witness | None = None,
    corrected: Claim | None = None,
) -> Claim:
    """Refuted by a `witness`, which must have been confirmed exactly; or proved if no step fails.

    `holds` and `fails` are the findings for those two cases. Floats that cannot tell do not count,
    and a citation counts only beside an exact check that was run.
    """
    steps = tuple(evidence)
    doubts = [
        step
        for step in steps
        if step.supports is False or (step.supports is None and step.kind != "numerical")
    ]
    passed = {step.kind for step in steps if step.supports} & _METHODS.keys()
    if witness:
        verdict = Verdict.REFUTED
        finding = fails or f"It is false that {statement.subject}. {witness.summary}"
    elif doubts or not passed:
        verdict = Verdict.UNDECIDED
        finding = f"The checks do not settle whether {statement.subject}."
    else:
        verdict = Verdict.CHECKED if passed == {"numerical"} else Verdict.PROVED
        finding = holds or f"It holds that {statement.subject}."
    return Claim(
        id=statement.id,
        statement=statement.text,
        source=statement.source,
        finding=finding,
        verdict=verdict,
        scope=scope,
        method=_method(steps),
        evidence=steps,
        witness=witness,
        corrected=corrected if witness else None,
        printed=statement.printed,
        strict=statement.strict,
    )


def unsettled(
    statement: Statement, scope: str, reason: str, *evidence: Evidence, vacuous: bool = True
) -> Claim:
    """No verdict: no input meets the hypotheses, or else exact arithmetic gave out."""
    opening = (
        "These parameters leave nothing to check on" if vacuous else "The checks do not settle"
    )
    return Claim(
        id=statement.id,
        statement=statement.text,
        source=statement.source,
        finding=f"{opening} whether {statement.subject}, since {reason}.",
        verdict=Verdict.UNDECIDED,
        scope=f"{scope}; " + ("vacuous: " if vacuous else "") + reason,
        method="The hypotheses were tested exactly." if vacuous else "Arb balls, which gave out.",
        evidence=evidence,
        vacuous=vacuous,
        printed=statement.printed,
        strict=statement.strict,
    )


def _cited(steps: tuple[Evidence, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for step in steps for name in step.theorems))


def _method(steps: tuple[Evidence, ...]) -> str:
    kinds = {step.kind for step in steps}
    checks = "; ".join(text for kind, text in _METHODS.items() if kind in kinds)
    arguments = [in_coq(*cited).summary] if (cited := _cited(steps)) else []
    return " ".join([f"By {checks}." if checks else "No check was run.", *arguments])
