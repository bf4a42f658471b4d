"""`ropeproof discrepancy`: of each hand-built head, and of a trained one."""

import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ropeproof.constructions import CONSTRUCTIONS
from ropeproof.theory import InputError, OwnHead
from ropeproof.theory.discrepancy.angles import middle
from ropeproof.theory.exact.angles import parse_angles
from ropeproof.theory.own.heads import LogitFormula
from ropeproof.theory.support.errors import UnavailableError
from ropeproof.theory.support.ranges import MAX_LENGTH, parse_endless, parse_whole
from ropeproof.verify.cli import options
from ropeproof.verify.cli.explaining import ExplainedGroup
from ropeproof.verify.cli.output import print_json, progress, say, say_whole
from ropeproof.verify.support.serialise import plain, write_csv

MOST_FORMULAS_SHOWN = 24
Lengths = Annotated[str, typer.Option(help="Input lengths n, as in 17,100 or 2..1e18 or 2..inf.")]
Bound = Annotated[
    str | None,
    typer.Option(help="Prove or refute this of worst, best or least_beta at every length."),
]
Proof = Annotated[
    Path | None, typer.Option(metavar="FILE.v", help="Write the verdict's proof, for check-proof.")
]
Points = Annotated[int, typer.Option(min=2, max=10_000, help="Rows of the table for a range.")]
Budget = Annotated[
    int | None, typer.Option(min=1, help="Work to spend on --bound and a range of angles [40000].")
]

OVERVIEW = """The gap between logits, against the input's length.

The Index and Retrieval heads, and your own, get exact gaps. A trained head's are sampled.

Examples:
  ropeproof discrepancy index --lengths 2..inf --bound "worst <= 20/n^2"
"""
BUILT_IN = """The {title} head's gaps, and a verdict on your bound.

Finds its exact gap and least β at each length. With --bound, the exit status is 1 unless the bound
is proved. It has one angle, unless --base, --angles or --config gives it several planes.

Examples:
  ropeproof discrepancy {name} --lengths 2..100 --bound "worst > 0"
  ropeproof discrepancy {name} --config EleutherAI/pythia-70m --plot gap.pdf
"""

app = typer.Typer(name="discrepancy", cls=ExplainedGroup, help=OVERVIEW)


