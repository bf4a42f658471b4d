"""The summary figures of the pages that take more than a count or a range."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

CLOSE = 1.25
"""A guess within this factor of the measured length counts as close."""
ABLE = 0.5
"""A model with less at the shortest length cannot do a task of RULER."""


def error(guess: int | None, measured: int | None) -> float:
    """The greater over the lesser. None is a break that was not found."""
    if guess is None or measured is None:
        return 1 if guess == measured else math.inf
    return max(guess / measured, measured / guess)


def errors(rows: Iterable[dict], guess: str | int) -> list[float]:
    """Of a column of guesses, or of one constant."""
    return [error(row[guess] if isinstance(guess, str) else guess, row["measured"]) for row in rows]


def close(rows: Sequence[dict], guess: str | int) -> list[bool]:
    return [each <= CLOSE for each in errors(rows, guess)]


def best_constant(rows: Sequence[dict]) -> int:
    """Chosen with hindsight: the most close guesses, and then the least error."""
    found = [row for row in rows if row["measured"]]
    lengths = [row["measured"] for row in found]
    return max(
        range(min(lengths), max(lengths) + 1),
        key=lambda n: (sum(close(found, n)), -math.prod(errors(found, n))),
    )


def pure_steps(row: dict, kinds: str = "PS") -> list[int]:
    """For each head of a reproduced model that ends pure, the step from which it stays so."""
    return [step for kind, step in filter(None, row["pure_from"]) if kind in kinds]


def learning_spreads(rows: Iterable[dict]) -> list[int]:
    """The steps between the first hop to be learned and the last."""
    return [max(row["learned_at"]) - min(row["learned_at"]) for row in rows]


def learned_in_order(rows: Iterable[dict]) -> list[bool]:
    return [row["learned_at"] == sorted(set(row["learned_at"])) for row in rows]


def learned_before_last_head(rows: Iterable[dict]) -> list[bool]:
    """Whether every hop is learned before the last head is pure symbolic for good."""
    ends = ((max(row["learned_at"]), row["pure_from"][-1] or (None, None)) for row in rows)
    return [kind != "S" or learned < step for learned, (kind, step) in ends]


def tight(rows: Iterable[dict]) -> list[bool]:
    """Whether a certificate ends just before the shortest failure."""
    return [bool(row["certified"]) and row["certified"] + 1 == row["failure"] for row in rows]


def tries(rows: Iterable[dict], search: str) -> list[int | None]:
    """The shortest failure that each seed of a search found, on every model."""
    return [failure for row in rows for failure in row[search]["failures"]]


def worst_loss(row: dict) -> dict | None:
    """Of accuracy."""
    tests = (loss for loss in row["losses"] if loss["skill"] != "perplexity")
    return max(tests, key=lambda loss: loss["before"] - loss["after"], default=None)


def ruler_length(rows: Sequence[dict]) -> int | None:
    """As RULER has it, the longest length that reaches a level. The level is ours: a share of the
    short accuracy. It is placed between that length and the next.
    """
    from ropeproof.verify.context.scores import KEPT  # a timing's process must not load torch
    from ropeproof.verify.lengths.breaks import first_fall

    if rows[0]["accuracy"] < ABLE:
        return None
    level = KEPT * rows[0]["accuracy"]
    last = max(index for index, row in enumerate(rows) if row["accuracy"] >= level)
    return first_fall({row["n"]: row["accuracy"] for row in rows[last:]}, level)


def unread(rows: Iterable[dict], reader: str) -> dict[str, list[str]]:
    """The model types that a reader is not known to read, by the reason."""
    types = defaultdict(list)
    for row in rows:
        if row["reader"] == reader and row["outcome"] != "agrees":
            reason = re.sub("layer -?#", "a layer", row["reason"])
            others = {"WRONG": f"**wrong:** {reason}", "not run": "not checked: no tiny model ran"}
            types[others.get(row["outcome"], reason)] += row["types"]
    return dict(sorted(types.items(), key=lambda entry: entry[0].startswith("not checked")))
