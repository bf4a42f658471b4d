"""Moving matrices between sympy, numpy and torch, and finding their greatest entries."""

import importlib
from fractions import Fraction
from typing import Any, Literal, get_args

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
    if _is_tensor(matrix):
        return "torch"
    entries = np.asarray(matrix, dtype=object).flat
    return "sympy" if any(isinstance(entry, sympy.Expr) for entry in entries) else "numpy"


def convert(matrix: Any, backend: Backend) -> Array:
    """Nested lists, a sympy matrix, an array or a tensor, as exact entries or as float64."""
    if backend not in get_args(Backend):
        raise InputError(f"The backend is sympy, numpy or torch, not {backend!r}.")
    if backend == "torch":
        tensor = matrix if _is_tensor(matrix) else convert(matrix, "numpy")
        return importlib.import_module("torch").as_tensor(tensor).double()
    if _is_tensor(matrix):
        matrix = matrix.detach().cpu().double().numpy()
    try:
        if backend == "sympy":
            return np.frompyfunc(_exact, 1, 1)(np.asarray(matrix, dtype=object))
        return np.asarray(matrix, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            "A matrix needs equal rows of finite numbers. For symbols, use the sympy backend."
        ) from error


def _is_tensor(matrix: Any) -> bool:
    return hasattr(matrix, "detach")


def _exact(entry: Any) -> sympy.Expr:
    """A float stands for its exact binary value."""
    return entry if isinstance(entry, sympy.Expr) else sympy.Rational(Fraction(entry))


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
