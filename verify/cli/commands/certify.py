"""`ropeproof certify`: up to which length a model is always right, and where it first fails."""

import math
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

import typer

from ropeproof.verify.cli import options
from ropeproof.verify.cli.output import print_json, print_table, progress, say
from ropeproof.verify.serialise import write_csv

if TYPE_CHECKING:
    from ropeproof.verify.certificates import Certificate, Witness
    from ropeproof.verify.proof import Attention

LONGEST_SHOWN = 128
MOST_LISTED = 4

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
        _print(result)
    if csv is not None:
        write_csv(csv, result.first_layer or [_summary(result)])
    if plot is not None:
        from ropeproof.verify.models import load_task_model
        from ropeproof.verify.plotting import save_figure

        progress("Sampling accuracy for the plot")
        loaded = load_task_model(model, task, device, hops)
        compared = certificates.side_by_side(loaded, result, points=8, seed=seed)
        save_figure(
            certificates.plot_side_by_side(compared, f"{model}, {loaded.task.name} task"), plot
        )
    if max_length is not None and result.certified_length != max_length:
        raise typer.Exit(1)


def _summary(result: "Certificate") -> dict[str, object]:
    return {
        "verdict": result.verdict,
        "max_length": result.max_length,
        "certified_length": result.certified_length,
        "shortest_failure": result.witness and result.witness.n,
    }


def _print(result: "Certificate") -> None:
    length, witness = result.certified_length, result.witness
    say(f"Claim: the model is right on {result.scope}.")
    say(f"Verdict: {result.verdict}")
    certified = f"{length:,} (proved for every instance up to it)" if length else "none"
    say(f"Certified length: {certified}")
    if result.reason:
        say(f"Why {'no more' if length else 'none'}: {result.reason}.")
    if witness:
        _print_witness(witness, result.replay)
    elif length != result.max_length:
        say("Shortest failure found: none, which proves nothing.")
    say(f"Method: {result.method}")
    if result.first_layer:
        _print_first_layer(result.first_layer)
    if result.assumptions:
        say("\nThe proofs assume:")
        for assumption in result.assumptions:
            say(f"- {assumption}")


def _print_witness(witness: "Witness", replay: str | None) -> None:
    predicted = f"{witness.predicted or 'another token'} (id {witness.predicted_id})"
    say(f"Shortest failure found: {witness.n:,} tokens")
    say(f"  The answer is {witness.answer} (id {witness.answer_id}); the model says {predicted}.")
    if witness.n <= LONGEST_SHOWN:
        say("  " + " ".join(t if t.split() == [t] else repr(t) for t in witness.tokens))
        say(f"  Replay: {replay}")
    else:
        say("  Add --json for its tokens and the command that replays it.")


def _print_first_layer(rows: "tuple[Attention, ...]") -> None:
    say("\nProved of layer 0, for any pointer on a path. Its match is the next token on the path.")
    print_table(
        [
            *("head", "pointers", "match leads up to", "at length"),
            *("match's attention", "top logit's distance", "top logit's token"),
        ],
        [
            (
                *(row.head, _some(row.queries), row.match_leads_to, row.length),
                *(_bounds(row.least, row.most), _runs(row.top_distances), _some(row.top_tokens)),
            )
            for row in rows
        ],
    )


def _bounds(least: float, most: float) -> str:
    """Rounded outwards."""
    return f"{math.floor(least * 1000) / 1000:.3f} to {math.ceil(most * 1000) / 1000:.3f}"


def _some(names: tuple[str, ...]) -> str:
    more = len(names) - MOST_LISTED
    return " ".join(names[:MOST_LISTED]) + (f" and {more} more" if more > 0 else "")


def _runs(numbers: tuple[int, ...]) -> str:
    groups = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    runs = [[number for _, number in group] for _, group in groups]
    return ",".join(f"{run[0]}..{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
