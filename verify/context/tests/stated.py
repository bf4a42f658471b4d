"""Tests whose evidence is stated in sentences, which are set into the filler at any depth."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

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
        """Several items are spread over a power of two, and serve the lengths from half of that."""
        speller = self.speller(filler)
        items = [spelled(item, speller, self.in_full and not forecast) for item in self.draw(lot)]
        while len(items) > 1 and room(items, speller) > SHORT:
            items.pop()
        opening, _ = speller.frame
        first, longest = len(opening) + LEAST_FILLER, OPENING if forecast else max(lengths)
        text = np.append(opening, filler.stretch(lot.rng(1), longest))

        def span(n: int) -> int:
            return max(SHORT, 1 << (n - 1).bit_length()) if len(items) > 1 else n

        early, foreseen = Layout.spread(items, lot, first, OPENING - NEAR) if forecast else None, []
        for size, group in groupby(sorted(lengths), span):
            layout = Layout.spread(items, lot, first, size - asking(items))
            endings = [ending for n in group for ending in layout.endings(n, early)]
            if early:
                foreseen += endings
            elif endings:
                yield Sheet(layout.set_into(text[: endings[-1].start]), endings)
        if early:
            yield Sheet(early.set_into(text[:OPENING]), foreseen)

    def speller(self, filler: Filler) -> Speller:
        if filler.speller is None:
            raise InputError(f"{self.name}: A test in words needs a tokenizer, and there is none.")
        return filler.speller

    def short_length(self, filler: Filler, shortest: int) -> int:
        speller, least = self.speller(filler), min(SHORT, shortest)
        try:
            needed = max(room([spelled(item, speller)], speller) for item in self.draw(Lot(0, 0)))
        except InputError as error:
            raise InputError(f"{self.name}: The tokenizer cannot spell its words.") from error
        if needed + LEAST_FILLER > least:  # other draws may be a little longer
            raise InputError(f"{self.name}: One question does not fit in {least} of these tokens.")
        return SHORT
