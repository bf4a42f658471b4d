"""Opening models, configurations and tokenizers from a folder or the hub, without remote code."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import torch
from huggingface_hub.errors import GatedRepoError
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_MULTIMODAL_LM_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForMultimodalLM,
    AutoTokenizer,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers.utils import ADAPTER_CONFIG_NAME, CONFIG_NAME, cached_file, is_peft_available
from transformers.utils.logging import set_tqdm_hook

from ropeproof.theory import InputError
from ropeproof.theory.support.arguments import expanded
from ropeproof.theory.support.errors import first_line
from ropeproof.verify.models.hub import hub_answers
from ropeproof.verify.support.exhaustion import is_out_of_memory
from ropeproof.verify.support.places import check_name, hub_address

Configured: TypeAlias = str | Path | PreTrainedConfig | PreTrainedModel
_MERGE = "Merge it into its base model with peft's merge_and_unload, and save that."


def resolve_device(name: str) -> torch.device:
    try:
        trial = torch.zeros(1, device=name)
        trial.item()  # `meta` makes tensors, but holds no numbers
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(
            f'The device {name!r} is not available here. Try `device="cpu"`.'
        ) from error
    return trial.device


@contextmanager
def without_progress_bars() -> Iterator[None]:
    """Transformers draws one whenever it reads or writes weights."""
    usual = set_tqdm_hook(lambda make, args, options: make(*args, **options | {"disable": True}))
    try:
        yield
    finally:
        set_tqdm_hook(usual)


@contextmanager
def _opening(name: str | Path, part: str) -> Iterator[dict[str, Any]]:
    """Yield what `from_pretrained` needs. Each file format fails with its own exceptions."""
    check_name(name)
    path, (source, revision) = expanded(name), hub_address(name)
    if path.is_file() and (part, path.suffix.lower()) != ("configuration", ".json"):
        raise InputError(f"{name} is a file. Give the folder that holds the model.")
    if path.is_dir() and not (path / "config.json").is_file():
        if (path / ADAPTER_CONFIG_NAME).is_file():
            raise InputError(f"{name} holds only an adapter. {_MERGE}")
        raise InputError(f"{name} has no config.json. Give a Hugging Face model folder.")
    if not path.exists() and (path.is_absolute() or str(name).startswith((".", "~"))):
        raise InputError(f"There is no folder {name}. Give a model folder or a hub name.")
    cache_only = False
    try:
        cache_only = not (path.exists() or hub_answers(source, revision))
        yield {
            "pretrained_model_name_or_path": source,
            "revision": revision or "main",
            "trust_remote_code": False,
            "local_files_only": cache_only,
        }
    except Exception as error:
        if is_out_of_memory(error):
            raise MemoryError(f"The {part} of {name} does not fit in memory.") from error
        if isinstance(error.__cause__, GatedRepoError):
            raise InputError(
                f"{name} is gated. Accept its terms on the hub, then run `hf auth login`."
            ) from error
        asked = "it and its revision" if revision else "it"
        if cache_only and isinstance(error, OSError):
            raise InputError(
                f"The hub cannot be reached, and the {part} of {name} is not in its cache.\n"
                f"No folder has that name. Check {asked}, and the connection."
            ) from error
        remedy = (
            "Its files may be damaged or incomplete, or it needs custom code, which is never run."
            if path.exists()
            else f"No folder has that name. Check {asked}, or the connection to the hub."
        )
        cause = first_line(error)
        raise InputError(f"Cannot read the {part} of {name}: {cause}\n{remedy}") from error


def load_config(name: Configured) -> PreTrainedConfig:
    """Of a folder, a hub name, the path of a `config.json`, or a loaded model."""
    if isinstance(held := getattr(name, "config", name), PreTrainedConfig):
        return held
    with _opening(name, "configuration") as source:
        return _named(AutoConfig.from_pretrained(**source), name)


def hub_commit(name: str) -> str:
    """The commit that a hub name stands for today. The cache names a folder after it."""
    with _opening(name, "configuration") as source:
        file = cached_file(source.pop("pretrained_model_name_or_path"), CONFIG_NAME, **source)
        return Path(file).parent.name


def stored_files(name: str, names: Collection[str]) -> list[Path]:
    """Those of these files that a folder or a hub model has."""
    with _opening(name, "files") as source:
        place = source.pop("pretrained_model_name_or_path")
        lenient = {"_raise_exceptions_for_missing_entries": False}
        lenient["_raise_exceptions_for_connection_errors"] = not source["local_files_only"]
        found = (cached_file(place, each, **source, **lenient) for each in names)
        return [Path(file) for file in found if file]


def _named(config: PreTrainedConfig, name: str | Path) -> PreTrainedConfig:
    """The tokenizer is later found by this name, so it must keep the revision."""
    if hub_address(name)[1]:
        config.name_or_path = str(name)
    return config


def load_tokenizer(name: str | Path) -> PreTrainedTokenizerBase:
    with _opening(name, "tokenizer") as source:
        tokenizer = AutoTokenizer.from_pretrained(**source)
        if set(tokenizer.get_vocab()) <= set(tokenizer.all_special_tokens):
            raise FileNotFoundError("its files are missing")  # transformers makes an empty one
        return tokenizer


def load_model(
    name: str | Path, device: str = "cpu", dtype: torch.dtype = torch.float32, **overrides: Any
) -> PreTrainedModel:
    """A causal or multimodal language model, ready to run. `overrides` change its configuration.

    The weights are read straight into `dtype`, so that RoPE's frequencies are never rounded.
    """
    model, missing = _load(name, device, dtype, overrides)
    _check_complete(name, missing)
    return model


def load_attention(name: str | Path, device: str, dtype: torch.dtype) -> PreTrainedModel:
    """As `load_model`, but a checkpoint with no `lm_head` gives its body alone."""
    model, missing = _load(name, device, dtype, {})
    _check_complete(name, [key for key in missing if key.startswith(model.base_model_prefix)])
    return model.base_model if missing else model


def _load(
    name: str | Path, device: str, dtype: torch.dtype, overrides: dict[str, Any]
) -> tuple[PreTrainedModel, Collection[str]]:
    """The model, and the weights that its checkpoint lacks."""
    target = resolve_device(device)
    if (expanded(name) / ADAPTER_CONFIG_NAME).is_file() and not is_peft_available():
        raise InputError(f"{name} has an adapter, which would be left out. Install peft.")
    with _opening(name, "model") as source, without_progress_bars():
        family = type(AutoConfig.from_pretrained(**source))
        multimodal = family in MODEL_FOR_MULTIMODAL_LM_MAPPING
        causal = family in MODEL_FOR_CAUSAL_LM_MAPPING or not multimodal
        model, loading = (
            AutoModelForCausalLM if causal else AutoModelForMultimodalLM
        ).from_pretrained(
            **source,
            adapter_kwargs={"local_files_only": source["local_files_only"]},  # not passed on
            dtype=dtype,
            weights_only=True,
            output_loading_info=True,
            **overrides,
        )
    _named(model.config, name)
    if not overrides and (unused := _left_out(model, loading["unexpected_keys"])):
        raise InputError(
            f"{name} is damaged: its config.json leaves out the weights {unused[0]}. Restore it."
        )
    for key, weights in model.named_parameters():
        if key not in loading["missing_keys"] and weights.isnan().any():
            raise InputError(f"{name} is damaged: {key} holds NaN. Use a sound checkpoint.")
    return model.to(target).eval(), loading["missing_keys"]


def _check_complete(name: str | Path, missing: Collection[str]) -> None:
    if missing:
        raise InputError(f"{name} lacks the weights {min(missing)}. Use a complete checkpoint.")


def _left_out(model: PreTrainedModel, unexpected: Collection[str]) -> list[str]:
    """Stored weights of the kinds of layer that the model has, as when it states too few.

    Other spare weights are ordinary: old masks, a classifier, layers that predict further tokens.
    """
    if getattr(model.config.get_text_config(), "num_nextn_predict_layers", 0):
        return []

    def owner(key: str) -> str:
        inner = key.removeprefix(f"{model.base_model_prefix}.").rpartition(".")[0]
        return re.sub(r"\b\d+\b", "#", inner)

    owners = {owner(key) for key, _ in model.named_parameters() if key.endswith(".weight")}
    return sorted(key for key in unexpected if owner(key) in owners)
