"""One seeded Hypothesis search, with no database or deadline, and a strategy for exact angles."""

import heapq
from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import islice
from random import Random
from typing import TypeVar

import sympy
from hypothesis import Phase, Verbosity, find, settings
from hypothesis import strategies as st
from hypothesis.errors import NoSuchExample
from hypothesis.strategies import SearchStrategy

from ropeproof.theory import sign
from ropeproof.theory.exact.angles import Angle, parse_angles, simplest_between
from ropeproof.theory.exact.signs import ceil, floor

T = TypeVar("T")
ANGLE_STEPS = 1000  # at least this many angles of each kind lie in any interval
SIMPLE = 12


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


def angles(low: Angle = 0, high: Angle = "pi") -> st.SearchStrategy[sympy.Expr]:
    """Exact angles from `low` to `high`: fractions, fractions of π, and the two ends.

    The simplest fractions of π are drawn on purpose, since positions tie at those.
    """
    least, most = parse_angles((low, high))
    if sign(most - least) == 0:
        return st.just(least)
    fractions = [_multiples(unit, least, most) for unit in (sympy.S.One, sympy.pi)]
    first, last, _ = _grid(sympy.pi, least, most)
    simple = [sympy.Rational(part) * sympy.pi for part in islice(_simplest(first, last), SIMPLE)]
    return st.one_of(st.sampled_from(simple), *fractions, st.sampled_from([least, most]))


def _simplest(low: Fraction, high: Fraction) -> Iterator[Fraction]:
    """The fractions from `low` to `high`, by rising denominator."""

    def entry(a: Fraction, b: Fraction) -> tuple[int, Fraction, Fraction, Fraction]:
        return (middle := simplest_between(a, b)).denominator, middle, a, b

    nudge = (high - low) / ANGLE_STEPS**2
    spans = [entry(low, high)]
    while spans:
        _, middle, a, b = heapq.heappop(spans)
        yield middle
        for span in ((a, middle - nudge), (middle + nudge, b)):
            if span[0] <= span[1]:
                heapq.heappush(spans, entry(*span))


def _grid(unit: sympy.Expr, least: sympy.Expr, most: sympy.Expr) -> tuple[Fraction, Fraction, int]:
    """The first and last multiples of `unit`/steps in the interval, in units; and the steps."""
    steps = 10 ** len(str(floor(ANGLE_STEPS * unit / (most - least))))
    first, last = ceil(least * steps / unit), floor(most * steps / unit)
    return Fraction(first, steps), Fraction(last, steps), steps


def _multiples(
    unit: sympy.Expr, least: sympy.Expr, most: sympy.Expr
) -> st.SearchStrategy[sympy.Expr]:
    first, last, steps = _grid(unit, least, most)
    fractions = st.fractions(first, last, max_denominator=steps)
    return fractions.map(lambda fraction: sympy.Rational(fraction) * unit)
