"""The heads of appendix F.2: Index, Retrieval and Reflexive, with Index over several planes too.

Tokens are in the order of the tasks' vocabularies, without the padding token: a head's id is the
task's id less one.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from string import ascii_lowercase
from typing import Any

import numpy as np
import sympy

from ropeproof.constructions.arrays import Array, Backend, convert
from ropeproof.constructions.head import rotate
from ropeproof.constructions.token_head import Angles, TokenHead, as_rope, has_symbols
from ropeproof.theory import InputError, Rope
from ropeproof.theory.exact.floats import rounding_of
from ropeproof.theory.functions import LETTER_NAMES
from ropeproof.theory.support.arguments import checked

MAX_VOCABULARY = 2048
"""One-hot matrices have this many entries, squared."""
V = (0, 1)
"""The paper's unit vector v, in one plane."""


@checked
def index_head(
    angles: Angles,
    integers: int = 16,
    letters: int = 26,
    *,
    weights: Sequence[Any] | None = None,
    offsets: Sequence[Any] | None = None,
    backend: Backend = "numpy",
) -> TokenHead:
    """Selective Indexing. The integer s gives distance d the logit Σₖ wₖ cos((d − s)θₖ).

    One angle gives the paper's head. The planes' `weights` are equal by default, and are scaled
    to sum to 1. `offsets` says where the tokens 1…m point, if not 1…m places back; in sympy they
    may be symbols.
    """
    _check_sizes(integers, letters, len(LETTER_NAMES), integers + letters)
    offsets = range(1, integers + 1) if offsets is None else offsets
    if len(offsets) != integers:
        raise InputError(f"{integers} integers need {integers} offsets, not {len(offsets)}.")
    rope = as_rope(angles)
    vocabulary = (*map(str, range(1, integers + 1)), *LETTER_NAMES[:letters])
    values = np.diag([0] * integers + [2] * letters + [0])
    steps = [*offsets, *[0] * letters]
    head = _positional_head(vocabulary, rope, steps, _shares(weights, rope), values, True, backend)
    return replace(head, rounded=rounding_of([*offsets, *(() if weights is None else weights)]))


def reflexive_head(
    angles: Angles, vocabulary: Sequence[str], *, backend: Backend = "numpy"
) -> TokenHead:
    """The identity: Index's keys, every query v and identity values. The logit is cos dθ."""
    rope, size = as_rope(angles), len(vocabulary)
    _check_sizes(1, 1, 1, size)
    shares, values = _shares(None, rope), np.eye(size + 1)
    return _positional_head(tuple(vocabulary), rope, [0] * size, shares, values, False, backend)


@checked
def retrieval_head(
    angle: Angles,
    letters: int = 8,
    integers: int = 8,
    *,
    phases: Sequence[Any] | None = None,
    backend: Backend = "numpy",
) -> TokenHead:
    """Retrieval. The logit is cos((φ(key's left) − φ(wanted))ω + dθ), with ω = 2π/A.

    `phases` gives each letter an angle other than φω; in sympy they may be symbols.
    """
    vocabulary, left, wanted = _pairs(letters, integers)
    rope = as_rope(angle)
    if rope.planes != 1:
        raise InputError(f"Retrieval uses one plane, not {rope.planes}.")
    if phases is None:
        phases = [2 * sympy.pi * number / letters for number in range(letters)]
    if len(phases) != letters:
        raise InputError(f"{letters} letters need {letters} phases, not {len(phases)}.")
    directions = _turned_back(phases, Rope((sympy.Integer(1),)), backend)
    one_hot = convert(np.eye(len(vocabulary)), backend)
    w_q, w_k = directions[wanted].T, directions[left].T
    head = TokenHead(vocabulary, vocabulary, one_hot, w_q, w_k, one_hot, one_hot, rope)
    return replace(head, rounded=rounding_of(phases))


