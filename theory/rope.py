"""RoPE (appendix C.1): plane k of a vector at position i turns by i·θₖ."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy
from numpy.typing import NDArray

from ropeproof.theory.errors import InputError

MAX_PLANES = 1024


@dataclass(frozen=True)
class Rope:
    """The exact angle of each plane, and the gain that YaRN and LongRoPE put on cos and sin."""

    angles: tuple[sympy.Expr, ...]
    gain: float = 1.0

    @classmethod
    def stored(cls, frequencies: Iterable[float], gain: float = 1.0) -> "Rope":
        """The angles as a model stores them: each float stands for its exact binary value."""
        values = [float(frequency) for frequency in frequencies]
        if not all(map(math.isfinite, [*values, gain])):
            raise InputError("RoPE frequencies and gain must be finite numbers.")
        return cls(tuple(map(sympy.Rational, values)), gain)

    @classmethod
    def geometric(cls, base: sympy.Expr | float, rotary_dim: int) -> "Rope":
        """The usual angles θₖ = base^(−2k/rotary_dim)."""
        if rotary_dim % 2 or not 0 < rotary_dim <= 2 * MAX_PLANES:
            raise InputError(f"The rotary dimension must be even, from 2 to {2 * MAX_PLANES}.")
        exact = base if isinstance(base, sympy.Expr) else sympy.Rational(str(base))
        if not exact.is_positive:
            raise InputError(f"The RoPE base must be positive, not {base}.")
        exponents = (sympy.Rational(-k, rotary_dim) for k in range(0, rotary_dim, 2))
        return cls(tuple(exact**exponent for exponent in exponents))

    @property
    def planes(self) -> int:
        return len(self.angles)

    @cached_property
    def radians(self) -> NDArray[np.float64]:
        """The angles, rounded to float64."""
        return np.array([float(angle) for angle in self.angles], dtype=np.float64)

    def only(self, planes: Iterable[int]) -> "Rope":
        """The chosen planes alone."""
        chosen = list(planes)
        if missing := [plane for plane in chosen if not 0 <= plane < self.planes]:
            raise InputError(f"There is no plane {missing[0]}. Choose from 0 to {self.planes - 1}.")
        return Rope(tuple(self.angles[plane] for plane in chosen), self.gain)
