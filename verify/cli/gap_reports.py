"""What `discrepancy` finds and prints for a hand-made head: the verdict, and then the table."""

import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer

from ropeproof.theory import Discrepancy, InputError, OwnDiscrepancy, Ranges
from ropeproof.verify import Verdict
from ropeproof.verify.cli.output import print_table, progress, say
from ropeproof.verify.discrepancy import (
    BUDGET,
    MAX_ROWS,
    AngleRow,
    BoundResult,
    DiscrepancyTable,
    OwnRow,
    Row,
    Subject,
    best_angles,
    decide_bound,
    discrepancy_table,
    plot_discrepancy,
)
from ropeproof.verify.serialise import write_csv

CURVE_POINTS = 120
DIGITS = 7
LONGEST_SHOWN = 200  # characters of an input
ANGLE_ROWS = 12
WORK_PER_CELL = 40
"""Of `--budget`, in the search for the best angle. Beside a bound, that search gets a fifth."""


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
        """With its proof written, if one is asked for."""
        if self.bound is None:
            if self.proof:
                raise InputError("--proof writes the proof of a bound. Give --bound too.")
            return None
        budget = self.budget or BUDGET
        result = decide_bound(
            self.subject, self.bound, self.lengths, budget, options, angles=self.angles
        )
        if self.proof:
            from ropeproof.verify.coq import export_proof

            export_proof(self.proof, self.subject, result)
        return result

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

    @property
    def settings(self) -> dict[str, Any]:
        asked = {"bound": self.bound, "proof": self.proof}
        return {"lengths": str(self.lengths), "points": self.points} | asked


def exit_by(result: BoundResult | None) -> None:
    if result and result.verdict != Verdict.PROVED:
        raise typer.Exit(1)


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


def show_bound(result: BoundResult | None, proof: Path | None) -> None:
    if result is None:
        return
    say(f"{result.claim}: {result.verdict}\n  {result.scope}")
    if result.reason:
        say(f"  Why: {result.reason}.")
    if witness := result.witness:
        if not math.isnan(witness.lesser + witness.greater):
            say(f"  It would need {witness.lesser:.12g} to be below {witness.greater:.12g}.")
        if witness.tokens and len(witness.tokens) <= LONGEST_SHOWN:
            say(f"  Input: {witness.tokens}")
        say(f"  Replay: {witness.command}")
    if proof:
        say(f"  Coq has not run. To check it: ropeproof check-proof {shlex.quote(str(proof))}")
    say()


def show_table(
    table: DiscrepancyTable, beta_note: str | None = None, notes: Sequence[str] = ()
) -> None:
    say("\n".join([table.title, *notes]))
    say("worst: the least gap over valid inputs. best: the greatest, as in Definition 3.1.\n")
    rows = [_cells(row, beta_note is not None) for row in table.rows]
    shown = [name for name in rows[0] if any(row[name] is not None for row in rows)]
    print_table(shown, ([row[name] for name in shown] for row in rows), DIGITS)
    say()
    missing: dict[str, dict[str, None]] = {}
    for row in table.rows:
        for column, reason in row.reasons.items():
            if not (table.construction == OwnDiscrepancy.name and column.endswith("_bound")):
                missing.setdefault(reason, {})[column] = None
    for reason, names in missing.items():
        say(f"No value for {', '.join(names)}: {reason}.")
    if beta_note:
        say(beta_note)
    if table.drifts:
        say(f"Last safe length: {table.last_safe_length or table.reasons['last_safe_length']}.")
    if failing := first_failing(table):
        say(f"At n = {failing.n}, a rival ties or wins on: {failing.witness}")


def first_failing(table: DiscrepancyTable) -> Row | None:
    return next((row for row in table.rows if row.witness), None)


def _cells(row: Row, has_both_betas: bool) -> dict[str, Any]:
    cells: dict[str, Any] = {"n": row.n}
    if isinstance(row, AngleRow):
        exact = row.theta if len(row.theta) <= 24 else None
        cells |= {
            "best θ": row.theta_float,
            "exactly": exact,
            "worst at any θ ≤": row.worst_at_most,
        }
    names = ["worst", "best", "printed_bound", "sharp_bound", "least_beta"]
    cells |= {name: getattr(row, name) for name in names + ["least_beta_all"] * has_both_betas}
    if isinstance(row, OwnRow):
        if row.least_beta is None and row.least_beta_range:
            cells["least_beta"] = "{:.4g} to {:.4g}".format(*row.least_beta_range)
        inputs = {"worst input": row.worst_input, "best input": row.best_input}
        cells |= {name: x and (x if len(x) <= 44 else "(see --json)") for name, x in inputs.items()}
    return cells | {"over printed": " ".join(row.violations) or None}
