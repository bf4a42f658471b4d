"""Any result as tables in a notebook."""

import html
from collections.abc import Mapping, Sequence
from itertools import islice
from numbers import Number
from typing import Any

from ropeproof.theory.support.records import (
    are_records,
    brief,
    cut_to,
    fields_of,
    flat_rows,
    is_empty,
    is_record,
    rows_of,
    type_name,
)

_CELL, _FACT = 72, 4000
"""The characters that one value may take: in a row, and on a line of its own."""
SHOWN_ROWS, SHOWN_COLUMNS = 40, 24
_NARROW = 28


def as_html(value: Any, depth: int) -> str:
    """A line for each field, with records folded `depth` deep, and then the rows."""
    if isinstance(value, list | tuple):
        return html_grid(rows_of(value))
    rows = value.table() if hasattr(value, "table") else [value]
    lines = [
        f'<tr><th style="text-align:left">{html.escape(name)}</th>'
        f'<td style="text-align:left">{_fact(item, depth)}</td></tr>'
        for name, item in fields_of(value).items()
        if item is not rows and not is_empty(item)
    ]
    is_own_row = len(rows) == 1 and rows[0] is value
    return f"<table>{''.join(lines)}</table>" + ("" if is_own_row else html_grid(rows))


def _fact(value: Any, depth: int) -> str:
    if not (depth and (is_record(value) or are_records(value))):
        is_text = isinstance(value[0] if isinstance(value, list | tuple) else value, str)
        return _text(value, _FACT if is_text else 4 * _CELL)
    summary = repr(value) if hasattr(value, "table") else type_name(value)
    return (
        f"<details><summary>{html.escape(summary)}</summary>{as_html(value, depth - 1)}</details>"
    )


def html_grid(rows: Sequence[Any]) -> str:
    shown = flat_rows(islice(rows, SHOWN_ROWS))
    sides: dict[str, str] = {}
    for name, value in (cell for row in shown for cell in row.items() if not is_empty(cell[1])):
        sides.setdefault(name, "right" if isinstance(value, Number) else "left")
    names = dict.fromkeys(name for row in shown for name in row if name in sides)
    # Wide columns go last, so that a verdict or a match is seen without scrolling.
    columns = sorted(
        list(names)[:SHOWN_COLUMNS],
        key=lambda name: any(len(_text(row.get(name), _CELL)) > _NARROW for row in shown),
    )

    def line(tag: str, row: Mapping[str, Any]) -> str:
        cells = (
            f'<{tag} style="text-align:{sides[name]};white-space:pre;max-width:none">'
            f"{_text(row.get(name), _CELL)}</{tag}>"
            for name in columns
        )
        return f"<tr>{''.join(cells)}</tr>"

    head, body = line("th", {name: name for name in columns}), (line("td", row) for row in shown)
    table = f"<table><thead>{head}</thead><tbody>{''.join(body)}</tbody></table>"
    sizes = {"rows": (len(shown), len(rows)), "columns": (len(columns), len(names))}
    cuts = [f"{part} of {whole:,} {what}" for what, (part, whole) in sizes.items() if part < whole]
    note = f"<p>The first {' and '.join(cuts)}. to_pandas() has them all.</p>" if cuts else ""
    return f'<div style="overflow-x:auto">{table}</div>{note}' if shown else ""


def _text(value: Any, width: int) -> str:
    """A token that could not be seen, such as a line break, is quoted."""
    if isinstance(value, str) and value.strip() and value.isprintable():
        return html.escape(cut_to(value, width))
    return "" if value is None else html.escape(brief(value, width // 2))


def without_mathjax(body: str) -> str:
    """These two classes keep MathJax 2 and 3 from reading `$` in users' text."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'
