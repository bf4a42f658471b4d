"""Agreement: the attention that a head and a construction have in common, Σⱼ min(aⱼ, cⱼ)."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ropeproof.constructions import Head
from ropeproof.theory import Ids, InputError
from ropeproof.verify.matching.patterns import Examples, hard_attention, shuffled
from ropeproof.verify.models import turn

Sums = NDArray[np.float64]
"""(heads, halves, patterns, 3): the judged queries, their agreement, and their control's."""


@dataclass(frozen=True, eq=False)
class Yardstick:
    """Each pattern and its control on one batch of examples, ready to meet any heads."""

    queries: Ids
    attentions: Tensor
    """(patterns, 2, count, queries, n): the construction's, then the control's."""
    halves: Tensor
    """(2, count): whether an input is in the half that chooses, or in the held-out half."""

    @classmethod
    def of(cls, examples: Examples, halves: Ids, rng: np.random.Generator) -> "Yardstick":
        masks = [[mask, shuffled(mask, examples.queries, rng)] for mask in examples.wanted.values()]
        attentions = torch.as_tensor(hard_attention(np.array(masks)))
        return cls(examples.queries, attentions, torch.as_tensor(np.eye(2)[:, halves]))

    def heads(self, heads: Head) -> Sums:
        own = logit_rows(heads, self.queries).softmax(-1).float()
        built = self.attentions.to(own.device).flatten(0, 1)
        overlaps = [torch.minimum(own, each[:, None]).sum((-1, -2)) for each in built]
        shared = torch.stack(overlaps).cpu().unflatten(0, (-1, 2))  # (patterns, 2, count, heads)
        judged = self.attentions[:, :1].any(-1).sum(-1, keepdim=True).expand_as(shared[:, :1])
        columns = torch.cat([judged, shared], 1).double()
        return torch.einsum("pcih,si->hspc", columns, self.halves).numpy()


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
    device, rope = heads.keys.device, heads.rope
    places, asking = (
        torch.arange(heads.length, device=device),
        torch.as_tensor(queries, device=device),
    )
    turned, keys = (
        turn(x.to(torch.float64, memory_format=torch.contiguous_format), places, rope, rope.gain)
        for x in (heads.queries, heads.keys)
    )
    chosen = turned[torch.arange(len(asking), device=device)[:, None], :, asking].transpose(1, 2)
    logits: Tensor = heads.logits_from(chosen @ keys.mT, asking[:, None])
    return logits
