"""The look that every figure shares. No figure touches pyplot or matplotlib's global settings."""

import io
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ropeproof.constructions import CONSTRUCTIONS
from ropeproof.theory.tasks.naming import TASKS
from ropeproof.verify.support.files import write_file

# Okabe and Ito's palette, which survives colour blindness.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PURPLE, SKY, BLACK, GREY = "#CC79A7", "#56B4E9", "#000000", "#767676"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, BLACK)
POSITIONAL, SYMBOLIC = VERMILION, BLUE
KIND_COLOURS = {"positional": POSITIONAL, "symbolic": SYMBOLIC}
PRINT_DPI, PRINT_TYPE = 300, 7
POINTS_AN_INCH = 72
LETTER_WIDTH = 0.68
"""As a share of the type's size, with room for the axis beside a title."""
LONGEST_TOKEN = 12
HEAT = "cividis"

Panel = Callable[[Axes], object]
"""Draws one part of a figure, which can be read without the others."""


class ShownFigure(Figure):
    """A notebook draws a plain `Figure` only once pyplot has been used, and never plain `Axes`."""

    def _repr_png_(self) -> bytes:
        return _png(self)


class ShownAxes(Axes):
    def _repr_png_(self) -> bytes:
        return _png(self)


def figure_of(picture: Figure | Axes) -> Figure:
    figure = picture.get_figure(root=True)
    assert figure is not None
    return figure


def _png(picture: Figure | Axes) -> bytes:
    figure_of(picture).savefig(drawn := io.BytesIO(), format="png")
    return drawn.getvalue()


def head_colour(name: str | None, otherwise: str = PURPLE) -> str:
    """By the kind of the hand-built head of this name, if there is one."""
    return KIND_COLOURS[CONSTRUCTIONS[name].kind] if name in CONSTRUCTIONS else otherwise


def task_colour(name: str) -> str:
    """That of the head that takes its hops."""
    return head_colour(TASKS[name].construction if name in TASKS else None)


def panels(rows: int, columns: int, size: tuple[float, float], **shared: Any) -> tuple[Figure, Any]:
    """A figure of `size` inches and its array of axes, as `Figure.subplots` gives them."""
    figure = ShownFigure(figsize=size, layout="constrained")
    grid = figure.subplots(rows, columns, subplot_kw={"axes_class": ShownAxes}, **shared)
    for ax in figure.axes:
        ax.set_prop_cycle(color=PALETTE)
        ax.spines[["top", "right"]].set_visible(False)
    return figure, grid


def axes(ax: Axes | None, size: tuple[float, float] = (6.4, 4.2)) -> Axes:
    """The caller's axes, or else those of a new figure."""
    return panels(1, 1, size)[0].axes[0] if ax is None else ax


def literal(text: object) -> str:
    """Users' text for a label, so that `$` does not start mathematics."""
    return str(text).replace("$", r"\$")


def token_label(token: str) -> str:
    """A short label, with escapes for what cannot be seen or the font cannot draw."""
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    signs = (
        sign if sign.isprintable() and font.get_char_index(ord(sign)) else ascii(sign)[1:-1]
        for sign in token
    )
    return literal("".join(signs)[:LONGEST_TOKEN])


def save_figure(
    picture: Figure | Axes, path: Path | str, dpi: int = 200, width: float | None = None
) -> None:
    """Write PNG, SVG or PDF by the suffix of `path`, with fonts that publishers accept.

    A `width` in inches lays the figure out anew for a paper's column, with type of 7 and 8 points.
    """
    figure = figure_of(picture)
    if width is not None:
        fit(figure, width, PRINT_TYPE)
        dpi = max(dpi, PRINT_DPI)
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(drawn := io.BytesIO(), format=Path(path).suffix[1:] or None, dpi=dpi)
    write_file(path, drawn.getvalue())


def fit(figure: Figure, width: float, small: int) -> None:
    """Lay it out for `width` inches, with ticks and legends of `small` points.

    Legends go under their axes, where they hide nothing.
    """
    height = max(width * figure.get_figheight() / figure.get_figwidth(), min(width, 2.4))
    letters = int(width * POINTS_AN_INCH / (LETTER_WIDTH * (small + 1)))
    for ax in figure.axes:
        lines = (textwrap.fill(line, letters) for line in ax.get_title().split("\n"))
        ax.set_title("\n".join(lines), fontsize=small + 1)
        ax.tick_params(which="both", labelsize=small)
        for label in (ax.xaxis.label, ax.yaxis.label, ax.yaxis.get_offset_text()):
            label.set_fontsize(small + 1)
        if legend := ax.get_legend():
            legend.remove()
            handles, labels = ax.get_legend_handles_labels()
            columns = max(1, int(1.4 * letters / (7 + max(map(len, labels)))))
            labels = [textwrap.fill(label, letters) for label in labels]
            figure.legend(
                handles,
                labels,
                loc="outside lower center",
                ncols=columns,
                fontsize=small,
                frameon=False,
            )
            height += 1.5 * small / POINTS_AN_INCH * -(-len(labels) // columns)
    figure.set_size_inches(width, height)
