"""The plot of discrepancy against length."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ropeproof.verify.discrepancy.table import DiscrepancyTable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_MARKED = 12  # fewer lengths than this are points, not a curve
_LINEAR_RATIO = 10  # gaps within this factor of each other read best on a linear axis
_MOST_TICKS = 9


def plot_discrepancy(
    table: DiscrepancyTable,
    ax: "Axes | None" = None,
    label: str | None = None,
    readings: tuple[str, ...] = ("worst", "best"),
    bounds: bool = True,
) -> "Axes":
    """The gaps against length, with the bounds, and a cross where the printed one is exceeded.

    To overlay heads, pass the same `ax` and a `label` for each: a head then keeps to one colour.
    The vertical scale is chosen anew to fit every curve on the axes.
    """
    from ropeproof.verify import plotting  # matplotlib is slow to import

    ax = plotting.axes(ax)
    rows, prefix = table.rows, "" if label is None else f"{plotting.literal(label)}: "
    prefix = " " * prefix.startswith("_") + prefix  # legends skip a leading underscore
    lengths = np.array([float(row.n) for row in rows])
    drawn = sum(line.get_gid() == readings[0] for line in ax.lines)
    own = plotting.PALETTE[drawn % len(plotting.PALETTE)]
    colours = {"worst": own, "best": plotting.GREEN if label is None else own}

    def column(name: str) -> NDArray[np.float64]:
        return np.array([getattr(row, name) for row in rows], dtype=float)

    def draw(values: NDArray[np.float64], name: str, **style: Any) -> None:
        if not np.isnan(values).all():
            ax.plot(lengths, values, label=prefix + name, **style)

    marker = "o" if len(rows) < _MOST_MARKED else ""
    for reading in readings:
        style = {"lw": 1.6} if reading == "worst" else {"lw": 3.5, "alpha": 0.45, "zorder": 1.9}
        draw(column(reading), reading, color=colours[reading], marker=marker, gid=reading, **style)
    if bounds:
        # Past its hypotheses, Retrieval's bound only oscillates.
        claimed = column("within_hypotheses") > 0
        shown = claimed | (table.construction == "index")
        for name, colour, dashes in (
            ("printed", plotting.BLACK, "--"),
            ("sharp", plotting.ORANGE, ":"),
        ):
            values = np.where(shown, column(f"{name}_bound"), np.nan)
            colour = colour if label is None else own
            draw(values, f"{name} bound", color=colour, ls=dashes, lw=1.4, marker=marker and "_")
        crosses = [(float(r.n), getattr(r, v)) for r in rows for v in r.violations if v in readings]
        if crosses:
            name = prefix + "exceeds the printed bound"
            ax.scatter(
                *zip(*crosses, strict=True),
                s=18,
                c=plotting.VERMILION,
                marker="x",
                lw=1,
                label=name,
                zorder=3,
            )
    if (safe := table.last_safe_length) and rows[0].n < safe < rows[-1].n:
        name = (
            f"{prefix}last safe length, {safe:,}" if safe < 10**9 else f"{prefix}last safe length"
        )
        ax.axvline(float(safe), color=plotting.GREY, lw=0.9, ls="-.", label=name)

    ax.set_xscale("log")
    _fit_scale(ax)
    ax.set(xlabel="sequence length $n$", ylabel="discrepancy (gap between logits)")
    ax.set_title(plotting.literal(table.title) if label is None else "")
    ax.grid(alpha=0.2)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False, fontsize="small")
    return ax


def _fit_scale(ax: "Axes") -> None:
    """Logarithmic, and mirrored about a linear band around 0 if a gap is 0 or negative."""
    curves = [line.get_ydata() for line in ax.lines if line.get_transform() == ax.transData]
    values = np.concatenate([np.empty(0), *(np.asarray(curve, dtype=float) for curve in curves)])
    values = values[np.isfinite(values)]
    sizes = np.abs(values[values != 0])
    if not sizes.size or sizes.max() < _LINEAR_RATIO * sizes.min():
        ax.set_yscale("linear")
        ax.update_datalim([(1, 0)], updatex=False)
    elif values.min() > 0:
        ax.set_yscale("log")
    else:
        low, high = math.floor(math.log10(sizes.min())), math.ceil(math.log10(sizes.max()))
        sides = [1, -1] if values.min() < 0 else [1]
        stride = math.ceil(len(sides) * (high - low + 1) / _MOST_TICKS)
        decades = [
            10.0**power for power in range(math.floor(math.log10(sizes.max())), low - 1, -stride)
        ]
        ax.set_yscale("symlog", linthresh=10.0**low, linscale=0.7 * stride)
        ax.set_yticks([0, *(side * decade for side in sides for decade in decades)])
        ax.tick_params(axis="y", which="minor", left=False)
        if not any(line.get_gid() == "zero" for line in ax.lines):
            ax.axhline(0, color="0.4", lw=0.7, gid="zero", zorder=1)
    ax.autoscale()
