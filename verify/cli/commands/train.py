"""`ropeproof train`: train a stock GPT-J on a task, once or over several seeds."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ropeproof.theory import InputError, RunError
from ropeproof.verify.cli import options
from ropeproof.verify.cli.output import print_json, print_table, progress, say, say_whole
from ropeproof.verify.support.serialise import write_csv

if TYPE_CHECKING:
    from ropeproof.verify.dynamics.history import Snapshot
    from ropeproof.verify.training.results import Run
    from ropeproof.verify.training.sweeps import Sweep

MAX_PROCESSORS = 256

app = typer.Typer()


@app.command()
def train(
    task: options.TaskArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the model goes.")],
    preset: Annotated[
        Literal["paper", "fast"] | None,
        typer.Option(
            help="The paper's recipe, or one that takes seconds. By default paper; "
            "fast for your own task, layers, width, heads or hops."
        ),
    ] = None,
    layers: Annotated[int | None, typer.Option(min=1, help="Layers of the model.")] = None,
    width: Annotated[int | None, typer.Option(min=2, help="Width of the model.")] = None,
    heads: Annotated[int | None, typer.Option(min=1, help="Heads a layer; by default 1.")] = None,
    hops: Annotated[int | None, typer.Option(min=1, help="Most hops; by default 4.")] = None,
    steps: Annotated[int | None, typer.Option(min=0, help="Give up after so many steps.")] = None,
    seed: options.OptionalSeed = None,
    seeds: Annotated[
        str | None, typer.Option(help="Sweep over seeds, such as 0..7, into DIR/seed-K.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Sweep on this Dask cluster.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, max=MAX_PROCESSORS, help="Processes of a local sweep.")
    ] = None,
    threads: Annotated[int, typer.Option(min=1, max=MAX_PROCESSORS, help="Threads a run.")] = 1,
    samples: Annotated[int, typer.Option(help="Fresh samples a hop in a check of 99%.")] = 2000,
    device: options.Device = "cpu",
    csv: options.Csv = None,
    plot: options.Plot = None,
    json: options.Json = False,
) -> None:
    """Train a small model of a task, to 99% accuracy.

    It is an ordinary GPT-J, and must reach 99% on fresh samples of each number of hops. Repeat
    the command to resume. Progress names the pure heads, as layer.head: those that are clearly
    positional or clearly symbolic.

    Examples:
      ropeproof train number --preset fast --out my-model
      ropeproof train letter --preset fast --seeds 0..3 --out sweep
    """
    if seeds is None and (scheduler, workers) != (None, None):
        raise InputError("--scheduler and --workers are for sweeps. Add --seeds, such as 0..7.")
    if seeds is not None and seed is not None:
        raise InputError("Give either --seed or --seeds, not both.")
    swept = None if seeds is None else options.seeds_to_run(seeds)

    from ropeproof.verify import training

    recipe = training.recipe_for(
        task,
        preset,
        layers=layers,
        width=width,
        heads=heads,
        hops=hops,
        steps=steps,
        samples=samples,
    )
    settings = recipe.settings(seed or 0) | {"out": out, "device": device, "threads": threads}
    result: Run | Sweep
    if swept is None:
        result = training.train(recipe, out, seed or 0, device=device, threads=threads, watch=_show)
        runs: tuple[Run, ...] = (result,)
    else:
        settings |= {"seed": None, "seeds": swept, "scheduler": scheduler}
        result = training.sweep(
            recipe,
            out,
            swept,
            scheduler=scheduler,
            workers=workers,
            device=device,
            threads=threads,
            watch=_show,
        )
        runs = result.runs

    if json:
        print_json(settings, result)
    else:
        say(f"{_answer(runs, recipe.task.length)}\n")
        _print_runs(runs, result if isinstance(result, training.Sweep) else None)
        say(f"\nPreset {recipe.preset}; {samples:,} fresh samples a hop. Saved in:")
        say_whole(str(out))
    if csv is not None:
        write_csv(csv, [_row(run) for run in runs])
    if plot is not None:
        from ropeproof.verify.plotting import save_figure

        save_figure(training.plot_dynamics(result), plot)
    if missed := [str(run.seed) for run in runs if not run.reached]:
        raise RunError(
            f"Seed {', '.join(missed)} did not reach 99% on every hop in {recipe.steps:,} steps.\n"
            f"The model is kept in {out}. Try more --steps or --layers, in a new folder."
        )


def _answer(runs: "tuple[Run, ...]", length: int) -> str:
    target = f"99% accuracy on every hop, on fresh samples of {length:,} tokens"
    if len(runs) > 1:
        return f"{sum(run.reached for run in runs)} of {len(runs)} seeds reached {target}."
    outcome = "reached" if runs[0].reached else "did not reach"
    return f"In {runs[0].steps:,} steps, the model {outcome} {target}."


def _show(seed: int, snapshot: "Snapshot") -> None:
    accuracy = " ".join(f"{share:.3f}" for share in snapshot.accuracy.values())
    pure = "; ".join(
        f"{kind} {' '.join(f'{layer}.{head}' for layer, head in snapshot.pure(kind)) or '-'}"
        for kind in ("positional", "symbolic")
    )
    progress(f"seed {seed} step {snapshot.step:>4}  by hop {accuracy}  pure: {pure}")


def _row(run: "Run") -> dict[str, object]:
    accuracy = {f"hop_{hops}": share for hops, share in run.accuracy.items()}
    cost = {"steps": run.steps, "cpu_seconds": run.cpu_seconds}
    return {"seed": run.seed, **accuracy, **cost, "reached": run.reached}


def _print_runs(runs: "tuple[Run, ...]", sweep: "Sweep | None") -> None:
    rows = [list(_row(run).values()) for run in runs]
    if sweep is not None:
        spreads = [*sweep.accuracy.values(), sweep.steps, sweep.cpu_seconds]
        for name in ("least", "median", "most"):
            rows.append([name, *(getattr(spread, name) for spread in spreads), ""])
    print_table([name.replace("_", " ") for name in _row(runs[0])], rows, digits=5)
