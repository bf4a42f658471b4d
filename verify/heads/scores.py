"""The positional and symbolic scores of appendix D in closed form, with what qualifies them.

Exchanging rows i and j of a layer's input only exchanges two keys, and the softmax's normaliser
cancels in a cosine. So four logits settle each swap, and nothing is run again.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ropeproof.constructions import Head
from ropeproof.constructions.arrays import Array
from ropeproof.theory import InputError
from ropeproof.theory.support.results import ArrayRows, Result
from ropeproof.verify.inputs.tokens import FIRST_SCORABLE, check_position
from ropeproof.verify.models.turning import as_complex, phasors

TAU = 1e-4
"""The paper's temperature for weighting swaps by the mass that they move."""
SKIPPED_WEIGHT = 1e-9
"""The skipped swaps weigh at most this together, which bounds the error of either score."""
PAIRS_PER_BLOCK = 2**17


@dataclass(frozen=True, eq=False)
class Scores(Result):
    """Float64 tensors with the batch shape of the head, for one query position."""

    positional: Tensor
    symbolic: Tensor
    sink_mass: Tensor
    """The attention on the first token."""
    entropy: Tensor
    """The attention's entropy over that of even attention: from 0 to 1."""
    spread: Tensor
    """The share of the visible positions that is attended to in effect: exp(entropy) / count."""
    plane_variance: Tensor
    """(..., planes + 1) variance over keys of each plane's logit; last, the unrotated part's."""

    def table(self) -> ArrayRows:
        names = "positional", "symbolic", "sink_mass", "entropy", "spread"
        return ArrayRows([], **{name: getattr(self, name) for name in names})


@torch.no_grad()
def score(head: Head, position: int = -1, tau: float = TAU) -> Scores:
    """The scores of the query at `position`. Swaps are of two earlier positions that it sees."""
    check_position(position, head.length)
    if not 0 < tau < math.inf:
        raise InputError(f"The temperature must be positive, not {tau}.")
    head = replace(head, scale=float(head.scale))  # a construction may hold β exactly
    position %= head.length
    start = max(0, position + 1 - (head.window or head.length))
    count = position + 1 - start
    if count <= FIRST_SCORABLE:
        raise InputError(f"A window of {head.window} holds no two earlier tokens to swap.")
    batch = tuple(head.keys.shape[:-2])
    query = as_rows(head.queries[..., position, None, :]).double()
    keys = as_rows(head.keys[..., start : position + 1, :])

    # Key i at position j gives rotated[i] · table[j] + fixed[i]. In each plane, as complex
    # numbers, rotated is k times q's conjugate, and the table is gain² times exp(i·distance·θ).
    split = 2 * head.rope.planes
    rotated = keys[..., :split].to(torch.float64, memory_format=torch.contiguous_format, copy=True)
    as_complex(rotated).mul_(as_complex(query[..., :split]).conj())
    fixed = (keys[..., split:].double() @ query[..., split:].mT)[..., 0]
    distances = torch.arange(count - 1, -1, -1, device=keys.device)
    table = torch.view_as_real(phasors(distances, head.rope, head.rope.gain**2)).flatten(-2)

    parts = (rotated[..., 0::2] * table[:, 0::2]).addcmul_(rotated[..., 1::2], table[:, 1::2])
    logits = head.cap(parts.sum(-1) + fixed)
    if not logits.isfinite().all():
        raise InputError("The head's logits hold NaN or infinity. Check its queries and keys.")
    weights = logits.softmax(-1)
    entropy = torch.special.entr(weights).sum(-1)
    variances = [_spent_variance(parts), _spent_variance(fixed[..., None].clone())]
    earlier = _Keys(rotated[:, :-1], fixed[:, :-1], logits[:, :-1], weights[:, :-1])
    positional, symbolic = _swap_scores(head, earlier, table[:-1], tau).unbind(-1)
    return Scores(
        positional=positional.reshape(batch),
        symbolic=symbolic.reshape(batch),
        sink_mass=(weights[:, 0] * (start == 0)).reshape(batch),
        entropy=(entropy / math.log(count)).reshape(batch),
        spread=(entropy.exp() / count).reshape(batch),
        plane_variance=(head.scale**2 * torch.cat(variances, -1)).reshape(*batch, -1),
    )


