"""One setting's curve: the forecast, the real run, and the heads in both."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ropeproof.theory.support.results import Result
from ropeproof.verify.context.copying_heads import (
    CopyingHead,
    HeadWatch,
    Ranking,
    Shielding,
    shielding,
)
from ropeproof.verify.context.long_model import LongModel
from ropeproof.verify.context.needles import SHORTEST, Ending, Haystack, depths_at
from ropeproof.verify.context.passes import NEAR
from ropeproof.verify.context.settings import Parameters, rope_parameters
from ropeproof.verify.context.trials import DepthPoint, NeedleTest, depth_points
from ropeproof.verify.lengths.breaks import Band, Break, Point

LEAST_ACCURACY = 0.1
"""A model that has less at 256 tokens does not copy, and so has no break."""
PAST_THE_BREAK = 1.1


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
    rows: tuple[Point, ...] = ()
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
        return [{"n": n, **row} for n, row in rows.items()]


def measured_columns(row: Point) -> dict[str, Any]:
    return {"accuracy": row.accuracy, "low": row.low, "high": row.high}


@dataclass(frozen=True)
class Examiner:
    """Gives every setting the same test, and judges its break by the unchanged model."""

    test: NeedleTest
    ranking: Ranking
    share: float

    @property
    def level(self) -> float | None:
        """The accuracy below which a curve has broken."""
        accuracy = self.ranking.accuracy
        return self.share * accuracy if accuracy >= LEAST_ACCURACY else None

    def curve(
        self, rope: str, model: LongModel, measured: Sequence[int], forecast: Sequence[int]
    ) -> ContextCurve:
        guesses = model.stated_length, model.rule_length
        curve = ContextCurve(rope, rope_parameters(model.model.config), *guesses, model.is_static)
        if reason := model.why_in_order:
            curve = replace(curve, no_forecast_reason=reason)
        elif forecast:
            curve = self._forecast(curve, model, forecast)
        if measured:
            curve = self._measure(curve, model, measured)
        if measured and not model.is_static and not reason:
            cached = self.test.measure(model, measured, "cached")
            curve = replace(curve, cached=cached, cached_break=Break(cached, self.level).length)
        return curve

    def _forecast(
        self, curve: ContextCurve, model: LongModel, lengths: Sequence[int]
    ) -> ContextCurve:
        watch = HeadWatch(self.ranking.named)
        other_texts = replace(self.test, skipped=self.test.texts)
        points = other_texts.measure(model, lengths, "forecast", watch)
        fall = Break(points, self.level)
        return replace(
            curve,
            forecast=points,
            forecast_break=fall.length,
            forecast_band=fall.band,
            heads=watch.followed(self.share),
        )

    def _measure(
        self, curve: ContextCurve, model: LongModel, lengths: Sequence[int]
    ) -> ContextCurve:
        """Heads are shielded in the same pass, so the forecast says at which length."""
        expected = PAST_THE_BREAK * (curve.forecast_break or lengths[-1])
        broken = next((n for n in lengths if n >= expected), lengths[-1])
        deep = [n for n in lengths if depths_at(n)]

        def ask(text: Haystack, index: int) -> list[Ending]:
            endings = [*map(text.far_ending, lengths), *map(text.deep_ending, deep)]
            if not (self.level and self.ranking.named and broken > SHORTEST + NEAR):
                return endings
            rng = np.random.default_rng([self.test.seed, index, 1])
            return endings + self.ranking.shields(text.far_ending(broken), rng)

        watch = HeadWatch(self.ranking.named)
        results = iter(self.test.run(model, ask, lengths[-1], watch=watch))
        far = {n: next(results) for n in lengths}
        depths = [point for n in deep for point in depth_points(n, next(results))]
        rows = tuple(Point.of(n, each.right) for n, each in far.items())
        shielded, fall = [*results], Break(rows, self.level)
        return replace(
            curve,
            rows=rows,
            depths=tuple(depths),
            measured_break=fall.length,
            measured_band=fall.band,
            heads=watch.followed(self.share),
            shielding=shielding(broken, far[broken], shielded)
            if shielded and fall.length
            else None,
        )
