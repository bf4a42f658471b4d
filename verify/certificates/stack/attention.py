"""How much of a layer's attention can miss the match, over every input up to some length."""

from dataclasses import dataclass

import numpy as np

from ropeproof.constructions.lookups import Lookups
from ropeproof.theory.tasks import Ids
from ropeproof.verify.certificates import float32
from ropeproof.verify.certificates.intervals import Floats, Interval, concatenate, cos_sin, down, up

ROTATION_ROUNDINGS = 4
"""Each coordinate of a rotated pair is rounded twice, which moves the pair by √2 · 2 < 4."""


@dataclass(frozen=True, eq=False)
class Rotation:
    """RoPE on inputs of up to some length."""

    waves: Interval
    """(2 · planes, length) cos dθₖ for each plane, then sin dθₖ, at the float32 frequencies."""
    slip: Floats
    """(planes,) the error of a float32 rotation by the table, as a share of the pair's length."""

    @classmethod
    def of(cls, rotary_dim: int, length: int) -> "Rotation":
        angles = np.outer(float32.frequencies(rotary_dim), np.arange(length))  # exact in float64
        table = float32.angle_error(length, rotary_dim)
        slip = up(table + (1 + table) * float32.gamma(ROTATION_ROUNDINGS), 3)
        return cls(concatenate(list(cos_sin(angles)), 0), slip)

    def logits(self, queries: Interval, keys: Interval) -> Interval:
        """(queries, keys, length) float32 logits at each distance, wherever the query stands.

        They are the exact logits of the boxes' centres, give or take all that moves the vectors.
        """
        split, width = len(self.waves.low), queries.shape[-1]
        q, k = Interval.of(queries.middle[:, None]), Interval.of(keys.middle[None])
        qx, qy, kx, ky = (v[..., axis:split:2] for v in (q, k) for axis in (0, 1))
        rotated = concatenate([kx * qx + ky * qy, ky * qx - kx * qy]) @ self.waves
        centre = rotated + (q[..., split:] * k[..., split:]).sum(keepdims=True)

        (q_length, q_moved), (k_length, k_moved) = self._lengths(queries), self._lengths(keys)
        q_most, k_most = up(q_length + q_moved), up(k_length + k_moved)
        moved = float32.product_size(q_moved, k_most.T) + float32.product_size(q_length, k_moved.T)
        size = float32.product_size(q_most, k_most.T)
        error = float32.perturbed(Interval.of(up(moved)), size, float32.logit_error(width)).high
        return centre.widened(error[..., None]) / Interval.of(width).sqrt()

    def _lengths(self, boxes: Interval) -> tuple[Floats, Floats]:
        """The length of the centre in each plane or unrotated dimension, and a radius around it.

        After float32 rotation, every vector of the box is within the radius of the turned centre.
        """
        split = len(self.waves.low)

        def by_plane(vectors: Floats) -> Floats:
            pairs = Interval.of(vectors[:, :split]).reshape(len(vectors), -1, 2)
            return np.hstack([pairs.norm().high, np.abs(vectors[:, split:])])

        length, radius = by_plane(boxes.middle), by_plane(boxes.radius)
        slip = np.pad(self.slip, (0, boxes.shape[-1] - split))
        moved = float32.perturbed(Interval.of(radius), up(length + radius), slip)
        return length, moved.high


def least_gap(lookups: Lookups, rotation: Rotation, queries: Interval, keys: Interval) -> float:
    """A lower bound on the match's lead over any other position. NaN if a logit may overflow.

    `queries` and `keys` hold a box for each token of the task but the padding.
    """
    logits = rotation.logits(_hulls(queries, lookups.asks[1:]), _hulls(keys, lookups.offers[1:]))
    if not np.isfinite(logits.magnitude).all():
        return np.nan
    match = logits.low.min(1, where=lookups.matches[..., None], initial=np.inf)
    rival = logits.high.max(1, where=lookups.rivals[..., None], initial=-np.inf)
    second, first = np.hsplit(np.partition(rival, -2)[:, -2:], 2)
    elsewhere = np.where(rival == first, second, first)  # no rival shares the match's position
    return float(down((match - elsewhere)[lookups.distances(rival.shape[1])].min()))


def greatest_leak(gap: float, length: int) -> float:
    """The most attention that the other `length` − 1 positions get, if each trails by `gap`."""
    odds = Interval.of(-gap).exp() * (length - 1.0)
    return float((odds / (odds + 1.0)).high)


def _hulls(boxes: Interval, classes: Ids) -> Interval:
    members = (boxes[classes == group] for group in range(classes.max() + 1))
    return concatenate([member.hull(0)[None] for member in members], 0)
