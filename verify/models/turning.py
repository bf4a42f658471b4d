"""How one layer uses position: what it turns by which angles, and which keys it sees."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

import numpy as np
import torch
from torch import Tensor

from ropeproof.constructions.head import Pairing, interleave
from ropeproof.theory import Rope
from ropeproof.theory.support.results import Result
from ropeproof.verify.models.interception import unreadable

NO_ROPE = Rope(())
TABLE_ERROR = 1e-5
"""Well above what float32 angles are off by within the 16 positions of a trial (1e-6)."""


@dataclass(frozen=True)
class Turning(Result):
    """Vectors are (..., n, width), with their dimensions in the model's own order."""

    rope: Rope = NO_ROPE
    order: tuple[int, ...] = ()
    """The dimensions as a `Head` has them: plane after plane, then the rest. Empty without RoPE."""
    window: int | None = None
    """A query sees this many of the latest positions, its own included."""
    chunk: int | None = None
    """The input is cut into pieces of this length, and a query sees its own."""
    softcap: float | None = None
    selective: bool = False
    """The layer's weights may hide more keys, as in sparse attention."""

    @property
    def reach(self) -> float:
        """The longest input that the last query sees whole."""
        return self.window or self.chunk or math.inf

    @property
    def rotated(self) -> list[int]:
        return [*self.order[: 2 * self.rope.planes]]

    def hidden(self, queries: Tensor, keys: Tensor) -> Tensor:
        """(queries, keys) bias from their positions: −∞ where a query does not see a key."""
        seen = keys <= queries[:, None]
        if self.window:
            seen &= keys > queries[:, None] - self.window
        if self.chunk:
            seen &= keys // self.chunk == queries[:, None] // self.chunk
        return torch.where(seen, 0.0, -torch.inf)

    def still(self, vectors: Tensor) -> Tensor:
        """Those of positions 0 to n − 1 as a `Head` holds them: in `order`, and before RoPE."""
        back = -torch.arange(vectors.shape[-2], device=vectors.device)
        ordered = _ordered(vectors, self.order)
        return (
            turn(ordered, phasors(back, self.rope, 1 / self.rope.gain)) if self.order else ordered
        )

    def moved(self, vectors: Tensor, steps: Tensor) -> Tensor:
        """As the model would hold them so many places later."""
        return self.turned(vectors, phasors(steps, self.rope))

    def turned(self, vectors: Tensor, factors: Tensor) -> Tensor:
        """`moved`, by the `phasors` of the steps."""
        if not self.order:
            return vectors
        planes = torch.as_tensor(self.rotated, device=vectors.device)
        dtype = torch.promote_types(vectors.dtype, torch.float32)
        product = turn(vectors.index_select(-1, planes).to(dtype), factors)
        whole = vectors.expand(*product.shape[:-1], -1)
        return whole.index_copy(-1, planes, product.to(vectors.dtype))


def _ordered(vectors: Tensor, order: tuple[int, ...]) -> Tensor:
    """In float32 at least."""
    vectors = vectors.to(torch.promote_types(vectors.dtype, torch.float32))
    return vectors if [*order] == sorted(order) else vectors[..., [*order]]


def phasors(steps: Tensor, rope: Rope, gain: float = 1) -> Tensor:
    """(*steps, planes) gain · exp(i · step · θ)."""
    angles = steps[..., None] * torch.as_tensor(rope.radians, device=steps.device)
    return torch.polar(torch.full_like(angles, gain), angles)


def turn(vectors: Tensor, factors: Tensor) -> Tensor:
    """The first pairs of dimensions times (..., planes) complex `factors`. The rest stay.

    This is `rotate` as one complex product, which is several times faster on large tensors.
    """
    split = 2 * factors.shape[-1]
    planes, rest = as_complex(vectors[..., :split]), vectors[..., split:]
    turned = torch.view_as_real(planes * factors.to(planes.dtype)).flatten(-2)
    return (
        torch.cat([turned, rest.expand(*turned.shape[:-1], -1)], -1) if rest.shape[-1] else turned
    )


def as_complex(planes: Tensor) -> Tensor:
    """Each plane as one complex number. A contiguous tensor is viewed, not copied."""
    aligned = planes.is_contiguous() and not planes.storage_offset() % 2
    pairs = (planes if aligned else planes.clone(memory_format=torch.contiguous_format)).view(-1, 2)
    return torch.view_as_complex(pairs).view(*planes.shape[:-1], planes.shape[-1] // 2)


def find_turning(still: Tensor, turned: Tensor, rope: Rope) -> tuple[Turning, float]:
    """The order of dimensions in which `rope` best maps `still` onto `turned`, and its error.

    Both are (vectors, n, width), from one input with position 0's table and with the true one.
    So `still` holds the gain already. The error is relative to the largest entry.
    """
    still, turned = still.float(), turned.float()
    factors = phasors(torch.arange(still.shape[-2], device=still.device), rope)
    errors = {
        order: float((Turning(rope, order).turned(still, factors) - turned).abs().max())
        for order in _orders(rope.planes, still.shape[-1])
    }
    best = min(errors, key=errors.__getitem__)
    if errors[best] and torch.equal(still, turned):  # planes that hold only zeros fit exactly
        return Turning(), 0.0
    return Turning(rope, best), errors[best] / (float(turned.abs().max()) or 1)


def _orders(planes: int, width: int) -> Iterator[tuple[int, ...]]:
    """The layouts in use: planes first or last, paired either way, turning in either sense."""
    if 2 * planes > width:
        raise unreadable(f"its {planes} planes do not fit in a head of width {width}")
    for start in sorted({0, width - 2 * planes}):
        rotated = np.arange(start, start + 2 * planes)
        rest = np.setdiff1d(np.arange(width), rotated).tolist()
        for pairing in get_args(Pairing):
            pairs = interleave(rotated, planes, pairing).reshape(planes, 2)
            yield (*pairs.ravel().tolist(), *rest)
            yield (*pairs[:, ::-1].ravel().tolist(), *rest)
