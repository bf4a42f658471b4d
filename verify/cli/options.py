"""Arguments and options that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from ropeproof.theory import InputError
from ropeproof.theory.support.ranges import (
    MAX_LENGTH,
    MAX_SEED,
    listed_lengths,
    parse_ranges,
    parse_whole,
)
from ropeproof.theory.tasks.base import Placement
from ropeproof.theory.tasks.naming import TASKS

MAX_SAMPLES = 10**6


def _max_length(text: str) -> int:
    """Each command's own limit is checked by the function that it calls."""
    return parse_whole(text, "--max-length", 1, MAX_LENGTH)


def lengths_to_run(text: str | None) -> list[int]:
    """The lengths at which a model is run, from the text of `--lengths`."""
    return [] if text is None else listed_lengths(text)


def json_object(text: str, option: str, example: str) -> dict[str, Any]:
    try:
        return dict(**json.loads(text))
    except (ValueError, TypeError) as error:
        raise InputError(f"{option} takes a JSON object, such as {example}.") from error


def seeds_to_run(text: str) -> list[int]:
    return parse_ranges(text, "Seeds", 0, MAX_SEED).every()


Model = Annotated[
    str,
    typer.Argument(
        metavar="MODEL", help="A folder, a hub name, or 'reference' for the task's bundled model."
    ),
]
Revision = Annotated[
    str | None,
    typer.Option("--revision", metavar="NAME", help="A hub model's branch, tag or commit."),
]
_TASKS = f"{', '.join(TASKS)}, or your own: FILE.py or FILE.py:NAME"
TaskArgument = Annotated[str, typer.Argument(metavar="TASK", help=f"{_TASKS}.")]

_TASK = typer.Option("--task", metavar="TASK", help=f"The model's task: {_TASKS}.")
TaskOption = Annotated[str, _TASK]
OptionalTask = Annotated[str | None, _TASK]

_LENGTHS = typer.Option("--lengths", help="A list or a range, such as 128,512 or 128..1e3.")
OptionalLengths = Annotated[str | None, _LENGTHS]

_MAX_LENGTH = typer.Option(
    "--max-length", metavar="N", parser=_max_length, help="The longest input, in tokens."
)
MaxLength = Annotated[int, _MAX_LENGTH]
OptionalMaxLength = Annotated[int | None, _MAX_LENGTH]

Inputs = Annotated[
    Path | None,
    typer.Option(
        "--inputs",
        metavar="FILE",
        help="CSV, TSV, JSON, JSON Lines, or plain text with an input a line [built-in probes].",
    ),
]
Column = Annotated[
    str | None,
    typer.Option("--column", metavar="NAME", help="The field of --inputs to read [text, prompt]."),
]
Prefixes = Annotated[
    int,
    typer.Option(
        "--prefixes", min=1, help="The fewest prefixes a length. More narrow the intervals."
    ),
]
Hops = Annotated[
    int | None, typer.Option("--hops", min=1, help="Most hops; by default the model's own, or 4.")
]
Answer = Annotated[
    Placement,
    typer.Option("--answer", help="Where the answer lies: among the last 8 candidates, or at any."),
]
Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write.")]
OptionalSeed = Annotated[
    int | None, typer.Option("--seed", min=0, max=MAX_SEED, help="Seed of the run [0].")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Seed = Annotated[int, typer.Option("--seed", min=0, max=MAX_SEED, help="Seed of the samples.")]
Samples = Annotated[
    int, typer.Option("--samples", min=1, max=MAX_SAMPLES, help="How many inputs to sample.")
]
Csv = Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Save the table.")]
Plot = Annotated[
    Path | None, typer.Option("--plot", metavar="FILE", help="Save a PNG, SVG or PDF picture.")
]
Width = Annotated[
    float | None,
    typer.Option("--width", min=2, max=20, metavar="INCHES", help="The plot's width, such as 3.3."),
]
Device = Annotated[str, typer.Option("--device", help="Where the model runs, such as cpu or cuda.")]
