"""Opening models, configurations and tokenizers from a folder or the hub, without remote code."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from ropeproof.theory.errors import InputError


def resolve_device(name: str) -> torch.device:
    try:
        trial = torch.zeros(1, device=name)
        trial.item()  # `meta` makes tensors, but holds no numbers
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"The device {name!r} is not available here. Try --device cpu.") from error
    return trial.device


@contextmanager
def _opening(name: str | Path, part: str) -> Iterator[None]:
    """Each file format fails with its own exceptions; all of them mean that the input is bad."""
    path = Path(name)
    if path.is_file():
        raise InputError(f"{name} is a file. Give the folder that holds the model.")
    if path.is_dir() and not (path / "config.json").is_file():
        raise InputError(f"{name} has no config.json. Give a Hugging Face model folder.")
    if not path.exists() and (path.is_absolute() or str(name).startswith(".")):
        raise InputError(f"There is no folder {name}. Give a model folder or a hub name.")
    try:
        yield
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
        remedy = (
            "Check that its files are complete, and that it needs no custom code."
            if path.is_dir()
            else "No folder has that name. Check it, or the connection to the hub."
        )
        raise InputError(f"Cannot read the {part} of {name}: {cause}\n{remedy}") from error


def load_config(name: str | Path) -> PreTrainedConfig:
    with _opening(name, "configuration"):
        return AutoConfig.from_pretrained(name, trust_remote_code=False)


def load_tokenizer(name: str | Path) -> PreTrainedTokenizerBase:
    with _opening(name, "tokenizer"):
        return AutoTokenizer.from_pretrained(name, trust_remote_code=False)


def load_model(
    name: str | Path, device: str = "cpu", dtype: torch.dtype = torch.float32, **overrides: Any
) -> PreTrainedModel:
    """A causal language model, ready to evaluate. `overrides` change its configuration.

    The weights are read straight into `dtype`, so that RoPE's frequencies are never rounded.
    """
    target = resolve_device(device)
    with _opening(name, "model"):
        model, loading = AutoModelForCausalLM.from_pretrained(
            name,
            dtype=dtype,
            trust_remote_code=False,
            weights_only=True,
            output_loading_info=True,
            **overrides,
        )
    if missing := sorted(loading["missing_keys"]):
        raise InputError(f"{name} lacks the weights {missing[0]}. Use a complete checkpoint.")
    return model.to(target).eval()
