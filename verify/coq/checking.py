"""What the kernel is asked: about an exported bound, and about the theory itself."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ropeproof.theory import InputError
from ropeproof.theory.support.arguments import checked, expanded
from ropeproof.theory.support.errors import first_line
from ropeproof.verify import Verdict
from ropeproof.verify.coq.kernel import AXIOMS, SOURCES, Kernel, RejectedError, kernel
from ropeproof.verify.coq.reading import read_statement
from ropeproof.verify.coq.statements import Statement
from ropeproof.verify.showing.answers import Answer
from ropeproof.verify.showing.text import Lines

PROOF_FORMAT = 1
TIMEOUT, MAX_TIMEOUT = 300, 86_400
MAX_BYTES = 5 * 10**6

_COMMENT = re.compile(r'\(\*(?:[^"(*]|\((?!\*)|\*(?!\))|"[^"*]*")*+\*\)')
"""Coq nests comments, and reads strings in them. This matches only where neither moves the end."""
_DIRECTION = re.compile(r"[\u202a-\u202e\u2066-\u2069]")
"""Even from inside a comment, these reorder what an editor shows."""
_FORMAT = re.compile(r"\(\* ropeproof format ([0-9]{1,9})")
_SENTENCE_END = re.compile(r"\.(?:\s+|$)")
_IMPORT = re.compile(r"From\s+Ropeproof\s+Require\s+Import\s+Hints\s+Bounds")
_THEOREM = re.compile(r"Theorem\s+bound\s*:(.+)", re.DOTALL)
_BITS = re.compile(r"Ltac\s+bits\s*::=\s*constr:\(([0-9]{1,5})%positive\)")
_STATEMENT = re.compile(r"^Definition (\w+) :=(.*?)\.$", re.MULTILINE | re.DOTALL)
_LEMMA = re.compile(r"^\s*(?:Lemma|Theorem|Example) (\w+)", re.MULTILINE)


@dataclass(frozen=True)
class ProofCheck(Answer):
    """True only if the statement is proved: an accepted refutation is false, as its bound is."""

    verdict: Verdict
    """On the bound or the theory. It is `undecided` unless the kernel accepts the proof."""
    accepted: bool
    statements: dict[str, str]
    """What the kernel was asked, by name. An exported file has one: `bound`."""
    reason: str | None = None
    """Why it was not accepted. That does not make a statement false."""
    assumptions: tuple[str, ...] = ()
    coq: str | None = None
    """Its version."""

    def __bool__(self) -> bool:
        return bool(self.verdict)

    def table(self) -> list[dict[str, Any]]:
        return [{"name": name, "statement": text} for name, text in self.statements.items()]

    @property
    def failure(self) -> str | None:
        """An accepted refutation is a proof too."""
        return None if self.accepted else ""

    def lines(self) -> Lines:
        if not self.accepted:
            yield "Undecided: the proof is not accepted. That refutes nothing."
            yield f"Why: {self.reason}."
            return
        is_theory = [*self.statements] != ["bound"]
        accepted = f"the kernel of Coq {self.coq} accepted"
        if is_theory:
            yield f"Proved: {accepted} all {len(self.statements)} statements below.\n"
        elif self:
            yield f"Proved: {accepted} a proof that the bound holds.\n"
        else:
            yield f"Refuted: the bound is false, and {accepted} the counterexample (~ is not).\n"
        for line in self.statements if is_theory else self.statements["bound"].splitlines():
            yield f"  {line}"
        if is_theory:
            yield "\nThe hypotheses of each can be met."
        axioms = [name for name in self.assumptions if name in AXIOMS]
        yield f"\nAxioms of the real numbers: {len(axioms)}."
        if others := len(self.assumptions) - len(axioms):
            yield f"Operations on the kernel's own integers, and their rules: {others}."
        yield "Nothing else is assumed. The JSON lists the names."


@dataclass(frozen=True)
class Proof:
    statement: Statement
    bits: int
    tactics: list[str]
    """None of these holds the end of a sentence."""

    @property
    def source(self) -> str:
        """Each step is put where only a tactic can stand.

        A command could switch off a check of the kernel, and leave no trace in the assumptions.
        """
        return "\n".join(
            [
                "From Ropeproof Require Import Bounds.",
                f"Definition claimed : Prop := {self.statement}.",
                "From Ropeproof Require Import Hints Bounds.",
                f"Ltac bits ::= constr:({self.bits}%positive).",
                "Theorem bound : claimed. Proof. cbv delta [claimed].",
                *(f"1: ( {tactic})." for tactic in self.tactics),  # (* opens a comment
                "Qed.\n",
            ]
        )


@checked
def check_proof(path: str | Path, timeout: int = TIMEOUT) -> ProofCheck:
    """Have Coq check a file that `export_proof` wrote. It is stopped after `timeout` seconds."""
    proof = read_proof(path)
    verdict = Verdict.REFUTED if proof.statement.is_refutation else Verdict.PROVED
    return _check({"bound": str(proof.statement)}, partial(confirm_bound, proof), timeout, verdict)


@checked
def check_theory(timeout: int = TIMEOUT) -> ProofCheck:
    """Have Coq check every statement, that its hypotheses can be met, and every other lemma."""
    return _check(theory_statements(), confirm_theory, timeout, Verdict.PROVED)


def theory_statements(sources: Path = SOURCES) -> dict[str, str]:
    text = (sources / "Statements.v").read_text("utf-8")
    return {name: " ".join(statement.split()) for name, statement in _STATEMENT.findall(text)}


def read_proof(path: str | Path) -> Proof:
    """The file's statement and tactics. Only the tactics reach Coq as they were written."""
    try:
        with expanded(path).open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as UTF-8 text: {first_line(error)}") from None
    if len(text) > MAX_BYTES:
        raise InputError(f"{path} has over {MAX_BYTES:,} characters. Give an exported proof.")
    if (version := _FORMAT.search(text)) and int(version[1]) > PROOF_FORMAT:
        raise InputError(f"{path} has format {version[1]}, not {PROOF_FORMAT}. Upgrade ropeproof.")
    if _DIRECTION.search(text):
        raise InputError(f"{path} has a mark that changes the direction of text. Remove it.")
    code = _COMMENT.sub(" ", text).expandtabs().strip()
    if re.search(r'[^ -~\n]|"|\(\*', code):
        raise InputError(
            f"{path}: write no quotation mark or nested comment, "
            "and only plain ASCII outside comments."
        )
    match _SENTENCE_END.split(code):
        case [opening, first, "Proof", second, *tactics, "Qed" | "Admitted" as end, ""] if (
            _IMPORT.fullmatch(opening)
            and (theorem := _THEOREM.fullmatch(first))
            and (bits := _BITS.fullmatch(second))
        ):
            try:
                statement = read_statement(theorem[1])
            except InputError as error:
                raise InputError(
                    f"{path} does not state a bound as ropeproof writes one: {error}.\n"
                    "Coq could give it another meaning. Export the bound again."
                ) from None
            return Proof(statement, int(bits[1]), tactics if end == "Qed" else [])
    raise InputError(f"{path} is not one `Theorem bound` and its proof, as ropeproof writes them.")


