"""`--inputs` files: each record's text, token ids or conversation, as an input for one model."""

import ast
import json
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from ropeproof.theory import InputError, InputWarning, ResultList
from ropeproof.verify.heads.chats import chat_turn, encode_chat
from ropeproof.verify.heads.file_formats import EXAMPLE, Record, at, is_plain_text, records
from ropeproof.verify.heads.inputs import (
    Input,
    Tokenizer,
    check_fits,
    encode,
    limits,
    own_tokenizer,
    without_padding,
)
from ropeproof.verify.heads.scores import check_position
from ropeproof.verify.models import Configured, load_config
from ropeproof.verify.places import expanded
from ropeproof.verify.progress import Progress, meter, silent

T = TypeVar("T")

MAX_CHARACTERS = 50_000_000
SOURCES = ("text", "prompt", "input_ids", "messages")
"""The fields that hold an input, in any letter case."""
_PROSE = ("text", "prompt")
_MARKS = ("attention_mask", "query", "target")


def read_inputs(
    path: str | Path,
    model: Configured,
    tokenizer: Tokenizer | None = None,
    *,
    column: str | None = None,
    progress: Progress = silent,
) -> ResultList[Input]:
    """The file's inputs for a model: its name, its configuration or itself. No weights are read.

    They are in the field `column`, or else in one of `SOURCES`. Text goes through `tokenizer`, or
    else the model's own. `query` and `target` count the tokens that the model sees, BOS included,
    from 0; negative ones count from the end.
    """
    text = _read(path := expanded(path))
    config = load_config(model)
    loaded = cache(lambda: own_tokenizer(config, tokenizer))
    inputs = _each(path, text, column, partial(_input, loaded, limits(config)), progress)
    tokens = sum(len(item.ids) for item in inputs)
    progress(
        f"Read {len(inputs):,} input{'s' * (len(inputs) > 1)}, {tokens:,} tokens, from {path}."
    )
    return ResultList(inputs)


def read_passages(path: str | Path, column: str | None = None) -> list[str | list[int]]:
    """The text, or else the token ids, of each record that has any. Plain text is one passage."""
    text = _read(path := expanded(path))
    if is_plain_text(path, text):
        return ["\n".join(line.rstrip() for line in text.split("\n")).strip("\n")]
    return [passage for passage in _each(path, text, column, _passage, silent) if passage]


def _each(
    path: Path,
    text: str,
    column: str | None,
    read: Callable[[Record, Sequence[str]], T],
    progress: Progress,
) -> list[T]:
    """`read` of each record, with the names of the fields that may hold its input."""
    names = SOURCES if column is None else (column.strip().lower(),)
    try:
        found = records(path, text, names)
        advance, items = meter(progress, f"Reading {path}", len(found)), []
        for record in found:
            try:
                items.append(read(record, names))
            except InputError as error:
                raise at(record.place, error) from error
            advance(1)
    except InputError as error:
        raise InputError(f"{path}, {error}") from error
    if not items:
        raise InputError(f"{path} holds no inputs. Add some.")
    return items


def _passage(record: Record, names: Sequence[str]) -> str | list[int]:
    named = [value for key, value in record.fields.items() if key.strip().lower() in names]
    if named and not any(named):
        return ""
    sources, marks = _fields(record, names)
    if "input_ids" in sources:
        padded = Input(tuple(_listed_ids(sources["input_ids"])))
        mask = marks.get("attention_mask")
        return [*(without_padding(padded, mask) if isinstance(mask, list) else padded).ids]
    value = next(iter(sources.values()))
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "\n".join(turn["content"] for turn in map(chat_turn, value))
    return _listed_ids(value) if isinstance(value, list) else _text(value)


def _read(path: Path) -> str:
    remedy = "Save it as text, CSV or JSON, in UTF-8."
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give a file of inputs.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. {remedy}") from error
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{path} has over {MAX_CHARACTERS:,} characters. Give a sample of it.")
    if "\0" in text:
        raise InputError(f"{path} holds NUL characters, so it is not UTF-8 text. {remedy}")
    if not text.strip():
        raise InputError(f"{path} is empty. Write one input a line: plain text, {EXAMPLE}.")
    return text


