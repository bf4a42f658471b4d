"""The counterpart of the paper's Figure 3: the answer on its way to the last position."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from ropeproof.verify import plotting
from ropeproof.verify.matching.flow import Flow

SPELLED_FROM = 0.5  # at this probability the answer is surely the top token


def plot_flow(flow: Flow) -> Figure:
    """The ideal rounds and the trained layers on one instance, then the mean over instances."""
    height = max(3.0, 0.24 * len(flow.ideal) + 1.5)
    figure, (ideal, trained, mean) = plotting.panels(1, 3, (13, height), width_ratios=[3, 3, 2])
    there = [
        [
            np.nan if answer is None else token == answer
            for token, answer in zip(row, flow.answers, strict=True)
        ]
        for row in flow.ideal
    ]
    _grid(ideal, flow, np.array(there, float), flow.ideal)
    function = "Index" if flow.task == "number" else "Retrieval"
    ideal.set_title(f"hand-built: rounds of {function}, then Reflexive", fontsize=11)
    spelled = np.where(flow.probabilities >= SPELLED_FROM, np.array(flow.answers, object), None)
    image = _grid(trained, flow, flow.probabilities, spelled.tolist())
    trained.set_title("trained: each layer's read-out", fontsize=11)
    figure.colorbar(image, ax=trained, label="probability of the position's answer")
    for (hops, shares), marker in zip(
        flow.arrived.items(), "os^Dv<>P" * len(flow.arrived), strict=False
    ):
        mean.plot(shares, marker=marker, markersize=4, label=f"{hops} hop{'s' * (hops > 1)}")
    mean.set(xlabel="after layer", ylabel="share of instances", ylim=(-0.03, 1.03))
    mean.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    mean.set_title("the last position reads as the answer", fontsize=11)
    mean.legend(frameon=False, fontsize=9)
    return figure


def _grid(
    ax: Axes, flow: Flow, shades: NDArray[np.float64], cells: Sequence[Sequence[str | None]]
) -> AxesImage:
    image = ax.imshow(shades, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    for (layer, position), shade in np.ndenumerate(shades):
        if (text := cells[layer][position]) and not np.isnan(shade):
            colour = "white" if shade > 0.6 else plotting.BLACK
            ax.text(position, layer, text, ha="center", va="center", fontsize=8, color=colour)
    ax.set_xticks(range(len(flow.tokens)), flow.tokens, fontsize=8)
    for position in flow.path:
        ax.get_xticklabels()[position].set(color=plotting.VERMILION, fontweight="bold")
    ax.yaxis.set_major_locator(MaxNLocator(12, integer=True, min_n_ticks=1))
    ax.set(xlabel="input (the path is in bold)", ylabel="after layer")
    return image