def confirm_bound(proof: Proof, coq: Kernel) -> tuple[str, ...]:
    try:
        coq.run("Exported", proof.source)
    except RejectedError as error:  # its line numbers are not those of the user's file
        raise RejectedError(re.sub(r'^File "\./Exported\.v".*?Error: ', "", str(error))) from None
    return coq.assumptions(
        "From Ropeproof Require Exported.\nDefinition checked := Exported.bound."
    )


def confirm_theory(coq: Kernel) -> tuple[str, ...]:
    files = {path.stem: path.read_text("utf-8") for path in sorted(coq.sources.glob("*.v"))}
    terms = [f"@{file}.{name}" for file, text in files.items() for name in _LEMMA.findall(text)]
    proofs = [
        f"let _ := ({proof} : {kind}) in"
        for name in theory_statements(coq.sources)
        for proof, kind in (
            (name, f"Statements.{name}"),
            (f"Examples.{name}", f"Examples.can_be_met Statements.{name}"),
        )
    ]
    lemmas = (f"let _ := {term} in" for term in terms)
    opening = f"From Ropeproof Require {' '.join(files)}.\nImport Theorems.\nDefinition all :="
    coq.run("All", "\n".join([opening, *proofs, *lemmas, "I."]))
    return coq.assumptions("From Ropeproof Require All.\nDefinition checked := All.all.")


def _check(
    statements: dict[str, str],
    confirm: Callable[[Kernel], tuple[str, ...]],
    timeout: int,
    if_accepted: Verdict,
) -> ProofCheck:
    if not 1 <= timeout <= MAX_TIMEOUT:
        raise InputError(f"Give a timeout of 1 to {MAX_TIMEOUT:,} seconds, not {timeout}.")
    result = ProofCheck(Verdict.UNDECIDED, False, statements)
    try:
        with kernel(timeout) as coq:
            result = replace(result, coq=coq.version)
            return replace(result, assumptions=confirm(coq), accepted=True, verdict=if_accepted)
    except RejectedError as error:
        return replace(result, reason=str(error))
