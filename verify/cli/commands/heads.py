"""`ropeproof heads`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ropeproof.theory import InputError, task_named
from ropeproof.theory.support.ranges import MAX_LENGTH, parse_ranges
from ropeproof.theory.tasks.multi_hop import multi_hop
from ropeproof.verify.cli import options
from ropeproof.verify.cli.output import print_json, progress
from ropeproof.verify.matching.attention import input_attention
from ropeproof.verify.matching.matches import find
from ropeproof.verify.matching.plots import plot_detail
from ropeproof.verify.matching.studies import TaskStudy
from ropeproof.verify.support.serialise import write_csv

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ropeproof.verify.matching.studies import Study

View = Literal["map", "scores", "planes", "head", "geometry", "attention", "flow"]
HEAD_VIEWS = ("head", "geometry", "attention")
app = typer.Typer()


def checked_view(
    view: View | None, on_task: bool, layer: int | None, head: int | None, plot: Path | None
) -> View:
    if plot is None and (view, layer, head) != (None, None, None):
        raise InputError("--view, --layer and --head choose a picture. Add --plot FILE.")
    view = view or ("map" if (layer, head) == (None, None) else "head")
    if view == "flow" and not on_task:
        raise InputError("The flow view shows a task's instances. Give --task, and no --inputs.")
    if view in HEAD_VIEWS and layer is None:
        raise InputError(f"The {view} view shows one head. Add --layer.")
    if view not in HEAD_VIEWS and (layer, head) != (None, None):
        raise InputError(f"The {view} view shows every head. Drop --layer and --head.")
    return view


def draw(view: View, study: "Study", layer: int, head: int, seed: int) -> "Figure | Axes":
    from ropeproof.verify import heads, matching

    model = study.model if isinstance(study, TaskStudy) else None
    if view == "map":
        return matching.plot_study(study)
    if view in ("scores", "planes"):
        return (heads.plot_scores if view == "scores" else heads.plot_plane_use)(study.profiles)
    if view == "flow":
        assert model is not None
        return matching.plot_flow(matching.answer_flow(model, seed=seed))
    if view == "head":
        return plot_detail(study, layer, head)
    match = find(study.matches, layer, head)
    if view == "geometry":
        return matching.plot_geometry(matching.compare_head(study, match, seed))
    if model is None:
        return matching.plot_one_attention(input_attention(study, match))
    return matching.plot_attention(model, [match], seed)


@app.command()
def heads(
    model: options.Model,
    task: options.OptionalTask = None,
    inputs: options.Inputs = None,
    column: options.Column = None,
    positions: Annotated[
        str | None, typer.Option(help="Score at these positions, or at 'all' [the last].")
    ] = None,
    ablate: Annotated[
        bool, typer.Option("--ablate", help="Silence the matched heads, beside random ones.")
    ] = False,
    lengths: options.OptionalLengths = None,
    view: Annotated[View | None, typer.Option(help="What --plot draws [map].")] = None,
    layer: Annotated[int | None, typer.Option(min=0, help="Draw one head of this layer.")] = None,
    head: Annotated[int | None, typer.Option(min=0, help="That head [0].")] = None,
    samples: Annotated[
        int | None, typer.Option(min=1, help="Instances [256] or probes [32]; and a gap's [32].")
    ] = None,
    seed: options.Seed = 0,
    revision: options.Revision = None,
    device: options.Device = "cpu",
    csv: options.Csv = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """Score every head of a model, and match it to the constructions.

    The inputs are a task's instances, those of a file, or else built-in probes.
    With --lengths, the matched heads' gaps are measured too.

    Examples:
      ropeproof heads EleutherAI/pythia-70m --plot heads.png
      ropeproof heads reference --task number --layer 1 --plot head.png
    """
    view = checked_view(view, task is not None and inputs is None, layer, head, plot)
    if task is not None and view == "flow":
        multi_hop(task_named(task), "The flow view")
    scored, chosen = _positions(positions), options.lengths_to_run(lengths)

    from ropeproof.verify.cli import head_tables
    from ropeproof.verify.matching.checkpoints import study_checkpoint
    from ropeproof.verify.plotting import save_figure

    study = study_checkpoint(
        model,
        task,
        inputs,
        column=column,
        samples=samples,
        positions=scored,
        lengths=chosen,
        ablation=ablate,
        needed_head=None if layer is None else (layer, head or 0),
        seed=seed,
        device=device,
        progress=progress,
    )
    if as_json:
        settings = {"model": model, "task": task, "inputs": inputs, "column": column}
        sampling = {"lengths": chosen, "samples": len(study.inputs), "seed": seed, "device": device}
        print_json(
            {**settings, "positions": scored, "ablate": ablate, **sampling}, study.findings()
        )
    else:
        head_tables.show(study)
    if csv:
        write_csv(csv, study.table())
    if plot:
        save_figure(draw(view, study, layer or 0, head or 0, seed), plot)


def _positions(text: str | None) -> list[int] | Literal["all"] | None:
    if text is None or text == "all":
        return None if text is None else "all"
    return parse_ranges(text, "Positions", 0, MAX_LENGTH).every()
