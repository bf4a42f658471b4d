"""Learning dynamics: the counterpart of the paper's Figure 2, from stored histories."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ropeproof.theory import InputError, checked
from ropeproof.verify import plotting
from ropeproof.verify.training.results import Run, Snapshot
from ropeproof.verify.training.sweeps import Sweep

KINDS = {"positional": (plotting.POSITIONAL, "-"), "symbolic": (plotting.SYMBOLIC, "--")}
SCORES = KINDS | {"entropy": (plotting.GREY, ":")}
HOP_COLOURS = (plotting.BLACK, plotting.GREEN, plotting.ORANGE, plotting.PURPLE, plotting.SKY)
HOP_DASHES = ("-", "--", "-.", ":")
UNIT_RANGE = (-0.04, 1.04)


def plot_dynamics(*results: Run | Sweep, layers: Sequence[int] | None = None) -> Figure:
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
        plot_accuracy(result, column[0]).set_title(_title(_runs(result)))
        for layer, ax in zip(chosen, column[1:], strict=False):
            plot_scores(result, layer, ax)
        for ax in column[1 + len(chosen) : -1]:
            ax.set_axis_off()
        plot_pure_heads(result, column[-1])
        for ax in column[:-1]:
            ax.set_xlabel("")
    for ax in figure.axes:
        if legend := ax.get_legend():
            legend.remove()
    for ax in grid[[0, 1, -1], -1]:
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return figure


def plot_accuracy(result: Run | Sweep, ax: Axes | None = None) -> Axes:
    """Figure 2A: held-out accuracy by hop."""
    ax, runs = plotting.axes(ax), _runs(result)
    for index, hops in enumerate(runs[0].accuracy):
        _lines(
            ax,
            runs,
            lambda snapshot, hops=hops: snapshot.accuracy[hops],
            f"{hops} hop{'s' * (hops > 1)}",
            HOP_COLOURS[index % len(HOP_COLOURS)],
            HOP_DASHES[index % len(HOP_DASHES)],
        )
    ax.set_ylim(UNIT_RANGE)
    return _labelled(ax, "accuracy")


@checked
def plot_scores(result: Run | Sweep, layer: int, ax: Axes | None = None) -> Axes:
    """Figure 2B: both scores and the attention entropy of each head of a layer."""
    ax, runs = plotting.axes(ax), _runs(result)
    if not 0 <= layer < (depth := runs[0].settings["layers"]):
        raise InputError(f"The model has layers 0 to {depth - 1}, not {layer}.")
    for name, style in SCORES.items():
        _lines(ax, runs, lambda snapshot, name=name: getattr(snapshot, name)[layer], name, *style)
    ax.set_ylim(UNIT_RANGE)
    return _labelled(ax, f"layer {layer}")


def plot_pure_heads(result: Run | Sweep, ax: Axes | None = None) -> Axes:
    """Figure 2C: how many heads are pure."""
    ax, runs = plotting.axes(ax), _runs(result)
    for kind, style in KINDS.items():
        _lines(ax, runs, lambda snapshot, kind=kind: len(snapshot.pure(kind)), kind, *style)
    heads = runs[0].settings["layers"] * runs[0].settings["heads"]
    ax.set_ylim(heads * UNIT_RANGE[0], heads * UNIT_RANGE[1])
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    return _labelled(ax, "pure heads")


def _runs(result: Run | Sweep) -> tuple[Run, ...]:
    return result.runs if isinstance(result, Sweep) else (result,)


def _some_layers(result: Run | Sweep) -> list[int]:
    last = _runs(result)[0].settings["layers"] - 1
    return sorted({min(1, last), last // 2, last})


def _title(runs: Sequence[Run]) -> str:
    seeds = f"seed {runs[0].seed}" if len(runs) == 1 else f"{len(runs)} seeds"
    settings = runs[0].settings
    return plotting.literal(f"{settings['task']} task, {settings['preset']} preset, {seeds}")


def _lines(
    ax: Axes, runs: Sequence[Run], value: Callable[..., Any], label: str, colour: str, dashes: str
) -> None:
    """A line for each run, and for each head if `value` gives several, under one label."""
    width, alpha = (1.6, 1.0) if len(runs) == 1 else (1.0, 0.7)
    for run in runs:
        history: Sequence[Snapshot] = run.history
        steps, values = [s.step for s in history], np.array([value(s) for s in history])
        marker = "o" if len(history) == 1 else ""
        lines = ax.plot(
            steps, values, color=colour, ls=dashes, marker=marker, lw=width, alpha=alpha
        )
    lines[0].set_label(label)


def _labelled(ax: Axes, quantity: str) -> Axes:
    ax.set(xlabel="training step", ylabel=quantity)
    ax.legend(frameon=False)
    return ax
