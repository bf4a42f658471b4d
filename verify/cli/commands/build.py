"""`ropeproof build`"""

import shlex
from typing import TYPE_CHECKING, Annotated

import typer

from ropeproof.theory import task_named
from ropeproof.theory.tasks.multi_hop import multi_hop
from ropeproof.theory.tasks.naming import TASKS
from ropeproof.verify.cli import options
from ropeproof.verify.cli.output import print_json, print_table, say, say_whole
from ropeproof.verify.support.serialise import write_csv

if TYPE_CHECKING:
    from ropeproof.verify.building.build import Built

app = typer.Typer()


@app.command()
def build(
    task: Annotated[str, typer.Argument(metavar="TASK", help=f"{' or '.join(TASKS)}.")],
    max_length: options.MaxLength,
    out: options.Out,
    hops: Annotated[int, typer.Option(min=1, help="The most hops; one layer each.")] = 4,
    one_plane: Annotated[
        bool,
        typer.Option("--one-plane", help="The paper's own heads, on one RoPE plane."),
    ] = False,
    theta: Annotated[
        str | None, typer.Option(help="Their angle [one that the paper allows for the length].")
    ] = None,
    csv: options.Csv = None,
    as_json: options.Json = False,
) -> None:
    """Write a model by hand that is proved right up to a length.

    It is an ordinary GPT-J with no training: each layer is one construction. Its weights are
    certified on every instance of the task before they are saved.

    Examples:
      ropeproof build number --max-length 1000 --out built
    """
    from ropeproof.verify.building.build import angle_limit, build_model

    chosen = multi_hop(task_named(task), "Building a model").with_hops(hops)
    built = build_model(chosen, max_length, out, one_plane=one_plane, theta=theta)
    if as_json:
        settings = {"task": task, "hops": hops, "max_length": max_length, "out": out}
        print_json(settings | {"one_plane": one_plane, "theta": theta}, built)
    else:
        length = built.certified_length
        short = f", short of the {max_length:,} asked for" if length < max_length else ""
        say(f"Proved: in float32, the built model is right on {chosen.scope(length)}{short}.")
        if one_plane and built.angles[0] >= (limit := angle_limit(chosen, max_length)):
            slowest = "" if theta else " This is the slowest angle on offer."
            say(f"For {max_length:,} tokens the paper asks for θ below {limit:.3g}.{slowest}")
        _show(built)
        say("\nIt is saved. To check it from its files, and see what the proof assumes:")
        say_whole(f"ropeproof certify {shlex.quote(str(out))} --task {task} --hops {hops}")
    if csv:
        write_csv(csv, built.heads)


def _show(built: "Built") -> None:
    if built.predicted_break is not None:
        say(
            f"In exact arithmetic it breaks at {built.predicted_break:,} tokens. "
            f"The model accepts {built.positions:,}, so that you can watch."
        )
    say()
    planes = ", ".join(map(str, built.heads[0].planes)) or "none (unrotated)"
    rows = ([role.layer, role.head, role.construction, planes] for role in built.heads)
    print_table(["layer", "head", "construction", "planes"], rows)
    angle = f"θ = {built.angles[0]:.6g}, " if built.one_plane else ""
    say(
        f"\n{angle}rotary_dim = {built.rotary_dim}. The theory's gap at {built.design_length:,} "
        f"tokens is {built.gap:.4g}, so β = {built.beta:.5g}."
    )
