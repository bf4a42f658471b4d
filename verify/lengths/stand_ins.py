"""Attention to keys that were never run.

Under RoPE a key's position is only a rotation. So a key of a short run can be turned to any place,
and stand in for the keys there. Which keys stand in where is up to the caller.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from ropeproof.constructions.head import scaled_logits
from ropeproof.theory import Rope
from ropeproof.theory.tasks.base import Ids
from ropeproof.verify.models.interception import Call
from ropeproof.verify.models.turning import Turning, phasors


class Keys(NamedTuple):
    """Each is (..., key heads, n, width). The keys are rotated."""

    keys: Tensor
    values: Tensor

    def at(self, places: Tensor | slice) -> "Keys":
        return Keys(self.keys[..., places, :], self.values[..., places, :])


@dataclass(frozen=True, eq=False)
class StandIns:
    sources: Tensor
    """Which of the keys that were run each one copies."""
    steps: Tensor
    """How many places after its source it stands."""
    _factors: dict[Rope, Tensor] = field(default_factory=dict)
    """Most layers turn alike."""

    def among(self, run: Keys, turning: Turning) -> Keys:
        if turning.rope not in self._factors:
            self._factors[turning.rope] = phasors(self.steps, turning.rope)
        keys, values = run.at(self.sources)
        return Keys(turning.turned(keys, self._factors[turning.rope]), values)


@dataclass(frozen=True, eq=False)
class View:
    """What the heads of one layer see from some queries."""

    call: Call
    queries: Tensor
    """(..., heads, queries, width), rotated."""
    parts: Sequence[Keys]
    """The keys, one part after another. A part that many inputs share is not repeated for each."""
    bias: Tensor
    """(..., 1 or heads, queries, keys): the log of how many places a key stands for, or −∞."""

    @property
    def keys(self) -> Tensor:
        return torch.cat([part.keys for part in self.parts], -2)

    def of(self, head: int) -> "View":
        """One head's, of one input."""
        own, shared = (slice(index, index + 1) for index in (head, head // self.call.group))
        parts = [Keys(keys[shared], values[shared]) for keys, values in self.parts]
        bias = self.bias.expand(len(self.queries), -1, -1)[own]
        return View(self.call, self.queries[own], parts, bias)

    def logits(self, rows: Ids | slice = slice(None)) -> Tensor:
        """(..., heads, rows, keys), in float32 at least, without the bias."""
        dtype = torch.promote_types(self.queries.dtype, torch.float32)
        queries = self.queries[..., rows, :].to(dtype)
        products = torch.cat([_shared(queries, keys.to(dtype).mT) for keys, _ in self.parts], -1)
        logits: Tensor = scaled_logits(products, self.call.scale, self.call.softcap)
        return logits

    def output(self) -> Tensor:
        """(..., heads, queries, value width)."""
        if self.queries.ndim == 3 and self.call.softcap is None:  # one input: a fused kernel's case
            keys, values = (torch.cat(each, -2)[None] for each in zip(*self.parts, strict=True))
            inputs = self.queries[None], keys, values, self.bias[None].to(self.queries.dtype)
            return scaled_dot_product_attention(*inputs, scale=self.call.scale, enable_gqa=True)[0]
        weights = self.logits().add_(self.bias).softmax(-1).to(self.parts[0].values.dtype)
        split = weights.split([values.shape[-2] for _, values in self.parts], -1)
        return reduce(torch.add, map(_shared, split, (values for _, values in self.parts)))


def _shared(rows: Tensor, matrices: Tensor) -> Tensor:
    """Each head's rows times the matrix of its key head."""
    if rows.shape[:-2] == matrices.shape[:-2]:
        return rows @ matrices
    grouped = torch.unflatten(rows, -3, (matrices.shape[-3], -1))
    return torch.einsum("...hgqi,...hij->...hgqj", grouped, matrices).flatten(-4, -3)
