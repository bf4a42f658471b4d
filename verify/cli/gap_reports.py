"""What `discrepancy` finds and prints for a hand-made head: the verdict, and then the table."""

import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer

from ropeproof.theory import InputError
from ropeproof.theory.discrepancy.base import Discrepancy
from ropeproof.theory.exact.expressions import sides_in_words
from ropeproof.theory.own.gaps import OwnDiscrepancy
from ropeproof.theory.support.ranges import Ranges
from ropeproof.verify import Verdict
from ropeproof.verify.cli.output import print_table, progress, say, say_whole
from ropeproof.verify.discrepancy.bounds import BUDGET, BoundResult, decide_bound
from ropeproof.verify.discrepancy.plots import plot_discrepancy
from ropeproof.verify.discrepancy.subjects import Subject
from ropeproof.verify.discrepancy.table import (
    MAX_ROWS,
    AngleRow,
    DiscrepancyTable,
    OwnRow,
    Row,
    best_angles,
    discrepancy_table,
)
from ropeproof.verify.support.serialise import write_csv

CURVE_POINTS = 120
DIGITS = 5
"""As many as fit beside a length of 10¹⁸. CSV and JSON have them all."""
LONGEST_SHOWN, LONGEST_IN_A_CELL = 200, 44  # characters of an input
ANGLE_ROWS = 12
WORK_PER_CELL = 40
"""Of `--budget`, in the search for the best angle. Beside a bound, that search gets a fifth."""
STANDING = {
    Verdict.PROVED: "holds for",
    Verdict.REFUTED: "is false for",
    Verdict.UNDECIDED: "is neither proved nor refuted for",
}
MEANINGS = {
    "worst": "the wanted token's least lead in logits, over valid inputs of n tokens.",
    "best": "the greatest gap between the top two logits: the paper's discrepancy.",
    "printed_bound": "the paper's bound on best (Theorem 3.2), for some n and θ.",
    "sharp_bound": "a true bound on worst, which some angle attains.",
    "least_beta": "the softmax needs its logits multiplied by more than this.",
}
HEADERS = {
    "printed_bound": "printed\nbound",
    "sharp_bound": "sharp\nbound",
    "least_beta": "least\nbeta",
    "least_beta_all": "least\nbeta all",
}


