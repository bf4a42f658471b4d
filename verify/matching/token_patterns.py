"""What the constructions attend to on any tokens: the known heads of language models."""

from collections.abc import Sequence

import numpy as np

from ropeproof.theory.tasks import Ids
from ropeproof.verify.heads import Input
from ropeproof.verify.matching.patterns import SELF, Examples, Mask, Pattern, one_position, visible

MOST_QUERIES = 32
"""Judged in one input, so that the cost grows with n and not with n²."""

OFFSETS = {
    SELF: 0,
    Pattern("previous-token", "index"): 1,
    **{Pattern(f"{offset}-back", "index"): offset for offset in (2, 3, 4)},
}
DUPLICATE_TOKEN = Pattern("duplicate-token", "retrieval")
SAME_TOKEN = Pattern("same-token", "retrieval")
"""A duplicate-token head that counts the query among the copies, as the paper's Retrieval does."""
INDUCTION = Pattern("induction", "retrieval")
TOKEN_PATTERNS = (*OFFSETS, DUPLICATE_TOKEN, SAME_TOKEN, INDUCTION)
TARGET = Pattern("target", None)
"""The position that the user gave with the input."""


def token_wanted(ids: Ids, queries: Ids) -> dict[Pattern, Mask]:
    """No pattern wants position 0, which sinks attend to whatever it holds."""
    length = ids.shape[1]
    copies = ids[:, None] == np.take_along_axis(ids, queries, 1)[..., None]
    wanted = {pattern: one_position(queries - back, length) for pattern, back in OFFSETS.items()}
    wanted[DUPLICATE_TOKEN] = copies & visible(queries - 1, length)
    is_repeat = wanted[DUPLICATE_TOKEN][..., 1:].any(-1, keepdims=True)
    wanted[SAME_TOKEN] = copies & visible(queries, length) & is_repeat
    wanted[INDUCTION] = np.roll(copies & visible(queries - 2, length), 1, -1)
    return {pattern: mask & (np.arange(length) > 0) for pattern, mask in wanted.items()}


def token_examples(batch: Sequence[Input], rng: np.random.Generator) -> Examples:
    """Inputs of one length, judged at their own query, then at repeated tokens, then at random."""
    ids = np.array([item.ids for item in batch])
    own = np.array([item.position for item in batch])
    priority = rng.random(ids.shape) + seen_before(ids) + 2 * one_position(own, ids.shape[1])
    queries = (-priority).argsort(1)[:, :MOST_QUERIES]
    targets = np.full_like(queries, -1)
    targets[:, 0] = [-1 if item.target is None else item.target for item in batch]
    wanted = token_wanted(ids, queries) | {TARGET: one_position(targets, ids.shape[1])}
    return Examples(ids, queries, wanted)


def seen_before(ids: Ids) -> Mask:
    """(count, n) whether the token has occurred before."""
    repeated = np.ones(ids.shape, dtype=bool)
    for flags, row in zip(repeated, ids, strict=True):
        flags[np.unique(row, return_index=True)[1]] = False
    return repeated
