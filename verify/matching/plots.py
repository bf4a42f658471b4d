"""Pictures of matches: the map of them, attention beside the construction's, and the gap."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from ropeproof.theory import InputError, checked
from ropeproof.verify import plotting
from ropeproof.verify.heads import HeadReader, batches, plot_head, plot_map
from ropeproof.verify.matching.attention import Attention, task_attention
from ropeproof.verify.matching.findings import matches_by_label
from ropeproof.verify.matching.gaps import GapCurve
from ropeproof.verify.matching.matches import Match
from ropeproof.verify.matching.patterns import pattern_named
from ropeproof.verify.matching.studies import Study
from ropeproof.verify.matching.task_patterns import hop_pattern, task_patterns
from ropeproof.verify.models import TaskModel

MARKERS = "os^Dv<>PXph*"
MOST_ATTENTIONS = 8
MOST_NAMED = 24


def _plot_matches(study: Study, ax: Axes, layers: int, heads: int) -> None:
    """Layers across and heads down, with a mark on every head that matches a construction."""
    kinds = matches_by_label(study)
    for number, (label, group) in enumerate(kinds.items()):
        x, y = np.transpose([match.address for match in group])
        ax.scatter(
            x,
            y,
            s=min(70, (380 / max(layers, heads)) ** 2),
            marker=MARKERS[number % len(MARKERS)],
            color=plotting.head_colour(group[0].construction, plotting.GREEN),
            label=label,
        )
    ax.set(xlabel="layer", ylabel="head", xlim=(-0.5, layers - 0.5), ylim=(heads - 0.5, -0.5))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(16, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    ax.grid(alpha=0.25)
    ax.set_axisbelow(True)
    if kinds:
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, fontsize=9)
    else:
        ax.set_title("No head matches a construction", fontsize=11)


@checked
def plot_study(study: Study) -> Figure:
    """The map of the heads' scores, above that of their matches."""
    layers, heads = (
        max(sizes) + 1 for sizes in zip(*(m.address for m in study.matches), strict=True)
    )
    width, height = _map_size(layers, heads)
    figure, (scores, matches) = plotting.panels(2, 1, (width, 2 * height))
    plot_map(study.profiles, scores)
    _plot_matches(study, matches, layers, heads)
    return figure


def plot_detail(study: Study, layer: int, head: int) -> Figure:
    """One head on the first input and others of its length."""
    study.reader.check_head(layer, head)
    measured = next(p for p in study.profiles if p.address == (layer, head))
    alike = [item for item in study.inputs if len(item.ids) == len(study.inputs[0].ids)]
    layers = study.reader.read([item.ids for item in next(batches(alike))], [layer])
    return plot_head(layers[layer].head(head), measured, study.token_names())


def _map_size(layers: int, heads: int) -> tuple[float, float]:
    cell = min(0.35, 9 / max(layers, heads))  # inches
    return max(7.5, cell * layers + 2), max(2.4, cell * heads + 1.4)


@checked
def plot_attention(model: TaskModel, matches: Sequence[Match], seed: int = 0) -> Figure:
    """Each head's attention on one instance with the most hops, under the construction's.

    A head that matches nothing is shown under the task's own construction.
    """
    if not 0 < len(matches) <= MOST_ATTENTIONS:
        raise InputError(f"Draw 1 to {MOST_ATTENTIONS} heads, not {len(matches)}.")
    figure, grid = plotting.panels(2, len(matches), (2.9 * len(matches) + 1.3, 6.4), squeeze=False)
    reader, hop = HeadReader.of(model.model), hop_pattern(model.task)
    for match, (above, below) in zip(matches, grid.T, strict=True):
        name = match.pattern if match.construction else hop.name
        pattern = pattern_named(name, task_patterns(model.task))
        image = _side_by_side(task_attention(reader, model, match, name, seed), above, below)
        title = f"{pattern.construction.title()}, {name}" if pattern.construction else "the answer"
        above.set_title(title, fontsize=11)
        below.set_title(f"layer {match.layer}, head {match.head}", fontsize=11)
        below.set_xlabel("key (the path is in bold)")
    grid[0, 0].set_ylabel("hand-built: query")
    grid[1, 0].set_ylabel("trained: query")
    figure.colorbar(image, ax=grid, label="attention", shrink=0.6)
    return figure


@checked
def plot_one_attention(attention: Attention) -> Figure:
    """The pattern's attention on the left, and the trained head's on the right."""
    figure, (left, right) = plotting.panels(1, 2, (7.6, 3.8))
    image = _side_by_side(attention, left, right)
    key = "key (the path is in bold)" if attention.path else "key"
    left.set(title="hand-built", xlabel=key, ylabel="query")
    right.set(title="trained", xlabel=key)
    figure.colorbar(image, ax=[left, right], label="attention", shrink=0.8)
    return figure


def _side_by_side(attention: Attention, built: Axes, trained: Axes) -> AxesImage:
    """Short inputs are labelled with their tokens, at the figure's edge only."""
    length = len(attention.tokens)
    extent = (-0.5, length - 0.5, length - 0.5, attention.queries[0] - 0.5)
    for ax, weights in ((built, attention.built), (trained, attention.trained)):
        image = ax.imshow(weights, plotting.HEAT, vmin=0, vmax=1, interpolation="none")
        image.set_extent(extent)
        ax.set(aspect="auto", box_aspect=1)
        if length > MOST_NAMED:
            continue
        names = [*map(plotting.token_label, attention.tokens)]
        place = ax.get_subplotspec()
        assert place is not None
        for axis, is_outer in ((ax.xaxis, place.is_last_row()), (ax.yaxis, place.is_first_col())):
            if not is_outer:
                axis.set_ticks([])
                continue
            turned = 90 * (axis is ax.xaxis)
            axis.set_ticks(range(length), names, rotation=turned, fontsize=8)
            labels = axis.get_ticklabels()
            for position in attention.path:
                labels[position].set(color=plotting.VERMILION, fontweight="bold")
    return image


@checked
def plot_gap(curve: GapCurve, ax: Axes | None = None, colour: str | None = None) -> Axes:
    """The median and least gap against length, and the construction's on the same planes."""
    ax = plotting.axes(ax)
    unnamed = plotting.GREEN if curve.compared_with else plotting.PURPLE
    colour = colour or plotting.head_colour(curve.compared_with, unnamed)
    lengths = [row.n for row in curve.rows]
    gaps = np.array([(r.median, r.least, r.construction) for r in curve.rows], float).reshape(-1, 3)
    median, least, built = np.where(np.isfinite(gaps), gaps, np.nan).T
    name = f"layer {curve.layer}, head {curve.head}"
    ax.axhline(0, color=plotting.GREY, linewidth=0.8)
    ax.fill_between(lengths, least, median, color=colour, alpha=0.12, linewidth=0)
    ax.plot(lengths, median, "o-", color=colour, markersize=4, label=f"{name}: median")
    ax.plot(
        lengths, least, "v:", color=colour, markersize=4, label="least (upper estimate of worst)"
    )
    if np.isfinite(built).any():
        label = f"{str(curve.compared_with).title()} on the same planes: worst"
        ax.plot(lengths, built, "s--", color=plotting.BLACK, markersize=3, label=label)
    ax.set(xscale="log", xlabel="length n (tokens)", ylabel="gap / ‖q‖‖k‖")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set_title(f"Lead of the {curve.pattern} position over its best rival", fontsize=11)
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=2, frameon=False, fontsize=9)
    return ax
