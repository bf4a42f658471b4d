"""A page's figures. Each panel is a picture that fits a phone, and the page never shrinks it."""

from base64 import b64encode
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from matplotlib.ticker import LogFormatter

from ropeproof.verify import plotting

FIGURES = "figures"
WIDTH, HEIGHT = 3.4, 2.7
"""In inches. This width fills a screen of 360 CSS pixels."""
SQUARE = WIDTH, 3.3
LEAST_TYPE = 8
DPI, CSS_DPI = 192, 96


@dataclass(frozen=True)
class Picture:
    source: str
    width: int
    """In CSS pixels, at which its type has the size that it was drawn for."""


def add_figure(
    folder: Path,
    name: str,
    *panels: plotting.Panel,
    size: tuple[float, float] = (WIDTH, HEIGHT),
    formats: Collection[str] = ("png",),
) -> None:
    """Several panels are saved as `name.1.png`, `name.2.png` and so on."""
    for number, panel in enumerate(panels, 1):
        figure, ax = plotting.panels(1, 1, size)
        panel(ax)
        for axis in (ax.xaxis, ax.yaxis):
            if isinstance(axis.get_major_formatter(), LogFormatter):  # exponents are too small
                axis.set_major_formatter("{x:,g}")
        plotting.fit(figure, size[0], LEAST_TYPE)
        stem = name if len(panels) == 1 else f"{name}.{number}"
        for suffix in formats:
            plotting.save_figure(figure, folder / FIGURES / f"{stem}.{suffix}", DPI)


def pictures(folder: Path, name: str) -> list[Picture]:
    """The panels of a figure, in order and ready to embed."""
    paths = sorted((folder / FIGURES).glob(f"{name}.*png"), key=lambda p: (len(p.name), p.name))
    return [_picture(path.read_bytes()) for path in paths]


def _picture(png: bytes) -> Picture:
    pixels = int.from_bytes(png[16:20])  # the first field of its header
    return Picture(f"data:image/png;base64,{b64encode(png).decode()}", pixels * CSS_DPI // DPI)