@checked
def positional_retrieval_head(
    letters: int = 8, integers: int = 8, *, backend: Backend = "numpy"
) -> TokenHead:
    """Retrieval by a positional head, which the paper says cannot exist.

    Attention is uniform, so it only counts the tokens. The query's own path adds 2 to each token
    that it would accept, and on a proper input just one of those is present.
    """
    vocabulary, left, wanted = _pairs(letters, integers)
    one_hot = np.eye(len(vocabulary))
    zero, is_target = 0 * one_hot, np.arange(len(vocabulary))[:, None] < letters * integers
    accepted = np.where(is_target, one_hot, np.equal.outer(wanted, left))
    blind = convert(np.zeros((2, 2 * len(vocabulary))), backend)
    return TokenHead(
        vocabulary,
        dimensions=(*vocabulary, *(f"score of {token}" for token in vocabulary)),
        embedding=convert(np.hstack([one_hot, 2 * accepted]), backend),
        w_q=blind,
        w_k=blind,
        w_v=convert(np.block([[zero, zero], [one_hot, zero]]), backend),
        readout=convert(np.hstack([zero, one_hot]), backend),
        rope=as_rope(0),
        residual=True,
    )


def _pairs(letters: int, integers: int) -> tuple[tuple[str, ...], list[int], list[int]]:
    """Retrieval's tokens, with the number φ of each one's left letter and of its wanted letter."""
    _check_sizes(integers, letters, len(ascii_lowercase), letters * (integers + letters))
    alphabet = ascii_lowercase[:letters]
    pairs = [*product(alphabet, map(str, range(1, integers + 1))), *product(alphabet, alphabet)]
    left = [alphabet.index(first) for first, _ in pairs]
    wanted = [alphabet.index(second if second.isalpha() else first) for first, second in pairs]
    return tuple(map("".join, pairs)), left, wanted


def _positional_head(
    vocabulary: tuple[str, ...],
    rope: Rope,
    offsets: Sequence[Any],
    shares: Array,
    values: Array,
    residual: bool,
    backend: Backend,
) -> TokenHead:
    """One-hot tokens plus a constant 1, which gives every token the key v in each plane."""
    size = len(vocabulary)
    one_hot = np.eye(size, size + 1)
    constant = np.eye(size + 1)[-1]
    queries = _turned_back(offsets, rope, backend) * convert(shares.repeat(2), backend)
    return TokenHead(
        vocabulary,
        dimensions=(*vocabulary, "constant"),
        embedding=convert(one_hot + constant, backend),
        w_q=queries.T @ convert(one_hot, backend),
        w_k=convert(np.outer(V * rope.planes, constant), backend),
        w_v=convert(values, backend),
        readout=convert(one_hot, backend),
        rope=rope,
        residual=residual,
    )


def _turned_back(steps: Sequence[Any], rope: Rope, backend: Backend) -> Array:
    """(steps, 2 · planes) ρ(−sθₖ)v in each plane, for each s."""
    if backend != "sympy" and has_symbols(rope):
        raise InputError("An angle with symbols needs backend='sympy'.")
    return rotate(convert(V * rope.planes, backend), -convert(steps, backend), Rope(rope.angles))


def _shares(weights: Sequence[Any] | None, rope: Rope) -> Array:
    """The planes' exact weights, summing to 1."""
    exact = convert([1] * rope.planes if weights is None else weights, "sympy")
    if exact.shape != (rope.planes,) or any(w.is_negative for w in exact) or not any(exact):
        raise InputError(f"Give {rope.planes} weights, one a plane: none negative, not all zero.")
    return exact / exact.sum()


def _check_sizes(integers: int, letters: int, most_letters: int, tokens: int) -> None:
    if integers < 1 or not 1 <= letters <= most_letters:
        raise InputError(f"Choose at least one integer, and 1 to {most_letters} letters.")
    if not 0 < tokens <= MAX_VOCABULARY:
        raise InputError(f"A head has 1 to {MAX_VOCABULARY:,} tokens, not {tokens:,}.")
