"""The edits of a stock GPT-J's W_Q and W_K."""

import math
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Literal, cast

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from ropeproof.constructions import Window, index_head
from ropeproof.theory import Result, Rope


@dataclass(frozen=True)
class Change(Result):
    """The rotation's removal, an Index grafted into one head, or the fit of all weights."""

    edit: Literal["rotation", "index", "fit"]
    layer: int | None
    head: int | None
    details: dict[str, Any]


def head_rows(block: nn.Module, head: int) -> tuple[Tensor, Tensor]:
    """Views of one head's (head width, model width) rows of W_Q and of W_K."""
    attention = block.get_submodule("attn")
    count = cast(int, attention.num_attention_heads)
    w_q, w_k = (attention.get_parameter(f"{name}_proj.weight").data for name in "qk")
    return w_q.chunk(count)[head], w_k.chunk(count)[head]


def without_rotation(model: PreTrainedModel) -> PreTrainedModel:
    """A copy whose logits ignore distance. GPT-J must turn one plane, so that one is emptied."""
    config = deepcopy(model.config)
    config.rotary_dim = 2
    if config.n_embd == 2 * config.n_head:  # heads of one plane would keep nothing, so they merge
        config.n_head = 1
    with torch.random.fork_rng(devices=[]):
        still = type(model)(config).to(model.device).eval()
    still.load_state_dict(model.state_dict())
    for block in still.transformer.h:
        for head in range(config.n_head):
            clear_planes(block, head, [0])
    return still


def clear_planes(block: nn.Module, head: int, planes: Iterable[int]) -> None:
    """Zero both W_Q and W_K there. Neither then has a gradient, so a fit leaves them free."""
    for rows in head_rows(block, head):
        rows[_dimensions(planes)] = 0


def graft(block: nn.Module, windows: Mapping[int, Window], rope: Rope) -> None:
    """Write the Index of each head's window into its planes."""
    constant = expose_constant(block)
    for head, window in windows.items():
        index = index_head(
            rope.only(window.planes), 1, 1, weights=window.heights, offsets=[window.offset]
        )
        pointer = index.embedding[0]
        for rows, matrix in zip(head_rows(block, head), (index.w_q, index.w_k), strict=True):
            root_beta = math.sqrt(sum(window.heights) * math.sqrt(len(rows)))  # undoes 1/√width
            vector = root_beta * torch.as_tensor(matrix @ pointer, device=rows.device)
            rows[_dimensions(window.planes)] = torch.outer(vector, constant).to(rows.dtype)


def expose_constant(block: nn.Module) -> Tensor:
    """Give Index its constant 1: a vector f with f·y = 1 for every output y of the block's norm.

    GPT-J's W_Q and W_K have no bias. But y = g ⊙ x + b with Σx = 0, so mean(y/g) is the constant
    mean(b/g). Shifting b along g makes that 1, and each matrix that reads y takes the shift out
    again, so the block computes what it did before.
    """
    gains, bias = (block.get_parameter(f"ln_1.{name}").data for name in ("weight", "bias"))
    constant = 1 / gains.double() / len(gains)
    shift = (1 - constant @ bias.double()) * gains.double()
    bias += shift
    for reader in ("attn.q_proj", "attn.k_proj", "attn.v_proj", "mlp.fc_in"):
        weight = block.get_parameter(f"{reader}.weight").data
        weight -= torch.outer(weight.double() @ shift, constant)
    return constant


def _dimensions(planes: Iterable[int]) -> list[int]:
    return [2 * plane + axis for plane in planes for axis in (0, 1)]
