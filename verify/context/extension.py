"""The best RoPE setting for a longer input, confirmed as it would be served, on unseen text."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from transformers import PreTrainedConfig

from ropeproof.theory.support.results import Result
from ropeproof.verify.context.copying_heads import is_traced
from ropeproof.verify.context.long_model import Feeding, LongModel
from ropeproof.verify.context.marks import DepthPoint
from ropeproof.verify.context.scores import Score, Standard
from ropeproof.verify.context.search import SettingSearch
from ropeproof.verify.context.settings import rope_parameters
from ropeproof.verify.context.sheets import SHORT_RUN
from ropeproof.verify.context.skills import Loss, Scorecard
from ropeproof.verify.context.tests import TESTS
from ropeproof.verify.context.tests.base import ContextTest
from ropeproof.verify.context.tests.copying import PROSE
from ropeproof.verify.context.trials import NeedleTest, usual_lengths
from ropeproof.verify.lengths.breaks import Point
from ropeproof.verify.serving.configs import Parameters
from ropeproof.verify.serving.engines import ENGINES
from ropeproof.verify.support.confidence import exceeds

UNCHANGED, PER_PLANE = "unchanged", "per-plane"
LEAST_HELP = 0.05
"""A setting is recommended only if it adds this much to the tests' accuracy at the target."""


@dataclass(frozen=True)
class Finalist(Result):
    """A setting on unseen text, beside the unchanged model."""

    rope: str
    rope_parameters: Parameters | None
    measured: bool
    """Otherwise its figures are forecasts."""
    accuracy: float
    """At the target, on the needles of the hardest depth, as are `low` and `high`."""
    low: float
    high: float
    short_accuracy: float
    """On the far needles, at the shortest length."""
    perplexity: float
    """At the target, as are `depths`."""
    short_perplexity: float
    rows: tuple[Point, ...]
    """Of the far needles."""
    depths: tuple[DepthPoint, ...]
    tests: tuple[Score, ...]
    """Those that the search aimed at."""
    skills: tuple[dict[str, Any], ...]
    """At each `n`: the accuracy on those tests, on `copy` and on `near`, and the perplexity."""
    losses: tuple[Loss, ...]
    gain: float
    """The mean, over the tests aimed at, perplexity, and all lengths, of what it does better."""
    loss: float
    helps: bool
    """Whether it does better at the target, and gains more than it loses, beyond chance."""
    objection: str | None = field(repr=False)
    """Why it does not help."""
    config: PreTrainedConfig = field(repr=False, compare=False)


