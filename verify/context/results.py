"""What a study of a language model's context finds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from ropeproof.verify.context.curves import ContextCurve, measured_columns
from ropeproof.verify.context.extension import Finalist
from ropeproof.verify.serving.engines import Serving
from ropeproof.verify.showing.answers import Answer
from ropeproof.verify.showing.text import Lines


@dataclass(frozen=True)
class ContextStudy(Answer):
    short_accuracy: float
    """The unchanged model's, on the far needles at 256 tokens."""
    break_level: float | None
    """The accuracy on them below which a curve has broken. None if the model does not copy."""
    texts: int
    curves: tuple[ContextCurve, ...]
    """The unchanged model, then each setting."""
    target_length: int | None = None
    finalists: tuple[Finalist, ...] = ()
    recommended: Finalist | None = None
    out: Path | None = None
    """Where the recommended model was to be written."""
    serving: tuple[Serving, ...] = ()
    """For each engine, once it has been."""
    notes: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.out is None or bool(self.serving)

    @property
    def failure(self) -> str | None:
        return None if self else f"Nothing is recommended, so {self.out} was not written."

    def table(self) -> list[dict[str, Any]]:
        """A row for each setting and length, the finalists of a search included."""
        rows = {(curve.rope, row["n"]): row for curve in self.curves for row in curve.table()}
        for finalist in self.finalists:
            kind = "accuracy" if finalist.measured else "forecast_accuracy"
            for row, skills in zip(finalist.rows, finalist.skills, strict=True):
                own = measured_columns(row) if finalist.measured else {kind: row.accuracy}
                own |= {
                    k if k in ("n", "perplexity") else f"{kind}_{k}": x for k, x in skills.items()
                }
                rows[f"{finalist.rope}, on unseen text", row.n] = own
        return [{"rope": rope, "n": n, **row} for (rope, n), row in rows.items()]

    def lines(self) -> Lines:
        from ropeproof.verify.context.tables import context_lines

        return context_lines(self)

    def draw(self) -> Figure:
        from ropeproof.verify.context.plots import plot_context

        return plot_context(self)
