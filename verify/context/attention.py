"""Attention between tokens that stand at given positions, with no n × n matrix."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from ropeproof.constructions import scaled_logits
from ropeproof.theory import Ids
from ropeproof.verify.models import Call, Sight, Turning

QUERIES_PER_BLOCK = 256


@dataclass(frozen=True, eq=False)
class View:
    """What the heads of one layer see from some queries."""

    call: Call
    queries: Tensor
    """(heads, queries, width), rotated."""
    keys: Tensor
    """(key heads, keys, width), rotated. The values are laid out alike."""
    values: Tensor
    bias: Tensor
    """(1 or heads, queries, keys): the log of how many places a key stands for, or −∞."""

    def of(self, head: int) -> "View":
        """One head's."""
        own, shared = (slice(index, index + 1) for index in (head, head // self.call.group))
        bias = self.bias.expand(len(self.queries), -1, -1)[own]
        return View(self.call, self.queries[own], self.keys[shared], self.values[shared], bias)

    def logits(self, rows: Ids | slice = slice(None)) -> Tensor:
        """(heads, rows, keys), in float32 at least, without the bias."""
        dtype = torch.promote_types(self.keys.dtype, torch.float32)
        products = self._grouped(self.queries[:, rows].to(dtype)) @ self.keys.to(dtype).mT
        logits: Tensor = scaled_logits(products, self.call.scale, self.call.softcap)
        return logits.view(len(self.queries), -1, logits.shape[-1])

    def output(self) -> Tensor:
        """(heads, queries, value width)."""
        if self.call.softcap is not None:
            weights = (self.logits() + self.bias).softmax(-1).to(self.values.dtype)
            return (self._grouped(weights) @ self.values).view(*self.queries.shape[:2], -1)
        parts = self.queries[None], self.keys[None], self.values[None]
        bias = self.bias[None].to(self.queries.dtype)
        return scaled_dot_product_attention(*parts, bias, scale=self.call.scale, enable_gqa=True)[0]

    def _grouped(self, rows: Tensor) -> Tensor:
        """The rows of heads that share their keys, one after another."""
        return rows.reshape(len(self.keys), -1, rows.shape[-1])


def hidden(sight: Sight, queries: Tensor, keys: Tensor) -> Tensor:
    """(1, queries, keys) bias from their positions: −∞ where a query does not see a key."""
    seen = keys <= queries[:, None]
    if sight.window:
        seen &= keys > queries[:, None] - sight.window
    if sight.chunk:
        seen &= keys // sight.chunk == queries[:, None] // sight.chunk
    return torch.where(seen, 0.0, -torch.inf)[None]


def causal(call: Call, sight: Sight, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """The output of a text's first tokens."""
    length, same_width = queries.shape[1], keys.shape[-1] == values.shape[-1]
    if length <= sight.reach and call.softcap is None and same_width:  # the fused kernels' case
        if call.group > 1:
            keys, values = (part.repeat_interleave(call.group, 0) for part in (keys, values))
        parts = queries[None], keys[None], values[None]
        return scaled_dot_product_attention(*parts, is_causal=True, scale=call.scale)[0]
    positions, outputs = torch.arange(length, device=keys.device), []
    for start in range(0, length, QUERIES_PER_BLOCK):
        rows = slice(start, start + QUERIES_PER_BLOCK)
        seen = slice(int(max(0, start - sight.reach)), rows.stop)
        bias = hidden(sight, positions[rows], positions[seen])
        outputs.append(View(call, queries[:, rows], keys[:, seen], values[:, seen], bias).output())
    return torch.cat(outputs, 1)


def turned(vectors: Tensor, turning: Turning, factors: Tensor) -> Tensor:
    """(heads, n, width) vectors whose planes are multiplied by (n, planes) complex `factors`."""
    if not turning.rotated:
        return vectors
    rotated = torch.tensor(turning.rotated, device=vectors.device)
    planes = torch.view_as_complex(
        vectors[..., rotated].float().unflatten(-1, (-1, 2)).contiguous()
    )
    product = torch.view_as_real(planes * factors).flatten(-2)
    return vectors.index_copy(-1, rotated, product.to(vectors.dtype))
