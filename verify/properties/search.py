"""One seeded Hypothesis search, which keeps no database and has no deadline."""

from collections.abc import Callable
from random import Random
from typing import TypeVar

from hypothesis import Phase, Verbosity, find, settings
from hypothesis.errors import NoSuchExample
from hypothesis.strategies import SearchStrategy

T = TypeVar("T")


def shrunk_failure(
    strategy: SearchStrategy[T], fails: Callable[[T], bool], samples: int, seed: int
) -> tuple[T | None, int]:
    """A shrunk example that `fails`, or None; and how many examples were tried."""
    tried = 0

    def counted(example: T) -> bool:
        nonlocal tried
        tried += 1
        return fails(example)

    quiet = settings(
        max_examples=samples,
        database=None,
        deadline=None,
        phases=(Phase.generate, Phase.shrink),
        verbosity=Verbosity.quiet,
    )
    try:
        return find(strategy, counted, settings=quiet, random=Random(seed)), tried
    except NoSuchExample:
        return None, tried
