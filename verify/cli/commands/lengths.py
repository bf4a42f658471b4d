"""`ropeproof lengths`: accuracy against length, and the forecast of where it falls."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ropeproof.theory import TASKS, InputError, Placement, RunError
from ropeproof.verify.cli import options
from ropeproof.verify.cli.output import print_json, print_table, progress, say
from ropeproof.verify.serialise import write_csv

if TYPE_CHECKING:
    from ropeproof.verify.lengths import Curve, Forecast, TaskPoint

DEFAULT_LONGEST, DEFAULT_LONGEST_WHOLE = 3000, 512
"""The second is for a task whose instances share no prefixes, and so are run whole."""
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
    """
    chosen = options.lengths_to_run(asked)
    if task := task or _recorded_task(model):
        _refuse(context, NEEDLE_OPTIONS, "is for language models, not for a task's model.")
        sampling = answer, hops, samples, prefixes, seed, device
        _on_task(model, task, chosen, forecast_only, *sampling, csv, plot, as_json)
        return
    _refuse(context, TASK_OPTIONS, "is for a task's model. Add --task, or leave it out.")
    if column and not inputs:
        raise InputError("--column names a field of a file. Add --inputs FILE.")

    import torch

    from ropeproof.verify.cli import context_tables
    from ropeproof.verify.context import plot_context, study_context
    from ropeproof.verify.heads import read_passages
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
    if csv:
        write_csv(csv, study.table())
    if plot:
        save_figure(plot_context(study), plot)
    if as_json:
        used = ("model", *NEEDLE_OPTIONS, "forecast_only", "samples", "prefixes", "seed", "device")
        run = [row.n for row in study.curves[0].rows or study.curves[0].forecast]
        print_json({name: context.params[name] for name in used} | {"lengths": run}, study)
    else:
        context_tables.show(study)


def _refuse(context: typer.Context, names: tuple[str, ...], why: str) -> None:
    for option in context.command.params:
        if option.name in names and context.params[option.name] not in (option.default, ()):
            raise InputError(f"{option.opts[0]} {why}")


def _recorded_task(model: str) -> str | None:
    from ropeproof.verify.models import locate, read_record

    if (record := read_record(locate(model, None))) is None:
        return None
    if (name := record["task"]["name"]) not in TASKS:
        raise InputError(f"This is a model of your own task, {name}. Add --task FILE.py.")
    return str(name)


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
    from ropeproof.verify.lengths import HORIZON, Curve, accuracy_curve, check_curve, forecast
    from ropeproof.verify.models import load_task_model

    loaded = load_task_model(model, task, device, hops)
    shortest, shared = loaded.task.length, loaded.task.shares_prefixes
    longest = max(DEFAULT_LONGEST if shared else DEFAULT_LONGEST_WHOLE, 2 * shortest)
    chosen = chosen or options.lengths_to_run(f"{shortest}..{longest}")
    check_curve(loaded, chosen, samples, prefixes, answer)

    foreseen, reason = None, None
    progress(f"Forecasting from runs of {loaded.task.length} tokens.")
    try:
        foreseen = forecast(loaded, samples, seed, max(HORIZON, chosen[-1]), answer)
    except (InputError, RunError) as error:
        if forecast_only:
            raise
        reason = str(error).splitlines()[0]
    curve = Curve(loaded.task.name, ())
    if not forecast_only:
        curve = accuracy_curve(loaded, chosen, samples, seed, prefixes, _report_round, answer)

    if csv:
        tried = foreseen.accuracy.items() if foreseen else ()
        write_csv(csv, curve.rows or [{"n": n, "forecast_accuracy": a} for n, a in tried])
    if plot:
        _plot(curve, foreseen, plot)
    if as_json:
        settings = {"model": model, "task": task, "lengths": chosen, "forecast_only": forecast_only}
        settings |= {"samples": samples, "prefixes": prefixes, "seed": seed, "device": device}
        settings |= {"answer": answer, "hops": loaded.task.hops}
        result = {
            "rows": curve.rows,
            "measured_break": curve.falls_below(),
            "forecast_break": foreseen and foreseen.length,
            "forecast_head": foreseen and foreseen.first_head,
            "forecast": foreseen,
            "no_forecast_reason": reason,
        }
        print_json(settings, result)
        return
    if curve.rows:
        _show_curve(curve, shortest)
    say(_describe(foreseen) if foreseen else f"No forecast. {reason}")


def _report_round(done: int, rounds: int) -> None:
    if done * 4 // rounds > (done - 1) * 4 // rounds:
        progress(f"Measured {done / rounds:.0%} of the samples.")


def _plot(curve: "Curve", foreseen: "Forecast | None", path: Path) -> None:
    from ropeproof.verify.lengths import plot_curve, plot_forecast
    from ropeproof.verify.plotting import save_figure

    if foreseen and not curve.rows:
        save_figure(plot_forecast(foreseen), path)
    else:
        save_figure(plot_curve(curve, foreseen.length if foreseen else None), path)


def _show_curve(curve: "Curve", shortest: int) -> None:
    def cells(row: "TaskPoint") -> list[object]:
        shares = row.accuracy, row.low, row.high, row.worst_hop, row.cut
        return [row.n, *(f"{share:.3f}" for share in shares), row.samples, row.prefixes]

    columns = ["n", "accuracy", "low", "high", "worst hop", "cut input", "samples", "prefixes"]
    print_table(columns, map(cells, curve.rows))
    shared = any(row.prefixes < row.samples for row in curve.rows)
    counted = "count prefixes, not samples: --prefixes" if shared else "count samples: --samples"
    say(f"\nThe 95% intervals {counted} narrows them.")
    say(f"The baseline, cut input, gives the model only the last {shortest} tokens.")
    fall = curve.falls_below()
    if fall is None:
        say("Measured: accuracy is 90% or more at every one of these lengths.")
    elif fall == curve.rows[0].n:
        say(f"Measured: accuracy is below 90% already at {fall:,} tokens.")
    else:
        say(f"Measured: accuracy falls below 90% at about {fall:,} tokens.")


def _describe(foreseen: "Forecast") -> str:
    if foreseen.length is None:
        return f"Forecast: accuracy stays at 90% or more up to {foreseen.horizon:,} tokens."
    if (head := foreseen.first_head) is None:
        return f"Forecast: accuracy is below 90% already at {foreseen.length:,} tokens."
    losses = (
        f"{h.loss:.3f} (layer {h.layer}, head {h.head})" for h in foreseen.heads[:MOST_LISTED]
    )
    return (
        f"Forecast: accuracy falls below 90% at about {foreseen.length:,} tokens. "
        f"Layer {head.layer}, head {head.head} gives way first.\n"
        f"Heads often leak together. Alone, they cost the answer's probability {', '.join(losses)}."
    )
