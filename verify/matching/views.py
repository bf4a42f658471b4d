"""The pictures of a study, by name."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ropeproof.theory import InputError
from ropeproof.verify.heads.plots import plot_plane_use, plot_scores
from ropeproof.verify.matching.attention import input_attention
from ropeproof.verify.matching.flow import answer_flow, plot_flow
from ropeproof.verify.matching.geometry_plot import plot_geometry
from ropeproof.verify.matching.matches import find
from ropeproof.verify.matching.notable_heads import compare_head
from ropeproof.verify.matching.plots import (
    plot_attention,
    plot_detail,
    plot_one_attention,
    plot_study,
)
from ropeproof.verify.matching.studies import Study, TaskStudy

HEAD_VIEWS = ("head", "geometry", "attention")
VIEWS = ("map", "scores", "planes", "flow", *HEAD_VIEWS)


def checked_view(view: str | None, layer: int | None, head: int | None, on_task: bool) -> str:
    view = view or ("map" if (layer, head) == (None, None) else "head")
    if view not in VIEWS:
        raise InputError(f"There is no view {view!r}. Choose from {', '.join(VIEWS)}.")
    if view == "flow" and not on_task:
        raise InputError("The flow view shows a task's instances. Give `task=`, and no `inputs=`.")
    if view in HEAD_VIEWS and layer is None:
        raise InputError(f"The {view} view shows one head. Add `layer=`.")
    if view not in HEAD_VIEWS and (layer, head) != (None, None):
        raise InputError(f"The {view} view shows every head. Drop `layer=` and `head=`.")
    return view


def draw_view(
    study: Study,
    view: str | None = None,
    layer: int | None = None,
    head: int | None = None,
    seed: int = 0,
) -> Figure | Axes:
    model = study.model if isinstance(study, TaskStudy) else None
    view = checked_view(view, layer, head, model is not None)
    if model is not None and view == "flow":
        return plot_flow(answer_flow(model, seed=seed))
    if view in ("scores", "planes"):
        return (plot_scores if view == "scores" else plot_plane_use)(study.profiles)
    if layer is None:
        return plot_study(study)
    study.reader.check_head(layer, head := head or 0)
    if view == "head":
        return plot_detail(study, layer, head)
    match = find(study.matches, layer, head)
    if view == "geometry":
        return plot_geometry(compare_head(study, match, seed))
    if model is None:
        return plot_one_attention(input_attention(study, match))
    return plot_attention(model, [match], seed)
