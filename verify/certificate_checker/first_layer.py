"""What layer 0 attends to, on every instance, at any depth of model."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ropeproof.theory import Task
from ropeproof.theory.tasks.base import Floats, Ids, Mask
from ropeproof.verify.certificate_checker import float32
from ropeproof.verify.certificate_checker.intervals import Interval, down, up
from ropeproof.verify.certificate_checker.logits import FirstLayerLogits
from ropeproof.verify.certificate_checker.weights import Weights

LONGEST = 1024
"""How far the table is examined."""


@dataclass(frozen=True)
class AttentionBounds:
    """What is proved of one head of layer 0, wherever one of `queries` stands on a path.

    The match is the next token on the path. The last four fields hold at `length` tokens.
    """

    head: int
    queries: tuple[str, ...]
    """The pointers that ask for one thing: an offset, or a letter."""
    match_leads_to: int | None
    """The match has strictly the largest logit at every length up to this."""
    length: int
    """That of the shortest instances with these queries."""
    least: float
    most: float
    """Bounds on the attention that the match gets."""
    top_distances: tuple[int, ...]
    top_tokens: tuple[str, ...]
    """The largest logit is at one of these distances, and on one of these tokens."""


def prove_first_layer(
    weights: Weights, task: Task, token_ids: Ids, max_length: int
) -> tuple[AttentionBounds, ...]:
    """One row for each head and each thing that a pointer can ask for."""
    longest = min(max_length, max(LONGEST, task.length))
    with np.errstate(all="ignore"):
        table = FirstLayerLogits.of(weights, token_ids, longest)
        rows = [row for group in _groups(task) for row in _rows(table, task, group, longest)]
    return tuple(sorted(rows, key=lambda row: row.head))


def _groups(task: Task) -> list[list[int]]:
    """Pointers by what they ask for. One that is its own match is on no path."""
    lookups = task.lookups
    groups: dict[int, list[int]] = {}
    for query in task.pointer_ids:
        if not lookups.fits(query, 1)[query, 0]:
            groups.setdefault(int(lookups.asks[query]), []).append(query)
    return [groups[asked] for asked in sorted(groups)]


def _places(task: Task, query: int, longest: int) -> tuple[Mask, Mask]:
    """(tokens, distances) where the match can be, and the others: a superset, for more hops."""
    distances = np.arange(longest)
    targets, pointers = np.zeros((2, len(task.vocabulary), longest), dtype=bool)
    targets[task.target_ids] = distances > (task.pointers if task.hops == 1 else 0)
    pointers[task.pointer_ids] = (distances > 0) & (distances <= task.pointers)
    fits, barred = task.lookups.fits(query, longest), task.lookups.barred(query)[:, None]
    matches = (targets | (pointers & ~barred & (task.hops > 1))) & fits
    others = (targets | pointers) & ~fits & ~barred
    others[query, 0] = True
    return matches, others


def _rows(
    table: FirstLayerLogits, task: Task, queries: list[int], longest: int
) -> Iterator[AttentionBounds]:
    places = [_places(task, query, longest) for query in queries]
    matches, others = (np.stack(masks) for masks in zip(*places, strict=True))
    if not matches.any():
        return
    length = max(task.length, int(matches.any((0, 1)).argmax()) + 1)
    # A pointer on the path has at least the targets before it, and the query has everything.
    certain = length if task.hops == 1 else task.targets + 1
    tables = [table.logits(query, longest) for query in queries]
    for head in range(tables[0].shape[0]):
        low, high = (np.stack([getattr(t, end)[head] for t in tables]) for end in ("low", "high"))
        if not np.isfinite(high - low).all():
            continue
        match, other = (
            Interval(np.where(mask, low, np.inf).min(1), np.where(mask, high, -np.inf).max(1))
            for mask in (matches, others)
        )  # (queries, distances); empty where nothing can stand
        leads_to = _leads_to(match, other, length)
        match, other = match[:, :length], other[:, :length]
        floor = np.maximum(match.low.min(1), np.minimum(match.low, other.low)[:, :certain].max(1))
        top = ((matches | others) & (high >= floor[:, None, None]))[..., :length].any(0)
        yield AttentionBounds(
            head,
            tuple(task.decode(queries)),
            leads_to,
            length,
            *_share(match, other, certain),
            tuple(np.flatnonzero(top.any(0)).tolist()),
            tuple(task.decode(np.flatnonzero(top.any(1)).tolist())),
        )


def _leads_to(match: Interval, other: Interval, shortest: int) -> int | None:
    """An input of n tokens holds the distances below n, and no two tokens share one."""
    longest = match.shape[1]
    beaten = (other.high[:, None] >= match.low[..., None]).any(0) & ~np.eye(longest, dtype=bool)
    length = int(np.maximum(*np.nonzero(beaten)).min(initial=longest))
    return length if length >= shortest else None


def _share(match: Interval, other: Interval, certain: int) -> tuple[float, float]:
    """Bounds on the match's attention, 1 / (1 + Σ e^(other − match)), over all its places."""
    length = match.shape[1]
    elsewhere = ~np.eye(length, dtype=bool)
    present = elsewhere & (np.arange(length) < certain)

    def odds(others: Floats, own: Floats, counted: Mask) -> Interval:
        """(queries, places) over the finite entries, since the infinite ones are empty."""
        gaps = others[:, None] - own[..., None]
        counted = counted & np.isfinite(gaps)
        terms = Interval.of(np.where(counted, gaps, 0)).widened(0).exp()
        low, high = (np.where(counted, end, 0).sum(-1) for end in (terms.low, terms.high))
        return Interval(np.nan_to_num(down(low, length), nan=0), up(high, length))

    places, error = np.isfinite(match.low), float32.attention_error(length)
    most_odds = odds(other.high, match.low, elsewhere).high[places].max()
    least_odds = odds(other.low, match.high, present).low[places].min()
    least = down((1 - error) / (1 + most_odds) - float32.UNDERFLOW, 4)
    most = up((1 + error) / (1 + least_odds) + float32.UNDERFLOW, 4)
    return max(float(least), 0.0), min(float(most), 1.0)
