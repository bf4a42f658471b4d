"""The page of a model's report: its figures, and what its templates need."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ropeproof.verify import heads, matching
from ropeproof.verify.context import blame_sentence, plot_context
from ropeproof.verify.lengths import plot_lengths
from ropeproof.verify.report.own.findings import ModelReport
from ropeproof.verify.report.pages import add_figure, finish, render

RECENT_TOKENS = 64
LEAST_WEIGHT = 0.02
"""A token that is not among the recent ones is shown only if it gets this much attention."""


def write_page(report: ModelReport, folder: Path) -> None:
    for name, picture in _figures(report):
        add_figure(folder, name, picture)
    study = report.study
    page = render(
        "own/page.html.jinja",
        folder,
        report=report,
        study=study,
        on_task=isinstance(study, matching.TaskStudy),
        kinds=matching.heads_by_kind(study),
        groups=matching.matches_by_label(study),
        warning=matching.few_inputs_warning(study),
        shown={each.match.address for each in report.notable},
        attends_to=matching.attends_to,
        blame_sentence=blame_sentence,
        strip=strip,
    )
    finish(folder, page, report.settings, report.findings())


def _figures(report: ModelReport) -> Iterator[tuple[str, Figure | Axes]]:
    yield "map", matching.plot_study(report.study)
    yield "scores", heads.plot_scores(report.study.profiles)
    for each in report.notable:
        name = f"{each.match.layer}-{each.match.head}"
        yield f"attention-{name}", matching.plot_one_attention(each.attention)
        if each.comparison:
            yield f"geometry-{name}", matching.plot_geometry(each.comparison)
        if each.gap.rows:
            yield f"gap-{name}", matching.plot_gap(each.gap)
    if report.lengths:
        yield "lengths", plot_lengths(report.lengths)
    if report.context:
        yield "context", plot_context(report.context)


def strip(attention: matching.Attention) -> list[dict[str, Any] | None]:
    """The tokens to show with their weights. None stands for a stretch that is left out."""
    cells: list[dict[str, Any] | None] = []
    for row in attention.table():
        is_recent = attention.query - row["position"] < RECENT_TOKENS
        if is_recent or row["trained"] >= LEAST_WEIGHT or row["built"] >= LEAST_WEIGHT:
            visible = (sign if sign.isprintable() else ascii(sign)[1:-1] for sign in row["token"])
            cells.append(row | {"token": "".join(visible)})
        elif not cells or cells[-1]:
            cells.append(None)
    return cells
