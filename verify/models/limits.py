"""What a model can read: its token ids, and its longest input."""

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedConfig, PreTrainedModel

from ropeproof.constructions.arrays import Array
from ropeproof.theory import InputError
from ropeproof.theory.tasks.base import Ids

MAX_INPUT_LENGTH = 32_768
TRIAL_LENGTH = 16
SKIPPED_SHARE = 0.01
COMMON_TOKENS = 4096
"""A vocabulary opens with special tokens and bytes. Its commonest words come next."""


def vocabulary_size(config: PreTrainedConfig) -> int:
    return int(config.get_text_config().vocab_size)


def common_ids(config: PreTrainedConfig) -> Ids:
    """Ordinary tokens, from which to draw random text."""
    config, size = config.get_text_config(), vocabulary_size(config)
    start = int(SKIPPED_SHARE * size)
    named = (getattr(config, f"{name}_token_id", None) for name in ("bos", "eos", "pad"))
    special = np.hstack([-1 if ids is None else ids for ids in named])
    return np.setdiff1d(np.arange(start, min(start + COMMON_TOKENS, size)), special)


def table_length(config: PreTrainedConfig) -> int | None:
    """GPT-J and CodeGen store their angles in a table that ends. Others compute any angle."""
    return getattr(config, "n_positions", None)


def longest_input(config: PreTrainedConfig) -> int:
    return min(table_length(config) or MAX_INPUT_LENGTH, MAX_INPUT_LENGTH)


def trial_ids(model: PreTrainedModel) -> Tensor:
    """One short input of random tokens, the same every time."""
    shape = 1, min(TRIAL_LENGTH, max(2, longest_input(model.config)))
    generator = torch.Generator().manual_seed(0)
    return torch.randint(vocabulary_size(model.config), shape, generator=generator).to(model.device)


def limits(config: PreTrainedConfig) -> tuple[int, int]:
    return vocabulary_size(config), longest_input(config)


def check_fits(length: int, least: int, greatest: int, size: int, longest: int) -> None:
    """Refuse an input of `length` tokens, with ids from `least` to `greatest`, past `limits`."""
    if least < 0 or greatest >= size:
        raise InputError(
            f"The id {least if least < 0 else greatest} is out of range. "
            f"This model's ids run from 0 to {size - 1}."
        )
    if length > longest:
        raise InputError(f"An input has {length:,} tokens. Shorten it to {longest:,} at most.")


def checked_ids(ids: Array, config: PreTrainedConfig) -> Tensor:
    """(batch, n) token ids as a tensor."""
    wanted = "Give token ids as integers, in an array of shape (batch, n)."
    try:
        batch = torch.as_tensor(ids)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(wanted) from error
    if batch.ndim != 2 or not batch.numel() or batch.is_floating_point():
        raise InputError(wanted)
    batch = batch.long()
    check_fits(batch.shape[1], int(batch.min()), int(batch.max()), *limits(config))
    return batch