def as_rows(vectors: Array) -> Tensor:
    """A numpy array or tensor (..., n, width) as a tensor (rows, n, width), on its own device."""
    if 0 in vectors.shape:
        raise InputError(f"The head has no inputs: its shape is {tuple(vectors.shape)}.")
    if isinstance(vectors, np.ndarray):
        vectors = torch.from_numpy(vectors.astype(np.float64, order="C"))
    rows: Tensor = vectors.detach().reshape(-1, *vectors.shape[-2:])
    return rows


def _spent_variance(parts: Tensor) -> Tensor:
    """The variance over axis 1. It overwrites `parts`: fresh memory costs more than the sums."""
    return parts.sub_(parts.mean(1, keepdim=True)).square_().mean(1)


class _Keys(NamedTuple):
    """The keys before the query, each array (rows, positions, ...)."""

    rotated: Tensor
    fixed: Tensor
    logits: Tensor
    weights: Tensor


def _swap_scores(head: Head, keys: _Keys, table: Tensor, tau: float) -> Tensor:
    """(rows, 2) positional and symbolic scores, from the swaps that carry weight.

    A swap whose heavier position is more than `reach` below the heaviest weighs less than
    exp(−reach/τ) of the heaviest swap. All of those together weigh under `SKIPPED_WEIGHT`.
    """
    weights = keys.weights
    rows, count = weights.shape
    reach = tau * math.log(math.comb(count, 2) / SKIPPED_WEIGHT)
    heavy = (weights >= weights.amax(-1, keepdim=True) - reach).sum(-1)
    if rows * int(heavy.max()) * count <= PAIRS_PER_BLOCK:
        return _weighted_cosines(head, keys, table, int(heavy.max()), tau)
    levels = heavy.double().log2().ceil().long()  # rows with as many heavy positions go together
    scores = weights.new_empty(rows, 2)
    for level in levels.unique().tolist():
        group = (levels == level).nonzero()[:, 0]
        leaders = int(heavy[group].max())
        for chosen in group.split(max(1, PAIRS_PER_BLOCK // (leaders * count))):
            some = _Keys(*(array[chosen] for array in keys))
            scores[chosen] = _weighted_cosines(head, some, table, leaders, tau)
    return scores


def _weighted_cosines(head: Head, keys: _Keys, table: Tensor, leaders: int, tau: float) -> Tensor:
    """Both scores over the swaps of one of the `leaders` heaviest positions with a lighter one."""
    rotated, fixed, logits, weights = keys
    rows, count = weights.shape
    row = torch.arange(rows, device=weights.device)[:, None]
    ranked = weights.argsort(dim=-1, descending=True)
    rank = ranked.argsort(dim=-1)
    most_moved = (weights.amax(-1) - weights.amin(-1))[:, None, None]
    totals = logits.new_zeros(rows, 3)
    for i in ranked[:, :leaders].split(max(1, PAIRS_PER_BLOCK // (rows * count)), dim=1):
        # Each array is (rows, i, j). The logit at i less the logit at j fixes v's direction.
        before = logits[row, i, None] - logits[:, None]
        j_at_i = table[i] @ rotated.mT + fixed[:, None]
        i_at_j = rotated[row, i] @ table.T + fixed[row, i, None]
        after = head.cap(j_at_i) - head.cap(i_at_j)
        moved = weights[row, i, None] - weights[:, None]
        lighter = rank[row, i, None] < rank[:, None]
        alpha = ((moved - most_moved) / tau).exp() * lighter
        (x, y), (swapped_x, swapped_y) = _direction(before), _direction(after)
        positional, symbolic = x * swapped_x + y * swapped_y, y * swapped_x + x * swapped_y
        terms = (alpha * positional, alpha * symbolic, alpha)
        totals += torch.stack([term.sum((1, 2)) for term in terms], -1)
    return (totals[:, :2] / totals[:, 2:]).clamp(max=1)


def _direction(lead: Tensor) -> tuple[Tensor, Tensor]:
    """The unit vector along (exp(lead), 1), at any size of `lead`."""
    return torch.sigmoid(2 * lead).sqrt(), torch.sigmoid(-2 * lead).sqrt()