def gaps(
    context: typer.Context,
    theta: Annotated[
        str | None,
        typer.Option(help="θ, exactly, or a range: 0.1..1 [index 0.8; retrieval 0.0027]."),
    ] = None,
    integers: Annotated[
        str | None, typer.Option(help="For index: m, the largest offset [16].")
    ] = None,
    letters: Annotated[
        str | None, typer.Option(help="For retrieval: A, the number of letters [8].")
    ] = None,
    lengths: Lengths = "2..1e6",
    bound: Bound = None,
    proof: Proof = None,
    base: Annotated[str | None, typer.Option(help="Use the angles base^(-2k/D).")] = None,
    rotary_dim: Annotated[int | None, typer.Option(help="D, for --base.")] = None,
    angles: Annotated[str | None, typer.Option(help="Use these angles: pi/2,pi/8.")] = None,
    config: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Use this model's RoPE settings.")
    ] = None,
    planes: Annotated[str | None, typer.Option(help="Only these planes: 0,3 or 0..7.")] = None,
    weights: Annotated[str | None, typer.Option(help="One weight a plane: 2,1.")] = None,
    layer: Annotated[int | None, typer.Option(help="The layer of --config.")] = None,
    head: Annotated[int | None, typer.Option(help="Weight the planes as this head does.")] = None,
    inputs: options.Inputs = None,
    column: options.Column = None,
    points: Points = 40,
    budget: Budget = None,
    seed: options.Seed = 0,
    revision: options.Revision = None,
    device: options.Device = "cpu",
    csv: options.Csv = None,
    plot: options.Plot = None,
    width: options.Width = None,
    as_json: options.Json = False,
) -> None:
    from ropeproof.theory.tasks.naming import TASKS
    from ropeproof.verify.cli import gap_reports
    from ropeproof.verify.cli.plane_sources import Source

    built, ranges = CONSTRUCTIONS[str(context.info_name)], parse_endless(lengths)
    assert built.discrepancy is not None
    key, typed = built.discrepancy.alphabet[0], {"integers": integers, "letters": letters}
    size = {key: parse_whole(typed.pop(key) or str(getattr(built, key)), f"--{key}", 1, MAX_LENGTH)}
    if any(value is not None for value in typed.values()):
        raise InputError(f"The gaps of {built.name} depend on --{key} alone. Leave out the other.")
    if all(choice is None for choice in (theta, base, rotary_dim, angles, config)):
        theta = built.theta
    source = Source(
        theta, angles, base, rotary_dim, config, planes, weights, layer, head, inputs, column=column
    )
    source = source if head is None else replace(source, seed=seed, device=device)
    task = next((task.name for task in TASKS.values() if task.construction == built.name), None)
    subject = source.subject(lambda chosen: built.gaps(chosen, **size), ranges, task)
    request = gap_reports.Request(subject, ranges, _range(theta), points, bound, budget, proof)
    result, table = request.verdict(source.options()), request.table()
    notes = [] if config is None else gap_reports.model_notes(table, callable(subject))
    if as_json:
        settings = request.settings | source.settings() | size
        print_json(settings, {"bound": result} | plain(table) | {"notes": notes})
    else:
        gap_reports.show(result, table, built.discrepancy.beta_note, notes)
        if theta and not request.angles and (failing := gap_reports.first_failing(table)):
            from ropeproof.verify.building.trace import MAX_TRACED

            flags = ["--theta", theta, f"--{key}", str(size[key]), "--beta", "inf"]
            if failing.n <= MAX_TRACED:
                say("To watch it:")
                say_whole(
                    shlex.join(["ropeproof", "run", built.name, str(failing.witness), *flags])
                )
    request.save(table, csv, plot, width)
    request.finish(result, as_json)


def _range(theta: str | None) -> str | None:
    return theta if theta and ".." in theta else None


for name, construction in CONSTRUCTIONS.items():
    if construction.discrepancy is not None:
        app.command(name, help=BUILT_IN.format(name=name, title=name.title()))(gaps)


