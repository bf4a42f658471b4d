"""A question with its evidence and answer: in words, and in a model's tokens."""

from collections.abc import Sequence
from typing import NamedTuple

from ropeproof.theory.tasks.base import Ids
from ropeproof.verify.context.spelling import Speller, Wanted

LEAD_IN, FREE_REPLY, RESTATED = 2, 16, 48
"""A reply that continues a cue has few spare tokens. Others may also restate the question."""
LEAST_FILLER = 8
"""Before any evidence, since a model's first tokens are not like others."""


class Item(NamedTuple):
    evidence: Sequence[str]
    """Sentences, which keep their order, and lie apart. The depth is that of the last."""
    question: str
    """Outside a chat, it is left out if there is a cue."""
    answer: str
    cue: str = ""
    """The reply's first words, which the answer must follow. Without them it may stand anywhere."""


class Spelled(NamedTuple):
    evidence: Sequence[Ids]
    question: Ids
    wanted: Wanted
    reply: int
    """The most tokens that the model may write."""

    @property
    def size(self) -> int:
        return sum(map(len, self.evidence))


def spelled(item: Item, speller: Speller, in_full: bool = False) -> Spelled:
    """Each sentence has a line of its own. A cue ends the text, or in a chat opens the reply."""
    asked = f"\n{item.question}{speller.frame[1]}{item.cue}"
    if item.cue and not speller.chat:
        asked = f"\n{item.cue}"
    wanted = Wanted(speller, speller.answer_ids(item.answer, asked), not item.cue, in_full)
    evidence = [speller.ids(f"\n{sentence}\n") for sentence in item.evidence]
    question = speller.ids(asked)
    spare = LEAD_IN if item.cue else FREE_REPLY + min(len(question), RESTATED)
    return Spelled(evidence, question, wanted, len(wanted.ids) + spare)


def room(items: Sequence[Spelled], speller: Speller) -> int:
    """The shortest input that holds these, and a reply."""
    return len(speller.frame[0]) + LEAST_FILLER + sum(item.size for item in items) + asking(items)


def asking(items: Sequence[Spelled]) -> int:
    """The tokens of the longest question with its reply."""
    return max(len(item.question) + item.reply for item in items)
