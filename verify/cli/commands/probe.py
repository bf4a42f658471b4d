"""`ropeproof probe`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ropeproof.theory import InputError, RunError
from ropeproof.theory.support.ranges import listed_lengths
from ropeproof.verify.cli import options
from ropeproof.verify.cli.output import percent, print_json, print_table, progress, say
from ropeproof.verify.probe.plots import plot_probe
from ropeproof.verify.support.serialise import write_csv

if TYPE_CHECKING:
    from ropeproof.verify.probe.experiment import ProbeResult

SEEDS = 5

app = typer.Typer()

Template = Annotated[Path | None, typer.Option(help="A prompt file that contains {sequence}.")]


@app.command()
def probe(
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL", help="A folder, a hub name, or the endpoint's name for it."
        ),
    ],
    lengths: Annotated[
        str, typer.Option(help="How many letters or pairs a question lists.")
    ] = "16,32,100,300",
    endpoint: Annotated[str | None, typer.Option(help="An OpenAI-compatible base URL.")] = None,
    seed: options.Seed = 0,
    seeds: Annotated[str | None, typer.Option(help="Seeds, in place of five from --seed.")] = None,
    samples: Annotated[
        int, typer.Option(min=1, max=options.MAX_SAMPLES, help="Questions a task, length and seed.")
    ] = 20,
    number_template: Template = None,
    letter_template: Template = None,
    answers: Annotated[Path, typer.Option(help="Where replies are saved.")] = Path(
        "ropeproof-answers.sqlite"
    ),
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count requests; send none.")] = False,
    concurrency: Annotated[int, typer.Option(min=1, max=64, help="Requests in flight.")] = 4,
    timeout: Annotated[int, typer.Option(min=1, max=3600, help="Seconds a request may take.")] = 60,
    retries: Annotated[int, typer.Option(min=0, max=20, help="Retries of a request.")] = 2,
    request_options: Annotated[str, typer.Option(help="More request fields, as JSON.")] = "{}",
    revision: options.Revision = None,
    device: options.Device = "cpu",
    csv: options.Csv = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """Run the paper's one-hop test on a language model.

    The model is prompted with two tasks. In number, `k d s m e 2` asks for the letter 2 back, m.
    In letter, `k3 m6 e2 bm` asks for the pair that starts with m, m6. The paper counts a model
    only if it passes the screen: 85% on the letter task with 16 pairs.

    Examples:
      ropeproof probe HuggingFaceTB/SmolLM2-135M-Instruct --lengths 16,32
    """
    from ropeproof.verify import probe as probing
    from ropeproof.verify.plotting import save_figure
    from ropeproof.verify.probe.experiment import POINTS_A_RANGE
    from ropeproof.verify.probe.questions import read_template

    if endpoint and revision:
        raise InputError("A server chooses its own revision. Leave out --revision.")
    points = listed_lengths(lengths, POINTS_A_RANGE)
    seed_list = list(range(seed, seed + SEEDS)) if seeds is None else options.seeds_to_run(seeds)
    files = {"number": number_template, "letter": letter_template}
    fields = options.json_object(request_options, "--request-options", '{"top_p": 1}')
    result = probing.probe(
        probing.LocalModel(model, device)
        if endpoint is None
        else probing.Endpoint(model, endpoint, concurrency, timeout, retries, fields),
        points,
        answers,
        seeds=seed_list,
        samples=samples,
        templates={task: read_template(path) for task, path in files.items() if path},
        dry_run=dry_run,
        progress=progress,
    )
    if as_json:
        settings = {"model": model, "endpoint": endpoint, "lengths": points, "seeds": seed_list}
        print_json(settings | {"samples": samples, "templates": files, "answers": answers}, result)
    elif dry_run:
        say(f"Nothing was sent: a real run would make {result.requests:,} requests.")
    else:
        _show(result)
    if csv:
        write_csv(csv, result.rows)
    if plot:
        save_figure(plot_probe(result), plot)
    if result.failures and not any(row.answered for row in [*result.rows, result.screen.measured]):
        raise RunError(
            f"Every request failed: {next(iter(result.failures))}\nCheck MODEL and --endpoint."
        )


def _answer(result: "ProbeResult") -> str:
    """Of each task's longest questions that were answered."""
    longest = {
        row.task: f"{percent(row.accuracy)} on the {row.task} task at n = {row.n}"
        for row in sorted(result.rows, key=lambda row: row.n)
        if row.accuracy is not None
    }
    if not longest:
        return "No accuracy was measured: no question of these lengths was answered."
    screen = {True: "passes", False: "fails", None: "could not be given"}[result.screen.passed]
    scores = " and ".join(longest.values())
    return f"On sampled questions, the model scores {scores}; it {screen} the paper's screen."


def _show(result: "ProbeResult") -> None:
    say(f"{_answer(result)}\n")
    columns = ("task", "n", "accuracy", "low", "high", "answered", "failed", "not_one_token")
    rows = ([getattr(row, name) for name in columns] for row in result.rows)
    print_table(columns, rows, digits=3, keys=2)
    say(
        "\nn: the letters or pairs in a question. low and high: a 95% interval. A failed request "
        "is left out, and a reply that is not one token counts as wrong."
    )
    screen = result.screen
    if screen.passed is None:
        say("\nThe screen could not be run: no letter question at 16 targets was answered.")
    else:
        outcome = (
            "passes the screen"
            if screen.passed
            else "fails the screen, so it would not count in the paper"
        )
        say(
            f"\nThe model {outcome}: {screen.measured.accuracy:.1%} on the letter task at "
            f"16 targets, where {screen.needed:.0%} is needed."
        )
    for reason, count in result.failures.items():
        say(f"{count} failed, and will be retried by a rerun: {reason}")
