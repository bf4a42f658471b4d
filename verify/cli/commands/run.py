"""`ropeproof run`"""

from typing import TYPE_CHECKING, Annotated

import typer

from ropeproof.constructions import CONSTRUCTIONS
from ropeproof.verify.cli import options
from ropeproof.verify.cli.output import line_width, print_json, print_table, say
from ropeproof.verify.support.serialise import write_csv

if TYPE_CHECKING:
    from ropeproof.verify.building.trace import Step, Trace

MOST_SHOWN = 32
COLUMNS = ["pos", "token", "query", "key", "top", "gap", "weight", "output", "expected"]
SHADES = "·░▒▓█"

app = typer.Typer()


@app.command()
def run(
    head: Annotated[
        str, typer.Argument(metavar="HEAD", help=f"{', '.join(CONSTRUCTIONS)}, reflexive.")
    ],
    tokens: Annotated[str, typer.Argument(help="The input. b2*3 is three copies of b2.")],
    theta: Annotated[str | None, typer.Option(help="RoPE angle [0.8; retrieval 0.0027].")] = None,
    beta: Annotated[
        float | None,
        typer.Option(help="β; inf gives the top logit all attention [from the theory]."),
    ] = None,
    integers: Annotated[
        int | None, typer.Option(help="How many integers, m [index 16; retrieval 8].")
    ] = None,
    letters: Annotated[
        int | None, typer.Option(help="How many letters, A [index 26; retrieval 8].")
    ] = None,
    rounds: Annotated[int, typer.Option(help="Apply the head so often: one round a hop.")] = 1,
    csv: options.Csv = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """Run a hand-built head on your tokens, and show each step.

    Each position of the Index, Retrieval or Reflexive head gets a row: where it attends, by what
    gap, and what it outputs.

    Examples:
      ropeproof run index "a b c 2"
      ropeproof run retrieval "a4 b7 ca" --beta inf
    """
    from ropeproof.verify.building.trace import trace_head

    trace = trace_head(
        head, tokens, theta=theta, beta=beta, integers=integers, letters=letters, rounds=rounds
    )
    if as_json:
        used = {name: getattr(trace, name) for name in ("theta", "beta", "integers", "letters")}
        print_json({"head": head, "tokens": tokens, "rounds": rounds} | used, trace)
    else:
        _show(trace)
    if csv:
        write_csv(csv, trace.steps)
    if plot:
        from ropeproof.verify.building.plots import plot_attention
        from ropeproof.verify.plotting import save_figure

        save_figure(plot_attention(trace), plot)


def _show(trace: "Trace") -> None:
    length = len(trace.output)
    say(_answer(trace))
    sharpness = "hard attention" if trace.beta is None else f"β = {trace.beta:.6g}"
    sizes = f", m = {trace.integers}, A = {trace.letters}" if trace.letters else ""
    say(f"{trace.head}: θ = {trace.theta}, {sharpness}{sizes}")
    if trace.note:
        say(trace.note)
    if length > MOST_SHOWN:
        say(f"Showing the last {MOST_SHOWN} of {length} positions. --csv and --plot have them all.")
    for start in range(0, len(trace.steps), length):
        say(f"\nRound {trace.steps[start].round}" if len(trace.steps) > length else "")
        steps = trace.steps[start : start + length][-MOST_SHOWN:]
        print_table(COLUMNS, map(_row, steps), digits=3, keys=2)
    say(
        "\ntop: the position with the top logit; +2 means that two more tie with it. gap: its "
        "lead. weight: its share of the attention. query and key are shown before rotation."
    )
    _draw(trace)


def _answer(trace: "Trace") -> str:
    last, length = trace.steps[-1], len(trace.output)
    wrong = sum(step.wrong for step in trace.steps[-length:])
    if last.expected is None:
        expected = "where no answer is defined"
    else:
        expected = f"where {last.expected} is expected" if last.wrong else "as expected"
    errors = f"{wrong} of this input's {length} positions" if wrong else "no position of this input"
    return f"The head ends on {last.output or 'a tie'}, {expected}, and is wrong at {errors}."


def _row(step: "Step") -> list[object]:
    query, key = (f"{x:+z.2f},{y:+z.2f}" for x, y in (step.query, step.key))
    top = f"{step.attends_to}" + (f"+{step.tied_with}" if step.tied_with else "")
    output = (step.output or "tie") + (" ✗" if step.wrong else "")
    weight = f"{step.weight:.3f}"
    return [step.position, step.token, query, key, top, step.gap, weight, output, step.expected]


def _draw(trace: "Trace") -> None:
    steps = trace.steps[-len(trace.output) :][-MOST_SHOWN:]
    width = max(len(step.token) for step in steps)
    steps = steps[-max(1, (line_width() - width) // (width + 1)) :]
    first = steps[0].position
    say(f"\nAttention, from each query (row) to each key (column); {SHADES} is 0 to 1")
    if first:
        say(f"Only positions {first} and later are drawn.")
    say(" ".join(name.rjust(width) for name in ["", *(step.token for step in steps)]))
    for step in steps:
        weights = trace.attention[step.position, first : step.position + 1]
        cells = (SHADES[round(weight * (len(SHADES) - 1))] * width for weight in weights)
        say(" ".join([step.token.rjust(width), *cells]))
