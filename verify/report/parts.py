"""A report's settings and figures, and its part on the theory, which needs no torch."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ropeproof.constructions import index_head, retrieval_head
from ropeproof.theory import IndexDiscrepancy, Planes, RetrievalDiscrepancy, parse_angle
from ropeproof.verify.building import plot_matrices
from ropeproof.verify.claims import Claim, ClaimSettings, check_claims
from ropeproof.verify.discrepancy import discrepancy_table, plot_discrepancy
from ropeproof.verify.report.pages import add_figure
from ropeproof.verify.serialise import plain

FigureFormat = Literal["png", "svg", "pdf"]
INDEX_LENGTHS = "2..1e4"
RETRIEVAL_LENGTHS = "2..3000"
POINTS = 60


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
            add_figure(self.folder, name, picture, suffix)


def examine_theory(draft: Draft) -> list[Claim]:
    settings = draft.settings.claims
    index_theta, retrieval_theta = map(
        parse_angle, (settings.index_theta, settings.retrieval_theta)
    )
    for head, lengths in (
        (IndexDiscrepancy(Planes.one(index_theta), settings.integers), INDEX_LENGTHS),
        (RetrievalDiscrepancy(Planes.one(retrieval_theta), settings.letters), RETRIEVAL_LENGTHS),
    ):
        table = discrepancy_table(head, lengths, POINTS, curve=True)
        draft.save(f"{head.name}-discrepancy", plot_discrepancy(table))
    drawn = {  # alphabets small enough to name every dimension
        "index": index_head(index_theta, integers=4, letters=3),
        "retrieval": retrieval_head(retrieval_theta, letters=3, integers=1),
    }
    for name, matrices in drawn.items():
        draft.save(f"{name}-matrices", plot_matrices(matrices, name.capitalize()))
    return check_claims(settings)
