"""What queries look for and keys offer: a distance for Index, a letter or token for Retrieval."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ropeproof.theory import Task
from ropeproof.theory.tasks.base import Ids, Instances
from ropeproof.verify.matching.matches import Match
from ropeproof.verify.matching.patterns import Examples

SymbolKind = Literal["offset", "letter", "token"]
MOST_TOKENS = 8
"""As many as the paper has letters. The commonest are kept."""
NONE = -1


@dataclass(frozen=True, eq=False)
class Symbols:
    """The queries of some inputs, what each one looks for, and what each key offers it."""

    kind: SymbolKind
    names: tuple[str, ...]
    queries: Ids
    """(count, queries) positions."""
    asked: Ids
    """(count, queries) symbols. A query with a negative one is not judged."""
    offered: Ids
    """(count, queries, n) symbols. A key with a negative one is left out."""


def task_symbols(task: Task, instances: Instances, match: Match) -> Symbols:
    """Of the pointers on each path."""
    queries, ends = instances.paths[:, :-1], match.attended(instances)[:, :-1]
    kind: SymbolKind = "offset" if task.lookups.by_position else "letter"
    if kind == "offset":
        names, offered = _distances(queries, task.length)
    else:
        names = task.lookups.key_symbols
        offered = task.lookups.offers[instances.ids][:, None].repeat(task.hops, 1)
    asked = np.take_along_axis(offered, ends[..., None], 2)[..., 0]
    return Symbols(kind, names, queries, np.where(queries == ends, NONE, asked), offered)


def offset_symbols(examples: Examples, pattern: str | None) -> Symbols:
    """Of a pattern that wants one position a query. Unless it is wanted, the sink is left out."""
    wanted = examples.wanted[examples.pattern(pattern)]
    names, offered = _distances(examples.queries, wanted.shape[-1])
    asked = np.where(wanted.any(-1), examples.queries - wanted.argmax(-1), NONE)
    if not wanted[..., 0].any():
        offered[..., 0] = NONE
    return Symbols("offset", names, examples.queries, asked, offered)


def token_symbols(
    examples: Examples, pattern: str | None, named: Callable[[Sequence[int]], list[str]]
) -> Symbols | None:
    """A symbol is a class of query tokens, together with the key tokens that they want.

    A key offers its own token, or else the one before it, as to an induction head: whichever tells
    more classes apart. There are no symbols if neither tells any apart.
    """
    wanted = examples.wanted[examples.pattern(pattern)]
    tokens, ids = np.unique(examples.ids, return_inverse=True)
    size, judged = len(tokens) + 1, wanted.any(-1)  # one more for what precedes the first token
    asking = np.take_along_axis(ids, examples.queries, 1)
    rows, queries, keys = np.nonzero(wanted)

    def classes(offers: Ids) -> tuple[Ids, Ids]:
        links = asking[rows, queries], size + offers[rows, keys]
        _, labels = connected_components(coo_array((np.ones(len(rows)), links), (2 * size,) * 2))
        return labels[asking], labels[size + offers]

    def merit(reading: tuple[Ids, Ids]) -> tuple[int, int]:
        """Of two readings with as many classes, the right one has more keys that offer one."""
        return len(set(reading[0][judged])), np.isin(reading[1], reading[0][judged]).sum()

    before = np.pad(ids[:, :-1], ((0, 0), (1, 0)), constant_values=size - 1)
    asked, offered = max(classes(ids), classes(before), key=merit)
    labels, first, counts = np.unique(asked[judged], return_index=True, return_counts=True)
    if len(labels) < 2:
        return None
    kept = np.sort(np.argsort(-counts, kind="stable")[:MOST_TOKENS])
    numbers = np.full(2 * size, NONE)
    numbers[labels[kept]] = range(len(kept))
    names = tuple(named(tokens[asking[judged][first[kept]]].tolist()))
    asked, offered = np.where(judged, numbers[asked], NONE), numbers[offered][:, None]
    passed_over = (offered == asked[..., None]) & ~wanted  # such as the query's own copy
    return Symbols("token", names, examples.queries, asked, np.where(passed_over, NONE, offered))


def _distances(queries: Ids, length: int) -> tuple[tuple[str, ...], Ids]:
    return tuple(map(str, range(length))), queries[..., None] - np.arange(length)
