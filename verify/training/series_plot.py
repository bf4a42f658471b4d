"""The paper's Figure 2, for a series of any model's checkpoints."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ropeproof.theory import InputError, checked
from ropeproof.verify import plotting
from ropeproof.verify.matching import Address, find
from ropeproof.verify.training.plots import KINDS, SCORES, UNIT_RANGE
from ropeproof.verify.training.series import Series

MOST_HEADS = 12
LOG_SPREAD = 100
"""Steps that differ by more than this factor get a logarithmic axis."""


@checked
def plot_series(series: Series, heads: Sequence[Address] | None = None) -> Figure:
    """Accuracy, the scores of some (layer, head)s, and the number of pure heads, against the step.

    By default the heads are those that best match each pattern at the last checkpoint.
    """
    checkpoints, last = series.checkpoints, series.checkpoints[-1]
    known = [match.address for match in last.matches]
    shown = [match.address for match in series.notable] or known[:1] if heads is None else heads
    if not 0 < len(shown) <= MOST_HEADS or any(address not in known for address in shown):
        raise InputError(f"Name 1 to {MOST_HEADS} of the model's heads, as in [(0, 0)].")
    steps, rows = [checkpoint.step for checkpoint in checkpoints], 2 + len(shown)
    figure, (top, *middle, bottom) = plotting.panels(rows, 1, (7.5, 0.6 + 1.6 * rows), sharex=True)

    top.plot(steps, np.array([c.accuracy for c in checkpoints], float), ".-", color=plotting.BLACK)
    top.set(ylabel="accuracy" if series.on_task else "repeats\npredicted", ylim=UNIT_RANGE)
    if copies := [step for same in series.identical for step in same]:
        top.vlines(copies, *UNIT_RANGE, plotting.BLACK, "dotted", label="identical\nweights")
    for ax, address in zip(middle, shown, strict=True):
        final = find(last.matches, *address)
        lines = {name: [getattr(c.profile(address), name) for c in checkpoints] for name in SCORES}
        for name, (colour, dashes) in SCORES.items():
            ax.plot(steps, lines[name], f".{dashes}", color=colour, label=name)
        agreed = [find(c.matches, *address).agreements.get(str(final.pattern)) for c in checkpoints]
        ax.plot(steps, np.array(agreed, float), ".-.", color=plotting.GREEN, label="agreement")
        ends_as = final.label if final.construction else "no match"
        ax.set_title(
            f"Head {final.layer}.{final.head}, in the end {ends_as}", fontsize=10, loc="left"
        )
        ax.set(ylabel="score", ylim=UNIT_RANGE)
    for kind, (colour, dashes) in KINDS.items():
        bottom.plot(
            steps, [c.pure(kind) for c in checkpoints], f".{dashes}", color=colour, label=kind
        )
    bottom.set(xlabel="training step", ylabel="pure heads")
    bottom.yaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    if steps[-1] > LOG_SPREAD * (least := min(filter(None, steps), default=1)):
        bottom.set_xscale("symlog", linthresh=least, linscale=0.5)
        bottom.xaxis.set_major_formatter("{x:,.0f}")
    for ax in [middle[0], bottom] + [top] * bool(copies):
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return figure
