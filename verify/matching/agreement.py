"""Agreement: the attention that a head and a construction have in common, Σⱼ min(aⱼ, cⱼ)."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ropeproof.constructions.head import Head
from ropeproof.theory.tasks import Ids
from ropeproof.verify.heads import Layer
from ropeproof.verify.matching.patterns import Examples, hard_attention, shuffled
from ropeproof.verify.matching.rows import logit_rows

Sums = NDArray[np.float64]
"""(heads, halves, patterns, 3): the judged queries, their agreement, and their control's."""


@dataclass(frozen=True, eq=False)
class Judge:
    """Each pattern and its control on one batch of examples, ready to meet any heads."""

    queries: Ids
    attentions: Tensor
    """(patterns, 2, count, queries, n): the construction's, then the control's."""
    halves: Tensor
    """(2, count): whether an input is in the half that chooses, or in the held-out half."""

    @classmethod
    def of(cls, examples: Examples, halves: Ids, rng: np.random.Generator) -> "Judge":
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

    def layer(self, layer: Layer) -> Sums:
        return self.heads(layer.heads)
