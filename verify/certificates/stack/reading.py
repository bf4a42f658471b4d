"""A linear map after LayerNorm, bounded as one step.

LayerNorm subtracts one mean from every dimension, so the mean and its rounding error cancel in a
row whose weights sum to zero. Intervals around each dimension would forget that.
"""

from dataclasses import dataclass

import numpy as np

from ropeproof.verify.certificates import float32
from ropeproof.verify.certificates.intervals import Floats, Interval, up
from ropeproof.verify.certificates.weights import Linear, Norm


@dataclass(frozen=True, eq=False)
class Normed:
    """(rows, width) states, with the mean and the factor that LayerNorm computes for each row."""

    norm: Norm
    states: Interval
    mean: Interval
    factor: Interval

    @classmethod
    def of(cls, norm: Norm, states: Interval) -> "Normed":
        return cls(norm, states, *float32.layer_norm_moments(states, norm.epsilon))

    def __getitem__(self, rows: slice) -> "Normed":
        return Normed(self.norm, self.states[rows], self.mean[rows], self.factor[rows])

    def unrounded(self, weight: Interval) -> Interval:
        """`weight` times the normed states, if nothing but the mean and the factor were rounded."""
        columns = (weight * self.norm.gain).swapaxes(0, 1)
        centred = self.states @ columns - self.mean * columns.sum(0)
        return centred * self.factor + (weight * self.norm.bias).sum()

    def rounding(self, linear: Linear) -> Floats:
        """How far the later roundings, LayerNorm's and the map's, can move each output."""
        spread = (self.states.magnitude + self.mean.magnitude) * self.factor.high
        size = up(spread * np.abs(self.norm.gain) + np.abs(self.norm.bias), 4)
        affine = _error(size, float32.AFFINE_ROUNDINGS)
        weight = np.abs(linear.weight.T)
        products = up(float32.product_size(up(size + affine), weight) + np.abs(bias_of(linear)))
        terms = np.count_nonzero(weight, axis=0) + 1.0
        return up(float32.product_size(affine, weight) + _error(products, terms))

    def read(self, linear: Linear) -> Interval:
        """What `linear` returns on the normed states in float32."""
        unrounded = self.unrounded(Interval.of(linear.weight)) + bias_of(linear)
        return unrounded.widened(self.rounding(linear))


def bias_of(linear: Linear) -> Floats:
    return np.zeros(len(linear.weight)) if linear.bias is None else linear.bias


def _error(size: Floats, roundings: Floats | float) -> Floats:
    return float32.perturbed(Interval.of(0.0), size, float32.gamma(roundings)).high
