"""Where the sentences of some items stand in a text, and the endings that ask for them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ropeproof.theory.tasks.base import Ids
from ropeproof.verify.context.sheets import OPENING, Ending
from ropeproof.verify.context.tests.base import Lot
from ropeproof.verify.context.tests.items import Spelled, asking

THIRDS = (0.17, 0.5, 0.83)
"""The middles of a text's thirds."""
GOLDEN = (math.sqrt(5) - 1) / 2
"""Its multiples, less their whole parts, are spread evenly however few are taken."""
NOTHING = np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class Layout:
    items: Sequence[Spelled]
    places: Sequence[Sequence[Ids]]
    """Of the tokens of each item's sentences."""
    end: int
    """Where the questions begin."""

    @classmethod
    def spread(cls, items: Sequence[Spelled], lot: Lot, first: int, end: int) -> "Layout":
        """The items' last sentences lie evenly from `first` to `end`, and others anywhere before.

        A lot gives each sentence the same share of the filler before it, whatever `end` is.
        """
        rng, phase = lot.rng(2), (Lot(lot.seed, 0).rng(3).random() + GOLDEN * lot.number) % 1
        sentences: list[tuple[float, int, int]] = []
        for number, item in enumerate(items):
            shares = np.sort(np.append(rng.random(len(item.evidence)), 1)[1:])
            shares *= (number + phase) / len(items)
            sentences += zip(shares, [number] * len(shares), map(len, item.evidence), strict=True)
        filler, used = end - first - sum(item.size for item in items), first
        places: list[list[Ids]] = [[] for _ in items]
        for share, number, size in sorted(sentences, key=lambda sentence: sentence[0]):
            places[number].append(used + int(share * filler) + np.arange(size))
            used += size
        return cls(items, places, end)

    @property
    def taken(self) -> Ids:
        return np.concatenate([NOTHING, *(each for own in self.places for each in own)])

    def set_into(self, filler: Ids) -> Ids:
        text, sentences = filler.copy(), (ids for item in self.items for ids in item.evidence)
        text[self.taken] = np.concatenate([NOTHING, *sentences])
        return text

    def endings(self, early: "Layout | None" = None) -> list[Ending]:
        """One for each item, all of one length. A forecast runs the sentences `early`."""
        moved, endings = None, []
        if early:
            moved = np.arange(OPENING)
            moved[early.taken] = self.taken
        for item, real, run in zip(self.items, self.places, (early or self).places, strict=True):
            evidence, tokens = (np.concatenate([NOTHING, *x]) for x in (run, item.evidence))
            draft = np.append(item.question, item.wanted.ids)
            ids = np.pad(draft, (0, asking(self.items) - len(draft)), "edge")
            scored = len(item.question) - 1 + np.arange(item.reply)
            sources = evidence[_last_copy(item.wanted.ids, tokens)]
            depth = THIRDS[int(len(THIRDS) * real[-1].mean() / self.end) if real else 0]
            endings += [
                Ending(self.end, ids, scored, evidence, sources, [depth], item.wanted, moved)
            ]
        return endings


def _last_copy(answer: Ids, evidence: Ids) -> Ids:
    """Where the answer's tokens stand in the evidence, if they do."""
    spans = (start + np.arange(len(answer)) for start in range(len(evidence) - len(answer), -1, -1))
    return next((span for span in spans if (evidence[span] == answer).all()), NOTHING)
