"""What commands print: results on standard output, progress on standard error."""

import math
import os
import sys
import textwrap
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

from rich.console import Console

from ropeproof.verify.cli import layout
from ropeproof.verify.support.serialise import plain, stream_json

SCHEMA = 1
WIDTH = 80
LONGEST_SILENCE = 30
"""In seconds."""

_spoke = threading.Event()


def say(text: str = "") -> None:
    """Prose, wrapped at spaces."""
    _print(_wrapped(text, line_width()))


def say_whole(text: str) -> None:
    """What is to be copied, such as a command or a witness: indented, and never broken."""
    _print(_set_off(text))


def progress(text: str) -> None:
    _spoke.set()
    _print(_wrapped(text, line_width(stderr=True)), stderr=True)


@contextmanager
def never_silent() -> Iterator[None]:
    """Work that reports no progress of its own still shows that it is going on."""
    started, ended = time.monotonic(), threading.Event()

    def watch() -> None:
        while not ended.wait(LONGEST_SILENCE):
            if not _spoke.is_set():
                progress(f"Still working, after {time.monotonic() - started:.0f} s.")
            _spoke.clear()

    _spoke.clear()
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


def print_json(settings: Mapping[str, Any], result: Any) -> None:
    """One object: the schema, the settings used, and the keys of `result`."""
    whole = {"schema": SCHEMA, "settings": settings, **plain(result, matrices=False)}
    with _while_read(sys.stdout):
        stream_json(whole, sys.stdout)


def print_table(
    columns: Sequence[str], rows: Iterable[Sequence[Any]], digits: int = 4, keys: int = 1
) -> None:
    """Floats get `digits` significant digits, and None a dash.

    A table that is too wide comes in blocks, each of which starts with the first `keys` columns.
    """
    cells = [[_cell(value, digits) for value in row] for row in rows]
    rule = "-" if Console().options.ascii_only else "─"
    _print("\n".join(layout.table([columns, *cells], line_width(), keys, rule)))


def percent(share: float) -> str:
    """Rounded down, so that only a perfect score reads 100%."""
    return f"{math.floor(round(share * 1000, 6)) / 10:g}%"


def _cell(value: Any, digits: int) -> str:
    if value is None:
        return "-"
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value)


def _wrapped(text: str, width: int) -> str:
    return "\n".join(part for line in text.split("\n") for part in layout.wrap(line, width))


def _set_off(text: str) -> str:
    return textwrap.indent(text, "  ")


def line_width(stderr: bool = False) -> int:
    console = Console(stderr=stderr)
    return min(console.width, WIDTH) if console.is_terminal else WIDTH


def _print(text: str, stderr: bool = False) -> None:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    with console.capture() as shown:  # rich itself would exit at a closed pipe
        console.print(text, soft_wrap=True)
    with _while_read(stream := sys.stderr if stderr else sys.stdout):
        stream.write(shown.get())


@contextmanager
def _while_read(stream: TextIO) -> Iterator[None]:
    """A reader that has had enough, as in `| head`, must not cost the files still to be written."""
    try:
        yield
        stream.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
