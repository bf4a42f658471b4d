"""Needles of random tokens, begun again at the end. Each later token is an answer."""

from ropeproof.verify.context.needles import Haystack, depths_at
from ropeproof.verify.context.sheets import Ending
from ropeproof.verify.context.tests.copying import CopyingTest


def _ask(text: Haystack, length: int) -> list[Ending]:
    return [text.far_ending(length), *([text.deep_ending(length)] if depths_at(length) else [])]


TEST = CopyingTest(name="copy", asks="runs of random tokens, once they are begun", rank=0, ask=_ask)
