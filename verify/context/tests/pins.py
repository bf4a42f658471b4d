"""Things with PINs, which the built-in tests talk about.

Asked for a "code" behind the usual filler, a chat model writes a program.
"""

from collections.abc import Iterator

import numpy as np

QUALITIES = "red old tall quiet green small heavy bright golden narrow frozen wooden silent purple"
THINGS = (
    "apple river candle tiger window garden pencil mirror forest hammer violin castle rabbit "
    "ladder button anchor basket dragon engine feather guitar helmet island jacket lemon magnet"
)


def things(rng: np.random.Generator) -> Iterator[str]:
    """No two share a word."""
    words = (rng.permutation(each.split()) for each in (QUALITIES, THINGS))
    return map(" ".join, zip(*words, strict=False))


def pins(rng: np.random.Generator) -> Iterator[str]:
    """Four digits each. No two begin with the same two."""
    return (f"{start}{rng.integers(100):02}" for start in rng.permutation(range(10, 100)))
