"""Sizes by default, and the limits past which a request is refused at once."""

from collections.abc import Iterable

from ropeproof.theory.errors import InputError

GAP_SAMPLES = 32
MAX_GAP_TOKENS = 10**7


def check_gap_work(lengths: Iterable[int], samples: int) -> list[int]:
    """The lengths in order, unless they are too much work."""
    ordered = sorted(set(lengths))
    if not ordered:
        raise InputError("There are no lengths. Give at least one.")
    if samples * sum(ordered) > MAX_GAP_TOKENS:
        raise InputError(
            f"That is {samples * sum(ordered):,} tokens to run, and the limit is "
            f"{MAX_GAP_TOKENS:,}. Choose fewer samples, or fewer or shorter lengths."
        )
    return ordered
