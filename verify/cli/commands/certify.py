"""`ropeproof certify`: up to which length a model is always right, and where it first fails."""

from typing import TYPE_CHECKING, Annotated

import typer

from ropeproof.verify.cli import certificate_reports, options
from ropeproof.verify.cli.output import print_json, progress
from ropeproof.verify.support.serialise import write_csv

if TYPE_CHECKING:
    from ropeproof.verify.certificates.results import Certificate

app = typer.Typer()


@app.command()
def certify(
    model: options.Model,
    task: options.TaskOption,
    hops: options.Hops = None,
    max_length: options.OptionalMaxLength = None,
    samples: Annotated[
        int,
        typer.Option(
            min=1, max=options.MAX_SAMPLES, help="The search's effort at a length, in instances."
        ),
    ] = 1024,
    seed: options.Seed = 0,
    revision: options.Revision = None,
    device: options.Device = "cpu",
    csv: options.Csv = None,
    plot: options.Plot = None,
    json: options.Json = False,
) -> None:
    """Prove how far a model is right, and find where it fails.

    The claim is that it is right on every instance, up to the longest input that it accepts.
    With --max-length it goes up to that, and the exit status is 1 unless it is proved.

    Proofs cover the models of `build`, and trained ones of one layer and one hop. Any other is
    only searched for failures.

    Examples:
      ropeproof certify built --task number --max-length 1000
    """
    from ropeproof.verify import certificates

    result = certificates.certify_checkpoint(
        model, task, hops, max_length, samples=samples, seed=seed, device=device, progress=progress
    )
    if json:
        settings = {"model": model, "task": task, "hops": result.hops, "device": device}
        print_json(
            settings | {"max_length": result.max_length, "samples": samples, "seed": seed}, result
        )
    else:
        certificate_reports.show(result)
    if csv is not None:
        write_csv(csv, result.first_layer or [_summary(result)])
    if plot is not None:
        from ropeproof.verify.models.task_model import load_task_model
        from ropeproof.verify.plotting import save_figure

        progress("Sampling accuracy for the plot")
        loaded = load_task_model(model, task, device, hops)
        compared = certificates.side_by_side(loaded, result, points=8, seed=seed)
        save_figure(
            certificates.plot_side_by_side(compared, f"{model}, {loaded.task.name} task"), plot
        )
    if max_length is not None and not result:
        raise typer.Exit(1)


def _summary(result: "Certificate") -> dict[str, object]:
    return {
        "verdict": result.verdict,
        "max_length": result.max_length,
        "certified_length": result.certified_length,
        "shortest_failure": result.witness and result.witness.n,
    }
