"""How a result shows itself: a short repr, a table in a notebook, and a pandas DataFrame."""

import dataclasses
import html
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from itertools import islice
from numbers import Number
from typing import Any, SupportsIndex, TypeVar, overload

import numpy as np
import sympy

from ropeproof.theory.support.errors import require

T = TypeVar("T")

REPR_WIDTH = 180
SHOWN_ROWS, SHOWN_COLUMNS = 40, 24
_REPR_VALUE, _CELL, _FACT = 48, 72, 4000
"""The characters that one value may take: in a repr, in a row, and on a line of its own."""
_NARROW = 28


class Result:
    """A base for what a function returns. A subclass says what its rows are in `table`.

    `repr` is a line or two, and `str` has every field in full. One that can fail defines
    `__bool__`, so that `assert` does not pass on a failure. Test for a missing one with `is None`.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.__repr__ = cls.__repr__  # type: ignore[method-assign]  # or @dataclass writes its own

    def table(self) -> Sequence[Any]:
        """Its rows, as dataclasses or mappings: the field `rows`, or else itself as one row."""
        return _fields(self).get("rows", [self])  # type: ignore[no-any-return]

    def to_pandas(self) -> Any:
        """`table` as a DataFrame. A nested record gives a column a field, such as `witness_n`."""
        return require("pandas", "pandas").DataFrame(_flat(self.table()))

    def __repr__(self) -> str:
        text = f"{type(self).__name__}("
        for index, (name, value) in enumerate(_fields(self).items()):
            item = f"{', ' if index else ''}{name}={_brief(value, _REPR_VALUE)}"
            if len(text) + len(item) > REPR_WIDTH:
                return f"{text}, …)"
            text += item
        return f"{text})"

    def __str__(self) -> str:
        return _in_full(self)

    def _repr_html_(self) -> str:
        # These two classes keep MathJax 2 and 3 from reading `$` in users' text.
        title = f"<b>{html.escape(_name(self))}</b>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{title}{_html(self, depth=2)}</div>'


class ResultList(Result, list[T]):
    """A list of results that shows and converts as one table."""

    def table(self) -> Sequence[Any]:
        """An item that has `rows`, such as a curve, gives those, each with the item's fields."""
        return [
            fields | _fields(row)
            for fields in map(_fields, self)
            for row in fields.pop("rows", None) or [{}]
        ]

    def __repr__(self) -> str:
        return f"<{_name(self)}>"

    def __bool__(self) -> bool:
        """A list with a failure in it is no success."""
        return len(self) > 0 and all(self)

    @overload
    def __getitem__(self, index: SupportsIndex) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> "ResultList[T]": ...
    def __getitem__(self, index: SupportsIndex | slice) -> "T | ResultList[T]":
        if isinstance(index, slice):
            return ResultList(super().__getitem__(index))
        return super().__getitem__(index)


class ArrayRows(Sequence[dict[str, Any]]):
    """A row for each entry of equally shaped arrays or tensors, made only when it is read.

    `axes` names the last axes. Any before them are `batch`, or `batch_0`, `batch_1` and so on.
    """

    def __init__(self, axes: Sequence[str], **columns: Any) -> None:
        self.columns, self.shape = columns, tuple(next(iter(columns.values())).shape)
        extra = len(self.shape) - len(axes)
        self.axes = [*(["batch"] if extra == 1 else (f"batch_{k}" for k in range(extra))), *axes]

    def __len__(self) -> int:
        return math.prod(self.shape)

    def __getitem__(self, row: Any) -> Any:
        index = tuple(map(int, np.unravel_index(range(len(self))[row], self.shape)))
        entries = {name: array[index] for name, array in self.columns.items()}
        plain = {name: x.item() if hasattr(x, "item") else x for name, x in entries.items()}
        return dict(zip(self.axes, index, strict=True)) | plain


def _is_record(value: Any) -> bool:
    return dataclasses.is_dataclass(value) and not isinstance(value, type)


def _is_scalar(value: Any) -> bool:
    return value is None or isinstance(value, str | Number | np.generic | sympy.Expr)


def _is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, list | tuple | Mapping) and not value)


def _are_records(value: Any) -> bool:
    is_filled = isinstance(value, list | tuple) and len(value) > 0
    return is_filled and (_is_record(value[0]) or isinstance(value[0], Mapping))


