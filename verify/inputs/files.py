"""Files of inputs: each record's text, token ids or conversation, as an input for one model."""

import ast
import json
import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from transformers import PreTrainedConfig

from ropeproof.theory import InputError
from ropeproof.theory.support.arguments import expanded
from ropeproof.theory.support.results import ResultList
from ropeproof.verify.inputs.chats import chat_turn, encode_chat, is_conversation
from ropeproof.verify.inputs.formats import (
    NUMBER_LIST,
    Record,
    at,
    example,
    is_plain_text,
    records,
    without_repeats,
)
from ropeproof.verify.inputs.tokens import (
    Input,
    Inputs,
    as_inputs,
    check_position,
    encode,
    without_padding,
)
from ropeproof.verify.models.limits import check_fits, limits
from ropeproof.verify.models.opened import Model, OpenModel, Tokenizer
from ropeproof.verify.support.progress import Progress, meter, silent

T = TypeVar("T")

MAX_CHARACTERS = 50_000_000
SOURCES = ("text", "prompt", "input_ids", "messages")
"""The fields that hold an input, in any letter case."""
_MARKS = ("attention_mask", "tools", "query", "target")


def read_inputs(
    path: str | Path,
    model: Model | PreTrainedConfig,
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
    opened = OpenModel.of(model, tokenizer)
    read = partial(_input, opened.needed_tokenizer, limits(opened.config))
    inputs = _each(path, text, _names(column), read, progress)
    tokens = sum(len(item.ids) for item in inputs)
    count = f"{len(inputs):,} input{'s' * (len(inputs) > 1)}"
    aimed = any(item.target is not None for item in inputs)
    progress(
        f"Read {count}, {tokens:,} tokens, from {path}."
        + " Each target is the position of a token." * aimed
    )
    return ResultList(inputs)


def given_inputs(
    inputs: Path | Inputs | None, model: OpenModel, column: str | None, progress: Progress = silent
) -> ResultList[Input] | None:
    """As a command takes them: one string names a file."""
    if isinstance(inputs, str | Path):
        return read_inputs(inputs, model, column=column, progress=progress)
    return None if inputs is None else as_inputs(inputs, model)


def read_passages(path: str | Path, column: str | None = None) -> list[str | list[int]]:
    """The text, or else the token ids, of each record that has any. Plain text is one passage."""
    text = _read(path := expanded(path))
    if column is None and is_plain_text(path, text, SOURCES):
        return ["\n".join(line.rstrip() for line in text.split("\n")).strip("\n")]
    return [*filter(None, _each(path, text, _names(column), _passage, silent))]


def read_fields(path: Path, names: Sequence[str]) -> dict[str, list[str]]:
    """By each record's place, the texts of these fields. Every record must fill them all."""
    text = _read(path, names)
    if is_plain_text(path, text, names):
        raise InputError(
            f"{path} must hold records of {', '.join(names)}. "
            "End its name in .jsonl, .json, .csv or .tsv."
        )
    return dict(_each(path, text, names, _filled, silent))


def _filled(record: Record, names: Sequence[str]) -> tuple[str, list[str]]:
    fields = without_repeats(pair for pair in record.fields if pair[0] in names)
    texts = []
    for name in names:
        value = fields.get(name)
        if type(value) is float:  # NaN is how pandas writes a gap
            value = np.format_float_positional(value, trim="-") if math.isfinite(value) else None
        if value is None or not str(value).strip():
            raise InputError(f"There is no {name}. Each record needs {', '.join(names)}.")
        if type(value) not in (str, int):
            raise InputError(f"The {name} must be one text or number, not {value!r:.40}.")
        texts.append(str(value))
    return record.place, texts


def _names(column: str | None) -> Sequence[str]:
    return SOURCES if column is None else (column.strip().lower(),)


def _each(
    path: Path,
    text: str,
    names: Sequence[str],
    read: Callable[[Record, Sequence[str]], T],
    progress: Progress,
) -> list[T]:
    """`read` of each record, with the names of the fields that may hold its input."""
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
    sources, marks = _fields(record, names)
    if len(sources) > 1:
        raise InputError(f"There are {' and '.join(sources)}. Choose one with `column=`.")
    if not sources:
        return ""
    [(name, value)] = sources.items()
    unread = [key for key, _ in record.fields if key not in (name, "", "id")]
    answers = [key for key in unread if name == "prompt" or key in ("answer", "answers")]
    if answers and names == SOURCES:
        raise InputError(
            f"Inputs are only filler here, so answers are not scored: {', '.join(answers):.60} "
            f'would be ignored.\nTo score them, use `test=`. For filler, add `column="{name}"`.'
        )
    if is_conversation(value):
        return "\n".join(turn["content"] for turn in map(chat_turn, value))
    if name != "input_ids" and not isinstance(value, list):
        return _text(value)
    ids = _listed_ids(value)
    return ids and [*_unpadded(Input(tuple(ids)), marks).ids]


def _read(path: Path, names: Sequence[str] = SOURCES) -> str:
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
        raise InputError(f"{path} is empty. Write one input a line, such as {example(names)}.")
    return text


def _input(
    tokenizer: Callable[[], Tokenizer],
    bounds: tuple[int, int],
    record: Record,
    names: Sequence[str],
) -> Input:
    sources, marks = _fields(record, names)
    readings = {name: _ids(name, sources[name], tokenizer, marks.get("tools")) for name in sources}
    ids = readings.get("input_ids", next(iter(readings.values()), []))
    if len(readings) > 1:
        special = set(tokenizer().all_special_ids)
        if len({tuple(i for i in each if i not in special) for each in readings.values()}) > 1:
            both = " and the ".join(readings)
            raise InputError(f"The {both} are different inputs. Choose one with `column=`.")
    if not ids:
        raise InputError("This input is empty. Fill it in, or remove it.")
    query, target = (_position(marks, key, len(ids)) for key in ("query", "target"))
    item = _unpadded(Input(tuple(ids), query, target), marks)
    check_position(item.position, len(item.ids))
    check_fits(len(item.ids), min(item.ids), max(item.ids), *bounds)
    return item


def _fields(record: Record, names: Sequence[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The filled fields that hold the input, and those that mark its tokens."""
    fields = without_repeats(pair for pair in record.fields if pair[0] in (*names, *_MARKS))
    if fields.keys().isdisjoint(names):
        among = ", ".join(name for name, _ in record.fields) or "its fields"
        raise InputError(
            f"There is no {' or '.join(names)} among {among:.80}. Name the field with `column=`."
        )
    filled = {
        name: _cell(name, value) if record.is_row else value
        for name, value in fields.items()
        if value not in (None, "")
    }
    return {name: filled.pop(name) for name in names if name in filled}, filled


def _cell(name: str, text: str) -> Any:
    """A table's cell is text, unless its column is one of lists or numbers, or it is a chat."""
    if name in ("input_ids", "attention_mask"):
        return _literal(re.sub(r"(?<=[\w.])\s+(?=\w)", ",", text))  # numpy writes no commas
    if name in ("messages", *_MARKS):
        return _literal(text)
    if name not in SOURCES and NUMBER_LIST.fullmatch(text):
        raise InputError(f"The {name} could be ids or text. Name the column input_ids or text.")
    turns = name != "text" and text.startswith("[{") and _literal(text)
    return turns if is_conversation(turns) else text


def _literal(text: str) -> Any:
    """The value that JSON or Python spells so, or else the text."""
    for read in (json.loads, ast.literal_eval):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return read(text)
    return text


def _ids(name: str, value: Any, tokenizer: Callable[[], Tokenizer], tools: Any) -> list[int]:
    first = value[0] if isinstance(value, list) and value and name != "text" else None
    if name == "messages" or isinstance(first, dict):
        return encode_chat(value, tokenizer(), tools)
    if name == "input_ids" or _is_whole(first):
        return _listed_ids(value)
    return encode(_text(value), tokenizer())


def _unpadded(item: Input, marks: dict[str, Any]) -> Input:
    return without_padding(item, marks["attention_mask"]) if "attention_mask" in marks else item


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
