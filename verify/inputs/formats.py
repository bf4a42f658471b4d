"""The records of a file of inputs: JSON Lines, JSON, CSV, TSV or plain text, by its suffix."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from ropeproof.theory import InputError
from ropeproof.verify.inputs.chats import is_conversation

MAX_LINE = 1_000_000
HEADER_ROWS = 20
"""A title and notes may stand above the header."""
NUMBER_LIST = re.compile(r"\s*\[[\d\s,.]*\],?\s*")

_SEPARATORS = {".csv": ",;\t|", ".tsv": "\t,;|", ".tab": "\t,;|"}
_JSON = (".jsonl", ".ndjson", ".json")
_OBJECT_START = re.compile(r"""\s*\[?\s*\{\s*["'}]""")


@dataclass(frozen=True)
class Record:
    place: str
    """Such as `line 4`."""
    fields: list[tuple[str, Any]]
    """The names are in lower case."""
    is_row: bool = False
    """Whether it is a table's row, whose values are all text."""


def example(names: Collection[str]) -> str:
    """A line of JSON with these fields."""
    if "input_ids" in names:
        return '{"text": "…"} or {"input_ids": [1, 2, 3]}'
    return json.dumps(dict.fromkeys(names, "…"), ensure_ascii=False)


def at(place: str, cause: object) -> InputError:
    return InputError(f"{place}: {cause}")


def is_plain_text(path: Path, text: str, names: Collection[str]) -> bool:
    """Unless its suffix names a format, or every line is a JSON object with one of `names`."""
    if path.suffix.lower() in (*_SEPARATORS, *_JSON):
        return False
    with suppress(InputError):
        return not all(
            any(key in names for key, _ in each.fields) for each in _json_lines(text, names)
        )
    return True


def records(path: Path, text: str, names: Collection[str]) -> list[Record]:
    """A table must have a column with one of `names`. An error starts with its place."""
    if is_plain_text(path, text, names):
        return list(_plain_lines(text, names))
    if separators := _SEPARATORS.get(path.suffix.lower()):
        return list(_table(text, separators, names))
    return (
        _document(text, names) if path.suffix.lower() == ".json" else list(_json_lines(text, names))
    )


def without_repeats(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key in fields:
            raise InputError(f"The field {key!r} comes twice. Keep one.")
        fields[key] = value
    return fields


def _record(place: str, fields: dict[str, Any]) -> Record:
    return Record(place, [(key.strip().lower(), value) for key, value in fields.items()])


def _lines(text: str) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(text.split("\n"), 1):
        if len(line) > MAX_LINE:
            raise at(f"line {number}", f"This line has over {MAX_LINE:,} characters. Split it.")
        if line.strip():
            yield f"line {number}", line.strip()  # an unseen space would become the query


def _plain_lines(text: str, names: Collection[str]) -> Iterator[Record]:
    remedy = 'If it is, end the file\'s name in {}. If not, write each line as {{"text": "…"}}.'
    for index, (place, line) in enumerate(_lines(text)):
        if _OBJECT_START.match(line) or NUMBER_LIST.fullmatch(line):
            raise at(place, f"This looks like JSON. {remedy.format('.jsonl or .json')}")
        if not index and not set(re.split(r'"?[,;\t|]"?', line.strip('"').lower())).isdisjoint(
            names
        ):
            raise at(place, f"This looks like a table's header. {remedy.format('.csv')}")
        yield _record(place, {"text": line})


def _json_lines(text: str, names: Collection[str]) -> Iterator[Record]:
    for place, line in _lines(text):
        try:
            fields = json.loads(line, object_pairs_hook=without_repeats)
        except InputError as error:
            raise at(place, error) from error
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict):
            remedy = f"Write each line as {example(names)}, or name an array's file .json."
            raise at(place, f"This is not one JSON object. {remedy}")
        yield _record(place, fields)


def _document(text: str, names: Collection[str]) -> list[Record]:
    """The items of a JSON array, one object, one conversation, or JSON Lines."""
    try:
        whole = json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            return list(_json_lines(text, names))
        raise at(f"line {error.lineno}", f"This is not valid JSON: {error.msg}.") from error
    except (ValueError, RecursionError) as error:
        raise at("its JSON", error) from error
    items = whole if isinstance(whole, list) else [whole]
    if is_conversation(items) and items[0].keys().isdisjoint(names):
        items = [items]
    return [
        _record(f"item {number}", item if isinstance(item, dict) else {"prompt": item})
        for number, item in enumerate(items, 1)
    ]


def _table(text: str, separators: str, names: Collection[str]) -> Iterator[Record]:
    separator, start, header = _header(text, separators, names)
    for number, cells in _rows(text, separator, strict=True):
        place, named = f"line {number}", _as_header(cells)
        if number <= start or named in ([], header):
            continue
        if not len(named) <= len(header) <= len(cells):
            raise at(
                place,
                f"This row has {len(cells)} cells, and the header has {len(header)}. "
                f"Put quotes around text that holds {separator!r} or a line break.",
            )
        # Many programs write tabs with no quoting, so there a quotation mark may be just text.
        lines = [*filter(None, "\t".join(cells).split("\n"))]
        if separator == "\t" and lines[1:] and all(s.count("\t") >= len(header) - 1 for s in lines):
            remedy = 'Use JSON Lines, or quote the cells and write " inside them as "".'
            raise at(place, f"Quotation marks join {len(lines)} lines that could be rows. {remedy}")
        values = (cell.strip() or None for cell in cells)
        yield Record(place, list(zip(header, values, strict=False)), is_row=True)


def _header(text: str, separators: str, names: Collection[str]) -> tuple[str, int, list[str]]:
    """The separator, line and names of the first row with one of `names`, under a title at most."""
    found = []
    for separator in separators:
        rows = [(n, _as_header(cells)) for n, cells in islice(_rows(text, separator), HEADER_ROWS)]
        for index, (number, header) in enumerate(rows):
            # A row above could be the header if it is as wide, or one cell short, as R writes it.
            rivals = (
                len(row) >= len(header) or (1 < len(row) == len(header) - 1 and line == number - 1)
                for line, row in rows[:index]
            )
            if not set(header).isdisjoint(names) and not any(rivals):
                found.append((separator, number, header))
    if not found:
        first = text.strip().partition("\n")[0]
        remedy = "Name the column with `column=`, or put a header on the very first line."
        if len(names) > 1 and "text" not in names:  # all of them are needed
            remedy = "Put a header on the very first line."
        raise at("the header", f"{first[:80]!r} has no column {' or '.join(names)}. {remedy}")
    return min(found, key=lambda row: row[1])


def _as_header(cells: list[str]) -> list[str]:
    """Spreadsheets leave empty columns at the end."""
    used = max((index for index, cell in enumerate(cells, 1) if cell.strip()), default=0)
    return [cell.strip().lower() for cell in cells[:used]]


def _rows(text: str, separator: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line, and its cells."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        remedy = 'Put quotes around a cell that starts with ", and write each " inside it as "".'
        raise at(f"line {number}", f"This row cannot be read ({error}). {remedy}") from error
