"""`ropeproof dynamics`: heads against the training step, for a series of checkpoints."""

from typing import TYPE_CHECKING, Annotated

import typer

from ropeproof.theory import InputError
from ropeproof.theory.support.ranges import MAX_LENGTH, parse_whole
from ropeproof.verify.cli import options
from ropeproof.verify.cli.output import print_json, print_table, progress, say
from ropeproof.verify.support.places import with_revision
from ropeproof.verify.support.serialise import plain, write_csv

if TYPE_CHECKING:
    from ropeproof.verify.dynamics.series import Series

app = typer.Typer()


@app.command()
def dynamics(
    models: Annotated[
        list[str],
        typer.Argument(metavar="MODEL...", help="Checkpoints, a folder of them, or a hub name."),
    ],
    revisions: Annotated[
        list[str] | None,
        typer.Option(
            "--revision", metavar="NAME", help="A hub model's checkpoints: step0,step512."
        ),
    ] = None,
    steps: Annotated[
        str | None, typer.Option(help="Each one's step, as in 0,500,1e3 [from its name].")
    ] = None,
    task: options.OptionalTask = None,
    inputs: options.Inputs = None,
    column: options.Column = None,
    samples: Annotated[
        int | None, typer.Option(min=1, help="Instances [256] or probes [32].")
    ] = None,
    seed: options.Seed = 0,
    device: options.Device = "cpu",
    csv: options.Csv = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """Follow a model's heads through its training.

    Every checkpoint's heads get their positional and symbolic scores on the same inputs, and are
    matched to the constructions. The plot shows the scores against the step.

    Examples:
      ropeproof dynamics my-run/checkpoint-* --plot dynamics.png
      ropeproof dynamics EleutherAI/pythia-14m --revision step512,step1000
    """
    if revisions and len(models) > 1:
        raise InputError("--revision picks checkpoints of one hub model. Name just that model.")
    if revisions:
        models = [with_revision(models[0], name) for name in ",".join(revisions).split(",")]
    numbers = None
    if steps is not None:
        numbers = [parse_whole(step, "--steps", 0, MAX_LENGTH) for step in steps.split(",")]

    from ropeproof.verify.dynamics.plots import plot_series
    from ropeproof.verify.dynamics.series import UnfinishedError, study_series
    from ropeproof.verify.plotting import save_figure

    settings: dict[str, object] = {"models": models, "task": task, "inputs": inputs}
    settings |= {"column": column, "steps": numbers, "samples": samples}
    settings |= {"seed": seed, "device": device}

    def emit(series: "Series") -> None:
        if as_json:
            formed = [plain(m) | {"formed_at": series.formed_at(m)} for m in series.notable]
            found = {"checkpoints": series.checkpoints, "notable": formed, "rows": series.table()}
            print_json(settings, found)
        else:
            _show(series)
        if csv:
            write_csv(csv, series.table())
        if plot:
            save_figure(plot_series(series), plot)

    try:
        series = study_series(
            models,
            task,
            inputs,
            steps=numbers,
            column=column,
            samples=samples,
            seed=seed,
            device=device,
            progress=progress,
        )
    except (UnfinishedError, KeyboardInterrupt) as stop:
        if (finished := getattr(stop, "series", None)) and finished.checkpoints:
            emit(finished)
        raise
    emit(series)


def _show(series: "Series") -> None:
    first, last = series.checkpoints[0], series.checkpoints[-1]
    counted = f"{first.constructions} of {len(last.matches):,} at step {first.step:,}"
    later = f", and {last.constructions} at step {last.step:,}" * (last is not first)
    say(f"Heads that match a construction: {counted}{later}.")
    for same in series.identical:
        steps = " and ".join(f"{step:,}" for step in same)
        say(f"Steps {steps} have identical weights, so they cannot show when a head formed.")
    for match in series.notable:
        if (step := series.formed_at(match)) is not None:
            head = f"Head {match.layer}.{match.head}"
            say(f"{head} is {match.label} at every checkpoint from step {step:,}.")
    say()
    print_table(
        [
            "step",
            "accuracy" if series.on_task else "copied",
            "positional",
            "symbolic",
            "constructions",
        ],
        (
            [c.step, c.accuracy, c.count("positional"), c.count("symbolic"), c.constructions]
            for c in series.checkpoints
        ),
        digits=3,
    )
    copied = "copied is the share of repeated tokens that the model predicts. " * (
        not series.on_task
    )
    say(f"\n{copied}The last three columns count heads. All of it is sampled.")
