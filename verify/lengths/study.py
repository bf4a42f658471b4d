"""All that `ropeproof lengths` finds out about a task's model: its curve, and the forecast."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes

from ropeproof.theory import InputError, RunError
from ropeproof.theory.support.arguments import checked
from ropeproof.theory.support.ranges import Lengths, listed_lengths
from ropeproof.theory.tasks.base import BaseTask, Placement
from ropeproof.theory.tasks.naming import TaskLike
from ropeproof.verify.lengths.breaks import LEVEL, Break
from ropeproof.verify.lengths.curve import (
    PREFIXES,
    SAMPLES,
    Curve,
    TaskPoint,
    accuracy_curve,
    check_curve,
)
from ropeproof.verify.lengths.forecasts import HORIZON, Forecast, forecast
from ropeproof.verify.lengths.plots import plot_curve, plot_forecast
from ropeproof.verify.models.opened import Model
from ropeproof.verify.models.task_model import TaskModel
from ropeproof.verify.showing.answers import Answer
from ropeproof.verify.showing.text import Lines, Table
from ropeproof.verify.support.progress import Progress, silent

MOST_LISTED = 3
COLUMNS = ("n", "accuracy", "low", "high", "worst hop", "cut input", "samples", "prefixes")
USUAL_LONGEST, USUAL_LONGEST_WHOLE = 3000, 512
"""The second is for a task whose instances share no prefixes, and so are run whole."""


@dataclass(frozen=True)
class LengthStudy(Answer):
    trained_length: int
    lengths: list[int]
    curve: Curve
    """It has no rows if only the forecast was asked for."""
    forecast: Forecast | None
    no_forecast_reason: str | None
    answer: Placement

    def table(self) -> Sequence[Any]:
        tried = self.forecast.accuracy.items() if self.forecast else ()
        return self.curve.rows or [{"n": n, "forecast_accuracy": share} for n, share in tried]

    def sentences(self) -> list[str]:
        """Where accuracy falls, as measured and as forecast. The first says where answers stood."""
        said = [f"No forecast. {self.no_forecast_reason}"]
        if self.forecast:
            near = self.answer == "near" and not self.curve.rows
            said = [f"Forecast{_placed(self.trained_length) * near}: {_foreseen(self.forecast)}"]
        if not self.curve.rows:
            return said
        measured = (
            f"Measured{_placed(self.curve.reach)}: accuracy {Break(self.curve.rows).course()}"
        )
        return [f"{measured} {_baseline(self.curve, self.trained_length)}".rstrip(), *said]

    def findings(self) -> dict[str, Any]:
        return {
            "rows": self.curve.rows,
            "measured_break": self.curve.falls_below(),
            "forecast_break": self.forecast and self.forecast.length,
            "forecast_head": self.forecast and self.forecast.first_head,
            "forecast": self.forecast,
            "no_forecast_reason": self.no_forecast_reason,
        }

    def lines(self) -> Lines:
        def cells(row: TaskPoint) -> list[object]:
            shares = row.accuracy, row.low, row.high, row.worst_hop, row.cut
            return [row.n, *(f"{share:.3f}" for share in shares), row.samples, row.prefixes]

        yield "\n".join(self.sentences())
        if heads := self.forecast and self.forecast.heads[:MOST_LISTED]:
            losses = ", ".join(f"{h.loss:.3f} (layer {h.layer}, head {h.head})" for h in heads)
            yield f"Heads often leak together. Alone, they cost the answer's probability {losses}."
        if rows := self.curve.rows:
            yield ""
            yield Table(COLUMNS, map(cells, rows))
            shared = any(row.prefixes < row.samples for row in rows)
            counted = "prefixes, not samples" if shared else "samples"
            yield f"\nThe 95% intervals count {counted}, and more of those narrow them."
            kept = self.trained_length
            yield f"The baseline, cut input, gives the model only the last {kept} tokens."

    def draw(self, ax: Axes | None = None) -> Axes:
        """The curve if it was measured, and else the forecast."""
        if self.forecast and not self.curve.rows:
            return plot_forecast(self.forecast, ax)
        return plot_curve(self.curve, self.forecast.length if self.forecast else None, ax)


@checked
def study_lengths(
    model: Model,
    lengths: Lengths = (),
    *,
    task: TaskLike | None = None,
    forecast_only: bool = False,
    answer: Placement = "near",
    samples: int = SAMPLES,
    prefixes: int = PREFIXES,
    seed: int = 0,
    progress: Progress = silent,
) -> LengthStudy:
    """By default up to 3,000 tokens, or 512 if the task's instances share no prefixes."""
    model = TaskModel.of(model, task)
    shortest = model.task.length
    chosen = listed_lengths(lengths) or listed_lengths(f"{shortest}..{usual_longest(model.task)}")
    check_curve(model, chosen, samples, prefixes, answer)

    foreseen, reason, curve = None, None, Curve(model.task.name, ())
    progress(f"Forecasting from runs of {shortest} tokens.")
    try:
        foreseen = forecast(model, samples, seed, max(HORIZON, chosen[-1]), answer)
    except (InputError, RunError) as error:
        if forecast_only:
            raise
        reason = str(error).splitlines()[0]
    if not forecast_only:
        curve = accuracy_curve(model, chosen, samples, seed, prefixes, progress, answer)
    return LengthStudy(shortest, chosen, curve, foreseen, reason, answer)


def usual_longest(task: BaseTask) -> int:
    return max(USUAL_LONGEST if task.shares_prefixes else USUAL_LONGEST_WHOLE, 2 * task.length)


def _placed(reach: int) -> str:
    return f", with every answer among the last {reach:,} tokens"


def _baseline(curve: Curve, trained_length: int) -> str:
    if (last := curve.rows[-1]).n == trained_length:
        return ""
    compared = (
        f"{last.n:,} tokens, the model gets {last.accuracy:.0%}, and {last.cut:.0%} if it is given "
        f"only the last {trained_length:,}."
    )
    if curve.reach > trained_length:
        return f"At {compared}"
    return f"That tests ignoring a prefix, not fetching from far back: at {compared}"


def _foreseen(foreseen: Forecast) -> str:
    if foreseen.length is None:
        return f"accuracy stays at {LEVEL:.0%} or more up to {foreseen.horizon:,} tokens."
    if (head := foreseen.first_head) is None:
        return f"accuracy is below {LEVEL:.0%} already at {foreseen.length:,} tokens."
    return (
        f"accuracy falls below {LEVEL:.0%} at about {foreseen.length:,} tokens. "
        f"Layer {head.layer}, head {head.head} is the likeliest to give way first."
    )
