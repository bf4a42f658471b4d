"""RoPE (appendix C.1), which turns plane k at position i by i·θₖ, and a head's use of it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import sympy
from numpy.typing import NDArray

from ropeproof.theory.exact.angles import Angle, parse_angle
from ropeproof.theory.exact.expressions import exact_number
from ropeproof.theory.exact.floats import EXACT, Rounding, Stored, rounding_of, without_floats
from ropeproof.theory.exact.signs import nearest_float, sign
from ropeproof.theory.support.errors import InputError
from ropeproof.theory.support.results import Result

MAX_PLANES = 1024
Weight: TypeAlias = sympy.Expr | Fraction | float | str


@dataclass(frozen=True)
class Rope(Result):
    """The exact angle of each plane, and the gain that YaRN and LongRoPE put on cos and sin."""

    angles: tuple[sympy.Expr, ...]
    gain: float = 1.0
    rounding: Rounding = field(default=EXACT, repr=False, compare=False)

    def __post_init__(self) -> None:
        given = Rounding(rounding_of([self.gain]), rounding_of(self.angles))
        object.__setattr__(self, "rounding", self.rounding | given)
        object.__setattr__(self, "angles", tuple(map(without_floats, self.angles)))

    @classmethod
    def stored(cls, frequencies: Iterable[float], gain: float = 1.0) -> "Rope":
        """The angles as a model stores them: each float stands for its exact binary value."""
        values = [float(frequency) for frequency in frequencies]
        if not all(map(math.isfinite, [*values, gain])):
            raise InputError("RoPE frequencies and gain must be finite numbers.")
        return cls(tuple(map(sympy.Rational, values)), Stored(gain))

    @classmethod
    def geometric(cls, base: sympy.Expr | float, rotary_dim: int) -> "Rope":
        """The usual angles θₖ = base^(−2k/rotary_dim)."""
        if rotary_dim % 2 or not 0 < rotary_dim <= 2 * MAX_PLANES:
            raise InputError(f"The rotary dimension must be even, from 2 to {2 * MAX_PLANES}.")
        exact = exact_number(base, "Base")
        if not exact.is_positive:
            raise InputError(f"The RoPE base must be positive, not {base}.")
        exponents = (sympy.Rational(-k, rotary_dim) for k in range(0, rotary_dim, 2))
        angles = tuple(exact**exponent for exponent in exponents)
        return cls(angles, rounding=Rounding(angles=rounding_of([base])))

    @property
    def planes(self) -> int:
        return len(self.angles)

    @property
    def exact_gain(self) -> sympy.Expr:
        return exact_number(self.gain, "The gain")

    @cached_property
    def radians(self) -> NDArray[np.float64]:
        """The angles, rounded to float64."""
        return np.array([nearest_float(sympy.S(angle)) for angle in self.angles], dtype=np.float64)

    def only(self, planes: Iterable[int]) -> "Rope":
        """The chosen planes alone."""
        chosen = list(planes)
        if missing := [plane for plane in chosen if not 0 <= plane < self.planes]:
            raise InputError(f"There is no plane {missing[0]}. Choose from 0 to {self.planes - 1}.")
        return Rope(tuple(self.angles[plane] for plane in chosen), self.gain, self.rounding)

    def table(self) -> list[dict[str, Any]]:
        return [{"plane": k, "angle": _number(angle)} for k, angle in enumerate(self.angles)]


@dataclass(frozen=True)
class Planes(Result):
    """Distinct angles θₖ with positive weights wₖ. A logit is Σ wₖ cos(phase + distance · θₖ)."""

    angles: tuple[sympy.Expr, ...]
    weights: tuple[sympy.Expr, ...]
    rounding: Rounding = field(default=EXACT, repr=False, compare=False)

    @classmethod
    def one(cls, theta: Angle) -> "Planes":
        """The paper's single plane."""
        return cls((parse_angle(theta),), (sympy.S.One,), Rounding(angles=rounding_of([theta])))

    @classmethod
    def of(cls, rope: Rope, weights: Sequence[Weight] | None = None) -> "Planes":
        """The planes of `rope`, equally weighted by default.

        Weights are scaled to sum to 1, as for unit queries and keys, and then by the gain squared,
        since the gain multiplies both.
        """
        if not rope.planes:
            raise InputError("There are no rotated planes. Choose a layer that uses RoPE.")
        given = [1] * rope.planes if weights is None else list(weights)
        if len(given) != rope.planes:
            raise InputError(f"Give one weight a plane: {rope.planes}, not {len(given)}.")
        shares: dict[sympy.Expr, sympy.Expr] = {}
        for angle, weight in zip(map(parse_angle, rope.angles), given, strict=True):
            share = exact_number(weight, "Weights")
            if sign(share) < 0:
                raise InputError(f"Weights: {weight} is negative. Give weights of 0 or more.")
            if sign(share) > 0:
                shares[angle] = shares.get(angle, 0) + share
        if not shares or rope.gain == 0:
            raise InputError("Weights: every plane has weight 0. Make at least one positive.")
        factor = rope.exact_gain**2 / sum(shares.values())
        rounding = rope.rounding | Rounding(rounding_of(given))
        return cls(tuple(shares), tuple(factor * share for share in shares.values()), rounding)

    @classmethod
    def with_unrotated(cls, rope: Rope, weights: Sequence[Weight]) -> "Planes":
        """`weights` has one more at its end, for the unrotated dimensions: a plane of angle 0."""
        return cls.of(Rope((*rope.angles, sympy.S.Zero), rope.gain, rope.rounding), weights)

    def __len__(self) -> int:
        return len(self.angles)

    @cached_property
    def scale(self) -> sympy.Expr:
        """The greatest logit, Σ wₖ."""
        return sympy.Add(*self.weights)

    @property
    def theta(self) -> sympy.Expr | None:
        """The angle, if this is the paper's head: one plane of weight 1."""
        return self.angles[0] if self.weights == (1,) else None

    def logit(self, distance: int, phase: sympy.Expr = sympy.S.Zero) -> sympy.Expr:
        """Σ wₖ cos(phase + distance · θₖ)."""
        return self._weighted([self._wave(sympy.cos, phase + distance * a) for a in self.angles])

    def drop(self, distance: int) -> sympy.Expr:
        """Σ wₖ (1 − cos(distance · θₖ)), written with 2 sin² so that nothing cancels."""
        if distance not in self._drops:  # a thousand planes take a second, and rows share them
            halves = (self._wave(sympy.sin, distance * angle / 2) for angle in self.angles)
            self._drops[distance] = 2 * self._weighted([half**2 for half in halves])
        return self._drops[distance]

    @cached_property
    def _drops(self) -> dict[int, sympy.Expr]:
        return {}

    def _wave(self, function: type, angle: sympy.Expr) -> sympy.Expr:
        return function(angle, evaluate=len(self) == 1)  # tidying dozens of terms is slow

    def _weighted(self, terms: list[sympy.Expr]) -> sympy.Expr:
        return sympy.Add(*(w * term for w, term in zip(self.weights, terms, strict=True)))

    def table(self) -> list[dict[str, Any]]:
        pairs = zip(self.angles, self.weights, strict=True)
        return [{"angle": _number(angle), "weight": _number(weight)} for angle, weight in pairs]


def _number(value: sympy.Expr) -> float | sympy.Expr:
    return value if value.free_symbols else float(value)