@app.command()
def own(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The head, as JSON.")],
    theta: Annotated[
        str | None, typer.Option(help="The file's theta, a RoPE angle, or a range: 0.1..1.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="The value of another name in the file."),
    ] = None,
    lengths: Lengths = "2..1e6",
    bound: Bound = None,
    proof: Proof = None,
    points: Points = 40,
    budget: Budget = None,
    csv: options.Csv = None,
    plot: options.Plot = None,
    width: options.Width = None,
    as_json: options.Json = False,
) -> None:
    """Your own head's gaps, and a verdict on your bound.

    Finds its exact gap and least β over all inputs of each length. With --bound, the exit status
    is 1 unless the bound is proved.

    FILE has `vocabulary`, the tokens; `angles`, one a plane; the matrices `w_q` and `w_k`, with a
    column for each token; and `target`, where the head should attend, such as {"offset": 1}.

    Examples:
      ropeproof discrepancy own head.json --theta 0.8 --bound "worst > 0"
    """
    from ropeproof.verify.cli import gap_reports

    written, values = OwnHead.read(file), _values(theta, assignments or [])
    angles = _range(values.get("theta"))
    fixed = values | ({"theta": str(middle(parse_angles(angles)))} if angles else {})
    request = gap_reports.Request(
        written.gaps(**fixed), parse_endless(lengths), angles, points, bound, budget, proof
    )
    result, table = request.verdict(), request.table()
    try:
        formulas, reasons = written.logit_formulas(), table.reasons
    except UnavailableError as error:
        formulas, reasons = None, table.reasons | {"logits": str(error)}
    if as_json:
        settings = request.settings | {
            "file": file,
            "theta": values.pop("theta", None),
            "set": values,
        }
        print_json(
            settings, {"bound": result} | plain(table) | {"logits": formulas, "reasons": reasons}
        )
    else:
        gap_reports.show(result, table)
        _show_formulas(formulas, reasons)
    request.save(table, csv, plot, width)
    request.finish(result, as_json)


def _values(theta: str | None, assignments: list[str]) -> dict[str, str]:
    values = {} if theta is None else {"theta": theta}
    for assignment in assignments:
        name, equals, value = (
            part.strip() for part in assignment.replace("θ", "theta").partition("=")
        )
        if not (name and equals) or name in values:
            raise InputError(f"--set takes NAME=VALUE, once for each name, not {assignment!r:.40}.")
        values[name] = value
    return values


def _show_formulas(formulas: "list[LogitFormula] | None", reasons: dict[str, str]) -> None:
    """Keys that a query treats alike share a line."""
    if formulas is None:
        say(f"\nNo formulas for the logits: {reasons['logits']}.")
        return
    keys: dict[tuple[str, str, str], list[str]] = {}
    for each in formulas:
        keys.setdefault((each.query, each.formula, each.latex), []).append(each.key)
    say("\nThe logit of a key at distance d, as a formula and as LaTeX:")
    rows = [*keys.items()]
    for (query, *forms), names in rows[:MOST_FORMULAS_SHOWN]:
        say(f"From {query} to {' '.join(names)}:")
        say_whole("\n".join(forms))
    if len(rows) > MOST_FORMULAS_SHOWN:
        say(f"--json has the other {len(rows) - MOST_FORMULAS_SHOWN}.")


@app.command()
def head(
    model: options.Model,
    layer: Annotated[int, typer.Option(min=0, help="The head's layer.")],
    head: Annotated[int, typer.Option(min=0, help="The head, within its layer.")] = 0,
    task: options.OptionalTask = None,
    inputs: options.Inputs = None,
    column: options.Column = None,
    lengths: options.OptionalLengths = None,
    pattern: Annotated[
        str | None, typer.Option(help="Where it should attend, such as induction [its match].")
    ] = None,
    hops: Annotated[int | None, typer.Option(min=1, help="Only instances of these hops.")] = None,
    samples: Annotated[int | None, typer.Option(min=1, help="Inputs at each length [32].")] = None,
    seed: options.Seed = 0,
    revision: options.Revision = None,
    device: options.Device = "cpu",
    csv: options.Csv = None,
    plot: options.Plot = None,
    width: options.Width = None,
    as_json: options.Json = False,
) -> None:
    """A trained head's gap, on sampled inputs.

    It is shown at each length beside the exact gap of the construction that the head resembles,
    on the same planes.

    Examples:
      ropeproof discrepancy head reference --task number --layer 1 --lengths 17,64
    """
    chosen = options.lengths_to_run(lengths)

    from ropeproof.verify.cli.head_tables import GAP_NOTE, show_gap
    from ropeproof.verify.matching.checkpoints import checkpoint_gap
    from ropeproof.verify.matching.gaps import GAP_SAMPLES
    from ropeproof.verify.matching.plots import plot_gap
    from ropeproof.verify.plotting import save_figure

    gap = checkpoint_gap(
        model,
        task,
        inputs,
        layer=layer,
        head=head,
        column=column,
        lengths=chosen,
        pattern=pattern,
        hops=hops,
        samples=samples,
        seed=seed,
        device=device,
        progress=progress,
    )
    if as_json:
        settings = {"model": model, "task": task, "inputs": inputs, "layer": layer, "head": head}
        measured = {"lengths": chosen, "pattern": pattern, "hops": hops, "device": device}
        sampling = {
            "samples": None if inputs else samples or GAP_SAMPLES,
            "seed": seed,
            "column": column,
        }
        print_json({**settings, **measured, **sampling}, plain(gap) | {"note": GAP_NOTE})
    else:
        show_gap(gap)
    if csv:
        write_csv(csv, gap.rows)
    if plot:
        save_figure(plot_gap(gap), plot, width=width)
