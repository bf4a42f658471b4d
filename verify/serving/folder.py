"""A language model's folder: a stock checkpoint under another RoPE, and a record of its origin."""

import json
import shutil
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any, Literal

from transformers import PreTrainedConfig, PreTrainedModel

from ropeproof.theory import InputError
from ropeproof.theory.support.arguments import expanded
from ropeproof.verify.models.configs import ConfigReader
from ropeproof.verify.models.folders import RECORD, SERVED_FORMAT, read_record, saving
from ropeproof.verify.models.hollow import reconfigured
from ropeproof.verify.models.loading import Configured, stored_files
from ropeproof.verify.models.opened import OpenModel
from ropeproof.verify.serving.configs import served_config
from ropeproof.verify.support.files import whole_folder
from ropeproof.verify.support.places import check_folder, check_places, contents
from ropeproof.verify.support.serialise import write_json

_TOKENIZER_CONFIG = "tokenizer_config.json"
_COPIED = (
    _TOKENIZER_CONFIG,
    "tokenizer.json",
    "tokenizer.model",
    "vocab.json",
    "merges.txt",
    "added_tokens.json",
    "special_tokens_map.json",
    "chat_template.json",
    "preprocessor_config.json",
    "processor_config.json",
    "video_preprocessor_config.json",
)
"""Other engines need these as their authors wrote them. Transformers drops or rewrites them."""


def check_out(opened: OpenModel, out: Path) -> None:
    """Refuse a folder that is part of the original, or holds anything but an earlier result."""
    out, sources = expanded(out), [opened.source] if opened.source else []
    check_places((), sources, {}, out)
    files = (file for source in sources for file in expanded(source).glob("*"))
    if any(file.resolve().is_relative_to(out.resolve()) for file in files):
        raise InputError(
            f"{out} holds the model's own files, and those are never altered. Choose another place."
        )
    check_folder(out, _is_earlier_result)


def write_served(
    opened: OpenModel,
    config: PreTrainedConfig,
    length: int,
    out: Path,
    details: Mapping[str, Any],
    origin: Literal["extended", "repaired"] = "extended",
) -> None:
    """Write the weights that `opened` holds, under `config`, with `length` as their context."""
    check_out(opened, out)
    model = opened.unwrapped().model
    twin = reconfigured(model, served_config(config, length))
    with whole_folder(out, _is_earlier_result) as draft:
        with saving():
            twin.save_pretrained(draft)
            _write_generation_config(model, length, draft)
        if _rotations(draft, length) != _rotations(config, length):
            raise InputError(
                f"This {config.model_type} model would turn by other angles once it is saved with "
                f"a context of {length:,} tokens. Leave out `out=`."
            )
        _write_tokenizer(opened, length, draft)
        record = {
            "format": SERVED_FORMAT,
            "origin": origin,
            "original": opened.source or None,
            "length": length,
            "files": sorted(_files(draft)),
            "details": details,
        }
        write_json(draft / RECORD, record)
        for weights in draft.glob("*.safetensors"):
            shutil.copymode(draft / RECORD, weights)  # else only their owner can read them


def _write_generation_config(model: PreTrainedModel, length: int, draft: Path) -> None:
    """Not by `save_pretrained`, which refuses settings that published models have."""
    generation = deepcopy(model.generation_config)
    if generation.max_length is not None:
        generation.max_length = length
    generation.to_json_file(draft / "generation_config.json")


def _write_tokenizer(opened: OpenModel, length: int, draft: Path) -> None:
    if opened.tokenizer is None:
        return
    with saving():
        opened.tokenizer.save_pretrained(draft)
    for file in stored_files(opened.source, _COPIED) if opened.given_tokenizer is None else ():
        shutil.copyfile(file, draft / file.name)
    settings = json.loads((draft / _TOKENIZER_CONFIG).read_bytes()) | {"model_max_length": length}
    (draft / _TOKENIZER_CONFIG).write_text(json.dumps(settings, indent=2), encoding="utf-8")


def _rotations(model: Configured, length: int) -> list[object]:
    """How each layer turns and what it sees, and the gain of one layer of each kind."""
    turnings = (reader := ConfigReader(model)).turnings(length)
    kinds = {turning: layer for layer, turning in turnings.items() if turning.order}
    return [turnings, *(reader.rope(layer, length) for layer in kinds.values())]


def _is_earlier_result(folder: Path) -> bool:
    record = read_record(folder)
    if record is None or record["format"] != SERVED_FORMAT:
        return False
    return _files(folder) <= {RECORD, *record["files"]}


def _files(folder: Path) -> set[str]:
    """Named chat templates stand in a folder of their own."""
    names = contents(folder)
    inner = (name for name in names if (folder / name).is_dir())
    return names | {f"{name}/{each}" for name in inner for each in contents(folder / name)}