def split_test(test: NeedleTest, target: int, measured: bool) -> tuple[NeedleTest, NeedleTest]:
    """For the search and for the confirmation. They share no text and no word of a needle."""
    needed = target if measured else SHORT_RUN
    test.check_text(SHORT_RUN + needed, f"`target_length=` (the search keeps {SHORT_RUN} apart)")
    size = len(test.filler.ids)
    seen, unseen = test.filler.split(min(max(size // 4, SHORT_RUN), size - needed))
    return replace(test, filler=seen), replace(test, filler=unseen)


def find_finalists(
    model: LongModel, giving: NeedleTest, aims: Sequence[Standard], target: int, measured: bool
) -> tuple[Finalist, ...]:
    """The unchanged model, and what the search finds.

    The search has `copy` in place of a test that it cannot forecast. The settings then go through
    a cache. The unchanged model is run whole, which is its best: if its angles depend on the
    length, a cache would hide what a setting loses.
    """
    seen, unseen = split_test(giving, target, measured)
    foreseeable = [aim for aim in aims if not aim.test.why_no_forecast(giving.filler)]
    if not (aims := aims if measured else foreseeable):
        return ()
    sought = (aim.test if aim in foreseeable else TESTS["copy"] for aim in aims)
    search = SettingSearch(model, seen, [*dict.fromkeys(sought)], target)
    models, tests = {UNCHANGED: model} | contenders(search), [aim.test for aim in aims]
    shortest = max(aim.length for aim in aims)
    lengths = [shortest, *(n for n in usual_lengths(target) if n > shortest)]
    skills = [*dict.fromkeys([*tests, TESTS["copy"], TESTS["near"], PROSE])]
    cards = {}
    for rope, each in models.items():
        giving.progress(f"Confirming on unseen text: {rope}.")
        feeding: Feeding = "forecast" if not measured else "whole" if each is model else "cached"
        marks = unseen.run(each, [unseen.ask(skill, lengths) for skill in skills], feeding)
        cards[rope] = Scorecard(lengths, dict(zip(skills, marks, strict=True)))
    aims = [replace(aim, short=cards[UNCHANGED].marks[aim.test].at(shortest)) for aim in aims]
    return tuple(
        _finalist(rope, each.model.config, measured, aims, cards[rope], cards[UNCHANGED])
        for rope, each in models.items()
    )


def contenders(search: SettingSearch) -> dict[str, LongModel]:
    """The best standard setting, the best one that each engine can run, and per-plane factors."""
    ranked = search.standard_settings()
    names = [*ranked][:1]
    for engine in ENGINES:
        configs = ((name, model.model.config) for name, model in ranked.items())
        names += [name for name, each in configs if not engine.objection(each, search.target)][:1]
    planes = search.per_plane()
    return {name: ranked[name] for name in names} | ({PER_PLANE: planes} if planes else {})


def confirmed(finalists: Sequence[Finalist]) -> list[Finalist]:
    """Those that help, best first. A forecast confirms nothing."""
    helping = (each for each in finalists if each.helps and each.measured)
    return sorted(helping, key=lambda each: each.loss - each.gain)


def _finalist(
    rope: str,
    config: PreTrainedConfig,
    measured: bool,
    aims: Sequence[Standard],
    card: Scorecard,
    unchanged: Scorecard,
) -> Finalist:
    needles, perplexities = card.marks[TESTS["copy"]], card.figures(PROSE).tolist()
    rows, depths = needles.where(is_traced).points(), needles.at(card.lengths[-1]).depth_points()
    hardest = min(depths, key=lambda point: point.accuracy)
    columns = {"n": card.lengths} | {each.name: card.figures(each).tolist() for each in card.marks}
    gain, loss, objection = _judged([aim.test for aim in aims], card, unchanged)
    return Finalist(
        rope,
        rope_parameters(config),
        measured,
        hardest.accuracy,
        hardest.low,
        hardest.high,
        short_accuracy=rows[0].accuracy,
        perplexity=perplexities[-1],
        short_perplexity=perplexities[0],
        rows=rows,
        depths=tuple(point for point in depths if point.depth),
        tests=tuple(_score(aim, card, measured) for aim in aims),
        skills=tuple(
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ),
        losses=card.losses(unchanged),
        gain=gain,
        loss=loss,
        helps=objection is None,
        objection=objection,
        config=config,
    )


def _score(aim: Standard, card: Scorecard, measured: bool) -> Score:
    marks = card.marks[aim.test]
    score = aim.score(marks.at(aim.length))
    return (score.measuring if measured else score.forecasting)(marks, aim.reach(marks))


def _judged(
    tests: Sequence[ContextTest], card: Scorecard, unchanged: Scorecard
) -> tuple[float, float, str | None]:
    """The gain, the loss, and why the setting does not help, if it does not."""
    changes = np.array([card.changes(unchanged, skill) for skill in (*tests, PROSE)])
    at_target, overall = changes[:-1, -1].mean(0), changes.mean((0, 1))
    gain = float(changes.mean(2).clip(min=0).mean())
    loss = float(abs(changes.mean(2).clip(max=0).mean()))
    if loss >= gain:
        return gain, loss, "no setting gains more than it loses"
    if at_target.mean() < LEAST_HELP:
        return gain, loss, f"the best setting adds under {LEAST_HELP} to accuracy at the target"
    if not all(exceeds(by_text, 0 * by_text) for by_text in (at_target, overall)):
        return gain, loss, "the gain is within sampling error, and more samples may tell"
    return gain, loss, None
