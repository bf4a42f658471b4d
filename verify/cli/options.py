"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ropeproof.theory.errors import InputError
from ropeproof.verify.files import check_file

MAX_SEED = 2**32 - 1
MAX_SAMPLES = 10**6


def _writable(path: Path | None) -> Path | None:
    if path is not None:
        check_file(path)
    return path


def _picture(path: Path | None) -> Path | None:
    if path is not None and path.suffix.lower() not in {".png", ".svg", ".pdf"}:
        raise InputError(f"Cannot draw into {path}. Give a name that ends in .png, .svg or .pdf.")
    return _writable(path)


TaskName = Literal["number", "letter"]

Model = Annotated[
    str, typer.Argument(metavar="MODEL", help="A folder, a hub name, or 'reference'.")
]
TaskArgument = Annotated[TaskName, typer.Argument(metavar="TASK", help="number or letter.")]
TaskOption = Annotated[TaskName, typer.Option("--task", help="The task that the model solves.")]
Lengths = Annotated[
    str, typer.Option("--lengths", help="A list or a range, such as 17,100,1e3 or 17..1e3.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Seed = Annotated[int, typer.Option("--seed", min=0, max=MAX_SEED, help="Seed of the samples.")]
Samples = Annotated[
    int, typer.Option("--samples", min=1, max=MAX_SAMPLES, help="How many inputs to sample.")
]
Csv = Annotated[Path | None, typer.Option("--csv", callback=_writable, help="Save the table.")]
Plot = Annotated[
    Path | None, typer.Option("--plot", callback=_picture, help="Save a PNG, SVG or PDF picture.")
]
Device = Annotated[str, typer.Option("--device", help="Where the model runs, such as cpu or cuda.")]