def _fields(value: Any) -> dict[str, Any]:
    """As in the JSON: without `repr=False` fields, and `break_` as `break`."""
    if isinstance(value, Mapping):
        return {str(key): item for key, item in value.items()}
    if _is_record(value):
        names = [field.name for field in dataclasses.fields(value) if field.repr]
    else:
        names = list(vars(value))
    return {n.removesuffix("_"): getattr(value, n) for n in names if not n.startswith("_")}


def _flat(rows: Iterable[Any]) -> list[dict[str, Any]]:
    """Each row with its nested records opened. Models and lists of records are left out."""
    opened = set()

    def cells(record: Any, prefix: str) -> Iterator[tuple[str, Any]]:
        for name, value in _fields(record).items():
            if _is_record(value) or isinstance(value, Mapping):
                opened.add(prefix + name)
                yield from cells(value, f"{prefix}{name}_")
            elif _are_records(value):
                opened.add(prefix + name)
            elif _is_scalar(value) or isinstance(value, list | tuple) or hasattr(value, "shape"):
                yield prefix + name, str(value) if isinstance(value, StrEnum) else value

    flat = [dict(cells(row, "")) for row in rows]
    # `witness` is no column of None beside `witness_n`.
    return [{k: x for k, x in row.items() if not (k in opened and _is_empty(x))} for row in flat]


def _name(value: Any) -> str:
    if not isinstance(value, list | tuple):
        return type(value).__name__
    return f"{len(value):,} × {type(value[0]).__name__}" if value else "no results"


def _brief(value: Any, width: int) -> str:
    if isinstance(value, str):
        return repr(_cut(str(value), width))
    if isinstance(value, float | np.floating):
        return str(float(f"{value:.6g}"))
    if _is_scalar(value) or isinstance(value, range):
        return _cut(str(value), width)
    if hasattr(value, "shape"):
        return f"<array of shape {tuple(value.shape)}>"
    if isinstance(value, Mapping):
        items = (f"{_brief(key, width)}: {_brief(item, width)}" for key, item in value.items())
        return f"{{{_joined(items, len(value), width)}}}"
    if isinstance(value, list | tuple) and not _are_records(value):
        return f"[{_joined((_brief(item, width) for item in value), len(value), width)}]"
    return f"<{_name(value)}>"


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"


def _joined(items: Iterable[str], count: int, width: int) -> str:
    shown: list[str] = []
    for item in items:
        if len(", ".join([*shown, item])) > width:
            return ", ".join([*shown, f"… {count:,} in all"])
        shown.append(item)
    return ", ".join(shown)


def _in_full(value: Any) -> str:
    """The repr that a plain dataclass or list would have."""
    if isinstance(value, Result) and dataclasses.is_dataclass(value):
        names = (field.name for field in dataclasses.fields(value) if field.repr)
        items = (f"{name}={_in_full(getattr(value, name))}" for name in names)
        return f"{type(value).__qualname__}({', '.join(items)})"
    if isinstance(value, list):
        return f"[{', '.join(map(_in_full, value))}]"
    if type(value) is tuple:
        return f"({', '.join(map(_in_full, value))}{',' * (len(value) == 1)})"
    return repr(value)


def _html(value: Any, depth: int) -> str:
    """A line for each field, with records folded `depth` deep, and then the rows."""
    if isinstance(value, list | tuple):
        return _grid(ResultList(value).table())
    rows = value.table() if isinstance(value, Result) else [value]
    lines = [
        f'<tr><th style="text-align:left">{html.escape(name)}</th>'
        f'<td style="text-align:left">{_fact(item, depth)}</td></tr>'
        for name, item in _fields(value).items()
        if item is not rows and not _is_empty(item)
    ]
    is_own_row = len(rows) == 1 and rows[0] is value
    return f"<table>{''.join(lines)}</table>" + ("" if is_own_row else _grid(rows))


def _fact(value: Any, depth: int) -> str:
    if not (depth and (_is_record(value) or _are_records(value))):
        is_text = isinstance(value[0] if isinstance(value, list | tuple) else value, str)
        return _text(value, _FACT if is_text else 4 * _CELL)
    summary = repr(value) if isinstance(value, Result) else _name(value)
    return f"<details><summary>{html.escape(summary)}</summary>{_html(value, depth - 1)}</details>"


def _grid(rows: Sequence[Any]) -> str:
    shown = _flat(islice(rows, SHOWN_ROWS))
    sides: dict[str, str] = {}
    for name, value in (cell for row in shown for cell in row.items() if not _is_empty(cell[1])):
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
        return html.escape(_cut(value, width))
    return "" if value is None else html.escape(_brief(value, width // 2))
