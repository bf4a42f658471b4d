"""Moving matrices between sympy, numpy and torch, and finding their greatest entries."""

import importlib
from typing import Any, Literal

import numpy as np
import sympy

from ropeproof.constructions.arrays import Array, is_symbolic, namespace
from ropeproof.theory.errors import InputError

Backend = Literal["sympy", "numpy", "torch"]

TIE_ULPS = 64
"""Floats this many rounding errors apart count as tied: cos 2π must tie with cos 0."""
EXACT_DIGITS, EXACT_TIE = 120, 1e-100
"""Exact entries are evaluated to 120 digits, and tie when the first 100 agree."""


def backend_of(matrix: Any) -> Backend:
    if type(matrix).__module__.startswith("torch"):
        return "torch"
    return "sympy" if np.asarray(matrix).dtype == object else "numpy"


def convert(matrix: Any, backend: Backend) -> Array:
    """Nested lists, a sympy matrix, an array or a tensor, as exact entries or as float64."""
    if backend == "torch":
        torch = importlib.import_module("torch")
        is_tensor = backend_of(matrix) == "torch"
        return torch.as_tensor(matrix if is_tensor else convert(matrix, "numpy")).double()
    if backend_of(matrix) == "torch":
        matrix = matrix.detach().cpu().double().numpy()
    if backend == "sympy":
        return np.frompyfunc(_exact, 1, 1)(np.asarray(matrix, dtype=object))
    if backend != "numpy":
        raise InputError(f"The backend is sympy, numpy or torch, not {backend!r}.")
    try:
        return np.asarray(matrix, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            "A matrix needs equal rows of real numbers. For symbols, use the sympy backend."
        ) from error


def _exact(entry: Any) -> sympy.Expr:
    """A float stands for its exact binary value."""
    return entry if isinstance(entry, sympy.Expr) else sympy.Rational(entry)


def is_greatest(array: Array) -> Array:
    """Which entries tie for the maximum of the last axis."""
    if is_symbolic(array):
        values = np.frompyfunc(_evaluate, 1, 1)(array)
        return (values.max(-1, keepdims=True) - values <= EXACT_TIE).astype(bool)
    xp = namespace(array)
    size = xp.amax(xp.where(xp.isfinite(array), abs(array), 0), -1)[..., None]
    return xp.amax(array, -1)[..., None] - array <= TIE_ULPS * xp.finfo(array.dtype).eps * size


def _evaluate(entry: Any) -> sympy.Expr:
    value = sympy.N(entry, EXACT_DIGITS)
    if not value.is_comparable:
        raise InputError(f"Cannot rank {entry}. Give each symbol a value.")
    return value
