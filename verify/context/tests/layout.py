"""Where the sentences of some items stand in a text, and the endings that ask for them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ropeproof.theory.tasks.base import Ids
from ropeproof.verify.context.sheets import OPENING, Ending
from ropeproof.verify.context.tests.base import Lot
from ropeproof.verify.context.tests.items import Spelled, asking

DEPTHS = (0.17, 0.5, 0.83)
"""The middles of a text's thirds."""
GOLDEN = (math.sqrt(5) - 1) / 2
"""Its multiples, less their whole parts, are spread evenly however few are taken."""
NOTHING = np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class Layout:
    items: Sequence[Spelled]
    places: Sequence[Sequence[Ids]]
    """Of the tokens of each item's sentences."""

    @classmethod
    def spread(cls, items: Sequence[Spelled], lot: Lot, first: int, end: int) -> "Layout":
        """The items' last sentences lie evenly from `first` to `end`, and others anywhere before.

        A lot gives each sentence the same share of the filler before it, whatever `end` is.
        """
        rng, phase = lot.rng(2), (Lot(lot.seed, 0).rng(3).random() + GOLDEN * lot.number) % 1
        sentences = []
        for number, item in enumerate(items):
            shares = np.sort(np.append(rng.random(len(item.evidence)), 1)[1:])
            shares *= (number + phase) / len(items)
            sentences += zip(shares, [number] * len(shares), map(len, item.evidence), strict=True)
        filler, used = end - first - sum(item.size for item in items), first
        places: list[list[Ids]] = [[] for _ in items]
        for share, number, size in sorted(sentences, key=lambda sentence: sentence[0]):
            places[number].append(used + int(share * filler) + np.arange(size))
            used += size
        return cls(items, places)

    @property
    def taken(self) -> Ids:
        return np.concatenate([NOTHING, *(each for own in self.places for each in own)])

    def set_into(self, filler: Ids) -> Ids:
        """What would stand past the filler's end is left out."""
        tokens = np.concatenate([NOTHING, *(ids for item in self.items for ids in item.evidence)])
        text, is_inside = filler.copy(), self.taken < len(filler)
        text[self.taken[is_inside]] = tokens[is_inside]
        return text

    def endings(self, length: int, early: "Layout | None" = None) -> Iterator[Ending]:
        """For the items that an input of this length holds whole. A forecast runs them `early`."""
        start, moved = length - asking(self.items), None
        if early:
            moved = np.arange(OPENING)
            moved[early.taken] = self.taken
        for item, real, run in zip(self.items, self.places, (early or self).places, strict=True):
            last = real[-1] if real else np.zeros(1)
            if last[-1] < start:
                evidence, tokens = (np.concatenate([NOTHING, *x]) for x in (run, item.evidence))
                draft = np.append(item.question, item.wanted.ids)
                yield Ending(
                    start,
                    np.pad(draft, (0, length - start - len(draft)), "edge"),
                    len(item.question) - 1 + np.arange(item.reply),
                    evidence,
                    evidence[_last_copy(item.wanted.ids, tokens)],
                    [DEPTHS[int(len(DEPTHS) * last.mean() / start)]],
                    item.wanted,
                    moved,
                )


def _last_copy(answer: Ids, evidence: Ids) -> Ids:
    """Where the answer's tokens stand in the evidence, if they do."""
    spans = (start + np.arange(len(answer)) for start in range(len(evidence) - len(answer), -1, -1))
    return next((span for span in spans if (evidence[span] == answer).all()), NOTHING)
