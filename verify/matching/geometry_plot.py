"""The counterpart of the paper's Figure 4: trained queries, keys and logits beside hand-built."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ropeproof.theory import Floats, Ids, checked
from ropeproof.verify import plotting
from ropeproof.verify.matching.comparison import Comparison, Geometry, LogitTable, Points

LABEL_ROOM = 0.11  # of the largest radius; closer symbols share one label
MOST_SHARING = 3
SIDES = {
    "offset": ("offset", "distance"),
    "letter": ("wanted letter", "left letter"),
    "token": ("wanted token", "offered token"),
}
"""What a query's symbol is called, and a key's."""


@checked
def plot_geometry(comparison: Comparison) -> Figure:
    """Queries and keys in the leading plane, before rotation, and the table of logits.

    A head that uses no plane has only the tables.
    """
    geometry, table = comparison.geometry, comparison.logits
    columns = 1 if geometry is None else 3
    figure, grid = plotting.panels(2, columns, (3.6 * columns + 1.2, 7.4), squeeze=False)
    _table(grid[0, -1], table.built, table, "hand-built logits")
    title = f"trained logits (correlation {table.correlation:.2f})"
    _table(grid[1, -1], table.trained, table, title)
    heading = (
        f"Layer {comparison.layer}, head {comparison.head} and {comparison.construction.title()}"
    )
    if geometry is not None:
        _planes(grid[:, :2].ravel(), geometry, table)
        heading += (
            f", in plane {geometry.plane} (θ = {geometry.angle:.3g}), "
            f"which holds {geometry.share:.0%} of the logits' variance"
        )
    figure.suptitle(heading)
    return figure


def _planes(axes: list[Axes], g: Geometry, table: LogitTable) -> None:
    """The construction is ρ(−phase)v for each symbol, with v along the trained keys."""
    v = np.exp(1j * np.angle((g.keys * np.exp(1j * g.phases[g.key_symbols])).sum()))
    built = v * np.exp(-1j * g.phases)
    asked, offered = np.unique(g.query_symbols), np.unique(g.key_symbols)
    symbols, (query, key) = tuple(map(plotting.token_label, table.symbols)), SIDES[table.kind]
    key, key_names = ("all tokens", None) if table.kind == "offset" else (key, symbols)
    _scatter(axes[0], built[asked], asked, symbols, f"hand-built queries, by {query}", 45)
    _scatter(axes[1], built[offered], offered, key_names, f"hand-built keys: {key}", 45)
    _scatter(
        axes[2], g.queries, g.query_symbols, symbols, f"trained queries (fit {g.query_fit:.2f})"
    )
    _scatter(axes[3], g.keys, g.key_symbols, key_names, f"trained keys (fit {g.key_fit:.2f})")


def _scatter(
    ax: Axes,
    points: Points,
    symbols: Ids,
    names: tuple[str, ...] | None,
    title: str,
    size: int = 12,
) -> None:
    radius = float(np.abs(points).max()) or 1.0
    colours = plotting.GREY if names is None else colormaps["viridis"](symbols / len(names))
    ax.scatter(points.real, points.imag, size, colours, linewidths=0, alpha=0.7, rasterized=True)
    if names is not None:
        _label(ax, {names[s]: points[symbols == s].mean() for s in np.unique(symbols)}, radius)
    for line in (ax.axhline, ax.axvline):
        line(0, color=plotting.GREY, linewidth=0.5, zorder=0)
    limits = (-1.35 * radius, 1.35 * radius)
    ax.set(xlim=limits, ylim=limits, aspect="equal", xlabel="x of the plane", ylabel="y")
    ax.set_title(title, fontsize=11)


def _label(ax: Axes, centres: dict[str, complex], radius: float) -> None:
    groups: dict[complex, list[str]] = {}
    for name, centre in centres.items():
        place = centre + 0.17 * radius * np.exp(1j * np.angle(centre))
        near = (other for other in groups if abs(other - place) < 2 * LABEL_ROOM * radius)
        groups.setdefault(next(near, place), []).append(name)
    for place, names in groups.items():
        text = ",".join(names[:MOST_SHARING]) + "…" * (len(names) > MOST_SHARING)
        box = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5}
        ax.text(place.real, place.imag, text, ha="center", va="center", fontsize=9, bbox=box)


def _table(ax: Axes, logits: Floats, table: LogitTable, title: str) -> None:
    """A head that always looks for the same symbol has one row, which is drawn as a line."""
    (query, key), quantity = SIDES[table.kind], "logit, less the wanted key's"
    rows = logits[np.isfinite(logits).any(1)]
    if len(rows) == 1:
        ax.plot(rows[0], ".-", color=plotting.POSITIONAL, markersize=4)
        ax.set_ylabel(quantity)
    else:
        image = ax.imshow(logits, cmap=plotting.HEAT, interpolation="none")
        ax.figure.colorbar(image, ax=ax, shrink=0.75, label=quantity)
        ticks = range(0, len(table.symbols), 1 + len(table.symbols) // 12)
        names = [plotting.token_label(table.symbols[tick]) for tick in ticks]
        ax.set_xticks(ticks, names, rotation=90 * (table.kind == "token"))
        ax.set_yticks(ticks, names)
        ax.set_ylabel(f"query's {query}")
    ax.set_xlabel(f"key's {key}")
    ax.set_title(title, fontsize=11)
