"""One setting's curve: its score on each test, and how it copies the needles at a text's start."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ropeproof.theory.support.results import Result
from ropeproof.verify.context.copying_heads import CopyingHead, Shielding
from ropeproof.verify.context.marks import DepthPoint
from ropeproof.verify.context.scores import Score
from ropeproof.verify.lengths.breaks import Band, Point
from ropeproof.verify.serving.configs import Parameters


@dataclass(frozen=True)
class ContextCurve(Result):
    rope: str
    """The setting as it was given, or `unchanged`."""
    rope_parameters: Parameters | None
    stated_length: int
    rule_length: int
    """The break that one would guess from the configuration alone."""
    is_static: bool
    """Otherwise its angles depend on the length, and all but `cached` is of inputs run whole."""
    tests: tuple[Score, ...] = ()
    rows: tuple[Point, ...] = ()
    """Of the far needles, as is all that follows."""
    depths: tuple[DepthPoint, ...] = ()
    cached: tuple[Point, ...] = ()
    """The same texts as `rows`, fed to a cache in chunks."""
    forecast: tuple[Point, ...] = ()
    """From other texts than `rows`."""
    measured_break: int | None = None
    measured_band: Band = None, None
    cached_break: int | None = None
    forecast_break: int | None = None
    forecast_band: Band = None, None
    no_forecast_reason: str | None = None
    heads: tuple[CopyingHead, ...] = ()
    """Followed in the real run if there is one, or else in the forecast."""
    shielding: Shielding | None = None

    def table(self) -> list[dict[str, Any]]:
        """A row for each length, measured or forecast."""
        rows = {row.n: measured_columns(row) for row in self.rows}
        for point in self.cached:
            rows[point.n]["cached_accuracy"] = point.accuracy
        for point in self.forecast:
            rows.setdefault(point.n, {})["forecast_accuracy"] = point.accuracy
        for deep in self.depths:
            rows[deep.n][f"accuracy_at_depth_{deep.depth}"] = deep.accuracy
        for n, columns in score_columns(self.tests):
            rows.setdefault(n, {}).update(columns)
        return [{"n": n, **rows[n]} for n in sorted(rows)]


def measured_columns(row: Point) -> dict[str, Any]:
    return {"accuracy": row.accuracy, "low": row.low, "high": row.high}


def score_columns(scores: Iterable[Score]) -> Iterator[tuple[int, dict[str, Any]]]:
    for score in scores:
        for row in score.rows:
            yield row.n, {f"{key}_{score.name}": x for key, x in measured_columns(row).items()}
        for kind, rows in {"cached": score.cached, "forecast": score.forecast}.items():
            yield from ((row.n, {f"{kind}_accuracy_{score.name}": row.accuracy}) for row in rows)
