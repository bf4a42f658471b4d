"""Accuracy against length: each test, the needles by their depth, and the heads' gaps."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import chain, cycle, islice

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from ropeproof.theory.support.arguments import checked
from ropeproof.theory.support.records import cut_to
from ropeproof.verify.context.curves import ContextCurve
from ropeproof.verify.context.findings import tokens
from ropeproof.verify.context.needles import DEPTHS
from ropeproof.verify.context.results import ContextStudy
from ropeproof.verify.context.scores import Reach
from ropeproof.verify.context.tests.copying import PROSE
from ropeproof.verify.lengths.plots import (
    FORECAST,
    MEASURED,
    WITH_BAND,
    against_length,
    draw_rows,
)
from ropeproof.verify.plotting import GREY, PALETTE, Panel, literal, panels

LONGEST_LABEL = 40
MARKERS = "os^"
"""One for each round of the palette."""
FORECAST_SHOWN = 2
"""A test's forecast is drawn to this many times its length, or the longest real run."""


@checked
def plot_context(study: ContextStudy) -> Figure:
    """A panel for each test, in two columns, so that `lookup` and `latest` stand side by side.

    Then what a search's finalists gain and lose, or else the far needles and the heads that copy.
    """
    own = study.curves[0]
    drawn: list[Panel] = [partial(plot_score, study, index) for index in drawn_tests(study)]
    if study.finalists:
        drawn += (partial(_plot_skill, study, s) for s in study.finalists[0].skills[0] if s != "n")
    elif "copy" in (score.name for score in own.tests):
        drawn += [partial(plot_settings, study)]
        drawn += [partial(plot_depths, own)] * bool(own.depths)
        drawn += [partial(plot_copying_heads, own)] * bool(own.heads)
    return in_two_columns(drawn)


def in_two_columns(drawn: Sequence[Panel]) -> Figure:
    columns = min(len(drawn), 2)
    rows = math.ceil(len(drawn) / columns)
    figure, grid = panels(
        rows, columns, (6.4 if columns == 1 else 10, 0.8 + 3 * rows), squeeze=False
    )
    for plot, ax in zip(drawn, grid.flat, strict=False):
        plot(ax)
    for ax in grid.flat[len(drawn) :]:
        ax.remove()
    return figure


def drawn_tests(study: ContextStudy) -> list[int]:
    """A test that was failed and not measured further is left out, unless all were."""
    scores = [*enumerate(study.curves[0].tests)]
    shown = [index for index, score in scores if len(score.rows) > 1 or score.forecast]
    return shown or [*range(len(scores))]


def plot_score(study: ContextStudy, index: int, ax: Axes) -> Axes:
    """Real runs are solid, with their 95% band, and forecasts are dashed."""
    scores = [curve.tests[index] for curve in study.curves]
    reached = FORECAST_SHOWN * max(score.forecast_length or 0 for score in scores)
    longest = max(reached, *(row.n for score in scores for row in score.rows), 1024)
    for curve, score, colour in zip(study.curves, scores, cycle(PALETTE)):
        name = _name(curve) if len(scores) > 1 else "measured" if score.rows else "forecast"
        if score.rows:
            draw_rows(ax, score.rows, f"{name}: {_reached(score.reach)}", colour)
        if score.cached:
            draw_rows(ax, score.cached, "through a cache", colour, "x:")
        if forecast := [point for point in score.forecast if point.n <= longest]:
            note = f"{'forecast' if score.rows else name}: {_reached(score.foreseen)}"
            draw_rows(ax, forecast, note, colour, FORECAST)
    own = scores[0]
    level, note = (own.level, "level to keep") if own.level else (own.guess, "a guess")
    ax.axhline(level, color=GREY, linewidth=0.8, linestyle=":", label=note)
    title = literal(f"{cut_to(own.name, LONGEST_LABEL)}: {own.asks}")
    return against_length(ax, WITH_BAND if own.rows else "Forecast accuracy", title)


def _reached(reach: Reach) -> str:
    return f"{tokens(reach)} tokens" if reach.length else "fails"


def _name(curve: ContextCurve) -> str:
    return literal(cut_to(curve.rope, LONGEST_LABEL))


def plot_settings(study: ContextStudy, ax: Axes) -> Axes:
    """The far needles."""
    for curve, colour in zip(study.curves, cycle(PALETTE)):
        name = _name(curve)
        if curve.rows:
            draw_rows(ax, curve.rows, f"{name}{_breaks(curve.measured_break)}", colour)
        if curve.cached:
            note = f"through a cache{_breaks(curve.cached_break)}"
            draw_rows(ax, curve.cached, note, colour, "x:")
        if curve.forecast:
            note = f"{'forecast' if curve.rows else name}{_breaks(curve.forecast_break)}"
            draw_rows(ax, curve.forecast, note, colour, FORECAST)
    if study.target_length:
        ax.axvline(study.target_length, color=GREY, linewidth=0.8, label="target length")
    if study.break_level:
        ax.axhline(study.break_level, color=GREY, linewidth=0.8, linestyle=":", label="break level")
    kind = WITH_BAND if study.curves[0].rows else "Forecast accuracy"
    return against_length(ax, kind, "Copying needles from the start of a text")


def plot_depths(curve: ContextCurve, ax: Axes) -> Axes:
    lines = {f"{d:.0%} in": [p for p in curve.depths if p.depth == d] for d in DEPTHS}
    for name, points in [("at the start", curve.rows), *lines.items()]:
        if points:
            draw_rows(ax, points, name, style=".-")
    return against_length(ax, "Accuracy", f"By the needle's depth ({literal(curve.rope)})")


def plot_copying_heads(curve: ContextCurve, ax: Axes) -> Axes:
    for number, head in enumerate(curve.heads):
        lengths, gaps = [row.n for row in head.rows], [row.gap for row in head.rows]
        style, name = f"{MARKERS[number // len(PALETTE)]}-", f"{head.layer}.{head.head}"
        ax.plot(lengths, gaps, style, markersize=3, label=f"{name} {head.pattern}")
    ax.axhline(0, color=GREY, linewidth=0.8, linestyle=":")
    title = f"The copying heads ({literal(curve.rope)}{'' if curve.rows else ', forecast'})"
    against_length(ax, "Gap: right logit less best rival's", title, is_share=False)
    ax.legend(fontsize="x-small", loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def _plot_skill(study: ContextStudy, skill: str, ax: Axes) -> Axes:
    """The unchanged model has the colour that `plot_settings` gives it, and no other does."""
    colours = chain(PALETTE[:1], islice(cycle(PALETTE), len(study.curves), None))
    for finalist, colour in zip(study.finalists, colours, strict=False):
        points = zip(*((point["n"], point[skill]) for point in finalist.skills), strict=True)
        name = finalist.rope + ": recommended" * (finalist is study.recommended)
        style = MEASURED if finalist.measured else FORECAST
        ax.plot(*points, style, markersize=3, color=colour, label=name)
    how = "on unseen text" if finalist.measured else "forecast"
    title = f"{literal(cut_to(skill, LONGEST_LABEL))}, {how}"
    if skill != PROSE.name:
        return against_length(ax, "Accuracy", title)
    ax.set_yscale("log")
    ax.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:,g}")
    ax.yaxis.set_minor_formatter(NullFormatter())
    return against_length(ax, "Perplexity (lower is better)", title, is_share=False)


def _breaks(length: int | None) -> str:
    return "" if length is None else f": breaks at {length:,}"
