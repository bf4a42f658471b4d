"""A stock GPT-J's forward pass, with no more work than the answer's logits need."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from transformers import GPTJForCausalLM

Weigh = Callable[[int, Tensor], Tensor]
"""A layer's attention, from its index and its masked (count, heads, queries, n) logits."""


def answer_logits(
    model: GPTJForCausalLM,
    ids: Tensor,
    positions: Tensor | None = None,
    weigh: Weigh = lambda _, logits: logits.softmax(-1),
) -> Tensor:
    """(count, vocabulary) logits without dropout. The last layer is run at the query alone."""
    stack, n = model.transformer, ids.shape[1]
    positions = torch.arange(n, device=ids.device)[None] if positions is None else positions
    sin, cos = stack.rotary_emb(stack.wte.weight, positions)
    turns = torch.complex(cos, sin)[:, :, None]  # (count or 1, n, 1, planes)
    mask = torch.full((n, n), -torch.inf, dtype=sin.dtype, device=ids.device).triu(1)
    hidden = stack.wte(ids)
    for block in stack.h:
        hidden = _block(block, hidden, turns, mask[-1:] if block is stack.h[-1] else mask, weigh)
    logits: Tensor = model.lm_head(stack.ln_f(hidden[:, -1]))
    return logits


def _block(block: Any, hidden: Tensor, turns: Tensor, mask: Tensor, weigh: Weigh) -> Tensor:
    """The block's output at the last positions, one for each row of `mask`."""
    attention, mlp, last = block.attn, block.mlp, slice(-len(mask), None)
    by_head = attention.num_attention_heads, -1
    normed = block.ln_1(hidden)
    asking = normed[:, last]
    q = _rotated(attention.q_proj(asking).unflatten(-1, by_head), turns[:, last])
    k = _rotated(attention.k_proj(normed).unflatten(-1, by_head), turns)
    v = attention.v_proj(normed).unflatten(-1, by_head)
    q, k, v = (each.transpose(1, 2).flatten(0, 1) for each in (q, k, v))  # (count × heads, n, -1)
    logits = torch.baddbmm(mask, q, k.mT, alpha=attention.scaling)
    weights = weigh(attention.layer_idx, torch.unflatten(logits, 0, (len(hidden), -1)))
    mixed = (weights @ v.unflatten(0, (len(hidden), -1))).transpose(1, 2).flatten(2)
    fed = mlp.fc_out(mlp.act(mlp.fc_in(asking)))
    output: Tensor = hidden[:, last] + attention.out_proj(mixed) + fed
    return output


def _rotated(vectors: Tensor, turns: Tensor) -> Tensor:
    """RoPE on neighbouring dimensions is one complex product. Planes past `turns` stay."""
    planes = torch.view_as_complex(vectors.unflatten(-1, (-1, 2)))
    turns = torch.nn.functional.pad(turns, (0, planes.shape[-1] - turns.shape[-1]), value=1)
    return torch.view_as_real(planes * turns).flatten(-2)
