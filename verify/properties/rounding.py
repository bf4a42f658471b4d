"""How far a gap computed in floats can be from the gap that a head's author meant."""

import numpy as np
import sympy

from ropeproof.constructions import Head, TokenHead
from ropeproof.constructions.arrays import is_symbolic
from ropeproof.constructions.backends import convert

# Numbers that people write have short numerators; those that were rounded fill their mantissa.
_SHORT_FLOAT_BITS = 16
_SHORT_FRACTION_BITS = 40

_DOUBLE_ERROR = 16 * float(np.finfo(np.float64).eps)  # making q and k, turning them, and the sum
_SINGLE_ERROR = 2 * float(np.finfo(np.float32).eps)  # making q and k alone


def is_exact(head: TokenHead, meant: set[sympy.Expr]) -> bool:
    """Whether no entry or angle looks rounded. The numbers in `meant` are known to be exact."""
    numbers = set(head.rope.angles)
    if is_symbolic(head.w_q):
        numbers |= {*head.embedding.flat, *head.w_q.flat, *head.w_k.flat}
    elif not _are_short(_entries(head)):
        return False
    atoms = sympy.Tuple(*numbers).atoms(sympy.Number) - sympy.Tuple(*meant).atoms(sympy.Rational)
    return all(atom.is_Rational and atom.p.bit_length() <= _SHORT_FRACTION_BITS for atom in atoms)


def gap_error(head: TokenHead, floats: Head) -> float:
    """A bound on the error in a gap of `floats`, which is `head` on one input in float64.

    An angle x is off by about ε·x, which moves a logit by at most ε·x·‖q‖‖k‖. A query may have been
    made by turning it back as many steps as there are tokens to name offsets.
    """
    size = np.linalg.norm(floats.queries[-1]) * np.linalg.norm(floats.keys, axis=-1).max()
    fastest = np.abs(head.rope.radians).max(initial=0)
    making = len(head.w_q) + len(head.vocabulary) * fastest
    error = _DOUBLE_ERROR * (making + floats.length * fastest)
    if not is_symbolic(head.w_q) and _were_single(_entries(head)):
        error += _SINGLE_ERROR * making
    return float(error * size * head.rope.gain**2)


def _entries(head: TokenHead) -> np.typing.NDArray[np.float64]:
    matrices = (head.embedding, head.w_q, head.w_k)
    return np.concatenate([convert(matrix, "numpy").ravel() for matrix in matrices])


def _are_short(entries: np.typing.NDArray[np.float64]) -> bool:
    return bool((np.ldexp(np.frexp(entries)[0], _SHORT_FLOAT_BITS) % 1 == 0).all())


def _were_single(entries: np.typing.NDArray[np.float64]) -> bool:
    with np.errstate(over="ignore"):
        return bool((entries.astype(np.float32) == entries).all()) and not _are_short(entries)
