"""Two look-ups: one key names another, which has the value."""

from itertools import islice

from ropeproof.verify.context.tests.base import Lot
from ropeproof.verify.context.tests.items import Item
from ropeproof.verify.context.tests.pins import pins, things
from ropeproof.verify.context.tests.stated import StatedTest

CHAINS = 4


def _draw(lot: Lot) -> list[Item]:
    rng, items = lot.rng(), []
    keys = things(rng)
    for pin, thing, other in islice(zip(pins(rng), keys, keys, strict=False), CHAINS):
        evidence = f"The PIN for the {other} is {pin}.", f"The {thing} shares the {other}'s PIN."
        question = f"What is the PIN for the {thing}?"
        items.append(Item(evidence, question, pin, f"The PIN for the {thing} is"))
    return items


TEST = StatedTest(
    name="chain", asks="a value two look-ups away", rank=4, guess=1 / CHAINS, draw=_draw
)
