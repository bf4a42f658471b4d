"""Tests whose endings repeat a part of one text. They need no tokenizer, and share their passes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ropeproof.verify.context.filler import Filler
from ropeproof.verify.context.needles import Haystack
from ropeproof.verify.context.sheets import Ending, Sheet
from ropeproof.verify.context.tests.base import ContextTest, Lot


@dataclass(frozen=True, eq=False, kw_only=True)
class CopyingTest(ContextTest):
    ask: Callable[[Haystack, int], Sequence[Ending]]

    def sheets(
        self, filler: Filler, lengths: Sequence[int], lot: Lot, forecast: bool
    ) -> Iterator[Sheet]:
        text = Haystack.draw(filler, None if forecast else max(lengths), lot.rng())
        yield Sheet(text.ids, [ending for n in lengths for ending in self.ask(text, n)])


PROSE = CopyingTest(
    name="perplexity",
    asks="the text's own next tokens",
    ask=lambda text, length: [text.prose_ending(length)],
)


FAR_NEEDLES = CopyingTest(
    name="needles",
    asks="needles from the start of the text",
    ask=lambda text, length: [text.far_ending(length)],
)
