"""`ropeproof discrepancy head`, which the `discrepancy` group mounts."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ropeproof.theory.errors import InputError
from ropeproof.theory.ranges import parse_lengths
from ropeproof.verify.cli import options
from ropeproof.verify.cli.output import print_json, print_table, say
from ropeproof.verify.serialise import plain, write_csv

if TYPE_CHECKING:
    from ropeproof.verify.heads import HeadReader, Input
    from ropeproof.verify.matching import GapCurve, Match

app = typer.Typer()

MAX_LENGTH = 32_768
LENGTHS_IN_A_RANGE = 12

OptionalTask = Annotated[
    options.TaskName | None, typer.Option("--task", help="The task that the model solves.")
]
InputsFile = Annotated[
    Path | None,
    typer.Option(
        "--inputs", metavar="FILE", help="JSON Lines, or plain text with an input a line."
    ),
]
OptionalLengths = Annotated[
    str | None,
    typer.Option("--lengths", help="Where to measure gaps, such as 17,100,1e3 or 17..1e3."),
]


def head(
    model: options.Model,
    layer: Annotated[int, typer.Option(min=0, help="The head's layer.")],
    head: Annotated[int, typer.Option(min=0, help="The head, within its layer.")] = 0,
    task: OptionalTask = None,
    inputs: InputsFile = None,
    lengths: OptionalLengths = None,
    pattern: Annotated[
        str | None, typer.Option(help="Where it should attend, such as induction [its match].")
    ] = None,
    hops: Annotated[int | None, typer.Option(min=1, help="Only instances of these hops.")] = None,
    samples: options.Samples = 32,
    seed: options.Seed = 0,
    device: options.Device = "cpu",
    csv: options.Csv = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
) -> None:
    """A trained head's gap against length, beside the construction's on the same planes."""
    check_source(task, inputs)
    if (lengths is None) == (inputs is None):
        raise InputError("Give --lengths, or else --inputs, whose own lengths are then used.")
    if hops and not task:
        raise InputError("Only a task has hops. Add --task, or leave out --hops.")
    sampled = [] if lengths is None else gap_lengths(lengths)

    from ropeproof.verify.matching import plot_gap
    from ropeproof.verify.matching.limits import check_gap_work
    from ropeproof.verify.matching.matches import find
    from ropeproof.verify.plotting import save_figure

    if sampled:
        check_gap_work(sampled, samples)
    if task:
        from ropeproof.verify.matching import match_task, task_gaps
        from ropeproof.verify.matching.task_patterns import hop_pattern
        from ropeproof.verify.models.task_model import load_task_model

        loaded = load_task_model(model, task, device)
        match = find(match_task(loaded, seed=seed), layer, head)
        usual = None if match.construction else hop_pattern(loaded.task).name
        [curve] = task_gaps(loaded, [_aimed(match, pattern or usual)], sampled, samples, seed, hops)
    else:
        match, curve = _on_tokens(
            model, device, inputs, layer, head, pattern, sampled, samples, seed
        )
    if csv:
        write_csv(csv, curve.rows)
    if plot:
        save_figure(plot_gap(curve), plot)
    if as_json:
        settings = {"model": model, "task": task, "inputs": inputs, "layer": layer, "head": head}
        settings |= {"lengths": lengths, "pattern": pattern, "hops": hops}
        settings |= {"samples": samples, "seed": seed, "device": device}
        print_json(settings, plain(curve) | {"match": match, "note": NOTE})
        return
    if not match.construction:
        say("This head matches no construction.")
    show_gaps(curve)
    say(NOTE)


NOTE = (
    "least is the minimum over the samples: only an upper estimate of worst. least, median and "
    "construction (its worst, on the head's planes) are divided by ‖q‖‖k‖; raw gaps are logits."
)


def check_source(task: str | None, inputs: Path | None) -> None:
    if task and inputs:
        raise InputError("Give --task or --inputs, not both.")
    if inputs and not inputs.exists():
        raise InputError(f"There is no file {inputs}. Give a file of inputs.")


def open_model(
    model: str, path: Path | None, device: str
) -> "tuple[HeadReader, list[Input] | None]":
    """The inputs are read first, so that a bad file is refused before any weights are loaded."""
    from ropeproof.verify.heads import HeadReader, read_inputs
    from ropeproof.verify.models.loading import load_model
    from ropeproof.verify.models.records import locate

    source = locate(model, None)
    inputs = None if path is None else read_inputs(path, source)
    return HeadReader.of(load_model(source, device)), inputs


def gap_lengths(text: str) -> list[int]:
    return parse_lengths(text, 2, MAX_LENGTH).sample(LENGTHS_IN_A_RANGE)


def show_gaps(curve: "GapCurve") -> None:
    beside = f", beside {curve.compared_with.title()}" if curve.compared_with else ""
    say(f"Layer {curve.layer}, head {curve.head}: the gap of the {curve.pattern} position{beside}")
    print_table(
        ["n", "least", "median", "construction", "least, raw", "median, raw", "share > 0"],
        (
            [r.n, r.least, r.median, r.construction, r.least_raw, r.median_raw, r.ahead]
            for r in curve.rows
        ),
    )
    say()


def _aimed(match: "Match", pattern: str | None) -> "Match":
    if pattern is None and match.pattern is None:
        raise InputError("The inputs are too few to match this head. Name a --pattern.")
    if pattern in (None, match.pattern):
        return match
    return replace(match, pattern=pattern, construction=None)


def _on_tokens(
    model: str,
    device: str,
    path: Path | None,
    layer: int,
    head: int,
    pattern: str | None,
    lengths: list[int],
    samples: int,
    seed: int,
) -> "tuple[Match, GapCurve]":
    from ropeproof.verify.matching import input_gaps, match_inputs, probe_gaps
    from ropeproof.verify.matching.matches import find

    reader, inputs = open_model(model, path, device)
    match = find(match_inputs(reader, inputs, seed), layer, head)
    aimed = [_aimed(match, pattern)]
    if inputs is None:
        [curve] = probe_gaps(reader, aimed, lengths, samples, seed)
    else:
        [curve] = input_gaps(reader, aimed, inputs)
    if not curve.rows:
        raise InputError(
            f"No input has a {curve.pattern} position for its query. Choose another --pattern."
        )
    return match, curve
