"""From attention to logits, in a model of one layer.

Write z for the last position's residual stream, centred, divided by √width and with √ε appended, so
that the final LayerNorm divides by ‖z‖. Then z = base[query] + Σ_heads Σ_tokens p × write[head,
token], where p is attention, and a logit is direction·z / ‖z‖ + bias.

The bounds here are computed in plain float64. Each slack holds a spare float32 rounding of the same
magnitudes, 2^29 times a float64 rounding, which covers that.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ropeproof.theory.tasks.base import Floats, Ids
from ropeproof.verify.certificate_checker import float32
from ropeproof.verify.certificate_checker.weights import Normed, Weights

MOST_HEADS_FOR_PRODUCTS = 16
"""The products of all pairs of writes take (heads × tokens)² numbers."""
LEAST_PIVOT = 2.0**-10
"""Dividing by less than this share of the largest ‖z‖ could outgrow the spare rounding."""


@dataclass(frozen=True, eq=False)
class Readout:
    bases: Floats
    """(task tokens, width + 1) the embedding and the MLP's output, which needs no attention."""
    writes: Floats
    """(heads, task tokens, width + 1)."""
    directions: Floats
    """(model vocabulary, width + 1)."""
    biases: Floats
    """(model vocabulary,) the output bias, with the final norm's bias taken through."""
    largest: Floats
    """(task tokens,) for each query, a bound on ‖z‖."""
    slack: Floats
    """(task tokens, model vocabulary) the float32 logit, times the positive number that LayerNorm
    really divides by, is strictly within this of direction·z + bias × ‖z‖."""
    token_ids: Ids
    _overlaps: dict[int, Floats] = field(default_factory=dict)

    @classmethod
    def of(cls, weights: Weights, token_ids: Ids, length: int) -> "Readout":
        (block,), norm, output = weights.blocks, weights.final_norm, weights.unembedding
        assert output.bias is not None
        embedded = weights.embed(token_ids)
        width, normed = embedded.shape[1], Normed.of(block.norm, embedded)
        own = np.eye(weights.heads).repeat(width // weights.heads, axis=1)[:, None]
        writes = block.out(float32.attended(normed.read(block.value), length) * own)
        mlp = block.mlp(block.norm(embedded))
        bases = mlp + embedded

        # All sizes are root mean squares of the uncentred stream, for each query.
        size = _rms(mlp.magnitude) + _rms(embedded.magnitude) + _most(writes.magnitude)
        error = _rms(bases.radius) + _most(writes.radius) + float32.gamma(3) * size
        error += float32.UNDERFLOW
        size += error
        largest = np.sqrt(size**2 + norm.epsilon)
        variance_error = float32.variance_error(width) * size**2 + 2 * float32.UNDERFLOW
        divisor_error = error + np.sqrt(variance_error) + 2 * float32.ELEMENTARY * largest
        divisor = largest + divisor_error

        directions = np.sqrt(width) * output.weight * norm.gain
        biases = output.weight @ norm.bias + output.bias
        rounding = float32.gamma(float32.AFFINE_ROUNDINGS + width + 2)
        stream_error = error + (float32.mean_error(width) + 3 * rounding) * size
        bias_sizes = np.abs(output.weight) @ np.abs(norm.bias) + np.abs(output.bias)
        lost = float32.UNDERFLOW * (1 + np.abs(output.weight).sum(1))
        slack = (
            np.outer(stream_error, np.linalg.norm(directions, axis=1))
            + np.outer(divisor, rounding * bias_sizes + lost)
            + np.outer(divisor_error, np.abs(biases))
        )
        if not _stays_in_range(weights, size.max()):
            slack = slack * np.nan
        return cls(
            _append(_centred(bases.middle), np.sqrt(norm.epsilon)),
            _append(_centred(writes.middle), 0),
            _append(directions, 0),
            biases,
            largest,
            slack,
            token_ids,
        )

    @cached_property
    def _votes(self) -> Floats:
        """(model vocabulary, heads, task tokens) direction·write."""
        return np.tensordot(self.directions, self.writes, (1, 2))

    def stream(self, query: int, attention: Floats) -> Floats:
        """(cases, width + 1) z for attention of shape (cases, heads, tokens)."""
        return np.asarray(self.bases[query] + np.tensordot(attention, self.writes))

    def rough_gains(self, query: int, answers: Ids, rivals: Ids) -> Floats:
        """(cases, heads, tokens) g such that the answer beats the rival whenever Σ p·g ≥ 0."""
        gains, bias = self._linear_part(query, answers, rivals)
        shared = np.minimum(bias, 0) * self.largest[query] / len(self.writes)
        return np.asarray(gains + shared[:, None, None])

    def gains(self, query: int, answers: Ids, rivals: Ids, near: Floats, leak: Floats) -> Floats:
        """The same, but tight where z is close to `near`.

        `leak` is (answer tokens, heads), a bound on the attention to tokens other than the answer.
        """
        gains, bias = self._linear_part(query, answers, rivals)
        norms = np.where(
            bias[:, None, None] > 0,
            self._norm_from_below(query, near),
            self._norm_from_above(query, answers, near, leak),
        )
        return gains + bias[:, None, None] * norms

    def _linear_part(self, query: int, answers: Ids, rivals: Ids) -> tuple[Floats, Floats]:
        """Each head's attention sums to 1, so a constant is shared out among the heads."""
        own, base, slack = (
            self.token_ids[answers],
            self.directions @ self.bases[query],
            self.slack[query],
        )
        constant = (base[own] - base[rivals] - slack[own] - slack[rivals]) / len(self.writes)
        gains = self._votes[own] - self._votes[rivals] + constant[:, None, None]
        return gains, self.biases[own] - self.biases[rivals]

    def _norm_from_below(self, query: int, near: Floats) -> Floats:
        """‖z‖ ≥ e·z for any unit vector e."""
        unit = near / np.linalg.norm(near, axis=-1, keepdims=True)
        shared = unit @ self.bases[query] / len(self.writes)
        return np.asarray(np.tensordot(unit, self.writes, (1, 2)) + shared[:, None, None])

    def _norm_from_above(self, query: int, answers: Ids, near: Floats, leak: Floats) -> Floats:
        """‖z‖ ≤ (‖z‖² + s²) / 2s for any s > 0, with ‖z‖² expanded about perfect attention."""
        heads = len(self.writes)
        if heads > MOST_HEADS_FOR_PRODUCTS:
            return np.asarray(self.largest[query] / heads)
        clean = self.bases[query] + self.writes[:, answers].sum(0)
        along = np.tensordot(clean, self.writes, (1, 2))
        along -= along[np.arange(len(answers)), :, answers][..., None]
        distinct, which = np.unique(answers, return_inverse=True)
        overlaps = np.stack([self._overlap(answer) @ leak[answer] for answer in distinct.tolist()])
        squares = 2 * along + overlaps[which]
        pivot = np.maximum(np.linalg.norm(near, axis=-1), LEAST_PIVOT * self.largest[query])
        shared = ((clean**2).sum(-1) + pivot**2) / heads
        return np.asarray((squares + shared[:, None, None]) / (2 * pivot[:, None, None]))

    @cached_property
    def _products(self) -> Floats:
        return np.tensordot(self.writes, self.writes, (2, 2))

    def _overlap(self, answer: int) -> Floats:
        """(heads, tokens, heads) the most, over t′, of d[h, t]·d[h′, t′].

        Here d is a write less the answer's. The answer itself gives 0, so none is negative.
        """
        if answer not in self._overlaps:
            products = self._products - self._products[:, [answer]]
            self._overlaps[answer] = products.max(-1) - products[..., answer]
        return self._overlaps[answer]


def _stays_in_range(weights: Weights, size: float) -> bool:
    """Whether the final norm is safe from overflow, given a stream of root mean square `size`.

    The output layer then is too: it sums products of two numbers below `LARGEST`.
    """
    norm, width = weights.final_norm, weights.embedding.shape[1]
    if not norm.epsilon * float32.LARGEST**2 > 4:
        return False
    normed = 3 * size * np.sqrt(width / norm.epsilon) * np.abs(norm.gain) + np.abs(norm.bias)
    return bool(size**2 * width < float32.LARGEST and normed.max() < float32.LARGEST)


def _rms(x: Floats) -> Floats:
    return np.asarray(np.sqrt((x**2).mean(-1)))


def _most(writes: Floats) -> float:
    """The largest root mean square that the heads can add up to."""
    return float(_rms(writes).max(1).sum())


def _centred(x: Floats) -> Floats:
    return np.asarray((x - x.mean(-1, keepdims=True)) / np.sqrt(x.shape[-1]))


def _append(x: Floats, value: float) -> Floats:
    return np.concatenate([x, np.full((*x.shape[:-1], 1), value)], axis=-1)
