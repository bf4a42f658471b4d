"""The page of a model's report: its figures, and what its templates need."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ropeproof.verify.context.findings import blame_sentence, break_sentences, score_sentences
from ropeproof.verify.context.plots import (
    drawn_tests,
    plot_copying_heads,
    plot_depths,
    plot_score,
    plot_settings,
)
from ropeproof.verify.context.results import ContextStudy
from ropeproof.verify.context.tables import summary_table
from ropeproof.verify.heads.plots import plot_map, plot_scores
from ropeproof.verify.matching.attention import AttentionPair
from ropeproof.verify.matching.findings import (
    attends_to,
    few_inputs_warning,
    heads_by_kind,
    matches_by_label,
)
from ropeproof.verify.matching.geometry_plot import geometry_panels
from ropeproof.verify.matching.plots import attention_panels, plot_gap, plot_matches
from ropeproof.verify.matching.studies import TaskStudy
from ropeproof.verify.plotting import PALETTE
from ropeproof.verify.report.figures import HEIGHT, SQUARE, WIDTH, add_figure
from ropeproof.verify.report.own.findings import ModelReport
from ropeproof.verify.report.pages import finish, render

RECENT_TOKENS = 64
LEAST_WEIGHT = 0.02
"""A token that is not among the recent ones is shown only if it gets this much attention."""
FORECAST_SHOWN = 2
"""The forecast is drawn to this many times its break, or the longest real run."""
MAP_CELL, MAP_MARGIN = 0.16, 1.3
"""In inches. A map of many layers is wider than a phone, and scrolls."""


def write_page(report: ModelReport, folder: Path) -> None:
    _draw_heads(report, folder)
    if report.lengths:
        add_figure(folder, "lengths", report.lengths.draw)
    if report.context:
        _draw_context(report.context, folder)
    study = report.study
    page = render(
        "own/page.html.jinja",
        folder,
        report=report,
        study=study,
        on_task=isinstance(study, TaskStudy),
        kinds=heads_by_kind(study),
        groups=matches_by_label(study),
        warning=few_inputs_warning(study),
        shown={each.match.address for each in report.notable},
        attends_to=attends_to,
        blame_sentence=blame_sentence,
        break_sentences=break_sentences,
        score_sentences=score_sentences,
        summary_table=summary_table,
        drawn_tests=drawn_tests,
        strip=strip,
    )
    finish(folder, page, report.settings, report.findings())


def _draw_heads(report: ModelReport, folder: Path) -> None:
    study, add = report.study, partial(add_figure, folder)
    width, height = (MAP_CELL * count + MAP_MARGIN for count in study.shape)
    size = max(WIDTH, width), max(HEIGHT, height)
    add("map", partial(plot_map, study.profiles), size=size)
    add("matches", partial(plot_matches, study), size=size)
    add("scores", partial(plot_scores, study.profiles))
    for each in report.notable:
        name = f"{each.match.layer}-{each.match.head}"
        add(f"attention-{name}", *attention_panels(each.attention), size=SQUARE)
        if each.comparison:
            add(f"geometry-{name}", *geometry_panels(each.comparison), size=SQUARE)
        if each.gap.rows:
            add(f"gap-{name}", partial(plot_gap, each.gap))


def _draw_context(study: ContextStudy, folder: Path) -> None:
    """There is one setting, so it needs no name. No panel has more heads than there are colours."""
    own = study.curves[0]
    for index in drawn_tests(study):
        add_figure(folder, f"test-{index}", partial(plot_score, study, index))
    longest = FORECAST_SHOWN * max(own.rows[-1].n, own.forecast_break or math.inf)
    forecast = tuple(point for point in own.forecast if point.n <= longest)
    curve = replace(own, rope="measured", forecast=forecast)
    add_figure(folder, "context", partial(plot_settings, replace(study, curves=(curve,))))
    if curve.depths:
        add_figure(folder, "depths", partial(plot_depths, curve))
    count = math.ceil(len(curve.heads) / len(PALETTE))
    parts = (replace(curve, heads=curve.heads[start::count]) for start in range(count))
    add_figure(folder, "copying", *(partial(plot_copying_heads, part) for part in parts))


def strip(attention: AttentionPair) -> list[dict[str, Any] | None]:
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
