"""Refusing a long run that would not fit in memory, before it starts."""

from collections.abc import Sequence

import torch
from transformers import PreTrainedModel

from ropeproof.theory import InputError
from ropeproof.verify.context.needles import ENDING
from ropeproof.verify.models.memory import free_bytes

WIDEST_COPIES, HIDDEN_COPIES = 4, 16
"""How many activations of each width a layer holds at once, with room to spare."""
CACHE_COPIES = 2
"""Each ending gets a copy of the text's."""


def check_memory(model: PreTrainedModel, lengths: Sequence[int], cached: bool) -> None:
    """One pass holds a layer's activations for the whole text, and a mask for each ending.

    A cache, or a pass that a reply goes on from, holds every layer's keys and values instead.
    """
    config, longest = model.config.get_text_config(), max(lengths)
    output, heads = model.get_output_embeddings(), config.num_attention_heads
    linear = (m for m in model.modules() if isinstance(m, torch.nn.Linear) and m is not output)
    widest = max((m.out_features for m in linear), default=0)
    numbers = WIDEST_COPIES * widest + HIDDEN_COPIES * config.hidden_size
    if cached:
        width = getattr(config, "head_dim", None) or config.hidden_size // heads
        keys = config.num_hidden_layers * (getattr(config, "num_key_value_heads", None) or heads)
        numbers = max(numbers, CACHE_COPIES * 2 * keys * width)
    masks = ENDING * (4 * sum(lengths) + 2 * heads * longest)
    needed = 4 * (longest * numbers + masks)
    if needed > (free := free_bytes(model.device)):
        raise InputError(
            f"A run of {longest:,} tokens would need about {needed / 1e9:.1f} GB of memory, and "
            f"{free / 1e9:.1f} GB is free.\n"
            "Ask for less in `lengths=` or `target_length=`, or add `forecast_only=True`."
        )
