"""What `ropeproof heads --plot` draws."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ropeproof.theory.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ropeproof.verify.matching.studies import Study, TaskStudy

View = Literal["map", "scores", "planes", "head", "geometry", "attention", "flow"]
TASK_VIEWS = ("geometry", "attention", "flow")
HEAD_VIEWS = ("head", "geometry", "attention")


def checked_view(
    view: View | None, on_task: bool, layer: int | None, head: int | None, plot: Path | None
) -> View:
    if plot is None and (view, layer, head) != (None, None, None):
        raise InputError("--view, --layer and --head choose a picture. Add --plot FILE.")
    view = view or ("map" if (layer, head) == (None, None) else "head")
    if view in TASK_VIEWS and not on_task:
        raise InputError(f"The {view} view shows a task's instances. Give --task, and no --inputs.")
    if view in HEAD_VIEWS and layer is None:
        raise InputError(f"The {view} view shows one head. Add --layer.")
    if view not in HEAD_VIEWS and (layer, head) != (None, None):
        raise InputError(f"The {view} view shows every head. Drop --layer and --head.")
    return view


def draw(view: View, study: "Study", layer: int, head: int, seed: int) -> "Figure | Axes":
    from ropeproof.verify.heads import plot_plane_use, plot_scores
    from ropeproof.verify.matching import TaskStudy, plot_study
    from ropeproof.verify.matching.plots import plot_detail

    if view in TASK_VIEWS:
        assert isinstance(study, TaskStudy)
        return _on_task(view, study, layer, head, seed)
    if view == "head":
        return plot_detail(study, layer, head)
    if view == "map":
        return plot_study(study)
    return plot_scores(study.profiles) if view == "scores" else plot_plane_use(study.profiles)


def _on_task(view: View, study: "TaskStudy", layer: int, head: int, seed: int) -> "Figure":
    from ropeproof.verify import matching
    from ropeproof.verify.cli.head_tables import named
    from ropeproof.verify.matching.matches import find

    if view == "flow":
        return matching.plot_flow(matching.answer_flow(study.model, seed=seed))
    if view == "attention":
        return matching.plot_attention(study.model, [find(study.matches, layer, head)], seed)
    compared = {(each.layer, each.head): each for each in study.comparisons}
    if (layer, head) not in compared:
        remedy = f"Choose {named(list(compared))} (layer.head)" if compared else "Try --view head"
        raise InputError(f"Head {head} of layer {layer} is not Index or Retrieval. {remedy}.")
    return matching.plot_geometry(compared[layer, head])
