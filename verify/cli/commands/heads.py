"""`ropeproof heads`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ropeproof.theory.errors import InputError
from ropeproof.theory.ranges import parse_ranges
from ropeproof.verify.cli import options
from ropeproof.verify.cli.commands import discrepancy_head as gaps
from ropeproof.verify.cli.output import print_json, say
from ropeproof.verify.serialise import write_csv

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ropeproof.verify.heads import HeadReader
    from ropeproof.verify.matching import GapCurve, TaskStudy
    from ropeproof.verify.matching.studies import Study
    from ropeproof.verify.models.task_model import TaskModel

app = typer.Typer()

View = Literal["map", "scores", "planes", "head", "geometry", "attention", "flow"]
TASK_VIEWS = ("geometry", "attention", "flow")
HEAD_VIEWS = ("head", "geometry", "attention")
TASK_SAMPLES, PROBES = 256, 32


@app.command()
def heads(
    model: options.Model,
    task: gaps.OptionalTask = None,
    inputs: gaps.InputsFile = None,
    positions: Annotated[
        str | None, typer.Option(help="Score at these positions, or at 'all' [the last].")
    ] = None,
    ablate: Annotated[
        bool, typer.Option("--ablate", help="Silence the matched heads, beside random ones.")
    ] = False,
    lengths: gaps.OptionalLengths = None,
    view: Annotated[View | None, typer.Option(help="What --plot draws [map].")] = None,
    layer: Annotated[int | None, typer.Option(min=0, help="Draw one head of this layer.")] = None,
    head: Annotated[int | None, typer.Option(min=0, help="That head [0].")] = None,
    samples: Annotated[
        int | None,
        typer.Option(min=1, max=100_000, help=f"Instances [{TASK_SAMPLES}] or probes [{PROBES}]."),
    ] = None,
    seed: options.Seed = 0,
    device: options.Device = "cpu",
    csv: options.Csv = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """Score every head of a model, and match it to the constructions.

    The inputs are a task's instances, those of a file, or else built-in probes.
    """
    gaps.check_source(task, inputs)
    view = _checked_view(view, task, layer, head, plot)
    if ablate and task:
        raise InputError("A task's causal test is the swap-in, which always runs. Drop --ablate.")
    if samples and inputs:
        raise InputError("Every line of --inputs is used. Drop --samples.")
    scored = _positions(positions)
    sampled = [] if lengths is None else gaps.gap_lengths(lengths)
    samples = samples or (None if inputs else TASK_SAMPLES if task else PROBES)

    from ropeproof.verify import matching, plotting
    from ropeproof.verify.cli import head_tables
    from ropeproof.verify.heads import HeadReader
    from ropeproof.verify.heads.layers import check_head
    from ropeproof.verify.matching.limits import GAP_SAMPLES, check_gap_work
    from ropeproof.verify.models.task_model import load_task_model

    if sampled:
        check_gap_work(sampled, GAP_SAMPLES)
    loaded = load_task_model(model, task, device) if task else None
    reader, given = (
        (HeadReader.of(loaded.model), None) if loaded else gaps.open_model(model, inputs, device)
    )
    if layer is not None:
        check_head(layer, head or 0, reader.layout(layer).head_count)
    study: matching.TaskStudy | matching.InputStudy
    if loaded:
        study = matching.study_task(loaded, samples or TASK_SAMPLES, seed, positions=scored)
        curves = matching.task_gaps(loaded, study.matched, sampled, seed=seed) if sampled else []
        if plot and view in TASK_VIEWS:
            plotting.save_figure(_task_view(view, loaded, study, layer, head or 0, seed), plot)
    else:
        study = matching.study_inputs(
            reader, given, seed, probes=samples or PROBES, positions=scored, ablation=ablate
        )
        curves = _token_gaps(reader, study, sampled, seed) if sampled else []
    if plot and view not in TASK_VIEWS:
        plotting.save_figure(_view(view, reader, study, layer or 0, head or 0), plot)
    if csv:
        write_csv(csv, study.rows())
    if as_json:
        settings = {"model": model, "task": task, "inputs": inputs, "positions": positions}
        sampling = {"lengths": lengths, "samples": samples, "seed": seed, "device": device}
        print_json({**settings, "ablate": ablate, **sampling}, study.findings() | {"gaps": curves})
        return
    head_tables.show(study)
    for curve in curves:
        gaps.show_gaps(curve)
    if curves:
        say(gaps.NOTE)
    elif study.matched and not sampled:
        say("For the matched heads' gaps against length, add --lengths, as in --lengths 17..512.")


def _positions(text: str | None) -> list[int] | Literal["all"] | None:
    if text is None or text == "all":
        return None if text is None else "all"
    return parse_ranges(text, "Positions", 2, gaps.MAX_LENGTH - 1).every()


def _checked_view(
    view: View | None, task: str | None, layer: int | None, head: int | None, plot: Path | None
) -> View:
    if plot is None and (view, layer, head) != (None, None, None):
        raise InputError("--view, --layer and --head choose a picture. Add --plot FILE.")
    view = view or ("map" if (layer, head) == (None, None) else "head")
    if view in TASK_VIEWS and not task:
        raise InputError(f"The {view} view shows a task's model. Add --task.")
    if view in HEAD_VIEWS and layer is None:
        raise InputError(f"The {view} view shows one head. Add --layer.")
    if view not in HEAD_VIEWS and (layer, head) != (None, None):
        raise InputError(f"The {view} view shows every head. Drop --layer and --head.")
    return view


def _token_gaps(
    reader: "HeadReader", study: "Study", lengths: list[int], seed: int
) -> "list[GapCurve]":
    """Probes have no targets, so heads that match those keep the inputs' own lengths."""
    from ropeproof.verify.matching import input_gaps, probe_gaps

    aimed = [match for match in study.matched if match.pattern == "target"]
    others = [match for match in study.matched if match not in aimed]
    return probe_gaps(reader, others, lengths, seed=seed) + input_gaps(reader, aimed, study.inputs)


def _view(
    view: View, model: "HeadReader", study: "Study", layer: int, head: int
) -> "Figure | Axes":
    from ropeproof.verify.heads import plot_plane_use, plot_scores
    from ropeproof.verify.matching.plots import plot_detail, plot_study

    if view == "head":
        return plot_detail(model, study, layer, head)
    if view == "map":
        return plot_study(study)
    return plot_scores(study.profiles) if view == "scores" else plot_plane_use(study.profiles)


def _task_view(
    view: View, model: "TaskModel", study: "TaskStudy", layer: int | None, head: int, seed: int
) -> "Figure":
    from ropeproof.verify import matching
    from ropeproof.verify.matching.matches import find

    if layer is None:
        return matching.plot_flow(matching.answer_flow(model, seed=seed))
    match = find(study.matches, layer, head)
    if view == "attention":
        return matching.plot_attention(model, [match], seed)
    for comparison in study.comparisons:
        if (comparison.layer, comparison.head) == match.address:
            return matching.plot_geometry(comparison)
    raise InputError(f"Head {head} of layer {layer} is not Index or Retrieval. Choose another.")
