"""`--inputs` files: JSON Lines with `text` or `input_ids`, or plain text with one input a line."""

import json
import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from transformers import PreTrainedConfig, PreTrainedTokenizerBase

from ropeproof.theory.errors import InputError
from ropeproof.verify.heads.inputs import Input, check_fits, without_padding
from ropeproof.verify.heads.scores import check_position
from ropeproof.verify.models.loading import load_config, load_tokenizer

MAX_CHARACTERS = 50_000_000
MAX_LINE = 1_000_000
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_OBJECT_START = re.compile(r"""\s*\[?\s*\{\s*["'}]""")
_BARE_LIST = re.compile(r"\s*\[[\d\s,]*\],?\s*")
_KEYS = {"text", "input_ids", "attention_mask", "query", "target"}
_EXAMPLE = '{"text": "…"} or {"input_ids": [1, 2, 3]}'

Tokenizer: TypeAlias = PreTrainedTokenizerBase


def read_inputs(
    path: str | Path, model: str | Path | PreTrainedConfig, tokenizer: Tokenizer | None = None
) -> list[Input]:
    """The file's inputs for a model, given by its name or its configuration. No weights are read.

    Text goes through `tokenizer`, or else the model's own. `query` and `target` count the tokens
    that the model sees, BOS included, from 0; negative ones count from the end.
    """
    path = Path(path)
    lines = _lines(path)
    config = model if isinstance(model, PreTrainedConfig) else load_config(model)
    is_json = path.suffix.lower() in _JSON_SUFFIXES or _is_like_json(lines[min(lines)])

    @cache
    def loaded() -> Tokenizer:
        return _own_tokenizer(config) if tokenizer is None else tokenizer

    inputs = []
    for number, line in lines.items():
        try:
            if len(line) > MAX_LINE:
                raise InputError(f"This line has over {MAX_LINE:,} characters. Split it.")
            inputs.append(_input(_record(line) if is_json else _plain(line), loaded, config))
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from error
    return inputs


def encode(text: str, tokenizer: Tokenizer) -> list[int]:
    """The ids of `text`, behind whatever the tokenizer puts first. BOS never comes twice.

    A closing token is left off, so that the last position is the text's own.
    """
    try:
        encoded = tokenizer(text, return_special_tokens_mask=True, verbose=False)
    except Exception as error:  # the tokenizers library raises nothing narrower
        raise InputError(
            "The model's tokenizer cannot spell this text. Check its words."
        ) from error
    ids, added = list(encoded["input_ids"]), encoded["special_tokens_mask"]
    while ids and added[len(ids) - 1]:
        ids.pop()
    if ids[:2] == [tokenizer.bos_token_id] * 2 and added[0]:
        del ids[0]
    return ids


def token_names(ids: Sequence[int], config: PreTrainedConfig) -> list[str]:
    """The text of each token, or its id if it is no whole text or there is no tokenizer."""
    try:
        tokenizer = _own_tokenizer(config)
    except InputError:
        return [str(token) for token in ids]
    names = (str(tokenizer.decode([token])) for token in ids)
    return [str(i) if "\ufffd" in name else name for i, name in zip(ids, names, strict=True)]


def _lines(path: Path) -> dict[int, str]:
    """The lines that are not blank, by number."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give a file of inputs.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{path} has over {MAX_CHARACTERS:,} characters. Give a sample of it.")
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    if not lines:
        raise InputError(f"{path} is empty. Write one input a line: plain text, {_EXAMPLE}.")
    return lines


def _own_tokenizer(config: PreTrainedConfig) -> Tokenizer:
    remedy = "The model has no tokenizer for text. Give input_ids instead."
    source = config.name_or_path
    if not source or (Path(source).is_dir() and not any(Path(source).glob("tokenizer*"))):
        raise InputError(remedy)
    return load_tokenizer(source)


def _is_like_json(line: str) -> bool:
    return bool(_OBJECT_START.match(line) or _BARE_LIST.fullmatch(line))


def _plain(line: str) -> dict[str, Any]:
    if _is_like_json(line):
        raise InputError(
            'This looks like JSON, in a file of plain text. Write every line as {"text": "…"}.'
        )
    return {"text": line.strip()}  # an unseen space at the end would become the query


def _record(line: str) -> dict[str, Any]:
    try:
        record = json.loads(line, object_pairs_hook=_without_repeats)
    except InputError:
        raise
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise InputError(f"This is not one JSON object. Write each line as {_EXAMPLE}.")
    for key in record.keys() - _KEYS:
        if (meant := key.strip().lower()) in _KEYS - record.keys():
            raise InputError(f"The key {key!r} would be ignored. Write {meant!r}, or rename it.")
    return record


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for key, value in pairs:
        if key in record:
            raise InputError(f"The key {key!r} comes twice. Keep one.")
        record[key] = value
    return record


def _input(
    record: dict[str, Any], tokenizer: Callable[[], Tokenizer], config: PreTrainedConfig
) -> Input:
    ids = _ids(record, tokenizer)
    if not ids:
        raise InputError("This input has no tokens. Fill it in, or remove the line.")
    query, target = (_position(record, key, len(ids)) for key in ("query", "target"))
    item = Input(tuple(ids), query, target)
    if isinstance(mask := record.get("attention_mask"), list):
        item = without_padding(item, mask)
    check_position(item.position, len(item.ids))
    check_fits(len(item.ids), min(item.ids), max(item.ids), config)
    return item


def _ids(record: dict[str, Any], tokenizer: Callable[[], Tokenizer]) -> list[int]:
    text, listed = record.get("text"), record.get("input_ids")
    if text is None and listed is None:
        raise InputError(f"There is no text and no input_ids. Write {_EXAMPLE}.")
    if text is not None and not _is_text(text):
        raise InputError("The text must be a string of whole characters.")
    if listed is None:
        return encode(str(text), tokenizer())
    if not isinstance(listed, list) or not all(map(_is_whole, listed)):
        raise InputError("The input_ids must be a list of integers.")
    ids = [int(token) for token in listed]
    if text is not None and not _spells(ids, text, tokenizer()):
        raise InputError("The text and the input_ids are different inputs. Keep one.")
    return ids


def _spells(ids: list[int], text: str, tokenizer: Tokenizer) -> bool:
    """Whether these are the text's ids, special tokens aside."""
    special = set(tokenizer.all_special_ids)
    given, own = ([i for i in each if i not in special] for each in (ids, encode(text, tokenizer)))
    return given == own


def _position(record: dict[str, Any], key: str, length: int) -> int | None:
    value = record.get(key)
    if value is None:
        return None
    if not (_is_whole(value) and -length <= value < length):
        raise InputError(
            f"The {key} must be a token position from 0 to {length - 1}, not {value!r:.40}."
        )
    return int(value) % length


def _is_whole(value: Any) -> bool:
    """pandas writes 3.0 in a column with gaps."""
    return type(value) is int or (type(value) is float and value.is_integer())


def _is_text(value: Any) -> bool:
    """JSON can spell half of a surrogate pair, which no tokenizer takes."""
    return isinstance(value, str) and not re.search("[\ud800-\udfff]", value)
