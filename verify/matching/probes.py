"""Built-in inputs that bring out previous-token, duplicate-token and induction heads."""

import numpy as np
from transformers import PreTrainedConfig

from ropeproof.theory.errors import InputError
from ropeproof.theory.tasks import MAX_SAMPLED_TOKENS, Ids
from ropeproof.verify.heads.inputs import longest_input

PROBES = 32
PROBE_LENGTH = 48
SHORTEST_PROBE = 8
LONGEST_REPEAT = 16
SKIPPED_SHARE = 0.01
POOL = 4096
"""A vocabulary opens with special tokens and bytes. Its commonest words come next."""


def probe_ids(config: PreTrainedConfig, count: int, length: int, rng: np.random.Generator) -> Ids:
    """(count, length) random tokens that end on a repeat of an earlier span.

    The span's tokens occur nowhere else. Its place varies, so that no fixed offset finds it.
    """
    if length < SHORTEST_PROBE:
        raise InputError(f"A probe has at least {SHORTEST_PROBE} tokens, not {length}.")
    if not 0 < count <= MAX_SAMPLED_TOKENS // length:
        raise InputError(f"Ask for at least one probe and {MAX_SAMPLED_TOKENS:,} tokens at most.")
    config = config.get_text_config()
    pool = _ordinary_ids(config)
    repeat = min(length // 3, len(pool) // 2, LONGEST_REPEAT)
    ids = np.empty((count, length), dtype=np.int64)
    for row in ids:
        span, others = np.split(rng.permutation(pool), [repeat])
        row[:] = rng.choice(others, length)
        start = rng.integers(1, length - 2 * repeat)
        row[start : start + repeat] = row[-repeat:] = span
    first = getattr(config, "bos_token_id", None)
    if first is not None and first < config.vocab_size:
        ids[:, 0] = first
    return ids


def default_probes(config: PreTrainedConfig, seed: int, count: int = PROBES) -> Ids:
    """Probes of the usual length, or of the longest that the model takes."""
    rng = np.random.default_rng(seed)
    return probe_ids(config, count, min(PROBE_LENGTH, longest_input(config)), rng)


def _ordinary_ids(config: PreTrainedConfig) -> Ids:
    start = int(SKIPPED_SHARE * config.vocab_size)
    named = (getattr(config, f"{name}_token_id", None) for name in ("bos", "eos", "pad"))
    special = np.hstack([-1 if ids is None else ids for ids in named])
    pool = np.setdiff1d(np.arange(start, min(start + POOL, config.vocab_size)), special)
    if len(pool) < 4:
        raise InputError("The vocabulary is too small for the built-in probes. Give --inputs.")
    return pool
