"""GPT-J's logits at the last position, with only the work that they need.

It reads a stock model's own parameters, so that training through it trains that model.
"""

from typing import Any

import torch
from transformers import GPTJForCausalLM


def answer_logits(model: GPTJForCausalLM, ids: torch.Tensor) -> torch.Tensor:
    """(count, vocabulary) logits without dropout, for a model that rotates whole heads."""
    stack = model.transformer
    n = ids.shape[1]
    sin, cos = stack.rotary_emb(stack.wte.weight, torch.arange(n, device=ids.device))
    turns = torch.complex(cos, sin)  # (n, planes)
    mask = torch.full((n, n), -torch.inf, dtype=sin.dtype, device=ids.device).triu(1)
    hidden = stack.wte(ids)
    for block in stack.h:
        hidden = _block(block, hidden, turns, mask, queries=1 if block is stack.h[-1] else n)
    logits: torch.Tensor = model.lm_head(stack.ln_f(hidden[:, -1]))
    return logits


def _block(
    block: Any, hidden: torch.Tensor, turns: torch.Tensor, mask: torch.Tensor, queries: int
) -> torch.Tensor:
    """The block's output at the last `queries` positions."""
    attention, mlp = block.attn, block.mlp
    heads = attention.num_attention_heads
    normed = block.ln_1(hidden)
    asking = normed[:, -queries:]
    q = _rotated(_by_head(attention.q_proj(asking), heads), turns[-queries:])
    k = _rotated(_by_head(attention.k_proj(normed), heads), turns)
    v = _by_head(attention.v_proj(normed), heads)
    weights = torch.baddbmm(mask[-queries:], q, k.mT, alpha=attention.scaling).softmax(-1)
    mixed = (weights @ v).unflatten(0, (-1, heads)).transpose(1, 2).flatten(2)
    fed = mlp.fc_out(mlp.act(mlp.fc_in(asking)))
    output: torch.Tensor = hidden[:, -queries:] + attention.out_proj(mixed) + fed
    return output


def _by_head(vectors: torch.Tensor, heads: int) -> torch.Tensor:
    """(count, n, width) to (count × heads, n, width / heads)."""
    return torch.unflatten(vectors, -1, (heads, -1)).transpose(1, 2).flatten(0, 1)


def _rotated(vectors: torch.Tensor, turns: torch.Tensor) -> torch.Tensor:
    """RoPE on neighbouring dimensions is one complex product."""
    planes = torch.view_as_complex(vectors.unflatten(-1, (-1, 2)))
    return torch.view_as_real(planes * turns).flatten(-2)
