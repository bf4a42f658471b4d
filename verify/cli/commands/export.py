"""`ropeproof export`"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from ropeproof.theory import InputError
from ropeproof.theory.tasks.base import PAD
from ropeproof.verify.cli import options
from ropeproof.verify.cli.output import print_json, say, say_whole
from ropeproof.verify.models.opened import OpenModel

app = typer.Typer()


@app.command()
def export(
    model: options.Model,
    head_file: Annotated[Path, typer.Option("--out", metavar="FILE", help="The file to write.")],
    head: Annotated[int, typer.Option(min=0, help="The head, within layer 0.")] = 0,
    task: options.OptionalTask = None,
    tokens: Annotated[
        str | None, typer.Option(help="Without --task: a text, whose tokens are the vocabulary.")
    ] = None,
    target: Annotated[
        str | None,
        typer.Option(help="""Where it should attend: '{"offset": 1}' [one hop of the task]."""),
    ] = None,
    revision: options.Revision = None,
    device: options.Device = "cpu",
    as_json: options.Json = False,
) -> None:
    """Write a first-layer head as a file for `discrepancy own`.

    The first layer sees only tokens, so its head is a table with exact gaps.

    Examples:
      ropeproof export reference --task number --out head.json
    """
    if (task is None) == (tokens is None) or (task, target) == (None, None):
        raise InputError("Give --task, or else both --tokens and --target.")
    wanted = None if target is None else options.json_object(target, "--target", '{"offset": 1}')

    from ropeproof.verify.heads.export import export_head, task_target
    from ropeproof.verify.models.loading import load_tokenizer
    from ropeproof.verify.models.task_model import load_task_model

    if task is None:
        tokenizer, loaded = load_tokenizer(model), OpenModel.of(model, None, device).model
        own = tokenizer(tokens, add_special_tokens=False).input_ids
        ids = dict(zip(tokenizer.convert_ids_to_tokens(own), own, strict=True))
    else:
        solver = load_task_model(model, task, device)
        named = zip(solver.task.vocabulary, solver.token_ids.tolist(), strict=True)
        loaded, ids = solver.model, {name: own for name, own in named if name != PAD}
        wanted = task_target(solver.task) if wanted is None else wanted
    exported = export_head(loaded, ids, wanted or {}, head)
    exported.save(head_file)
    if as_json:
        settings = {"model": model, "out": head_file, "head": head, "task": task, "tokens": tokens}
        result = {key: exported.fields[key] for key in ("vocabulary", "target", "note")}
        print_json(settings | {"device": device}, result | {"error": exported.error})
    else:
        say(
            f"Head {head} of layer 0 is saved as a table of {len(ids):,} tokens, whose logits were "
            f"within {exported.error:.1e} of the model's on sampled inputs."
        )
        say(f"\n{exported.fields['note']}\n\nFor its gaps:")
        say_whole(f"ropeproof discrepancy own {shlex.quote(str(head_file))} --lengths 2..128")
