"""The little that differs between sympy, numpy and torch, so that each formula is written once.

An `Array` is a numpy array of floats, a numpy array of sympy expressions, or a torch tensor.
"""

import importlib
from typing import Any, TypeAlias

import numpy as np
import sympy

Array: TypeAlias = Any


def namespace(array: Array) -> Any:
    """The module, numpy or torch, whose functions apply to `array`."""
    return np if isinstance(array, np.ndarray) else importlib.import_module("torch")


def is_symbolic(array: Array) -> bool:
    return isinstance(array, np.ndarray) and array.dtype == object


def apply(function: str, array: Array) -> Array:
    """The function of that name, such as "cos", on every entry."""
    if is_symbolic(array):
        return np.frompyfunc(getattr(sympy, function), 1, 1)(array)
    return getattr(namespace(array), function)(array)


def softmax(logits: Array) -> Array:
    """Softmax over the last axis."""
    if not is_symbolic(logits):
        logits = logits - namespace(logits).amax(logits, -1)[..., None]
    weights = apply("exp", logits)
    return weights / weights.sum(-1, keepdims=True)
