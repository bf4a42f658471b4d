"""The needle test: random tokens stand in natural text, and an ending repeats them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ropeproof.theory.tasks.base import Ids
from ropeproof.verify.context.filler import Filler
from ropeproof.verify.matching.matches import Address

NEEDLES, NEEDLE, CUE = 8, 6, 2
"""Eight far needles of six tokens. The first two tokens of each are its cue, and are not scored."""
SCORED = NEEDLES * (NEEDLE - CUE)
FAR = 80
"""The far needles lie within this many tokens of the start."""
ENDING = NEEDLES * NEEDLE
SHORTEST = FAR + ENDING
DEPTHS = (0.25, 0.5, 0.75)
SITE = 2 * NEEDLE
SITE_RATIO = math.sqrt(2)
"""A pair of needles lies each time that the position has grown by this, so that one text has
needles near every depth at every length."""
PROSE = 48
BACK = 300
"""How far before the ending a near passage begins."""


@dataclass(frozen=True, eq=False)
class Ending:
    """Tokens that follow the first `start` tokens of a text."""

    start: int
    ids: Ids
    scored: Ids
    """The indices of the tokens whose successor the model must predict."""
    sources: Ids
    """Where each such successor stands in the text."""
    shielded: frozenset[Address] = frozenset()
    """Heads that are not shown the far filler."""
    moved: int = 0
    """A forecast runs the `evidence` early in the text, and turns its keys so many places on."""

    @property
    def length(self) -> int:
        return self.start + len(self.ids)

    @property
    def evidence(self) -> Ids:
        """The stretch of the text that it repeats."""
        return np.arange(self.sources.min() - CUE, self.sources.max() + 1)


@dataclass(frozen=True, eq=False)
class Haystack:
    """A text with needles in it. Each of its beginnings is a test of a shorter length.

    For a forecast the text is short, and an ending may stand far beyond it.
    """

    ids: Ids
    far: Ids
    """Where the far needles begin, in the order in which they are asked for."""
    sites: Ids
    """Where the other pairs of needles begin."""

    @classmethod
    def draw(
        cls, filler: Filler, length: int, seed: int, index: int, deep: bool = True
    ) -> "Haystack":
        """The text starts anywhere in the filler. A greater `length` only makes it go on.

        Unless `deep`, it holds the far needles alone.
        """
        rng = np.random.default_rng([seed, index])
        ids = filler.ids.take(rng.integers(len(filler.ids)) + np.arange(length), mode="wrap")
        far = rng.permutation(np.arange(FAR - NEEDLE, 0, -FAR // NEEDLES))
        sites = np.array([*_sites(FAR * SITE_RATIO ** rng.random(), length * deep)], dtype=np.int64)
        places = np.append(_spans(far, NEEDLE), _spans(sites, SITE))
        ids[: len(filler.first)] = filler.first
        rounds = math.ceil(len(places) / len(filler.words))  # one, unless the vocabulary is tiny
        words = np.concatenate([rng.permutation(filler.words) for _ in range(rounds)])
        ids[places] = words[: len(places)]
        return cls(ids, far, sites)

    def far_ending(self, length: int) -> Ending:
        return self._repeat(self.far, length)

    def deep_ending(self, length: int) -> Ending:
        """It repeats the pair of needles nearest to each of `depths_at(length)`."""
        nearest = [abs(np.log(self.sites / (d * length))).argmin() for d in depths_at(length)]
        return self._repeat(np.append(self.sites[nearest] + NEEDLE, self.sites[nearest]), length)

    def middle_ending(self, length: int) -> Ending:
        """The deep needles or, in a text without those, the far ones moved halfway in."""
        if len(self.sites):
            return self.deep_ending(length)
        return replace(self.far_ending(length), moved=(length - FAR) // 2)

    def near_ending(self, length: int) -> Ending:
        """It repeats a passage from `BACK` tokens before, or from as far as there is room."""
        held = min(length, len(self.ids))
        places = max(held - ENDING - BACK, FAR) + np.arange(ENDING)
        scored = np.arange(CUE - 1, ENDING - 1)
        return Ending(length - ENDING, self.ids[places], scored, places[CUE:], moved=length - held)

    def prose_ending(self, length: int) -> Ending:
        """The text's own last tokens. The last of those that are filler are scored."""
        held, size = min(length, len(self.ids)), PROSE + 2 * SITE * bool(len(self.sites))
        first, needles = held - size, _spans(self.sites, SITE)
        sources = np.setdiff1d(np.arange(first + 1, held), needles)[1 - PROSE :]
        return Ending(length - size, self.ids[first:held], sources - first - 1, sources)

    def _repeat(self, needles: Ids, length: int) -> Ending:
        places = _spans(needles, NEEDLE)
        answers = np.flatnonzero(np.arange(len(places)) % NEEDLE >= CUE)
        return Ending(length - len(places), self.ids[places], answers - 1, places[answers])


def depths_at(length: int) -> list[float]:
    """The depths near which every text of this length has a whole pair of needles."""
    slack, last = math.sqrt(SITE_RATIO), length - (1 + len(DEPTHS)) * SITE
    return [d for d in DEPTHS if d * length / slack >= FAR and d * length * slack < last]


def _sites(first: float, length: int) -> Iterator[int]:
    while first + SITE <= length:
        yield int(first)
        first *= SITE_RATIO


def _spans(starts: Ids, size: int) -> Ids:
    return (starts[:, None] + np.arange(size)).ravel()
