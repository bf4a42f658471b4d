"""What the parts of a report share: its settings, and figures saved as files."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ropeproof.verify.claims import ClaimSettings
from ropeproof.verify.plotting import save_figure
from ropeproof.verify.serialise import plain

FIGURES = "figures"
DPI = 130  # sharp at the page's width, and light enough to send by mail

FigureFormat = Literal["png", "svg", "pdf"]


@dataclass(frozen=True)
class ReportSettings:
    claims: ClaimSettings = field(default_factory=ClaimSettings)
    claims_only: bool = False
    """Leave out the models, and never import torch."""
    full: bool = False
    """Add what takes minutes: longer curves, more samples and more certificates."""
    device: str = "cpu"
    figure_format: FigureFormat = "png"
    """A format in which to save the figures, beside the PNG files that the page embeds."""

    @property
    def seed(self) -> int:
        return self.claims.seed

    def flat(self) -> dict[str, Any]:
        """Every setting, by the name of its command-line option."""
        settings = plain(self)
        return {**settings.pop("claims"), **settings}


@dataclass(frozen=True)
class Draft:
    """A report that is being written."""

    settings: ReportSettings
    folder: Path

    def save(self, name: str, picture: Figure | Axes) -> None:
        for suffix in {"png", self.settings.figure_format}:
            save_figure(picture, self.folder / FIGURES / f"{name}.{suffix}", DPI)
