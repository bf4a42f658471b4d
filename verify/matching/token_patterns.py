"""The known heads of language models: where they attend, and inputs that bring them out."""

from collections.abc import Sequence

import numpy as np
from transformers import PreTrainedConfig

from ropeproof.theory import InputError
from ropeproof.theory.tasks.base import MAX_SAMPLED_TOKENS, Ids, Mask
from ropeproof.verify.inputs.tokens import Input
from ropeproof.verify.matching.patterns import SELF, Examples, Pattern, one_position, visible
from ropeproof.verify.models.limits import common_ids, longest_input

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
PROBES = 32
PROBE_LENGTH = 48
SHORTEST_PROBE = 8
LONGEST_REPEAT = 16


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


def probe_ids(
    config: PreTrainedConfig,
    count: int,
    length: int,
    rng: np.random.Generator,
    one_alphabet: bool = False,
) -> Ids:
    """(count, length) random tokens that end on a repeat of an earlier span.

    The span's tokens occur nowhere else. Its place varies, so that no fixed offset finds it.
    With `one_alphabet`, every probe's span has the same tokens, in an order of its own.
    """
    if length < SHORTEST_PROBE:
        raise InputError(f"A probe has at least {SHORTEST_PROBE} tokens, not {length}.")
    if not 0 < count <= MAX_SAMPLED_TOKENS // length:
        raise InputError(f"Ask for at least one probe and {MAX_SAMPLED_TOKENS:,} tokens at most.")
    config = config.get_text_config()
    pool = common_ids(config)
    if len(pool) < 4:
        raise InputError("The vocabulary is too small for the built-in probes. Give `inputs=`.")
    repeat = min(length // 3, len(pool) // 2, LONGEST_REPEAT)
    ids = np.empty((count, length), dtype=np.int64)
    alphabet = rng.permutation(pool) if one_alphabet else None
    for row in ids:
        span, others = np.split(rng.permutation(pool) if alphabet is None else alphabet, [repeat])
        span = rng.permutation(span) if one_alphabet else span
        row[:] = rng.choice(others, length)
        start = rng.integers(1, length - 2 * repeat)
        row[start : start + repeat] = row[-repeat:] = span
    first = getattr(config, "bos_token_id", None)
    if first is not None and first < config.vocab_size:
        ids[:, 0] = first
    return ids


def default_probes(
    config: PreTrainedConfig, seed: int, count: int = PROBES, one_alphabet: bool = False
) -> Ids:
    """Probes of the usual length, or of the longest that the model takes."""
    rng = np.random.default_rng(seed)
    return probe_ids(config, count, min(PROBE_LENGTH, longest_input(config)), rng, one_alphabet)
