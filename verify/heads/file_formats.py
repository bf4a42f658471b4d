"""The records of a file of inputs: JSON Lines, JSON, CSV, TSV or plain text, by its suffix."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from ropeproof.theory import InputError

EXAMPLE = '{"text": "…"} or {"input_ids": [1, 2, 3]}'
MAX_LINE = 1_000_000
HEADER_ROWS = 20
"""A title and notes may stand above the header."""

_SEPARATORS = {".csv": ",;\t|", ".tsv": "\t,;|", ".tab": "\t,;|"}
_JSON_LINES = (".jsonl", ".ndjson", ".json")
_OBJECT_START = re.compile(r"""\s*\[?\s*\{\s*["'}]""")
_BARE_LIST = re.compile(r"\s*\[[\d\s,]*\],?\s*")


@dataclass(frozen=True)
class Record:
    place: str
    """Such as `line 4`."""
    fields: dict[str, Any]
    is_row: bool = False
    """Whether it is a table's row, whose values are all text and whose names are in lower case."""


def at(place: str, cause: object) -> InputError:
    return InputError(f"{place}: {cause}")


def is_plain_text(path: Path, text: str) -> bool:
    """Whether neither its suffix nor its start says that it holds records."""
    return path.suffix.lower() not in (*_SEPARATORS, *_JSON_LINES) and not _OBJECT_START.match(text)


def records(path: Path, text: str, names: Sequence[str]) -> list[Record]:
    """A table must have a column with one of `names`. An error starts with its place."""
    suffix = path.suffix.lower()
    if suffix in _SEPARATORS:
        return list(_table(text, _SEPARATORS[suffix], names))
    if suffix == ".json" and (whole := _document(text)) is not None:
        return whole
    lines = {f"line {n}": line for n, line in enumerate(text.split("\n"), 1) if line.strip()}
    place, first = next(iter(lines.items()))
    is_json = suffix in _JSON_LINES or _is_like_json(first)
    if not is_json and _is_like_header(first, names):
        raise at(place, "This looks like a table's header. End the file's name in .csv or .tsv.")
    return [_line(place, line, is_json) for place, line in lines.items()]


def _line(place: str, line: str, is_json: bool) -> Record:
    if len(line) > MAX_LINE:
        raise at(place, f"This line has over {MAX_LINE:,} characters. Split it.")
    if not is_json and _is_like_json(line):
        remedy = 'Write every line as {"text": "…"}.'
        raise at(place, f"This looks like JSON, in a file of plain text. {remedy}")
    if not is_json:
        return Record(place, {"text": line.strip()})  # an unseen space would become the query
    try:
        fields = json.loads(line, object_pairs_hook=_without_repeats)
    except InputError as error:
        raise at(place, error) from error
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        remedy = f"Write each line as {EXAMPLE}, or name an array's file .json."
        raise at(place, f"This is not one JSON object. {remedy}")
    return Record(place, fields)


def _document(text: str) -> list[Record] | None:
    """The items of a JSON array, or one object. None if more follows, as in JSON Lines."""
    try:
        whole = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            return None
        raise at(f"line {error.lineno}", f"This is not valid JSON: {error.msg}.") from error
    except (ValueError, RecursionError) as error:
        raise at("its JSON", error) from error
    items = whole if isinstance(whole, list) else [whole]
    if items and all(
        isinstance(item, dict) and {"role", "content"} <= item.keys() for item in items
    ):
        items = [items]  # one conversation
    return [
        Record(f"item {number}", item if isinstance(item, dict) else {"prompt": item})
        for number, item in enumerate(items, 1)
    ]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise InputError(f"The key {key!r} comes twice. Keep one.")
        fields[key] = value
    return fields


def _is_like_json(line: str) -> bool:
    return bool(_OBJECT_START.match(line) or _BARE_LIST.fullmatch(line))


def _is_like_header(line: str, names: Sequence[str]) -> bool:
    cells = re.split(r'"?[,;\t]"?', line.strip().strip('"').lower())
    return len(cells) > 1 and any(cell in names for cell in cells)


def _table(text: str, separators: str, names: Sequence[str]) -> Iterator[Record]:
    separator, start, header = _header(text, separators, names)
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise at(f"line {start}", f"The column {twice[0]!r} comes twice. Rename one.")
    for number, cells in _rows(text, separator, strict=True):
        if number <= start or not any(cells) or _as_header(cells) == header:
            continue
        if len(cells) < len(header) or any(cells[len(header) :]):
            raise at(
                f"line {number}",
                f"This row has {len(cells)} cells, and the header has {len(header)}. "
                f"Put quotes around text that holds {separator!r} or a line break.",
            )
        named = zip(header, cells, strict=False)
        yield Record(f"line {number}", {name: cell or None for name, cell in named}, is_row=True)


def _header(text: str, separators: str, names: Sequence[str]) -> tuple[str, int, list[str]]:
    """The separator, line and names of the first row that has a column of inputs."""
    found = [
        (separator, number, header)
        for separator in separators
        for number, cells in islice(_rows(text, separator), HEADER_ROWS)
        if not set(header := _as_header(cells)).isdisjoint(names)
    ]
    if not found:
        first = text.strip().partition("\n")[0]
        remedy = "Add a header, or name the column with --column."
        raise at("the header", f"{first[:80]!r} has no column {' or '.join(names)}. {remedy}")
    return min(found, key=lambda row: row[1])


def _as_header(cells: list[str]) -> list[str]:
    """Spreadsheets leave empty columns at the end."""
    used = max((index for index, cell in enumerate(cells, 1) if cell), default=0)
    return [cell.lower() for cell in cells[:used]]


def _rows(text: str, separator: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line, and its cells without the spaces at their ends."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    number = 1
    try:
        for cells in reader:
            yield number, [cell.strip() for cell in cells]
            number = reader.line_num + 1
    except csv.Error as error:
        remedy = 'Inside a quoted cell, write " as "".'
        raise at(f"line {number}", f"This row cannot be read ({error}). {remedy}") from error
