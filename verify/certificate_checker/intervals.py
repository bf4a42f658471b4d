"""Arrays of real intervals, rounded outwards. Each result contains the exact real result.

An end that is NaN is unknown. Write tests so that NaN fails them: `low > 0`, not `not low <= 0`.
Python and numpy numbers stand for their exact binary values.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ropeproof.theory.tasks.base import Floats

Operand: TypeAlias = "Interval | Floats | float"

STEP = 2.0**-51
"""Four float64 roundings: one for the operation, and enough to spare for the step outwards."""
FLOOR = 2.0**-400
"""Covers float64 underflow, and keeps results clear of subnormal numbers, which are slow."""
LIBRARY_ERROR = 2.0**-46
"""Assumed of numpy's and scipy's float64 exp, log, sin, cos and erf: 64 units in the last place."""


def up(x: ArrayLike, roundings: float = 1) -> Floats:
    """A number above the exact value of `x`, if so many roundings made it without cancellation."""
    x = np.asarray(x, dtype=np.float64)
    return np.asarray(x + (np.abs(x) * (roundings * STEP) + FLOOR))


def down(x: ArrayLike, roundings: float = 1) -> Floats:
    x = np.asarray(x, dtype=np.float64)
    return np.asarray(x - (np.abs(x) * (roundings * STEP) + FLOOR))


@dataclass(frozen=True, eq=False)
class Interval:
    low: Floats
    high: Floats

    __array_ufunc__ = None  # so that `array * interval` comes here

    @classmethod
    def of(cls, x: "Interval | ArrayLike") -> "Interval":
        """Exact numbers as intervals of no width."""
        if isinstance(x, Interval):
            return x
        exact = np.asarray(x, dtype=np.float64)
        return cls(exact, exact)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.low.shape

    @property
    def middle(self) -> Floats:
        return (self.low + self.high) / 2

    @property
    def radius(self) -> Floats:
        """No point is further than this from `middle`."""
        middle = self.middle
        return up(np.maximum(self.high - middle, middle - self.low))

    @property
    def magnitude(self) -> Floats:
        """The largest absolute value."""
        return np.maximum(np.abs(self.low), np.abs(self.high))

    def contains(self, x: ArrayLike) -> NDArray[np.bool_]:
        return (self.low <= np.asarray(x)) & (np.asarray(x) <= self.high)

    def widened(self, error: Floats | float) -> "Interval":
        return Interval(down(self.low - error), up(self.high + error))

    def hull(self, axis: int | tuple[int, ...]) -> "Interval":
        """One interval that contains all those along `axis`."""
        return Interval(self.low.min(axis), self.high.max(axis))

    def __getitem__(self, index: Any) -> "Interval":
        return Interval(self.low[index], self.high[index])

    def reshape(self, *shape: int) -> "Interval":
        return Interval(self.low.reshape(shape), self.high.reshape(shape))

    def swapaxes(self, first: int, second: int) -> "Interval":
        return Interval(self.low.swapaxes(first, second), self.high.swapaxes(first, second))

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def __add__(self, other: Operand) -> "Interval":
        other = Interval.of(other)
        return Interval(down(self.low + other.low), up(self.high + other.high))

    def __sub__(self, other: Operand) -> "Interval":
        return self + -Interval.of(other)

    def __rsub__(self, other: Operand) -> "Interval":
        return -self + other

    def __mul__(self, other: Operand) -> "Interval":
        other = Interval.of(other)
        a, b = self.low * other.low, self.low * other.high
        c, d = self.high * other.low, self.high * other.high
        return Interval(
            down(np.minimum(np.minimum(a, b), np.minimum(c, d))),
            up(np.maximum(np.maximum(a, b), np.maximum(c, d))),
        )

    __radd__, __rmul__ = __add__, __mul__

    def reciprocal(self) -> "Interval":
        """Unknown where the interval holds zero."""
        known = (self.low > 0) | (self.high < 0)
        low, high = (np.where(known, end, np.nan) for end in (self.low, self.high))
        return Interval(down(1 / high), up(1 / low))

    def __truediv__(self, other: Operand) -> "Interval":
        return self * Interval.of(other).reciprocal()

    def __matmul__(self, other: "Interval | Floats") -> "Interval":
        other = Interval.of(other)
        terms = self.shape[-1]
        left, right = self.middle, other.middle
        slack = other.radius + np.abs(right) * (terms * STEP)  # with the midpoints' own rounding
        error = np.abs(left) @ slack + self.radius @ (np.abs(right) + slack)
        return Interval.of(left @ right).widened(up(error, terms + 4))

    def __rmatmul__(self, other: Floats) -> "Interval":
        return Interval.of(other) @ self

    def sum(self, axis: int = -1, keepdims: bool = False) -> "Interval":
        error = self.magnitude.sum(axis, keepdims=keepdims) * (self.shape[axis] * STEP)
        low, high = (end.sum(axis, keepdims=keepdims) for end in (self.low, self.high))
        return Interval(low, high).widened(error)

    def mean(self, axis: int = -1, keepdims: bool = False) -> "Interval":
        return self.sum(axis, keepdims) / self.shape[axis]

    def square(self) -> "Interval":
        least = np.maximum(np.maximum(self.low, -self.high), 0)
        return Interval(np.maximum(down(least**2), 0), up(self.magnitude**2))

    def sqrt(self) -> "Interval":
        """The square root of a quantity that is known not to be negative."""
        low = down(np.sqrt(np.maximum(self.low, 0)))
        return Interval(np.maximum(low, 0), up(np.sqrt(self.high)))

    def norm(self) -> "Interval":
        """The Euclidean length along the last axis."""
        return self.square().sum().sqrt()

    def exp(self) -> "Interval":
        low = down(np.exp(self.low), LIBRARY_ERROR / STEP + 1)
        return Interval(np.maximum(low, 0), up(np.exp(self.high), LIBRARY_ERROR / STEP + 1))


def concatenate(parts: list[Interval], axis: int = -1) -> Interval:
    lows, highs = [part.low for part in parts], [part.high for part in parts]
    return Interval(np.concatenate(lows, axis), np.concatenate(highs, axis))


def cos_sin(angles: Floats) -> tuple[Interval, Interval]:
    """The cosine and sine of exact angles."""
    cos, sin = Interval.of(np.cos(angles)), Interval.of(np.sin(angles))
    return cos.widened(LIBRARY_ERROR), sin.widened(LIBRARY_ERROR)
