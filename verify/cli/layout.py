"""Prose and tables, laid out to a width. No word or number is broken, and nothing is dropped."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from rich.cells import cell_len

GUTTER = "  "
SHORT_CELL = 24
"""A cell no wider than this, such as `0.25 to 0.75`, stays on one line."""

_MARGIN = re.compile(r" *(?:- )?")
_WORD = re.compile(r" *[^ ]+(?: (?:[<>]=?|[=≤≥]) [^ ]+)?")  # `n = 54` stays together


def wrap(line: str, width: int) -> list[str]:
    """Break at spaces. Later lines keep the indent, and hang under a bullet."""
    margin = _MARGIN.findall(line)[0]
    first, *words = _WORD.findall(line.removeprefix(margin)) or [""]
    lines = [margin + first]
    for word in words:
        if cell_len(lines[-1] + word) <= width:
            lines[-1] += word
        else:
            lines.append(" " * len(margin) + word.lstrip(" "))
    return lines


def table(rows: Sequence[Sequence[str]], width: int, keys: int, rule: str) -> list[str]:
    """`rows[0]` is the header. Where wrapping is not enough, blocks repeat `keys` columns."""
    columns = list(zip_longest(*rows, fillvalue=""))
    blocks = [columns[: keys + 1]]
    for column in columns[keys + 1 :]:
        if _span([_narrowest(each) for each in [*blocks[-1], column]]) > width:
            blocks.append(columns[:keys])
        blocks[-1].append(column)
    return [line for block in blocks for line in ["", *_block(block, width, rule)]][1:]


def _block(columns: Sequence[Sequence[str]], width: int, rule: str) -> list[str]:
    widths = _widths(columns, width)
    header, *body = (list(map(_lines, row, widths)) for row in zip(*columns, strict=True))
    height = max(map(len, header))
    header = [[""] * (height - len(lines)) + lines for lines in header]
    return [
        GUTTER.join(map(_padded, line, widths)).rstrip()
        for row in [header, [[rule * each] for each in widths], *body]
        for line in zip_longest(*row, fillvalue="")
    ]


def _widths(columns: Sequence[Sequence[str]], width: int) -> list[int]:
    """Headers are wrapped first, and then the cells of text."""
    widths, least = [_widest(column) for column in columns], [*map(_narrowest, columns)]
    whole_cells = [max(_narrowest(column), _widest(column[1:])) for column in columns]
    for floors in (whole_cells, least):
        while _span(widths) > width and widths != floors:
            spare = [now - floor for now, floor in zip(widths, floors, strict=True)]
            widths[spare.index(max(spare))] -= 1
    return widths


def _narrowest(column: Sequence[str]) -> int:
    words = [word for cell in column for word in _lines(cell, 0)]
    return max(_widest(words), min(_widest(column[1:]), SHORT_CELL))


def _lines(cell: str, width: int) -> list[str]:
    return [part for line in cell.split("\n") for part in wrap(line, width)]


def _widest(cells: Sequence[str]) -> int:
    return max((cell_len(line) for cell in cells for line in cell.split("\n")), default=0)


def _span(widths: Sequence[int]) -> int:
    return sum(widths) + len(GUTTER) * (len(widths) - 1)


def _padded(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))
