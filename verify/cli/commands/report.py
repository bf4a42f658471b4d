"""`ropeproof report`: one page on the user's own model."""

from typing import Annotated

import typer

from ropeproof.verify.cli import options
from ropeproof.verify.cli.output import print_json, progress, say, say_whole
from ropeproof.verify.support.serialise import write_csv

app = typer.Typer()


@app.command()
def report(
    model: options.Model,
    out: options.Out,
    task: options.OptionalTask = None,
    inputs: options.Inputs = None,
    column: options.Column = None,
    full: Annotated[
        bool, typer.Option("--full", help="Add what is slow: more heads, samples and lengths.")
    ] = False,
    seed: options.Seed = 0,
    revision: options.Revision = None,
    device: options.Device = "cpu",
    csv: options.Csv = None,
    as_json: options.Json = False,
) -> None:
    """Write one page on a model's heads, and where it breaks.

    The page says which heads are positional or symbolic, and which construction each matches. It
    shows each notable head's attention, geometry and gap. All of it is sampled.

    Examples:
      ropeproof report EleutherAI/pythia-70m --out pythia
      ropeproof report reference --task letter --out letter
    """
    from ropeproof.verify.cli.head_tables import show_summary
    from ropeproof.verify.report.own.examining import report_model
    from ropeproof.verify.report.pages import PAGE

    found = report_model(
        model,
        task,
        inputs,
        out=out,
        column=column,
        full=full,
        seed=seed,
        device=device,
        progress=progress,
    )
    page = out.resolve() / PAGE
    if as_json:
        print_json(found.settings, found.findings() | {"report": page})
    else:
        show_summary(found.study)
        say("\n".join(found.breaks))
        say("\nThe report has the figures:")
        say_whole(str(page))
    if csv:
        write_csv(csv, found.table())
