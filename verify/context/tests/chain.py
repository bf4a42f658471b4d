"""Two look-ups: one key names another, which has the value."""

from itertools import islice

from ropeproof.verify.context.tests.base import Lot
from ropeproof.verify.context.tests.codes import codes, things
from ropeproof.verify.context.tests.items import Item
from ropeproof.verify.context.tests.stated import StatedTest

CHAINS = 4


def _draw(lot: Lot) -> list[Item]:
    rng, items = lot.rng(), []
    keys = things(rng)
    for code, thing, other in islice(zip(codes(rng), keys, keys, strict=False), CHAINS):
        evidence = f"The code for the {other} is {code}.", f"The {thing} shares the {other}'s code."
        question = f"What is the code for the {thing}?"
        items.append(Item(evidence, question, code, f"The code for the {thing} is"))
    return items


TEST = StatedTest(
    name="chain", asks="a value two look-ups away", rank=4, guess=1 / CHAINS, draw=_draw
)
