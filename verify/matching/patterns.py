"""Where a construction attends on given inputs, and the shuffled control that is wrong there."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ropeproof.theory import InputError
from ropeproof.theory.tasks.base import Ids, Mask

UNUSED_POSITION = 1e-6  # as a count of uses: such positions are drawn only if no other is left


@dataclass(frozen=True)
class Pattern:
    """One way in which a head can be a construction."""

    name: str
    construction: str | None
    """A head of the catalogue, or `reflexive`. None where only a head's scores can tell."""
    hops: int = 0
    """How many of a task's pointers it follows at once."""
    first_layer: int = 0
    """No earlier layer can know where it attends."""


SELF = Pattern("self", "reflexive")


@dataclass(frozen=True, eq=False)
class Examples:
    """Inputs of one length, the queries at which heads are judged, and what each pattern wants."""

    ids: Ids
    """(count, n)."""
    queries: Ids
    """(count, queries) positions."""
    wanted: dict[Pattern, Mask]
    """(count, queries, n) positions that are attended to. An empty row is not judged."""

    def pattern(self, name: str | None) -> Pattern:
        return pattern_named(name, self.wanted)

    def only(self, patterns: Iterable[Pattern]) -> "Examples":
        return replace(self, wanted={pattern: self.wanted[pattern] for pattern in patterns})


def pattern_named(name: str | None, patterns: Iterable[Pattern]) -> Pattern:
    named = {pattern.name: pattern for pattern in patterns}
    if name not in named:
        raise InputError(f"There is no pattern {name!r} here. Choose {', '.join(named)}.")
    return named[str(name)]


def one_position(positions: Ids, length: int) -> Mask:
    """(..., n) rows that want one position each, or none where it is negative."""
    mask: Mask = positions[..., None] == np.arange(length)
    return mask


def visible(queries: Ids, length: int) -> Mask:
    return np.arange(length) <= queries[..., None]


def hard_attention(wanted: Mask) -> NDArray[np.float32]:
    """The construction's attention at large β: equal shares for the positions that it wants."""
    weights: NDArray[np.float32] = wanted / wanted.sum(-1, np.float32, keepdims=True).clip(min=1)
    return weights


def shuffled(wanted: Mask, queries: Ids, rng: np.random.Generator) -> Mask:
    """The control: each row gets as many positions that other rows want, and it does not.

    So a head gains nothing by attending to where the wanted positions usually are.
    """
    allowed = visible(queries, wanted.shape[-1]) & ~wanted
    uses = wanted.sum((0, 1)) + UNUSED_POSITION
    draws, counts = rng.exponential(size=wanted.shape), np.count_nonzero(wanted, -1)
    rows, control = counts > 0, np.zeros_like(wanted)
    waits = np.where(allowed[rows], draws[rows] / uses, np.inf)
    control[rows] = waits <= np.take_along_axis(np.sort(waits), counts[rows, None] - 1, -1)
    return control & allowed
