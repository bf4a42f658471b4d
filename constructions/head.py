"""One attention head on given inputs, whether hand-built or read from a model."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ropeproof.constructions.arrays import Array, apply, is_symbolic, namespace, softmax
from ropeproof.theory import InputError, Rope
from ropeproof.theory.support.arguments import checked
from ropeproof.theory.support.results import ArrayRows, Result

Pairing = Literal["interleaved", "half"]


def rotate(vectors: Array, steps: Array, rope: Rope) -> Array:
    """ρ(steps·θₖ) on plane k of `vectors`, times the gain. Dimensions past the planes stay.

    `vectors` is (..., width), and `steps` broadcasts against its leading axes.
    """
    xp = namespace(vectors)
    if is_symbolic(vectors):
        angles = np.asarray(steps, dtype=object)[..., None] * np.array(rope.angles, dtype=object)
        gain = rope.exact_gain
        cos, sin = gain * apply("cos", angles), gain * apply("sin", angles)
    else:
        wide = {"dtype": xp.float64, "device": vectors.device}
        angles = xp.asarray(steps, **wide)[..., None] * xp.asarray(rope.radians, **wide)
        cos, sin = (
            xp.asarray(rope.gain * f(angles), dtype=vectors.dtype) for f in (xp.cos, xp.sin)
        )
    split = 2 * rope.planes
    x, y = vectors[..., 0:split:2], vectors[..., 1:split:2]
    turned = xp.stack([cos * x - sin * y, sin * x + cos * y], -1)
    batch = turned.shape[:-2]
    unrotated = xp.broadcast_to(vectors[..., split:], (*batch, vectors.shape[-1] - split))
    return xp.concatenate([turned.reshape(*batch, split), unrotated], -1)


def scaled_logits(products: Array, scale: float, softcap: float | None) -> Array:
    """Attention logits from the dot products of rotated queries and keys."""
    logits = scale * products
    return logits if softcap is None else softcap * apply("tanh", logits / softcap)


def interleave(vectors: Array, planes: int, pairing: Pairing) -> Array:
    """Reorder the last axis so that plane k is dimensions 2k and 2k + 1."""
    if pairing == "interleaved":
        return vectors
    if pairing != "half":
        raise InputError(f"The pairing is 'interleaved' or 'half', not {pairing!r}.")
    paired = [k + half for k in range(planes) for half in (0, planes)]
    return vectors[..., [*paired, *range(2 * planes, vectors.shape[-1])]]


@dataclass(frozen=True, eq=False)
class Head(Result):
    """Queries and keys before rotation, each (..., n, width), with what turns them into logits.

    Plane k is dimensions 2k and 2k + 1; dimensions past the planes are not rotated. Leading axes
    are a batch. The logit of a key at distance d is scale · kᵀρ(dθ)q, then soft-capped.
    """

    queries: Array
    keys: Array
    rope: Rope
    scale: float = 1
    softcap: float | None = None
    window: int | None = None
    """How many of the latest positions a query sees, itself included."""

    def __post_init__(self) -> None:
        if not all(hasattr(vectors, "shape") for vectors in (self.queries, self.keys)):
            raise InputError("Give a head's queries and keys as numpy arrays or tensors.")
        shapes = f"queries {tuple(self.queries.shape)} and keys {tuple(self.keys.shape)}"
        if self.queries.ndim < 2 or self.queries.shape != self.keys.shape:
            raise InputError(f"A head needs two arrays of one shape (..., n, width), not {shapes}.")
        if self.keys.shape[-1] < 2 * self.rope.planes:
            raise InputError(f"{self.rope.planes} planes do not fit in {shapes}.")

    @classmethod
    @checked
    def from_arrays(
        cls,
        queries: Array,
        keys: Array,
        rope: Rope,
        *,
        pairing: Pairing,
        scale: float | None = None,
        softcap: float | None = None,
        window: int | None = None,
    ) -> "Head":
        """A head from a model's own q and k before rotation. `scale` defaults to 1/√width."""
        unpaired = cls(queries, keys, rope)
        q, k = (interleave(v, rope.planes, pairing) for v in (unpaired.queries, unpaired.keys))
        return cls(q, k, rope, keys.shape[-1] ** -0.5 if scale is None else scale, softcap, window)

    @property
    def length(self) -> int:
        return int(self.keys.shape[-2])

    def cap(self, products: Array) -> Array:
        """Logits from dot products: the scale, then the soft-cap."""
        return scaled_logits(products, self.scale, self.softcap)

    def logits(self, position: int = -1) -> Array:
        """(..., n) logits of the query at `position`; −∞ where it cannot see."""
        if not -self.length <= position < self.length:
            raise InputError(f"Position {position} is outside an input of {self.length} tokens.")
        distances = position % self.length - self._positions()
        query = rotate(self.queries[..., position, None, :], distances, self.rope)
        return self._mask(self.cap((query * rotate(self.keys, 0, self.rope)).sum(-1)), distances)

    def logit_matrix(self) -> Array:
        """(..., n, n) logits, one row a query."""
        positions = self._positions()
        queries, keys = (rotate(x, positions, self.rope) for x in (self.queries, self.keys))
        return self.logits_from(queries @ keys.swapaxes(-1, -2), positions)

    def logits_from(self, products: Array, positions: Array) -> Array:
        """(..., rows, n) logits of queries at these positions, from their rotated products."""
        return self._mask(self.cap(products), positions[..., None] - self._positions())

    def attention(self, position: int = -1) -> Array:
        """(..., n) softmax weights of the query at `position`."""
        return softmax(self.logits(position))

    def attention_matrix(self) -> Array:
        return softmax(self.logit_matrix())

    def _positions(self) -> Array:
        return namespace(self.keys).arange(self.length, device=self.keys.device)

    def _mask(self, logits: Array, distances: Array) -> Array:
        seen = (distances >= 0) & (distances < (self.window or self.length))
        return namespace(logits).where(seen, logits, -math.inf)

    def table(self) -> ArrayRows:
        """What the last query gives each position."""
        return ArrayRows(["position"], logit=self.logits(), attention=self.attention())