@dataclass(frozen=True)
class Request:
    subject: Subject
    lengths: Ranges
    angles: str | None
    points: int
    bound: str | None
    budget: int | None
    proof: Path | None

    def verdict(self, options: str | None = None) -> BoundResult | None:
        if self.bound is None:
            if self.proof:
                raise InputError("--proof writes the proof of a bound. Give --bound too.")
            return None
        budget = self.budget or BUDGET
        return decide_bound(
            self.subject, self.bound, self.lengths, budget, options, angles=self.angles
        )

    def table(self) -> DiscrepancyTable:
        if self.angles is None:
            return discrepancy_table(self.subject, self.lengths, self.points, progress=progress)
        assert isinstance(self.subject, Discrepancy)
        cells = (self.budget or BUDGET) // WORK_PER_CELL // (5 if self.bound else 1)
        points = min(self.points, ANGLE_ROWS)
        return best_angles(
            self.subject, self.angles, self.lengths, points, cells, progress=progress
        )

    def save(
        self, table: DiscrepancyTable, csv: Path | None, plot: Path | None, width: float | None
    ) -> None:
        if csv:
            write_csv(csv, table.rows)
        if plot:
            from ropeproof.verify.plotting import save_figure

            if self.angles is None and not callable(self.subject):  # else each length costs more
                finer = max(self.points, min(CURVE_POINTS, MAX_ROWS // len(self.lengths.spans)))
                table = discrepancy_table(
                    self.subject, self.lengths, finer, curve=True, progress=progress
                )
            save_figure(plot_discrepancy(table), plot, width=width)

    def finish(self, result: BoundResult | None, as_json: bool) -> None:
        """Write the proof, if one is asked for, and exit as the verdict says."""
        if result is None:
            return
        if self.proof:
            from ropeproof.verify.coq.export import export_proof

            export_proof(self.proof, self.subject, result)
            if not as_json:
                say("\nThe proof is written. To have Coq check it:")
                say_whole(f"ropeproof check-proof {shlex.quote(str(self.proof))}")
        if not result:
            raise typer.Exit(1)

    @property
    def settings(self) -> dict[str, Any]:
        asked = {"bound": self.bound, "proof": self.proof}
        return {"lengths": str(self.lengths), "points": self.points} | asked


def model_notes(table: DiscrepancyTable, varies: bool) -> list[str]:
    """How the model's settings enter the numbers."""
    scale, first = sum(table.weights), table.rows[0].n
    notes = ["Unrotated dimensions are left out, unless --head or --weights gives them weight."]
    if 0 in table.angles:
        share = table.weights[table.angles.index(0)] / scale
        notes = [
            f"Unrotated dimensions count as a plane of angle 0, with {share:.1%} of the weight."
        ]
    if not math.isclose(scale, 1):
        where = f" at n = {first}" if varies else ""
        notes.append(
            f"The gaps include the model's gain on its logits: a factor of {scale:.6g}{where}."
        )
    if varies:
        notes.append("Each row has the angles, gain and mask that the model uses at its length.")
    if reach := table.window or table.chunk:
        notes.append(f"Past n = {reach}, an input whose target is out of sight fails at any β.")
    return notes


def show(
    result: BoundResult | None,
    table: DiscrepancyTable,
    beta_note: str | None = None,
    notes: Sequence[str] = (),
) -> None:
    if result is not None:
        _show_bound(result)
    say(_trend(table) if result is None else f"\nThe gaps of {table.title}:")
    say("".join(f"{note}\n" for note in notes))
    _show_table(table, beta_note)


def first_failing(table: DiscrepancyTable) -> Row | None:
    return next((row for row in table.rows if row.witness), None)


def _show_bound(result: BoundResult) -> None:
    say(f"{result.verdict.capitalize()}: {result.claim} {STANDING[result.verdict]} {result.scope}.")
    if result.reason:
        say(f"Why: {result.reason}.")
    if witness := result.witness:
        if not math.isnan(witness.lesser + witness.greater):
            sides = sides_in_words(result.claim, witness.lesser, witness.greater)
            say(f"At n = {witness.n}, {sides}.")
        if witness.tokens and len(witness.tokens) <= LONGEST_SHOWN:
            say("The input:")
            say_whole(witness.tokens)
        if witness.command:
            say("To replay it:")
            say_whole(witness.command)
    if result.verdict == Verdict.PROVED:
        say("That rests on interval arithmetic and written arguments. Coq has not run.")


def _trend(table: DiscrepancyTable) -> str:
    """Of the first and last rows alone: nothing is said of the lengths between."""
    known = [(row.n, row.worst) for row in table.rows if row.worst is not None]
    if not known:
        return f"No worst gap was found at these lengths, for {table.title}."
    ends = " and ".join(f"{gap:.{DIGITS}g} at n = {n}" for n, gap in sorted({known[0], known[-1]}))
    found = " at the best angle found" if isinstance(table.rows[0], AngleRow) else ""
    last = table.last_safe_length
    safe = f", and stays positive up to n = {last}" if last and known[0][0] <= last else ""
    return f"The worst gap{found} is {ends}{safe}, for {table.title}."


def _show_table(table: DiscrepancyTable, beta_note: str | None) -> None:
    shown = _print_known([_gaps(row, beta_note is not None) for row in table.rows])
    say("".join(f"\n{name}: {MEANINGS[name]}" for name in MEANINGS if name in shown))
    if any(row.violations for row in table.rows):
        say("*: over the printed bound, at a length where the paper claims it.")
    if beta_note:
        say(beta_note)
    missing: dict[str, dict[str, None]] = {}
    for row in table.rows:
        for column, reason in row.reasons.items():
            if not (table.construction == OwnDiscrepancy.name and column.endswith("_bound")):
                missing.setdefault(reason, {})[column] = None
    for reason, names in missing.items():
        say(f"No value for {', '.join(names)}: {reason}.")
    if angles := [_angle(row) for row in table.rows if isinstance(row, AngleRow)]:
        say("\nThe best angle found at each length:")
        _print_known(angles)
    elif table.drifts:
        say(f"Last safe length: {table.last_safe_length or table.reasons['last_safe_length']}.")
    own = [row for row in table.rows if isinstance(row, OwnRow)]
    if any(row.worst_input or row.best_input for row in own):
        say("\nInputs that have those gaps, where x*3 is three copies of x:")
        _print_known([_inputs(row) for row in own])
    if failing := first_failing(table):
        say(f"\nAt n = {failing.n}, a rival ties or wins on:")
        say_whole(str(failing.witness))


def _print_known(rows: Sequence[dict[str, Any]]) -> list[str]:
    """Print the columns that have a value, and return their names."""
    shown = [name for name in rows[0] if any(row[name] is not None for row in rows)]
    headers = [HEADERS.get(name, name) for name in shown]
    print_table(headers, ([row[name] for name in shown] for row in rows), DIGITS)
    return shown


def _gaps(row: Row, has_both_betas: bool) -> dict[str, Any]:
    names = ["n", "worst", "best", "printed_bound", "sharp_bound", "least_beta"]
    cells = {name: getattr(row, name) for name in names + ["least_beta_all"] * has_both_betas}
    cells |= {name: f"{cells[name]:.{DIGITS}g}*" for name in row.violations if cells[name]}
    if isinstance(row, OwnRow) and row.least_beta is None and row.least_beta_range:
        cells["least_beta"] = "{:.4g} to {:.4g}".format(*row.least_beta_range)
    return cells


def _angle(row: AngleRow) -> dict[str, Any]:
    exact = row.theta if len(row.theta) <= 24 else None
    return {
        "n": row.n,
        "θ": row.theta_float,
        "exactly": exact,
        "worst at any θ ≤": row.worst_at_most,
    }


def _inputs(row: OwnRow) -> dict[str, Any]:
    inputs = {"worst": row.worst_input, "best": row.best_input}
    return {"n": row.n} | {
        name: text and (text if len(text) <= LONGEST_IN_A_CELL else "(see --json)")
        for name, text in inputs.items()
    }
