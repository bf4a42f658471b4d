"""`ropeproof check-proof`: have Coq's kernel check an exported bound, or the theory."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ropeproof.verify.cli import options
from ropeproof.verify.cli.output import print_json, progress, say
from ropeproof.verify.coq.checking import TIMEOUT

if TYPE_CHECKING:
    from ropeproof.verify.coq.checking import ProofCheck

app = typer.Typer()


@app.command("check-proof")
def check_proof(
    file: Annotated[
        Path | None,
        typer.Argument(metavar="FILE.v", help="From --proof. Without it, the whole theory."),
    ] = None,
    timeout: Annotated[
        int | None, typer.Option(help="Stop Coq after so many seconds [300].")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Have Coq's kernel check an exported bound, or the theory.

    Coq must be installed. The exit status is 0 only if it accepts the file's theorem, which
    for a refuted bound is that the bound fails.

    Examples:
      ropeproof discrepancy index --bound "worst <= 20/n^2" --proof bound.v
      ropeproof check-proof bound.v
    """
    from ropeproof.verify import coq

    timeout = TIMEOUT if timeout is None else timeout
    progress("Coq compiles the library from its source first.")
    result = coq.check_theory(timeout) if file is None else coq.check_proof(file, timeout)
    if as_json:
        print_json({"file": file, "timeout": timeout}, result)
    elif result.accepted:
        _show(result, is_theory=file is None)
    else:
        say(f"Undecided: the proof is not accepted. That refutes nothing.\nWhy: {result.reason}.")
    raise typer.Exit(int(not result.accepted))


def _show(result: "ProofCheck", is_theory: bool) -> None:
    from ropeproof.verify.coq.kernel import AXIOMS

    accepted = f"the kernel of Coq {result.coq} accepted"
    if is_theory:
        say(f"Proved: {accepted} all {len(result.statements)} statements below.\n")
    elif result:
        say(f"Proved: {accepted} a proof that the bound holds.\n")
    else:
        say(f"Refuted: the bound is false, and {accepted} the counterexample (~ is not).\n")
    for line in result.statements if is_theory else result.statements["bound"].splitlines():
        say(f"  {line}")
    if is_theory:
        say("\nThe hypotheses of each can be met.")
    axioms = [name for name in result.assumptions if name in AXIOMS]
    say(f"\nAxioms of the real numbers: {len(axioms)}.")
    if others := len(result.assumptions) - len(axioms):
        say(f"Operations on the kernel's own integers, and their rules: {others}.")
    say("Nothing else is assumed. --json lists the names.")
