"""The best RoPE setting for a longer input, confirmed as it would be served, on unseen text."""

from dataclasses import dataclass, field, replace

from ropeproof.theory.support.results import Result
from ropeproof.verify.context.long_model import Feeding, LongModel
from ropeproof.verify.context.passes import SHORT_RUN
from ropeproof.verify.context.search import SettingSearch
from ropeproof.verify.context.settings import Parameters, rope_parameters
from ropeproof.verify.context.skills import COPYING, Loss, Scorecard, SkillPoint, skill_endings
from ropeproof.verify.context.trials import DepthPoint, NeedleTest, depth_points, usual_lengths
from ropeproof.verify.lengths.breaks import Point
from ropeproof.verify.support.confidence import exceeds

UNCHANGED = "unchanged"
LEAST_HELP = 0.05
"""A setting is recommended only if it adds this much to copying at the target."""


@dataclass(frozen=True)
class Finalist(Result):
    """A setting on unseen text and needles, beside the unchanged model."""

    rope: str
    rope_parameters: Parameters | None
    measured: bool
    """Otherwise its figures past 512 tokens are forecasts."""
    accuracy: float
    """At the target, on the needles of the hardest depth, as are `low` and `high`."""
    low: float
    high: float
    short_accuracy: float
    """On the far needles, at 256 tokens."""
    perplexity: float
    """At the target, as are `depths`."""
    short_perplexity: float
    rows: tuple[Point, ...]
    """Of the far needles."""
    depths: tuple[DepthPoint, ...]
    skills: tuple[SkillPoint, ...]
    losses: tuple[Loss, ...]
    gain: float
    """The mean, over all skills and lengths, of what it does better."""
    loss: float
    helps: bool
    """Whether it copies better at the target, and gains more than it loses, beyond chance."""
    objection: str | None = field(repr=False)
    """Why it does not help."""


def split_test(test: NeedleTest, target: int, measured: bool) -> tuple[NeedleTest, NeedleTest]:
    """For the search and for the confirmation. They share no text and no word of a needle."""
    needed = target if measured else SHORT_RUN
    test.check_text(SHORT_RUN + needed, f"`target_length=` (the search keeps {SHORT_RUN} apart)")
    size = len(test.filler.ids)
    seen, unseen = test.filler.split(min(max(size // 4, SHORT_RUN), size - needed))
    return replace(test, filler=seen), replace(test, filler=unseen)


def find_finalists(
    model: LongModel, test: NeedleTest, target: int, measured: bool
) -> tuple[Finalist, ...]:
    """The unchanged model, the best standard setting, and the best factors for each plane.

    The settings go through a cache. The unchanged model is run whole, which is its best: if its
    angles depend on the length, a cache would hide what a setting loses.
    """
    seen, unseen = split_test(test, target, measured)
    models = {UNCHANGED: model} | SettingSearch(model, seen, target).best_settings()
    lengths, cards = usual_lengths(target), {}
    for rope, each in models.items():
        test.progress(f"Confirming on unseen text: {rope}.")
        feeding: Feeding = "forecast" if not measured else "whole" if each is model else "cached"
        results = unseen.run(each, lambda text, _: skill_endings(text, lengths), target, feeding)
        cards[rope] = Scorecard(lengths, results)
    return tuple(
        _finalist(rope, each, measured, cards[rope], cards[UNCHANGED])
        for rope, each in models.items()
    )


def recommend(finalists: tuple[Finalist, ...]) -> Finalist | None:
    """A forecast confirms nothing."""
    confirmed = (each for each in finalists if each.helps and each.measured)
    return max(confirmed, key=lambda each: each.gain - each.loss, default=None)


def _finalist(
    rope: str, model: LongModel, measured: bool, card: Scorecard, unchanged: Scorecard
) -> Finalist:
    target, skills, changes = card.lengths[-1], card.points(), card.changes(unchanged)
    rows = tuple(map(Point.of, card.lengths, (each.right for each in card.of("far"))))
    depths = depth_points(target, card.of("middle")[-1]) if measured else []
    hardest = min([rows[-1], *depths], key=lambda point: point.accuracy)
    at_target, overall = changes[: len(COPYING), -1].mean(0), changes.mean((0, 1))
    gain = float(changes.mean(2).clip(min=0).mean())
    loss = float(abs(changes.mean(2).clip(max=0).mean()))
    objection = None
    if loss >= gain:
        objection = "no setting gains more than it loses"
    elif at_target.mean() < LEAST_HELP:
        objection = f"the best setting adds under {LEAST_HELP} to copying at the target"
    elif not all(exceeds(by_text, 0 * by_text) for by_text in (at_target, overall)):
        objection = "the gain is within sampling error, and more samples may tell"
    return Finalist(
        rope,
        rope_parameters(model.model.config),
        measured,
        hardest.accuracy,
        hardest.low,
        hardest.high,
        short_accuracy=skills[0].far,
        perplexity=skills[-1].perplexity,
        short_perplexity=skills[0].perplexity,
        rows=rows,
        depths=tuple(depths),
        skills=skills,
        losses=card.losses(unchanged),
        gain=gain,
        loss=loss,
        helps=objection is None,
        objection=objection,
    )
