"""A report's settings and figures, and its part on the theory, which needs no torch."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ropeproof.theory import IndexDiscrepancy, Planes, RetrievalDiscrepancy
from ropeproof.theory.exact.angles import parse_angle
from ropeproof.theory.support.records import plain
from ropeproof.verify.claims.checking import ClaimSettings, check_claims
from ropeproof.verify.claims.verdicts import Claim
from ropeproof.verify.discrepancy.table import DiscrepancyTable, discrepancy_table
from ropeproof.verify.plotting import Panel
from ropeproof.verify.report.figures import HEIGHT, SQUARE, WIDTH, add_figure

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

    def save(self, name: str, *panels: Panel, size: tuple[float, float] = (WIDTH, HEIGHT)) -> None:
        formats = {"png", self.settings.figure_format}
        add_figure(self.folder, name, *panels, size=size, formats=formats)


def theory_gaps(settings: ClaimSettings) -> Iterator[DiscrepancyTable]:
    index, retrieval = map(parse_angle, (settings.index_theta, settings.retrieval_theta))
    for head, lengths in (
        (IndexDiscrepancy(Planes.one(index), settings.integers), INDEX_LENGTHS),
        (RetrievalDiscrepancy(Planes.one(retrieval), settings.letters), RETRIEVAL_LENGTHS),
    ):
        yield discrepancy_table(head, lengths, POINTS, curve=True)


def examine_theory(draft: Draft) -> list[Claim]:
    for table in theory_gaps(draft.settings.claims):
        draft.save(f"{table.construction}-discrepancy", table.draw, size=SQUARE)
    return check_claims(draft.settings.claims)
