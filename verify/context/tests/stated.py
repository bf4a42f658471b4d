"""Tests whose evidence is stated in sentences, which are set into the filler at any depth."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ropeproof.theory import InputError
from ropeproof.verify.context.filler import Filler
from ropeproof.verify.context.sheets import NEAR, OPENING, SHORT, Sheet
from ropeproof.verify.context.spelling import Speller
from ropeproof.verify.context.tests.base import ContextTest, Lot
from ropeproof.verify.context.tests.items import LEAST_FILLER, Item, asking, room, spelled
from ropeproof.verify.context.tests.layout import Layout


@dataclass(frozen=True, eq=False, kw_only=True)
class StatedTest(ContextTest):
    draw: Callable[[Lot], Sequence[Item]]
    """The items of one text, which are rivals. As many are taken as fit in 256 tokens."""
    in_full: bool = False
    """Whether measured replies are written to their end, to be read."""

    def sheets(
        self, filler: Filler, lengths: Sequence[int], lot: Lot, forecast: bool
    ) -> Iterator[Sheet]:
        """Each length has a text of its own, so that all have the same rivals and depths."""
        speller = self.speller(filler)
        items = [spelled(item, speller, self.in_full and not forecast) for item in self.draw(lot)]
        opening, _ = speller.frame
        first = len(opening) + LEAST_FILLER
        text = np.append(opening, filler.stretch(lot.rng(1), OPENING if forecast else max(lengths)))

        def layout(n: int, end: int | None = None) -> Layout:
            fitting = [*items]
            while len(fitting) > 1 and room(fitting, speller) > min(SHORT, n):
                fitting.pop()
            return Layout.spread(fitting, lot, first, end or n - asking(fitting))

        moved = [n for n in lengths if forecast and n > OPENING]
        for n in (n for n in lengths if n not in moved):
            yield Sheet((real := layout(n)).set_into(text[: real.end]), real.endings())
        if moved:
            early = layout(OPENING, OPENING - NEAR)
            endings = [ending for n in moved for ending in layout(n).endings(early)]
            yield Sheet(early.set_into(text[:OPENING]), endings)

    def chance(self, filler: Filler) -> float:
        """Where fewer items fit, a guess does better."""
        (sheet,) = self.sheets(filler, [SHORT], Lot(0, 0), forecast=False)
        return max(self.guess, 1 / len(sheet.endings)) if self.guess else 0

    def speller(self, filler: Filler) -> Speller:
        if filler.speller is None:
            raise InputError("A test in words needs a tokenizer, and there is none.")
        return filler.speller

    def short_length(self, filler: Filler, shortest: int) -> int:
        speller, least = self.speller(filler), min(SHORT, shortest)
        try:
            items = [spelled(item, speller) for item in self.draw(Lot(0, 0))]
        except InputError as error:
            raise InputError("The tokenizer cannot spell the words.") from error
        if room(items[:2], speller) > least:
            raise InputError(f"The evidence and a rival do not fit in {least} of these tokens.")
        return SHORT
