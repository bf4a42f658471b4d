"""A head's logits at a few queries of each input, with no n × n matrix."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from ropeproof.constructions.head import Head, rotate
from ropeproof.theory.errors import InputError
from ropeproof.theory.tasks import Ids


def as_layer(head: Head, ids: Ids) -> Head:
    """A user's head on these inputs, as tensors of shape (count, 1 head, n, width)."""
    if tuple(head.keys.shape[:-1]) != ids.shape:
        raise InputError(
            f"The head's queries and keys are {tuple(head.keys.shape)}, but the inputs are "
            f"{ids.shape}. Give the head on these inputs, as (count, n, width)."
        )
    queries, keys = (torch.as_tensor(v).detach()[:, None] for v in (head.queries, head.keys))
    if not (queries.isfinite().all() and keys.isfinite().all()):
        raise InputError("The head's queries or keys hold NaN or infinity. Give finite numbers.")
    return replace(head, queries=queries, keys=keys)


def logit_rows(heads: Head, queries: Ids) -> Tensor:
    """(count, heads, queries, n) logits of (count, heads, n, width) heads; −∞ out of sight.

    In float64, because real models' logits reach 1e5 and differ by units.
    """
    asking = torch.as_tensor(queries, device=heads.keys.device)[:, None]
    positions = torch.arange(heads.length, device=heads.keys.device)
    chosen = heads.queries.take_along_dim(asking[..., None], -2)
    turned = rotate(chosen.double(), asking, heads.rope)
    keys = rotate(heads.keys.double(), positions, heads.rope)
    distances = asking[..., None] - positions
    seen = (distances >= 0) & (distances < (heads.window or heads.length))
    return torch.where(seen, heads.cap(turned @ keys.mT), -math.inf)
