"""Running many endings behind a cached prefix, in the stock model and with no n × n matrix."""

from contextlib import AbstractContextManager

import numpy as np
import torch
from transformers import DynamicCache, PreTrainedModel

from ropeproof.theory import InputError
from ropeproof.verify.models.architectures import ARCHITECTURES
from ropeproof.verify.models.configs import ConfigReader
from ropeproof.verify.models.interception import evaluating, running
from ropeproof.verify.models.limits import table_length
from ropeproof.verify.models.self_check import has_mixers
from ropeproof.verify.models.task_model import TaskModel

PREFIX_CHUNK = 512
"""Tokens that a prefix grows by in one pass, so that a mask has this many rows at most."""
PACKED_ENDINGS = 16
"""Endings side by side in one pass. More would waste work on each other's masked keys."""
MAX_CURVE_LENGTH = 100_000
MAX_CACHE_BYTES = 4 * 10**9
BATCH_ROUNDINGS = 100
"""A mixture of experts rounds a token's products differently when its neighbours change experts."""


def reuses_prefixes(model: TaskModel, longest: int) -> bool:
    """Whether every layer attends to the whole prefix, under a RoPE that ignores the length."""
    config = model.model.config
    if config.model_type in ARCHITECTURES and table_length(config):  # its angles are stored
        return True
    try:
        reader = ConfigReader(config)
        reader.layers(None)  # refuses a model without RoPE
        turnings = reader.turnings(longest)
    except InputError:
        return False
    return (
        all(turning.reach >= longest and not turning.selective for turning in turnings.values())
        and turnings == reader.turnings(1)
        and not has_mixers(model.model)
        and _ignores_length(model, longest)
    )


@torch.no_grad()
def _ignores_length(model: TaskModel, longest: int) -> bool:
    """Whether an instance's other logits stay the same when its last token moves that far out.

    The configuration alone cannot tell, since it may have been changed after loading.
    """
    ids = model.encode(model.task.sample(1, np.random.default_rng(0)).ids)
    near = torch.arange(ids.shape[1], device=ids.device)[None]
    far = near.masked_fill(near == near.max(), longest - 1)

    def logits(places: torch.Tensor) -> torch.Tensor:
        seen = torch.ones_like(ids)  # or a jump in position would start another sequence
        with as_loaded(model.model):
            output = model.model(ids, attention_mask=seen, position_ids=places, use_cache=False)
        before_last: torch.Tensor = output.logits[:, :-1]
        return before_last

    own = logits(near)
    allowed = BATCH_ROUNDINGS * torch.finfo(own.dtype).eps * own.abs().max()
    return not (logits(far) - own).abs().max() > allowed


def as_loaded(model: PreTrainedModel) -> AbstractContextManager[None]:
    """Dynamic RoPE would otherwise keep the angles of the longest input that it has seen."""
    return evaluating(model, model.config._attn_implementation)


def check_length(model: TaskModel, length: int) -> None:
    """Refuse a length that is no instance's, or whose keys and values would not fit in memory."""
    config = model.model.config.get_text_config()
    per_token = 2 * config.num_hidden_layers * config.hidden_size * model.model.dtype.itemsize
    most = min(MAX_CURVE_LENGTH, MAX_CACHE_BYTES // per_token)
    if not model.task.length <= length <= most:
        raise InputError(
            f"Lengths for this model run from {model.task.length} to {most:,}, not {length:,}."
        )


def extend(model: TaskModel, cache: DynamicCache, prefixes: torch.Tensor) -> None:
    """Make `cache` hold `prefixes`, (rows, length). Its first rows hold their start already."""
    cache.batch_select_indices(torch.arange(len(prefixes), device=prefixes.device))
    for start in range(cache.get_seq_length(), prefixes.shape[1], PREFIX_CHUNK):
        chunk = prefixes[:, None, start : start + PREFIX_CHUNK]
        _run(model, cache, chunk, last=torch.tensor([0]))


def ending_logits(model: TaskModel, cache: DynamicCache, endings: torch.Tensor) -> torch.Tensor:
    """(rows, each, vocabulary) last logits of `endings`, (rows, each, n), behind each row's prefix.

    The cache is left as it was.
    """
    logits = []
    for pack in endings.split(PACKED_ENDINGS, dim=1):
        _, count, n = pack.shape
        logits.append(_run(model, cache, pack, last=torch.arange(n - 1, count * n, n)))
        cache.crop(-count * n)
        if not cache.get_seq_length():
            cache.reset()  # an empty cache would keep its number of rows
    return torch.cat(logits, dim=1)


def _run(
    model: TaskModel, cache: DynamicCache, pack: torch.Tensor, last: torch.Tensor
) -> torch.Tensor:
    """One pass over sequences laid end to end, each of which sees only the cache and itself."""
    rows, count, n = pack.shape
    start = cache.get_seq_length()
    place = torch.arange(count * n, device=pack.device)
    hidden = (place > place[:, None]) | (place // n != place[:, None] // n)
    mask = torch.zeros(count * n, start + count * n, dtype=model.model.dtype, device=pack.device)
    mask[:, start:].masked_fill_(hidden, -torch.inf)
    with running(model.model):
        logits: torch.Tensor = model.model(
            pack.flatten(1),
            cache=cache,
            attention_mask=mask.expand(rows, 1, -1, -1),
            position_ids=(start + place % n)[None],
            logits_to_keep=last.to(pack.device),
            use_cache=True,
        ).logits
    return logits
