"""`ropeproof lengths`: accuracy against length, and the forecast of where it falls."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ropeproof.theory import InputError
from ropeproof.theory.tasks.base import Placement
from ropeproof.verify.cli import options
from ropeproof.verify.cli.output import print_json, print_table, progress, say
from ropeproof.verify.support.serialise import write_csv

if TYPE_CHECKING:
    from ropeproof.verify.lengths.curve import TaskPoint
    from ropeproof.verify.lengths.study import LengthStudy

MOST_LISTED = 3
NEEDLE_OPTIONS = ("rope", "target_length", "inputs", "column", "break_share", "dtype")
TASK_OPTIONS = ("answer", "hops")

app = typer.Typer()


@app.command()
def lengths(
    context: typer.Context,
    model: options.Model,
    task: options.OptionalTask = None,
    asked: options.OptionalLengths = None,
    forecast_only: Annotated[
        bool, typer.Option("--forecast-only", help="Make no long run.")
    ] = False,
    answer: options.Answer = "near",
    hops: options.Hops = None,
    rope: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SETTING",
            help="Also try base=60000, linear=2, dynamic=2, yarn=2, llama3=8, or rope_parameters "
            "as JSON. May be repeated.",
        ),
    ] = None,
    target_length: Annotated[
        int | None, typer.Option(metavar="N", help="Search for the best RoPE setting at N tokens.")
    ] = None,
    inputs: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Your own filler: plain text, CSV or JSON [Python's help pages]."
        ),
    ] = None,
    column: options.Column = None,
    break_share: Annotated[
        float,
        typer.Option(
            metavar="SHARE", help="A break is a fall below this share of the short accuracy."
        ),
    ] = 0.5,
    samples: options.Samples = 512,
    prefixes: options.Prefixes = 8,
    seed: options.Seed = 0,
    dtype: Annotated[
        Literal["float32", "bfloat16", "float16"], typer.Option(help="What the model computes in.")
    ] = "float32",
    revision: options.Revision = None,
    device: options.Device = "cpu",
    csv: options.Csv = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """Measure accuracy against length, and forecast where it falls.

    A language model copies needles from far back in a text. Real runs go to twice its stated
    context, or 8,192 tokens at most, and the forecast to 131,072. A sample is one scored token,
    and a text (a prefix) has 32.

    A model of a task is measured on that task, up to 3,000 tokens, or 512 for a task of your own.

    Examples:
      ropeproof lengths EleutherAI/pythia-70m --rope yarn=2 --plot context.png
      ropeproof lengths reference --task number --lengths 17..1000
    """
    chosen = options.lengths_to_run(asked)
    if not task:
        from ropeproof.verify.models.opened import OpenModel

        task = OpenModel.of(model).recorded_task()
    if task:
        _refuse(context, NEEDLE_OPTIONS, "is for language models, not for a task's model.")
        sampling = answer, hops, samples, prefixes, seed, device
        _on_task(model, task, chosen, forecast_only, *sampling, csv, plot, as_json)
        return
    _refuse(context, TASK_OPTIONS, "is for a task's model. Add --task, or leave it out.")
    if column and not inputs:
        raise InputError("--column names a field of a file. Add --inputs FILE.")

    import torch

    from ropeproof.verify.cli import context_tables
    from ropeproof.verify.context.plots import plot_context
    from ropeproof.verify.context.study import study_context
    from ropeproof.verify.inputs.files import read_passages
    from ropeproof.verify.plotting import save_figure

    study = study_context(
        model,
        chosen or None,
        rope=rope or (),
        text=read_passages(inputs, column) if inputs else None,
        forecast_only=forecast_only,
        target_length=target_length,
        break_share=break_share,
        samples=samples,
        prefixes=prefixes,
        seed=seed,
        dtype=getattr(torch, dtype),
        device=device,
        progress=progress,
    )
    if as_json:
        used = ("model", *NEEDLE_OPTIONS, "forecast_only", "samples", "prefixes", "seed", "device")
        run = [row.n for row in study.curves[0].rows or study.curves[0].forecast]
        print_json({name: context.params[name] for name in used} | {"lengths": run}, study)
    else:
        context_tables.show(study, model, dtype)
    if csv:
        write_csv(csv, study.table())
    if plot:
        save_figure(plot_context(study), plot)


def _refuse(context: typer.Context, names: tuple[str, ...], why: str) -> None:
    for option in context.command.params:
        if option.name in names and context.params[option.name] not in (option.default, ()):
            raise InputError(f"{option.opts[0]} {why}")


def _on_task(
    model: str,
    task: str,
    chosen: list[int],
    forecast_only: bool,
    answer: Placement,
    hops: int | None,
    samples: int,
    prefixes: int,
    seed: int,
    device: str,
    csv: Path | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    from ropeproof.verify.lengths.plots import plot_lengths
    from ropeproof.verify.lengths.study import study_lengths
    from ropeproof.verify.models.task_model import load_task_model
    from ropeproof.verify.plotting import save_figure

    loaded = load_task_model(model, task, device, hops)
    study = study_lengths(
        loaded,
        chosen,
        forecast_only=forecast_only,
        answer=answer,
        samples=samples,
        prefixes=prefixes,
        seed=seed,
        progress=progress,
    )
    settings: dict[str, object] = {"model": model, "task": task, "lengths": study.lengths}
    settings |= {"forecast_only": forecast_only, "samples": samples, "prefixes": prefixes}
    settings |= {"seed": seed, "device": device, "answer": answer, "hops": loaded.task.hops}
    foreseen = study.forecast
    result = {
        "rows": study.curve.rows,
        "measured_break": study.curve.falls_below(),
        "forecast_break": foreseen and foreseen.length,
        "forecast_head": foreseen and foreseen.first_head,
        "forecast": foreseen,
        "no_forecast_reason": study.no_forecast_reason,
    }
    if as_json:
        print_json(settings, result)
    else:
        _show(study)
    if csv:
        write_csv(csv, study.table())
    if plot:
        save_figure(plot_lengths(study), plot)


def _show(study: "LengthStudy") -> None:
    def cells(row: "TaskPoint") -> list[object]:
        shares = row.accuracy, row.low, row.high, row.worst_hop, row.cut
        return [row.n, *(f"{share:.3f}" for share in shares), row.samples, row.prefixes]

    say("\n".join(study.sentences()))
    if heads := study.forecast and study.forecast.heads[:MOST_LISTED]:
        losses = ", ".join(f"{h.loss:.3f} (layer {h.layer}, head {h.head})" for h in heads)
        say(f"Heads often leak together. Alone, they cost the answer's probability {losses}.")
    if rows := study.curve.rows:
        say()
        columns = ["n", "accuracy", "low", "high", "worst hop", "cut input", "samples", "prefixes"]
        print_table(columns, map(cells, rows))
        shared = any(row.prefixes < row.samples for row in rows)
        counted = "prefixes, not samples: --prefixes" if shared else "samples: --samples"
        say(f"\nThe 95% intervals count {counted} narrows them.")
        say(
            f"The baseline, cut input, gives the model only the last {study.trained_length} tokens."
        )