def _input(
    tokenizer: Callable[[], Tokenizer],
    bounds: tuple[int, int],
    record: Record,
    names: Sequence[str],
) -> Input:
    sources, marks = _fields(record, names)
    ids = _ids(sources, tokenizer, record.fields.get("tools"))
    if not ids:
        raise InputError("This input has no tokens. Fill it in, or remove it.")
    query, target = (_position(marks, key, len(ids)) for key in ("query", "target"))
    item = Input(tuple(ids), query, target)
    if isinstance(mask := marks.get("attention_mask"), list):
        item = without_padding(item, mask)
    check_position(item.position, len(item.ids))
    check_fits(len(item.ids), min(item.ids), max(item.ids), *bounds)
    return item


def _fields(record: Record, names: Sequence[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The fields that hold the input, in the order of `names`; and those that mark its tokens."""
    sources, marks = {}, {}
    for key, value in record.fields.items():
        name = key.strip().lower()
        if record.is_row and name in (*names, *_MARKS):
            value = _cell(value, "[{" if name in _PROSE else "[" if name in names else "")
        if name in names and (key == name or name not in record.fields):
            sources[name] = value
        elif key in _MARKS:
            marks[key] = value
        elif name in _MARKS and name not in record.fields:
            raise InputError(f"The key {key!r} would be ignored. Write {name!r}, or rename it.")
    filled = {name: sources[name] for name in names if sources.get(name) is not None}
    if sources and not filled:
        raise InputError(f"Its {next(iter(sources))} is empty. Fill it in, or remove it.")
    if not filled:
        raise InputError(
            f"There is no {' or '.join(names)} among {', '.join(record.fields)[:80]}. "
            "Name the field with --column."
        )
    if len(filled) > 1 and "input_ids" not in filled:
        doubt = f"The inputs have {' and '.join(filled)}."
        if record.is_row or "text" not in filled:
            raise InputError(f"{doubt} Choose one with --column.")
        warnings.warn(f"{doubt} The text is read; --column chooses.", InputWarning, stacklevel=4)
    return filled, marks


def _cell(text: str | None, start: str) -> Any:
    """A list or a number that begins with `start`, as JSON or pandas writes it; else the text."""
    if text and text.startswith(start):
        for read in (json.loads, ast.literal_eval):
            with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                return read(text)
    return text


def _ids(sources: dict[str, Any], tokenizer: Callable[[], Tokenizer], tools: Any) -> list[int]:
    """Ids that are given count, but not against a text beside them."""
    if "input_ids" in sources:
        ids = _listed_ids(sources["input_ids"])
        if "text" in sources and not _spells(ids, sources["text"], tokenizer()):
            raise InputError("The text and the input_ids are different inputs. Keep one.")
        return ids
    name, value = next(iter(sources.items()))
    first = value[0] if isinstance(value, list) and value and name != "text" else None
    if name == "messages" or isinstance(first, dict):
        return encode_chat(value, tokenizer(), tools)
    if _is_whole(first):
        return _listed_ids(value)
    return encode(_text(value), tokenizer())


def _listed_ids(listed: Any) -> list[int]:
    if not isinstance(listed, list) or not all(map(_is_whole, listed)):
        raise InputError("The input_ids must be a list of integers, as in [1, 2, 3].")
    return [int(token) for token in listed]


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise InputError(
            f"The text must be a string, not {value!r:.40}. Give each input a record of its own."
        )
    return value


def _spells(ids: list[int], text: Any, tokenizer: Tokenizer) -> bool:
    """Whether these are the text's ids, special tokens aside."""
    special, spelled = set(tokenizer.all_special_ids), encode(_text(text), tokenizer)
    return [i for i in ids if i not in special] == [i for i in spelled if i not in special]


def _position(marks: dict[str, Any], key: str, length: int) -> int | None:
    value = marks.get(key)
    if value is None:
        return None
    if not (_is_whole(value) and -length <= value < length):
        raise InputError(
            f"The {key} must be a token position from 0 to {length - 1}, not {value!r:.40}. "
            "If the field means something else, rename it."
        )
    return int(value) % length


def _is_whole(value: Any) -> bool:
    """pandas writes 3.0 in a column with gaps."""
    return type(value) is int or (type(value) is float and value.is_integer())
