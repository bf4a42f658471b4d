"""Sharing many batches among processes. A small model's products are too small for threads."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import TypeVar

import torch
from transformers import PreTrainedModel

from ropeproof.verify.background import in_background, may_fork
from ropeproof.verify.heads.inputs import TOKENS_PER_READ, Input

T = TypeVar("T")

WIDEST = 256
MOST_PROCESSES = 8
LEAST_BATCHES = 8
"""For each process, so that starting it pays."""


def useful_processes(model: PreTrainedModel, batched: Sequence[Sequence[Input]]) -> int:
    """One for each of torch's threads, if the model and its inputs are small and they can fork."""
    is_small = model.config.get_text_config().hidden_size <= WIDEST
    are_short = all(len(batch[0].ids) <= TOKENS_PER_READ for batch in batched)
    if not (is_small and are_short and model.device.type == "cpu" and may_fork()):
        return 1
    return max(1, min(torch.get_num_threads(), MOST_PROCESSES, len(batched) // LEAST_BATCHES))


def in_shares(job: Callable[[int], T], count: int) -> list[T]:
    """`job` of 0 to `count` − 1, all at once. A fork cannot use torch's threads, so none does."""
    with ExitStack() as stack:
        if count > 1:
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(1)
        started = (in_background("fork", partial(job, share)) for share in range(1, count))
        waits = [*map(stack.enter_context, started)]
        return [job(0), *(wait() for wait in waits)]
