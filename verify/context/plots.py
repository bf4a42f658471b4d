"""Copying against length: the settings side by side, the needle's depth, and the heads' gaps."""

from functools import partial
from itertools import chain, cycle, islice

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from ropeproof.theory.support.arguments import checked
from ropeproof.verify.context.advice import NAMES
from ropeproof.verify.context.curves import ContextCurve
from ropeproof.verify.context.needles import DEPTHS
from ropeproof.verify.context.skills import COPYING, SKILLS
from ropeproof.verify.context.study import ContextStudy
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


@checked
def plot_context(study: ContextStudy) -> Figure:
    """Every curve. Below it, what a search's finalists gain and lose, or else the unchanged model
    by depth and by head, where those are known.
    """
    own = study.curves[0]
    details: list[Panel] = []
    if study.finalists:
        details += (partial(_plot_skill, study, skill) for skill in SKILLS)
    else:
        details += [partial(plot_depths, own)] * bool(own.depths)
        details += [partial(plot_copying_heads, own)] * bool(own.heads)
    if not details:
        figure, ax = panels(1, 1, (9, 4.2))
        plot_settings(study, ax)
        return figure
    columns = min(len(details), 2)
    heights = [4.2, *[3.2] * (len(details) // columns)]
    size = 9, sum(heights)
    figure, grid = panels(len(heights), columns, size, squeeze=False, height_ratios=heights)
    top, *spare = grid[0]
    top.set_subplotspec(top.get_gridspec()[0, :])
    for ax in spare:
        ax.remove()
    plot_settings(study, top)
    for plot, ax in zip(details, grid[1:].flat, strict=True):
        plot(ax)
    return figure


def plot_settings(study: ContextStudy, ax: Axes) -> Axes:
    """Real runs are solid, with their 95% band, and forecasts are dashed."""
    for curve, colour in zip(study.curves, cycle(PALETTE)):
        name = curve.rope if len(curve.rope) <= LONGEST_LABEL else f"{curve.rope:.{LONGEST_LABEL}}…"
        if curve.rows:
            draw_rows(ax, curve.rows, f"{literal(name)}{_breaks(curve.measured_break)}", colour)
        if curve.cached:
            note = f"through a cache{_breaks(curve.cached_break)}"
            draw_rows(ax, curve.cached, note, colour, "x:")
        if curve.forecast:
            note = f"{'forecast' if curve.rows else literal(name)}{_breaks(curve.forecast_break)}"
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
        points = zip(*((point.n, getattr(point, skill)) for point in finalist.skills), strict=True)
        name = finalist.rope + ": recommended" * (finalist is study.recommended)
        style = MEASURED if finalist.measured else FORECAST
        ax.plot(*points, style, markersize=3, color=colour, label=name)
    title = f"{NAMES[skill].capitalize()}, {'on unseen text' if finalist.measured else 'forecast'}"
    if skill in COPYING:
        return against_length(ax, "Accuracy", title)
    ax.set_yscale("log")
    ax.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:,g}")
    ax.yaxis.set_minor_formatter(NullFormatter())
    return against_length(ax, "Perplexity (lower is better)", title, is_share=False)


def _breaks(length: int | None) -> str:
    return "" if length is None else f": breaks at {length:,}"
