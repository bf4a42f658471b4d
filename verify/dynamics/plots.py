"""Learning dynamics: the counterpart of the paper's Figure 2."""

from collections.abc import Callable, Iterable, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ropeproof.theory import InputError
from ropeproof.theory.support.arguments import checked
from ropeproof.verify import plotting
from ropeproof.verify.dynamics.history import ANY_HOPS, Trained
from ropeproof.verify.matching.matches import Address, find

if TYPE_CHECKING:
    from ropeproof.verify.dynamics.series import Series

KINDS = {"positional": (plotting.POSITIONAL, "-"), "symbolic": (plotting.SYMBOLIC, "--")}
SCORE_STYLES = KINDS | {"entropy": (plotting.GREY, ":")}
HOP_COLOURS = (plotting.BLACK, plotting.GREEN, plotting.ORANGE, plotting.PURPLE, plotting.SKY)
HOP_DASHES = ("-", "--", "-.", ":")
UNIT_RANGE = (-0.04, 1.04)
MOST_HEADS = 12
MOST_MARKED = 12
"""With more steps than this, the points are not marked."""
LOG_SPREAD = 100
"""Steps that differ by more than this factor get a logarithmic axis."""


def plot_dynamics(*results: Trained, layers: Sequence[int] | None = None) -> Figure:
    """A column for each run or sweep: accuracy by hop, the scores of some layers, pure heads.

    By default the layers are the second, the middle and the last. A sweep has a line a seed.
    """
    if not results:
        raise InputError("Give at least one run or sweep to draw.")
    shown = [_some_layers(result) if layers is None else layers for result in results]
    rows = 2 + max(map(len, shown))
    size = (1.6 + 4.4 * len(results), 0.6 + 1.5 * rows)
    figure, grid = plotting.panels(rows, len(results), size, sharex="col", squeeze=False)
    for result, chosen, column in zip(results, shown, grid.T, strict=True):
        plot_accuracy(result, column[0]).set_title(plotting.literal(result.title))
        for layer, ax in zip(chosen, column[1:], strict=False):
            plot_scores(result, layer, ax)
        for ax in column[1 + len(chosen) : -1]:
            ax.set_axis_off()
        plot_pure_heads(result, column[-1])
    return _with_legends(figure, grid[[0, 1, -1], -1])


def plot_series(series: "Series", heads: Sequence[Address] | None = None) -> Figure:
    """The same for some (layer, head)s of a series, with their agreement with their last match.

    By default the heads are those that best match each pattern at the last checkpoint.
    """
    checkpoints, last = series.checkpoints, series.checkpoints[-1]
    known = [match.address for match in last.matches]
    shown = [match.address for match in series.notable] or known[:1] if heads is None else heads
    if not 0 < len(shown) <= MOST_HEADS or any(address not in known for address in shown):
        raise InputError(f"Name 1 to {MOST_HEADS} of the model's heads, as in [(0, 0)].")
    steps, rows = [checkpoint.step for checkpoint in checkpoints], 2 + len(shown)
    figure, (top, *middle, bottom) = plotting.panels(rows, 1, (7.5, 0.6 + 1.6 * rows), sharex=True)
    plot_accuracy(series, top).set_ylabel("accuracy" if series.on_task else "repeats\npredicted")
    if copies := [step for same in series.identical for step in same]:
        top.vlines(copies, *UNIT_RANGE, plotting.BLACK, "dotted", label="identical\nweights")
    for ax, (layer, head) in zip(middle, shown, strict=True):
        plot_scores(series, layer, ax, head).set_ylabel("score")
        matches = [find(checkpoint.matches, layer, head) for checkpoint in checkpoints]
        agreed = np.array([m.agreements.get(str(matches[-1].pattern)) for m in matches], float)
        ax.plot(steps, agreed, ".-.", color=plotting.GREEN, label="agreement")
        ends_as = matches[-1].label if matches[-1].construction else "no match"
        ax.set_title(f"Head {layer}.{head}, in the end {ends_as}", fontsize=10, loc="left")
    plot_pure_heads(series, bottom)
    if steps[-1] > LOG_SPREAD * (least := min(filter(None, steps), default=1)):
        bottom.set_xscale("symlog", linthresh=least, linscale=0.5)
        bottom.xaxis.set_major_formatter("{x:,.0f}")
    return _with_legends(figure, [middle[0], bottom] + [top] * bool(copies))


def plot_accuracy(result: Trained, ax: Axes | None = None) -> Axes:
    """Figure 2A: held-out accuracy by hop."""
    ax = plotting.axes(ax)
    for hops, *style in zip(result.histories[0][0].accuracy, cycle(HOP_COLOURS), cycle(HOP_DASHES)):
        label = "accuracy" if hops == ANY_HOPS else f"{hops} hop{'s' * (hops > 1)}"
        _lines(ax, result, lambda snapshot, hops=hops: snapshot.accuracy[hops], label, *style)
    return _labelled(ax, "accuracy", UNIT_RANGE)


@checked
def plot_scores(
    result: Trained, layer: int, ax: Axes | None = None, head: int | None = None
) -> Axes:
    """Figure 2B: both scores and the attention entropy of one head of a layer, or of each."""
    ax, heads = plotting.axes(ax), slice(None) if head is None else head
    if not 0 <= layer < _depth(result):
        raise InputError(f"The model has layers 0 to {_depth(result) - 1}, not {layer}.")
    for name, style in SCORE_STYLES.items():
        _lines(ax, result, lambda each, name=name: getattr(each, name)[layer][heads], name, *style)
    return _labelled(ax, f"layer {layer}", UNIT_RANGE)


def plot_pure_heads(result: Trained, ax: Axes | None = None) -> Axes:
    """Figure 2C: how many heads are pure."""
    ax = plotting.axes(ax)
    for kind, style in KINDS.items():
        _lines(ax, result, lambda snapshot, kind=kind: len(snapshot.pure(kind)), kind, *style)
    most = max(1, ax.dataLim.y1)
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    return _labelled(ax, "pure heads", (most * UNIT_RANGE[0], most * UNIT_RANGE[1]))


def _depth(result: Trained) -> int:
    return len(result.histories[0][0].positional)


def _some_layers(result: Trained) -> list[int]:
    last = _depth(result) - 1
    return sorted({min(1, last), last // 2, last})


def _lines(
    ax: Axes, result: Trained, value: Callable[..., Any], label: str, colour: str, dashes: str
) -> None:
    """A line for each history, and for each head if `value` gives several, under one label."""
    width, alpha = (1.6, 1.0) if len(result.histories) == 1 else (1.0, 0.7)
    for history in result.histories:
        steps, values = [s.step for s in history], np.array([value(s) for s in history])
        style = "." * (len(history) <= MOST_MARKED) + dashes
        lines = ax.plot(steps, values, style, color=colour, lw=width, alpha=alpha)
    lines[0].set_label(label)


def _labelled(ax: Axes, quantity: str, limits: tuple[float, float]) -> Axes:
    ax.set(xlabel="training step", ylabel=quantity, ylim=limits)
    ax.legend(frameon=False)
    return ax


def _with_legends(figure: Figure, explained: Iterable[Axes]) -> Figure:
    """Only the last row names the step, and only these axes keep a legend, beside them."""
    for ax in figure.axes:
        ax.set_xlabel(ax.get_xlabel() if ax.get_ylabel() == "pure heads" else "")
        if legend := ax.get_legend():
            legend.remove()
    for ax in explained:
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return figure
