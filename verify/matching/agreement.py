"""Agreement: the attention that a head and a construction have in common, Σⱼ min(aⱼ, cⱼ)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ropeproof.constructions import Head
from ropeproof.theory import InputError
from ropeproof.theory.tasks.base import Ids
from ropeproof.verify.inputs.tokens import Input
from ropeproof.verify.matching.patterns import Examples, shuffled
from ropeproof.verify.models.turning import phasors, turn

Sums = NDArray[np.float64]
"""(heads, halves, patterns, 3): the judged queries, their agreement, and their control's."""
UNCOUNTED = 2
"""In place of a half, for an input that repeats an earlier one."""


@dataclass(frozen=True, eq=False)
class Yardstick:
    """Each pattern and its control on one batch of examples, ready to meet any heads.

    A query wants few positions, so only those are kept, as a list of entries.
    """

    queries: Ids
    places: Tensor
    """(entries,) indices into the (count, queries, n) attention weights."""
    weights: Tensor
    """(entries,) the construction's attention there, or the control's."""
    sums: Tensor
    """(entries,) indices into the (halves, patterns, 2) sums."""
    judged: NDArray[np.float64]
    """(halves, patterns): the queries of the half that chooses, and of the held-out half."""

    @classmethod
    def of(cls, examples: Examples, halves: Ids, rng: np.random.Generator) -> "Yardstick":
        wanted = examples.wanted.values()
        masks = np.array([[mask, shuffled(mask, examples.queries, rng)] for mask in wanted])
        masks[:, :, halves == UNCOUNTED] = False
        kinds, places = np.nonzero(masks.reshape(2 * len(wanted), -1))
        counts = masks.sum(-1)
        weights = 1 / counts.reshape(2 * len(wanted), -1)[kinds, places // masks.shape[-1]]
        sums = halves[places // masks[0, 0, 0].size] * 2 * len(wanted) + kinds
        judged = np.eye(2, 3)[:, halves] @ (counts[:, 0] > 0).sum(-1).T
        entries = torch.as_tensor(places), torch.as_tensor(weights), torch.as_tensor(sums)
        return cls(examples.queries, *entries, judged)

    def heads(self, heads: Head) -> Sums:
        """Vectors that a model has rotated already are multiplied in float32, as it does itself."""
        exact = heads.rope.planes or heads.keys.dtype == torch.float64
        logits = logit_rows(heads, self.queries, torch.float64 if exact else torch.float32)
        own = logits.softmax(-1).transpose(0, 1).flatten(1)
        shared = own[:, self.places.to(own.device)].cpu().double().minimum(self.weights)
        totals = shared.new_zeros(len(own), 2 * self.judged.size).index_add_(1, self.sums, shared)
        judged = np.broadcast_to(self.judged, (len(own), *self.judged.shape))
        return np.concatenate([judged[..., None], totals.view(*judged.shape, 2).numpy()], -1)


def halves_of(count: int, rng: np.random.Generator, inputs: Sequence[Input] = ()) -> Ids:
    """A task's instances are independent even if they repeat. A copy among `inputs` is not."""
    first_rows = {item: row for row, item in [*enumerate(inputs)][::-1]}
    counted = sorted(first_rows.values()) or range(count)
    halves = np.full(count, UNCOUNTED)
    halves[counted] = rng.permutation(len(counted)) % 2
    return halves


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


def logit_rows(heads: Head, queries: Ids, dtype: torch.dtype = torch.float64) -> Tensor:
    """(count, heads, queries, n) logits of (count, heads, n, width) heads; −∞ out of sight.

    By default in float64, because real models' logits reach 1e5 and differ by units.
    """
    device, rope = heads.keys.device, heads.rope
    asking = torch.as_tensor(queries, device=device)
    places, inputs = (torch.arange(size, device=device) for size in (heads.length, len(asking)))

    def chosen(rows: Tensor) -> Tensor:
        return rows[inputs[:, None], :, asking].transpose(1, 2)

    def turned(vectors: Tensor, steps: Tensor) -> Tensor:
        vectors = vectors.to(dtype)
        return turn(vectors, phasors(steps, rope, rope.gain)) if rope.planes else vectors

    keys = turned(heads.keys, places).mT
    if asking.shape[1] >= heads.length:  # then the products are the smaller to choose from
        products = chosen(turned(heads.queries, places) @ keys)
    else:
        products = turned(chosen(heads.queries), asking[:, None]) @ keys
    logits: Tensor = heads.logits_from(products, asking[:, None])
    return logits
