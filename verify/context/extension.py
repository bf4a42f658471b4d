"""The best RoPE setting for a longer input, confirmed on text that the search did not see."""

from dataclasses import dataclass, replace

import numpy as np

from ropeproof.theory import Result
from ropeproof.verify.confidence import exceeds
from ropeproof.verify.context.long_model import LongModel
from ropeproof.verify.context.needles import Ending, Haystack, depths_at
from ropeproof.verify.context.passes import SHORT_RUN
from ropeproof.verify.context.search import SEARCH_TEXTS, Search
from ropeproof.verify.context.settings import Parameters, rope_parameters
from ropeproof.verify.context.trials import (
    SHORT,
    DepthPoint,
    NeedleTest,
    Results,
    depth_points,
    usual_lengths,
)
from ropeproof.verify.lengths import Point

UNCHANGED, PER_PLANE = "unchanged", "per-plane"
LEAST_HELP = 0.05
"""A setting is recommended only if it adds this much accuracy at the target."""


@dataclass(frozen=True)
class Finalist(Result):
    """A setting on unseen text and needles."""

    rope: str
    rope_parameters: Parameters | None
    measured: bool
    """Otherwise its figures past 512 tokens are forecasts."""
    accuracy: float
    """At the target, as are `low`, `high`, `depths` and `perplexity`."""
    low: float
    high: float
    short_accuracy: float
    """At 256 tokens."""
    perplexity: float | None
    """Of the filler's last tokens: a setting might copy well, and spoil all else."""
    short_perplexity: float
    rows: tuple[Point, ...]
    depths: tuple[DepthPoint, ...]


@dataclass(frozen=True)
class Extension(Result):
    finalists: tuple[Finalist, ...] = ()
    """The unchanged model, the best standard setting, and the best factors for each plane."""
    recommended: Finalist | None = None

    def table(self) -> tuple[Finalist, ...]:
        return self.finalists


def split_test(test: NeedleTest, target: int, measured: bool) -> tuple[NeedleTest, NeedleTest]:
    """For the search and for the confirmation. They share no text and no word of a needle."""
    needed = target if measured else SHORT_RUN
    test.check_text(SHORT_RUN + needed, f"--target-length (the search keeps {SHORT_RUN} apart)")
    size = len(test.filler.ids)
    seen, unseen = test.filler.split(min(max(size // 4, SHORT_RUN), size - needed))
    return replace(test, filler=seen), replace(test, filler=unseen)


def extend(model: LongModel, test: NeedleTest, target: int, measured: bool = True) -> Extension:
    """Search with the forecast, then run the finalists for real, unless not `measured`."""
    seen, unseen = split_test(test, target, measured)
    search, models = Search(model, seen, target), {UNCHANGED: model}
    if standard := search.best_standard():
        models[standard] = model.under(standard)
    everywhere = range(SEARCH_TEXTS)
    start = max(models.values(), key=lambda each: search.scores(each, everywhere).mean())
    if factors := search.best_factors(start):
        models[PER_PLANE] = model.under(factors)
    (own, before), *others = (_confirm(*each, unseen, target, measured) for each in models.items())
    helpful = [
        finalist
        for finalist, after in others
        if finalist.accuracy >= own.accuracy + LEAST_HELP and exceeds(after.shares, before.shares)
    ]
    best = max(helpful, key=lambda finalist: finalist.accuracy, default=None)
    return Extension((own, *(finalist for finalist, _ in others)), best)


def _confirm(
    rope: str, model: LongModel, test: NeedleTest, target: int, measured: bool
) -> tuple[Finalist, Results]:
    test.progress(f"Confirming on unseen text: {rope}.")
    lengths = usual_lengths(target)
    whole = measured and bool(depths_at(target))

    def ask(text: Haystack, _: int) -> list[Ending]:
        extra = [text.deep_ending(target), text.prose_ending(target)] if whole else []
        return [*map(text.far_ending, lengths), text.prose_ending(SHORT), *extra]

    results = test.run(model, ask, target, forecast=not measured)
    far, (short_prose, *extra) = results[: len(lengths)], results[len(lengths) :]
    rows = tuple(Point.of(n, each.right) for n, each in zip(lengths, far, strict=True))
    finalist = Finalist(
        rope,
        rope_parameters(model.model.config),
        measured,
        rows[-1].accuracy,
        rows[-1].low,
        rows[-1].high,
        short_accuracy=rows[0].accuracy,
        perplexity=_perplexity(extra[1]) if whole else None,
        short_perplexity=_perplexity(short_prose),
        rows=rows,
        depths=tuple(depth_points(target, extra[0])) if whole else (),
    )
    return finalist, far[-1]


def _perplexity(prose: Results) -> float:
    return float(np.exp(-prose.log_probability.mean(dtype=np.float64)))
