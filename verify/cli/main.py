"""The `ropeproof` command: its subcommands, and how errors become exit statuses."""

import io
import os
import sys
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import typer

from ropeproof.theory import InputError, InputWarning, RunError
from ropeproof.theory.support.arguments import expanded
from ropeproof.theory.support.ranges import MAX_LENGTH, parse_whole
from ropeproof.theory.tasks.naming import task_file
from ropeproof.verify.cli.commands import (
    build,
    certify,
    check_proof,
    discrepancy,
    dynamics,
    export,
    heads,
    lengths,
    probe,
    repair,
    report,
    run,
    train,
    verify,
)
from ropeproof.verify.cli.explaining import ExplainedCommand
from ropeproof.verify.cli.output import never_silent, progress, say
from ropeproof.verify.cli.overview import Overview
from ropeproof.verify.support.exhaustion import is_out_of_memory
from ropeproof.verify.support.places import check_places, with_revision

WRITTEN = {
    "csv": "--csv",
    "plot": "--plot",
    "answers": "--answers",
    "head_file": "--out",
    "proof": "--proof",
}
MODELS = ("model", "config")
RESUMING = ("train", "probe")
FAILED, BAD_INPUT = 1, 2
_TYPER_INTERRUPTED = 130

app = typer.Typer(
    cls=Overview, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)


class Command(ExplainedCommand):
    """Any path that is not `--out` or one of `WRITTEN` counts as an input, and is protected.

    `--revision` is joined to the model's name here, so no command reads it.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Every whole number may be written as `1e3` or `10^3`. No value is dropped."""
        for option, count in Counter(self.make_parser(ctx).parse_args([*args])[2]).items():
            if count > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                raise InputError(
                    f"{option.opts[0]} is given {count} times, and takes one value.\n"
                    "Give it once, or run the command once for each."
                )
        hints = get_type_hints(self.callback)
        whole = [option for option in self.params if hints[str(option.name)] in (int, int | None)]
        flags = {flag for option in whole for flag in option.opts}
        spelled = []
        for before, word in zip(["", *args], args, strict=False):
            flag, equals, value = word.rpartition("=")
            if (flag or before) in flags:
                if ".." in value:
                    raise InputError(f"{flag or before}: {value!r} is a range. Give one value.")
                with suppress(InputError):  # the option's own parser has the better message
                    word = f"{flag}{equals}{parse_whole(value, flag, 0, MAX_LENGTH)}"
            spelled.append(word)
        return super().parse_args(ctx, spelled)

    def invoke(self, ctx: Any) -> Any:
        given = ctx.params
        for name, value in given.items():  # the shell leaves the ~ of --csv=~/t.csv
            if (isinstance(value, Path) or name in MODELS) and str(value).startswith("~"):
                given[name] = type(value)(expanded(value))
        if (revision := given.get("revision")) is not None:
            model = next(name for name in MODELS if name in given)
            given[model] = with_revision(given[model], revision)
        paths = {name: value for name, value in given.items() if isinstance(value, Path)}
        out = paths.pop("out", None)
        files = {flag: paths.pop(name) for name, flag in WRITTEN.items() if name in paths}
        read = [*paths.values()]
        if task := task_file(given.get("task")):
            read += [task, *filter(Path.is_file, task.parent.glob("*.py"))]  # it may import those
        models = [*filter(None, map(given.get, MODELS)), *given.get("models", ())]
        check_places(read, models, files, out)
        return super().invoke(ctx)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"ropeproof {version('ropeproof')}")
        raise typer.Exit


@app.callback()
def ropeproof(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Build, prove and measure positional and symbolic attention heads under RoPE."""


for module in (
    verify,
    discrepancy,
    check_proof,
    run,
    train,
    report,
    heads,
    lengths,
    dynamics,
    repair,
    build,
    certify,
    export,
    probe,
):
    for command in module.app.registered_commands:
        command.cls = Command
    app.add_typer(module.app)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every encoding has θ
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        with _plain_warnings(), never_silent():
            status = app(arguments or ["--help"], prog_name="ropeproof", standalone_mode=False)
    except (KeyboardInterrupt, typer.Abort):
        status = _TYPER_INTERRUPTED
    except Exception as error:
        if (failure := _explained(error)) is None:
            raise
        return _fail(*failure)
    if status == _TYPER_INTERRUPTED:
        resumes = bool(arguments) and arguments[0] in RESUMING
        again = "go on from what was saved" if resumes else "start afresh"
        return _fail(f"Interrupted. No file is half written. Run it again to {again}.", FAILED)
    return int(status or 0)


def _explained(error: Exception) -> tuple[str, int] | None:
    """The message and the exit status, unless the error is a bug."""
    if is_out_of_memory(error):
        return (
            "Out of memory, or at a limit such as `ulimit -v`.\n"
            "Allow more, or try shorter inputs, fewer samples or another --device."
        ), FAILED
    if isinstance(error, InputError):
        return str(error), BAD_INPUT
    if isinstance(error, typer.TyperException):
        return f"{' '.join(error.format_message().split())}\nSee --help.", BAD_INPUT
    if isinstance(error, RunError):
        return str(error), FAILED
    if isinstance(error, OSError):
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        return f"{cause}\nCheck the disk's free space, and your permissions.", FAILED
    return None


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """Our warnings are one line each, and other libraries' stay as they are."""
    usual = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if category is InputWarning:
            progress(f"Warning: {message}")
        else:
            usual(message, category, *place, **more)

    with warnings.catch_warnings():
        warnings.simplefilter("default", InputWarning)
        warnings.showwarning = show
        yield


def _fail(message: str, status: int) -> int:
    progress(f"Error: {message}")
    return status
